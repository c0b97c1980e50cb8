package proxy

import (
	"net/http"
	"time"
)

// The gaps between a client's signs of life grow from the first of these to the second.
const shortestGap, longestGap = time.Second, time.Minute

// keepWaiting sends "102 Processing" now and then, until stop is called. Node's fetch gives
// up on headers after 300 s, whatever timeout its caller has set, and starts that time anew
// at each. Only a client that follows the Fetch standard gets them, since Python's
// http.client, for one, would take the first for the response.
func keepWaiting(w http.ResponseWriter, in *http.Request) (stop func()) {
	if in.Header.Get("Sec-Fetch-Mode") == "" || !in.ProtoAtLeast(1, 1) {
		return func() {}
	}
	answered, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		began := time.Now()
		for {
			gap := min(max(time.Since(began)/10, shortestGap), longestGap)
			select {
			case <-answered:
				return
			case <-time.After(gap):
				w.WriteHeader(http.StatusProcessing)
			}
		}
	}()
	return func() {
		close(answered)
		<-stopped
	}
}
