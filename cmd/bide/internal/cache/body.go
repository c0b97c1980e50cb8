package cache

import (
	"bytes"
	"encoding/binary"
	"io"
	"os"
)

// CheckedAhead is how much of a body is checked before any of that is given out. More
// would delay its start, and less would take more calls to the kernel.
const CheckedAhead = 4 << 20

// A Body gives out no byte that it has not checked. If it meets damage, which can only
// be past [CheckedAhead], it removes the entry and fails with [ErrDamaged].
type Body interface {
	io.ReadCloser
	io.ReaderAt
	// WriteTo lets the kernel send a large file that is not sealed.
	io.WriterTo
}

// Open fails if the start of the body is damaged, so that the caller can still turn
// elsewhere, or if the entry was removed or replaced since the look-up.
func (e *Entry) Open() (Body, error) {
	if held := e.held.Swap(nil); held != nil {
		if len(held.data) > 0 && checksum(e.seed, held.data) != binary.BigEndian.Uint32(e.sums) {
			return nil, e.dir.discard(e.name, ErrDamaged)
		}
		e.seal.apply(e.id, 0, held.data)
		held.Reset(held.data)
		return held, nil
	}
	file, err := e.reopen(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	body := &fileBody{entry: e, file: file}
	if err := body.check(1); err != nil {
		file.Close()
		return nil, err
	}
	return body, nil
}

// A heldBody is a body in memory.
type heldBody struct {
	bytes.Reader
	data   []byte            // as stored, until it is opened
	buffer *[bufferSize]byte // nil unless it is the pool's
}

func (b *heldBody) Close() error {
	b.Reset(nil)
	if b.buffer != nil {
		buffers.Put(b.buffer)
		b.buffer = nil
	}
	return nil
}

type fileBody struct {
	entry   *Entry
	file    *os.File
	at      int64
	checked int64
}

// check makes sure of the body up to end at least.
func (b *fileBody) check(end int64) error {
	e := b.entry
	if min(end, e.bodySize) <= b.checked {
		return nil
	}
	buf := buffers.Get().(*[bufferSize]byte)
	defer buffers.Put(buf)
	end = min(max(end, b.checked+CheckedAhead), e.bodySize)
	for b.checked < end {
		sum, blockEnd := e.seed, min(b.checked+e.block, e.bodySize)
		for at := b.checked; at < blockEnd; at += bufferSize {
			part := buf[:min(bufferSize, blockEnd-at)]
			if _, err := b.file.ReadAt(part, e.bodyAt+at); err != nil {
				return e.dir.discard(e.name, ErrDamaged)
			}
			sum = checksum(sum, part)
		}
		if sum != binary.BigEndian.Uint32(e.sums[b.checked/e.block*sumSize:]) {
			return e.dir.discard(e.name, ErrDamaged)
		}
		b.checked = blockEnd
	}
	return nil
}

func (b *fileBody) ReadAt(p []byte, at int64) (int, error) {
	e := b.entry
	if err := b.check(at + int64(len(p))); err != nil {
		return 0, err
	}
	n, err := io.NewSectionReader(b.file, e.bodyAt, e.bodySize).ReadAt(p, at)
	e.seal.apply(e.id, at, p[:n])
	return n, err
}

func (b *fileBody) Read(p []byte) (int, error) {
	n, err := b.ReadAt(p, b.at)
	b.at += int64(n)
	return n, err
}

func (b *fileBody) WriteTo(w io.Writer) (sent int64, err error) {
	e := b.entry
	if e.seal.block != nil {
		buf := buffers.Get().(*[bufferSize]byte)
		defer buffers.Put(buf)
		// The structs hide the methods with which a copy would bypass buf.
		return io.CopyBuffer(struct{ io.Writer }{w}, struct{ io.Reader }{b}, buf[:])
	}
	if _, err := b.file.Seek(e.bodyAt+b.at, io.SeekStart); err != nil {
		return 0, err
	}
	for b.at < e.bodySize {
		if err := b.check(b.at + 1); err != nil {
			return sent, err
		}
		n, err := io.CopyN(w, b.file, b.checked-b.at)
		b.at, sent = b.at+n, sent+n
		if err != nil {
			return sent, err
		}
	}
	return sent, nil
}

func (b *fileBody) Close() error { return b.file.Close() }
