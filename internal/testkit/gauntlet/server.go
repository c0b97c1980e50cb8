package gauntlet

import (
	"context"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// callHeader tells the server which of the scenario's calls a request is for.
const callHeader = "X-Call"

// A server plays a scenario's network and service, as a base transport.
type server struct {
	scenario

	mu        sync.Mutex
	accounts  map[accountName]*account
	outsider  outsider
	shutUntil time.Duration
	sends     []int           // by call
	retryAt   []time.Duration // by call

	answered, refused int
	refusalSeen       bool // one has come back to a client
	wasted, early     int
}

type accountName struct {
	model, owner string
	backend      int
}

// A visit is one request.
type visit struct {
	call
	id int
	// luck is the request's own, so that it does not matter which goroutine runs first.
	luck      dice
	avoidable bool // its client could have known that there is a limit

	// As it arrives: the time, and how many requests the server has answered, and refused.
	at                time.Duration
	answered, refused int
}

func (s scenario) newServer() *server {
	return &server{
		scenario: s, accounts: map[accountName]*account{},
		outsider: outsider{perSecond: s.outsiderRate, luck: newDice(s.seed, "outsider").Rand},
		sends:    make([]int, len(s.calls)), retryAt: make([]time.Duration, len(s.calls)),
	}
}

func (s *server) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		defer req.Body.Close()
	}
	id, err := strconv.Atoi(req.Header.Get(callHeader))
	if err != nil {
		return nil, err
	}
	v := s.depart(id)
	if err := s.travel(req.Context(), v, 0); err != nil {
		return nil, err
	}
	header, accepted := s.answer(v)
	status, takes := http.StatusOK, v.work
	if !accepted {
		status, takes = http.StatusTooManyRequests, s.refusalTakes(v)
	}
	if err := s.travel(req.Context(), v, takes); err != nil {
		return nil, err
	}
	if !accepted {
		s.countRefusal(v)
	}
	return &http.Response{StatusCode: status, Header: header, Body: http.NoBody, Request: req}, nil
}

func (s *server) depart(id int) visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	if elapsed() < s.retryAt[id] {
		s.early++
	}
	s.sends[id]++
	return visit{call: s.calls[id], id: id, luck: newDice(s.seed, "visit", id, s.sends[id]), avoidable: s.refusalSeen}
}

// travel takes the delay, and half a round trip, give or take a fifth.
func (s *server) travel(ctx context.Context, v visit, delay time.Duration) error {
	leg := s.roundTrip*2/5 + time.Duration(v.luck.Int64N(int64(s.roundTrip/5)))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(s.untilOwnInstant(v.id, elapsed()+delay+leg)):
		return nil
	}
}

func (s *server) answer(v visit) (_ http.Header, accepted bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	v.at, v.answered, v.refused = elapsed(), s.answered, s.refused
	h := http.Header{}
	wait := s.quirk(v, h)
	if wait == 0 {
		wait = s.enforce(v, h)
	}
	s.answered++
	if wait == 0 {
		return h, true
	}
	s.refused++
	if hint := roundUp(s.hint(wait, s.rules), time.Second); hint > 0 {
		h.Set("Retry-After", wholeSeconds(hint))
		s.retryAt[v.id] = v.at + hint
	}
	return h, false
}

// enforce returns how long the rules make v wait, and states the quotas in h.
func (s *server) enforce(v visit, h http.Header) time.Duration {
	if v.at < s.shutUntil {
		return s.shutUntil - v.at
	}
	name := accountName{v.model, v.owner, v.luck.IntN(s.backends)}
	if s.accounts[name] == nil {
		s.accounts[name] = newAccount(s.rules, s.change)
	}
	a := s.accounts[name]
	s.outsider.catchUp(v.at, a)
	wait := a.admit(v.at, v.call)
	if wait > 0 && s.penalty > 0 {
		s.shutUntil = v.at + s.penalty
		return s.penalty
	}
	for _, l := range a.limiters {
		if s.quota != noQuota && !l.rule.unstated {
			s.quota.write(h, l, l.reset(s.resetMeansFull))
		}
	}
	return wait
}

func (s *server) countRefusal(v visit) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.refusalSeen = true
	if v.avoidable {
		s.wasted++
	}
}

// A quirk is what a server does besides enforcing its rules. It may add to the reply's
// header, and returns the wait for which it refuses the request, or 0.
type quirk func(visit, http.Header) time.Duration

func noQuirk(visit, http.Header) time.Duration { return 0 }

func refusing(wait time.Duration, refuses func(visit) bool) quirk {
	return func(v visit, _ http.Header) time.Duration {
		if refuses(v) {
			return wait
		}
		return 0
	}
}

// lottery refuses a share of the requests, at random.
func lottery(share float64, wait time.Duration) quirk {
	return refusing(wait, func(v visit) bool { return v.luck.Float64() < share })
}

// blackout refuses everything for a while.
func blackout(from, lasts time.Duration) quirk {
	return func(v visit, _ http.Header) time.Duration {
		if v.at < from {
			return 0
		}
		return max(from+lasts-v.at, 0)
	}
}
