package store

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"
)

// The bounds on one key, in every store. Past a bound on their number, the cell that would be
// forgotten first is dropped. A fact that is too large is not kept.
const (
	MaxFacts    = 256
	MaxFactSize = 16 << 10
	MaxTurns    = 64
	MaxLogs     = 16
	// MaxEntries trades a log's size against how late a draw may leave it: 2% of its Keep.
	MaxEntries = 100
	// MaxTime is the longest that anything is kept. Twice that still fits a Duration.
	MaxTime = 30 * 365 * 24 * time.Hour
)

// Cells are what a store keeps for one key. Their times count from At, so a step of the clock
// moves none of them further away. The zero Cells are empty. They are not safe for concurrent use.
//
// bideredis has the same rules in Lua, and package storetest holds the two together.
type Cells struct {
	// At is the store's clock at the last request, in nanoseconds since 1970.
	At    int64                    `json:"at"`
	Facts map[string]keptFact      `json:"facts,omitempty"`
	Turns map[string]time.Duration `json:"turns,omitempty"` // until the next free slot
	Logs  map[string]drawLog       `json:"logs,omitempty"`
}

type keptFact struct {
	Data string        `json:"data"`
	Age  time.Duration `json:"age"`
	Keep time.Duration `json:"keep"`
}

func (f keptFact) life() time.Duration { return f.Keep - f.Age }

func turnLife(next time.Duration) time.Duration { return next }

// Writes reports whether r may change a key.
func (r *Request) Writes() bool { return len(r.Puts)+len(r.Turns)+len(r.Draws) > 0 }

// Apply answers a request at the time now.
func (c *Cells) Apply(now time.Time, r *Request) *Reply {
	c.advance(now)
	reply := new(Reply)
	for _, name := range slices.Sorted(maps.Keys(c.Facts)) {
		if fact := c.Facts[name]; fact.life() > 0 {
			reply.Facts = append(reply.Facts, Fact{Name: name, Data: []byte(fact.Data), Age: fact.Age})
		}
	}
	for _, fact := range r.Puts {
		c.put(fact)
	}
	for _, turn := range r.Turns {
		reply.Turns = append(reply.Turns, c.reserve(turn))
	}
	for _, draw := range r.Draws {
		log, result := c.Logs[draw.Name].draw(draw)
		c.Logs[draw.Name] = log
		reply.Draws = append(reply.Draws, result)
	}
	trim(c.Facts, MaxFacts, keptFact.life)
	trim(c.Turns, MaxTurns, turnLife)
	trim(c.Logs, MaxLogs, drawLog.life)
	return reply
}

// advance makes the cells' times count from now. A clock that went back counts as no time.
func (c *Cells) advance(now time.Time) {
	if c.Facts == nil {
		c.Facts = map[string]keptFact{}
	}
	if c.Turns == nil {
		c.Turns = map[string]time.Duration{}
	}
	if c.Logs == nil {
		c.Logs = map[string]drawLog{}
	}
	passed := Bounded(now.Sub(time.Unix(0, c.At)))
	c.At = now.UnixNano()
	for name, fact := range c.Facts {
		fact.Age += passed
		c.Facts[name] = fact
	}
	for name := range c.Turns {
		c.Turns[name] -= passed
	}
	for name, log := range c.Logs {
		c.Logs[name] = log.after(passed)
	}
}

func (c *Cells) put(fact Fact) {
	put := keptFact{string(fact.Data), Bounded(fact.Age), Bounded(fact.Keep)}
	held := c.Facts[fact.Name]
	heldIsYounger := held.life() > 0 && held.Age < put.Age
	if !heldIsYounger && len(put.Data) <= MaxFactSize {
		c.Facts[fact.Name] = put
	}
}

func (c *Cells) reserve(turn Turn) Result {
	wait := max(c.Turns[turn.Name], 0)
	if wait > turn.Within || turn.Count <= 0 {
		return Result{Wait: wait}
	}
	length := MaxTime
	if turn.Gap <= MaxTime/time.Duration(turn.Count) {
		length = time.Duration(turn.Count) * max(turn.Gap, 0)
	}
	c.Turns[turn.Name] = Bounded(wait + length)
	return Result{Granted: turn.Count, Wait: wait}
}

// Life is how long after At the last cell is forgotten.
func (c *Cells) Life() time.Duration {
	return max(longest(c.Facts, keptFact.life), longest(c.Turns, turnLife), longest(c.Logs, drawLog.life))
}

// Check fails if cells that were read from outside are not as [Cells.Apply] leaves them.
func (c *Cells) Check() error {
	ok := c.At > 0
	for _, fact := range c.Facts {
		ok = ok && inBounds(fact.Age) && inBounds(fact.Keep)
	}
	for _, next := range c.Turns {
		ok = ok && inBounds(next)
	}
	for _, log := range c.Logs {
		ok = ok && log.valid()
	}
	if !ok {
		return errors.New("a time or an amount is out of range")
	}
	return nil
}

// Bounded returns d as a store takes it: from 0 to [MaxTime].
func Bounded(d time.Duration) time.Duration { return min(max(d, 0), MaxTime) }

func inBounds(d time.Duration) bool { return d == Bounded(d) }

func longest[C any](cells map[string]C, life func(C) time.Duration) time.Duration {
	var most time.Duration
	for _, cell := range cells {
		most = max(most, life(cell))
	}
	return most
}

// trim drops the cells whose time is over, and then those with the least left until most remain.
func trim[C any](cells map[string]C, most int, life func(C) time.Duration) {
	maps.DeleteFunc(cells, func(_ string, cell C) bool { return life(cell) <= 0 })
	if len(cells) <= most {
		return
	}
	names := slices.SortedFunc(maps.Keys(cells), func(a, b string) int {
		return cmp.Or(cmp.Compare(life(cells[b]), life(cells[a])), cmp.Compare(a, b))
	})
	for _, name := range names[most:] {
		delete(cells, name)
	}
}
