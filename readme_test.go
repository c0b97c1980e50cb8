package bide_test

import (
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// For HTTP, a client from package bidehttp is all that it takes.
func Example_http() {
	server := httptest.NewServer(bidetest.NewScript(
		bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"0.1"}}},
		bidetest.Reply{Status: 200},
	))
	defer server.Close()
	url := server.URL

	client := bidehttp.NewClient(nil)    // an *http.Client, at the defaults
	resp, err := client.Get(url)         // waits out a 429, together with every other caller
	report, _ := bidehttp.ReportOf(resp) // attempts, time waited, and why it stopped
	if err != nil {
		log.Print(err)
		return
	}
	defer client.CloseIdleConnections()
	defer resp.Body.Close()
	fmt.Println(resp.Status, "after", report.Attempts, "attempts")
	// Output: 200 OK after 2 attempts
}
