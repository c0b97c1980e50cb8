package bidehttp_test

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func token(name string) bidehttp.Target {
	return bidehttp.Target{Name: name, Header: headerOf("Authorization", "Bearer "+name)}
}

func mirror(name string) bidehttp.Target {
	return bidehttp.Target{Name: name, URL: "http://" + name + ".test"}
}

// hosts serves NAME.test by NAME's handler, on a network in memory.
type hosts map[string]http.Handler

func (h hosts) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	h[strings.TrimSuffix(r.Host, ".test")].ServeHTTP(w, r)
}

func always(reply bidetest.Reply) *bidetest.Script { return bidetest.NewScript(reply) }

type poolMaker func(string, ...bidehttp.Target) (*bidehttp.Pool, error)

// inBothOrders runs test in virtual time, for each kind of pool.
func inBothOrders(t *testing.T, name string, test func(*testing.T, poolMaker)) {
	inBubble(t, name+"/in turn", func(t *testing.T) { test(t, bidehttp.NewPool) })
	inBubble(t, name+"/ordered", func(t *testing.T) { test(t, bidehttp.NewOrderedPool) })
}

// mirrored returns a client of http://a.test that prefers a to b.
func mirrored(t *testing.T, transport *bidehttp.Transport, a, b http.Handler) *http.Client {
	transport.Pool = must(bidehttp.NewOrderedPool("http://a.test", mirror("a"), mirror("b")))
	if transport.Policy == nil {
		transport.Policy = policyOf(bide.Jitter(0))
	}
	return inMemory(t, hosts{"a": a, "b": b}).client(transport)
}

// steadily starts 100 calls a second, whether or not earlier ones have ended.
func steadily(seconds int, call func(i int)) {
	var calls sync.WaitGroup
	for i := range 100 * seconds {
		calls.Go(func() { call(i) })
		time.Sleep(10 * time.Millisecond)
	}
	calls.Wait()
}

// perToken gives each credential a limiter of its own.
func perToken(limits bidetest.Limits) http.Handler {
	var limiters sync.Map
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		limiter, _ := limiters.LoadOrStore(r.Header.Get("Authorization"), bidetest.NewLimiter(limits))
		limiter.(http.Handler).ServeHTTP(w, r)
	})
}

func TestThreeTokensComplete290CallsWithNoWait(t *testing.T) {
	for _, style := range []bidetest.Style{bidetest.GitHub, bidetest.RetryAfter} {
		for _, callers := range []int{1, 290} {
			inBothOrders(t, fmt.Sprint(style, "/", callers), func(t *testing.T, newPool poolMaker) {
				s := inMemory(t, perToken(bidetest.Limits{Limit: 100, Window: time.Hour, Style: style, Latency: 20 * time.Millisecond}))
				client := s.client(&bidehttp.Transport{Policy: policyOf(), Pool: must(newPool(s.url, token("a"), token("b"), token("c")))})
				inPool(callers, 290, func(i int) {
					if got := getFrom(t, client, s.url); got.status != 200 || got.report.Waited != 0 || got.took > 60*time.Millisecond {
						t.Errorf("call %d: %d after %v, %+v, %v", i, got.status, got.took, got.report, got.err)
					}
				})
			})
		}
	}
	onSockets(t, func(t *testing.T, serve network) {
		s := serve(t, perToken(bidetest.Limits{Limit: 100, Window: time.Hour, Style: bidetest.GitHub}))
		client := s.client(&bidehttp.Transport{Pool: must(bidehttp.NewPool(s.url, token("a"), token("b"), token("c")))})
		inPool(8, 290, func(int) {
			got := postTo(t, client, s.url)
			got.want(t, 200, "", 1)
			wantEqual(t, "waited", got.report.Waited, 0)
		})
	})
}

