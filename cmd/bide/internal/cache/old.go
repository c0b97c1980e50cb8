package cache

import (
	"encoding/binary"
	"encoding/hex"
	"os"
	"slices"
	"strings"
)

// A file in the first format has a preamble, a head and a body, and is never sealed.
// Its name has no holder. The preamble is big-endian:
//
//	0   oldMagic
//	8   the body's length, 8 bytes
//	16  the body's CRC-32C
//	20  the head's length, 4 bytes
//	24  the CRC-32C of the key's group and name, the 24 bytes above, and the head
const (
	oldMagic      = "bide v1\n"
	oldBodySumAt  = 16
	oldHeadSizeAt = 20
	oldSumAt      = 24
	oldHeadAt     = 28
)

func (k Key) oldPath() string {
	return k.folder() + "/" + k.groupPrefix() + hex.EncodeToString(k.Name[:])
}

func isOldName(name string) bool { return strings.Count(name, "-") == 1 }

// GetOld is [Dir.Get] for an entry in the first format, which cannot be renewed.
func (d *Dir) GetOld(k Key) *Entry {
	e := &Entry{dir: d, name: k.oldPath()}
	return e.load(func(file *os.File, size int64) error { return e.readOld(file, size, k) })
}

// RemoveOld removes an entry in the first format, and reports whether it was there.
func (d *Dir) RemoveOld(k Key) bool { return d.remove(k.oldPath()) }

func (e *Entry) readOld(file *os.File, size int64, k Key) error {
	start := make([]byte, oldHeadAt)
	if _, err := file.ReadAt(start, 0); err != nil {
		return err
	}
	headSize := int64(binary.BigEndian.Uint32(start[oldHeadSizeAt:]))
	e.bodyAt, e.bodySize = oldHeadAt+headSize, int64(binary.BigEndian.Uint64(start[len(oldMagic):]))
	if string(start[:len(oldMagic)]) != oldMagic || headSize > maxHead || e.bodySize < 0 || e.bodySize != size-e.bodyAt {
		return ErrDamaged
	}
	e.Head = make([]byte, headSize)
	if _, err := file.ReadAt(e.Head, oldHeadAt); err != nil {
		return err
	}
	if checksum(0, slices.Concat(k.Group[:], k.Name[:], start[:oldSumAt], e.Head)) != binary.BigEndian.Uint32(start[oldSumAt:]) {
		return ErrDamaged
	}
	e.start, e.sums, e.block = start, start[oldBodySumAt:oldHeadSizeAt], e.bodySize
	return nil
}
