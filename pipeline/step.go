package pipeline

import (
	"net/http"

	"github.com/bide-go/bide/bidehttp"
)

// A Step is one part of a [Pipeline]. Its name is unique in a pipeline, and it
// may serve in several. A mistake in making it is reported when a pipeline is.
type Step struct {
	name    string
	problem string // why it cannot be used, to follow its name in an error

	stage Stage // its place in a stage-based pipeline; 0 for none
	phase phase // its place in a recovery-aware one; 0 for none

	// A step has either run or retry.
	run   func(req *http.Request, next http.RoundTripper) (*http.Response, error)
	retry *bidehttp.Transport
	build func(*http.Request) (*http.Request, error) // what a request step's run is made of

	identity string // whose credential the step adds; "" if it does not say
}

// String returns the step's name.
func (s Step) String() string { return s.name }

const noFunction = "has a nil function"
