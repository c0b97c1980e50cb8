package bideredis

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/store"
)

// Recorded returns a value that a release wrote, as if that had been at the time given. The
// files named v1 are from d434f63, and those named v2 from 01857a3.
func Recorded(tb testing.TB, name string, at time.Time) string {
	data, err := os.ReadFile(filepath.Join("testdata", name+".json"))
	var file struct {
		ReadAt int64           `json:"read_at"`
		Value  json.RawMessage `json:"value"`
	}
	if err != nil || json.Unmarshal(data, &file) != nil {
		tb.Fatalf("%s is unreadable: %v", name, err)
	}
	clockTime := regexp.MustCompile(`:17\d{17}\b`)
	return clockTime.ReplaceAllStringFunc(string(file.Value), func(field string) string {
		t, _ := strconv.ParseInt(field[1:], 10, 64)
		return fmt.Sprint(":", t-file.ReadAt+at.UnixNano())
	})
}

// plant returns an empty store, but for a recorded value under the zero key.
func plant(t *testing.T, client *redis.Client, name string, at time.Time) *redisStore {
	s := &redisStore{client, name + at.String()}
	if err := client.Set(t.Context(), s.name(name[:2], store.Key{}), Recorded(t, name, at), 0).Err(); err != nil {
		t.Fatal(err)
	}
	return s
}

// lanesOf words a reply's lanes, with each time to the nearest ten minutes.
func lanesOf(t *testing.T, reply *store.Reply) string {
	words := map[uint32]string{anyMethod: "any"}
	for word := range strings.FieldsSeq("GET POST hold quota pace core") {
		words[limit.Hash(word)] = word
	}
	in := func(m facts.Moment) time.Duration { return time.Duration(m).Round(10 * time.Minute) }
	var lines []string
	quotaIDs := map[uint32]bool{}
	for _, f := range reply.Facts {
		var lane facts.Lane
		if json.Unmarshal(f.Data, &lane) != nil || f.Name != facts.LaneFact(lane.ID) || len(lane.Scope) != 1 {
			t.Fatalf("%s is %s", f.Name, f.Data)
		}
		line := words[lane.Scope[0].Segments[0]] + " /" + words[lane.Scope[0].Segments[1]]
		if h := lane.Hold; h.Refusals == facts.ProvingRefusals && h.TestedAt == justNow && h.Since < 0 {
			line += fmt.Sprint(" held ", in(h.Until))
		}
		for _, q := range lane.Quotas {
			line += fmt.Sprintf(" %s %v of %v for %v, proven %v", words[q.Hash], q.Left, q.Limit, in(q.ResetAt), q.Proven)
			quotaIDs[lane.QuotaID] = true
		}
		if lane.Pace.Rate > 0 {
			line += fmt.Sprintf(" %.1f a second", lane.Pace.Rate)
		}
		lines = append(lines, line)
	}
	if len(quotaIDs) > 1 || quotaIDs[0] || reply.Damage != nil {
		t.Errorf("the quotas' IDs are %v; damage: %v", quotaIDs, reply.Damage)
	}
	slices.Sort(lines)
	return strings.Join(lines, "; ")
}

func TestHoldsQuotasAndThePaceCarryOver(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	const spent = " /quota core 0 of 60 for 40m0s, proven true"
	for _, c := range []struct {
		name    string
		written time.Duration // from now
		want    string
	}{
		{"v1-hold", -20 * time.Minute, "any /hold held 40m0s"},
		{"v2-hold", -20 * time.Minute, "GET /hold held 40m0s"},
		{"v1-quota", -20 * time.Minute, "any" + spent},
		{"v2-quota", -20 * time.Minute, "GET" + spent + "; POST" + spent},
		{"v2-pace", 0, "GET /pace 9.6 a second"},
		{"v1-hold", -2 * time.Hour, ""},
		{"v2-quota", -2 * time.Hour, ""},
		// The server's clock has been set back.
		{"v1-hold", 24 * time.Hour, "any /hold held 1h0m0s"},
		{"v2-hold", 24 * time.Hour, "GET /hold held 1h0m0s"},
	} {
		s := plant(t, client, c.name, time.Now().Add(c.written))
		for _, first := range []bool{true, false} {
			if got := lanesOf(t, mustSync(t, s, store.Request{First: first})); got != c.want {
				t.Errorf("%s at %v gave %q, want %q", c.name, c.written, got, c.want)
			}
		}
	}
}

