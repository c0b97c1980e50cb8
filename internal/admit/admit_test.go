package admit

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/limit"
)

func TestLineAgreesWithASortedSlice(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	var l line
	var want []*Permit
	for serial := range uint64(2000) {
		if len(want) > 0 && dice.IntN(5) < 2 {
			i := dice.IntN(len(want))
			want[i].leaveLine()
			want = slices.Delete(want, i, i+1)
			continue
		}
		p := &Permit{demand: &noDemand, send: limit.Send{Load: limit.Cost{Tokens: dice.IntN(9)}.Load()}}
		p.priority = dice.IntN(3)
		p.order, p.serial, p.latest = limit.Time(dice.IntN(500)), serial, limit.Time(dice.IntN(1000))
		l.add(p)
		i, ahead := 0, limit.Load{}
		for ; i < len(want) && want[i].before(p); i++ {
			ahead = ahead.Plus(want[i].send.Load)
		}
		want = slices.Insert(want, i, p)
		if l.len() != len(want) || l.first() != want[0] || l.ahead(p) != ahead ||
			slices.ContainsFunc(want, func(q *Permit) bool { return q.order < l.oldest().order }) {
			t.Fatalf("the line is out of order after %d steps", serial)
		}

		var late *Permit
		for place, q := range slices.Backward(want) {
			if limit.Time(place) > q.latest {
				late = q
			}
		}
		if l.find(func(_ *Permit, s *summary, ahead limit.Load) bool { return limit.Time(ahead.Count()) > s.latest }) != late {
			t.Fatalf("found the wrong permit to be late after %d steps", serial)
		}
	}
}

func TestPermitCountsInFlightUntilItIsReleased(t *testing.T) {
	g := &Gate{settings: Settings{MaxInFlight: 1}}
	try := func() (*Permit, Verdict) {
		p := g.Reserve(&Request{Demand: &noDemand})
		return p, p.Wait(t.Context(), &Need{Deadline: time.Hour, NoWait: true}, nil).Verdict
	}
	first, _ := try()
	first.Report(&Answer{Outcome: limit.Succeeded})
	second, verdict := try()
	second.Release()
	if verdict != TooLate {
		t.Errorf("beside an open body the verdict is %v", verdict)
	}
	first.Release()
	if _, verdict := try(); verdict != Go {
		t.Errorf("after its release the verdict is %v", verdict)
	}
}

func TestKeyInUseOutlivesEverySweep(t *testing.T) {
	var g Gate
	var callers sync.WaitGroup
	for range 4 {
		callers.Go(func() {
			for i := range 3 * fewKeys {
				r := &Request{Key: Key{Name: strconv.Itoa(i)}, Demand: &noDemand}
				p, through := g.Ask(r)
				if !through || g.lookUp(&r.Key) != p.entry {
					t.Errorf("key %d was dropped while it had a permit", i)
				}
				p.Finish(&Answer{Outcome: limit.Succeeded})
			}
		})
	}
	callers.Wait()
}
