// Package replica shares what a gate knows of one key through a store. It tells other
// processes the facts that this one has learned, hears theirs, and reserves sends in batches.
// Package facts is the stored format.
package replica

import (
	"fmt"
	"sync"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/store"
)

const (
	// lookGap is how long the facts that were last heard are trusted.
	lookGap = time.Second
	// A process that waits for what others learn looks every pollGap. It trades the store's
	// load against slots that stand empty.
	pollGap = 200 * time.Millisecond
)

// A Digest is the start of a SHA-256 sum.
type Digest [16]byte

// An Owner queues the calls of a key. Its lock guards the replica, and is held for every call
// in either direction.
type Owner interface {
	sync.Locker
	Now() limit.Time
	// Tell returns what other processes have yet to hear, and the lanes with the given IDs again.
	Tell(now limit.Time, again []uint32) Report
	// Hear takes in what they have told, after each operation.
	Hear(now limit.Time, lanes []Lane, counts []Count)
}

// A Report is what a process tells others.
type Report struct {
	Key     facts.Key
	Lanes   []Lane
	Counts  []Count
	Waiting int
	Hold    limit.Hold // of those who wait
}

// A Count is that of one lane.
type Count struct {
	Lane uint32
	limit.Count
}

// A Replica is one key's standing with the store. A nil Replica is that of a gate without one.
type Replica struct {
	link  *Link
	key   store.Key
	owner Owner

	stocks   map[limit.Cell]*stock
	heard    map[string]string // the latest data of each fact, so that none is adopted twice
	lookedAt limit.Time
	askedAt  limit.Time // when the operation under way began
	wanted   bool       // there is a reason for an operation
	running  bool
	stored   chan struct{} // closed when the next operation is over; nil if nobody waits for that
	waiting  bool          // others were last told that calls wait here
}

// Replica returns a key's replica; nil if l is nil.
func (l *Link) Replica(key Digest, owner Owner) *Replica {
	if l == nil {
		return nil
	}
	return &Replica{link: l, key: store.Key(key), owner: owner, stocks: map[limit.Cell]*stock{}}
}

// Shared reports whether there is a store, and it works.
func (r *Replica) Shared() bool { return r != nil && r.link.up() }

// Active reports whether r must not be dropped: it is at work, or would soon have to look again.
func (r *Replica) Active(now limit.Time) bool {
	return r != nil && (r.running || now.Sub(r.lookedAt) < lookGap)
}

// Fresh reports whether a send may go on the facts that were last heard. A busy key is looked
// up in the background, just as they go stale.
func (r *Replica) Fresh(now limit.Time) bool {
	age := now.Sub(r.lookedAt)
	r.wanted = r.wanted || age >= lookGap && !r.running
	return age < lookGap+pollGap
}

// NextLook is when a process that holds calls should look again. It is eager while what
// another process learns may end the hold at any moment.
func (r *Replica) NextLook(now limit.Time, eager bool) limit.Time {
	at := r.lookedAt.Add(lookGap)
	if eager {
		at = r.lookedAt.Add(pollGap)
	}
	if r.running {
		return limit.Never
	}
	if at > now {
		return at
	}
	r.wanted = true
	return limit.Never
}

// AskedAt is when the store was asked for what a call now waits for.
func (r *Replica) AskedAt(now limit.Time) limit.Time {
	if r.running && r.askedAt > r.lookedAt {
		return r.askedAt
	}
	return now
}

// Flush asks for an operation, and returns a channel that is closed when it is over.
func (r *Replica) Flush() <-chan struct{} {
	if r.stored == nil {
		r.stored = make(chan struct{})
	}
	r.wanted = true
	return r.stored
}

// Start begins an operation if there is a reason for one.
func (r *Replica) Start() {
	if r != nil && r.wanted && !r.running {
		r.running = true
		go r.run()
	}
}

func (r *Replica) run() {
	r.owner.Lock()
	defer r.owner.Unlock()
	for r.wanted {
		stored := r.stored
		r.stored = nil
		replaced := r.exchange(nil)
		if len(replaced) > 0 {
			r.exchange(replaced)
		}
		if stored != nil {
			close(stored)
		}
	}
	r.running = false
	r.owner.Hear(r.owner.Now(), nil, nil) // so that it sets the time of the next look
}

// exchange does one operation, without the lock. It returns the lanes whose facts it wrote over
// before it had heard them. Those must be told again, with what it has heard since.
func (r *Replica) exchange(again []uint32) (replaced []uint32) {
	r.wanted = false
	now := r.owner.Now()
	if !r.link.up() {
		return nil
	}
	r.askedAt = now
	request := &store.Request{Key: r.key, First: r.lookedAt == 0}
	turns, draws := r.askForStock(now, request)
	report := r.owner.Tell(now, again)
	r.put(now, request, &report)

	r.owner.Unlock()
	reply, err := r.link.sync(request)
	r.owner.Lock()
	if err != nil {
		r.link.lose(r.key, err)
		clear(r.stocks)
		return nil
	}

	now = r.owner.Now()
	r.lookedAt = now
	heard, replaced := r.read(now, reply.Facts, request.Puts)
	for i, s := range turns {
		s.receive(now, reply.Turns[i])
	}
	for i, s := range draws {
		s.receive(now, reply.Draws[i])
	}
	for i := range report.Counts {
		sums := reply.Draws[len(draws)+2*i:]
		report.Counts[i].Admitted, report.Counts[i].Refused = int(sums[0].Drawn), int(sums[1].Drawn)
	}
	if reply.Damage != nil {
		r.link.tell(fmt.Errorf("the store held a value that no gate wrote, which was replaced: %w", reply.Damage))
		r.link.tell(nil)
	}
	r.owner.Hear(now, heard, report.Counts)
	return replaced
}
