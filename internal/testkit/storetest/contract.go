package storetest

import (
	"context"
	"crypto/rand"
	"fmt"
	random "math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/store"
)

// A Subject is a store under test, with the faults that can befall it.
type Subject struct {
	// Open returns the store as a new process would see it.
	Open func() store.Store
	// Step makes it seem to a key that the store's clock has moved by d, in whole seconds.
	Step func(key store.Key, d time.Duration)
	// Overwrite replaces what is stored for a key. Nil skips the test of that.
	Overwrite func(key store.Key, value string)
	// Freeze keeps the store from taking writes, and from refusing them.
	Freeze func() (thaw func())
}

// Conform checks a store against the contract. Its times are hours, and it steps the clock in
// place of sleeping, so a busy machine does not change the result.
func Conform(t *testing.T, s Subject) {
	for name, test := range map[string]func(*cell){
		"the younger fact is kept":           youngerFactIsKept,
		"turns follow each other":            turnsFollowEachOther,
		"small gaps add up":                  smallGapsAddUp,
		"draws keep within the room":         drawsKeepWithinRoom,
		"a full log gives room back":         fullLogGivesRoomBack,
		"requests are atomic":                requestsAreAtomic,
		"cells are bounded":                  cellsAreBounded,
		"a step back lengthens nothing":      stepBackLengthensNothing,
		"damage is dropped and reported":     damageIsDropped,
		"a frozen store keeps nobody":        frozenStoreKeepsNobody,
		"it agrees with the store in memory": agreesWithMemory,
	} {
		t.Run(name, func(t *testing.T) { test(&cell{t, s, s.Open(), store.Key([]byte(rand.Text()))}) })
	}
}

const hour = time.Hour

// A cell is one test's key in the subject.
type cell struct {
	*testing.T
	Subject
	store store.Store
	key   store.Key
}

func (c *cell) sync(r store.Request) *store.Reply {
	c.Helper()
	r.Key = c.key
	reply, err := c.store.Sync(c.Context(), &r)
	if err != nil {
		c.Fatal(err)
	}
	return reply
}

func (c *cell) put(name, data string, age, keep time.Duration) *store.Reply {
	return c.sync(store.Request{Puts: []store.Fact{{Name: name, Data: []byte(data), Age: age, Keep: keep}}})
}

func (c *cell) look() *store.Reply { return c.sync(store.Request{}) }

func (c *cell) turn(count int64, gap, within time.Duration) store.Result {
	return c.sync(store.Request{Turns: []store.Turn{{Name: "t", Count: count, Gap: gap, Within: within}}}).Turns[0]
}

func (c *cell) draw(least, most, room int64, window time.Duration) store.Result {
	return c.sync(store.Request{Draws: []store.Draw{{Name: "d", Least: least, Most: most, Room: room, Window: window}}}).Draws[0]
}

// rounded takes from a time what the test itself has added.
func rounded(d time.Duration) time.Duration { return d.Round(hour / 2) }

func (c *cell) want(got store.Result, granted int64, wait time.Duration, drawn int64) {
	c.Helper()
	got.Wait = rounded(got.Wait)
	if want := (store.Result{Granted: granted, Wait: wait, Drawn: drawn}); got != want {
		c.Errorf("got %+v, want %+v", got, want)
	}
}

func factsOf(r *store.Reply) string {
	var list []string
	for _, f := range r.Facts {
		list = append(list, fmt.Sprintf("%s=%s@%v", f.Name, f.Data, rounded(f.Age).Hours()))
	}
	return strings.Join(list, " ")
}

func (c *cell) wantFacts(r *store.Reply, want string) {
	c.Helper()
	if got := factsOf(r); got != want || r.Damage != nil {
		c.Errorf("the facts are %q, want %q; damage: %v", got, want, r.Damage)
	}
}

func youngerFactIsKept(c *cell) {
	c.wantFacts(c.sync(store.Request{First: true}), "")
	c.put("a", `{"é":"<\/\n>"}`, 2*hour, 9*hour)
	c.wantFacts(c.put("a", "2", 3*hour, 9*hour), `a={"é":"<\/\n>"}@2`)
	c.wantFacts(c.put("a", "3", hour, 9*hour), `a={"é":"<\/\n>"}@2`)
	c.wantFacts(c.put("b", "4", 0, 2*hour), "a=3@1")
	c.Step(c.key, 3*hour)
	c.store = c.Open()
	c.wantFacts(c.sync(store.Request{First: true}), "a=3@4")
	c.put("a", "5", 0, 0)
	c.wantFacts(c.look(), "")
}

