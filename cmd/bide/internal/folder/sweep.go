package folder

import (
	"context"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/bide-go/bide/internal/store"
)

const (
	// sweepGap is how often expired files are looked for. The lock file's date is the last time.
	sweepGap = time.Minute
	// closeGrace is how long Close waits for a sweep to stop.
	closeGrace = 100 * time.Millisecond
)

// Keys lists the keys that have a file. Other files in the folder are not the store's.
func (s *Store) Keys(context.Context) ([]store.Key, error) {
	entries, err := os.ReadDir(s.path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	keyFile := regexp.MustCompile(`^v3-([0-9a-f]{32})\.json(?:\.draft)?$`)
	var keys []store.Key
	for _, entry := range entries {
		match := keyFile.FindStringSubmatch(entry.Name())
		if match != nil {
			key, _ := hex.DecodeString(match[1])
			keys = append(keys, store.Key(key))
		}
	}
	return slices.Compact(keys), err
}

// sweepIfDue sweeps in the background, so that no call waits for it.
func (s *Store) sweepIfDue() {
	s.sweepMu.Lock()
	defer s.sweepMu.Unlock()
	if time.Since(s.sweptAt) < sweepGap {
		return
	}
	s.sweptAt = time.Now()
	ctx, cancel := context.WithTimeout(context.Background(), sweepGap)
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer cancel()
		s.sweep(ctx)
	}()
	s.stopSweep = func() {
		cancel()
		select {
		case <-done:
		case <-time.After(closeGrace):
		}
	}
}

// sweep deletes the expired files, unless some process has lately. If it is cut short, the
// next process goes on with it.
func (s *Store) sweep(ctx context.Context) {
	lock := filepath.Join(s.path, lockName)
	info, err := os.Stat(lock)
	if err != nil || time.Since(info.ModTime()).Abs() < sweepGap {
		return
	}
	keys, _ := s.Keys(ctx)
	for _, key := range keys {
		info, err := os.Lstat(s.file(key))
		if err != nil || info.ModTime().Before(time.Now()) {
			_, _ = s.update(ctx, &store.Request{Key: key}) // which deletes a file with nothing left
		}
		if ctx.Err() != nil {
			return
		}
	}
	_ = os.Chtimes(lock, time.Time{}, time.Now())
}

// Close stops the work in the background.
func (s *Store) Close() error {
	s.sweepMu.Lock()
	defer s.sweepMu.Unlock()
	if s.stopSweep != nil {
		s.stopSweep()
	}
	return nil
}
