package main

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"
)

// watch is how long one call is watched. It outlasts the default retries of
// every library that stops within minutes.
const watch = 20 * time.Second

// A finding is what one library did in one situation.
type finding struct {
	words     string
	completed bool // the caller got a whole 200
}

// A grid has a row of findings for each situation, and a column for each library.
type grid struct {
	situations, libraries []string
	findings              [][]finding
}

func behaviourSection(ctx context.Context) (report, error) {
	var overHTTP, inLoops grid
	jobs := []func(){
		func() { overHTTP = probeHTTP(ctx, onLoopback) },
		func() { inLoops = probeLoops(ctx) },
	}
	sideBySide(ctx, len(jobs), 0, func(i int) { jobs[i]() })

	var p page
	p.paragraph("### Over HTTP")
	p.table(1+len(overHTTP.libraries), overHTTP.rows())
	p.paragraph("Where a peer completes a call that bide does not:")
	p.paragraph("%s", strings.Join(overHTTP.peerWins(), "\n"))
	p.paragraph("### Around a function")
	p.table(1+len(inLoops.libraries), inLoops.rows())
	return report{markdown: p.String()}, nil
}

// fill finds every cell of the grid, all at once, since they mostly sleep.
func (g *grid) fill(ctx context.Context, find func(situation, library int) finding) {
	n := len(g.libraries)
	cells := make([]finding, len(g.situations)*n)
	sideBySide(ctx, len(cells), 0, func(i int) { cells[i] = find(i/n, i%n) })
	g.findings = slices.Collect(slices.Chunk(cells, n))
}

func (g *grid) rows() [][]string {
	rows := [][]string{append([]string{"Situation"}, g.libraries...)}
	for i, situation := range g.situations {
		row := []string{situation}
		for _, f := range g.findings[i] {
			row = append(row, f.words)
		}
		rows = append(rows, row)
	}
	return rows
}

// peerWins lists the situations that a peer got through and bide, in the first column, did not.
func (g *grid) peerWins() []string {
	var items []string
	for i, row := range g.findings {
		var peers []string
		for j, f := range row {
			if f.completed && !row[0].completed {
				peers = append(peers, g.libraries[j])
			}
		}
		if len(peers) > 0 {
			items = append(items, fmt.Sprintf("- %s: %s.", g.situations[i], strings.Join(peers, ", ")))
		}
	}
	if len(items) == 0 {
		return []string{"- Nowhere."}
	}
	return items
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprint(n, " times")
}
