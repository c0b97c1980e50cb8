package main

import (
	"context"
	"fmt"
	"math"
)

func costSection(ctx context.Context) (report, error) {
	var p page
	p.paragraph("Each figure is the median of %d turns of about %d ms, and ± is half their interquartile range.", rounds, turn.Milliseconds())
	for _, w := range workloads() {
		costs, err := measure(ctx, w, rounds, turn)
		if err != nil {
			return report{}, fmt.Errorf("%s: %w", w.name, err)
		}
		p.paragraph("### %s", w.title)
		if w.parallel {
			p.paragraph("%d callers. The time is the run's divided by its calls.", w.callers())
		}
		p.table(1, costRows(costs, w.parallel))
		compareCosts(&p, costs)
	}
	return report{markdown: p.String()}, nil
}

func costRows(costs []cost, withLocks bool) [][]string {
	rows := [][]string{{"Library", "Time", "±", "Time added", "Allocations", "Added", "Bytes"}}
	if withLocks {
		rows[0] = append(rows[0], "Blocked on locks")
	}
	bare := costs[0]
	for _, c := range costs {
		row := []string{
			c.String(),
			fmt.Sprintf("%.0f ns", c.time.median()),
			fmt.Sprintf("%.0f", (c.time.quantile(0.75)-c.time.quantile(0.25))/2),
			fmt.Sprintf("%.0f ns", c.time.median()-bare.time.median()),
			fmt.Sprint(c.allocations()),
			fmt.Sprint(c.allocations() - bare.allocations()),
			fmt.Sprintf("%.0f", c.bytes.median()),
		}
		if withLocks {
			row = append(row, fmt.Sprintf("%.0f ns", c.blocked.median()))
		}
		rows = append(rows, row)
	}
	return rows
}

func (k cost) allocations() int { return int(math.Round(k.allocs.median())) }

func compareCosts(p *page, costs []cost) {
	var faster, level, leaner []string
	ours := costs[1]
	for _, peer := range costs[2:] {
		switch {
		case peer.time.clearlyUnder(ours.time):
			faster = append(faster, peer.String())
		case !ours.time.clearlyUnder(peer.time):
			level = append(level, peer.String())
		}
		if peer.allocations() < ours.allocations() {
			leaner = append(leaner, peer.String())
		}
	}
	p.winners("Faster than bide", faster)
	if len(level) > 0 {
		p.winners("Level with bide, within the noise", level)
	}
	p.winners("Fewer allocations than bide", leaner)
}