func TestAHoldIsConvertedOnce(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	s := plant(t, client, "v2-hold", time.Now())
	hold := mustSync(t, s, store.Request{First: true}).Facts[0]
	mustSync(t, s, store.Request{Puts: []store.Fact{{Name: hold.Name}}})
	life := client.PTTL(t.Context(), s.name(format, store.Key{})).Val()
	if again := mustSync(t, s, store.Request{First: true}).Facts; len(again) > 0 || life < 50*time.Minute {
		t.Errorf("a hold that was dropped is back as %+v, or may be in %v", again, life)
	}
}

func TestADeclaredSlotCarriesOverForOneGapAtMost(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	for _, name := range []string{"v1-rate", "v2-rate"} {
		for gap, want := range map[time.Duration]time.Duration{2 * time.Hour: time.Hour, 20 * time.Minute: 20 * time.Minute} {
			s := plant(t, client, name, time.Now())
			mustSync(t, s, store.Request{First: true})
			reply := mustSync(t, s, store.Request{Turns: []store.Turn{{Name: facts.RateTurn(gap), Count: 1, Gap: gap}}})
			if got := reply.Turns[0]; got.Granted != 0 || got.Wait.Round(10*time.Minute) != want {
				t.Errorf("%s with a gap of %v gave %+v, want a wait of %v", name, gap, got, want)
			}
		}
	}
}

func TestDeclaredCostsCarryOver(t *testing.T) {
	t.Parallel()
	_, client := startServer(t)
	s := plant(t, client, "v2-cost", time.Now().Add(-20*time.Minute))
	reply := mustSync(t, s, store.Request{First: true, Draws: []store.Draw{{Name: facts.CostDraw, Least: 300, Most: 300, Room: 1000, Window: time.Hour}}})
	if got := reply.Draws[0]; got.Granted != 0 || got.Drawn != 900 || got.Wait.Round(10*time.Minute) != 40*time.Minute {
		t.Errorf("got %+v, want 900 drawn for 40 minutes more", got)
	}
}

// FuzzOlder checks that whatever an older key holds, the script is given a value in its bounds.
func FuzzOlder(f *testing.F) {
	now := time.Unix(1_800_000_000, 0)
	for name := range strings.FieldsSeq("v1-hold v1-quota v1-rate v2-hold v2-quota v2-rate v2-pace v2-cost") {
		f.Add([]byte(Recorded(f, name, now)))
	}
	f.Add([]byte(`{"at":1,"rate_at":9223372036854775807,"spent":[[-9223372036854775808,0,0,-1]]}`))
	f.Fuzz(func(t *testing.T, value []byte) {
		for _, found := range []inheritance{readV1(value, now), readV2(value, now)} {
			seed := found.seed(now, 0)
			if seed == startEmpty {
				continue
			}
			var cells struct {
				Keep time.Duration
				Logs map[string][]logEntry
			}
			if err := json.Unmarshal([]byte(seed), &cells); err != nil || cells.Keep <= 0 || cells.Keep > store.MaxTime {
				t.Fatalf("the seed is %s: %v", seed, err)
			}
			for _, e := range cells.Logs[facts.CostDraw] {
				if e.Age < 0 || e.Amount < 0 || e.Amount > store.MaxAmount || e.Keep > store.MaxTime {
					t.Fatalf("the seed has the cost %+v", e)
				}
			}
		}
	})
}
