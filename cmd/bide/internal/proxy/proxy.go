// Package proxy gets its clients through their upstreams' rate limits: it paces them
// with a gate, and shares what it fetches among them.
package proxy

import (
	"cmp"
	"fmt"
	"net/http"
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
	// MaxWaiting bounds the requests that have no response yet; 0 means DefaultMaxWaiting.
	MaxWaiting int
	// Admin measures the calls, for [Proxy.ServeAdmin].
	Admin bool

	Cache share.Limits
	Log   *Log
}

// A Proxy serves one handler for each upstream. It is safe for concurrent use.
type Proxy struct {
	config  Config
	routes  []*route // of the upstreams
	cache   *share.Cache
	buffers bufferPool
	tally   tally
	admin   http.Handler // nil unless it is configured

	servers     []*http.Server // of the upstreams
	adminServer *http.Server
	failed      chan error
	stopping    atomic.Bool
	early       atomic.Int64 // the requests in flight that came before it was stopping

	mu    sync.Mutex
	hosts map[hostKey]*route // of a forward proxy

	waiting   atomic.Int64
	heldUntil atomic.Pointer[time.Time] // when the latest wait is to end
}

// New returns a Proxy, which the caller must close.
func New(c Config) (p *Proxy, err error) {
	c.MaxWaiting = cmp.Or(c.MaxWaiting, DefaultMaxWaiting)
	c.Limits.ReplayBuffer = bidehttp.DefaultReplayBuffer
	p = &Proxy{config: c, hosts: map[hostKey]*route{}, tally: tally{hosts: map[string]*Counts{allHosts: newCounts()}}, failed: make(chan error, 1)}
	if c.Admin {
		if err := p.instrument(); err != nil {
			return nil, err
		}
	}
	faultLog := onceAMinute() // a full disk fails every entry
	p.cache, err = share.NewCache(c.Cache, func(err error) {
		p.tally.add(allHosts, func(all *Counts) { all.CacheFaults++ })
		faultLog.Do(func() { c.Log.Warnings.Printf("cache: %v", err) })
	})
	if err != nil {
		return nil, fmt.Errorf("--cache-dir: %w", err)
	}
	for _, u := range c.Upstreams {
		p.routes = append(p.routes, p.newRoute(u))
	}
	return p, nil
}

func onceAMinute() *rate.Sometimes { return &rate.Sometimes{Interval: time.Minute} }

// Handler serves the upstream that has this index in the Config.
func (p *Proxy) Handler(upstream int) http.Handler { return p.routes[upstream] }

// Close cuts every client, and lets go of the cache and of idle connections to the upstreams.
func (p *Proxy) Close() {
	for _, server := range append(p.servers, p.adminServer) {
		if server != nil {
			server.Close()
		}
	}
	p.cache.Close()
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, r := range p.routes {
		r.pool.CloseIdleConnections()
	}
	for _, r := range p.hosts {
		r.pool.CloseIdleConnections()
	}
}
