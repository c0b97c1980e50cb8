package progress

import (
	"context"
	"sync"
	"time"

	"github.com/bide-go/bide"
)

// A tally is the state of all tasks.
type tally struct {
	mu          sync.Mutex
	total, done int
	moved       int64 // bytes, by all tasks
	active      map[*Task]struct{}
}

// A Task follows one URL through its attempts, redirects and resumes.
type Task struct {
	tally *tally // whose lock guards the rest

	attempts  int
	attempted time.Time // when the latest attempt began
	waited    time.Duration

	waitsFor    string    // a host; empty unless the task is waiting
	until       time.Time // when the wait ends, at the earliest
	moved, size int64     // of the body in transfer; size is not positive if unknown
}

type taskKey struct{}

// Expect says how many tasks there will be.
func (d *Display) Expect(tasks int) {
	d.tally.mu.Lock()
	defer d.tally.mu.Unlock()
	d.tally.total, d.tally.active = tasks, map[*Task]struct{}{}
}

// Begin starts one of the expected tasks. Its requests must carry the returned context.
func (d *Display) Begin(ctx context.Context) (context.Context, *Task) {
	t := &Task{tally: &d.tally}
	d.tally.mu.Lock()
	defer d.tally.mu.Unlock()
	d.tally.active[t] = struct{}{}
	return context.WithValue(ctx, taskKey{}, t), t
}

// Attempted returns when the task's latest attempt began.
func (t *Task) Attempted() time.Time {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	return t.attempted
}

// End returns how many attempts the task made in all, and how long it waited.
func (t *Task) End() (attempts int, waited time.Duration) {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	delete(t.tally.active, t)
	t.tally.done++
	return t.attempts, t.waited
}

// Transfer starts a body, up or down, of size bytes; -1 if that is unknown.
func (t *Task) Transfer(size int64) {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	t.moved, t.size = 0, size
}

// Write counts p as part of the body in transfer.
func (t *Task) Write(p []byte) (int, error) {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	t.moved += int64(len(p))
	t.tally.moved += int64(len(p))
	return len(p), nil
}

func (t *Task) observe(e bide.Event, now time.Time) {
	t.tally.mu.Lock()
	defer t.tally.mu.Unlock()
	switch e.Kind {
	case bide.EventWait:
		t.waitsFor, t.until = e.Target, now.Add(e.Wait)
	case bide.EventAttempt:
		t.waitsFor = ""
		t.attempts++
		t.attempted = now
	case bide.EventEnd:
		t.waitsFor = ""
		t.waited += e.Waited
	}
}
