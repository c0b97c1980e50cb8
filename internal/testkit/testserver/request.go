package testserver

import (
	"bytes"
	"io"
	"net/http"
	"testing"
)

// logPath is served outside the rate limit, and is not logged.
const logPath = "/.testserver/log"

// send makes a request that must succeed. It keeps no connection, which a test that looks
// for leaks would find.
func send(tb testing.TB, method, url string, header http.Header, body []byte) (http.Header, []byte) {
	tb.Helper()
	req, err := http.NewRequest(method, url, bytes.NewReader(body))
	check(tb, err)
	req.Header = header
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: stepTime}
	resp, err := client.Do(req)
	check(tb, err)
	defer resp.Body.Close()
	reply, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode/100 != 2 {
		tb.Fatalf("%s %s: status %s, error %v", method, url, resp.Status, err)
	}
	return resp.Header, reply
}
