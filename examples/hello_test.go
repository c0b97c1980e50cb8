// This is the program of docs/getting-started.md.

package main

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func main() {
	// A stand-in for your API.
	server := httptest.NewServer(bidetest.NewScript(
		bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"1"}}},
		bidetest.Reply{Status: 200},
	))
	defer server.Close()

	client := bidehttp.NewClient(nil)
	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	defer resp.Body.Close()
	report, _ := bidehttp.ReportOf(resp)
	fmt.Println(resp.Status, "after", report.Attempts, "attempts")
}
