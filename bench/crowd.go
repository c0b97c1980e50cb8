package main

import (
	"context"
	"io"
	"net/http"
	"sync"
	"time"
)

const (
	// crowdWatch is how long a crowd is watched after its last call starts.
	crowdWatch = time.Minute

	// latency delays each reply to a crowd, as a network would. Without it the
	// first refusals would be back before the last callers had started.
	latency = 50 * time.Millisecond

	// callGap makes steady traffic of 100 calls a second.
	callGap = 10 * time.Millisecond
)

// A crowd is many callers of one client, with one GET each.
type crowd struct {
	callers int
	gap     time.Duration // between their starts
}

// A tally is how a crowd's calls ended.
type tally struct {
	lost      int
	lastLoss  time.Duration // when the last call that was lost started
	took      time.Duration // until the last call ended
	durations series        // of each call, in nanoseconds
}

// run closes s when the calls have ended.
func (c crowd) run(s site, connect connector) (t tally) {
	defer s.close()
	ctx, cancel := abandonAfter(time.Duration(c.callers)*c.gap + crowdWatch)
	defer cancel()
	send, get := connect(s.base), &request{method: http.MethodGet, url: s.url}

	var mu sync.Mutex
	start := time.Now()
	sideBySide(c.callers, c.gap, func(int) {
		called := time.Now()
		completed := send.fetch(ctx, get, io.Discard)
		mu.Lock()
		defer mu.Unlock()
		t.durations = append(t.durations, float64(time.Since(called)))
		if !completed {
			t.lost++
			t.lastLoss = max(t.lastLoss, called.Sub(start))
		}
	})
	t.took = time.Since(start)
	return t
}

// abandonAfter returns a context that is cancelled after d. A deadline would tell the library
// when that will be, and change what it does.
func abandonAfter(d time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(context.Background())
	time.AfterFunc(d, cancel)
	return ctx, cancel
}

// sideBySide starts job(0) to job(n-1), gap apart, and waits for them all.
func sideBySide(n int, gap time.Duration, job func(i int)) {
	var wg sync.WaitGroup
	start := time.Now()
	for i := range n {
		time.Sleep(time.Until(start.Add(time.Duration(i) * gap)))
		wg.Go(func() { job(i) })
	}
	wg.Wait()
}

// grid returns a table whose cells are filled in side by side, since they mostly sleep.
func grid(heading, titles []string, gap time.Duration, cell func(row, column int) string) [][]string {
	rows, columns := [][]string{heading}, len(heading)-1
	for _, title := range titles {
		rows = append(rows, append([]string{title}, make([]string, columns)...))
	}
	sideBySide(len(titles)*columns, gap, func(i int) { rows[1+i/columns][1+i%columns] = cell(i/columns, i%columns) })
	return rows
}

// sleep waits for d, or until ctx ends.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
	case <-ctx.Done():
	}
	return ctx.Err()
}
