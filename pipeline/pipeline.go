package pipeline

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/wire"
)

// A Pipeline is an [http.RoundTripper] made of steps, by [NewStaged] or
// [NewRecovering]. It is immutable and safe for concurrent use.
type Pipeline struct {
	style style
	base  http.RoundTripper
	steps []Step // in running order

	chain http.RoundTripper
	retry *bidehttp.Transport // the retry step's, within chain; nil if there is none
}

// A style is a way to arrange steps.
type style string

const (
	stageBased    style = "stage-based"
	recoveryAware style = "recovery-aware"
)

// rank orders the steps. It is 0 for one that has no place in the style.
func (s style) rank(step Step) int {
	if s == recoveryAware {
		return int(step.phase)
	}
	return int(step.stage)
}

func newPipeline(style style, base http.RoundTripper, steps []Step) (*Pipeline, error) {
	if base == nil {
		base = new(wire.Pool)
	}
	if err := check(style, base, steps); err != nil {
		return nil, err
	}
	p := &Pipeline{style: style, base: base, steps: slices.Clone(steps), chain: sender{base}}
	slices.SortStableFunc(p.steps, func(a, b Step) int { return cmp.Compare(style.rank(a), style.rank(b)) })

	nested := p.steps // outermost first
	if style == recoveryAware {
		nested = nestPhases(p.steps)
	}
	var identity string // of a step inside the retry step, so known by then
	for _, step := range slices.Backward(nested) {
		identity = cmp.Or(step.identity, identity)
		if step.retry != nil {
			p.retry = retryThrough(step.retry, &wire.Chain{RoundTripper: p.chain, End: base}, identity)
			p.chain = finalStatus{p.retry}
		} else {
			p.chain = &link{step, p.chain}
		}
	}
	return p, nil
}

// check returns every mistake in a list of steps.
func check(style style, base http.RoundTripper, steps []Step) error {
	var errs []error
	_, baseRetries := base.(*bidehttp.Transport)
	seen := map[string]bool{}
	for _, step := range steps {
		var problem string
		switch {
		case step.name == "":
			problem = "has no name"
		case step.problem != "":
			problem = step.problem
		case style.rank(step) == 0:
			problem = "has no place in a " + string(style) + " pipeline"
		case seen[step.name]:
			problem = "is there twice"
		case step.retry != nil && baseRetries:
			problem = "has a base that retries too; give that Transport to Retry instead"
		}
		seen[step.name] = true
		if problem != "" {
			errs = append(errs, fmt.Errorf("pipeline: step %q %s", step.name, problem))
		}
	}
	return errors.Join(errs...)
}

// With returns a pipeline like p, with more steps. Each runs after those of its
// kind that p has. The two pipelines share their base, gate and token.
func (p *Pipeline) With(steps ...Step) (*Pipeline, error) {
	return newPipeline(p.style, p.base, slices.Concat(p.steps, steps))
}

// Steps returns p's steps in the order in which they run.
func (p *Pipeline) Steps() []Step { return slices.Clone(p.steps) }

// RoundTrip runs req through the steps. It leaves req unchanged, and closes its body.
func (p *Pipeline) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.URL == nil {
		closeBody(req.Body)
		return nil, errors.New("pipeline: nil Request.URL")
	}
	c := &call{url: req.URL, strayed: strays(req)}
	ctx := context.WithValue(req.Context(), callKey{}, c)
	if p.retry != nil {
		ctx = callstart.With(ctx, p.retry, time.Now())
	}
	req = req.WithContext(ctx)
	if c.strayed {
		// http.Client lets Authorization go to a subdomain, another port or plain http, and the
		// other headers anywhere. Cookies are that client's to choose.
		req = without(req, func(name string) bool { return !wire.Travels(name) && name != "Cookie" })
	}
	return p.chain.RoundTrip(req)
}

// CloseIdleConnections closes those of the base transport, if it can.
func (p *Pipeline) CloseIdleConnections() { wire.CloseIdle(p.base) }
