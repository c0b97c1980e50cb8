package gate_test

import (
	"context"
	"fmt"
	"hash/crc32"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

const rtt = 100 * time.Millisecond

// againstNoGate runs h with a gate and without. The slowdown is the mean call's.
func (h herd) againstNoGate(t *testing.T, server func() http.Handler) (with, without results, slowdown float64) {
	run := func(off bool) results {
		net := newNetwork(server(), rtt)
		net.noGate = off
		client := net.client(nil, nil)
		return h.run(t.Context(), client)
	}
	with, without = run(false), run(true)
	slowdown = float64(with.mean()) / float64(without.mean())
	t.Logf("%.1f%% against %.1f%% succeeded; %.2f times as slow", with.percentOK(), without.percentOK(), slowdown)
	return with, without, slowdown
}

func TestOpenGateHoldsNobody(t *testing.T) {
	ample := bidetest.NewLimiter(bidetest.Limits{Limit: 5000, Window: time.Hour, Style: bidetest.XRateLimit})
	for name, server := range map[string]http.Handler{"no limit": bidetest.NewScript(), "ample quota": ample} {
		virtual(t, name, func(t *testing.T) {
			for _, r := range (herd{callers: 300, each: 3}).run(t.Context(), newNetwork(server, rtt).client(nil, nil)) {
				atMost(t, "queued", r.report.Queued, 0)
			}
		})
	}
}

func TestLoneRefusalDelaysItsOwnCallAlone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		refusal := bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"30"}}}
		client := newNetwork(bidetest.NewScript(bidetest.Reply{}, refusal, bidetest.Reply{}), rtt).client(nil, nil)
		get(t.Context(), client, host)
		refused := make(chan result)
		go func() { refused <- get(t.Context(), client, host) }()
		time.Sleep(time.Second)
		for _, r := range (herd{callers: 50}).run(t.Context(), client) {
			atMost(t, "queued", r.report.Queued, 0)
		}
		atLeast(t, "the refused call took", (<-refused).took, 30*time.Second)
	})
}

func TestURLsThatAreAlwaysRefusedDoNotShutTheirSiblings(t *testing.T) {
	for _, callers := range []int{5, 100} {
		for _, oneIn := range []uint32{50, 200} {
			virtual(t, fmt.Sprintf("%d callers, 1 in %d", callers, oneIn), func(t *testing.T) {
				server := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if crc32.ChecksumIEEE([]byte(r.URL.Path))%oneIn == 0 {
						w.Header().Set("Retry-After", "20")
						w.WriteHeader(http.StatusTooManyRequests)
					}
				})
				with, without, slowdown := herd{callers: callers, each: 3000 / callers}.againstNoGate(t, func() http.Handler { return server })
				atLeast(t, "succeeded %", with.percentOK(), without.percentOK())
				atMost(t, "slowdown", slowdown, 2.5)
			})
		}
	}
}

func TestLoneCallerIsHeldOnlyByWhatIsInForce(t *testing.T) {
	once := func(t *testing.T) *bide.Policy { return newPolicy(t, bide.MaxAttempts(1)) }
	for name, c := range map[string]struct {
		first bidetest.Reply
		want  time.Duration
	}{
		"a bare refusal": {bidetest.Reply{Status: 429}, 0},
		"a hint":         {bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"20"}}}, time.Second}, // and then it is a test
		"a spent quota":  {bidetest.Reply{Header: http.Header{"Ratelimit": {`"a";r=0;t=9`}}}, time.Second},
		"spent credit":   {bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"20"}, "Content-Type": {"application/json"}}, Body: `{"error":{"code":"insufficient_quota"}}`}, 0},
		"a failure":      {bidetest.Reply{Status: 500, Header: http.Header{"Retry-After": {"20"}}}, 0},
	} {
		virtual(t, name, func(t *testing.T) {
			client := newNetwork(bidetest.NewScript(c.first, bidetest.Reply{}), 0).client(nil, once(t))
			get(t.Context(), client, host)
			if r := get(t.Context(), client, host); !r.ok() || r.took != c.want {
				t.Errorf("the next call got %d after %v, want 200 after %v", r.status, r.took, c.want)
			}
		})
	}
}

