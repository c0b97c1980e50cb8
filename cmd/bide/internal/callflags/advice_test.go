package callflags_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
)

// limited returns an operation at a server with a silent bucket, or with windows and a Retry-After.
func limited(perSecond rate.Limit, inWindows bool) func(context.Context) (int, error) {
	bucket, windows := rate.NewLimiter(perSecond, 5), rate.NewLimiter(perSecond, int(perSecond))
	return func(context.Context) (int, error) {
		admitted, hint := bucket.Allow(), time.Duration(0)
		if inWindows {
			admitted, hint = windows.AllowN(time.Now().Truncate(time.Second), 1), time.Second
		}
		time.Sleep(10 * time.Millisecond)
		if admitted {
			return 0, nil
		}
		return 0, bide.RetryAfter(io.EOF, hint)
	}
}

// adviceAfter returns the last words of a command that does work.
func adviceAfter(t *testing.T, args string, work func(bide.Retrier[int])) string {
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	flags := callflags.Add(set, callflags.Defaults{})
	var advice strings.Builder
	flags.Advise(&advice)
	parseErr := set.Parse(strings.Fields(args))
	policy, g, release, err := flags.Open(io.Discard)
	if err := errors.Join(parseErr, err); err != nil {
		t.Error(err)
		return ""
	}
	work(bide.Retrier[int]{Policy: policy, Gate: g, Key: "registry"})
	release()
	return advice.String()
}

func atOnce(n int, op func(context.Context) (int, error)) func(bide.Retrier[int]) {
	return func(r bide.Retrier[int]) {
		var calls sync.WaitGroup
		for range n {
			calls.Go(func() { _, _ = r.Do(context.Background(), op) })
		}
		calls.Wait()
	}
}

func TestTheAdvisedRateDoesNotDependOnWhenInAWindowTheCommandStarts(t *testing.T) {
	for _, into := range []time.Duration{0, 400 * time.Millisecond, 800 * time.Millisecond} {
		synctest.Test(t, func(t *testing.T) {
			time.Sleep(into)
			windows := rate.NewLimiter(20, 20)
			advice := adviceAfter(t, "--store= --jitter=0 --initial-delay=1ms", func(r bide.Retrier[int]) {
				r.Gate = nil
				for range 120 {
					_, _ = r.Do(t.Context(), func(context.Context) (int, error) {
						start := time.Now().Truncate(time.Second)
						if windows.AllowN(start, 1) {
							return 0, nil
						}
						return 0, bide.RetryAfter(io.EOF, time.Until(start.Add(time.Second)))
					})
				}
			})
			if !strings.Contains(advice, "`--rate 20/s` would have saved 5 requests") {
				t.Errorf("%v into a window: %s", into, advice)
			}
		})
	}
}

func TestNoRateIsAdvisedFromOneCommandsShareOfALimit(t *testing.T) {
	store := "--store=" + t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		server := limited(20, true)
		var commands sync.WaitGroup
		for i, calls := range []int{300, 60} { // the second comes and goes while the first runs
			commands.Go(func() {
				time.Sleep(time.Duration(i) * 2 * time.Second)
				advice := adviceAfter(t, store, atOnce(calls, server))
				if !strings.Contains(advice, "while other commands used it too") && (i == 0 || advice != "") {
					t.Errorf("command %d ends with %q", i+1, advice)
				}
			})
		}
		commands.Wait()

		time.Sleep(10 * time.Minute) // until the pace is forgotten
		if advice := adviceAfter(t, store, atOnce(200, server)); !strings.Contains(advice, "admitted about") {
			t.Errorf("a later command, alone, ends with %q", advice)
		}
		time.Sleep(time.Minute) // for the store's last operations
	})
}

func TestAThrottledCommandEndsWithAdvice(t *testing.T) {
	for _, c := range []struct {
		flag      string
		perSecond rate.Limit
		want      string
		inWindows bool // with a Retry-After, in place of a silent bucket
	}{
		{"", 20, "about (1[6-9]|2[0-2]) a second", true},
		{"", 20, "^bide: registry admitted about (1[7-9]|2[0-3]) a second; `--rate \\d+/s` would have saved \\d+ requests\n$", false},
		{"--rate=50/s", 20, "about (1[7-9]|2[0-3]) a second", false},
		{"", 1, "about [5-7]\\d a minute; `--rate \\d+/min`", false},
		{"--rate=20/s", 20, "^$", false},
	} {
		synctest.Test(t, func(t *testing.T) {
			advice := adviceAfter(t, "--store= "+c.flag, atOnce(200, limited(c.perSecond, c.inWindows)))
			if !regexp.MustCompile(c.want).MatchString(advice) {
				t.Errorf("%v a second, %s: %q", c.perSecond, c.flag, advice)
			}
		})
	}
}

func TestTheAdviceAsksNothingOfAStoreThatIsLost(t *testing.T) {
	t.Parallel()
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer l.Close()
	refuseAll := func(conn net.Conn) {
		defer conn.Close()
		for lines := bufio.NewScanner(conn); lines.Scan(); {
			if strings.HasPrefix(lines.Text(), "*") { // the start of a command
				fmt.Fprint(conn, "-ERR out of order\r\n")
			}
			if strings.Contains(lines.Text(), "latest") {
				t.Error("it was told of this command")
			}
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go refuseAll(conn)
		}
	}()
	advice := adviceAfter(t, "--store=redis://"+l.Addr().String(), func(r bide.Retrier[int]) {
		var lost atomic.Bool
		r.Policy, _ = r.Policy.With(bide.OnEvent(func(_ context.Context, e bide.Event) { lost.CompareAndSwap(false, e.Kind == bide.EventStoreLost) }))
		for !lost.Load() {
			atOnce(1, func(context.Context) (int, error) { return 0, nil })(r)
		}
		atOnce(1, func(context.Context) (int, error) { return 0, bide.RetryAfter(io.EOF, time.Hour) })(r)
	})
	if !strings.Contains(advice, "refused 1 request") {
		t.Errorf("it ends with %q", advice)
	}
}
