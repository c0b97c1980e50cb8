package gauntlet

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// A scenario is one server, and the calls that are made to it.
type scenario struct {
	seed  uint64 // for the chance in the network, the server and bide's jitter
	about string

	rules        []rule        // counted apart for each model, owner and backend
	idealRules   []rule        // what those come to for the ideal client, if that differs
	backends     int           // each request goes to one at random
	outsiderRate float64       // the requests a second that another program makes
	penalty      time.Duration // for which a refusal shuts the server
	change       change
	quirk        quirk

	refusalTakes   func(visit) time.Duration
	hint           hintStyle
	quota          quotaStyle
	resetMeansFull bool // a quota's reset is when all of it is back, not the next request
	roundTrip      time.Duration

	calls    []call
	workers  int           // worker w makes calls w, w+workers and so on, one at a time
	replicas int           // the workers are spread over so many clients
	deadline time.Duration // of each call; 0 means an hour

	byLatency bool // its time is the mean call's, not that until the last call ends
	noIdeal   bool // its yardstick is plain retry
}

func (s scenario) String() string {
	return fmt.Sprintf("%s; rules %+v; quota style %d; %d calls by %d workers, round trip %v, work %v, deadline %v",
		s.about, s.rules, s.quota, len(s.calls), s.workers, s.roundTrip, s.calls[0].work, s.deadline)
}

type call struct {
	due       time.Duration // it starts no sooner
	work      time.Duration // what the server takes, once it has accepted the call
	extraTime time.Duration // added to the deadline of a call that is known to be slow
	owner     string        // the account in its path; may be empty
	model     string        // empty for a GET
	tokens    int
}

// A result is what one run of a scenario came to.
type result struct {
	finish              time.Duration // when the last call ended
	latency             time.Duration // the sum over all calls
	lost, wasted, early int
}

func (r *result) record(began, ended time.Duration) {
	r.finish, r.latency = max(r.finish, ended), r.latency+ended-began
}

// percent is a count for 100 calls, and 0 at least.
func (s scenario) percent(count int) float64 {
	return 100 * float64(max(count, 0)) / float64(len(s.calls))
}

// multiple is got's time over the yardstick's.
func (s scenario) multiple(got, yardstick result) float64 {
	if s.byLatency {
		return float64(got.latency) / float64(yardstick.latency)
	}
	return float64(got.finish) / float64(yardstick.finish)
}

// A synctest bubble starts in 2000, when a Unix time was small enough to pass for a
// delay. Runs start later, and between two seconds, as real ones do.
var startOfRun = time.Date(2026, time.March, 1, 0, 0, 0, 400e6, time.UTC)

func elapsed() time.Duration { return time.Since(startOfRun) }

// untilOwnInstant is the time until the first nanosecond, from at on, that belongs to the
// worker of call id. Workers own nanoseconds in turn, because goroutines that wake at
// the same instant run in any order, and the run would differ each time.
func (s scenario) untilOwnInstant(id int, at time.Duration) time.Duration {
	turn := time.Duration(s.workers)
	at = max(at, elapsed())
	ahead := (time.Duration(id) - at%turn + turn) % turn
	return at + ahead - elapsed()
}

func (s scenario) run(t *testing.T, client Client) (r result) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(startOfRun))
		server := s.newServer()
		var replicas []*http.Client
		for i := range s.replicas {
			setup := Setup{Base: server, models: s.calls[0].model != "", jitter: newDice(s.seed, "jitter", i)}
			replicas = append(replicas, &http.Client{Transport: client(setup)})
		}
		var (
			mu sync.Mutex
			wg sync.WaitGroup
		)
		for w := range s.workers {
			wg.Go(func() {
				var free time.Duration
				for id := w; id < len(s.calls); id += s.workers {
					time.Sleep(s.untilOwnInstant(id, max(s.calls[id].due, free)))
					began := elapsed()
					free = began + s.roundTrip*4/5 // or calls that end unsent would take no time
					ok := s.succeeds(t, replicas[w%s.replicas], id)
					mu.Lock()
					r.record(began, elapsed())
					if !ok {
						r.lost++
					}
					mu.Unlock()
				}
			})
		}
		wg.Wait()
		r.wasted, r.early = server.wasted, server.early
	})
	return r
}

func (s scenario) succeeds(t *testing.T, client *http.Client, id int) bool {
	c := s.calls[id]
	ctx, cancel := context.WithTimeout(context.Background(), cmp.Or(s.deadline, time.Hour)+c.extraTime)
	defer cancel()
	method, path, body := http.MethodGet, "/items/"+strconv.Itoa(id), io.Reader(nil)
	if c.owner != "" {
		path = "/accounts/" + c.owner + path
	}
	if c.model != "" {
		method, path, body = http.MethodPost, "/v1/chat/completions", strings.NewReader(c.prompt())
	}
	req, err := http.NewRequestWithContext(ctx, method, "http://gauntlet.test"+path, body)
	if err != nil {
		t.Error(err)
		return false
	}
	req.Header.Set(callHeader, strconv.Itoa(id))
	req.Header.Set("Authorization", "Bearer gauntlet")
	if body != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	resp, err := client.Do(req)
	if err != nil {
		return false
	}
	resp.Body.Close()
	return resp.StatusCode == http.StatusOK
}

// prompt spends a quarter of c's tokens on the answer, and the rest on text at four bytes each.
func (c call) prompt() string {
	return fmt.Sprintf(`{"model":"%s","max_tokens":%d,"messages":[{"role":"user","content":"%s"}]}`,
		c.model, c.tokens/4, strings.Repeat("and ", c.tokens-c.tokens/4))
}

// ideal is the result of a client that sees inside the server: requests arrive in
// the order of their calls, each just as there is room for it.
func (s scenario) ideal() (r result) {
	type turn struct {
		id    int
		began time.Duration
	}
	var line []turn // the next call of each worker, the earliest first
	join := func(id int, free time.Duration) {
		if id < len(s.calls) {
			began := max(free, s.calls[id].due)
			i, _ := slices.BinarySearchFunc(line, began+1, func(t turn, at time.Duration) int { return cmp.Compare(t.began, at) })
			line = slices.Insert(line, i, turn{id, began})
		}
	}
	for w := range s.workers {
		join(w, 0)
	}

	rules := s.rules
	if s.idealRules != nil {
		rules = s.idealRules
	}
	accounts, clocks := map[string]*account{}, map[string]time.Duration{}
	for len(line) > 0 {
		next, c := line[0], s.calls[line[0].id]
		line = line[1:]
		if accounts[c.model] == nil {
			accounts[c.model] = newAccount(rules, s.change)
		}
		clocks[c.model] = accounts[c.model].admitSoonest(max(clocks[c.model], next.began+s.roundTrip/2), c)
		ended := clocks[c.model] + c.work + s.roundTrip/2
		r.record(next.began, ended)
		join(next.id+s.workers, ended)
	}
	return r
}
