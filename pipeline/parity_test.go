package pipeline_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/pipeline"
)

// A front makes one call through base, with the Policy and Retry of settings.
type front func(settings *bidehttp.Transport, base http.RoundTripper, req *http.Request) (*http.Response, error)

var fronts = map[string]front{
	"generic loop": genericLoop,
	"Transport": func(s *bidehttp.Transport, base http.RoundTripper, req *http.Request) (*http.Response, error) {
		return s.WithBase(base).RoundTrip(req)
	},
	"asynchronous Transport": func(s *bidehttp.Transport, base http.RoundTripper, req *http.Request) (*http.Response, error) {
		return bidehttp.Go(&http.Client{Transport: s.WithBase(base)}, req).Wait()
	},
	"staged":                 piped(staged),
	"staged, more steps":     piped(staged, pipeline.CheckStatus, bearerStep),
	"recovering":             piped(recovering),
	"recovering, more steps": piped(recovering, pipeline.CheckStatus, bearerStep),
}

func bearerStep() pipeline.Step { return pipeline.Bearer("", new(counter).token) }

func piped(build style, more ...func() pipeline.Step) front {
	return func(s *bidehttp.Transport, base http.RoundTripper, req *http.Request) (*http.Response, error) {
		if s.Policy == nil && s.Retry == nil {
			s = nil
		}
		steps := []pipeline.Step{pipeline.Retry(s)}
		for _, step := range more {
			steps = append(steps, step())
		}
		return build(base, steps...).RoundTrip(req)
	}
}

func genericLoop(s *bidehttp.Transport, base http.RoundTripper, req *http.Request) (*http.Response, error) {
	retrier := bide.Retrier[*http.Response]{Policy: s.Policy}
	if s.Retry != nil {
		retrier.RetryIf = func(_ *http.Response, err error) bool {
			e, ok := errors.AsType[*bidehttp.StatusError](err)
			if !ok {
				return err != nil
			}
			d := s.Retry(bidehttp.Outcome{Request: req, Response: e.Response(), Throttled: e.Throttled()})
			return d == bidehttp.Retry || d == bidehttp.Force
		}
	}
	return retrier.Do(req.Context(), func(ctx context.Context) (*http.Response, error) {
		resp, err := base.RoundTrip(req.WithContext(ctx))
		if err != nil {
			return nil, err
		}
		if err := bidehttp.CheckResponse(resp); err != nil {
			return nil, err
		}
		return resp, nil
	})
}

// A band is the range of one wait.
type band struct{ low, high time.Duration }

func ms(low, high time.Duration) band { return band{low * time.Millisecond, high * time.Millisecond} }

type scenario struct {
	name     string
	options  []bide.Option
	override bool
	method   string
	replies  []bidetest.Reply

	waits  []band // one fewer than the sends
	status int    // of the final response, or StatusError; 0 for neither
}

