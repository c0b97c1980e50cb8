package hint_test

import (
	"fmt"
	"net/http"
	"time"

	"github.com/bide-go/bide/hint"
)

func ExampleWait() {
	resp := &http.Response{StatusCode: http.StatusForbidden, Header: http.Header{}}
	resp.Header.Set("Date", "Sun, 01 Mar 2026 12:00:00 GMT")
	resp.Header.Set("X-RateLimit-Remaining", "0")
	resp.Header.Set("X-RateLimit-Reset", "1772366441")

	fmt.Println(hint.Wait(resp, time.Now()))
	// Output: 41s true
}

func ExampleRetryAfter() {
	resp := &http.Response{StatusCode: http.StatusServiceUnavailable, Header: http.Header{}}
	resp.Header.Set("Retry-After", "60, 120")

	fmt.Println(hint.RetryAfter(resp, time.Now()))
	// Output: 2m0s true
}

func ExampleQuotas() {
	resp := &http.Response{StatusCode: http.StatusOK, Header: http.Header{}}
	resp.Header.Set("RateLimit", `"search";r=7;t=30`)
	resp.Header.Set("RateLimit-Policy", `"search";q=20;w=60`)

	for _, q := range hint.Quotas(resp, time.Now()) {
		fmt.Printf("%s: %d of %d left for %v\n", q.Name, q.Remaining, q.Limit, q.Reset)
	}
	// Output: search: 7 of 20 left for 30s
}

func ExampleFromBody() {
	advice := hint.FromBody([]byte(`{"message": "You have exceeded a secondary rate limit."}`))
	fmt.Println(advice.Throttle, advice.Wait)
	// Output: true 1m0s
}
