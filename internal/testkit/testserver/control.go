package testserver

import (
	"io"
	"net/http"
	"testing"
)

// controlPath is served outside the rate limit, and is not logged.
const controlPath = "/.testserver/log"

// control fetches controlPath. It keeps no connection, which a test that looks
// for leaks would find.
func control(tb testing.TB, baseURL string) []byte {
	tb.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true}, Timeout: patience}
	resp, err := client.Get(baseURL + controlPath)
	if err != nil {
		tb.Fatalf("reading the server's log: %v", err)
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil || resp.StatusCode != http.StatusOK {
		tb.Fatalf("reading the server's log: status %s, error %v", resp.Status, err)
	}
	return body
}
