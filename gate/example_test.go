package gate_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func ExampleRate() {
	server := httptest.NewServer(bidetest.NewScript())
	defer server.Close()

	g, err := gate.New(gate.Rate(20, time.Second))
	if err != nil {
		log.Print(err)
		return
	}
	client := &http.Client{Transport: &bidehttp.Transport{Gate: g}}

	defer client.CloseIdleConnections()
	if resp, err := client.Get(server.URL); err == nil {
		resp.Body.Close()
	}
	for _, s := range g.Snapshot() {
		fmt.Printf("open: %v, pace: %.0f a second, waiting: %d\n", s.Open, s.Pace, s.Waiting)
	}
	// Output: open: true, pace: 19 a second, waiting: 0
}

// Any operation can use a gate. It tells of a throttle with [bide.RetryAfter].
func Example_retrier() {
	ctx := context.Background()
	search := func(context.Context) (string, error) {
		return "", bide.RetryAfter(errors.New("too many searches"), time.Hour)
	}

	retrier := bide.Retrier[string]{Gate: new(gate.Gate), Key: "search"}
	_, err := retrier.Do(ctx, search)

	fmt.Println(err)
	for range 10 { // ten refusals in a row prove the hold
		_, err = retrier.Do(ctx, search)
	}
	if e, ok := errors.AsType[*bide.Error](err); ok {
		fmt.Println("a later call made", e.Attempts, "attempts, because of the", e.Limit)
	}
	// Output:
	// gave up after 1 attempt: server asked for 1h0m0s, over MaxWait 5m0s: too many searches
	// a later call made 0 attempts, because of the hint (proven)
}

func Example_off() {
	transport := &bidehttp.Transport{DisableGate: true}

	server := httptest.NewServer(bidetest.NewScript(
		bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}},
		bidetest.Reply{Status: 200},
	))
	defer server.Close()
	defer transport.CloseIdleConnections()
	for range 2 {
		if resp, err := (&http.Client{Transport: transport}).Get(server.URL); err == nil {
			resp.Body.Close()
			fmt.Println(resp.Status)
		}
	}
	// Output:
	// 429 Too Many Requests
	// 200 OK
}

func Example_weights() {
	server := httptest.NewServer(bidetest.NewScript())
	defer server.Close()
	ctx := context.Background()

	g, err := gate.New(gate.CostRate(30_000, time.Minute), gate.MaxInFlight(8))
	if err != nil {
		log.Print(err)
		return
	}
	client := &http.Client{Transport: &bidehttp.Transport{Gate: g}}

	ctx = bide.WithCost(ctx, 50_000) // tokens, points or bytes
	ctx = bide.WithPriority(ctx, 1)  // ahead of the default, 0

	req, _ := http.NewRequestWithContext(ctx, http.MethodGet, server.URL, nil)
	resp, err := client.Do(req)
	if err == nil {
		resp.Body.Close()
	}
	fmt.Println(errors.Unwrap(err))
	// Output: gave up before the first attempt: a cost of 50000 can never fit in a limit of 30000
}