func TestACallWaitsForTheSoonestTargetOnlyWhenAllAreHeld(t *testing.T) {
	inBubble(t, "it waits", func(t *testing.T) {
		a, b := always(replyOf(429, "Retry-After", "60")), bidetest.NewScript(replyOf(429, "Retry-After", "5"), replyOf(200))
		got := getFrom(t, mirrored(t, new(bidehttp.Transport), a, b), "http://a.test")
		got.want(t, 200, "", 3)
		wantEqual(t, "target and wait", fmt.Sprint(got.report.Target, " ", got.took), "b 5s")
	})
	inBubble(t, "it cannot", func(t *testing.T) {
		client := mirrored(t, new(bidehttp.Transport), always(replyOf(429, "Retry-After", "1800")), always(replyOf(429, "Retry-After", "3600")))
		got := getFrom(t, client, "http://a.test")
		got.want(t, 429, bide.WaitTooLong, 2)
		got.wantBody(t, "Too Many Requests")
		wantEqual(t, "the response's target", got.report.Target, "b")
		wantEqual(t, "retry in", time.Until(got.report.RetryAt), 30*time.Minute)

		// A call ends unsent only once enough refusals have proven both holds.
		for range 30 {
			got = getFrom(t, client, "http://a.test")
		}
		wantEqual(t, "a later call", fmt.Sprint(got.report.Reason, ", ", got.report.Attempts), "wait too long, 0")
		wantEqual(t, "its retry in", time.Until(got.report.RetryAt).Round(time.Minute), 30*time.Minute)
	})
}

func TestAQueueSpreadsOverTheTargets(t *testing.T) {
	for name, limit := range map[string]gate.Option{"in flight": gate.MaxInFlight(1), "rate": gate.Rate(1, time.Second)} {
		inBothOrders(t, name, func(t *testing.T, newPool poolMaker) {
			s, start := inMemory(t, slowly(time.Second, sayOK)), time.Now()
			client := s.client(&bidehttp.Transport{Gate: must(gate.New(limit)), Pool: must(newPool(s.url, token("a"), token("b")))})
			inPool(40, 40, func(int) { getFrom(t, client, s.url).want(t, 200, "", 1) })
			if took := time.Since(start); took > 26*time.Second {
				t.Errorf("two targets took %v over 40 calls of a second", took)
			}
		})
	}
}

func TestNoGETFailsWithOneOfTwoMirrorsDown(t *testing.T) {
	for name, down := range map[string]http.Handler{
		"503": always(replyOf(503)), "dropped": always(bidetest.Reply{Drop: true}), "silent": http.HandlerFunc(staySilent),
	} {
		for _, breaker := range []gate.Option{{}, gate.Breaker()} {
			inBothOrders(t, name, func(t *testing.T, newPool poolMaker) {
				client := inMemory(t, hosts{"a": down, "b": slowly(20*time.Millisecond, sayOK)}).client(&bidehttp.Transport{
					Policy: policyOf(bide.AttemptTimeout(500*time.Millisecond), bide.TotalTimeout(2*time.Second)),
					Gate:   must(gate.New(breaker)), Pool: must(newPool("http://a.test", mirror("a"), mirror("b"))),
				})
				steadily(3, func(i int) {
					if got := getFrom(t, client, "http://a.test"); got.status != 200 || got.report.Target != "b" || got.report.Waited != 0 {
						t.Errorf("call %d: %d, %+v, %v", i, got.status, got.report, got.err)
					}
				})
			})
		}
	}
	inBubble(t, "and the other throttling", func(t *testing.T) {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: time.Second})
		client := mirrored(t, new(bidehttp.Transport), always(replyOf(500)), limiter)
		inPool(200, 200, func(i int) {
			if got := getFrom(t, client, "http://a.test"); got.status != 200 {
				t.Errorf("call %d: %d, %+v, %v", i, got.status, got.report, got.err)
			}
		})
	})
}

func TestEvenAWriteMovesOnFromAMirrorThatCannotBeReached(t *testing.T) {
	onSockets(t, func(t *testing.T, serve network) {
		up, plain := serve(t, http.HandlerFunc(sayOK)), overHTTP1(t, http.NotFoundHandler())
		up.base.DialContext = func(ctx context.Context, kind, addr string) (net.Conn, error) {
			switch addr {
			case "gone.test:80":
				return nil, &net.DNSError{Err: "no such host", Name: "gone.test", IsNotFound: true}
			case "misnamed.test:443":
				addr = strings.TrimPrefix(overHTTP2(t, http.NotFoundHandler()).url, "https://")
			case "closed.test:80":
				closed := httptest.NewServer(nil)
				closed.Close()
				addr = closed.Listener.Addr().String()
			}
			return new(net.Dialer).DialContext(ctx, kind, addr)
		}
		for _, down := range []string{"http://closed.test", "http://gone.test", "https://misnamed.test", "https" + plain.url[4:]} {
			pool := must(bidehttp.NewOrderedPool(up.url, bidehttp.Target{URL: down}, bidehttp.Target{}))
			postTo(t, up.client(&bidehttp.Transport{Pool: pool}), up.url).want(t, 200, "", 2)
		}
		pool := must(bidehttp.NewPool(up.url, mirror("gone"), bidehttp.Target{URL: "https://misnamed.test"}))
		getFrom(t, up.client(&bidehttp.Transport{Pool: pool}), up.url).want(t, 0, bide.NotRetryable, 2)
	})
}

