package bidellm

import (
	"context"
	"fmt"
	"io"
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

// pooled returns a call through a pool of API keys, each served by its own handler.
func pooled(t *testing.T, policy *bide.Policy, keys map[string]http.Handler, order ...string) func(context.Context) *http.Response {
	server := bidetest.NewMemoryServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if own := r.Header.Get("Authorization"); own != "" {
			t.Errorf("the SDK's own key was sent: %s", own)
		}
		keys[r.Header.Get("X-Api-Key")].ServeHTTP(w, r)
	}))
	t.Cleanup(server.Close)
	var targets []bidehttp.Target
	for _, key := range order {
		targets = append(targets, bidehttp.Target{Name: key, Header: http.Header{"X-Api-Key": {key}}})
	}
	pool := must(bidehttp.NewOrderedPool(server.URL, targets...))
	client := &http.Client{Transport: NewTransport(&bidehttp.Transport{Base: server.Transport, Policy: seeded(policy), Pool: pool})}
	return func(ctx context.Context) *http.Response {
		req := must(http.NewRequestWithContext(ctx, http.MethodPost, server.URL+"/v1/chat/completions", strings.NewReader(hello)))
		req.Header = http.Header{"Content-Type": {"application/json"}, "Authorization": {"Bearer placeholder"}}
		return must(client.Do(req))
	}
}

func TestABatchUsesEveryKeyOfAPool(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := map[string]http.Handler{}
		for _, key := range []string{"a", "b", "c"} {
			keys[key] = bidetest.NewLimiter(bidetest.Limits{Limit: 100, Window: time.Hour, Style: bidetest.GitHub, Latency: 100 * time.Millisecond})
		}
		call, start := pooled(t, nil, keys, "a", "b", "c"), time.Now()
		var batch sync.WaitGroup
		for range 290 {
			batch.Go(func() {
				if got := text(t, call(t.Context())); got != "ok\n" {
					t.Errorf("got %q", got)
				}
			})
		}
		if batch.Wait(); time.Since(start) > time.Second {
			t.Errorf("the batch took %v", time.Since(start))
		}
	})
}

func TestAStreamMovesToAnotherKey(t *testing.T) {
	for name, first := range map[string]http.Handler{
		"overloaded": bidetest.NewScript(streamOf(overloaded)),
		"slow":       http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { _, _ = io.Copy(io.Discard, r.Body); <-r.Context().Done() }),
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				keys := map[string]http.Handler{"a": first, "b": bidetest.NewScript(streamOf(events(chatWord)))}
				resp := pooled(t, must(bide.NewPolicy(bide.Hedge(time.Second))), keys, "a", "b")(bidehttp.WithResend(t.Context()))
				report, _ := bidehttp.ReportOf(resp)
				if got := text(t, resp); got != events(chatWord) || report.Target != "b" || report.Waited != 0 {
					t.Errorf("got %q, %+v", got, report)
				}
			})
		})
	}
}

func TestABatchKeepsUnequalKeysBusy(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		keys := map[string]http.Handler{}
		for key, requests := range map[string]int{"a": 5, "b": 50, "c": 5} {
			keys[key] = bidetest.NewModelServer(bidetest.Models{
				Limits: map[string]bidetest.ModelLimits{"large": {Requests: requests}},
				Answer: func(bidetest.Prompt) bidetest.Answer { return bidetest.Answer{Text: "ok", FirstToken: time.Second} },
			})
		}
		call, start := pooled(t, nil, keys, "a", "b", "c"), time.Now()
		var batch sync.WaitGroup
		for range 300 {
			batch.Go(func() {
				if resp := call(t.Context()); text(t, resp) == "" || resp.StatusCode != http.StatusOK {
					t.Errorf("got %s", resp.Status)
				}
			})
		}
		// The first minute's worth is there at once, so the limits need four.
		if batch.Wait(); time.Since(start) > 4*time.Minute+30*time.Second {
			t.Errorf("the batch took %v", time.Since(start))
		}
	})
}

func TestATargetIsAskedForItsOwnModel(t *testing.T) {
	const body = "\uFEFF" + `{"messages":[{"model":"inner"}], "model" : %s }`
	for _, c := range []struct{ path, body, wantPath, wantBody string }{
		{"/chat/completions", fmt.Sprintf(body, `"large"`), "/chat/completions", fmt.Sprintf(body, `"maker/other:1"`)},
		{"/models/large:generateContent?alt=sse", `{}`, "/models/maker%2Fother%3A1:generateContent?alt=sse", `{}`},
		{"/model/large/invoke", `{}`, "/model/maker%2Fother%3A1/invoke", `{}`},
		{"/messages/count_tokens", `{"model":"large"}`, "/messages/count_tokens", `{"model":"maker/other:1"}`},
		{"/files", `{"name":"large"}`, "/files", `{"name":"large"}`},
	} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Status: http.StatusTooManyRequests}, bidetest.Reply{})
			pool := must(bidehttp.NewOrderedPool("http://models.test/v1",
				bidehttp.Target{}, bidehttp.Target{URL: "http://other.test/api", Model: "maker/other:1"}))
			text(t, must(post(t.Context(), serve(t, &bidehttp.Transport{Pool: pool}, script), "/v1"+c.path, c.body)))
			sent := script.Requests()
			if len(sent) != 2 || sent[0].Body != c.body || sent[1].URL != "/api"+c.wantPath || sent[1].Body != c.wantBody {
				t.Errorf("%s: sent %+v", c.path, sent)
			}
		})
	}
}

func TestABatchFallsBackToAnotherProvidersModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		models := bidetest.NewModelServer(bidetest.Models{Limits: map[string]bidetest.ModelLimits{"large": {Requests: 10}, "other": {Requests: 100}}})
		pool := must(bidehttp.NewOrderedPool("http://models.test", bidehttp.Target{}, bidehttp.Target{URL: "http://other.test", Model: "other"}))
		if took := sendAll(t, serve(t, &bidehttp.Transport{Pool: pool}, models), chatPath, 100, func(int) string { return hello }); took > 30*time.Second {
			t.Errorf("the batch took %v", took)
		}
	})
}
