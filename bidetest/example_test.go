package bidetest_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func ExampleScript() {
	script := bidetest.NewScript(
		bidetest.Reply{Status: http.StatusServiceUnavailable},
		bidetest.Reply{Body: "at last"},
	)
	server := bidetest.NewMemoryServer(script)
	defer server.Close()

	for range 2 {
		resp, err := server.Client().Get(server.URL + "/report")
		if err != nil {
			log.Print(err)
			return
		}
		resp.Body.Close()
		fmt.Println(resp.Status)
	}
	fmt.Println(script.Requests()[1].URL)
	// Output:
	// 503 Service Unavailable
	// 200 OK
	// /report
}

func ExampleLimiter() {
	limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: time.Hour, Style: bidetest.IETF})
	server := httptest.NewServer(limiter)
	defer server.Close()

	for range 3 {
		resp, err := http.Get(server.URL)
		if err != nil {
			log.Print(err)
			return
		}
		resp.Body.Close()
	}
	fmt.Println(limiter.Totals())
	// Output: 2 1
}
