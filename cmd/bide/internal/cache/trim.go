package cache

import (
	"context"
	"fmt"
	"io/fs"
	"path"
	"strings"
	"time"
)

const (
	usageFile = "usage"

	// pageSize is the unit in which most file systems store a file.
	pageSize = 4 << 10

	// recountAfter bounds how long the usage file can be wrong, as it is when
	// someone has copied entries in.
	recountAfter = 24 * time.Hour

	// lockTimeout bounds the wait for a process that holds the usage file and has
	// been stopped. The change is booked at the next try.
	lockTimeout = 5 * time.Second

	// bookEvery spares a run of small entries a write of the usage file each.
	bookEvery = 100 * time.Millisecond
)

// weight is the room that a file takes on disk.
func weight(size int64) int64 { return max(size+pageSize-1, pageSize) / pageSize * pageSize }

// weightOf is 0 for a file that is not there.
func (d *Dir) weightOf(name string) int64 {
	info, err := d.root().Lstat(name)
	if err != nil {
		return 0
	}
	return weight(info.Size())
}

// Size returns the bytes in all entries, as far as this process knows.
func (d *Dir) Size() int64 { return max(d.booked.Load()+d.unbooked.Load(), 0) }

// book notes a change of size, and leaves the locking and counting to keepUp.
func (d *Dir) book(change int64) {
	d.unbooked.Add(change)
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

func (d *Dir) keepUp(ctx context.Context) {
	d.settle(d.sweep()) // a process that was killed may have left changes unbooked
	for ctx.Err() == nil {
		select {
		case <-d.changed:
		case <-ctx.Done():
		}
		if d.Size() <= d.limit {
			select {
			case <-time.After(bookEvery):
			case <-ctx.Done():
			}
		}
		d.settle(false)
	}
	d.settle(false)
}

// sweep drops what dead processes have left, and reports whether it found unfinished entries.
func (d *Dir) sweep() (found bool) {
	leases, _ := fs.Glob(d.root().FS(), fetchingFolder+"/*"+lockSuffix) // the pattern is valid
	for _, file := range leases {
		d.dropIfDead(strings.TrimSuffix(file, lockSuffix))
	}
	files, _ := fs.ReadDir(d.root().FS(), writingFolder) // if it is gone, so are they
	for _, file := range files {
		// A process makes its folder only once it holds the lock.
		if name := path.Join(writingFolder, file.Name()); file.IsDir() && name != d.writing {
			found = d.dropIfDead(name) || found
		}
	}
	return found
}

func (d *Dir) dropIfDead(name string) bool {
	lock := d.lock(name)
	dead, _ := lock.TryLock()
	if dead {
		_ = d.fault(d.root().RemoveAll(name))
		d.unlock(name, lock)
	}
	return dead
}

// settle books this process's changes in the usage file. It counts the entries only
// if they are over the limit, or the file cannot be trusted.
func (d *Dir) settle(recount bool) {
	size, _, trusted := d.readUsage()
	if trusted && !recount && d.unbooked.Load() == 0 && size <= d.limit {
		d.booked.Store(size)
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), lockTimeout)
	defer cancel()
	lock := d.lock(usageFile)
	if _, err := lock.TryLockContext(ctx, lockPoll); err != nil {
		_ = d.fault(fmt.Errorf("locking %s: %w", usageFile, err))
		return
	}
	defer lock.Close()

	size, counted, trusted := d.readUsage()
	size += d.unbooked.Swap(0)
	d.booked.Store(size)
	if recount || !trusted || size < 0 || size > d.limit || time.Since(counted).Abs() > recountAfter {
		size, counted = d.trim(), time.Now()
		d.booked.Store(size)
	}
	_ = d.fault(d.root().WriteFile(usageFile, fmt.Appendf(nil, "%d %d\n", size, counted.Unix()), 0o600))
}

// readUsage does not trust a file that was cut short, as it lacks its last byte.
func (d *Dir) readUsage() (size int64, counted time.Time, trusted bool) {
	text, _ := d.root().ReadFile(usageFile)
	var unix int64
	_, err := fmt.Sscanf(string(text), "%d %d", &size, &unix)
	return size, time.Unix(unix, 0), err == nil && strings.HasSuffix(string(text), "\n")
}

// trim counts the entries. If they are over the limit, it drops the least recently
// used until a tenth is free, so that a count is rare. It returns what is left.
func (d *Dir) trim() (size int64) {
	files := d.Files()
	for _, f := range files {
		size += f.Size
	}
	if size <= d.limit {
		return size
	}
	for i, f := range files {
		if size <= d.limit-d.limit/10 || size <= d.limit && i == len(files)-1 {
			break
		}
		if err := d.fault(d.root().RemoveAll(f.name)); err == nil {
			size -= f.Size
		}
	}
	return size
}
