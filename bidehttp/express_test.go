package bidehttp_test

import (
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

// The window outlasts the default backoffs, so only its headers get a call through.
func TestTheDefaultsGetThroughExpressRateLimit(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	var modes sync.WaitGroup // they only wait, so they need no slot of -parallel each
	defer modes.Wait()
	for _, mode := range []testserver.HeaderMode{testserver.Legacy, testserver.Draft6, testserver.Draft7, testserver.Draft8} {
		test := func(t *testing.T) {
			server := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 1, Window: 1900 * time.Millisecond, Headers: mode})
			// The second client knows nothing of the first, and so is refused.
			for range 2 {
				client := bidehttp.NewClient(nil)
				defer client.CloseIdleConnections()
				getFrom(t, client, server.URL).wantBody(t, "ok\n")
			}
			log := server.Log()
			wantEqual(t, "accepted", log.Accepted, 2)
			wantEqual(t, "refused", log.Refused, 1)
		}
		modes.Go(func() { t.Run(string(mode), test) })
	}
}
