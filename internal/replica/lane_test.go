package replica

import (
	"encoding/json"
	"reflect"
	"testing"
	"time"

	"github.com/bide-go/bide/internal/facts"
	"github.com/bide-go/bide/internal/limit"
)

// stored is a lane in format v3, with every field. It must stay readable.
const stored = `{"id":7,"resource":3,"scope":[{"segments":[1,2],"wide":true}],"path":"/items","admitted_at":-7000000000,` +
	`"hold":{"since":-5000000000,"until":30000000000,"refusals":10,"tested_at":-1000000000},"quota_id":9,` +
	`"quotas":[{"hash":4,"name":"core","unit":1,"limit":60,"left":12,"most":59,"sent_at":-1000000000,"reset_at":40000000000,` +
	`"rounding":1000000000,"longest":61000000000,"period":60000000000,"proven":true}],` +
	`"pace":{"rate":2.5,"burst":20,"admitted":21,"halvings":0.5,"cycles":3,"passed":1,"at":-9000000000}}`

func TestFormatKeepsEveryField(t *testing.T) {
	at := func(seconds time.Duration) limit.Time { return limit.Start.Add(seconds * time.Second) }
	want := Lane{ID: 7, Resource: 3, QuotaID: 9, Scope: limit.Scope{{Segments: []uint32{1, 2}, Wide: true}}, Path: "/items", Facts: limit.Facts{
		ToldAt: at(0), PausedAt: at(-5), HintUntil: at(30), TestedAt: at(-1), Streak: 10, Rate: 2.5, Burst: 20, Depth: 21, Falls: 0.5,
		Cycles: 3, Passed: 1, AdmittedAt: at(-7), ReopenedAt: at(-9),
		Quotas: []limit.QuotaFacts{{
			Hash: 4, Name: "core", Unit: limit.Requests, Limit: 60, Left: 12, Most: 59, SentAt: at(-1), ResetAt: at(40),
			Rounding: time.Second, Longest: 61 * time.Second, Period: time.Minute, InStep: true,
		}},
	}}
	var fact facts.Lane
	if err := json.Unmarshal([]byte(stored), &fact); err != nil {
		t.Fatal(err)
	}
	if got := decode(&fact, limit.Start); !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v", got)
	}
	if got := string(marshal(want.encode(limit.Start))); got != stored {
		t.Errorf("wrote %s", got)
	}
}

// Whatever a store holds, a lane takes it in, and can tell it again.
func FuzzLane(f *testing.F) {
	f.Add([]byte(stored))
	f.Add([]byte(`{"scope":[{"segments":[]}],"quotas":[{"unit":200,"limit":-1,"left":1e308}],"pace":{"rate":1e-300,"at":-1}}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		var fact facts.Lane
		if json.Unmarshal(data, &fact) != nil {
			return
		}
		heard, lane, load := decode(&fact, limit.Start), limit.NewLane(limit.Timing{}), limit.Cost{Units: 1}.Load()
		lane.Follow(limit.NewQuota(heard.QuotaID, 0))
		lane.Adopt(limit.Start, &heard.Facts)
		lane.Advance(limit.Start)
		lane.Next(limit.Start, load)
		lane.Shares(nil, heard.ID, limit.Start, load)
		heard.Facts = lane.Facts(limit.Start)
		if !json.Valid(marshal(heard.encode(limit.Start))) {
			t.Error("what was heard cannot be told again")
		}
	})
}
