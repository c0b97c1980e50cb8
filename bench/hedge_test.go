package main

import "testing"

func TestHedgingCutsTheTailAsFarAsFailsafeDoes(t *testing.T) {
	t.Parallel()
	ours, theirs := runTail(t, bideHedge, fewSlow), runTail(t, failsafeHedge, fewSlow)
	if theirs.p99 != hedgeAfter+latency || ours.p99 > theirs.p99 || ours.extra > 6 {
		t.Errorf("p99 is %v for %.1f%% more requests, and failsafe-go's is %v", ours.p99, ours.extra, theirs.p99)
	}
}

func TestHedgingDoesNotDoubleASlowServersLoad(t *testing.T) {
	t.Parallel()
	if got := runTail(t, bideHedge, allSlow); got.extra > 15 {
		t.Errorf("hedges added %.1f%%", got.extra)
	}
}
