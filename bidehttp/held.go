package bidehttp

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/wire"
)

const (
	// smallBytes is the most that we read of a GraphQL result. A throttle takes a few
	// hundred bytes, and a longer result is the caller's to read.
	smallBytes = 4 << 10

	// openingBytes is the most that we keep of a stream that opened on an error. It has room
	// for opening events that repeat a model's instructions and tools.
	openingBytes = 1 << 20

	// peekTime is the most that a slow body delays the verdict on its response.
	peekTime = 500 * time.Millisecond

	// A drain runs inside the wait that follows it, but has these bounds of its own.
	minDrainTime, maxDrainTime = 10 * time.Millisecond, 250 * time.Millisecond
)

var errDiscarded = errors.New("bidehttp: the rest of this body was discarded for a retry that was not made")

// readAhead returns as much of the start of a body as arrives in time, and an error unless that
// is all of it. The caller can still read the whole body.
func readAhead(ctx context.Context, resp *http.Response, limit int64, within time.Duration) ([]byte, error) {
	if resp.Body == nil || resp.Body == http.NoBody {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, within)
	defer cancel()
	start, err := io.ReadAll(wire.Ahead(ctx, resp, limit))
	if int64(len(start)) > limit {
		return start[:limit], wire.ErrMore
	}
	return start, err
}

// peek returns the start of a body, for the verdict on its response.
func (c *call) peek(resp *http.Response, limit int64) []byte {
	start, _ := readAhead(c.req.Context(), resp, limit, peekTime) // a part is not a valid document, and says nothing
	return decoded(resp.Header, start)
}

// decoded undoes the gzip that a caller with its own Accept-Encoding is sent.
func decoded(h http.Header, body []byte) []byte {
	if strings.EqualFold(h.Get("Content-Encoding"), "gzip") {
		return dialect.Gunzip(body)
	}
	return body
}

// drain frees the connection of a response that is discarded before a wait. What
// it read stays readable, in case the call ends without another attempt.
func (c *call) drain(wait time.Duration) {
	if c.resp == nil || c.resp.Body == http.NoBody {
		return
	}
	limit := int64(dialect.MaxBody)
	if c.inside != nil {
		limit = openingBytes
	}
	start, err := readAhead(c.req.Context(), c.resp, limit, min(max(wait, minDrainTime), maxDrainTime))
	if errors.Is(err, wire.ErrMore) {
		c.truncated, err = true, errDiscarded
	}
	c.resp.Body.Close()
	c.resp.Body = keptBody{bytes.NewReader(start), err}
}

// A keptBody is the start of a body, and then an error unless that was all of it.
type keptBody struct {
	start io.Reader
	err   error
}

func (b keptBody) Read(p []byte) (int, error) {
	n, err := b.start.Read(p)
	if err != nil && b.err != nil {
		return n, b.err
	}
	return n, err
}

func (keptBody) Close() error { return nil }
