package pipeline

import (
	"net/http"

	"github.com/bide-go/bide/bidehttp"
)

// CheckStatus returns the step named "status", which turns a response of 400 or
// over into a [*bidehttp.StatusError]. It is a [PerCall] step or a response step.
// Either way, [Retry] retries just what it would without it.
func CheckStatus() Step {
	s := OnResponse("status", func(resp *http.Response) (*http.Response, error) {
		if err := bidehttp.CheckResponse(resp); err != nil {
			return nil, err
		}
		return resp, nil
	})
	s.stage = PerCall
	return s
}
