// Package cache keeps entries in a folder of bounded size, which several processes
// may use at once.
//
// An entry is one file. It is written under another name and renamed when whole,
// and it carries checksums, so whatever a crash or a bad copy leaves is a miss.
// There is no index: opening the folder reads no entry, and a look-up opens one file.
//
//	v1/3f/3f…-9a…      an entry, named by its key
//	v1/usage           the bytes in all entries, and when they were last counted
//	v1/writing/ID/     the unfinished entries of one process
//	v1/writing/ID.lock held for as long as that process lives
//	v1/fetching/9a….lock held by the process that is fetching an entry
package cache

import (
	"context"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/gofrs/flock"
)

// layout names the subfolder. Entries of every format lie in it under names of their
// own, so that old and new programs keep one limit, and a write through either drops all.
const layout = "v1"

const (
	writingFolder = "writing"
	lockSuffix    = ".lock"
)

// A Key names an entry. The entries of one Group can be removed together, and so can
// those of one Holder within it.
type Key struct {
	Group  [16]byte
	Holder [4]byte
	Name   [16]byte
	// Seal, if not nil, encrypts the head and the body. It must follow from the same
	// facts as Name, since nothing tells a wrong one.
	Seal *[32]byte
}

func (k Key) folder() string { return hex.EncodeToString(k.Group[:1]) }

func (k Key) groupPrefix() string { return hex.EncodeToString(k.Group[:]) + "-" }

func (k Key) holderPrefix() string { return k.groupPrefix() + hex.EncodeToString(k.Holder[:]) + "-" }

func (k Key) path() string {
	return k.folder() + "/" + k.holderPrefix() + hex.EncodeToString(k.Name[:])
}

// A Dir is an open cache folder. It is safe for concurrent use.
type Dir struct {
	path     string
	opened   atomic.Pointer[os.Root] // changes if the folder is deleted
	limit    int64
	report   func(error)
	writing  string // this process's folder
	claiming sync.Mutex
	alive    *flock.Flock // guarded by claiming
	files    atomic.Int64 // numbers the files in writing

	unbooked atomic.Int64 // bytes that the usage file does not know of yet
	booked   atomic.Int64 // what the usage file last said
	wrote    atomic.Int64 // when this process last added an entry, in Unix nanoseconds
	changed  chan struct{}
	stop     context.CancelFunc
	upkeep   sync.WaitGroup
}

// Open opens the cache in dir, which it creates if need be, and keeps it to limit
// bytes. Faults that only cost an entry, such as a full disk, go to report.
func Open(dir string, limit int64, report func(error)) (*Dir, error) {
	d := &Dir{
		path: filepath.Join(dir, layout), limit: limit, report: report,
		writing: path.Join(writingFolder, rand.Text()), changed: make(chan struct{}, 1),
	}
	d.alive = d.lock(d.writing)
	err := d.claim()
	if d.root() == nil {
		return nil, err
	}
	// On a disk that is too full for a claim, the entries can still be read.
	_ = d.fault(err)
	if errors.Is(err, fs.ErrPermission) {
		d.alive.Close()
		d.root().Close()
		return nil, err
	}
	var ctx context.Context
	ctx, d.stop = context.WithCancel(context.Background())
	d.upkeep.Go(func() { d.keepUp(ctx) })
	return d, nil
}

func (d *Dir) root() *os.Root { return d.opened.Load() }

// claim makes and locks this process's folder, unless it is there. It is needed again
// after someone has emptied the cache by deleting it.
func (d *Dir) claim() error {
	d.claiming.Lock()
	defer d.claiming.Unlock()
	if _, err := os.Stat(filepath.Join(d.path, d.writing)); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Join(d.path, writingFolder), 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(d.path)
	if err != nil {
		return err
	}
	d.opened.Store(root) // the old one may be in use, so the garbage collector closes it
	d.alive.Close()
	if err := d.alive.Lock(); err != nil {
		return err
	}
	return root.Mkdir(d.writing, 0o700)
}

// lock returns the lock that guards the named file or folder.
func (d *Dir) lock(name string) *flock.Flock {
	return flock.New(filepath.Join(d.path, name+lockSuffix))
}

// unlock lets go of the lock that guards name, and removes its file.
func (d *Dir) unlock(name string, lock *flock.Flock) {
	err := d.root().Remove(name + lockSuffix)
	lock.Close()
	if err != nil {
		_ = d.root().Remove(name + lockSuffix) // Windows removes no file that is locked
	}
}

// Close brings the folder within its limit, and drops the unfinished entries.
func (d *Dir) Close() {
	d.stop()
	d.upkeep.Wait()
	d.claiming.Lock()
	defer d.claiming.Unlock()
	_ = d.fault(d.root().RemoveAll(d.writing))
	d.unlock(d.writing, d.alive)
	d.root().Close()
}

// Remove removes an entry, if it is there.
func (d *Dir) Remove(k Key) { d.remove(k.path()) }

// RemoveGroup removes the entries of k's group, and returns how many there were.
func (d *Dir) RemoveGroup(k Key) int {
	return d.removeWithin(k, func(string) bool { return true })
}

// RemoveHolder removes the entries of k's group that are k's holder's, or may be.
func (d *Dir) RemoveHolder(k Key) {
	prefix := k.holderPrefix()
	d.removeWithin(k, func(name string) bool { return strings.HasPrefix(name, prefix) || isOldName(name) })
}

func (d *Dir) removeWithin(k Key, match func(name string) bool) (removed int) {
	folder, err := d.root().Open(k.folder())
	if err != nil {
		return 0
	}
	defer folder.Close()
	names, err := folder.Readdirnames(0)
	_ = d.fault(err)
	prefix := k.groupPrefix()
	for _, name := range names {
		if strings.HasPrefix(name, prefix) && match(name) {
			d.remove(path.Join(k.folder(), name))
			removed++
		}
	}
	return removed
}

func (d *Dir) remove(name string) {
	size := d.weightOf(name)
	if size == 0 {
		return
	}
	if err := d.fault(d.root().Remove(name)); err == nil {
		d.book(-size)
	}
}

// fault reports err and returns it. A missing file is no fault, as any process may
// remove any entry.
func (d *Dir) fault(err error) error {
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		d.report(err)
	}
	return err
}