func scenarios() []scenario {
	var (
		ok       = reply(200)
		defaults = []band{ms(180, 220), ms(360, 440)}
		exact    = []bide.Option{bide.Jitter(0)}
		other    = []bide.Option{
			bide.MaxAttempts(5), bide.InitialDelay(500 * time.Millisecond), bide.MaxDelay(30 * time.Second),
			bide.Jitter(0.5), bide.CapHints(),
		}
	)
	type replies = []bidetest.Reply
	all := []scenario{
		{name: "success", replies: replies{ok}, status: 200},
		{name: "success at last", replies: replies{reply(503), reply(500), ok}, waits: defaults, status: 200},
		{name: "each outcome is judged afresh", replies: replies{reply(503), reply(404), ok}, waits: defaults[:1], status: 404},
		{name: "dropped connections", replies: replies{{Drop: true}}, waits: defaults},
		{
			name: "backoff doubles up to 8s", options: append(exact, bide.MaxAttempts(9)), replies: replies{reply(500)}, status: 500,
			waits: []band{ms(200, 200), ms(400, 400), ms(800, 800), ms(1600, 1600), ms(3200, 3200), ms(6400, 6400), ms(8000, 8000), ms(8000, 8000)},
		},
		{name: "a hint is a floor", replies: replies{reply(429, "Retry-After", "10"), ok}, waits: []band{ms(10_000, 11_000)}, status: 200},
		{name: "a hint of zero backs off", replies: replies{reply(503, "Retry-After", "0"), ok}, waits: defaults[:1], status: 200},
		{name: "403 with a hint", replies: replies{reply(403, "Retry-After", "1"), ok}, waits: []band{ms(1000, 1100)}, status: 200},
		{name: "a hint of MaxWait", replies: replies{reply(429, "Retry-After", "300"), ok}, waits: []band{ms(300_000, 300_000)}, status: 200},
		{name: "a hint over MaxWait", replies: replies{reply(429, "Retry-After", "301"), ok}, status: 429},
		{name: "TotalTimeout", options: []bide.Option{bide.TotalTimeout(500 * time.Millisecond)}, replies: replies{reply(503)}, waits: defaults[:1], status: 503},
		{name: "a POST that may have run", method: "POST", replies: replies{reply(500), ok}, status: 500},
		{name: "a POST that was refused", method: "POST", replies: replies{reply(429), ok}, waits: defaults[:1], status: 200},

		{name: "the override is opt-in", replies: replies{reply(409, "X-Should-Retry", "true"), ok}, status: 409},
		{name: "override forces 409", override: true, replies: replies{reply(409, "X-Should-Retry", "true")}, waits: defaults, status: 409},
		{name: "override forbids 408", override: true, replies: replies{reply(408, "X-Should-Retry", "false"), ok}, status: 408},
		{name: "override is silent", override: true, replies: replies{reply(408), reply(409), ok}, waits: defaults[:1], status: 409},

		{
			name: "other schedule", options: other, replies: replies{reply(503)}, status: 503,
			waits: []band{ms(375, 625), ms(750, 1250), ms(1500, 2500), ms(3000, 5000)},
		},
		{
			name: "other schedule without jitter", options: slices.Concat(other, exact), replies: replies{reply(503)}, status: 503,
			waits: []band{ms(500, 500), ms(1000, 1000), ms(2000, 2000), ms(4000, 4000)},
		},
		{
			name: "other schedule cuts a hint", options: other, replies: replies{reply(429, "Retry-After", "3600"), ok}, status: 200,
			waits: []band{ms(22_500, 30_000)},
		},
		{
			name: "other schedule cuts a hint at 30s", options: slices.Concat(other, exact), replies: replies{reply(429, "Retry-After", "3600"), ok}, status: 200,
			waits: []band{ms(30_000, 30_000)},
		},
	}
	for _, status := range []int{408, 429, 500, 502, 503, 504, 529} {
		all = append(all, scenario{name: fmt.Sprint(status, " is retried"), replies: replies{reply(status)}, waits: defaults, status: status})
	}
	for _, status := range []int{400, 403, 404, 409, 501} {
		all = append(all, scenario{name: fmt.Sprint(status, " is final"), replies: replies{reply(status), ok}, status: status})
	}
	return all
}

// run returns the waits that the server saw, and the call's final status.
func (s scenario) run(t *testing.T, call front) (waits []time.Duration, status int) {
	settings := new(bidehttp.Transport)
	if s.options != nil {
		settings.Policy = policy(s.options...)
	}
	if s.override {
		settings.Retry = bidehttp.ServerOverride("", nil)
	}
	server, base := script(t, s.replies...)
	got := finish(call(settings, base, request(t.Context(), cmp.Or(s.method, http.MethodGet), nil)))
	if e, ok := errors.AsType[*bidehttp.StatusError](got.err); ok {
		got.status = e.StatusCode
	}

	requests := server.Requests()
	for i, r := range requests[1:] {
		waits = append(waits, r.Time.Sub(requests[i].Time))
	}
	if late := time.Since(requests[len(waits)].Time); late != 0 {
		t.Errorf("the call ended %v after its last send", late)
	}
	return waits, got.status
}

func TestEveryFrontSendsAndWaitsAlike(t *testing.T) {
	for _, s := range scenarios() {
		for name, call := range fronts {
			bubble(t, s.name+"/"+name, func(t *testing.T) {
				waits, status := s.run(t, call)
				within := func(d time.Duration, b band) bool { return b.low <= d && d <= b.high }
				if status != s.status || !slices.EqualFunc(waits, s.waits, within) {
					t.Errorf("got %d after waits %v, want %d after %v", status, waits, s.status, s.waits)
				}
			})
		}
	}
}

// The table bounds the jitter from above only. A right front fails here in fewer
// than 1 run in 10¹², when all 100 waits miss one outer quarter of their band.
func TestEveryFrontUsesTheWholeJitterBand(t *testing.T) {
	for _, s := range scenarios() {
		if s.name != "503 is retried" && s.name != "other schedule" {
			continue
		}
		for name, call := range fronts {
			bubble(t, s.name+"/"+name, func(t *testing.T) {
				var places []float64
				for range 100 / len(s.waits) {
					waits, _ := s.run(t, call)
					for i, b := range s.waits {
						places = append(places, float64(waits[i]-b.low)/float64(b.high-b.low))
					}
				}
				if low, high := slices.Min(places), slices.Max(places); low > 0.25 || high < 0.75 {
					t.Errorf("the waits cover only %.2f to %.2f of their bands", low, high)
				}
			})
		}
	}
}
