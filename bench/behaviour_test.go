package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

// The page's findings come from sockets and real time, and these from memory and virtual time.
func TestThePageHoldsTodaysBehaviours(t *testing.T) {
	t.Parallel()
	text, err := os.ReadFile(filepath.Join(docsDir, "benchmarks.md"))
	if err != nil {
		t.Fatal(err)
	}
	synctest.Test(t, func(t *testing.T) {
		// A bubble starts in 2000, when a Unix time was small enough to pass for a delay.
		time.Sleep(25 * 365 * 24 * time.Hour)
		for _, row := range probeAll(inMemory) {
			if line := "| " + strings.Join(row, " | ") + " |"; !strings.Contains(string(text), line) {
				t.Errorf("docs/benchmarks.md lacks %s\nIf that is right, run: go run -C bench . -write behaviour", line)
			}
		}
	})
}
