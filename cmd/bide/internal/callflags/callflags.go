// Package callflags turns the flags that the commands share into a policy, a gate
// and a Transport.
package callflags

import (
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"
	"golang.org/x/net/http/httpguts"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/setting"
)

// Defaults are where a command differs from the library, besides being more patient with failures.
type Defaults struct {
	MaxWait          time.Duration // 0 means bide.DefaultMaxWait
	ThrottleStatuses []int         // the first --throttle-status replaces them
	// BriefWith500 is for a command whose own clients have timeouts. A plain 500 is more often
	// one handler's bug than an outage, and they had better see it than time out.
	BriefWith500 bool
}

// Flags are the policy and gate flags of one command.
type Flags struct {
	set    *pflag.FlagSet
	policy policyFlags
	known  knownServers

	attemptHeader  string
	override       bool
	overrideHeader string

	rate       int // 0 for none
	ratePeriod time.Duration
	inFlight   int // 0 for no cap
	throttles  []int
	noGate     bool
	store      string // a plain string, since pflag quotes the values that it refuses
	local      bool

	adviceTo io.Writer // nil for no advice
}

// AddCore defines on set the flags that do not concern HTTP.
func AddCore(set *pflag.FlagSet, d Defaults) *Flags { return addCore(set, d, commandPersistence) }

func addCore(set *pflag.FlagSet, d Defaults, p persistence) *Flags {
	f := &Flags{set: set}
	f.policy.add(set, d, p)
	set.Func("rate", "keep to a known limit of `N/PERIOD`, such as 20/s, 100/min or 20/2s", func(text string) (err error) {
		f.rate, f.ratePeriod, err = setting.ParseRate(text)
		return err
	})
	set.StringVar(&f.store, "store", "", "share limits through this `FOLDER|URL` of Redis; '' is none (default $"+storeVariable+", or a folder of your own)")
	Group(set, GateGroup, "rate", "store")
	return f
}

// Add defines all the flags on set.
func Add(set *pflag.FlagSet, d Defaults) *Flags {
	f := addCore(set, d, requestPersistence)
	f.throttles, f.known.briefWith500 = d.ThrottleStatuses, d.BriefWith500
	set.StringVar(&f.attemptHeader, "attempt-header", "", "send the attempt's number in the header `NAME`")
	set.BoolVar(&f.override, "server-override", false, "let the server force or forbid a retry with X-Should-Retry")
	set.StringVar(&f.overrideHeader, "override-header", "", "as --server-override, with the header `NAME`")
	set.IntVar(&f.inFlight, "max-in-flight", 0, "keep at most `N` requests open at once under each limit")
	set.Func("throttle-status", "also take `STATUS` for \"too fast\"; repeatable, or \"none\"", f.addThrottles)
	set.Lookup("throttle-status").DefValue = strings.Trim(fmt.Sprint(d.ThrottleStatuses), "[]")
	set.BoolVar(&f.noGate, "no-gate", false, "let each request wait alone, with no queue or retry budget")
	Group(set, PolicyGroup, "attempt-header", "server-override", "override-header")
	Group(set, GateGroup, "max-in-flight", "throttle-status", "no-gate")
	return f
}

// addThrottles reads one --throttle-status. The first replaces the command's default.
func (f *Flags) addThrottles(text string) error {
	const firstError, lastError = 400, 599
	if strings.EqualFold(strings.TrimSpace(text), "none") {
		f.throttles = nil
		return nil
	}
	if !f.set.Changed("throttle-status") {
		f.throttles = nil
	}
	for field := range strings.SplitSeq(text, ",") {
		status, err := strconv.Atoi(strings.TrimSpace(field))
		if err != nil || status < firstError || status > lastError {
			return errors.New(`needs a status from 400 to 599, or "none"`)
		}
		f.throttles = append(f.throttles, status)
	}
	return nil
}

// Open returns the policy and the gate that the parsed flags describe, with extra
// added to the policy, and a function to call when they are no longer needed. Each
// loss and return of the store is one line, in one Write, on notices. Every error
// is a usage error.
func (f *Flags) Open(notices io.Writer, extra ...bide.Option) (policy *bide.Policy, g *gate.Gate, release func(), err error) {
	if err := f.check(); err != nil {
		return nil, nil, nil, exit.Usagef("%w", err)
	}
	var limits []gate.Option
	if f.rate > 0 {
		limits = append(limits, gate.Rate(f.rate, f.ratePeriod))
	}
	if f.inFlight > 0 {
		limits = append(limits, gate.MaxInFlight(f.inFlight))
	}
	g, shared, err := f.storeName().openGate(limits...)
	if err != nil {
		return nil, nil, nil, err
	}
	adviser := newAdviser(shared.Lister)
	if shared.Lister != nil {
		extra = append(extra, announceStore(notices))
	}
	if f.adviceTo != nil {
		extra = append(extra, bide.OnEvent(adviser.observe))
	}
	policy, err = f.Policy(extra...)
	if err != nil {
		shared.Close()
		return nil, nil, nil, exit.Usagef("%w", err)
	}
	return policy, g, func() {
		adviser.finish(f.adviceTo, g)
		shared.Close()
	}, nil
}

// Transport is [Flags.Open] for HTTP. The Transport's Gate is never nil.
func (f *Flags) Transport(notices io.Writer, extra ...bide.Option) (t *bidehttp.Transport, release func(), err error) {
	policy, g, release, err := f.Open(notices, extra...)
	if err != nil {
		return nil, nil, err
	}
	t = &bidehttp.Transport{
		Policy: policy, Gate: g, DisableGate: f.noGate,
		AttemptHeader: f.attemptHeader, ThrottleStatuses: f.throttles,
	}
	if !f.set.Changed("max-failures") && !f.set.Changed("max-attempts") {
		t.Retry = f.known.retry
	}
	if f.override || f.overrideHeader != "" {
		t.Retry = bidehttp.ServerOverride(f.overrideHeader, t.Retry)
	}
	return t, release, nil
}

func (f *Flags) check() error {
	for flag, name := range map[string]string{"attempt-header": f.attemptHeader, "override-header": f.overrideHeader} {
		if name != "" && !httpguts.ValidHeaderFieldName(name) {
			return fmt.Errorf("--%s takes a header's name alone, with no colon or space", flag)
		}
	}
	for flag, given := range map[string]bool{"max-in-flight": f.inFlight > 0, "rate": f.rate > 0, "store": f.store != ""} {
		if given && f.noGate {
			return fmt.Errorf("--%s needs the gate, which --no-gate turns off", flag)
		}
	}
	if f.set.Changed("max-in-flight") && f.inFlight < 1 {
		return fmt.Errorf("--max-in-flight(%d): must be at least 1", f.inFlight)
	}
	return nil
}
