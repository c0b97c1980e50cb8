// Service is an HTTP handler that depends on a backend. It hedges a slow reply, and
// when the backend is down it fails at once and tells its own callers when to return.
//
//	go run ./examples/service
//
// For a real backend, leave out the test server and the Transport's Base.
package main

import (
	"errors"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

// newClient makes the one client that all of the service's requests share.
func newClient(base http.RoundTripper) (*http.Client, error) {
	policy, err := bide.NewPolicy(bide.TotalTimeout(2*time.Second), bide.Hedge(100*time.Millisecond))
	if err != nil {
		return nil, err
	}
	g, err := gate.New(gate.Breaker(gate.OpenAt(5, 10)))
	if err != nil {
		return nil, err
	}
	return &http.Client{Transport: &bidehttp.Transport{Base: base, Policy: policy, Gate: g}}, nil
}

// A priceHandler answers with the price that the backend gives.
type priceHandler struct {
	client  *http.Client
	backend string
}

func (h priceHandler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	price, err := h.lookUp(r)
	if err == nil {
		fmt.Fprintln(w, price)
		return
	}
	if e, ok := errors.AsType[*bide.Error](err); ok && !e.RetryAt.IsZero() {
		w.Header().Set("Retry-After", fmt.Sprint(math.Ceil(time.Until(e.RetryAt).Seconds())))
	}
	http.Error(w, "no price just now", http.StatusServiceUnavailable)
}

func (h priceHandler) lookUp(r *http.Request) (string, error) {
	// With r's context, the retries stop when our own caller leaves.
	req, err := http.NewRequestWithContext(r.Context(), http.MethodGet, h.backend+"/price", nil)
	if err != nil {
		return "", err
	}
	resp, err := h.client.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if err := bidehttp.CheckResponse(resp); err != nil {
		return "", err
	}
	price, err := io.ReadAll(resp.Body)
	return string(price), err
}

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	backend := bidetest.NewMemoryServer(bidetest.NewScript(
		bidetest.Reply{Body: "9.99", Delay: time.Minute},
		bidetest.Reply{Body: "9.99"},
		bidetest.Reply{Status: http.StatusBadGateway}, // from here on
	))
	defer backend.Close()
	client, err := newClient(backend.Transport)
	if err != nil {
		return err
	}
	service := priceHandler{client, backend.URL}

	for range 7 {
		start, w := time.Now(), httptest.NewRecorder()
		service.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
		fmt.Fprintf(out, "%d after %v", w.Code, time.Since(start).Round(100*time.Millisecond))
		if wait := w.Header().Get("Retry-After"); wait != "" {
			fmt.Fprintf(out, ", with Retry-After: %s", wait)
		}
		fmt.Fprintln(out)
	}
	return nil
}
