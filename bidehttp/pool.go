package bidehttp

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/bide-go/bide/internal/health"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/wire"
)

// A Target is one place that a [Pool] can send to: a base URL, a credential or both.
type Target struct {
	// URL takes the place of the pool's base URL; empty to keep that.
	URL string
	// Header is set on each request to this target alone. It is where its credential goes.
	Header http.Header
	// Model, if set, takes the place of each prompt's model, so that a pool can fall back
	// to another provider with the same protocol. It takes a transport from package bidellm.
	Model string
	// Name shows in events and reports, so it should hold no secret. If it is empty, that
	// is the target's host and its number in the pool.
	Name string
}

// A Pool is several tokens, regions or mirrors that can each serve the same requests. It
// is safe for concurrent use.
//
// Each attempt goes to a target that can take it at once. A refusal, a failure, a spent
// quota or an open breaker moves the call on with no wait, and it queues only when all
// are held. A request that is not safe to resend is still sent only once, and one that is
// safe only by its idempotency key stays with the target that may have run it.
//
// A target is silent once an attempt has timed out there, or lost to a hedge elsewhere,
// while it answered no other. Calls then prefer the other targets, but for a probe every
// 1 to 30 seconds, until it answers again.
//
// A request's own credentials and cookies reach only the targets that have the base URL's
// origin and no Header of their own. For the others, the headers and query parameters that
// are known to carry one are removed, as is each header that any target sets.
//
// A redirect within a target stays at its URL. It keeps its credential too, unless that
// cannot serve it now and no write led to it. The resume of a body stays with its target.
type Pool struct {
	base    *url.URL
	targets []*target
	private map[string]bool // the headers that any target sets
	inOrder bool
	// namesModels is set if any target has a Model.
	namesModels bool
	turn        atomic.Uint32
	hedges      limit.Hedging
}

type target struct {
	Target
	url *url.URL
	id  []byte // tells it from the others in the gate

	moved   bool // its URL is not the pool's base
	foreign bool // it is not the one that the request's own credentials are for

	health health.Target
}

// hasCredential is false for nil, and for a target to which each caller brings its own.
func (t *target) hasCredential() bool { return t != nil && len(t.Header) > 0 }

// NewPool returns a pool whose targets take turns at the requests under the URL base.
// Other requests pass it by.
func NewPool(base string, targets ...Target) (*Pool, error) {
	u, err := parseBase(base)
	if err != nil {
		return nil, fmt.Errorf("bidehttp: the pool's base URL %w", err)
	}
	if len(targets) == 0 {
		return nil, errors.New("bidehttp: a pool needs at least one target")
	}
	p := &Pool{base: u, private: map[string]bool{}}
	for i, given := range targets {
		if err := p.add(given, i+1); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Pool) add(given Target, number int) error {
	u, err := parseBase(cmp.Or(given.URL, p.base.String()))
	if err != nil {
		return fmt.Errorf("bidehttp: the URL of target %d %w", number, err)
	}
	t := &target{Target: Target{Header: http.Header{}, Model: strings.TrimSpace(given.Model)}, url: u, id: []byte(u.String())}
	t.Name = cmp.Or(given.Name, fmt.Sprintf("%s#%d", u.Host, number))
	for _, name := range slices.Sorted(maps.Keys(given.Header)) {
		if !wire.IsHeaderName(name) { // it may be a whole header line, secret and all
			return fmt.Errorf("bidehttp: target %d has a bad header name: give it without a colon or spaces", number)
		}
		for _, value := range given.Header[name] {
			value = strings.TrimSpace(value)
			if strings.ContainsAny(value, "\r\n\x00") {
				return fmt.Errorf("bidehttp: the %q header of target %d must be one line of text", name, number)
			}
			t.Header.Add(name, value)
			t.id = fmt.Appendf(t.id, " %q %q", name, value)
		}
		p.private[http.CanonicalHeaderKey(name)] = true
	}
	abroad := !wire.SameOrigin(u, p.base)
	t.moved, t.foreign = abroad || u.Path != p.base.Path, abroad || len(t.Header) > 0
	p.targets = append(p.targets, t)
	p.namesModels = p.namesModels || t.Model != ""
	return nil
}

// NewOrderedPool is [NewPool] for targets in order of preference: a later one gets a
// request only while the earlier ones cannot take it, have just failed, or are silent.
func NewOrderedPool(base string, targets ...Target) (*Pool, error) {
	p, err := NewPool(base, targets...)
	if err == nil {
		p.inOrder = true
	}
	return p, err
}

// parseBase does not quote text in its errors, since it may hold a secret.
func parseBase(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimRight(strings.TrimSpace(text), "/"))
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("must start with http:// or https:// and a host")
	case u.User != nil || u.RawQuery != "" || u.Fragment != "":
		return nil, errors.New("must have no user, query or fragment; a credential goes in Header")
	}
	return u, nil
}
