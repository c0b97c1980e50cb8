package cache

import (
	"context"
	"encoding/hex"
	"os"
	"path"
	"time"

	"github.com/gofrs/flock"
)

const (
	fetchingFolder = "fetching"

	// The holder of a lease shows each beatEvery that its fetch makes progress. Without that for
	// lapseAfter, the others fetch for themselves.
	beatEvery  = 200 * time.Millisecond
	lapseAfter = 3 * time.Second

	// lockPoll trades a waiter's delay for its calls to the kernel.
	lockPoll = 20 * time.Millisecond
)

// Lease lets one process fetch k's entry while the others wait. It returns once this one
// has the lease, or the holder has finished or stalled, or ctx has ended. The
// caller then looks for the entry, fetches it if need be, and calls release. It is
// waited for only while progressing reports true.
func (d *Dir) Lease(ctx context.Context, k Key, progressing func() bool) (release func()) {
	name := path.Join(fetchingFolder, hex.EncodeToString(k.Group[:8])+hex.EncodeToString(k.Name[:8]))
	lock := d.lock(name)
	var held bool
	makeFolder := func() error { return d.root().MkdirAll(fetchingFolder, 0o700) }
	err := inFolder(makeFolder, func() (err error) {
		held, err = lock.TryLock()
		return err
	})
	if err == nil && !held {
		held = d.awaitLease(ctx, name+lockSuffix, lock)
	}
	if !held {
		return func() {} // at worst the file is fetched twice
	}
	d.touch(name + lockSuffix)
	released := make(chan struct{})
	go d.beat(name+lockSuffix, progressing, released)
	return func() {
		close(released)
		d.unlock(name, lock)
	}
}

// awaitLease waits for the present holder alone, lest a reply that is never stored be
// fetched by each process in turn. It reports true if that one died and left us the lock.
func (d *Dir) awaitLease(ctx context.Context, file string, lock *flock.Flock) bool {
	// A holder removes its file. While this is open, no later one can pass for it.
	present, err := d.root().Open(file)
	if err != nil {
		return false
	}
	defer present.Close()
	first, err := present.Stat()
	if err != nil {
		return false
	}
	for {
		select {
		case <-ctx.Done():
			return false
		case <-time.After(lockPoll):
		}
		now, err := d.root().Stat(file)
		if err != nil || !os.SameFile(first, now) || time.Since(now.ModTime()).Abs() > lapseAfter {
			return false
		}
		held, _ := lock.TryLock()
		if held {
			return true
		}
	}
}

func (d *Dir) beat(file string, progressing func() bool, released <-chan struct{}) {
	ticker := time.NewTicker(beatEvery)
	defer ticker.Stop()
	for {
		select {
		case <-released:
			return
		case <-ticker.C:
			if progressing() {
				d.touch(file)
			}
		}
	}
}
