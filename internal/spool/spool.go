// Package spool keeps a stream so that it can be read again.
package spool

import (
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"slices"
	"sync"
)

// blockSize is the unit of a [Buffer]'s memory. In one piece, it would be copied as it grew.
const blockSize = 64 << 10

// ErrFull is the error of a write that would take a [Buffer] past its Limit.
var ErrFull = errors.New("too long to keep")

// A File holds what a [Buffer] has no memory for.
type File interface {
	io.WriteCloser
	io.ReaderAt
}

// A Buffer keeps what is written to it: the start in memory, and the rest in a file.
// The zero Buffer keeps everything in a temporary file. It is safe for one writer and
// any number of readers at once, and its fields must not change while it is in use.
type Buffer struct {
	// Memory is how many bytes it keeps in memory. If that is Limit, it never needs a file.
	Memory int64
	// Limit, if positive, is how many bytes it keeps in all.
	Limit int64
	// Create makes the file, when the first write needs it. If nil, that is a private
	// one in [os.TempDir], which closing removes.
	Create func() (File, error)

	mu       sync.RWMutex
	blocks   [][]byte // all but the last are full, and no byte of them ever changes
	inMemory int64
	file     File // what follows the blocks
	size     int64
	err      error // why it takes no more
}

// Write keeps all of p or none of it. After an error the Buffer takes no more, but
// what it has can still be read.
func (b *Buffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.err == nil {
		b.err = b.add(p)
	}
	if b.err != nil {
		return 0, b.err
	}
	b.size += int64(len(p))
	return len(p), nil
}

func (b *Buffer) add(p []byte) error {
	end := b.size + int64(len(p))
	switch {
	case b.Limit > 0 && end > b.Limit:
		return ErrFull
	case end <= b.Memory:
		b.addToMemory(p)
		return nil
	}
	if b.file == nil {
		create := b.Create
		if create == nil {
			create = createTemp
		}
		file, err := create()
		if err != nil {
			return err
		}
		b.file = file
	}
	_, err := b.file.Write(p)
	return err
}

func (b *Buffer) addToMemory(p []byte) {
	for len(p) > 0 {
		i, filled := b.inMemory/blockSize, int(b.inMemory%blockSize)
		if filled == 0 {
			b.blocks = append(b.blocks, make([]byte, 0, min(b.inMemory, blockSize))) // the first starts small
		}
		n := min(len(p), blockSize-filled)
		b.blocks[i] = append(b.blocks[i], p[:n]...)
		b.inMemory += int64(n)
		p = p[n:]
	}
}

// ReadAt reads what has been written so far, and returns [io.EOF] at the end of that.
func (b *Buffer) ReadAt(p []byte, at int64) (n int, err error) {
	b.mu.RLock()
	defer b.mu.RUnlock()
	if errors.Is(b.err, fs.ErrClosed) {
		return 0, b.err
	}
	kept := int(min(int64(len(p)), max(b.size-at, 0)))
	for n < len(p) && at < b.inMemory {
		copied := copy(p[n:], b.blocks[at/blockSize][at%blockSize:])
		n += copied
		at += int64(copied)
	}
	if n < kept {
		var more int
		more, err = b.file.ReadAt(p[n:kept], at-b.inMemory)
		n += more
	}
	if err == nil && n < len(p) {
		err = io.EOF
	}
	return n, err
}

// Trim lets go of the memory that was set aside for further writes.
func (b *Buffer) Trim() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.inMemory%blockSize > 0 {
		last := len(b.blocks) - 1
		b.blocks[last] = slices.Clone(b.blocks[last])
	}
}

// Blocks returns what is kept in memory. The caller must not change the bytes.
func (b *Buffer) Blocks() [][]byte {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return slices.Clone(b.blocks)
}

// Size returns how many bytes are kept.
func (b *Buffer) Size() int64 {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.size
}

// Err returns why the Buffer takes no more, or nil if it has all that was written.
func (b *Buffer) Err() error {
	b.mu.RLock()
	defer b.mu.RUnlock()
	return b.err
}

// Reader returns a reader of what is kept now.
func (b *Buffer) Reader() *io.SectionReader { return io.NewSectionReader(b, 0, b.Size()) }

// WriteTo copies what is kept to w.
func (b *Buffer) WriteTo(w io.Writer) (int64, error) {
	b.mu.RLock()
	blocks, hasFile := net.Buffers(slices.Clone(b.blocks)), b.file != nil
	b.mu.RUnlock()
	if hasFile {
		return io.Copy(w, b.Reader())
	}
	return blocks.WriteTo(w)
}

// Close lets go of the memory and the file. Reads and writes then fail with [fs.ErrClosed].
func (b *Buffer) Close() error {
	b.mu.Lock()
	defer b.mu.Unlock()
	file := b.file
	b.blocks, b.inMemory, b.file, b.size, b.err = nil, 0, nil, 0, fs.ErrClosed
	if file == nil {
		return nil
	}
	return file.Close()
}

// createTemp takes the file's name away at once, so that not even SIGKILL leaves it behind.
func createTemp() (File, error) {
	f, err := os.CreateTemp("", "bide-")
	if err != nil {
		return nil, err
	}
	if os.Remove(f.Name()) != nil { // Windows refuses while it is open
		return namedFile{f}, nil
	}
	return f, nil
}

type namedFile struct{ *os.File }

func (f namedFile) Close() error { return errors.Join(f.File.Close(), os.Remove(f.Name())) }
