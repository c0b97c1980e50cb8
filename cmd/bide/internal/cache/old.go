package cache

import (
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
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

// RemoveOld removes an entry in the first format, and reports whether it was there.
func (d *Dir) RemoveOld(k Key) bool { return d.remove(k.oldPath()) }

// ReadOld calls use with an entry in the first format, if there is one and it is whole.
func (d *Dir) ReadOld(k Key, use func(head []byte, body *io.SectionReader)) {
	file, err := d.open(k.oldPath(), os.O_RDONLY)
	if err != nil {
		return
	}
	defer file.Close()
	head, body, err := decodeOld(file, k)
	if err != nil {
		_ = d.discard(k.oldPath(), err)
		return
	}
	use(head, body)
}

func decodeOld(file *os.File, k Key) (head []byte, body *io.SectionReader, err error) {
	var p oldPreamble
	if binary.Read(file, binary.BigEndian, &p) != nil || string(p.Magic[:]) != oldMagic || p.HeadSize > maxHead {
		return nil, nil, ErrDamaged
	}
	head = make([]byte, p.HeadSize)
	_, headErr := io.ReadFull(file, head)
	bodySum := crc32.New(castagnoli())
	bodySize, bodyErr := io.Copy(bodySum, file)

	start, _ := binary.Append(nil, binary.BigEndian, p) // its size is fixed
	sum := checksum(0, slices.Concat(k.Group[:], k.Name[:], start[:len(start)-sumSize], head))
	if headErr != nil || bodyErr != nil || sum != p.Sum || bodySize != p.BodySize || bodySum.Sum32() != p.BodySum {
		return nil, nil, ErrDamaged
	}
	return head, io.NewSectionReader(file, int64(len(start)+len(head)), bodySize), nil
}
