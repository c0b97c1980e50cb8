package bidehttp_test

import (
	"net/http"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestAPostBehindVarnishRunsOnce(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	origin := turns(staySilent)
	url := testserver.StartVarnish(t, overHTTP1(t, origin).url, 500*time.Millisecond)
	client := site{base: &http.Transport{DisableKeepAlives: true}}.client(&bidehttp.Transport{})

	got := postTo(t, client, url)
	got.want(t, 503, bide.UnsafeToResend, 1)
	if got.resp != nil {
		wantEqual(t, "Varnish's Retry-After", got.resp.Header.Get("Retry-After"), "5")
	}
	soon(t, "the origin runs the POST", func() bool { return origin.served.Load() > 0 })
	wantEqual(t, "runs", origin.served.Load(), 1)
}
