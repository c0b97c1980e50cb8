package pace

import (
	"fmt"
	"testing"
	"time"
)

const (
	start = 1_800_000_000 * time.Second
	ms    = time.Millisecond
)

// crowd is a caller among others, with patience for anything.
var crowd = Caller{MaxWait: time.Hour}

// exchange sends to path at the given time, and takes the reply 100 ms later.
func exchange(s *State, at Time, path string, r Reply) {
	s.Advance(at, false)
	r.Path, r.Ticket = path, s.Send(at, s.Route(path), crowd, Rate{})
	if s.Place(at+100*ms, &r) {
		r.Ticket = s.Adopt(r.Ticket, s.Route(path).ID)
	}
	s.Learn(at+100*ms, &r)
}

func TestScopeIsWhatItsPathsHaveInCommon(t *testing.T) {
	for _, c := range []struct {
		paths []string
		want  string
	}{
		{[]string{"/a/b"}, "/a/b"},
		{[]string{"/a/b", "/a/c/d"}, "/a"},
		{[]string{"/a/bc", "/a/b"}, "/a"},
		{[]string{"/a/", "//a"}, "/a"},
		{[]string{"/a", "/b"}, ""},
		{[]string{"", "/a"}, ""},
	} {
		var s State
		for _, path := range c.paths {
			exchange(&s, start, path, Reply{Result: Refused})
		}
		if got := s.Lanes[0].ScopeText(c.paths[0]); got != c.want || len(s.Lanes) != 1 {
			t.Errorf("%q gave %q in %d lanes, want %q", c.paths, got, len(s.Lanes), c.want)
		}
	}
}

func TestNextSend(t *testing.T) {
	quota := func(remaining int, reset time.Duration) *Reading {
		return &Reading{Limit: 20, Remaining: remaining, Reset: reset}
	}
	for name, c := range map[string]struct {
		reply  Reply
		caller Caller
		want   time.Duration // after the reply
	}{
		"quota left":                 {Reply{Result: Admitted, Quota: quota(1, time.Minute)}, crowd, 0},
		"quota spent":                {Reply{Result: Admitted, Quota: quota(0, time.Minute)}, crowd, time.Minute},
		"hint":                       {Reply{Result: Refused, Hint: 9 * time.Second}, crowd, 9*time.Second + headStart},
		"hint, last attempt":         {Reply{Result: Refused, Hint: 9 * time.Second}, Caller{Last: true, MaxWait: time.Hour}, 9 * time.Second},
		"hint among successes":       {Reply{Result: Refused, Hint: 9 * time.Second, AfterSuccess: true}, crowd, 0},
		"hint over MaxWait":          {Reply{Result: Refused, Hint: time.Hour}, Caller{MaxWait: time.Minute}, time.Minute},
		"hint, no patience":          {Reply{Result: Refused, Hint: time.Hour}, Caller{}, minProbeGap},
		"bare refusal":               {Reply{Result: Refused}, crowd, guessedGap},
		"bare refusal, lone caller":  {Reply{Result: Refused}, Caller{Lone: true}, 0},
		"network error":              {Reply{}, crowd, 0},
		"reset rounded twice, short": {Reply{Result: Admitted, Quota: &Reading{Limit: 1, Reset: 3 * time.Second, Coarse: true}}, crowd, 2 * time.Second},
		"reset rounded twice, long":  {Reply{Result: Admitted, Quota: &Reading{Limit: 1, Reset: time.Minute, Coarse: true}}, crowd, time.Minute},
	} {
		var s State
		exchange(&s, start, "/", c.reply)
		now := start + 100*ms
		if got := max(s.Next(now, s.Route("/"), c.caller, Rate{})-now, 0); got != c.want {
			t.Errorf("%s: the next send is in %v, want %v", name, got, c.want)
		}
	}
}

func TestTurnCountsWholePeriods(t *testing.T) {
	var s State
	exchange(&s, start, "/", Reply{Result: Admitted, Quota: &Reading{Limit: 10, Window: time.Minute, Remaining: 2, Reset: 30 * time.Second}})
	now := start + 100*ms
	for ahead, want := range map[int]time.Duration{1: 0, 2: 30 * time.Second, 11: 30 * time.Second, 12: 90 * time.Second} {
		if got := s.Turn(now, s.Route("/"), ahead, Rate{}) - now; got != want {
			t.Errorf("behind %d others the turn is in %v, want %v", ahead, got, want)
		}
	}
}

func TestSilentHoldGrowsToItsCap(t *testing.T) {
	var s State
	now, probes := start, 0
	for ; now < start+10*time.Minute; probes++ {
		exchange(&s, now, "/", Reply{Result: Refused})
		next := s.Next(now+100*ms, s.Route("/"), crowd, Rate{})
		if next-now > maxSilentHold+100*ms {
			t.Fatalf("held for %v", next-now)
		}
		now = next
	}
	if probes > 35 {
		t.Errorf("%d probes in ten minutes, want 35 at most", probes)
	}
}

func TestLanesAreBounded(t *testing.T) {
	var s State
	for i := range 1000 {
		exchange(&s, start+Time(i), "/", Reply{Result: Admitted, Quota: &Reading{Name: fmt.Sprint(i), Remaining: 5, Reset: time.Hour}})
	}
	if len(s.Lanes) != maxLanes {
		t.Errorf("%d lanes, want %d", len(s.Lanes), maxLanes)
	}
}

func TestRateKeepsItsMargin(t *testing.T) {
	for rate, want := range map[Rate]time.Duration{
		{20, time.Second}: 52500 * time.Microsecond,
		{1, time.Hour}:    time.Hour + time.Second,
		{}:                0,
	} {
		var s State
		s.Send(start, nil, crowd, rate)
		if got := max(s.Next(start, nil, crowd, rate)-start, 0); got != want {
			t.Errorf("%v: the next send is in %v, want %v", rate, got, want)
		}
	}
}

func TestSendOfTheSameInstantMayBeOlder(t *testing.T) {
	quota := func(remaining int) *Reading { return &Reading{Limit: 10, Remaining: remaining, Reset: time.Minute} }
	for name, c := range map[string]struct{ newer, older Reply }{
		"a reading raises no quota":  {Reply{Result: Admitted, Quota: quota(0)}, Reply{Result: Admitted, Quota: quota(5)}},
		"an admission opens no gate": {Reply{Result: Refused, Hint: time.Minute}, Reply{Result: Admitted}},
	} {
		var s State
		for _, r := range []Reply{c.newer, c.older} {
			r.Ticket = s.Send(start, s.Route("/"), crowd, Rate{})
			s.Place(start, &r)
			s.Learn(start, &r)
		}
		if got := s.Next(start, s.Route("/"), crowd, Rate{}) - start; got < time.Minute {
			t.Errorf("%s: the next send is in %v, want a minute", name, got)
		}
	}
}
