// Package gauntlet scores an HTTP client against many rate-limited servers, in
// virtual time.
//
// A [Family] is one kind of server and traffic, and asks how close to the ideal a
// client gets. [PlayPairs] crosses any traffic with any server, and asks whether a
// client is ever worse off than plain retry. A seed fixes the scenarios and, for
// bide, the result. The tests here hold bide to bounds, and the bench module plays
// the same scenarios for its peers.
package gauntlet

import (
	"math"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidellm"
	"github.com/bide-go/bide/internal/front"
)

// FullDraws is how many scenarios of each family a full run plays.
const FullDraws = 40

// A Client makes a transport with fresh state.
type Client func(Setup) http.RoundTripper

// A Setup is what a client is made for.
type Setup struct {
	Base http.RoundTripper // takes its attempts

	models bool // the calls are prompts for language models
	jitter dice
}

// Bide is bide at its defaults, as the scenario's users would set it up.
func Bide(s Setup) http.RoundTripper {
	transport := &bidehttp.Transport{Base: s.Base, Policy: s.policy()}
	if s.models {
		return bidellm.NewTransport(transport)
	}
	return transport
}

func plainRetry(s Setup) http.RoundTripper {
	return &bidehttp.Transport{Base: s.Base, Policy: s.policy(bide.MaxAttempts(3)), DisableGate: true}
}

// policy makes one whose jitter follows from the seed.
func (s Setup) policy(options ...bide.Option) *bide.Policy {
	policy, err := bide.NewPolicy(options...)
	if err != nil {
		panic(err)
	}
	var mu sync.Mutex
	front.Rules(policy).Random = func() float64 {
		mu.Lock()
		defer mu.Unlock()
		return s.jitter.Float64()
	}
	return policy
}

// A Family is one kind of server and traffic.
type Family struct {
	Name  string
	About string // a few words, for a table

	draw func(dice) scenario
}

// A Score sums up one client's runs of a family. Each run is held against a
// yardstick. That is an ideal client, which sees inside the server, or else
// plain retry, where even the ideal one would be refused or late.
type Score struct {
	Lost   float64 // the percentage of calls that did not succeed
	Excess float64 // the part of Lost that is beyond the yardstick's
	// Waste is the refusals beyond the yardstick's, for 100 calls. It leaves out
	// requests sent before the first refusal came back, which no client can avoid.
	Waste float64
	Time  float64 // as a multiple of the yardstick's; the geometric mean
	Slow  float64 // the 90th percentile of the same
	Early int     // the retries that were sent before their Retry-After
}

// Play draws n scenarios, runs each with every client, and returns a score for each client.
func (f Family) Play(t *testing.T, seed uint64, n int, clients ...Client) (scores []Score) {
	runs := make([][]Score, len(clients))
	for i := range n {
		s := f.scenario(seed, i)
		yardstick := s.yardstick(t)
		for c, client := range clients {
			runs[c] = append(runs[c], s.score(s.run(t, client), yardstick))
		}
	}
	for _, r := range runs {
		scores = append(scores, Mean(r))
	}
	return scores
}

func (f Family) scenario(seed uint64, i int) scenario {
	s := f.draw(newDice(seed, f.Name, i))
	s.about = f.About
	return s
}

func (s scenario) yardstick(t *testing.T) result {
	if s.noIdeal {
		return s.run(t, plainRetry)
	}
	return s.ideal()
}

func (s scenario) score(got, yardstick result) Score {
	return Score{
		Lost:   s.percent(got.lost),
		Excess: s.percent(got.lost - yardstick.lost),
		Waste:  s.percent(got.wasted - yardstick.wasted),
		Time:   s.multiple(got, yardstick),
		Early:  got.early,
	}
}

// Mean sums up the scores of several runs, or of several families.
func Mean(scores []Score) Score {
	mean, n := Score{Time: 1}, float64(len(scores))
	var times []float64
	for _, s := range scores {
		mean.Lost += s.Lost / n
		mean.Excess += s.Excess / n
		mean.Waste += s.Waste / n
		mean.Time *= math.Pow(s.Time, 1/n)
		mean.Early += s.Early
		times = append(times, s.Time)
	}
	slices.Sort(times)
	mean.Slow = times[(len(times)-1)*9/10]
	return mean
}
