package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/failsafe-go/failsafe-go/ratelimiter"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

const (
	herdCallers = 200
	herdLimit   = 20 // a second

	// herdStagger parts the starts of the herds, which run side by side, each with
	// its own server. It is no divisor of a second, so their bursts do not meet.
	herdStagger = 430 * time.Millisecond

	toldTheRate = "told the rate"
)

var persistent = tuning{"20 attempts", 20, 500 * time.Millisecond, 4 * time.Second}

// A dialect is one way in which a server tells of its limit.
type dialect struct {
	title string
	style bidetest.Style
}

// The first is the one in the picture.
var dialects = []dialect{
	{"The server sends Retry-After", bidetest.RetryAfter},
	{"The server sends Retry-After, and its quota with every reply", bidetest.XRateLimit},
	{"The server sends a bare 429", bidetest.NoHeaders},
}

func herdContenders() []contender {
	return slices.Concat(allLibraries, persistent.contenders(), []contender{
		{entry{libBide, toldTheRate}, viaBide(nil, gate.Rate(herdLimit, time.Second))},
		{entry{libFailsafe, toldTheRate}, viaFailsafe(func() failsafePolicies {
			limiter := ratelimiter.NewSmoothBuilder[*http.Response](herdLimit, time.Second).WithMaxWaitTime(time.Minute)
			return failsafePolicies{persistent.failsafe().Build(), limiter.Build()}
		})},
	})
}

// A herd is how one contender's callers got through the limit.
type herd struct {
	entry
	tally
	requests []bidetest.Verdict
}

func herdSection(ctx context.Context) (report, error) {
	return herdReport(runHerds(ctx, onLoopback, dialects, herdContenders())), nil
}

// runHerds returns, for each of the dialects, every contender's herd.
func runHerds(ctx context.Context, open host, dialects []dialect, contenders []contender) [][]herd {
	n := len(contenders)
	herds := make([]herd, len(dialects)*n)
	sideBySide(ctx, len(herds), herdStagger, func(i int) {
		limiter := bidetest.NewLimiter(bidetest.Limits{
			Limit: herdLimit, Window: time.Second, Style: dialects[i/n].style, Latency: latency})
		s := open(limiter)
		defer s.close()
		c := contenders[i%n]
		t := crowd{callers: herdCallers}.run(ctx, s, c.connect)
		herds[i] = herd{c.entry, t, limiter.Verdicts()}
	})
	return slices.Collect(slices.Chunk(herds, n))
}

func herdReport(byDialect [][]herd) report {
	var p page
	for i, herds := range byDialect {
		rows := [][]string{{"Library", "Setup", "Completed", "Requests", "Time"}}
		for _, h := range herds {
			rows = append(rows, []string{h.library, h.setup, fmt.Sprint(h.completed), fmt.Sprint(len(h.requests)), h.time()})
		}
		p.paragraph("### %s", dialects[i].title)
		p.table(2, rows)
		compareHerds(&p, herds)
	}
	return report{p.String(), drawHerds(
		herdOf(byDialect[0], entry{libRetryable, "defaults"}),
		herdOf(byDialect[0], entry{libRetryable, persistent.name}),
		herdOf(byDialect[0], entry{libBide, "defaults"}),
	)}
}

func (h herd) time() string {
	if h.abandoned > 0 {
		return "over " + seconds(patience)
	}
	return seconds(h.took)
}

// compareHerds holds each peer against bide at its defaults, or against bide
// told the rate if the peer was. A gap under 5% is within what runs differ by.
func compareHerds(p *page, herds []herd) {
	var more, sooner, cheaper []string
	for _, peer := range herds {
		ours := herdOf(herds, entry{libBide, "defaults"})
		if peer.setup == toldTheRate {
			ours = herdOf(herds, entry{libBide, toldTheRate})
		}
		if !peer.isPeer() || peer.completed < ours.completed {
			continue
		}
		if peer.completed > ours.completed {
			more = append(more, peer.String())
		}
		if peer.took < ours.took*95/100 {
			sooner = append(sooner, peer.String())
		}
		if len(peer.requests) < len(ours.requests)*95/100 {
			cheaper = append(cheaper, peer.String())
		}
	}
	p.winners("More calls completed than bide", more)
	p.winners("As many, and sooner", sooner)
	p.winners("As many, with fewer requests", cheaper)
}

func herdOf(herds []herd, e entry) herd {
	return herds[slices.IndexFunc(herds, func(h herd) bool { return h.entry == e })]
}
