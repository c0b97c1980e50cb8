package proxy

import (
	"net/http"
	"time"
)

// The gap between a client's signs of life is a part of its wait so far, within bounds.
const gapPart, shortestGap, longestGap = 10, time.Second, time.Minute

// keepWaiting sends "102 Processing" now and then, until stop is called. Node's fetch gives
// up on headers after 300 s, whatever timeout its caller has set, and starts that time anew
// at each. Only a client that follows the Fetch standard gets them, since Python's
// http.client, for one, would take the first for the response.
func keepWaiting(x *exchange) (stop func()) {
	if x.in.Header.Get("Sec-Fetch-Mode") == "" || !x.in.ProtoAtLeast(1, 1) {
		return func() {}
	}
	answered, stopped := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		began := time.Now()
		for {
			gap := min(max(time.Since(began)/gapPart, shortestGap), longestGap)
			select {
			case <-answered:
				return
			case <-time.After(gap):
				x.w.WriteHeader(http.StatusProcessing)
			}
		}
	}()
	return func() {
		close(answered)
		<-stopped
	}
}