func turnsFollowEachOther(c *cell) {
	c.want(c.turn(3, hour, 0), 3, 0, 0)
	c.want(c.turn(1, hour, 2*hour), 0, 3*hour, 0)
	c.want(c.turn(2, hour, 3*hour), 2, 3*hour, 0)
	c.Step(c.key, 4*hour)
	c.want(c.turn(0, hour, 9*hour), 0, hour, 0)
	c.Step(c.key, 4*hour)
	c.want(c.turn(1<<40, store.MaxTime, 0), 1<<40, 0, 0)
	c.want(c.turn(1, hour, 0), 0, store.MaxTime, 0)
}

func smallGapsAddUp(c *cell) {
	const gap, count, batches = 52499 * time.Nanosecond, 1_000_003, 50
	began := time.Now()
	for range batches {
		c.turn(count, gap, hour)
	}
	early := batches*count*gap - c.turn(0, gap, 0).Wait
	if took := time.Since(began); early < 0 || early > took+time.Microsecond {
		c.Errorf("the next slot came %v nearer in %v", early, took)
	}
}

func drawsKeepWithinRoom(c *cell) {
	c.want(c.draw(1, 4, 10, 5*hour), 4, 0, 4)
	c.Step(c.key, 2*hour)
	c.want(c.draw(1, 9, 10, 5*hour), 6, 0, 10)
	c.want(c.draw(4, 4, 10, 5*hour), 0, 3*hour, 10)
	c.want(c.draw(5, 5, 10, 5*hour), 0, 5*hour, 10)
	c.want(c.draw(0, 0, 10, hour), 0, 0, 6)
	c.Step(c.key, 4*hour)
	c.want(c.draw(2, 9, 10, 5*hour), 4, 0, 10)
}

// fullLogGivesRoomBack draws ever faster, which tempts a log to keep merging its newest entries.
func fullLogGivesRoomBack(c *cell) {
	const window, room = 400 * hour, 1 << 30
	var ages []time.Duration
	for i := range 3 * store.MaxEntries {
		step := 2 * hour
		if i >= store.MaxEntries {
			step = hour
		}
		c.draw(1, 1, room, window)
		c.Step(c.key, step)
		ages = append(ages, 0)
		for j := range ages {
			ages[j] += step
		}
	}
	c.Step(c.key, 300*hour)
	var exact int64
	for _, age := range ages {
		if age+300*hour < window {
			exact++
		}
	}
	const mostLate = 2 * int64(window/hour) / store.MaxEntries
	if drawn := c.draw(0, 0, room, window).Drawn; drawn < exact || drawn > exact+mostLate {
		c.Errorf("the window has %d, want %d or up to %d more", drawn, exact, mostLate)
	}
}

func requestsAreAtomic(c *cell) {
	const processes, each, room = 8, 25, 150
	var granted atomic.Int64
	var all sync.WaitGroup
	for range processes {
		s := c.Open()
		all.Go(func() {
			for i := range each {
				reply, err := s.Sync(c.Context(), &store.Request{
					Key: c.key, First: i == 0,
					Turns: []store.Turn{{Name: "t", Count: 1, Gap: hour, Within: store.MaxTime}},
					Draws: []store.Draw{{Name: "d", Least: 1, Most: 1, Room: room, Window: hour}},
				})
				if err != nil {
					c.Error(err)
					return
				}
				granted.Add(reply.Draws[0].Granted)
			}
		})
	}
	all.Wait()
	c.want(c.turn(0, hour, 0), 0, processes*each*hour, 0)
	if granted.Load() != room {
		c.Errorf("%d were granted of %d", granted.Load(), room)
	}
}

func cellsAreBounded(c *cell) {
	r := store.Request{Puts: []store.Fact{
		{Name: "a long hold", Data: []byte("1"), Keep: 9 * hour},
		{Name: "a huge one", Data: make([]byte, store.MaxFactSize+1), Keep: 9 * hour},
	}}
	for i := range 2 * store.MaxFacts {
		r.Puts = append(r.Puts, store.Fact{Name: fmt.Sprint("fact", i), Data: []byte("1"), Keep: hour})
	}
	c.sync(r)
	kept := c.look().Facts
	if len(kept) != store.MaxFacts || kept[0].Name != "a long hold" {
		c.Errorf("%d facts were kept, the first %q", len(kept), kept[0].Name)
	}
}

