package proxy_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
)

func TestARejectedLoginIsRenewedOnceForAllItsRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var issued, valid atomic.Int64
		login := must(proxy.NewLogin(func(*http.Response) (proxy.Credentials, error) {
			return proxy.Credentials{"": header(fmt.Sprint("Authorization: ", issued.Add(1)))}, nil
		}))
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			time.Sleep(time.Second)
			if req.Header.Get("Authorization") != fmt.Sprint(valid.Load()) {
				w.WriteHeader(http.StatusUnauthorized)
			}
			fmt.Fprintf(w, "%s", must(io.ReadAll(req.Body)))
		}), func(c *proxy.Config) { c.Upstreams[0].Login = login })

		valid.Store(2)
		read, write := r.startGet("/a"), r.start(r.request(t.Context(), http.MethodPost, "/b", strings.NewReader("body")))
		r.want(<-read, 200)
		if got := <-write; got.status != 200 || got.body != "body" || issued.Load() != 2 || r.logged() != "" {
			t.Errorf("got %+v after %d tokens, and the log has %s", got, issued.Load(), r.logged())
		}

		r.want(r.get("/c", "Authorization: the client's own"), 401)
		if issued.Load() != 2 || r.logged() != "" {
			t.Errorf("a client's own credential was taken for the proxy's: %s", r.logged())
		}
	})
}

func TestTheLogSaysOnceThatTheUpstreamRejectsTheCredential(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(bidetest.Reply{Status: http.StatusUnauthorized}), withUpstream("http://me:SECRET@upstream.test"))
		r.want(r.get("/a"), 401)
		r.want(r.get("/b"), 401)
		r.want(<-r.start(r.request(t.Context(), http.MethodTrace, "/c", nil)), http.StatusMethodNotAllowed)
		if log := r.logged(); strings.Count(log, "rejected the proxy's credential with 401") != 1 || strings.Contains(log, "SECRET") {
			t.Errorf("the log is\n%s", log)
		}
	})
}
