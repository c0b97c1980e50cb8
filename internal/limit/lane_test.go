package limit

import (
	"math"
	"strings"
	"testing"
	"time"
)

const replyTime = 10 * time.Millisecond

var one = Cost{1, 1, 1, 1}.Load()

// A rig plays sends against a lane, one at a time.
type rig struct {
	*Lane
	now Time
}

func newRig() *rig { return &rig{NewLane(Timing{}), Start} }

func (r *rig) hold() Hold {
	r.Advance(r.now)
	return r.Next(r.now, one)
}

func (r *rig) wait() time.Duration { return max(r.hold().Until.Sub(r.now), 0) }

func (r *rig) play(reply Reply) {
	reply.Send = Send{At: r.now, Load: one}
	r.Sent(&reply.Send)
	r.now = r.now.Add(replyTime)
	r.Landed(r.now, &reply)
}

// script plays an admission for each "a", a bare refusal for each "r" and one with a long hint for each "h".
func (r *rig) script(replies string, crowded bool) {
	for _, c := range replies {
		r.play(map[rune]Reply{
			'a': {Outcome: Succeeded}, 'r': {Outcome: Throttled, Crowded: crowded}, 'h': {Outcome: Throttled, Hint: time.Minute},
		}[c])
	}
}

func TestWhatStartsPacing(t *testing.T) {
	for _, c := range []struct {
		replies string
		crowded bool
		want    phase
	}{
		{"rrr", true, open},
		{"rrrrrr", true, paused},
		{"ararararararara", true, paced},
		{"ararararararara", false, open},
		{strings.Repeat("aaaaaar", 50), true, open},
		{"h", false, paused},
		{"ahhh", false, open},
		{"ahhhh", false, paused},
	} {
		r := newRig()
		r.script(c.replies, c.crowded)
		if r.pacer.phase != c.want {
			t.Errorf("%.20s, crowded %v: the phase is %v, want %v", c.replies, c.crowded, r.pacer.phase, c.want)
		}
	}
}

func TestTenRefusalsInARowProveAStatedHold(t *testing.T) {
	for replies, want := range map[string]bool{"hhhhhhhhh": false, "hhhhhhhhhh": true, "rrrrrrrrrrrr": false} {
		r := newRig()
		r.script(replies, true)
		if got := r.hold().Cause.Proven; got != want {
			t.Errorf("%s: proven is %v", replies, got)
		}
	}
}

func TestProbesThinOut(t *testing.T) {
	r := newRig()
	r.script("rrrrrr", true)
	var last time.Duration
	for range 20 {
		gap := r.wait()
		if gap < last || gap < leastProbeGap || gap > mostProbeGap {
			t.Fatalf("a gap of %v follows one of %v", gap, last)
		}
		last, r.now = gap, r.now.Add(gap)
		r.script("r", true)
	}
	if last != mostProbeGap {
		t.Errorf("the last gap is %v", last)
	}
}

func TestPaceIsMeasuredFromOneReopeningToTheNext(t *testing.T) {
	r := newRig()
	r.script(strings.Repeat("a", 20)+"hhhh", true)
	r.now = Start.Add(10 * time.Second)
	r.script("a", true)
	if b := r.pacer.bucket; math.Abs(b.rate-2) > 0.01 || b.depth != 20 || r.wait() != 0 {
		t.Errorf("got %+v, want 2 a second in bursts of 20", b)
	}
}

// A process that joins a pause sees only its own send of the cycle that this ends.
func TestAPauseThatWasOnlyHeardOfLeavesARateThatMakesSense(t *testing.T) {
	r := newRig()
	r.Adopt(r.now, &Facts{PausedAt: r.now, TestedAt: r.now, Streak: SureStreak})
	r.now = r.now.Add(time.Second)
	r.script("a", true)
	if b := r.pacer.bucket; b.rate < 0 || b.measured() {
		t.Errorf("got %+v, want no measure", b)
	}
}

