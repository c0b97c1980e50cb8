package fetch

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/bide-go/bide/cmd/bide/internal/lazy"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/cmd/bide/internal/termtext"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

const (
	hidden = "xxxxx"
	// mostFields bounds what one response can print.
	mostFields = 200
)

// verbose shows the heads of each attempt, for -v.
type verbose struct {
	pool    *wire.Pool
	display *progress.Display
}

// newVerboseBase returns a Chain, so that the Transport still knows its connections.
func newVerboseBase(display *progress.Display) http.RoundTripper {
	pool := new(wire.Pool)
	return &wire.Chain{RoundTripper: verbose{pool, display}, End: pool}
}

func (v verbose) RoundTrip(req *http.Request) (*http.Response, error) {
	sent := req.Header.Clone()
	sent.Set("Host", cmp.Or(req.Host, req.URL.Host))
	// Any header of the user's may hold a credential, but those that may go to another origin.
	v.show("> ", req.Method+" "+redact.URL(req.URL.String()), sent, func(name string) bool { return name != "Host" && !wire.Travels(name) })

	resp, err := v.pool.RoundTrip(wire.ForEnd(req))
	if err != nil {
		v.display.Print("* " + redact.Clip(termtext.Line(err.Error())) + "\n")
		return nil, err
	}
	v.show("< ", fmt.Sprintf("HTTP/%s %s", httpVersion(resp), resp.Status), resp.Header, grantsAccess)
	return resp, nil
}

var secretName = lazy.Regexp(`(?i)cookie|token|secret|session|password|credential|signature|jwt|key|auth`)

// grantsAccess reports whether a response's header may hold a credential. Those that
// count a quota's tokens, or ask for a login, do not.
func grantsAccess(name string) bool {
	return secretName().MatchString(name) && !strings.Contains(strings.ToLower(name), "ratelimit") && !strings.HasSuffix(name, "-Authenticate")
}

// show prints a head in one piece, so that parallel jobs do not mix their lines.
func (v verbose) show(mark, first string, h http.Header, secret func(name string) bool) {
	lines := []string{first}
	for _, name := range slices.Sorted(maps.Keys(h)) {
		for _, value := range h[name] {
			switch {
			case secret(name):
				value = hidden
			case strings.HasSuffix(name, "Location"):
				value = redact.URL(value)
			}
			lines = append(lines, name+": "+value)
		}
	}
	if len(lines) > mostFields {
		lines = append(lines[:mostFields], "…")
	}
	var text strings.Builder
	for _, line := range lines {
		text.WriteString(mark + redact.Clip(termtext.Line(line)) + "\n")
	}
	v.display.Print(text.String() + strings.TrimSpace(mark) + "\n")
}
