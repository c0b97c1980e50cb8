package cache

import (
	"encoding/binary"
	"io"
	"os"
)

// checkedAhead is how much of a body is checked before the kernel is asked to send that.
// More would delay its start, and less would take more calls.
const checkedAhead = 4 << 20

// A Body gives out no byte that it has not checked. If it meets damage, it removes the
// entry and fails with [ErrDamaged].
type Body struct {
	entry  *Entry
	file   *os.File         // nil if the look-up has read it all
	buffer *[blockSize]byte // nil unless it has one of the pool's
	unread []byte           // checked, and not yet given out
	next   int64            // the start of the block after those bytes
	ahead  int64            // the end of what was checked for the kernel to send
}

// Open fails if the start of the body is damaged, so that the caller can still turn
// elsewhere, or if the entry was removed or replaced since the look-up.
func (e *Entry) Open() (*Body, error) {
	whole := e.whole.Swap(nil)
	if whole != nil {
		return whole, whole.accept(whole.unread)
	}
	file, err := e.reopen(os.O_RDONLY)
	if err != nil {
		return nil, err
	}
	b := &Body{entry: e, file: file, buffer: buffers.Get().(*[blockSize]byte)}
	start := b.checkAhead
	if e.seal.isSet() {
		start = b.fill // each block passes through memory anyway, so it is read only once
	}
	if err := start(); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// check compares the block that starts at the given offset with its sum.
func (e *Entry) check(block []byte, at int64) error {
	if len(block) > 0 && checksum(e.seed(), block) != binary.BigEndian.Uint32(e.sums[at/blockSize*sumSize:]) {
		return e.dir.discard(e.name, ErrDamaged)
	}
	return nil
}

// readBlock returns a block as it is stored, and unchecked.
func (b *Body) readBlock(at int64) []byte {
	block := b.buffer[:min(blockSize, b.entry.bodySize-at)]
	n, _ := b.file.ReadAt(block, b.entry.bodyAt+at)
	clear(block[n:]) // what could not be read then fails its sum
	return block
}

// accept checks the next block, and makes it the bytes to give out.
func (b *Body) accept(block []byte) error {
	if err := b.entry.check(block, b.next); err != nil {
		return err
	}
	b.entry.seal.apply(b.entry.id, b.next, block)
	b.unread = block
	b.next += int64(len(block))
	return nil
}

func (b *Body) fill() error {
	if b.buffer == nil {
		return os.ErrClosed
	}
	return b.accept(b.readBlock(b.next))
}

// checkAhead checks the blocks that come next, and leaves them in the file.
func (b *Body) checkAhead() error {
	end := min(b.next+checkedAhead, b.entry.bodySize)
	for at := max(b.next, b.ahead); at < end; at += blockSize {
		if err := b.entry.check(b.readBlock(at), at); err != nil {
			return err
		}
	}
	b.ahead = end
	return nil
}

func (b *Body) Read(p []byte) (int, error) {
	if len(b.unread) == 0 {
		if b.next == b.entry.bodySize {
			return 0, io.EOF
		}
		if err := b.fill(); err != nil {
			return 0, err
		}
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	return n, nil
}

// WriteTo lets the kernel send a large file that is not sealed.
func (b *Body) WriteTo(w io.Writer) (sent int64, err error) {
	for err == nil && (len(b.unread) > 0 || b.next < b.entry.bodySize) {
		var n int64
		switch {
		case len(b.unread) > 0:
			n, err = b.writeUnread(w)
		case b.entry.seal.isSet():
			err = b.fill()
		default:
			n, err = b.sendAhead(w)
		}
		sent += n
	}
	return sent, err
}

func (b *Body) writeUnread(w io.Writer) (int64, error) {
	n, err := w.Write(b.unread)
	b.unread = b.unread[n:]
	return int64(n), err
}

func (b *Body) sendAhead(w io.Writer) (int64, error) {
	if err := b.checkAhead(); err != nil {
		return 0, err
	}
	if _, err := b.file.Seek(b.entry.bodyAt+b.next, io.SeekStart); err != nil {
		return 0, err
	}
	n := b.ahead - b.next
	b.next = b.ahead
	return io.CopyN(w, b.file, n)
}

// Rewind goes back to the start of a body that has failed with [ErrDamaged].
func (b *Body) Rewind() { b.unread, b.next = nil, 0 }

// Close must not be called during a read.
func (b *Body) Close() error {
	if b.buffer != nil {
		buffers.Put(b.buffer)
	}
	b.buffer, b.unread = nil, nil
	if b.file == nil {
		return nil
	}
	return b.file.Close()
}
