package callflags_test

import (
	"context"
	"io"
	"regexp"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/time/rate"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
)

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
			set := pflag.NewFlagSet("test", pflag.ContinueOnError)
			flags := callflags.Add(set, callflags.Defaults{})
			if err := set.Parse(strings.Fields("--store= " + c.flag)); err != nil {
				t.Fatal(err)
			}
			var advice strings.Builder
			flags.Advise(&advice)
			policy, g, release, err := flags.Open(io.Discard)
			if err != nil {
				t.Fatal(err)
			}
			server, windows := rate.NewLimiter(c.perSecond, 5), rate.NewLimiter(c.perSecond, int(c.perSecond))
			r := bide.Retrier[int]{Policy: policy, Gate: g, Key: "registry"}
			var calls sync.WaitGroup
			for range 200 {
				calls.Go(func() {
					_, _ = r.Do(t.Context(), func(context.Context) (int, error) {
						admitted, hint := server.Allow(), time.Duration(0)
						if c.inWindows {
							admitted, hint = windows.AllowN(time.Now().Truncate(time.Second), 1), time.Second
						}
						time.Sleep(10 * time.Millisecond)
						if admitted {
							return 0, nil
						}
						return 0, bide.RetryAfter(io.EOF, hint)
					})
				})
			}
			calls.Wait()
			release()
			if !regexp.MustCompile(c.want).MatchString(advice.String()) {
				t.Errorf("%v a second, %s: %q", c.perSecond, c.flag, advice.String())
			}
		})
	}
}
