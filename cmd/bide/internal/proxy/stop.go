package proxy

import (
	"context"
	"sync"
	"time"
)

// lateWait is the longest hold for a request that came after the proxy was told to stop.
const lateWait = time.Second

// A shift counts the requests that a proxy took before it was told to stop.
type shift struct {
	mu       sync.Mutex
	over     bool
	requests sync.WaitGroup
}

// join reports false if the shift is over. Otherwise the caller must leave.
func (s *shift) join() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.over {
		s.requests.Add(1)
	}
	return !s.over
}

func (s *shift) leave() { s.requests.Done() }

// Finish waits until the requests in flight have finished, or ctx ends. Later ones
// are still served, so that the ports can stay open, but they are hardly held.
func (p *Proxy) Finish(ctx context.Context) {
	p.shift.mu.Lock()
	p.shift.over = true
	p.shift.mu.Unlock()

	finished := make(chan struct{})
	go func() {
		p.shift.requests.Wait()
		close(finished)
	}()
	select {
	case <-finished:
	case <-ctx.Done():
	}
}
