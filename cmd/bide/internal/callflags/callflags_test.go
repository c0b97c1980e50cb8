package callflags_test

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/spf13/pflag"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

func parse(t *testing.T, d callflags.Defaults, args ...string) (*bidehttp.Transport, error) {
	t.Helper()
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	set.SetOutput(io.Discard)
	flags := callflags.Add(set, d)
	if err := set.Parse(args); err != nil {
		return nil, err
	}
	transport, release, err := flags.Transport(io.Discard)
	if err != nil {
		if code, _ := exit.Of(err); code != exit.Usage {
			t.Errorf("%q: exit code %d for %v", args, code, err)
		}
		return nil, err
	}
	t.Cleanup(release)
	return transport, nil
}

// attemptTimes runs an operation that always fails, in virtual time.
func attemptTimes(t *testing.T, policy *bide.Policy, fail func(context.Context) error) (times []time.Duration) {
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err := bide.Do(t.Context(), policy, func(ctx context.Context) error {
			times = append(times, time.Since(began))
			return fail(ctx)
		})
		if err == nil {
			t.Error("the call succeeded")
		}
	})
	return times
}

func TestPolicyFlagsSetTheWaits(t *testing.T) {
	t.Setenv("BIDE_STORE", "")
	const ms, s = time.Millisecond, time.Second
	plain := func(context.Context) error { return io.EOF }
	hinted := func(context.Context) error { return bide.RetryAfter(io.EOF, time.Minute) }
	hung := func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() }
	for _, c := range []struct {
		args     string
		defaults callflags.Defaults
		fail     func(context.Context) error
		want     []time.Duration
	}{
		{args: "", fail: plain, want: []time.Duration{0, 200 * ms, 600 * ms, 1400 * ms, 3 * s, 6200 * ms, 12600 * ms, 20600 * ms, 28600 * ms}},
		{args: "--max-attempts 4 --multiplier 3", fail: plain, want: []time.Duration{0, 200 * ms, 800 * ms, 2600 * ms}},
		{args: "--max-failures 2", fail: plain, want: []time.Duration{0, 200 * ms}},
		{args: "--max-failures 4", fail: plain, want: []time.Duration{0, 200 * ms, 600 * ms, 1400 * ms}},
		{args: "--max-failures 2 --max-attempts 1", fail: plain, want: []time.Duration{0}},
		{args: "--max-failures 1 --max-attempts 2", fail: plain, want: []time.Duration{0}},
		{args: "--max-failures 3 --max-delay 50ms", fail: plain, want: []time.Duration{0, 50 * ms, 100 * ms}},
		{args: "--max-failures 3 --initial-delay 20s", fail: plain, want: []time.Duration{0, 20 * s, 40 * s}},
		{args: "--total-timeout 500ms", fail: plain, want: []time.Duration{0, 200 * ms}},
		{args: "--max-failures 3 --attempt-timeout 1s", fail: hung, want: []time.Duration{0, 1200 * ms, 2600 * ms}},
		{args: "--max-failures 3 --cap-hints", fail: hinted, want: []time.Duration{0, 8 * s, 16 * s}},
		{args: "--max-failures 3", fail: hinted, want: []time.Duration{0, 60 * s, 120 * s}},
		{args: "", defaults: callflags.Defaults{MaxWait: 90 * s}, fail: hinted, want: []time.Duration{0, 60 * s}},
		{args: "--max-wait 0", defaults: callflags.Defaults{MaxWait: 90 * s}, fail: hinted, want: []time.Duration{0}},
	} {
		transport, err := parse(t, c.defaults, strings.Fields("--jitter 0 "+c.args)...)
		if err != nil {
			t.Fatalf("%q: %v", c.args, err)
		}
		if got := attemptTimes(t, transport.Policy, c.fail); !slices.Equal(got, c.want) {
			t.Errorf("%q: attempts at %v, want %v", c.args, got, c.want)
		}
	}
}

