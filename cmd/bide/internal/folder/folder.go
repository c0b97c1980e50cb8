// Package folder is the store through which the commands on one machine wait together.
//
// Each key is a file, which is replaced whole. So a reader needs no lock, and a writer that is
// killed or finds the disk full leaves the last state. Writers take one lock, which the system
// frees when its holder dies.
package folder

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/gofrs/flock"

	"github.com/bide-go/bide/internal/store"
)

const (
	lockName = "v3.lock"
	keyName  = "v3-%x.json"
)

// A Store is a [store.Store] in a folder, which it makes at its first write. It is safe for
// concurrent use.
type Store struct {
	path    string
	noPath  error         // why path is empty
	writing chan struct{} // holds a value while this process has or seeks the lock

	sweepMu   sync.Mutex
	stopSweep func() // nil if no sweep has begun
	sweptAt   time.Time
}

// Open returns the store in the folder at path. It touches no file.
func Open(path string) *Store {
	return &Store{path: path, writing: make(chan struct{}, 1)}
}

// OpenDefault returns the user's own store. For a user with no home it is empty and takes no write.
func OpenDefault() *Store {
	cache, err := os.UserCacheDir()
	if err != nil {
		return &Store{noPath: err}
	}
	return Open(filepath.Join(cache, "bide-gate"))
}

// Sync implements [store.Store].
func (s *Store) Sync(ctx context.Context, r *store.Request) (*store.Reply, error) {
	if s.noPath != nil && r.Writes() {
		return nil, fmt.Errorf("no folder to share through: %w", s.noPath)
	}
	if s.noPath != nil {
		return new(store.Reply), nil
	}
	s.sweepIfDue()

	// A context cannot end a call to a file system that hangs.
	var reply *store.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = s.sync(ctx, r)
		done <- err
	}()
	select {
	case err := <-done:
		return reply, err
	case <-ctx.Done():
		return nil, s.late(ctx)
	}
}

func (s *Store) late(ctx context.Context) error {
	return fmt.Errorf("%s is locked or slow: %w", s.path, ctx.Err())
}

func (s *Store) sync(ctx context.Context, r *store.Request) (*store.Reply, error) {
	if r.Writes() {
		return s.update(ctx, r)
	}
	// A folder that is out of reach is worth a word only when there is something to share.
	cells, err := load(s.file(r.Key))
	now := time.Now()
	clockWentBack := cells.At > now.UnixNano()
	if errors.Is(err, errDamaged) || clockWentBack {
		return s.update(ctx, r)
	}
	return cells.Apply(now, r), nil
}

func (s *Store) file(key store.Key) string { return filepath.Join(s.path, fmt.Sprintf(keyName, key)) }

// update applies a request under the lock.
func (s *Store) update(ctx context.Context, r *store.Request) (*store.Reply, error) {
	unlock, err := s.lock(ctx)
	if err != nil {
		return nil, err
	}
	defer unlock()

	file := s.file(r.Key)
	cells, damage := load(file)
	if damage != nil && !errors.Is(damage, errDamaged) {
		return nil, damage
	}
	reply := cells.Apply(time.Now(), r)
	reply.Damage = damage
	if err := save(file, cells); err != nil {
		return nil, err
	}
	return reply, nil
}

// lock may outlast ctx, in one goroutine at a time. To poll for the lock would take the
// processor from its holder, just when the machine is busiest.
func (s *Store) lock(ctx context.Context) (unlock func(), err error) {
	select {
	case s.writing <- struct{}{}:
	case <-ctx.Done():
		return nil, s.late(ctx)
	}
	lock := flock.New(filepath.Join(s.path, lockName))
	unlock = func() {
		lock.Close()
		<-s.writing
	}
	err = os.MkdirAll(s.path, 0o700)
	if err == nil {
		err = lock.Lock()
	}
	if ctx.Err() != nil {
		err = s.late(ctx)
	}
	if err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}
