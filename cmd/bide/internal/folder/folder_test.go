package folder

import (
	"bufio"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"

	"github.com/bide-go/bide/internal/store"
	"github.com/bide-go/bide/internal/testkit/storetest"
)

// writerVariable makes the test's binary take turns in the folder that it names, until it is killed.
const writerVariable = "FOLDER_TEST_WRITER"

func TestMain(m *testing.M) {
	path := os.Getenv(writerVariable)
	if path == "" {
		os.Exit(m.Run())
	}
	s := Open(path)
	for range 1_000_000 {
		_, err := s.Sync(context.Background(), &hourly)
		fmt.Println(err)
	}
}

var hourly = store.Request{Turns: []store.Turn{{Name: "t", Count: 1, Gap: time.Hour, Within: store.MaxTime}}}

func open(tb testing.TB, path string) *Store {
	s := Open(path)
	tb.Cleanup(func() { s.Close() })
	return s
}

func must(tb testing.TB, err error) {
	tb.Helper()
	if err != nil {
		tb.Fatal(err)
	}
}

func mustSync(tb testing.TB, s *Store, r store.Request) *store.Reply {
	tb.Helper()
	reply, err := s.Sync(tb.Context(), &r)
	must(tb, err)
	return reply
}

// step makes a key's file seem to have been written d earlier.
func step(t *testing.T, s *Store, key store.Key, d time.Duration) {
	cells, err := load(s.file(key))
	must(t, err)
	if cells.At == 0 {
		return
	}
	cells.At -= int64(d)
	data, err := json.Marshal(cells)
	must(t, err)
	must(t, os.WriteFile(s.file(key), data, 0o600))
}

func subject(t *testing.T) storetest.Subject {
	s := open(t, t.TempDir())
	return storetest.Subject{
		Open:      func() store.Store { return open(t, s.path) },
		Step:      func(key store.Key, d time.Duration) { step(t, s, key, d) },
		Overwrite: func(key store.Key, value string) { must(t, os.WriteFile(s.file(key), []byte(value), 0o600)) },
		Freeze: func() func() {
			lock := flock.New(filepath.Join(s.path, lockName))
			must(t, lock.Lock())
			return func() { lock.Close() }
		},
	}
}

func TestItKeepsTheContract(t *testing.T) {
	t.Parallel()
	storetest.Conform(t, subject(t))
}

func TestAKilledWriterLeavesNoDamageAndNoLock(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	var taken time.Duration
	for round := range 10 {
		writer := exec.Command(os.Args[0])
		writer.Env = append(os.Environ(), writerVariable+"="+s.path)
		output, err := writer.StdoutPipe()
		must(t, err)
		must(t, writer.Start())
		lines := bufio.NewScanner(output)
		for i := 0; i <= round && lines.Scan() && lines.Text() == "<nil>"; i++ {
			taken += time.Hour
		}
		must(t, writer.Process.Kill())
		_ = writer.Wait()

		taken += time.Hour
		reply := mustSync(t, s, hourly)
		if reply.Damage != nil || reply.Turns[0].Wait.Round(time.Hour)+time.Hour < taken || taken < 2*time.Hour {
			t.Fatalf("after %v of turns: %+v", taken, reply)
		}
	}
}

func TestItIsPrivateAndMadeOnlyByAWrite(t *testing.T) {
	cache := filepath.Join(t.TempDir(), "cache")
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, cache)
	}
	s := OpenDefault()
	defer s.Close()
	mustSync(t, s, store.Request{First: true})
	if _, err := os.Stat(cache); err == nil {
		t.Error("a read made the folder")
	}
	mustSync(t, s, hourly)
	for _, path := range []string{s.path, s.file(store.Key{})} {
		info, err := os.Stat(path)
		must(t, err)
		if !strings.HasPrefix(path, cache) || info.Mode().Perm()&0o077 != 0 && runtime.GOOS != "windows" {
			t.Errorf("%s has the mode %v", path, info.Mode())
		}
	}
}

func TestAFolderOutOfReachIsEmptyAndRefusesWrites(t *testing.T) {
	for _, name := range []string{"XDG_CACHE_HOME", "HOME", "LocalAppData"} {
		t.Setenv(name, "")
	}
	for _, s := range []*Store{OpenDefault(), open(t, filepath.Join(os.Args[0], "under a file"))} {
		if reply := mustSync(t, s, store.Request{First: true}); len(reply.Facts) > 0 || reply.Damage != nil {
			t.Errorf("%q has %+v", s.path, reply)
		}
		if _, err := s.Sync(t.Context(), &hourly); err == nil {
			t.Errorf("%q took a write", s.path)
		}
	}
}

func TestAWriteThatFailsLeavesTheLastState(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	mustSync(t, s, hourly)
	obstacle := s.file(store.Key{}) + draftSuffix
	must(t, os.MkdirAll(filepath.Join(obstacle, "full"), 0o700))
	if _, err := s.Sync(t.Context(), &hourly); err == nil {
		t.Error("the write succeeded")
	}
	must(t, os.RemoveAll(obstacle))
	if wait := mustSync(t, s, hourly).Turns[0].Wait; wait.Round(time.Hour) != time.Hour {
		t.Errorf("the next slot is in %v, want an hour", wait)
	}
}

func TestADraftStandsForAFileThatAKilledWriterRemoved(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	mustSync(t, s, store.Request{Puts: []store.Fact{{Name: "hold", Keep: time.Hour}}})
	file := s.file(store.Key{})
	must(t, os.Rename(file, file+draftSuffix))
	for _, r := range []store.Request{{}, hourly, {}} {
		if reply := mustSync(t, s, r); len(reply.Facts) != 1 {
			t.Errorf("%+v gave %+v", r, reply)
		}
	}
}

func TestASweepDeletesOnlyWhatHasExpired(t *testing.T) {
	t.Parallel()
	s := open(t, t.TempDir())
	expired, live := store.Key{1}, store.Key{2}
	for _, key := range []store.Key{expired, live} {
		mustSync(t, s, store.Request{Key: key, Turns: hourly.Turns})
	}
	step(t, s, expired, 2*time.Hour)
	notes := filepath.Join(s.path, "notes.json")
	must(t, os.WriteFile(notes, nil, 0o600))
	must(t, s.Close())
	for _, file := range []string{s.file(expired), s.file(live), notes, filepath.Join(s.path, lockName)} {
		must(t, os.Chtimes(file, time.Time{}, time.Now().Add(-time.Hour)))
	}

	mustSync(t, open(t, s.path), store.Request{First: true})
	for deadline := time.Now().Add(time.Minute); ; time.Sleep(time.Millisecond) {
		keys, err := s.Keys(t.Context())
		if len(keys) == 1 && keys[0] == live {
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the keys are %x, %v", keys, err)
		}
	}
	_, err := os.Stat(notes)
	must(t, err)
}

func BenchmarkSync(b *testing.B) {
	for name, r := range map[string]store.Request{"no limit": {Key: store.Key{1}, First: true}, "read": {}, "write": hourly} {
		b.Run(name, func(b *testing.B) {
			s := open(b, b.TempDir())
			mustSync(b, s, hourly)
			for b.Loop() {
				mustSync(b, s, r)
			}
		})
	}
}

func TestGatesShareIt(t *testing.T) {
	t.Parallel()
	storetest.Run(t, func(t *testing.T) store.Store { return open(t, t.TempDir()) })
}
