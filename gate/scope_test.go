package gate_test

import (
	"cmp"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// send makes a request written as "METHOD /path Header: value", and reports whether it left at once.
func send(client *http.Client, line string) (sent bool) {
	parts := append(strings.SplitN(line, " ", 3), "")
	req, _ := http.NewRequest(parts[0], host+parts[1], nil)
	if name, value, ok := strings.Cut(parts[2], ": "); ok {
		req.Header.Set(name, value)
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	resp.Body.Close()
	report, _ := bidehttp.ReportOf(resp)
	return report.Queued == 0
}

func TestHoldCoversWhatWasSeen(t *testing.T) {
	const (
		sigV4  = "GET / Authorization: AWS4-HMAC-SHA256 Credential=%s/%d/eu-west-1/s3/aws4_request, SignedHeaders=host, Signature=%[2]d"
		oauth1 = `GET / Authorization: OAuth oauth_consumer_key="app", oauth_nonce="%[2]d", oauth_signature="%[2]d", oauth_token="%[1]s"`
	)
	packages := strings.Split("GET /a,GET /b,GET /c,GET /d,GET /e,GET /f,GET /g,GET /h", ",")
	for name, c := range map[string]struct {
		seen       []string
		held, free string
	}{
		"a method":           {[]string{"PUT /things/1", "PUT /things/2"}, "PUT /things/3", "GET /things/1"},
		"two routes":         {[]string{"GET /api/repos/a", "GET /api/users/a"}, "GET /api/users/a", "GET /api/search/code"},
		"many names":         {packages, "GET /left-pad", "POST /a"},
		"SigV4":              {[]string{fmt.Sprintf(sigV4, "A", 1)}, fmt.Sprintf(sigV4, "A", 2), fmt.Sprintf(sigV4, "B", 1)},
		"OAuth 1":            {[]string{fmt.Sprintf(oauth1, "A", 1)}, fmt.Sprintf(oauth1, "A", 2), fmt.Sprintf(oauth1, "B", 1)},
		"a shared key":       {[]string{"GET / Authorization: SharedKey a:c2ln=="}, "GET / Authorization: SharedKey a:b3Ro==", "GET / Authorization: SharedKey b:c2ln=="},
		"a key in the query": {[]string{"GET /?page=1&key=a"}, "GET /?key=a&page=2", "GET /?page=1&key=b"},
		"a presigned URL":    {[]string{"GET /?X-Amz-Credential=A%2F1%2Faws4_request&X-Amz-Signature=1"}, "GET /?X-Amz-Credential=A%2F2%2Faws4_request&X-Amz-Signature=2", "GET /?X-Amz-Credential=B%2F1%2Faws4_request"},
		"a vendor's header":  {[]string{"GET / X-Shopify-Access-Token: a"}, "GET / X-Shopify-Access-Token: a", "GET / X-Shopify-Access-Token: b"},
		"an idempotency key": {[]string{"POST / Idempotency-Key: a"}, "POST / Idempotency-Key: b", "GET /"},
	} {
		for style, reply := range map[string]bidetest.Reply{
			"hint":  refusal("100"),
			"quota": {Status: 429, Header: http.Header{"X-Ratelimit-Resource": {"core"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {"100"}}},
		} {
			virtual(t, name+"/"+style, func(t *testing.T) {
				net := newNetwork(bidetest.NewScript(reply), rtt)
				client := net.client(nil, newPolicy(t, bide.MaxAttempts(1)))
				for _, line := range c.seen {
					if !send(client, line) {
						t.Errorf("%q was held before it had shown the limit", line)
					}
				}
				if send(client, c.held) || !send(client, c.free) {
					t.Errorf("want %q held, and %q sent", c.held, c.free)
				}
			})
		}
	}
}

func TestSecondaryLimitOnWritesLeavesReadsTheirQuota(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		core := bidetest.NewLimiter(bidetest.Limits{Limit: 5000, Window: time.Hour, Style: bidetest.GitHub, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Method == http.MethodPut {
				w.Header().Set("Retry-After", "120")
				w.WriteHeader(http.StatusTooManyRequests)
			}
		})})
		net := newNetwork(core, rtt)
		client := net.client(nil, newPolicy(t, bide.MaxAttempts(1)))
		for _, line := range []string{"GET /issues/1", "PUT /issues/1", "PUT /issues/2", "PUT /issues/3", "PUT /issues/4"} {
			send(client, line)
		}
		if send(client, "PUT /issues/5") || !send(client, "GET /issues/1") {
			t.Error("want the write held, and the read sent")
		}
	})
}

