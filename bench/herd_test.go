package main

import (
	"strings"
	"testing"
	"testing/synctest"
)

func TestHerdFiguresAgreeWithArithmetic(t *testing.T) {
	t.Parallel()
	// Callers that wake together get in 20 a round, so round n has 200 − 20n requests.
	known := map[string]string{"go-retryablehttp": "100/800/", "go-retryablehttp (20 attempts)": "200/1100/", "bide (told the rate)": "200/200/"}
	synctest.Test(t, func(t *testing.T) {
		for _, row := range runHerds(inMemory)[1:] {
			if !strings.HasPrefix(row[1], known[row[0]]) {
				t.Errorf("%v: want %s first", row, known[row[0]])
			}
			delete(known, row[0])
			for _, cell := range row[1:] {
				if strings.HasPrefix(row[0], "bide") && !strings.HasPrefix(cell, "200/") {
					t.Errorf("%v: want every call completed", row)
				}
			}
		}
	})
	if len(known) > 0 {
		t.Errorf("no rows for %v", known)
	}
}
