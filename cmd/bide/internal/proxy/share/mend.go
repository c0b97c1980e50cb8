package share

import (
	"cmp"
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"slices"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

var errChanged = errors.New("the content has changed")

// versionHeaders tell one version of a body from another.
var versionHeaders = []string{
	"Etag", "Last-Modified", "Content-Length", "Content-Type", "Content-Encoding", "Content-Range", "Content-Disposition",
	"Content-Digest", "Repr-Digest", "Digest", "Content-Md5", "Docker-Content-Digest",
}

// A source is a shared body, which may fail a client through no fault of the upstream's.
type source interface {
	io.ReadCloser
	// sumOfGiven covers the n bytes that it gave out before it failed.
	sumOfGiven(n int64) uint64
	// differs reports whether the whole body is known to have another sum.
	differs(sum uint64) bool
}

func newSum() *maphash.Hash {
	sum := new(maphash.Hash)
	sum.SetSeed(seed)
	return sum
}

// A mendedBody reads a source. If that is damaged or leaves it behind, it goes on with a fetch
// of its own. Such a body often has no validator, so the bytes given so far must be the same too.
type mendedBody struct {
	request *request
	reply   *reply
	length  int64 // as the client was told; negative if it was not
	source  source
	given   int64

	own io.ReadCloser // nil while the source serves
	sum *maphash.Hash // of own so far
}

func needsMending(err error) bool {
	return errors.Is(err, errLeftBehind) || errors.Is(err, cache.ErrDamaged)
}

func (b *mendedBody) Read(p []byte) (int, error) {
	if b.own == nil {
		n, err := b.source.Read(p)
		b.given += int64(n)
		if !needsMending(err) {
			return n, err
		}
		if ownErr := b.catchUp(); ownErr != nil {
			return 0, fmt.Errorf("%w, and a fetch of its own failed: %w", err, ownErr)
		}
	}
	return b.readOwn(p)
}

// WriteTo keeps the source's own way of sending itself, for as long as that works.
func (b *mendedBody) WriteTo(w io.Writer) (sent int64, err error) {
	if b.own == nil {
		sent, err = io.Copy(w, b.source)
		b.given += sent
		if !needsMending(err) {
			return sent, err
		}
		if err := b.catchUp(); err != nil {
			return sent, err
		}
	}
	rest, err := io.Copy(w, struct{ io.Reader }{b})
	return sent + rest, err
}

// catchUp fetches the body again, and skips what the client was given.
func (b *mendedBody) catchUp() error {
	given := b.source.sumOfGiven(b.given)
	b.source.Close()
	resp, err := b.request.send(b.request.Request, time.Now())
	if err != nil {
		return err
	}
	header := b.reply.header.unpack()
	differs := func(name string) bool { return !slices.Equal(header[name], resp.Header[name]) }
	b.sum = newSum()
	if resp.StatusCode == b.reply.status && !slices.ContainsFunc(versionHeaders, differs) {
		_, err = io.CopyN(b.sum, resp.Body, b.given)
		if err == nil && b.sum.Sum64() == given {
			b.own = resp.Body
			return nil
		}
	}
	resp.Body.Close()
	if err != nil && !errors.Is(err, io.EOF) {
		return err
	}
	return errChanged
}

// readOwn withholds the end of a body that is not the one whose header the client has.
func (b *mendedBody) readOwn(p []byte) (int, error) {
	n, err := b.own.Read(p)
	b.sum.Write(p[:n])
	b.given += int64(n)
	if err == nil && b.length >= 0 && b.given >= b.length {
		extra, endErr := io.CopyN(io.Discard, b.own, 1)
		b.given += extra
		err = cmp.Or(endErr, io.EOF)
	}
	if atEnd(err) && (b.length >= 0 && b.given != b.length || b.source.differs(b.sum.Sum64())) {
		return 0, errChanged
	}
	return n, err
}

func (b *mendedBody) Close() error {
	if b.own != nil {
		return b.own.Close()
	}
	return b.source.Close()
}

// atEnd reports whether err is the end of a body. An error that wraps io.EOF is not.
func atEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // As io.Reader's contract says.
}
