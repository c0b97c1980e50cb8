package main

import "testing"

func TestCurlAndFetchBothFinishEachJob(t *testing.T) {
	t.Parallel()
	laps := race{urls: 20, rounds: 1}.run(t.Context(), t)
	if len(laps) != 4 {
		t.Fatalf("%d jobs were timed", len(laps))
	}
	for _, l := range laps {
		if l.curl.wall <= 0 || l.bide.wall <= 0 {
			t.Errorf("a time is missing: %+v", l)
		}
	}
}
