package bidehttp

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"
)

const (
	// heldBytes is the most that we read of an error's body. It covers any error
	// message, and is cheaper to read than a new connection is to open.
	heldBytes = 64 << 10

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

// peek returns as much of the start of a body as arrives in time. The caller can
// still read all of it.
func peek(req *http.Request, resp *http.Response, limit int) []byte {
	if resp.Body == http.NoBody {
		return nil
	}
	body := decoded(resp.Header, hold(resp, limit).await(req, peekTime))
	size := min(len(body), limit)
	return body[:size:size]
}

// decoded undoes the gzip that a caller with its own Accept-Encoding is sent.
func decoded(h http.Header, body []byte) []byte {
	if !strings.EqualFold(h.Get("Content-Encoding"), "gzip") {
		return body
	}
	r := &gunzipper{src: bytes.NewReader(body)}
	plain, _ := io.ReadAll(io.LimitReader(r, heldBytes)) // a part is not a valid document, and says nothing
	return plain
}

// drain frees the connection of a response that is discarded before a wait. What
// it read stays readable, in case the call ends without another attempt.
func drain(req *http.Request, resp *http.Response, wait time.Duration, limit int) {
	if resp.Body == http.NoBody {
		return
	}
	b := hold(resp, limit)
	b.await(req, min(max(wait, minDrainTime), maxDrainTime))
	b.seal()
}

// wasCut reports whether a drain has dropped the end of resp's body.
func wasCut(resp *http.Response) bool {
	b, ok := resp.Body.(*heldBody)
	if !ok {
		return false
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return errors.Is(b.err, errDiscarded)
}

// A heldBody reads ahead in a body, on a goroutine, so that we can stop waiting
// for it without losing a byte.
type heldBody struct {
	src      io.Reader
	closeSrc func() error
	limit    int
	arrived  chan struct{} // signalled after each read ahead
	stopped  chan struct{} // closed when reading ahead is over

	mu   sync.Mutex
	data []byte // read ahead, and not yet given out
	err  error  // what follows data; nil if src has more
}

// hold makes resp's body a heldBody that reads up to limit bytes ahead, if it is not one.
func hold(resp *http.Response, limit int) *heldBody {
	if b, ok := resp.Body.(*heldBody); ok && b.limit >= limit {
		return b
	}
	b := &heldBody{
		src: resp.Body, closeSrc: sync.OnceValue(resp.Body.Close), limit: limit,
		arrived: make(chan struct{}, 1), stopped: make(chan struct{}),
	}
	resp.Body = b
	go b.readAhead()
	return b
}

// readAhead asks for one byte over the limit, to see the end of a body that just fits.
func (b *heldBody) readAhead() {
	defer close(b.stopped)
	chunk := make([]byte, min(b.limit+1, 1<<10))
	for left, ended := b.limit+1, false; left > 0 && !ended; {
		n, err := b.src.Read(chunk[:min(left, len(chunk))])
		left -= n
		b.mu.Lock()
		if b.err == nil {
			b.data, b.err = append(b.data, chunk[:n]...), err
		}
		ended = b.err != nil
		b.mu.Unlock()
		select {
		case b.arrived <- struct{}{}:
		default:
		}
	}
}

// await returns what has been read ahead once that is over, the time is up, or
// req is cancelled.
func (b *heldBody) await(req *http.Request, limit time.Duration) []byte {
	timer := time.NewTimer(limit)
	defer timer.Stop()
	select {
	case <-b.stopped:
	case <-timer.C:
	case <-req.Context().Done():
	case <-req.Cancel: //nolint:staticcheck // http.Client's Timeout still arrives this way.
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.data
}

// whole reports whether reading ahead has reached the end of the body.
func (b *heldBody) whole() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return atEnd(b.err)
}

// seal closes the source. What was read ahead stays readable.
func (b *heldBody) seal() {
	b.mu.Lock()
	if b.err == nil {
		b.err = errDiscarded
	}
	b.mu.Unlock()
	_ = b.closeSrc() // we have all that we want of it
}

func (b *heldBody) Read(p []byte) (int, error) {
	for stopped := false; ; {
		b.mu.Lock()
		n, err := copy(p, b.data), b.err
		b.data = b.data[n:]
		b.mu.Unlock()
		switch {
		case n > 0 || len(p) == 0:
			return n, nil
		case err != nil:
			return 0, err
		case stopped:
			return b.src.Read(p)
		}
		select {
		case <-b.arrived:
		case <-b.stopped:
			stopped = true
		}
	}
}

func (b *heldBody) Close() error {
	b.mu.Lock()
	b.data, b.err = nil, http.ErrBodyReadAfterClose
	b.mu.Unlock()
	return b.closeSrc()
}
