package bidellm

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// withModel readies an attempt for a pool's target that names its own model. Only the
// name changes, and a request that names none stays as it is.
func withModel(req *http.Request, model string) (*http.Request, error) {
	p := callOf(req).prompt
	if p.name != (span{}) {
		if err := replaceInBody(req, p.name, model); err != nil {
			return nil, fmt.Errorf("bidellm: naming the target's model: %w", err)
		}
	}
	path := req.URL.EscapedPath()
	if name, found := findModel(path); found {
		u := *req.URL
		u.RawPath = path[:name.start] + strings.ReplaceAll(url.PathEscape(model), ":", "%3A") + path[name.end:]
		u.Path, _ = url.PathUnescape(u.RawPath) // each part is well escaped
		req.URL = &u
	}
	return req, nil
}

func replaceInBody(req *http.Request, name span, model string) error {
	body, err := readAll(req.Body, req.ContentLength)
	req.Body.Close()
	if err != nil {
		return err
	}
	if name.end > len(body) {
		return fmt.Errorf("GetBody gave only %d bytes this time", len(body))
	}
	quoted, _ := json.Marshal(model) // a string cannot fail
	body = slices.Replace(body, name.start, name.end, quoted...)
	get := getterOf(body)
	req.Body, _ = get() // it cannot fail
	req.ContentLength = int64(len(body))
	if req.GetBody != nil {
		req.GetBody = get
	}
	return nil
}
