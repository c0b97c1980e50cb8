package recipes_test

import (
	"context"
	"io"
	"net/http"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// credentialLife is how long AWS accepts most signatures.
const credentialLife = 5 * time.Minute

// checkLongQueue starts 20 minutes' worth of calls, at a server that asks fresh of each.
func checkLongQueue(t *testing.T, success bidetest.Reply, fresh func(*http.Request) bool, connect func(*bidetest.MemoryServer) func(context.Context) error) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Minute, Latency: 100 * time.Millisecond, Handler: bidetest.NewScript(success)})
		server := bidetest.NewMemoryServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			_, _ = io.Copy(io.Discard, r.Body)
			if !fresh(r) {
				http.Error(w, "the credential has expired", http.StatusForbidden)
				return
			}
			w.Header().Set("X-Amzn-Errortype", "ThrottlingException") // which a success ignores
			limiter.ServeHTTP(w, r)
		}))
		defer server.Close()
		call := connect(server)
		errs := make([]error, 200)
		var calls sync.WaitGroup
		for i := range errs {
			calls.Go(func() { errs[i] = call(t.Context()) })
		}
		calls.Wait()
		for _, err := range errs {
			if err != nil {
				accepted, _ := limiter.Totals()
				t.Fatalf("%d of %d were accepted, and one got %v", accepted, len(errs), err)
			}
		}
	})
}

func freshSignature(r *http.Request) bool {
	signed, err := time.Parse("20060102T150405Z", r.Header.Get("X-Amz-Date"))
	return err == nil && time.Since(signed) < credentialLife
}
