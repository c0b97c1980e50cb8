package spool_test

import (
	"errors"
	"io"
	"strings"
	"testing"

	"github.com/bide-go/bide/internal/spool"
)

func TestOnlyTheLatestReaderTakesAStreamOver(t *testing.T) {
	const stream, limit = "0123456789", 4
	tape := spool.NewTape(io.NopCloser(strings.NewReader(stream)))
	earlier, _ := tape.Open(limit)
	later, _ := tape.Open(limit)
	if got, err := io.ReadAll(earlier); string(got) != stream[:limit+1] || !errors.Is(err, spool.ErrTaken) {
		t.Errorf("the earlier reader got %q, %v", got, err)
	}
	if got, err := io.ReadAll(later); string(got) != stream || err != nil {
		t.Errorf("the later reader got %q, %v", got, err)
	}
	if _, err := tape.Open(limit); !errors.Is(err, spool.ErrTaken) || tape.Whole() != nil {
		t.Errorf("got %v and %q after the stream was taken", err, tape.Whole())
	}
}
