package cache

import (
	"cmp"
	"encoding/binary"
	"errors"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"time"
)

var errTooLarge = errors.New("the entry is too large for the cache")

// A Writer writes one entry. ReadAt may be called during a Write.
type Writer struct {
	preamble
	dir    *Dir
	key    Key
	seal   seal
	name   string
	file   *os.File
	sums   []byte // the last is of its block so far
	sealed []byte // the latest Write, as stored
}

// Create starts an entry, which look-ups find after [Writer.Commit]. The caller must
// close the Writer. It is nil after a fault, which has been reported.
func (d *Dir) Create(k Key) *Writer {
	w := &Writer{dir: d, key: k, seal: sealOf(k), name: path.Join(d.writing, strconv.FormatInt(d.files.Add(1), 10))}
	w.id = newNonce()
	err := inFolder(d.claim, func() (err error) {
		w.file, err = d.root().OpenFile(w.name, os.O_RDWR|os.O_CREATE|os.O_EXCL, 0o600)
		return err
	})
	if err != nil {
		d.report(err)
		return nil
	}
	return w
}

// inFolder runs create again if its folder had to be made first.
func inFolder(makeFolder, create func() error) error {
	if err := create(); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := makeFolder(); err != nil {
		return err
	}
	return create()
}

// Write adds to the body. After an error the entry must not be committed, but
// what was written before can still be read.
func (w *Writer) Write(p []byte) (int, error) {
	if weight(w.tailAt()+int64(len(p))) > w.dir.limit {
		return 0, errTooLarge
	}
	if w.seal.isSet() {
		w.sealed = append(w.sealed[:0], p...)
		p = w.sealed
		w.seal.apply(w.id, w.bodySize, p)
	}
	if _, err := w.file.WriteAt(p, w.sumsAt()); err != nil {
		return 0, w.dir.fault(err)
	}
	w.count(p)
	return len(p), nil
}

// count adds stored bytes to the length and the sums.
func (w *Writer) count(p []byte) {
	for len(p) > 0 {
		filled := int(w.bodySize % blockSize)
		if filled == 0 {
			w.sums = binary.BigEndian.AppendUint32(w.sums, w.seed())
		}
		n, sum := min(len(p), blockSize-filled), w.sums[len(w.sums)-sumSize:]
		binary.BigEndian.PutUint32(sum, checksum(binary.BigEndian.Uint32(sum), p[:n]))
		w.bodySize += int64(n)
		p = p[n:]
	}
}

// ReadAt reads what has been written of the body, before or after Commit.
func (w *Writer) ReadAt(p []byte, at int64) (int, error) {
	n, err := w.file.ReadAt(p, preambleSize+at)
	w.seal.apply(w.id, at, p[:n])
	return n, err
}

// Commit puts the entry in the place of any that has its key. The label tells an
// operator what it is, and is never sealed. Commit does not wait for the disk: a file
// that a power cut tears fails its checksums.
func (w *Writer) Commit(label string, head []byte) error {
	d, name := w.dir, w.key.path()
	if len(head) > maxHead {
		return errTooLarge
	}
	end := slices.Concat(w.sums, w.encodeTail(name, label, head, w.seal))
	_, endErr := w.file.WriteAt(end, w.sumsAt())
	_, startErr := w.file.WriteAt(w.encode(), 0)
	if err := cmp.Or(endErr, startErr); err != nil {
		return d.fault(err)
	}
	d.wrote.Store(time.Now().UnixNano())
	d.touch(w.name) // the kernel's own clock is too coarse to order uses
	replaced := d.weightOf(name)
	makeFolder := func() error { return d.root().MkdirAll(w.key.folder(), 0o700) }
	if err := inFolder(makeFolder, func() error { return d.root().Rename(w.name, name) }); err != nil {
		d.report(err)
		return err
	}
	d.book(weight(w.sumsAt()+int64(len(end))) - replaced)
	return nil
}

// Close drops the entry unless it was committed.
func (w *Writer) Close() error {
	err := w.file.Close()
	_ = w.dir.root().Remove(w.name) // gone already, if it was committed
	return err
}
