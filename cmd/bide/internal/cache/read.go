package cache

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

const (
	// A look-up reads a file of up to blockSize whole. One of up to smallFile gets
	// memory of its own, so that many look-ups at once hold little.
	smallFile = 8 << 10

	// A use is written down if an entry was added since the last, or after touchAfter.
	// That keeps the order of eviction, and spares a run of hits a write each.
	touchAfter = time.Minute
)

var buffers = sync.Pool{New: func() any { return new([blockSize]byte) }}

var errReplaced = errors.New("the entry has been replaced")

// An Entry is what a look-up found. It holds no file open, and is safe for concurrent use.
type Entry struct {
	// Head is what was given to [Writer.Commit].
	Head []byte

	preamble
	dir   *Dir
	name  string
	label string
	seal  seal
	sums  []byte
	// start is the file's preamble, which tells it from one that has replaced it.
	start  []byte
	bodyAt int64
	// whole is set if the look-up has read the body, until the first Open takes it.
	whole atomic.Pointer[Body]
}

// Get returns nil if there is no entry, or its head is damaged.
func (d *Dir) Get(k Key) *Entry {
	e := &Entry{dir: d, name: k.path(), seal: sealOf(k)}
	file, err := d.open(e.name, os.O_RDONLY)
	if err != nil {
		return nil
	}
	defer file.Close()
	used, err := e.read(file)
	if err != nil {
		used, err = e.read(file) // the first read may have met a renewal
	}
	if err != nil {
		_ = d.discard(e.name, err)
		return nil
	}
	if used.UnixNano() < d.wrote.Load() || time.Since(used).Abs() > touchAfter {
		d.touch(e.name)
	}
	return e
}

func (d *Dir) touch(name string) {
	now := time.Now()
	_ = d.root().Chtimes(name, now, now) // at worst the file passes for idle
}

func (d *Dir) open(name string, flag int) (*os.File, error) {
	open := d.root().OpenFile
	if flag == os.O_RDONLY {
		// The root would open each folder on the way, at a tenth of a hit's cost. A link
		// that leads elsewhere finds nothing that passes for the entry.
		open, name = os.OpenFile, d.path+"/"+name
	}
	// O_NONBLOCK changes nothing for a file, but saves the calls with which os would set it.
	file, err := open(name, flag|syscall.O_NONBLOCK, 0)
	return file, d.fault(err)
}

// read fills e from its file, and returns when that was last used.
func (e *Entry) read(file *os.File) (used time.Time, err error) {
	info, err := file.Stat()
	if err != nil {
		return used, err
	}
	size, body := info.Size(), &Body{entry: e}
	var start, end []byte
	switch {
	case size <= smallFile:
		start = make([]byte, size)
	case size <= blockSize:
		body.buffer = buffers.Get().(*[blockSize]byte)
		start = body.buffer[:size]
	default:
		start = make([]byte, preambleSize)
	}
	if _, err := file.ReadAt(start, 0); err != nil {
		return used, err
	}
	if e.preamble, err = decodePreamble(start, size); err != nil {
		return used, err
	}
	if size <= blockSize {
		body.unread, end = start[preambleSize:e.sumsAt()], start[e.sumsAt():]
		e.whole.Store(body)
	} else {
		end = make([]byte, min(size, e.tailAt()+maxTail)-e.sumsAt())
		if _, err := file.ReadAt(end, e.sumsAt()); err != nil {
			return used, err
		}
	}
	tailAt := e.tailAt() - e.sumsAt()
	e.sums, e.start, e.bodyAt = bytes.Clone(end[:tailAt]), e.encode(), preambleSize
	e.label, e.Head, err = e.decodeTail(e.name, end[tailAt:], e.seal)
	return info.ModTime(), err
}

// Size is the length of the body.
func (e *Entry) Size() int64 { return e.bodySize }

// reopen fails if the entry was removed or replaced since the look-up.
func (e *Entry) reopen(flag int) (*os.File, error) {
	file, err := e.dir.open(e.name, flag)
	if err != nil {
		return nil, err
	}
	start := make([]byte, len(e.start))
	if _, err := file.ReadAt(start, 0); err != nil || !bytes.Equal(start, e.start) {
		file.Close()
		return nil, errReplaced
	}
	return file, nil
}

// Renew replaces the head for later look-ups, and leaves the body where it is.
func (e *Entry) Renew(head []byte) error {
	if len(head) > maxHead || isOldName(e.name) {
		return errors.ErrUnsupported
	}
	file, err := e.reopen(os.O_RDWR)
	if err != nil {
		return err
	}
	defer file.Close()
	before := e.dir.weightOf(e.name)
	_, err = file.WriteAt(e.encodeTail(e.name, e.label, head, e.seal), e.tailAt())
	if grown := e.dir.weightOf(e.name) - before; grown > 0 {
		e.dir.book(grown)
	}
	return e.dir.fault(err)
}

// discard removes an entry that cannot be read.
func (d *Dir) discard(name string, why error) error {
	d.remove(name)
	return d.fault(fmt.Errorf("dropped %s: %w", name, why))
}
