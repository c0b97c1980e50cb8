package cache

import (
	"encoding/binary"
	"encoding/hex"
	"io"
	"os"
	"slices"
	"strings"
)

// A file in the first format has this preamble, big-endian, and then a head and a body.
// It is never sealed, and its name has no holder.
type oldPreamble struct {
	Magic    [len(oldMagic)]byte
	BodySize int64
	BodySum  uint32 // a CRC-32C
	HeadSize uint32
	Sum      uint32 // of the key's group and name, the fields above, and the head
}

const oldMagic = "bide v1\n"

func (k Key) oldPath() string {
	return k.folder() + "/" + k.groupPrefix() + hex.EncodeToString(k.Name[:])
}

func isOldName(name string) bool { return strings.Count(name, "-") == 1 }

// RemoveOld removes an entry in the first format, if it is there.
func (d *Dir) RemoveOld(k Key) { d.remove(k.oldPath()) }

// HasOld reports whether there is an entry in the first format.
func (d *Dir) HasOld(k Key) bool { return d.weightOf(k.oldPath()) > 0 }

// ReadOld calls use with an entry in the first format, if there is one and it is whole. The
// entry cannot be renewed. The body can be read until use returns.
func (d *Dir) ReadOld(k Key, use func(e *Entry, body *io.SectionReader)) {
	e := &Entry{dir: d, name: k.oldPath()}
	file, err := d.open(e.name, os.O_RDONLY)
	if err != nil {
		return
	}
	defer file.Close()
	if err := e.readOld(file, k); err != nil {
		_ = d.discard(e.name, err)
		return
	}
	use(e, io.NewSectionReader(file, e.bodyAt, e.bodySize))
}

// readOld checks the whole file. It makes the sums of the body's blocks as it goes, so that e
// opens like any entry.
func (e *Entry) readOld(file *os.File, k Key) error {
	var p oldPreamble
	if binary.Read(file, binary.BigEndian, &p) != nil || string(p.Magic[:]) != oldMagic || p.HeadSize > maxHead {
		return ErrDamaged
	}
	e.start, _ = binary.Append(nil, binary.BigEndian, p) // its size is fixed
	e.Head = make([]byte, p.HeadSize)
	e.bodyAt = int64(len(e.start) + len(e.Head))
	_, err := io.ReadFull(file, e.Head)

	var bodySum uint32
	buffer := buffers.Get().(*[blockSize]byte)
	defer buffers.Put(buffer)
	for err == nil {
		var n int
		n, err = io.ReadFull(file, buffer[:]) // after a fault, the length is wrong
		bodySum = checksum(bodySum, buffer[:n])
		e.sums = binary.BigEndian.AppendUint32(e.sums, checksum(e.seed(), buffer[:n]))
		e.bodySize += int64(n)
	}
	sum := checksum(0, slices.Concat(k.Group[:], k.Name[:], e.start[:len(e.start)-sumSize], e.Head))
	if sum != p.Sum || e.bodySize != p.BodySize || bodySum != p.BodySum {
		return ErrDamaged
	}
	return nil
}
