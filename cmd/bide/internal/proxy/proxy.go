// Package proxy gets its clients through their upstreams' rate limits: it paces them
// with a gate, and shares what it fetches among them.
package proxy

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/callflags"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// The command's defaults.
const (
	DefaultMaxWaiting  = 1024
	DefaultIdleTimeout = 30 * time.Second

	// DefaultMaxWait leaves time for the last attempt before npm gives up, at 300 s.
	DefaultMaxWait = 4 * time.Minute

	// DefaultPromptsWaiting takes DefaultMaxWaiting's place for a model API, to which a
	// batch sends all its prompts at once.
	DefaultPromptsWaiting = 10_000
)

// A Config describes a [Proxy].
type Config struct {
	// Upstreams are the servers that the user has named.
	Upstreams []*Upstream
	// Forwarding is nil if the proxy reaches no others.
	Forwarding *Forwarding

	// Transport gives the policy and the gate, and is not changed. Its Base is not used.
	Transport *bidehttp.Transport
	// Limits are those of that policy, for messages.
	Limits callflags.Limits
	// Base is the model for each upstream's connections; nil is the proxy's own.
	Base *http.Transport

	// OneLimit makes all clients of an upstream count against one limit, whatever
	// their credentials.
	OneLimit bool
	// LLM takes the upstreams for model APIs.
	LLM bool
	// IdleTimeout is how long a GET may be silent before it is sent again or resumed; 0 is for ever.
	IdleTimeout time.Duration

	Cache share.Limits

	// MaxWaiting bounds the requests that have no response yet; 0 means
	// DefaultMaxWaiting.
	MaxWaiting int

	Log *Log
}

// A Proxy serves one handler for each upstream. It is safe for concurrent use.
type Proxy struct {
	config  Config
	routes  []*route // of the upstreams
	cache   *share.Cache
	buffers bufferPool
	shift   shift

	mu      sync.Mutex
	hosts   map[hostKey]*route
	tallies map[string]*tally

	waiting, refused         atomic.Int64
	cachedBytes, cacheFaults atomic.Int64
	heldUntil                atomic.Pointer[time.Time] // when the latest wait is to end
	faultLog                 rate.Sometimes
}

// New returns a Proxy, which the caller must close.
func New(c Config) (p *Proxy, err error) {
	c.MaxWaiting, c.Limits.ReplayBuffer = cmp.Or(c.MaxWaiting, DefaultMaxWaiting), bidehttp.DefaultReplayBuffer
	p = &Proxy{config: c, hosts: map[hostKey]*route{}, tallies: map[string]*tally{}}
	p.faultLog.Interval = time.Minute
	if p.cache, err = share.NewCache(c.Cache, p.cacheFault); err != nil {
		return nil, fmt.Errorf("--cache-dir: %w", err)
	}
	for _, u := range c.Upstreams {
		p.routes = append(p.routes, p.newRoute(u))
	}
	return p, nil
}

// Handler serves the upstream that has this index in the Config.
func (p *Proxy) Handler(upstream int) http.Handler { return p.routes[upstream] }

// Close lets go of the cache and of idle connections to the upstreams.
func (p *Proxy) Close() {
	p.cache.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range slices.AppendSeq(slices.Clone(p.routes), maps.Values(p.hosts)) {
		r.wire.pool.CloseIdleConnections()
	}
}
