package testserver_test

import (
	"net/http"
	"slices"
	"testing"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestNginxServesRangesAndLogsThem(t *testing.T) {
	t.Parallel()
	server := testserver.StartNginx(t, testserver.NginxConfig{Dir: folder(t)})
	whole, _ := get(t, server.URL+"/digits")
	etag := whole.Header.Get("ETag")
	if _, body := get(t, server.URL+"/digits?again", "Range", "bytes=7-", "If-Range", etag); etag == "" || body != "789" {
		t.Errorf("got %q for a range of ETag %q", body, etag)
	}
	get(t, server.URL+"/absent")
	want := []testserver.Access{{Status: 200, Path: "/digits"}, {Status: 206, Path: "/digits?again"}, {Status: 404, Path: "/absent"}}
	if got := server.Log(); !slices.Equal(got, want) {
		t.Errorf("log is %v, want %v", got, want)
	}
}

func TestNginxRefusesPastItsBurst(t *testing.T) {
	t.Parallel()
	server := testserver.StartNginx(t, testserver.NginxConfig{Dir: folder(t), Rate: 1, Burst: 2, NoDelay: true})
	for served := range 100 {
		if resp, _ := get(t, server.URL+"/digits"); resp.StatusCode != http.StatusOK {
			if log := server.Log(); served < 3 || len(log) != served+1 || log[served].Status != http.StatusServiceUnavailable {
				t.Errorf("log is %v, want at least three 200s and a 503", log)
			}
			return
		}
	}
	t.Error("100 requests were served at a rate of 1 a second")
}
