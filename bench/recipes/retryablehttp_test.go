package recipes_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func likeRetryable() (*http.Client, error) {
	policy, err := bide.NewPolicy(
		bide.MaxAttempts(5),            // RetryMax + 1
		bide.InitialDelay(time.Second), // RetryWaitMin
		bide.MaxDelay(30*time.Second),  // RetryWaitMax
		bide.Jitter(0),
	)
	if err != nil {
		return nil, err
	}
	client := bidehttp.NewClient(policy)
	return client, nil
}

// beforeAndAfter returns a default go-retryablehttp client and its translation.
func beforeAndAfter(base http.RoundTripper) [2]*http.Client {
	before := retryablehttp.NewClient()
	before.HTTPClient.Transport, before.Logger = base, nil
	after := must(likeRetryable())
	after.Transport = after.Transport.(*bidehttp.Transport).WithBase(base)
	return [2]*http.Client{before.StandardClient(), after}
}

// An exchange is what one call came to.
type exchange struct {
	waits  []time.Duration
	status int // 0 for an error
}

func (e exchange) equal(other exchange) bool {
	return e.status == other.status && slices.Equal(e.waits, other.waits)
}

func waitsBetween(times []time.Time) []time.Duration {
	var waits []time.Duration
	for i := 1; i < len(times); i++ {
		waits = append(waits, times[i].Sub(times[i-1]))
	}
	return waits
}

func secs(values ...float64) []time.Duration {
	var ds []time.Duration
	for _, v := range values {
		ds = append(ds, time.Duration(v*float64(time.Second)))
	}
	return ds
}

// A change is how one call goes with another library, and how with bide.
type change struct {
	method        string
	replies       []bidetest.Reply
	before, after exchange
}

// once gives one status, and then a success.
func once(status int, header ...string) []bidetest.Reply {
	return []bidetest.Reply{reply(status, "", header...), reply(200, "")}
}

// compareClients plays each change through another library's client, and then through bide's.
func compareClients(t *testing.T, clients func(http.RoundTripper) [2]*http.Client, changes map[string]change) {
	for name, c := range changes {
		t.Run(name, func(t *testing.T) {
			for i, want := range []exchange{c.before, c.after} {
				synctest.Test(t, func(t *testing.T) {
					script := bidetest.NewScript(c.replies...)
					server := bidetest.NewMemoryServer(script)
					defer server.Close()

					var got exchange
					req := must(http.NewRequest(c.method, server.URL, nil))
					if resp, err := clients(server.Transport)[i].Do(req); err == nil {
						resp.Body.Close()
						got.status = resp.StatusCode
					}
					var times []time.Time
					for _, r := range script.Requests() {
						times = append(times, r.Time)
					}
					if got.waits = waitsBetween(times); !got.equal(want) {
						t.Errorf("%s: got %v, want %v", []string{"before", "after"}[i], got, want)
					}
				})
			}
		})
	}
}

func TestRetryableBeforeAndAfter(t *testing.T) {
	compareClients(t, beforeAndAfter, map[string]change{
		"the backoff is the same, and the ending is a response": {
			"GET", []bidetest.Reply{reply(503, "")}, exchange{secs(1, 2, 4, 8), 0}, exchange{secs(1, 2, 4, 8), 503}},
		"a hint over the cap is obeyed by both": {
			"GET", once(429, "Retry-After", "41"), exchange{secs(41), 200}, exchange{secs(41), 200}},
		"a hint of zero still backs off": {
			"GET", once(429, "Retry-After", "0"), exchange{secs(0), 200}, exchange{secs(1), 200}},
		"a hint over MaxWait ends the call": {
			"GET", once(429, "Retry-After", "3600"), exchange{secs(3600), 200}, exchange{nil, 429}},
		"a hint counts on any retried status": {
			"GET", once(502, "Retry-After", "7"), exchange{secs(1), 200}, exchange{secs(7), 200}},
		"408 is retried":                     {"GET", once(408), exchange{nil, 408}, exchange{secs(1), 200}},
		"403 with a hint is retried":         {"GET", once(403, "Retry-After", "7"), exchange{nil, 403}, exchange{secs(7), 200}},
		"507 is not retried":                 {"GET", once(507), exchange{secs(1), 200}, exchange{nil, 507}},
		"a POST that may have run is final":  {"POST", once(500), exchange{secs(1), 200}, exchange{nil, 500}},
		"a POST that was refused is retried": {"POST", once(429, "Retry-After", "2"), exchange{secs(2), 200}, exchange{secs(2), 200}},
	})
}

func TestRetryableTriesAnUnknownHostAgainAndBideDoesNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for i, want := range []int{5, 1} {
			dials := 0
			base := &http.Transport{DialContext: func(context.Context, string, string) (net.Conn, error) {
				dials++
				return nil, &net.OpError{Op: "dial", Net: "tcp", Err: &net.DNSError{Err: "no such host", IsNotFound: true}}
			}}
			if _, err := beforeAndAfter(base)[i].Get("http://nowhere.test"); err == nil || dials != want {
				t.Errorf("client %d dialled %d times, want %d; error %v", i, dials, want, err)
			}
		}
	})
}

func TestCheckResponseTurnsTheLastResponseIntoAnError(t *testing.T) {
	get := func(client *http.Client, url string) error {
		resp, err := client.Get(url)
		if err != nil {
			return err
		}
		if err := bidehttp.CheckResponse(resp); err != nil {
			return err // a *bidehttp.StatusError; the body is closed
		}
		defer resp.Body.Close()
		return nil
	}
	synctest.Test(t, func(t *testing.T) {
		server := bidetest.NewMemoryServer(bidetest.NewScript(reply(503, "")))
		defer server.Close()
		err := get(beforeAndAfter(server.Transport)[1], server.URL)
		if e, ok := errors.AsType[*bidehttp.StatusError](err); !ok || e.StatusCode != http.StatusServiceUnavailable || !strings.Contains(e.Error(), "5 attempts") {
			t.Errorf("got %v, want a StatusError for a 503 after 5 attempts", err)
		}
	})
}

func TestAPredicateRestoresEvery5xx(t *testing.T) {
	every5xx := func(o bidehttp.Outcome) bidehttp.Decision {
		if r := o.Response; r != nil && r.StatusCode >= 500 && r.StatusCode != http.StatusNotImplemented {
			return bidehttp.Retry
		}
		return bidehttp.DefaultPredicate(o)
	}
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(reply(507, ""), reply(522, ""), reply(501, ""), reply(200, ""))
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		policy := must(bide.NewPolicy(bide.MaxAttempts(5)))
		client := &http.Client{Transport: &bidehttp.Transport{Base: server.Transport, Policy: policy, Retry: every5xx}}
		must(client.Get(server.URL)).Body.Close()
		wantRequests(t, script, 3)
	})
}
