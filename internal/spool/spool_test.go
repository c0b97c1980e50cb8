package spool_test

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/bide-go/bide/internal/spool"
)

func TestABufferReadsBackWhatWasWrittenHoweverItIsSplit(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("TMPDIR", dir)
	noise := rand.NewChaCha8([32]byte{})
	dice := rand.New(noise)
	for round := range 50 {
		unit := []int{1, 1, 1, 1, 1 << 10}[round%5] // the largest pieces span blocks
		b := &spool.Buffer{Memory: int64(dice.IntN(200 * unit))}
		var want []byte
		for range dice.IntN(8) {
			piece := make([]byte, dice.IntN(60*unit))
			noise.Read(piece) //nolint:errcheck // It never fails.
			if _, err := b.Write(piece); err != nil {
				t.Fatal(err)
			}
			want = append(want, piece...)
			b.Trim()
		}
		if err := iotest.TestReader(b.Reader(), want); err != nil {
			t.Fatal(err)
		}
		var got bytes.Buffer
		if _, err := b.WriteTo(&got); err != nil || !bytes.Equal(got.Bytes(), want) {
			t.Fatalf("WriteTo gave %x and %v, want %x", &got, err, want)
		}
		if n, err := b.ReadAt(make([]byte, 1), b.Size()); n != 0 || !errors.Is(err, io.EOF) {
			t.Fatalf("a read at the end gave %d, %v", n, err)
		}
		b.Close()
		if _, err := b.ReadAt(make([]byte, 1), 0); !errors.Is(err, fs.ErrClosed) {
			t.Fatalf("a read after Close gave %v", err)
		}
	}
	if left, _ := os.ReadDir(dir); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

func TestABufferThatFailsKeepsItsStartAndTakesNoMore(t *testing.T) {
	noDisk := func() (spool.File, error) { return nil, fs.ErrPermission }
	for want, b := range map[error]*spool.Buffer{
		spool.ErrFull:    {Memory: 4, Limit: 4, Create: noDisk},
		fs.ErrPermission: {Memory: 4, Create: noDisk},
	} {
		for _, piece := range []string{"abc", "de", "f"} {
			io.WriteString(b, piece) //nolint:errcheck // Err has it.
		}
		var got strings.Builder
		if _, err := b.WriteTo(&got); err != nil || got.String() != "abc" || !errors.Is(b.Err(), want) {
			t.Errorf("it has %q and %v, want abc and %v", &got, b.Err(), want)
		}
	}
}