func TestPacerStandsAsideOnceSlowingDownHasNotHelped(t *testing.T) {
	r := newRig()
	r.script("aaaaaarrrrrr", true)
	for cycle := 0; r.pacer.phase != aside; cycle++ {
		if cycle == 30 {
			t.Fatalf("it still paces, at %v a second", r.Pace())
		}
		for _, reply := range []string{"a", "r"} {
			r.now = r.now.Add(r.wait())
			r.script(reply, true)
		}
	}
	r.script(strings.Repeat("r", SureStreak), true)
	if !r.Paused() {
		t.Error("a streak did not bring it back")
	}
}

func TestQuota(t *testing.T) {
	state := func(resource uint32, left ...int) (replies []Reply) {
		for _, n := range left {
			replies = append(replies, Reply{Outcome: Succeeded, Resource: resource, Quotas: []Reading{{Limit: 50, Remaining: n, Reset: time.Hour}}})
		}
		return replies
	}
	for name, c := range map[string]struct {
		replies      []Reply
		held, proven bool
	}{
		"room":                     {state(1, 3, 2, 1), false, false},
		"counted down":             {state(1, 2, 1, 0), true, true},
		"zero at once":             {state(1, 0), true, false},
		"a jump to zero":           {state(1, 40, 39, 0), true, false},
		"not enforced":             {state(1, 1, 0, 0), false, false},
		"raised":                   {state(1, 1, 0, 30), false, false},
		"one count for each place": {append(state(1, 2, 1), state(2, 49, 0)...), false, false},
	} {
		r := newRig()
		r.Follow(NewQuota(1, Hash("")))
		for _, reply := range c.replies {
			r.play(reply)
		}
		if hold := r.hold(); (hold.Until > r.now) != c.held || hold.Cause.Proven != c.proven {
			t.Errorf("%s: got %+v", name, hold)
		}
	}
}

func TestDeclared(t *testing.T) {
	d := Declared{Requests: Rate{10, time.Second}, Cost: Rate{100, time.Minute}}
	d.Sent(&Send{At: Start, Load: Cost{Tokens: 60}.Load()})
	for _, c := range []struct {
		ahead  Load
		tokens int
		want   time.Duration
	}{
		{Load{}, 40, 105 * time.Millisecond},
		{Load{Requests: 9}, 40, 1050 * time.Millisecond},
		{Load{}, 41, 61 * time.Second},
		{Load{}, 1000, 61 * time.Second},
		{Load{Requests: 1, Tokens: 100}, 41, 122 * time.Second},
	} {
		if got := d.Turn(Start, c.ahead, Cost{Tokens: c.tokens}.Load()).Sub(Start).Round(time.Millisecond); got != c.want {
			t.Errorf("%d tokens after %v: the turn is %v away, want %v", c.tokens, c.ahead, got, c.want)
		}
	}
}

func TestScope(t *testing.T) {
	route := func(line string) *Route {
		method, path, _ := strings.Cut(line, " ")
		return new(RouteOf(method, path))
	}
	for seen, want := range map[string]map[string]bool{
		"GET /items/1":              {"GET /items/1": true, "GET /items/2": false, "PUT /items/1": false},
		"GET /items/1,GET /items/2": {"GET /items/3/parts": true, "GET /users/1": false, "PUT /items/3": false},
		"GET /v1/a,GET /v2/a":       {"GET /v3/a": false},
		"GET /a,GET /b,GET /c,GET /d,GET /e,GET /f,GET /g":        {"GET /h": false},
		"GET /a,GET /b,GET /c,GET /d,GET /e,GET /f,GET /g,GET /h": {"GET /i": true, "POST /a": false},
	} {
		var s, merged Scope
		for line := range strings.SplitSeq(seen, ",") {
			s.Add(route(line))
		}
		for _, p := range s {
			merged.Merge(p)
		}
		for line, covered := range want {
			if (s.Match(route(line)) > 0) != covered || merged.Match(route(line)) != s.Match(route(line)) {
				t.Errorf("after %s: %s should be covered: %v", seen, line, covered)
			}
		}
	}
}
