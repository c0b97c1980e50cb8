package replica

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/store"
)

const (
	// reconnectGap is how often a lost store is tried, in the background.
	reconnectGap = time.Second
	// An operation that has to connect, shake hands and load the script takes up to
	// handshakeTrips round trips more. It is given them, up to mostTimeouts timeouts in all.
	handshakeTrips = 8
	mostTimeouts   = 3
	// Handshakes do not explain so many operations in a row that outlast the timeout.
	mostSlow = 4
	// keptNews is the latest loss and return, in case nobody listens.
	keptNews = 2
)

// A Link is a gate's way to its store. It is safe for concurrent use.
type Link struct {
	store   store.Store
	timeout time.Duration
	waiters string // names this gate's fact about its waiting calls

	lost, hasNews atomic.Bool

	mu      sync.Mutex
	latency time.Duration // of the last operation; the timeout if that is not known
	slow    int           // operations in a row that outlasted the timeout
	slowAt  time.Time     // when the last of them ended
	lostKey store.Key     // tried again, so that one dead node of a cluster does not flap
	triedAt time.Time
	trying  bool
	news    []error
}

// NewLink returns a link on which an operation that takes longer than timeout has failed.
func NewLink(s store.Store, timeout time.Duration) *Link {
	timeout = min(timeout, time.Hour)
	return &Link{store: s, timeout: timeout, latency: timeout, waiters: facts.WaitersPrefix + strconv.FormatUint(rand.Uint64(), 16)}
}

// Store returns the store that l leads to.
func (l *Link) Store() store.Store { return l.store }

// News returns the changes that nobody has been told of. An error says why the store was
// lost, and nil that it is back.
func (l *Link) News() (news []error) {
	if l == nil || !l.hasNews.Swap(false) {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	news, l.news = l.news, nil
	return news
}

func (l *Link) tell(err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.news) > keptNews {
		l.news = l.news[keptNews:]
	}
	l.news = append(l.news, err)
	l.hasNews.Store(true)
}

// LongestSync is the longest that one operation may take just now.
func (l *Link) LongestSync() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return min(l.timeout+handshakeTrips*l.latency, mostTimeouts*l.timeout)
}

// sync does one operation, and fails if the store is too slow.
func (l *Link) sync(r *store.Request) (*store.Reply, error) {
	ctx, cancel := context.WithTimeout(context.Background(), l.LongestSync())
	defer cancel()
	began := time.Now()
	reply, err := l.store.Sync(ctx, r)

	l.mu.Lock()
	defer l.mu.Unlock()
	l.latency = time.Since(began)
	switch {
	case err != nil:
		l.latency = l.timeout
	case l.latency <= l.timeout:
		l.slow = 0
	case !began.Before(l.slowAt): // those that overlap each had to connect
		l.slow, l.slowAt = l.slow+1, time.Now()
	}
	if err == nil && l.slow >= mostSlow {
		err = fmt.Errorf("the store keeps taking over %v to answer: %w", l.timeout, context.DeadlineExceeded)
	}
	return reply, err
}

func (l *Link) lose(key store.Key, err error) {
	l.mu.Lock()
	first := !l.lost.Swap(true)
	if first {
		l.lostKey, l.triedAt = key, time.Now()
	}
	l.mu.Unlock()
	if first {
		l.tell(err)
	}
}

// up reports whether the store works. If it is lost, up sees to it that it is tried again.
func (l *Link) up() bool {
	if !l.lost.Load() {
		return true
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if !l.trying && time.Since(l.triedAt) >= reconnectGap {
		l.trying = true
		go l.reconnect(l.lostKey)
	}
	return false
}

// reconnect proves the store with a write, which a read-only or full one refuses.
func (l *Link) reconnect(key store.Key) {
	_, err := l.sync(&store.Request{Key: key, Puts: []store.Fact{{Name: l.waiters, Data: []byte("{}"), Keep: reconnectGap}}})
	if err == nil {
		l.tell(nil)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.trying, l.triedAt = false, time.Now()
	l.lost.Store(err != nil)
}
