package proxy

import (
	"io"
	"maps"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/wire"
)

// Counts are what a proxy has done since it started, for one host or for all.
type Counts struct {
	Responses map[share.Source]int64
	// GaveUp counts the requests whose client got a failure that retrying did not cure,
	// and Unanswered those of them that had no response.
	GaveUp, Unanswered int64
	// Passed counts the connections and requests that went through untouched, and Refused
	// the requests that were not passed on.
	Passed, Refused int64
	// Sent counts the attempts, Throttled those that were refused for going too fast,
	// and Held the fetches that waited.
	Sent, Throttled, Held int64
	Statuses              map[int]int64 // of every attempt
	// Received counts the bytes in the hosts' bodies, and CachedBytes those served from the cache.
	Received, CachedBytes int64
	// CacheFaults counts damaged entries and failed writes.
	CacheFaults int64

	// TimeHeld is how long at least one fetch was waiting.
	TimeHeld, LongestHold time.Duration
	lastHold              time.Time // when it ended
}

func newCounts() *Counts {
	return &Counts{Responses: map[share.Source]int64{}, Statuses: map[int]int64{}}
}

func (c *Counts) observe(e bide.Event) {
	if e.Kind == bide.EventAttempt {
		c.Sent++
	}
	if e.Kind != bide.EventEnd {
		return
	}
	c.Throttled += int64(e.Throttles)
	if e.Waited > 0 {
		c.Held++
		c.LongestHold = max(c.LongestHold, e.Waited)
		// Holds overlap, so only the part of this one since the last is new.
		c.TimeHeld = max(c.TimeHeld+min(e.Waited, time.Since(c.lastHold)), e.Waited)
		c.lastHold = time.Now()
	}
}

// allHosts is the name in a tally under which everything is counted as well.
const allHosts = ""

// A tally keeps the counts of each upstream or host, by its name.
type tally struct {
	mu    sync.Mutex
	hosts map[string]*Counts
}

func (t *tally) add(host string, change func(*Counts)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	change(t.hosts[allHosts])
	if host == allHosts {
		return
	}
	if t.hosts[host] == nil {
		t.hosts[host] = newCounts()
	}
	change(t.hosts[host])
}

// A counter sends each attempt to a route's upstream, and counts what comes back.
type counter struct{ route *route }

func (r counter) RoundTrip(req *http.Request) (*http.Response, error) {
	resp, err := r.route.pool.RoundTrip(wire.ForEnd(req))
	if err != nil {
		return nil, err
	}
	r.route.count(func(c *Counts) { c.Statuses[resp.StatusCode]++ })
	// An upgraded connection must stay writable.
	if resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = countedBody{resp.Body, r.route}
	}
	return resp, nil
}

type countedBody struct {
	io.ReadCloser
	route *route
}

func (b countedBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	b.route.count(func(c *Counts) { c.Received += int64(n) })
	return n, err
}

// Totals returns the counts so far.
func (p *Proxy) Totals() (all Counts, hosts map[string]Counts) {
	p.tally.mu.Lock()
	defer p.tally.mu.Unlock()
	hosts = map[string]Counts{}
	for name, counts := range p.tally.hosts {
		c := *counts
		c.Responses, c.Statuses = maps.Clone(c.Responses), maps.Clone(c.Statuses)
		hosts[strings.ToValidUTF8(name, "?")] = c
	}
	all = hosts[allHosts]
	delete(hosts, allHosts)
	return all, hosts
}

// Waiting counts the requests that have no response yet.
func (p *Proxy) Waiting() int64 { return p.waiting.Load() }
