package share

import (
	"errors"
	"fmt"
	"hash/maphash"
	"io"
	"net/http"
	"slices"
	"time"
)

// response returns the flight's shared response as this client's own.
func (p *place) response() *http.Response {
	f := p.flight
	resp := &http.Response{
		StatusCode: f.resp.StatusCode, Header: f.resp.Header, ContentLength: f.resp.ContentLength,
		Request: f.resp.Request, // which carries the call's report
	}
	if p.ask != f.ask {
		resp.Header = f.reply.header.unpack()
	}
	body := &sharedBody{place: p}
	body.hash.SetSeed(hashSeed)
	resp.Body = body
	return resp
}

// An ownBody is the upstream's body, which ends its flight when it is closed.
type ownBody struct{ *place }

func (b *ownBody) Read(p []byte) (int, error) { return b.flight.resp.Body.Read(p) }

func (b *ownBody) WriteTo(w io.Writer) (int64, error) { return io.Copy(w, b.flight.resp.Body) }

func (b *ownBody) Close() error {
	b.flight.closeBody()
	b.leave()
	return nil
}

// A sharedBody reads a spool. If it is left behind, it goes on with a fetch of
// its own.
type sharedBody struct {
	*place
	given int64         // bytes so far
	hash  maphash.Hash  // of those bytes
	own   io.ReadCloser // nil while the spool serves
}

var errChanged = errors.New("the content has changed")

func (b *sharedBody) Read(p []byte) (n int, err error) {
	if b.own == nil {
		if n, err = b.cursor.Read(p); !errors.Is(err, errLeftBehind) {
			b.count(p[:n])
			return n, err
		}
		b.leave()
		if b.own, err = b.ask.catchUp(b.flight.reply.status, b.flight.reply.header.unpack(), b.given, &b.hash); err != nil {
			return 0, fmt.Errorf("%w, and a fetch of its own failed: %w", errLeftBehind, err)
		}
	}
	n, err = b.own.Read(p)
	b.count(p[:n])
	// The header is the first fetch's, so the end is withheld from a body that is not.
	if (errors.Is(err, io.EOF) || b.given == b.flight.resp.ContentLength) && b.flight.spool.differs(&b.hash) {
		return 0, fmt.Errorf("%w: %w", errLeftBehind, errChanged)
	}
	return n, err
}

func (b *sharedBody) count(p []byte) {
	b.given += int64(len(p))
	b.hash.Write(p)
}

// versionHeaders tell one version of a body from another.
var versionHeaders = []string{
	"Etag", "Last-Modified", "Content-Length", "Content-Type", "Content-Encoding", "Content-Range", "Content-Disposition",
	"Content-Digest", "Repr-Digest", "Digest", "Content-Md5", "Docker-Content-Digest",
}

// catchUp fetches a body again, and skips what the client was given under this status
// and header. Such a body often has no validator, so the skipped bytes must be the same too.
func (a *ask) catchUp(status int, header http.Header, given int64, hash *maphash.Hash) (io.ReadCloser, error) {
	resp, err := a.send(a.req, time.Time{})
	if err != nil {
		return nil, err
	}
	var skipped maphash.Hash
	skipped.SetSeed(hashSeed)
	differs := func(name string) bool { return !slices.Equal(header[name], resp.Header[name]) }
	if resp.StatusCode != status {
		err = fmt.Errorf("the upstream answered %d", resp.StatusCode)
	} else if slices.ContainsFunc(versionHeaders, differs) {
		err = errChanged
	} else if _, err = io.CopyN(&skipped, resp.Body, given); errors.Is(err, io.EOF) || err == nil && skipped.Sum64() != hash.Sum64() {
		err = errChanged
	}
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	return resp.Body, nil
}

func (b *sharedBody) Close() error {
	b.leave()
	if b.own != nil {
		return b.own.Close()
	}
	return nil
}
