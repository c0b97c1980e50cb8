package main

import (
	"fmt"
	"net/http"
	"slices"
	"sync"
	"testing"

	"github.com/failsafe-go/failsafe-go/failsafehttp"

	"github.com/bide-go/bide/internal/testkit/gauntlet"
)

const gauntletSeed = 1

// The columns of the tables, in the order of gauntletClients.
var gauntletLibraries = []string{"bide", "AWS adaptive", "go-retryablehttp", "failsafe-go"}

var gauntletClients = []gauntlet.Client{
	gauntlet.Bide,
	func(s gauntlet.Setup) http.RoundTripper { return newAWSAdaptive(s.Base) },
	func(s gauntlet.Setup) http.RoundTripper {
		return newRetryable(s.Base, manyAttempts).StandardClient().Transport
	},
	func(s gauntlet.Setup) http.RoundTripper {
		return failsafehttp.NewRoundTripper(s.Base, manyFailsafeRetries())
	},
}

// A standing is every library's score in one family. bide's is the first.
type standing struct {
	gauntlet.Family
	scores []gauntlet.Score
}

func gauntletSection(t *testing.T) report {
	var harms []gauntlet.Harm
	var wg sync.WaitGroup
	wg.Go(func() { harms = gauntlet.PlayPairs(t, gauntletSeed, gauntlet.FullPairs, gauntletClients...) })
	var standings []standing
	for _, f := range gauntlet.Families() {
		standings = append(standings, standing{f, f.Play(t, gauntletSeed, gauntlet.FullDraws, gauntletClients...)})
	}
	wg.Wait()
	return gauntletReport(harms, standings)
}

func gauntletReport(harms []gauntlet.Harm, standings []standing) report {
	return report{table(1, harmRows(harms)) + "\n" + table(2, familyRows(standings)), drawGauntlet(standings)}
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
