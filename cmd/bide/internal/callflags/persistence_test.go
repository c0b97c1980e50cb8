package callflags_test

import (
	"context"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide/cmd/bide/internal/callflags"
)

type sender func() (*http.Response, error)

func (s sender) RoundTrip(*http.Request) (*http.Response, error) { return s() }

func TestRequestsOutlastAnOutageUnlessTheServerNeverAnswered(t *testing.T) {
	status := func(code int) sender {
		return func() (*http.Response, error) { return &http.Response{StatusCode: code, Body: http.NoBody}, nil }
	}
	refused := func() (*http.Response, error) { return nil, &net.OpError{Op: "dial", Err: syscall.ECONNREFUSED} }
	for name, c := range map[string]struct {
		flag           string
		answeredBefore bool
		outage         sender
		passes         bool
	}{
		"502s":                       {outage: status(502), passes: true},
		"a restart":                  {answeredBefore: true, outage: refused, passes: true},
		"nobody there":               {outage: refused},
		"nobody there, with a count": {flag: "--max-failures=9", outage: refused, passes: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			transport, err := parse(t, callflags.Defaults{}, strings.Fields("--store= "+c.flag)...)
			if err != nil {
				t.Fatal(err)
			}
			began := time.Now().Add(time.Second)
			transport.Base = sender(func() (*http.Response, error) {
				if into := time.Since(began); into >= 0 && into <= 20*time.Second {
					return c.outage()
				}
				return status(200)()
			})
			get := func() (passed bool, why string) {
				resp, err := (&http.Client{Transport: transport}).Get("http://server.test/")
				if err != nil {
					return false, callflags.Limits{}.Explain(err)
				}
				defer resp.Body.Close()
				return resp.StatusCode == http.StatusOK, resp.Status
			}
			if c.answeredBefore {
				get()
			}
			time.Sleep(time.Second)
			passed, why := get()
			toldSoon := time.Since(began) < 4*time.Second && strings.Contains(why, "never answered")
			if passed != c.passes || !passed && !toldSoon {
				t.Errorf("%s: %q after %v", name, why, time.Since(began))
			}
		})
	}
}

func TestACommandIsRunThreeTimesSecondsApart(t *testing.T) {
	const s = time.Second
	for args, want := range map[string][]time.Duration{"": {0, 2 * s, 6 * s}, "--max-delay=1s": {0, s, 2 * s}} {
		set := pflag.NewFlagSet("test", pflag.ContinueOnError)
		flags := callflags.AddCore(set, callflags.Defaults{})
		if err := set.Parse(strings.Fields("--store= --jitter=0 " + args)); err != nil {
			t.Fatal(err)
		}
		policy, _, release, err := flags.Open(io.Discard)
		if err != nil {
			t.Fatal(err)
		}
		release()
		if got := attemptTimes(t, policy, func(context.Context) error { return io.EOF }); !slices.Equal(got, want) {
			t.Errorf("%q: attempts at %v, want %v", args, got, want)
		}
	}
}

func TestAPlain500IsPassedOnSoonerWhereClientsWait(t *testing.T) {
	for brief, want := range map[bool]int{false: 9, true: 7} {
		synctest.Test(t, func(t *testing.T) {
			transport, err := parse(t, callflags.Defaults{BriefWith500: brief}, "--store=")
			if err != nil {
				t.Fatal(err)
			}
			attempts := 0
			transport.Base = sender(func() (*http.Response, error) {
				attempts++
				return &http.Response{StatusCode: http.StatusInternalServerError, Body: http.NoBody}, nil
			})
			resp, err := (&http.Client{Transport: transport}).Get("http://server.test/")
			if err != nil || attempts != want {
				t.Fatalf("%d attempts, want %d: %v", attempts, want, err)
			}
			resp.Body.Close()
		})
	}
}
