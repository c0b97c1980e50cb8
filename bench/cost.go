package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"
)

// Many short turns let each candidate meet the machine's noise alike, and a
// turn is still long enough to pay for its own garbage.
const (
	turns    = 25
	turnTime = 30 * time.Millisecond
)

// A cost is what one call of a candidate took in each turn.
type cost struct {
	name                string
	nanoseconds, allocs series
}

func costSection(t *testing.T) report {
	all := workloads()
	var measured [][]cost
	for _, w := range all {
		measured = append(measured, w.measure(t))
	}
	return report{markdown: costTable(all, measured) + machine()}
}

// measure gives w's candidates their turns, in a new order each time round.
func (w workload) measure(t *testing.T) []cost {
	costs := make([]cost, len(w.candidates))
	for range turns {
		for _, i := range rand.Perm(len(costs)) {
			c, k := w.candidates[i], &costs[i]
			result := testing.Benchmark(func(b *testing.B) { w.repeat(b, c, t) })
			k.name = c.name
			k.nanoseconds = append(k.nanoseconds, float64(result.T)/float64(result.N))
			k.allocs = append(k.allocs, float64(result.MemAllocs)/float64(result.N))
		}
	}
	return costs
}

// costTable has a column for each workload, and a row for each library in any of them.
func costTable(workloads []workload, measured [][]cost) string {
	rows := [][]string{{"Library"}}
	var noise series
	for i, w := range workloads {
		rows[0] = append(rows[0], w.name)
		for _, c := range measured[i] {
			row := slices.IndexFunc(rows, func(row []string) bool { return row[0] == c.name })
			if row < 0 {
				row = len(rows)
				rows = append(rows, append([]string{c.name}, make([]string, len(workloads))...))
			}
			times := c.nanoseconds
			rows[row][1+i] = fmt.Sprintf("%.0f/%.0f", times.median(), c.allocs.median())
			noise = append(noise, (times.quantile(0.75)-times.quantile(0.25))/2/times.median())
		}
	}
	return table(1, rows) + fmt.Sprintf("\nTurns typically differ by ±%.0f%%.\n", 100*noise.median())
}
