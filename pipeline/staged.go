package pipeline

import (
	"fmt"
	"net/http"
)

// A Stage is a step's place in a stage-based pipeline.
type Stage int

// The stages, outermost first. The [Retry] step lies between PerCall and Auth.
const (
	PerCall    Stage = iota + 1 // once a call, around all attempts and waits
	retrying                    // for Retry alone
	Auth                        // on each attempt, but not once a redirect has left the origin
	PerAttempt                  // on each attempt, with its credentials
	Logging                     // last, so it sees each request as it is sent
)

// NewStaged returns a stage-based pipeline that sends through base, or through
// a copy of [http.DefaultTransport] if that is nil. Steps run by [Stage], and within a
// stage in the order given. The error names every mistake among them.
func NewStaged(base http.RoundTripper, steps ...Step) (*Pipeline, error) {
	return newPipeline(stageBased, base, steps)
}

// Wrap returns a step that wraps next, the rest of a stage-based pipeline. One
// at the [Auth] stage can serve in a recovery-aware pipeline too.
func Wrap(stage Stage, name string, f func(req *http.Request, next http.RoundTripper) (*http.Response, error)) Step {
	s := Step{name: name, stage: stage, run: f}
	switch {
	case f == nil:
		s.problem = noFunction
	case stage < PerCall || stage > Logging || stage == retrying:
		s.problem = fmt.Sprintf("has the unknown stage %d", stage)
	case stage == Auth:
		s.phase = authorizing
	}
	return s
}
