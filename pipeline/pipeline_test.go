package pipeline_test

import (
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/pipeline"
)

func TestStepsRunByStageWhateverOrderTheyWereAddedIn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var trail []string
		note := func(stage pipeline.Stage, name string) pipeline.Step {
			return pipeline.Wrap(stage, name, func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
				trail = append(trail, name)
				return next.RoundTrip(req)
			})
		}
		_, base := script(t, reply(503), reply(200))
		p := staged(base, note(pipeline.Logging, "log"), note(pipeline.PerAttempt, "try"), note(pipeline.PerCall, "call2"),
			note(pipeline.Auth, "auth"), pipeline.Retry(nil), note(pipeline.PerCall, "call1"))

		get(t.Context(), p).want(t, 200)
		equal(t, "Steps", p.Steps(), "[call2 call1 retry auth try log]")
		equal(t, "runs", trail, "[call2 call1 auth try log auth try log]")
	})
}

func TestExtendingAPipelineLeavesItAsItWas(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t, reply(404))
		steps := []pipeline.Step{pipeline.Retry(nil), bearerStep()}
		p := build(base, steps...)
		before := p.Steps()
		q := must(p.With(pipeline.CheckStatus()))
		steps[0], p.Steps()[0] = pipeline.Step{}, pipeline.Step{}

		get(t.Context(), p).want(t, 404)
		if _, ok := errors.AsType[*bidehttp.StatusError](get(t.Context(), q).err); !ok {
			t.Error("the new pipeline lacks the new step")
		}
		equal(t, "first step", p.Steps()[0], before[0].String())
		equal(t, "lengths", []int{len(p.Steps()), len(q.Steps())}, "[2 3]")
		equal(t, "tokens", sent(server, "Authorization"), "[Bearer t1 Bearer t1]")
		if _, err := p.With(pipeline.Retry(nil)); err == nil {
			t.Error("With took a second retry step")
		}
	})
}

func TestMistakesAreErrorsAtConstruction(t *testing.T) {
	type steps = []pipeline.Step
	for want, c := range map[string]struct {
		base  http.RoundTripper
		steps steps
	}{
		`"retry" is there twice`:              {steps: steps{pipeline.Retry(nil), pipeline.CheckStatus(), pipeline.Retry(nil)}},
		`"bearer" is there twice`:             {steps: steps{bearerStep(), bearerStep()}},
		`"retry" has a Transport with a Base`: {steps: steps{pipeline.Retry(&bidehttp.Transport{Base: http.DefaultTransport})}},
		`"retry" has a base that retries too`: {base: new(bidehttp.Transport), steps: steps{pipeline.Retry(nil)}},
		`"" has no name`:                      {steps: steps{{}}},
		`"a" has the unknown stage 0`:         {steps: steps{pipeline.Wrap(0, "a", pass)}},
		`"a" has the unknown stage 2`:         {steps: steps{pipeline.Wrap(pipeline.PerCall+1, "a", pass)}},
		`"a" has the unknown stage 6`:         {steps: steps{pipeline.Wrap(pipeline.Logging+1, "a", pass)}},
		`"a" has a nil function`:              {steps: steps{pipeline.Wrap(pipeline.Auth, "a", nil)}},
		`"b" has a nil function`:              {steps: steps{{}, pipeline.OnRequest("b", nil)}},
		`"c" has a nil function`:              {steps: steps{pipeline.OnResponse("c", nil)}},
		`"d" has a nil function`:              {steps: steps{pipeline.Recover("d", nil)}},
		`"bearer" has a nil function`:         {steps: steps{pipeline.Bearer("", nil)}},
		`invalid header name "Key: x"`:        {steps: steps{pipeline.IdempotencyKey("Key: x")}},
		`has no place in a`:                   {steps: steps{pipeline.Wrap(pipeline.Logging, "a", pass), pipeline.Recover("b", passOn)}},
	} {
		for _, build := range []func(http.RoundTripper, ...pipeline.Step) (*pipeline.Pipeline, error){pipeline.NewStaged, pipeline.NewRecovering} {
			if p, err := build(c.base, c.steps...); p != nil || err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got error %v, want one with %s", err, want)
			}
		}
	}
}

func TestAPipelineWithoutARetryStepSendsOnce(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		_, base := script(t, reply(503), reply(200))
		get(t.Context(), build(base)).want(t, 503)
	})
}

type idleCloser struct {
	http.RoundTripper
	closed bool
}

func (c *idleCloser) CloseIdleConnections() { c.closed = true }

func TestCloseIdleConnectionsReachesTheBase(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		base := new(idleCloser)
		(&http.Client{Transport: build(base, pipeline.Retry(nil), bearerStep())}).CloseIdleConnections()
		equal(t, "closed", base.closed, "true")
		build(roundTripFunc(nil)).CloseIdleConnections()
	})
}
