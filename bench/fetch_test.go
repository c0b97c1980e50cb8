package main

import (
	"strings"
	"testing"
)

func TestCurlAndFetchBothFinishEachJob(t *testing.T) {
	t.Parallel()
	rows := raceCurl(t, 20, 1)
	if text := table(1, rows); len(rows) != 5 || strings.Contains(text, "| 0.0 ms") {
		t.Errorf("want four jobs with their times, got:\n%s", text)
	}
}
