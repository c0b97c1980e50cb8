package proxy_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/gate"
)

func refusal(seconds int) bidetest.Reply {
	return bidetest.Reply{Status: http.StatusTooManyRequests, Header: header(fmt.Sprint("Retry-After: ", seconds)), Body: "slow down"}
}

func withRate(n int, per time.Duration) func(*proxy.Config) {
	return func(c *proxy.Config) { c.Transport.Gate = must(gate.New(gate.Rate(n, per))) }
}

func TestAHerdGetsThroughWithOneRequestAFile(t *testing.T) {
	for name, limits := range map[string]bidetest.Limits{
		"quota":    {Limit: 20, Window: 10 * time.Second, Style: bidetest.XRateLimit},
		"hint":     {Limit: 20, Window: 10 * time.Second},
		"bare 503": {Limit: 10, Window: time.Second, Algorithm: bidetest.TokenBucket, Burst: 5, Style: bidetest.NoHeaders, Status: 503},
	} {
		bubble(t, name, func(t *testing.T) {
			const jobs, files = 8, 50
			limits.Latency = 20 * time.Millisecond
			limiter := bidetest.NewLimiter(limits)
			r := newRig(t, limiter)
			var pending []<-chan result
			for i := range jobs * files {
				pending = append(pending, r.startGet(fmt.Sprint("/", i%files)))
			}
			for _, done := range pending {
				r.want(<-done, 200)
			}
			accepted, refused := limiter.Totals()
			totals, _ := r.Totals()
			if accepted != files || totals.Responses["fetched"] != files || totals.Responses["merged"] != (jobs-1)*files || totals.Sent != int64(accepted+refused) || totals.Held == 0 {
				t.Errorf("%d accepted and %d refused; totals %+v", accepted, refused, totals)
			}
		})
	}
}

func TestALoneClientGetsThroughASlowLimitThatNamesNoTime(t *testing.T) {
	for _, perMinute := range []int{12, 60, 100, 300} {
		bubble(t, fmt.Sprint(perMinute), func(t *testing.T) {
			r := newRig(t, bidetest.NewLimiter(bidetest.Limits{
				Limit: perMinute, Window: time.Minute, Algorithm: bidetest.TokenBucket, Burst: 1, Style: bidetest.NoHeaders, Status: 503,
			}))
			for i := range 20 {
				r.want(r.get(fmt.Sprint("/", i)), 200)
			}
			if log := r.logged(); strings.Contains(log, "gave up") {
				t.Errorf("log:\n%s", log)
			}
		})
	}
}

// refusalsOfProof in a row make the gate sure of a hold.
const refusalsOfProof = 10

func TestRetriesOfClientsStopAtAClosedGate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(refusal(3600))
		r := newRig(t, script)
		got := r.get("/a")
		if r.want(got, 429, "Retry-After: 3600", "Bide-Gave-Up: wait too long"); got.body != "slow down" {
			t.Errorf("body = %q, want the upstream's", got.body)
		}
		for range refusalsOfProof {
			r.get("/a")
		}
		time.Sleep(time.Minute)
		r.get("/a") // which tests the hold
		sent := len(script.Requests())
		for i := 1; i <= 5; i++ {
			time.Sleep(2 * time.Second)
			got = r.get("/a")
			if r.want(got, 429, fmt.Sprint("Retry-After: ", 3600-2*i), "Bide-Gave-Up: wait too long"); !strings.Contains(got.body, "--max-wait") {
				t.Errorf("body %q does not say why", got.body)
			}
		}
		if n := len(script.Requests()); n != sent {
			t.Errorf("the upstream got %d requests", n)
		}
	})
}

func TestOneCredentialsLimitHoldsAnotherOnlyIfAsked(t *testing.T) {
	for oneLimit, want := range map[bool]int{false: 200, true: 429} {
		bubble(t, fmt.Sprint(oneLimit), func(t *testing.T) {
			replies := append(slices.Repeat([]bidetest.Reply{refusal(3600)}, refusalsOfProof), bidetest.Reply{})
			r := newRig(t, bidetest.NewScript(replies...), func(c *proxy.Config) { c.OneLimit = oneLimit })
			for range refusalsOfProof {
				r.want(r.get("/a", "Authorization: Bearer 1"), 429)
			}
			r.want(r.get("/a", "Authorization: Bearer 2"), want)
		})
	}
}

