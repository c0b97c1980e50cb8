package cache

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/rand"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"slices"
)

// An entry's file has these parts, with big-endian numbers:
//
//	preamble  magic, a random ID of 8 bytes, and the body's length in 8
//	body      as it came, or under AES-256-CTR with the ID as its nonce
//	sums      a CRC-32C of the ID and each block of the stored body
//	tail      the record's length in 4 bytes, a CRC-32C of the file's name, the
//	          preamble and the record, and then the record
//	record    the label's length in 2 bytes, the label, a nonce of 8 bytes, and the
//	          head, which is sealed like the body
//
// The head comes last so that it can be replaced without moving the body. Any bytes
// after it are left from a longer one.
const (
	magic        = "bide v2\n"
	preambleSize = 24
	sumSize      = 4
	recordAt     = 8 // within the tail
	labelAt      = 2 // within the record
	nonceSize    = 8

	// blockSize is how much of a body one sum covers.
	blockSize = 128 << 10
)

// These bound an entry's parts, and so what a damaged length can make us read.
const (
	maxHead  = 1 << 20
	maxLabel = 1 << 10
	maxTail  = recordAt + labelAt + maxLabel + nonceSize + maxHead
)

// ErrDamaged says that an entry's file is not as it was written.
var ErrDamaged = errors.New("the entry is damaged")

func checksum(seed uint32, data []byte) uint32 {
	return crc32.Update(seed, crc32.MakeTable(crc32.Castagnoli), data)
}

type nonce [nonceSize]byte

func newNonce() (n nonce) {
	_, _ = rand.Read(n[:]) // it never fails
	return n
}

type preamble struct {
	id       nonce
	bodySize int64
}

func (p preamble) encode() []byte {
	return binary.BigEndian.AppendUint64(slices.Concat([]byte(magic), p.id[:]), uint64(p.bodySize))
}

// decodePreamble reads the start of a file of the given size.
func decodePreamble(b []byte, fileSize int64) (preamble, error) {
	if len(b) < preambleSize || string(b[:len(magic)]) != magic {
		return preamble{}, ErrDamaged
	}
	b = b[len(magic):]
	p := preamble{id: nonce(b), bodySize: int64(binary.BigEndian.Uint64(b[nonceSize:]))}
	if p.bodySize < 0 || p.bodySize > fileSize || p.tailAt()+recordAt > fileSize {
		return preamble{}, ErrDamaged
	}
	return p, nil
}

func (p preamble) sumsAt() int64 { return preambleSize + p.bodySize }

func (p preamble) tailAt() int64 {
	blocks := (p.bodySize + blockSize - 1) / blockSize
	return p.sumsAt() + blocks*sumSize
}

// seed starts the sum of each block.
func (p preamble) seed() uint32 { return checksum(0, p.id[:]) }

// sumOf covers the name, so that a file under another's is damaged too.
func (p preamble) sumOf(name string, record []byte) uint32 {
	return checksum(checksum(0, append(p.encode(), name...)), record)
}

func (p preamble) encodeTail(name, label string, head []byte, s seal) []byte {
	label = label[:min(len(label), maxLabel)]
	n, sealed := newNonce(), slices.Clone(head)
	s.apply(n, 0, sealed)
	record := slices.Concat(binary.BigEndian.AppendUint16(nil, uint16(len(label))), []byte(label), n[:], sealed)

	tail := binary.BigEndian.AppendUint32(nil, uint32(len(record)))
	tail = binary.BigEndian.AppendUint32(tail, p.sumOf(name, record))
	return append(tail, record...)
}

// decodeTail returns copies of the tail's parts.
func (p preamble) decodeTail(name string, tail []byte, s seal) (label string, head []byte, err error) {
	size, sum, record := binary.BigEndian.Uint32(tail), binary.BigEndian.Uint32(tail[sumSize:]), tail[recordAt:]
	if size < labelAt || int64(size) > int64(len(record)) || p.sumOf(name, record[:size]) != sum {
		return "", nil, ErrDamaged
	}
	nonceAt := labelAt + uint32(binary.BigEndian.Uint16(record))
	if nonceAt+nonceSize > size {
		return "", nil, ErrDamaged
	}
	head = slices.Clone(record[nonceAt+nonceSize : size])
	s.apply(nonce(record[nonceAt:]), 0, head)
	return string(record[labelAt:nonceAt]), head, nil
}

// A seal encrypts and decrypts. Its zero value does neither. It keeps an entry from
// those who can read the folder; whoever can write there is trusted.
type seal struct{ block cipher.Block }

func sealOf(k Key) seal {
	if k.Seal == nil {
		return seal{}
	}
	block, _ := aes.NewCipher(k.Seal[:]) // it fails only for a key of another size
	return seal{block}
}

func (s seal) isSet() bool { return s.block != nil }

// apply changes data, which begins at the given offset in its text.
func (s seal) apply(n nonce, at int64, data []byte) {
	if !s.isSet() {
		return
	}
	stream := cipher.NewCTR(s.block, binary.BigEndian.AppendUint64(n[:], uint64(at/aes.BlockSize)))
	skipped := make([]byte, at%aes.BlockSize)
	stream.XORKeyStream(skipped, skipped)
	stream.XORKeyStream(data, data)
}