func TestAnOrderedPoolReturnsToItsFirstTarget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var events journal
		client := mirrored(t, &bidehttp.Transport{Policy: policyOf(events.option())}, bidetest.NewScript(replyOf(502), replyOf(200)), always(replyOf(200)))
		var targets string
		for _, pause := range []time.Duration{0, 0, time.Second, 0} {
			time.Sleep(pause)
			targets += getFrom(t, client, "http://a.test").report.Target
		}
		wantEqual(t, "targets", targets, "bbaa")
		wantEqual(t, "events", story(events.events[:4]), "attempt a 0, failover a 502, attempt b 0, end b 200")
	})
}

func story(events []bide.Event) string {
	var steps []string
	for _, e := range events {
		steps = append(steps, fmt.Sprint(e.Kind, " ", e.Target, " ", e.Status))
	}
	return strings.Join(steps, ", ")
}

func TestTheRulesForResendingHoldAcrossTargets(t *testing.T) {
	for name, c := range map[string]struct {
		first  int
		header []string
		want   string
	}{
		"a write that may have run": {500, nil, "500 a, 1 and 0 sends"},
		"a write that was refused":  {429, nil, "200 b, 1 and 1 sends"},
		"a key, may have run":       {500, []string{"Idempotency-Key", "k"}, "200 a, 2 and 0 sends"},
		"a key, refused":            {429, []string{"Idempotency-Key", "k"}, "200 b, 1 and 1 sends"},
	} {
		inBubble(t, name, func(t *testing.T) {
			a, b := bidetest.NewScript(replyOf(c.first), replyOf(200)), always(replyOf(200))
			got := postTo(t, mirrored(t, new(bidehttp.Transport), a, b), "http://a.test", c.header...)
			wantEqual(t, "outcome", fmt.Sprintf("%d %s, %d and %d sends", got.status, got.report.Target, len(a.Requests()), len(b.Requests())), c.want)
		})
	}
}

func TestAPoolThatIsAllDownKeepsToTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := always(replyOf(500))
		client := mirrored(t, new(bidehttp.Transport), down, down)
		steadily(10, func(int) { getFrom(t, client, "http://a.test") })
		// Each call tries both, and each target has 100 retries and 5 a second.
		if sent := len(down.Requests()); sent > 2000+2*150 {
			t.Errorf("1000 calls sent %d requests", sent)
		}
	})
}

func TestAPoolWithEveryBreakerOpenEndsCallsAtOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		down := always(replyOf(500))
		client := mirrored(t, &bidehttp.Transport{Gate: must(gate.New(gate.Breaker(gate.OpenAt(1, 1))))}, down, down)
		getFrom(t, client, "http://a.test").want(t, 500, bide.BreakerOpen, 2)
		got := getFrom(t, client, "http://a.test")
		if got.report.Reason != bide.BreakerOpen || got.took != 0 || !got.report.RetryAt.After(time.Now()) || len(down.Requests()) != 2 {
			t.Errorf("got %+v after %v and %d requests", got.report, got.took, len(down.Requests()))
		}
	})
}

func TestAPoolMapsThePathsUnderItsBaseAndNoOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s%s %s %s", r.Host, r.RequestURI, r.Header.Get("X-Key"), body)
		}))
		target := bidehttp.Target{URL: " http://b.test/npm/\n", Header: http.Header{"x-key": {"k\r\n"}}}
		client := s.client(&bidehttp.Transport{Pool: must(bidehttp.NewPool("http://a.test/v1/", target))})
		for url, want := range map[string]string{
			"http://a.test/v1/@x%2Fy?page=2": "b.test/npm/@x%2Fy?page=2 k charge",
			"http://A.test:80/v1":            "b.test/npm k charge",
			"http://a.test/v10":              "a.test/v10  charge",
			"http://b.test/npm/x":            "b.test/npm/x  charge",
		} {
			postTo(t, client, url).wantBody(t, want)
		}
	})
}