func TestNoClientIsHeldAsLongAsNpmWaits(t *testing.T) {
	private := bidetest.Reply{Header: header("Cache-Control: private")}
	varying := bidetest.Reply{Header: header("Vary: User-Agent")}
	for name, replies := range map[string][]bidetest.Reply{
		"hints":                        {refusal(150)},
		"a merge in vain, then a hint": {refusal(200), private, refusal(200), private},
		"another variant, then a hint": {refusal(200), varying, refusal(200), varying},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(replies...))
			began := time.Now()
			first, second := r.startGet("/a", "User-Agent: 1"), r.startGet("/a", "User-Agent: 2")
			<-first
			got := <-second
			if took := time.Since(began); took > proxy.DefaultMaxWait || got.status != 429 || got.header.Get(proxy.ReasonHeader) == "" {
				t.Errorf("after %v, got %d %v", took, got.status, got.header)
			}
		})
	}
}

func TestARequestThatTheUpstreamIsWorkingOnIsNeverCut(t *testing.T) {
	for _, method := range []string{"GET", "POST"} {
		for _, llm := range []bool{false, true} {
			bubble(t, fmt.Sprint(method, " llm=", llm), func(t *testing.T) {
				script := bidetest.NewScript(refusal(200), bidetest.Reply{Delay: time.Hour, Body: "slow"}, bidetest.Reply{Delay: time.Hour, Body: "sent again"})
				r := newRig(t, script, func(c *proxy.Config) { c.LLM = llm })
				if got := <-r.start(r.request(t.Context(), method, "/a", nil)); got.body != "slow" {
					t.Errorf("got %d %q", got.status, got.body)
				}
				if n := len(script.Requests()); method == "POST" && n != 2 {
					t.Errorf("the upstream got %d requests", n)
				}
			})
		}
	}
}

func TestAGETThatGetsNoHeadersIsSentAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(bidetest.Reply{Delay: time.Hour}, bidetest.Reply{Body: "second"}))
		began := time.Now()
		if got := r.get("/a"); got.body != "second" || time.Since(began) > proxy.DefaultIdleTimeout+time.Second {
			t.Errorf("got %q after %v", got.body, time.Since(began))
		}
	})
}

func TestAProxyThatIsStoppingServesNewcomersButDoesNotHoldThem(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(refusal(100), bidetest.Reply{}, refusal(50), bidetest.Reply{}))
		began, held := time.Now(), r.startGet("/held")
		finished := make(chan time.Duration)
		go func() {
			_ = r.Drain(t.Context())
			finished <- time.Since(began)
		}()
		synctest.Wait()
		r.want(r.get("/other", "Authorization: another limit"), 200)
		r.want(r.get("/late", "Authorization: another limit"), 429)
		refusedAfter := time.Since(began)
		r.want(<-held, 200)
		if took := <-finished; refusedAfter > 2*time.Second || took < 100*time.Second {
			t.Errorf("the newcomer was refused after %v, and the proxy finished after %v", refusedAfter, took)
		}
	})
}

func TestAWriteThatMayHaveRunIsNotInvitedBack(t *testing.T) {
	// A 503 and a 500 with a hint leave a time to come back in the call's report.
	for name, c := range map[string]struct {
		replies []bidetest.Reply
		status  int
	}{
		"a bare 503":               {[]bidetest.Reply{{Status: 503}}, 503},
		"a 500 with a quota":       {[]bidetest.Reply{{Status: 500, Header: header("Retry-After-Ms: 5000")}}, 500},
		"a hint, then a 500":       {[]bidetest.Reply{refusal(5), {Status: 500}}, 500},
		"a hint, then a hang-up":   {[]bidetest.Reply{refusal(5), {Drop: true}}, 502},
		"a hint, then the timeout": {[]bidetest.Reply{refusal(5), {Delay: time.Hour}}, 502},
	} {
		bubble(t, name, func(t *testing.T) {
			script := bidetest.NewScript(c.replies...)
			r := newRig(t, script, func(c *proxy.Config) {
				c.Transport.Policy = must(c.Transport.Policy.With(bide.TotalTimeout(time.Minute)))
			})
			got := <-r.start(r.request(t.Context(), http.MethodPost, "/a", strings.NewReader("publish")))
			if r.want(got, c.status, "Retry-After: "); len(script.Requests()) != len(c.replies) || got.header.Get(proxy.ReasonHeader) == "" {
				t.Errorf("got %v after %d requests", got.header, len(script.Requests()))
			}
		})
	}
}

