package bideredis

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/store"
)

const (
	// oldRateTurn holds the slot of an older format, until a declared rate takes it over.
	oldRateTurn = "rate"
	// longestOld is the furthest that a time in an older format lies from its writing.
	longestOld = 2 * 365 * 24 * time.Hour
	// laneGrace is how long a converted lane outlasts its hold and its quotas.
	laneGrace = time.Minute
	// oldCostKeep is how long converted costs are kept, if no request has said what their window is.
	oldCostKeep = time.Hour
)

// readSource returns the server's clock and a key's value, which is empty unless it could be a gate's.
const readSource = `local clock, value = redis.call('TIME'), redis.pcall('GET', KEYS[1])
if type(value) ~= 'string' or #value > tonumber(ARGV[1]) then value = '' end
return {tonumber(clock[1]), tonumber(clock[2]), value}`

// olderSeeds returns a function for each older format, the newest first, which gives the value
// that a key is to start with. The old value is left for the processes that still use it.
func (s *redisStore) olderSeeds(ctx context.Context, op operation) []func() (string, error) {
	seed := func(format string, read func([]byte, time.Time) inheritance) func() (string, error) {
		get := sync.OnceValues(func() (string, error) {
			value, now, err := readValue(ctx, s.client, s.name(format, op.key))
			return read(value, now).seed(now, op.costKeep), err
		})
		// Each format's key may be on another node. To connect to one after the other would
		// outlast the timeout of a process that is far away.
		if _, isCluster := s.client.(*redis.ClusterClient); isCluster {
			go get() //nolint:errcheck // Its next caller gets the error.
		}
		return get
	}
	return []func() (string, error){seed("v2", readV2), seed("v1", readV1)}
}

func readValue(ctx context.Context, client redis.Scripter, name string) (value []byte, now time.Time, err error) {
	values, err := client.Eval(ctx, readSource, []string{name}, maxValue).Slice()
	if err != nil {
		return nil, now, err
	}
	reply := scriptReply{values: values}
	seconds := next[int64](&reply)
	micros := next[int64](&reply)
	text := next[string](&reply)
	if reply.malformed {
		return nil, now, errReply
	}
	return []byte(text), time.Unix(seconds, 0).Add(time.Duration(micros) * time.Microsecond), nil
}

func costKeep(r *store.Request) time.Duration {
	for _, d := range r.Draws {
		if d.Name == facts.CostDraw {
			return store.Bounded(max(d.Keep, d.Window))
		}
	}
	return 0
}

// An inheritance is what is still in force of a value in an older format. Its times count from now.
type inheritance struct {
	lanes []facts.Lane
	slot  facts.Moment // the next of the declared rate
	costs []logEntry   // the oldest first
}

type logEntry struct {
	Amount int64         `json:"amount"`
	Age    time.Duration `json:"age"`
	Keep   time.Duration `json:"keep"`
}

// seed returns h as the script stores it, or startEmpty if it has nothing.
func (h inheritance) seed(now time.Time, costKeep time.Duration) string {
	// The value lasts for keep whatever becomes of its cells. Otherwise a hold that has been
	// disproved would be converted again.
	keep := max(time.Duration(h.slot), 0)
	turns := map[string]time.Duration{oldRateTurn: keep}
	stored := map[string]fact{}
	for _, lane := range h.lanes {
		data, err := json.Marshal(lane)
		if err == nil && len(data) <= store.MaxFactSize {
			f := fact{Data: string(data), Keep: laneEnd(lane) + laneGrace}
			stored[facts.LaneFact(lane.ID)] = f
			keep = max(keep, f.Keep)
		}
	}
	log := []logEntry{}
	for _, cost := range h.costs {
		cost.Keep = cmp.Or(costKeep, cost.Age+oldCostKeep)
		log = append(log, cost)
		keep = max(keep, cost.Keep-cost.Age)
	}
	if keep == 0 {
		return startEmpty
	}
	value, _ := json.Marshal(map[string]any{ //nolint:errchkjson // It has only text and whole numbers.
		"sec": now.Unix(), "usec": now.Nanosecond() / int(time.Microsecond), "keep": keep,
		"facts": stored, "turns": turns, "logs": map[string][]logEntry{facts.CostDraw: log}, "receipts": []string{},
	})
	return string(value)
}

func laneEnd(lane facts.Lane) time.Duration {
	end := max(lane.Hold.Until, 0)
	for _, quota := range lane.Quotas {
		end = max(end, quota.ResetAt)
	}
	return time.Duration(end)
}

// add keeps a lane that limits anything, as one lane for each method in its scope.
func (h *inheritance) add(oldID uint64, lane facts.Lane) {
	if lane.Hold == (facts.Hold{}) && lane.Pace == (facts.Pace{}) && len(lane.Quotas) == 0 {
		return
	}
	byMethod := map[uint32][]facts.Prefix{}
	for _, prefix := range lane.Scope {
		if len(prefix.Segments) > 0 {
			method := prefix.Segments[0]
			byMethod[method] = append(byMethod[method], prefix)
		}
	}
	for _, method := range slices.Sorted(maps.Keys(byMethod)) {
		lane.ID, lane.Scope = newID(oldID, method), byMethod[method]
		h.lanes = append(h.lanes, lane)
	}
}

// newID is the same in every process, and never 0.
func newID(oldID uint64, method uint32) uint32 {
	h := fnv.New32a()
	fmt.Fprint(h, oldID, method)
	return max(h.Sum32(), 1)
}

// justNow is the latest moment that is past. Zero stands for none.
const justNow facts.Moment = -1

// provenHold is a hold that an older release obeyed without question, so a call that cannot wait
// still ends unsent. until is not in the future unless the server stated it.
func provenHold(since, until facts.Moment) facts.Hold {
	return facts.Hold{Since: min(since, justNow), Until: max(until, 0), Refusals: facts.ProvingRefusals, TestedAt: justNow}
}

// A timeline puts the times of one old value on a scale that counts from now, and notes any that
// no gate would have written.
type timeline struct {
	origin  int64 // what the value's own times would call now
	invalid bool
}

func (t *timeline) moment(old int64) facts.Moment {
	if old == 0 {
		return 0
	}
	fromNow := time.Unix(0, old).Sub(time.Unix(0, t.origin))
	t.invalid = t.invalid || fromNow > longestOld
	return cmp.Or(facts.Moment(min(max(fromNow, -longestOld), longestOld)), justNow)
}
