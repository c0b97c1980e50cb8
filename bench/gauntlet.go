package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/bide-go/bide/internal/testkit/gauntlet"
)

const gauntletSeed = 1

// patient is go-retryablehttp's default backoff with more attempts, since at their
// defaults the peers lose most of a herd.
var patient = tuning{"20 attempts", 20, time.Second, 30 * time.Second}

// The columns of the tables, in the order of gauntletClients.
var gauntletLibraries = []string{libBide, libAWS, libRetryable, libFailsafe}

var gauntletClients = []gauntlet.Client{
	gauntlet.Bide,
	func(s gauntlet.Setup) http.RoundTripper { return newAWSAdaptive(s.Base, patient.attempts) },
	func(s gauntlet.Setup) http.RoundTripper {
		c := newRetryable(s.Base)
		c.RetryMax = patient.attempts - 1
		return &retryablehttp.RoundTripper{Client: c}
	},
	func(s gauntlet.Setup) http.RoundTripper {
		return failsafehttp.NewRoundTripper(s.Base, patient.failsafe().Build())
	},
}

// A standing is every library's score in one family. bide's is the first.
type standing struct {
	gauntlet.Family
	scores []gauntlet.Score
}

func gauntletSection(ctx context.Context, t *testing.T) report {
	var (
		harms []gauntlet.Harm
		wg    sync.WaitGroup
	)
	wg.Go(func() { harms = gauntlet.PlayPairs(t, gauntletSeed, gauntlet.FullPairs, gauntletClients...) })
	standings := runGauntlet(ctx, t, gauntlet.Families(), gauntlet.FullDraws)
	wg.Wait()
	return gauntletReport(harms, standings)
}

func runGauntlet(ctx context.Context, t *testing.T, families []gauntlet.Family, draws int) (standings []standing) {
	for _, f := range families {
		if ctx.Err() == nil {
			standings = append(standings, standing{f, f.Play(t, gauntletSeed, draws, gauntletClients...)})
		}
	}
	return standings
}

func gauntletReport(harms []gauntlet.Harm, standings []standing) report {
	var p page
	p.table(1, harmRows(harms))
	p.table(2, familyRows(standings))
	return report{p.String(), drawGauntlet(standings)}
}

func harmRows(harms []gauntlet.Harm) [][]string {
	row := func(title string, count func(gauntlet.Harm) int) []string {
		cells := []string{title}
		for _, h := range harms {
			cells = append(cells, boldIf(count(h) < count(harms[0]), fmt.Sprint(count(h))))
		}
		return cells
	}
	return [][]string{
		slices.Concat([]string{fmt.Sprintf("Pairs of %d that", gauntlet.FullPairs)}, gauntletLibraries),
		row("lose over 3 more calls in 100", func(h gauntlet.Harm) int { return h.Loses }),
		row("lose over 15 more", func(h gauntlet.Harm) int { return h.Badly }),
		row("take 3 times as long, and save none", func(h gauntlet.Harm) int { return h.Slower }),
	}
}

func familyRows(standings []standing) [][]string {
	rows := [][]string{slices.Concat([]string{"Family", "The server or traffic"}, gauntletLibraries)}
	for _, s := range standings {
		row := []string{s.Name, s.About}
		for i, score := range s.scores {
			cell := fmt.Sprintf("%.1f/%.0f/%.2f", score.Lost, score.Waste, score.Time)
			row = append(row, boldIf(s.beatsBide(i), cell))
		}
		rows = append(rows, row)
	}
	return rows
}

func boldIf(bold bool, cell string) string {
	if bold {
		return "**" + cell + "**"
	}
	return cell
}

// Smaller gaps than these are within what seeds differ by.
const (
	lostTie = 0.1 // calls in 100
	timeTie = 0.03
)

// beatsBide reports whether library i loses fewer calls, or as few in less time. Time
// alone says nothing, since a client that loses calls also ends early.
func (s standing) beatsBide(i int) bool {
	ours, theirs := s.scores[0], s.scores[i]
	return theirs.Lost < ours.Lost-lostTie || theirs.Lost <= ours.Lost+lostTie && theirs.Time < ours.Time*(1-timeTie)
}

// peerWins names the families in which some peer beats bide.
func peerWins(standings []standing) string {
	var names []string
	for _, s := range standings {
		for i := range s.scores {
			if s.beatsBide(i) {
				names = append(names, s.Name)
				break
			}
		}
	}
	if len(names) == 0 {
		return "no family"
	}
	return strings.Join(names, ", ")
}