func TestABadPoolIsRefusedWithoutQuotingASecret(t *testing.T) {
	for want, targets := range map[string][]bidehttp.Target{
		"at least one target":         nil,
		"target 2 must start with":    {{}, {URL: "b.test/secret"}},
		"target 1 must have no user":  {{URL: "https://me:secret@b.test"}},
		"a credential goes in Header": {{URL: "https://b.test?key=secret"}},
		"bad header name":             {{Header: headerOf("Authorization: Bearer secret", "")}},
		"must be one line":            {{Header: headerOf("Authorization", "secret\nsecret")}},
	} {
		if _, err := bidehttp.NewPool("https://a.test", targets...); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "secret") {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAPoolWorksWithoutAGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sent atomic.Int64
		down := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { sent.Add(1); w.WriteHeader(http.StatusTooManyRequests) })
		getFrom(t, mirrored(t, &bidehttp.Transport{DisableGate: true}, down, always(replyOf(200))), "http://a.test").want(t, 200, "", 2)
		getFrom(t, mirrored(t, &bidehttp.Transport{DisableGate: true}, down, down), "http://a.test").want(t, 429, bide.AttemptsSpent, 4)
		wantEqual(t, "refusals", sent.Load(), 5)
	})
}

func TestATokenThatIsSpentForGoodLosesNoCall(t *testing.T) {
	for name, body := range map[string]string{
		"no credit":   `{"error": {"code": "insufficient_quota"}}`,
		"daily quota": `{"error": {"errors": [{"reason": "dailyLimitExceeded"}]}}`,
	} {
		inBothOrders(t, name, func(t *testing.T, newPool poolMaker) {
			s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") != "Bearer paid" {
					w.Header().Set("Content-Type", "application/json")
					w.WriteHeader(http.StatusTooManyRequests)
					fmt.Fprint(w, body)
				}
			}))
			client := s.client(&bidehttp.Transport{Pool: must(newPool(s.url, token("a"), token("b"), token("c"), token("paid")))})
			for _, header := range [][]string{nil, nil, {"Idempotency-Key", "k"}, nil} {
				got := postTo(t, client, s.url, header...)
				wantEqual(t, "outcome", fmt.Sprint(got.status, " ", got.report.Target, " ", got.took), "200 paid 0s")
			}

			got := postTo(t, s.client(&bidehttp.Transport{Pool: must(newPool(s.url, token("a"), token("b")))}), s.url)
			got.want(t, 429, bide.NotRetryable, 2)
			got.wantBody(t, body)
			wantEqual(t, "says why", strings.Contains(got.report.Detail, "quota is used up"), true)
		})
	}
}

func TestCallsAvoidAMirrorThatHangsUntilItAnswersAgain(t *testing.T) {
	for name, c := range map[string]struct {
		option     bide.Option
		lost, slow int64 // at most, of 2,000 calls in the outage
	}{
		"Hedge":             {bide.Hedge(50 * time.Millisecond), 0, 0},
		"HedgeAtPercentile": {bide.HedgeAtPercentile(95), 0, 0},
		"AttemptTimeout":    {bide.AttemptTimeout(500 * time.Millisecond), 0, 70},
		"only a deadline":   {bide.Option{}, 120, 120},
	} {
		inBothOrders(t, name, func(t *testing.T, newPool poolMaker) {
			start, well := time.Now(), slowly(20*time.Millisecond, sayOK)
			flaky := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if since := time.Since(start); since > time.Second && since < 21*time.Second {
					staySilent(w, r)
				}
				well(w, r)
			})
			client := inMemory(t, hosts{"a": flaky, "b": well}).client(&bidehttp.Transport{
				Policy: policyOf(c.option), Pool: must(newPool("http://a.test", mirror("a"), mirror("b"))),
			})
			var lost, slow, back atomic.Int64
			steadily(28, func(i int) {
				ctx, cancel := context.WithTimeout(t.Context(), time.Second)
				defer cancel()
				got := complete(client, requestOf(ctx, "GET", "http://a.test", nil))
				if got.status != 200 {
					lost.Add(1)
				}
				if got.took > 100*time.Millisecond {
					slow.Add(1)
				}
				if i >= 2700 && got.report.Target == "a" {
					back.Add(1)
				}
			})
			if lost.Load() > c.lost || slow.Load() > c.slow || back.Load() < 50 {
				t.Errorf("%d calls lost, %d slow, and %d of the last 100 back at the mirror", lost.Load(), slow.Load(), back.Load())
			}
		})
	}
}