func TestThrottleStatusesReplaceTheCommandsDefault(t *testing.T) {
	t.Setenv("BIDE_STORE", "")
	for args, want := range map[string][]int{
		"":                       {503},
		"--throttle-status=None": nil,
		"--throttle-status=420 --throttle-status=502,509": {420, 502, 509},
	} {
		transport, err := parse(t, callflags.Defaults{ThrottleStatuses: []int{503}}, strings.Fields(args)...)
		if err != nil || !slices.Equal(transport.ThrottleStatuses, want) || transport.Gate == nil {
			t.Errorf("%q: %+v, %v; want %v and a gate", args, transport, err, want)
		}
	}
}

func TestBadFlagsAreNamed(t *testing.T) {
	t.Setenv("BIDE_STORE", "")
	for args, want := range map[string]string{
		"--jitter NaN --max-wait -1s":         "--jitter(NaN): must be from 0 to 1; --max-wait(-1s): must be from 0 to 365 days",
		"--initial-delay 2s --max-delay 1s":   "--initial-delay(2s): must not be over --max-delay(1s)",
		"--max-attempts 0":                    "--max-attempts(0): must be at least 1",
		"--max-failures 0":                    "--max-failures(0): must be at least 1",
		"--max-in-flight 0":                   "--max-in-flight(0): must be at least 1",
		"--no-gate --max-in-flight 2":         "--max-in-flight needs the gate",
		"--throttle-status 200":               "from 400 to 599",
		"--attempt-header X-Attempt:":         "--attempt-header takes",
		"--override-header a,b":               "--override-header takes",
		"--no-gate --rate 1/s":                "--rate needs the gate",
		"--no-gate --store redis://localhost": "--store needs the gate",
	} {
		if _, err := parse(t, callflags.Defaults{}, strings.Fields(args)...); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v, want %q", args, err, want)
		}
	}
}

func TestAMalformedStoreNeverShowsItsPassword(t *testing.T) {
	for _, raw := range []string{
		"redis/SECRET", "localhost:SECRET", ":SECRET@localhost", "redis:SECRET@localhost", "http://:SECRET@localhost", "redis://:SECRET@", "redis://:SECRET",
		"redis://:SECRET@localhost:port", "redis://:SECRET%@localhost", "redis://:SEC RET@localhost",
		"redis://me:123/SECRET@localhost", "redis://me:123?SECRET@localhost", "redis://me:123#SECRET@localhost",
		"redis://localhost/SECRET", "redis://localhost?SECRET=1", "redis+cluster://localhost?addr=SECRET",
		"redis+://:SECRET@localhost", "redis+sentinel://:SECRET@localhost", "redis+sentinel://localhost/main/SECRET",
		"redis+sentinel://localhost/main?sentinel_password=SECRET%", "redis+sentinel://:SECRET@localhost/main?route_randomly=true",
	} {
		t.Setenv("BIDE_STORE", raw)
		_, fromVariable := parse(t, callflags.Defaults{})
		_, fromFlag := parse(t, callflags.Defaults{}, "--store", raw)
		if fromVariable == nil || fromFlag == nil {
			t.Errorf("%q was accepted", raw)
			continue
		}
		text := errors.Join(fromVariable, fromFlag).Error()
		if !strings.HasPrefix(text, "BIDE_STORE: ") || !strings.Contains(text, "\n--store: ") || strings.Contains(text, "SEC") {
			t.Errorf("%q: %s", raw, text)
		}
	}
}

func TestTheStoreVariableYieldsToFlagsAndStaysOutOfHelp(t *testing.T) {
	t.Setenv("BIDE_STORE", "redis:SECRET")
	for _, arg := range []string{"--no-gate", "--store=", "--store= REDISS://:p%40ss@127.0.0.1:1/2\n"} {
		if _, err := parse(t, callflags.Defaults{}, arg); err != nil {
			t.Errorf("%q: %v", arg, err)
		}
	}
	set := pflag.NewFlagSet("test", pflag.ContinueOnError)
	callflags.Add(set, callflags.Defaults{})
	if help := set.FlagUsages(); strings.Contains(help, "SECRET") {
		t.Error(help)
	}
}
