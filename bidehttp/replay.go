package bidehttp

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/spool"
	"github.com/bide-go/bide/internal/wire"
)

var errNoReplay = errors.New("the request's body cannot be sent again")

// A replay gives each attempt of a call its own reader of the whole request body.
type replay struct {
	req    *http.Request
	shared *sharedBody   // nil if the body is empty, or has GetBody
	next   io.ReadCloser // for the next attempt; nil once it is taken
}

func (r *replay) start(req *http.Request, limit int64) {
	r.req, r.next = req, req.Body
	if !wire.HasBody(req) || req.GetBody != nil {
		return
	}
	r.shared = share(req, cmp.Or(limit, DefaultReplayBuffer))
	if err := r.rewind(); err != nil { // a file that is being cut
		r.next = keptBody{http.NoBody, err}
	}
}

// take hands over the Body and GetBody of the attempt that ctx governs.
func (r *replay) take(ctx context.Context) (io.ReadCloser, func() (io.ReadCloser, error)) {
	body, shared := r.next, r.shared
	r.next = nil
	if shared == nil {
		return body, r.req.GetBody
	}
	return closedInTime(ctx, body), func() (io.ReadCloser, error) { return shared.lend(ctx) }
}

// closedInTime closes a body at its end, for a signer that reads and never closes; and at the
// end of ctx, since net/http does not return while a Read blocks.
func closedInTime(ctx context.Context, body io.ReadCloser) io.ReadCloser {
	return onEnd(body, orOnDone(ctx, func() { body.Close() }))
}

// rewind readies the body of the next attempt.
func (r *replay) rewind() (err error) {
	switch {
	case r.shared != nil:
		r.next, err = r.shared.open()
		return err
	case !wire.HasBody(r.req):
		r.next = r.req.Body
		return nil
	}
	next, err := r.req.GetBody()
	if err != nil || next == nil {
		return cannotReplay(cmp.Or(err, errors.New("GetBody returned none")))
	}
	r.next = next
	return nil
}

func cannotReplay(why error) error {
	switch {
	case errors.Is(why, errNoReplay):
		return why
	case errors.Is(why, spool.ErrTaken):
		return fmt.Errorf("%w: it is a stream longer than ReplayBuffer; send a file, or set GetBody", errNoReplay)
	}
	return fmt.Errorf("%w: %w", errNoReplay, redact.Error(why))
}

// bytes returns the whole body, if it is short and can be had without a wait; else nil.
func (r *replay) bytes() []byte {
	if r.shared != nil && r.shared.tape != nil {
		return r.shared.tape.Whole()
	}
	if r.req.GetBody == nil || r.req.ContentLength > DefaultReplayBuffer {
		return nil
	}
	body, err := r.req.GetBody()
	if err != nil || body == nil {
		return nil
	}
	defer body.Close()
	data, err := io.ReadAll(http.MaxBytesReader(nil, body, DefaultReplayBuffer))
	if err != nil {
		return nil
	}
	return data
}

// release closes what no attempt took.
func (r *replay) release() {
	if r.next != nil {
		r.next.Close()
	}
	if r.shared != nil {
		r.shared.leave()
	}
}

// A sharedBody is a caller's Body that several attempts read. The base transport may
// go on reading after it has returned, so the last user to leave closes it.
type sharedBody struct {
	reader func() (io.ReadCloser, error) // starts at the first byte
	close  func() error
	tape   *spool.Tape // nil for a file

	users atomic.Int32                 // the call, and each reader in use
	lent  atomic.Pointer[sharedReader] // the latest that GetBody gave
}

func share(req *http.Request, limit int64) *sharedBody {
	s := &sharedBody{reader: fileReader(req.Body), close: sync.OnceValue(req.Body.Close)}
	s.users.Store(1)
	if s.reader != nil {
		return s
	}
	if limit < 0 || req.ContentLength > limit {
		limit = 0
	}
	s.tape = spool.NewTape(req.Body)
	s.reader, s.close = func() (io.ReadCloser, error) { return s.tape.Open(limit) }, s.tape.Close
	return s
}

func (s *sharedBody) open() (io.ReadCloser, error) {
	r, err := s.reader()
	if err != nil {
		return nil, cannotReplay(err)
	}
	s.users.Add(1)
	return &sharedReader{r, sync.OnceFunc(s.leave)}, nil
}

// lend is an attempt's GetBody.
func (s *sharedBody) lend(ctx context.Context) (io.ReadCloser, error) {
	r, err := s.open()
	if err != nil {
		return nil, err
	}
	s.replaceLent(r.(*sharedReader))
	return closedInTime(ctx, r), nil
}

// replaceLent stops waiting for the reader that was lent before r, which may be nil. HTTP/2
// gets a body for a resend of its own, and never closes it if that resend finds no connection.
func (s *sharedBody) replaceLent(r *sharedReader) {
	before := s.lent.Swap(r)
	if before != nil {
		before.leave()
	}
}

func (s *sharedBody) leave() {
	left := s.users.Add(-1)
	if left == 0 {
		_ = s.close() // the request has been sent
	}
}

type sharedReader struct {
	io.ReadCloser
	leave func()
}

func (r *sharedReader) Close() error {
	defer r.leave()
	return r.ReadCloser.Close()
}