func TestHoldsOnlyWhomTheLimitConcerns(t *testing.T) {
	type ask struct{ url, tenant string }
	for name, c := range map[string]struct{ herd, bystander ask }{
		"another route":        {ask{url: host + "/search"}, ask{url: host + "/repos/1"}},
		"a sibling route":      {ask{url: host + "/v1/search"}, ask{url: host + "/v1/repos"}},
		"a longer name":        {ask{url: host + "/search"}, ask{url: host + "/searches/1"}},
		"a quota inside":       {ask{url: host + "/search"}, ask{url: host + "/search/own-quota"}},
		"another host":         {ask{url: host + "/search"}, ask{url: "http://other.test/search/1"}},
		"another tenant's key": {ask{host + "/search", "a"}, ask{host + "/search/1", "b"}},
	} {
		virtual(t, name, func(t *testing.T) {
			limited := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: 20 * time.Second, Style: bidetest.XRateLimit})
			ample := bidetest.NewLimiter(bidetest.Limits{Limit: 5000, Window: time.Hour, Style: bidetest.XRateLimit})
			client := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				switch {
				case r.URL.RawQuery == "":
					limited.ServeHTTP(w, r)
				case r.URL.Path == "/search/own-quota":
					ample.ServeHTTP(w, r)
				}
			}), rtt).client(nil, nil)
			as := func(a ask) context.Context { return bidehttp.WithGateKey(t.Context(), a.tenant) }

			get(as(c.bystander), client, c.bystander.url+"?bystander")
			done := make(chan results)
			go func() { done <- herd{url: c.herd.url, callers: 40}.run(as(c.herd), client) }()
			for range 100 {
				time.Sleep(400 * time.Millisecond)
				atMost(t, "the bystander queued", get(as(c.bystander), client, c.bystander.url+"?bystander").report.Queued, 0)
			}
			atLeast(t, "succeeded %", (<-done).percentOK(), 100)
		})
	}
}

func TestSuccessOnAnotherRouteExcusesNoRefusal(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		mux := http.NewServeMux()
		mux.Handle("/", bidetest.NewScript())
		mux.Handle("/search/", bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: 10 * time.Second, Style: bidetest.RetryAfter}))
		client := newNetwork(mux, rtt).client(nil, nil)
		var bystander sync.WaitGroup
		bystander.Go(func() { herd{url: host + "/repos", callers: 1, each: 600}.run(t.Context(), client) })
		atLeast(t, "succeeded %", herd{url: host + "/search", callers: 120}.run(t.Context(), client).percentOK(), 100)
		bystander.Wait()
	})
}

func TestKeyIsOriginAndCredential(t *testing.T) {
	type ask struct{ url, header, value string }
	byTenant := func(r *http.Request) string { return r.Header.Get("Tenant") }
	for name, c := range map[string]struct {
		first, second ask
		key           func(*http.Request) string
		held          bool
	}{
		"same token":     {ask{host, "Authorization", "a"}, ask{host, "Authorization", "a"}, nil, true},
		"spelling":       {ask{url: host}, ask{url: "http://API.test:80"}, nil, true},
		"other token":    {ask{host, "Authorization", "a"}, ask{host, "Authorization", "b"}, nil, false},
		"other API key":  {ask{host, "X-Api-Key", "a"}, ask{host, "X-Api-Key", "b"}, nil, false},
		"other port":     {ask{url: host}, ask{url: host + ":8080"}, nil, false},
		"other scheme":   {ask{url: host}, ask{url: "https://api.test"}, nil, false},
		"own key joins":  {ask{host, "Tenant", "a"}, ask{"http://other.test", "Tenant", "a"}, byTenant, true},
		"own key splits": {ask{host, "Tenant", "a"}, ask{host, "Tenant", "b"}, byTenant, false},
	} {
		virtual(t, name, func(t *testing.T) {
			net, began := newNetwork(bidetest.NewScript(refusal("20")), 0), time.Now()
			client := &http.Client{Transport: &bidehttp.Transport{Base: net, GateKey: c.key, Policy: newPolicy(t, bide.MaxAttempts(1))}}
			for _, a := range []ask{c.first, c.second} {
				req, _ := http.NewRequest(http.MethodGet, a.url, nil)
				if a.header != "" {
					req.Header.Set(a.header, a.value)
				}
				if resp, err := client.Do(req); err == nil {
					resp.Body.Close()
				}
			}
			if held := time.Since(began) > 0; held != c.held {
				t.Errorf("the second call was held: %v, want %v", held, c.held)
			}
		})
	}
}

func TestLimitIsForgottenOnceItIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var server http.Handler = bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: time.Second, Style: bidetest.NoHeaders})
		client := newNetwork(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { server.ServeHTTP(w, r) }), rtt).client(nil, nil)
		herd{callers: 20}.run(t.Context(), client)
		server = bidetest.NewScript()
		for range 13 { // a trickle, which keeps the key in use
			time.Sleep(5 * time.Second)
			get(t.Context(), client, host+"/items/0")
		}
		for _, r := range (herd{callers: 100}).run(t.Context(), client) {
			atMost(t, "queued", r.report.Queued, 0)
		}
	})
}
