package gate_test

import (
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// TestHerdOnRealSockets runs its servers side by side, since it mostly waits.
func TestHerdOnRealSockets(t *testing.T) {
	testserver.Slow(t)
	const callers = 200
	run := func(t *testing.T, transport *bidehttp.Transport, url string) results {
		defer transport.CloseIdleConnections()
		began := time.Now()
		all := herd{url: url, callers: callers}.run(t.Context(), &http.Client{Transport: transport})
		t.Logf("%v%% succeeded in %v", all.percentOK(), time.Since(began))
		return all
	}
	t.Run("express-rate-limit", func(t *testing.T) {
		t.Parallel()
		server := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 20, Window: time.Second})
		atLeast(t, "succeeded %", run(t, new(bidehttp.Transport), server.URL).percentOK(), 100)
		log := server.Log()
		t.Log(log.Accepted+log.Refused, "requests")
		atMost(t, "requests", log.Accepted+log.Refused, 420)
	})
	t.Run("nginx limit_req", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		for i := range callers {
			if err := os.WriteFile(filepath.Join(dir, strconv.Itoa(i)), []byte("ok"), 0o644); err != nil {
				t.Fatal(err)
			}
		}
		server := testserver.StartNginx(t, testserver.NginxConfig{Dir: dir, Rate: 20, Burst: 20, NoDelay: true})
		transport := &bidehttp.Transport{ThrottleStatuses: []int{http.StatusServiceUnavailable}}
		atLeast(t, "succeeded %", run(t, transport, server.URL).percentOK(), 99)
		t.Log(len(server.Log()), "requests")
	})
}
