package share

import (
	"io"
	"math"
	"net"
	"sync/atomic"

	"github.com/bide-go/bide/internal/spool"
)

// smallBody is what a body may always hold, so that small ones are shared and kept however
// many large ones are in use.
const smallBody = 128 << 10

// A budget bounds the memory of the bodies that clients are being sent, whether the cache has
// them or has let them go. Past its limit, large bodies still stream but are not kept.
type budget struct {
	limit   int64
	perBody int64
	used    atomic.Int64
}

// A heldBody is a body in memory. It counts against the budget for as long as it has users.
type heldBody struct {
	spool.Buffer
	budget   *budget
	reserved int64
	users    atomic.Int64
}

// hold returns an empty body with room for size bytes, or nil if there is no such room. The
// caller is its first user, and the only one who may write.
func (b *budget) hold(size int64) *heldBody {
	body := &heldBody{Buffer: spool.Buffer{Memory: math.MaxInt64}, budget: b}
	ok := body.reserve(size)
	if !ok {
		return nil
	}
	body.users.Store(1)
	return body
}

// reserve makes room for size bytes in all, if the budget allows.
func (b *heldBody) reserve(size int64) bool {
	more := size - b.reserved
	used := b.budget.used.Add(more)
	if more > 0 && size > smallBody && used > b.budget.limit {
		b.budget.used.Add(-more)
		return false
	}
	b.reserved = size
	return true
}

// Write makes room as it goes, for a body whose length was not known.
func (b *heldBody) Write(p []byte) (int, error) {
	ok := b.reserve(max(b.Size()+int64(len(p)), b.reserved))
	if !ok {
		return 0, spool.ErrFull
	}
	return b.Buffer.Write(p)
}

// Close ends one use. The bytes stay for the others, and for the cache.
func (b *heldBody) Close() error {
	if b.users.Add(-1) == 0 {
		b.budget.used.Add(-b.reserved)
	}
	return nil
}

// open starts a use of a body that is whole. The reader must be closed once.
func (b *heldBody) open() io.ReadCloser {
	if b.users.Add(1) == 1 {
		b.budget.used.Add(b.reserved)
	}
	return &heldReader{b.Blocks(), b}
}

type heldReader struct {
	net.Buffers
	io.Closer
}
