package main

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"time"

	"github.com/failsafe-go/failsafe-go/budget"
	"github.com/failsafe-go/failsafe-go/circuitbreaker"

	"github.com/bide-go/bide"
)

const (
	blipLength = 500 * time.Millisecond
	forever    = time.Hour

	// outageStagger keeps few enough runs going at once that two cores keep up.
	outageStagger = 2 * time.Second
)

var (
	// steady is 200 calls a second, for 5 seconds.
	steady = crowd{callers: 1000, gap: 5 * time.Millisecond}

	likeBide = tuning{"3 attempts", bide.DefaultMaxAttempts, bide.DefaultInitialDelay, bide.DefaultMaxDelay}
)

func outageContenders() []contender {
	tunedPeers := likeBide.contenders()[1:]
	return slices.Concat(allLibraries, tunedPeers, []contender{
		{entry{libFailsafe, likeBide.name + ", budget"}, viaFailsafe(func() failsafePolicies {
			return failsafePolicies{likeBide.failsafe().WithBudget(budget.New()).Build()}
		})},
		{entry{libFailsafe, likeBide.name + ", breaker"}, viaFailsafe(func() failsafePolicies {
			breaker := circuitbreaker.NewBuilder[*http.Response]().
				HandleIf(func(resp *http.Response, err error) bool { return err != nil || resp.StatusCode >= 500 }).
				WithFailureThreshold(10).WithDelay(time.Second)
			return failsafePolicies{likeBide.failsafe().Build(), breaker.Build()}
		})},
	})
}

// An outage is what one contender made of a server that stays down, and of one
// that is soon back.
type outage struct {
	entry
	down, blip incident
}

type incident struct {
	tally
	sends float64 // for each call
}

func outageSection(ctx context.Context) (report, error) {
	return outageReport(runOutages(ctx, onLoopback, steady)), nil
}

func runOutages(ctx context.Context, open host, c crowd) []outage {
	contenders := outageContenders()
	outages := make([]outage, len(contenders))
	sideBySide(ctx, len(outages), outageStagger, func(i int) {
		connect := contenders[i].connect
		outages[i] = outage{
			entry: contenders[i].entry,
			down:  runIncident(ctx, open, c, connect, forever),
			blip:  runIncident(ctx, open, c, connect, blipLength),
		}
	})
	return outages
}

// runIncident sends the crowd to a server that starts with a bare 503 of the given length.
func runIncident(ctx context.Context, open host, c crowd, connect connector, length time.Duration) incident {
	var sends atomic.Int64
	start := time.Now()
	s := open(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		sends.Add(1)
		if time.Since(start) < length {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
		time.Sleep(latency)
	}))
	defer s.close()
	t := c.run(ctx, s, connect)
	return incident{t, float64(sends.Load()) / float64(c.callers)}
}

func outageReport(outages []outage) report {
	rows := [][]string{{"Library", "Setup", "Outage: sends a call", "Outage: a call fails after", "Blip: calls lost", "Blip: sends a call"}}
	var gentler, quicker, safer []string
	ours := outages[0]
	for _, o := range outages {
		sends, fails := fmt.Sprintf("%.2f", o.down.sends), seconds(o.down.typical())
		if o.down.abandoned > 0 {
			sends, fails = "over "+sends, "still retrying"
		}
		rows = append(rows, []string{o.library, o.setup, sends, fails, fmt.Sprint(o.blip.lost()), fmt.Sprintf("%.2f", o.blip.sends)})
		if !o.isPeer() {
			continue
		}
		if o.down.sends < ours.down.sends*0.95 {
			gentler = append(gentler, o.String())
		}
		if o.down.typical() < ours.down.typical()*95/100 {
			quicker = append(quicker, o.String())
		}
		if o.blip.lost() < ours.blip.lost() {
			safer = append(safer, o.String())
		}
	}
	var p page
	p.table(2, rows)
	p.winners("Fewer sends than bide in the outage", gentler)
	p.winners("Quicker to fail in the outage", quicker)
	p.winners("Fewer calls lost in the blip", safer)
	return report{markdown: p.String()}
}

func (i incident) typical() time.Duration { return time.Duration(i.durations.median()) }

func (i incident) lost() int { return len(i.durations) - i.completed }