func stepBackLengthensNothing(c *cell) {
	c.put("a", "1", hour, 5*hour)
	c.turn(3, hour, 0)
	c.draw(1, 1, 1, 3*hour)
	c.Step(c.key, -1000*hour)
	c.wantFacts(c.look(), "a=1@1")
	c.Step(c.key, 2*hour)
	c.wantFacts(c.look(), "a=1@3")
	c.want(c.turn(0, hour, 0), 0, hour, 0)
	c.want(c.draw(1, 1, 1, 3*hour), 0, hour, 1)
}

func damageIsDropped(c *cell) {
	if c.Overwrite == nil {
		return
	}
	const head = `{"at":1,"sec":1,"usec":1,"keep":0,"receipts":{},`
	for _, value := range []string{
		"", "\x00\xff", "null", "[]", "{}", `{"at":`, strings.Repeat("[", 1<<16),
		head + `"turns":{},"logs":{},"facts":{"a":{"data":"1","age":-1,"keep":5}}}`,
		head + `"turns":{"t":9000000000000000000},"logs":{},"facts":{}}`,
		head + `"turns":{},"logs":{"d":[{"amount":-5,"age":0,"keep":5}]},"facts":{}}`,
		head + `"turns":{},"logs":{"d":[7]},"facts":{}}`,
	} {
		c.Overwrite(c.key, value)
		if reply := c.sync(store.Request{First: true}); reply.Damage == nil || len(reply.Facts) > 0 {
			c.Errorf("%.40q gave %+v", value, reply)
		}
		c.wantFacts(c.look(), "")
		c.Overwrite(c.key, value)
		if reply := c.put("a", "1", 0, hour); reply.Damage == nil || factsOf(c.look()) != "a=1@0" {
			c.Errorf("a put over %.40q gave %+v", value, reply)
		}
	}
}

func frozenStoreKeepsNobody(c *cell) {
	c.put("a", "1", 0, hour)
	thaw := c.Freeze()
	ctx, cancel := context.WithTimeout(c.Context(), 20*time.Millisecond)
	defer cancel()
	_, err := c.store.Sync(ctx, &store.Request{Key: c.key, Turns: []store.Turn{{Name: "t", Count: 1, Gap: hour}}})
	thaw()
	if err == nil {
		c.Error("a frozen store answered")
	}
	c.put("b", "2", 0, hour)
	c.wantFacts(c.look(), "a=1@0 b=2@0")
}

func agreesWithMemory(c *cell) {
	dice := random.New(random.NewPCG(1, 2)) //nolint:gosec // The test must repeat.
	hours := func() time.Duration { return time.Duration(dice.IntN(8)-1) * hour }
	name := func() string { return string(rune('a' + dice.IntN(3))) }
	model := NewMemory()
	for i := range 200 {
		r := store.Request{Key: c.key}
		for range dice.IntN(3) {
			r.Puts = append(r.Puts, store.Fact{Name: name(), Data: fmt.Append(nil, i), Age: hours(), Keep: hours()})
			r.Turns = append(r.Turns, store.Turn{Name: name(), Count: dice.Int64N(3), Gap: hours(), Within: hours()})
			least := dice.Int64N(6)
			r.Draws = append(r.Draws, store.Draw{Name: name(), Least: least, Most: least + dice.Int64N(6), Room: dice.Int64N(20) - 1, Window: hours(), Keep: hours()})
		}
		got := c.sync(r)
		want, _ := model.Sync(c.Context(), &r)
		if !reflect.DeepEqual(roundedReply(got), roundedReply(want)) {
			c.Fatalf("request %d, %+v, gave\n%+v, want\n%+v", i, r, got, want)
		}
		step := max(hours()-2*hour, 0)
		c.Step(c.key, step)
		model.Step(step)
	}
}

func roundedReply(r *store.Reply) []any {
	results := slices.Concat(r.Turns, r.Draws)
	for i := range results {
		results[i].Wait = rounded(results[i].Wait)
	}
	return []any{factsOf(r), results, r.Damage}
}
