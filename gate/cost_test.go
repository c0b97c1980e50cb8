package gate_test

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strconv"
	"testing"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit"
)

// BenchmarkDistinctHosts calls a million hosts once each, and reports the heap that
// the Transport keeps after a tenth of them and after all.
func BenchmarkDistinctHosts(b *testing.B) {
	const hosts = 1_000_000
	quota := http.Header{"X-Ratelimit-Limit": {"60"}, "X-Ratelimit-Remaining": {"59"}, "X-Ratelimit-Reset": {"3600"}}
	for _, c := range []struct {
		name   string
		header http.Header
		off    bool
	}{{"no gate", nil, true}, {"no limit", nil, false}, {"quota", quota, false}} {
		b.Run(c.name, func(b *testing.B) {
			for range b.N {
				client := &http.Client{Transport: &bidehttp.Transport{Base: replyWith(c.header), DisableGate: c.off}}
				before := testkit.HeapInUse()
				for i := 1; i <= hosts; i++ {
					if r := get(b.Context(), client, "http://"+strconv.Itoa(i)+".test/"); !r.ok() {
						b.Fatal(r.err)
					}
					if i == hosts/10 || i == hosts {
						b.ReportMetric((testkit.HeapInUse()-before)/1024, fmt.Sprint("KiB@", i))
					}
				}
				runtime.KeepAlive(client)
			}
		})
	}
}

type replyWith http.Header

func (h replyWith) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{StatusCode: http.StatusOK, Header: http.Header(h), Body: http.NoBody}, nil
}

func TestIdleKeysAreDropped(t *testing.T) {
	g := newGate(t)
	client := &http.Client{Transport: &bidehttp.Transport{Base: replyWith{}, Gate: g}}
	for i := range 10_000 {
		get(t.Context(), client, "http://"+strconv.Itoa(i)+".test/")
	}
	atMost(t, "keys kept", len(g.Snapshot()), 1024)
}

func TestOpenGateAllocatesNothing(t *testing.T) {
	retrier := bide.Retrier[int]{Gate: new(gate.Gate), Key: "items"}
	allocs := testing.AllocsPerRun(100, func() {
		if _, err := retrier.Do(context.Background(), func(context.Context) (int, error) { return 1, nil }); err != nil {
			t.Fatal(err)
		}
	})
	atMost(t, "allocations", allocs, 0)
}