func TestHeadersThatHoldNobody(t *testing.T) {
	for name, c := range map[string]struct {
		header       http.Header
		first, later string
	}{
		"Atlassian's beta": {http.Header{"X-Beta-Ratelimit-Remaining": {"0"}, "X-Beta-Ratelimit-Reset": {"100"}}, "GET /a", "GET /a"},
		"another of Discord's channels": {
			http.Header{"X-Ratelimit-Bucket": {"b"}, "X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset-After": {"100"}},
			"POST /channels/1/messages,POST /channels/2/messages", "POST /channels/3/messages",
		},
	} {
		virtual(t, name, func(t *testing.T) {
			net := newNetwork(bidetest.NewScript(bidetest.Reply{Header: c.header}), rtt)
			client := net.client(nil, nil)
			for line := range strings.SplitSeq(c.first+","+c.later, ",") {
				if !send(client, line) {
					t.Errorf("%q was held", line)
				}
			}
		})
	}
}

func TestPollersDoNotDrawOnTheBudget(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ready := time.Now().Add(20 * time.Second)
		client := &http.Client{Transport: &bidehttp.Transport{
			Retry: bidehttp.OnStatus(http.StatusAccepted), Policy: newPolicy(t, bide.MaxAttempts(100), bide.Multiplier(1)),
			Base: newNetwork(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if time.Now().Before(ready) {
					w.WriteHeader(http.StatusAccepted)
				}
			}), rtt),
		}}
		atLeast(t, "succeeded %", herd{callers: 50}.run(t.Context(), client).percentOK(), 100)
	})
}

func TestSnapshotShowsQuotasAndNoToken(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := newGate(t)
		net := newNetwork(twoQuotas(twoQuotaStyles["named headers"]), 0)
		send(net.client(g, nil), "GET /v1/bot123:hunter2/hunterhunterhunter/send?30")
		s := g.Snapshot()[0]
		if got := fmt.Sprint(s.Scope, s.Quotas()[0].Name, s.Quotas()[0].Room, s.Quotas()[1].Room); got != "/v1/*/*/sendrequests19 970" {
			t.Errorf("got %q in %+v", got, s)
		}
	})
}

// A throttle spends no attempt, unless there is no sign that waiting will help.
func TestWhichRefusalsCost(t *testing.T) {
	refuseAll := bidetest.NewScript(bidetest.Reply{Status: 429})
	virtual(t, "a first call to a server that refuses everything", func(t *testing.T) {
		atMost(t, "attempts", get(t.Context(), newNetwork(refuseAll, rtt).client(nil, nil), host).report.Attempts, 3)
	})
	virtual(t, "a script at a silent limit", func(t *testing.T) {
		server := bidetest.NewLimiter(bidetest.Limits{Limit: 60, Window: time.Minute, Style: bidetest.NoHeaders})
		atLeast(t, "succeeded %", herd{callers: 1, each: 100}.run(t.Context(), newNetwork(server, rtt).client(nil, nil)).percentOK(), 100)
	})
	virtual(t, "a server that stops admitting", func(t *testing.T) {
		client := newNetwork(bidetest.NewScript(bidetest.Reply{}, bidetest.Reply{Status: 429}), rtt).client(nil, nil)
		get(t.Context(), client, host)
		if r := get(t.Context(), client, host); r.report.Reason != bide.WaitTooLong || r.report.Queued != bide.DefaultMaxWait {
			t.Errorf("got %+v after %v, want it to end at MaxWait", r.report, r.took)
		}
		for _, r := range (herd{url: host, callers: 1, each: 20}).run(t.Context(), client)[2:] { // the first two widen the scope
			atMost(t, "a later call took", r.took, time.Second)
		}
	})
	virtual(t, "MaxAttempts counts every send", func(t *testing.T) {
		client := newNetwork(bidetest.NewScript(bidetest.Reply{}, bidetest.Reply{Status: 429}), rtt).client(nil, newPolicy(t, bide.MaxAttempts(5)))
		get(t.Context(), client, host)
		if r := get(t.Context(), client, host); r.report.Attempts != 5 {
			t.Errorf("got %+v, want 5 attempts", r.report)
		}
	})
	for name, others := range map[string]http.Handler{
		"flow":      bidetest.NewScript(),
		"are paced": bidetest.NewLimiter(bidetest.Limits{Limit: 20, Window: time.Second, Algorithm: bidetest.TokenBucket, Style: bidetest.NoHeaders}),
	} {
		virtual(t, "one URL is always refused while others "+name, func(t *testing.T) {
			mux := http.NewServeMux()
			mux.Handle("/", others)
			mux.Handle("/items/bad", refuseAll)
			client := newNetwork(mux, rtt).client(nil, nil)
			var flow sync.WaitGroup
			flow.Go(func() {
				for _, r := range (herd{callers: 10, each: 100}).run(t.Context(), client) {
					if !r.ok() {
						t.Errorf("another call got %d, %+v after %v", r.status, r.report, r.took)
					}
				}
			})
			time.Sleep(3 * time.Second)
			r := get(t.Context(), client, host+"/items/bad")
			atMost(t, "took", r.took, cmp.Or(map[string]time.Duration{"flow": 2 * time.Second}[name], 20*time.Second))
			flow.Wait()
		})
	}
}