func TestALongerMaxWaitIsHonoured(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(refusal(3000), bidetest.Reply{}), func(c *proxy.Config) {
			c.Transport.Policy = must(bide.NewPolicy(bide.MaxWait(time.Hour)))
		})
		r.want(r.get("/a"), 200)
	})
}

func TestAnUpstreamThatIsDownIsA502ThatSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(bidetest.Reply{Drop: true}))
		got := r.get("/a")
		if r.want(got, 502, "Bide-Gave-Up: attempts spent", "Retry-After: "); !strings.Contains(got.body, "gave up after 3 attempts") {
			t.Errorf("body = %q", got.body)
		}
	})
}

func TestRetryAfterCountsFromWhenTheClientHearsIt(t *testing.T) {
	// The first request is refused and waits 100 s. Meanwhile slower ones prove
	// that the server is shut until 1,050 s, so the first ends without a retry.
	for name, body := range map[string]string{"short refusal": "slow down", "long refusal": strings.Repeat("x", 100<<10)} {
		bubble(t, name, func(t *testing.T) {
			began, asked := time.Now(), new(atomic.Bool)
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				wait := 100
				if asked.Swap(true) {
					time.Sleep(50 * time.Second)
					wait = 1050 - int(time.Since(began).Seconds())
				} else {
					time.Sleep(time.Second) // while the others are sent
				}
				w.Header().Set("Retry-After", fmt.Sprint(wait))
				w.WriteHeader(http.StatusTooManyRequests)
				fmt.Fprint(w, body)
			}), func(c *proxy.Config) { c.IdleTimeout = 0 })
			a := r.startGet("/a")
			for i := range refusalsOfProof {
				r.startGet(fmt.Sprint("/a?", i))
			}
			got := <-a
			wait := must(time.ParseDuration(got.header.Get("Retry-After") + "s"))
			if back := time.Since(began) + wait; got.status != 429 || back < 1050*time.Second || back > 1052*time.Second { // two roundings
				t.Errorf("got %d, and would come back at %v", got.status, back)
			}
			if got.body != body && !strings.HasPrefix(got.body, "bide proxy: gave up") {
				t.Errorf("body = %.50q", got.body)
			}
		})
	}
}

func TestAnErrorsBodyIsNotCutWhenTheBreakerOpensDuringAWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		failure := bidetest.Reply{Status: 500, Body: strings.Repeat("x", 100<<10)}
		r := newRig(t, bidetest.NewScript(failure), func(c *proxy.Config) {
			c.Transport.Gate = must(gate.New(gate.Breaker()))
		})
		var pending []<-chan result
		for i := range 50 {
			pending = append(pending, r.startGet(fmt.Sprint("/", i)))
		}
		first := <-pending[0]
		if first.err != nil || first.header.Get(proxy.ReasonHeader) != string(bide.BreakerOpen) {
			t.Errorf("got %d %v, and error %v", first.status, first.header, first.err)
		}
		for _, done := range pending[1:] {
			<-done
		}
	})
}

func TestNoCacheClientsMergeWhileTheFetchIsHeld(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(refusal(5), bidetest.Reply{}))
		maven := []string{"Cache-Control: no-cache", "Pragma: no-cache"}
		first, second := r.startGet("/a", maven...), r.startGet("/a", maven...)
		r.want(<-first, 200, "Bide-Cache: fetched")
		r.want(<-second, 200, "Bide-Cache: merged")
	})
}

