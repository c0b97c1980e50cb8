package models

import (
	"flag"
	"fmt"
	"testing"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

var (
	table = flag.Bool("table", false, "play every scenario with every client, and print the worst figures")
	seed  = flag.Uint64("seed", 1, "draws the prompts")
)

// TestTable holds bidellm to its targets. Without -table it plays only that
// client, in one scenario.
func TestTable(t *testing.T) {
	clients, scenarios := clients, scenarios
	if !*table {
		testserver.Slow(t)
		clients, scenarios = clients[:1], scenarios[len(scenarios)-1:]
	}
	rows := "| SDK | With | Completed | Refusals | Time |\n|---|---|---:|---:|---:|\n"
	for _, api := range sdks {
		for _, c := range clients {
			worst, played := result{completed: batchSize}, 0
			for _, s := range scenarios {
				t.Run(fmt.Sprint(api.name, "/", c.name, "/", s), func(t *testing.T) {
					r := play(t, api, c, s, batchSize)
					played++
					t.Logf("%d completed, %.1f%% refused, %.3f times the ideal; error: %v", r.completed, r.refused, r.time, r.err)
					if c.name == withBide.name {
						checkTargets(t, api, r)
					}
					worst = result{completed: min(worst.completed, r.completed), refused: max(worst.refused, r.refused), time: max(worst.time, r.time)}
				})
			}
			if played == len(scenarios) {
				rows += fmt.Sprintf("| %s | %s | %d | %.1f%% | %.2f |\n", api.name, c.name, worst.completed, worst.refused, worst.time)
			}
		}
	}
	if *table {
		fmt.Print(rows)
	}
}

// checkTargets leaves the time under declared limits to the table: a declared Rate
// spaces its requests, where the ideal sends each minute's at once.
func checkTargets(t *testing.T, api sdk, r result) {
	if r.completed < batchSize || r.refused >= 2 {
		t.Error("want all completed, with under 2% refused")
	}
	if api.statesQuotas && r.time > 1.05 {
		t.Error("want no more than 1.05 times the ideal")
	}
}