func TestASlowTailDoesNotMoveAnOrderedPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var served atomic.Int64
		tail := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if served.Add(1)%25 == 0 {
				staySilent(w, r)
			}
			slowly(20*time.Millisecond, sayOK)(w, r)
		})
		client := mirrored(t, &bidehttp.Transport{Policy: hedging()}, tail, slowly(20*time.Millisecond, sayOK))
		steadily(5, func(int) { getFrom(t, client, "http://a.test").wantBody(t, "OK") })
		wantEqual(t, "calls that went to the first target", served.Load(), 500)
	})
}

// net/http resends a request with a key by itself when a reused connection is lost.
func TestARefusalOfAHiddenResendDoesNotMoveAWrite(t *testing.T) {
	for name, refusal := range map[string]bidetest.Reply{
		"throttle":  replyOf(429),
		"no credit": {Status: 429, Header: headerOf("Content-Type", "application/json"), Body: `{"error": {"code": "insufficient_quota"}}`},
	} {
		inBubble(t, name, func(t *testing.T) {
			a, b := bidetest.NewScript(replyOf(200), bidetest.Reply{Drop: true}, refusal, replyOf(200)), always(replyOf(200))
			client := mirrored(t, new(bidehttp.Transport), a, b)
			getFrom(t, client, "http://a.test")
			synctest.Wait()
			postTo(t, client, "http://a.test", "Idempotency-Key", "k")
			wantEqual(t, "sends to the other target", len(b.Requests()), 0)
		})
	}
}

func TestQueuedWritesDoNotMoveToATargetThatIsFailing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := turns(replyIn(10*time.Millisecond, 200), replyIn(10*time.Millisecond, 500))
		client := mirrored(t, &bidehttp.Transport{Gate: must(gate.New(gate.MaxInFlight(1)))}, slowly(time.Second, sayOK), broken)
		inPool(40, 40, func(int) { postTo(t, client, "http://a.test") })
		if sent := broken.served.Load(); sent > 21 {
			t.Errorf("the failing target got %d of 40 writes, more than its own queue held", sent)
		}
	})
}

func TestATargetThatCannotBeUsedLosesNoCall(t *testing.T) {
	for name, refusal := range map[string]bidetest.Reply{
		"revoked":   replyOf(401),
		"no credit": jsonReply(400, `{"error": {"message": "Your credit balance is too low."}}`),
	} {
		inBothOrders(t, name, func(t *testing.T, newPool poolMaker) {
			bad := always(refusal)
			s := inMemory(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get("Authorization") == "Bearer old" {
					bad.ServeHTTP(w, r)
				}
			}))
			client := s.client(&bidehttp.Transport{Pool: must(newPool(s.url, token("old"), token("new")))})
			for range 20 {
				wantEqual(t, "status", postTo(t, client, s.url).status, 200)
			}
		})
	}
}

func TestAChallengeToTheCallersOwnCredentialIsReturned(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := mirrored(t, &bidehttp.Transport{}, always(replyOf(401)), always(replyOf(200)))
		getFrom(t, client, "http://a.test").want(t, 401, bide.NotRetryable, 1)
	})
}

func TestAURLIsRevalidatedWithOneToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, always(replyOf(200)))
		client := s.client(&bidehttp.Transport{Pool: must(bidehttp.NewPool(s.url, token("a"), token("b"), token("c")))})
		pairs, used := map[string]bool{}, map[string]bool{}
		for i := range 100 {
			url := fmt.Sprint(s.url, "/repos/", i%20)
			target := getFrom(t, client, url, "If-None-Match", `"v1"`).report.Target
			pairs[url+target], used[target] = true, true
		}
		wantEqual(t, "pairs of URL and token", len(pairs), 20)
		wantEqual(t, "tokens", len(used), 3)
	})
}

func TestATargetsModelIsNotSilentlyIgnored(t *testing.T) {
	transport := &bidehttp.Transport{Pool: must(bidehttp.NewPool("http://a.test", bidehttp.Target{Model: "small"}))}
	transport.Base = baseFunc(func(*http.Request) (*http.Response, error) { return nil, io.ErrNoProgress })
	got := postTo(t, &http.Client{Transport: transport}, "http://a.test")
	wantEqual(t, "the error names bidellm", strings.Contains(fmt.Sprint(got.err), "bidellm"), true)
}