func TestAClientThatHangsUpLeavesTheQueue(t *testing.T) {
	for method, body := range map[string]io.Reader{"GET": nil, "POST": strings.NewReader("publish")} {
		bubble(t, method, func(t *testing.T) {
			script := bidetest.NewScript()
			r := newRig(t, script, withRate(1, time.Minute))
			r.get("/first")
			ctx, hangUp := context.WithCancel(t.Context())
			r.start(r.request(ctx, method, "/a", body))
			if n := r.Waiting(); n != 1 {
				t.Errorf("%d are waiting, want 1", n)
			}
			hangUp()
			time.Sleep(time.Hour)
			if n := r.Waiting(); n != 0 || len(script.Requests()) != 1 {
				t.Errorf("%d are waiting, and the upstream got %v", n, script.Requests())
			}
		})
	}
}

func TestAFullProxyRefusesAtOnceButStillServesHits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(bidetest.Reply{}, refusal(20), bidetest.Reply{}), func(c *proxy.Config) { c.MaxWaiting = 2 })
		r.get("/cached")
		first, second := r.startGet("/a"), r.startGet("/a")
		began := time.Now()
		got := r.get("/a")
		if r.want(got, 503); !strings.Contains(got.body, "--max-waiting") || got.header.Get("Retry-After") < "20" || time.Since(began) > 0 {
			t.Errorf("after %v, got %v %q", time.Since(began), got.header, got.body)
		}
		r.want(r.get("/cached"), 200, "Bide-Cache: hit")
		r.want(<-first, 200)
		r.want(<-second, 200)
		r.want(r.get("/b"), 200)
	})
}

func TestAWriteIsResentOnlyIfItWasNotRun(t *testing.T) {
	for status, sends := range map[int]int{429: 2, 503: 1, 500: 1} {
		for kind, body := range map[string]io.Reader{"sized": strings.NewReader("publish"), "chunked": io.MultiReader(strings.NewReader("publish"))} {
			bubble(t, fmt.Sprint(status, " ", kind), func(t *testing.T) {
				script := bidetest.NewScript(bidetest.Reply{Status: status}, bidetest.Reply{})
				r := newRig(t, script)
				<-r.start(r.request(t.Context(), http.MethodPost, "/a", body))
				if got := script.Requests(); len(got) != sends || got[sends-1].Body != "publish" {
					t.Errorf("the upstream got %v", got)
				}
			})
		}
	}
}

func TestALongUploadIsNotResentAndTheLogSaysWhy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(refusal(1), bidetest.Reply{})
		r := newRig(t, script)
		got := <-r.start(r.request(t.Context(), http.MethodPut, "/a", strings.NewReader(strings.Repeat("x", 2<<20))))
		r.want(got, 429, "Bide-Gave-Up: body not replayable")
		if log := r.logged(); len(script.Requests()) != 1 || !strings.HasSuffix(log, "over 1.0 MiB\n") {
			t.Errorf("%d requests; log:\n%s", len(script.Requests()), log)
		}
	})
}

func TestHoldsAreLoggedWithoutSecrets(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var n atomic.Int64
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			if n.Add(1) > 1 {
				panic(http.ErrAbortHandler)
			}
			w.Header().Set("Retry-After", "60")
			w.WriteHeader(http.StatusTooManyRequests)
		}), withUpstream("http://ci:secret@upstream.test/secret?key=secret"))
		done := r.startGet("/a%0A%1b[2J?token=secret&\u202e", "Authorization: Bearer secret")
		if log := r.logged(); !strings.Contains(log, "GET /a%0A%1b[2J?token=xxxxx&xxxxx: held 1m") {
			t.Errorf("while the client is held, the log has %q", log)
		}
		got := <-done
		r.Log.Printf("from a server: %s", "\x1b[2J\nforged")
		log := r.logged()
		if all := log + got.body; strings.Contains(all, "secret") || strings.ContainsAny(all, "\x1b\u202e") ||
			strings.Contains(log, "\nforged") || !strings.Contains(log, "attempts spent: EOF") {
			t.Errorf("log and body:\n%s", all)
		}
	})
}
