package bideredis

import (
	"encoding/json"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/store"
)

const (
	// maxValue is over the largest value that a gate writes, in any format. More is not read.
	maxValue = 4 * store.MaxFacts * store.MaxFactSize

	// A request that is sent again is known by its receipt, which lasts this long and until so
	// many others have been written. Without one it takes its slots twice, which only wastes them.
	receiptLife = 10 * time.Second
	maxReceipts = 16
)

// bounds are given to the script with each request, so that they are stated once.
var bounds, _ = json.Marshal(map[string]int64{
	"facts": store.MaxFacts, "turns": store.MaxTurns, "logs": store.MaxLogs, "entries": store.MaxEntries,
	"time": int64(store.MaxTime), "amount": store.MaxAmount, "value": maxValue,
	"receipts": maxReceipts, "resend": int64(receiptLife),
})

// A request is a [store.Request] as the script takes it, with each number in its range.
type request struct {
	ID    string          `json:"id,omitempty"` // empty if it only reads
	Most  json.RawMessage `json:"most"`
	Puts  []fact          `json:"puts,omitempty"`
	Turns []turn          `json:"turns,omitempty"`
	Draws []draw          `json:"draws,omitempty"`
}

type fact struct {
	Name string        `json:"name,omitempty"`
	Data string        `json:"data"`
	Age  time.Duration `json:"age"`
	Keep time.Duration `json:"keep"`
}

type turn struct {
	Name   string        `json:"name"`
	Heir   string        `json:"heir,omitempty"` // the turn whose slot it takes over
	Count  int64         `json:"count"`
	Gap    time.Duration `json:"gap"`
	Within time.Duration `json:"within"`
}

type draw struct {
	Name   string        `json:"name"`
	Least  int64         `json:"least"`
	Most   int64         `json:"most"`
	Room   int64         `json:"room"`
	Window time.Duration `json:"window"`
	Keep   time.Duration `json:"keep"`
}

func encodeRequest(r *store.Request) []byte {
	out := request{Most: bounds}
	if r.Writes() {
		out.ID = strconv.FormatUint(rand.Uint64(), 36)
	}
	for _, f := range r.Puts {
		if len(f.Data) <= store.MaxFactSize {
			out.Puts = append(out.Puts, fact{f.Name, string(f.Data), store.Bounded(f.Age), store.Bounded(f.Keep)})
		}
	}
	for _, t := range r.Turns {
		next := turn{Name: t.Name, Count: amount(t.Count), Gap: store.Bounded(t.Gap), Within: t.Within}
		if facts.IsRateTurn(t.Name) {
			next.Heir = oldRateTurn
		}
		out.Turns = append(out.Turns, next)
	}
	for _, d := range r.Draws {
		out.Draws = append(out.Draws, draw{d.Name, d.Least, d.Most, amount(d.Room), store.Bounded(d.Window), store.Bounded(d.Keep)})
	}
	encoded, _ := json.Marshal(out) //nolint:errchkjson // It has only text and whole numbers.
	return encoded
}

func amount(n int64) int64 { return min(max(n, 0), store.MaxAmount) }
