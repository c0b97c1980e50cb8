package share

import (
	"bytes"
	"errors"
	"hash/maphash"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/cache"
)

// An entry is a whole reply. It does not change.
type entry struct {
	*reply
	length int64
	open   func() (io.ReadCloser, error)
	file   *cache.Entry // nil in memory
}

// response returns nil if the body is damaged or gone.
func (e *entry) response(a *ask) *http.Response {
	h := e.header.unpack()
	h["Age"] = []string{strconv.FormatInt(int64(e.age()/time.Second), 10)}
	resp := &http.Response{StatusCode: e.status, Header: h, Body: http.NoBody, ContentLength: e.length, Request: a.req}
	if a.req.Method == http.MethodHead && e.key == a.key {
		return resp // with the length that the upstream gave
	}
	h["Content-Length"] = []string{strconv.FormatInt(e.length, 10)}
	if a.req.Method == http.MethodHead {
		return resp
	}
	var err error
	if resp.Body, err = e.open(); err != nil {
		return nil
	}
	if body, ok := resp.Body.(cache.Body); ok && e.length > cache.CheckedAhead {
		resp.Body = &mendedBody{ask: a, entry: e, kept: body}
	}
	return resp
}

// A mendedBody reads a large entry. If it meets damage, it goes on with a fetch of its own.
type mendedBody struct {
	ask   *ask
	entry *entry
	kept  cache.Body
	given int64
	rest  io.ReadCloser // nil while kept serves
}

func (b *mendedBody) Read(p []byte) (int, error) {
	if b.rest == nil {
		n, err := b.kept.Read(p)
		if b.given += int64(n); !errors.Is(err, cache.ErrDamaged) {
			return n, err
		}
		if err := b.mend(); err != nil {
			return 0, err
		}
	}
	return b.rest.Read(p)
}

func (b *mendedBody) WriteTo(w io.Writer) (sent int64, err error) {
	if b.rest == nil {
		sent, err = b.kept.WriteTo(w)
		if b.given += sent; !errors.Is(err, cache.ErrDamaged) {
			return sent, err
		}
		if err := b.mend(); err != nil {
			return sent, err
		}
	}
	n, err := io.Copy(w, b.rest)
	return sent + n, err
}

func (b *mendedBody) mend() (err error) {
	var given maphash.Hash
	given.SetSeed(hashSeed)
	if _, err := io.Copy(&given, io.NewSectionReader(b.kept, 0, b.given)); err != nil {
		return err
	}
	h := b.entry.header.unpack()
	h.Set("Content-Length", strconv.FormatInt(b.entry.length, 10))
	b.rest, err = b.ask.catchUp(b.entry.status, h, b.given, &given)
	return err
}

func (b *mendedBody) Close() error {
	if b.rest != nil {
		b.rest.Close()
	}
	return b.kept.Close()
}

// parts is a body in memory.
type parts [][]byte

// joined is a body that is copied into one piece when it is first read.
type joined struct {
	parts
	whole *bytes.Reader
}

func (j *joined) ReadAt(p []byte, at int64) (int, error) {
	if j.whole == nil {
		j.whole = bytes.NewReader(bytes.Join(j.parts, nil))
	}
	return j.whole.ReadAt(p, at)
}
