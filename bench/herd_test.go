package main

import (
	"encoding/xml"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func TestHerdFiguresAgreeWithArithmetic(t *testing.T) {
	t.Parallel()
	// Callers that wake together get in 20 a round, so round n has 200 − 20n requests.
	known := map[entry][2]int{
		{libRetryable, "defaults"}:      {100, 800},
		{libRetryable, persistent.name}: {200, 1100},
		{libSethvargo, "Fibonacci"}:     {120, 900},
		{libBide, toldTheRate}:          {200, 200},
	}
	contenders := slices.DeleteFunc(herdContenders(), func(c contender) bool {
		_, ok := known[c.entry]
		return !ok && c.entry != entry{libBide, "defaults"}
	})
	synctest.Test(t, func(t *testing.T) {
		herds := runHerds(t.Context(), inMemory, dialects[:1], contenders)
		for e, want := range known {
			h := herdOf(herds[0], e)
			if got := [2]int{h.completed, len(h.requests)}; got != want {
				t.Errorf("%v: completed and requests are %v, want %v", e, got, want)
			}
		}
		if h := herdOf(herds[0], entry{libSethvargo, "Fibonacci"}); h.abandoned == 0 || !strings.HasPrefix(h.time(), "over") {
			t.Errorf("a herd that outlasts patience has %d abandoned, and the time %q", h.abandoned, h.time())
		}
		if h := herdOf(herds[0], entry{libBide, "defaults"}); h.completed != herdCallers {
			t.Errorf("bide completed %d calls", h.completed)
		}

		var svg struct {
			Title string `xml:"title"`
		}
		if err := xml.Unmarshal([]byte(herdReport(herds).picture), &svg); err != nil || !strings.Contains(svg.Title, "100 calls completed with 800 requests") {
			t.Errorf("the picture's title is %q; error %v", svg.Title, err)
		}
	})
}

func TestBarsCountEachSecondFromTheFirstRequest(t *testing.T) {
	start := time.Unix(100, 900e6)
	h := herd{requests: []bidetest.Verdict{
		{Time: start, Accepted: true},
		{Time: start.Add(999 * time.Millisecond)},
		{Time: start.Add(2 * time.Second), Accepted: true},
	}}
	if got, want := h.bars(), []bar{{1, 1}, {0, 0}, {1, 0}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
