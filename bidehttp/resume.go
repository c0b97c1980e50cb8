package bidehttp

import (
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

// A resumer is a response body that goes on after a cut, with a request for the rest.
type resumer struct {
	t    *Transport
	req  *http.Request
	rest wire.Rest
	err  error // what ended the current reply, or the resume that failed
	// crawls counts the replies in a row that never reached MinSpeed.
	crawls int

	mu     sync.Mutex // Close may come while Read blocks
	body   io.ReadCloser
	cancel context.CancelFunc // ends req's context, from the first resume on
	closed bool

	// handedOver is set once body decodes another resumer, which mends all further cuts.
	// Only Read uses it, so it needs no lock.
	handedOver bool
}

func makeResumable(t *Transport, req *http.Request, resp *http.Response) {
	if rest, ok := wire.RestOf(req, resp); ok {
		resp.Body = &resumer{t: t, req: req, rest: rest, body: resp.Body}
	}
}

func (r *resumer) Read(p []byte) (n int, err error) {
	if len(p) == 0 {
		return 0, nil
	}
	if r.err == nil {
		n, r.err = r.read(r.body, p)
	}
	// Bytes that came with a cut are handed over before the wait.
	if n == 0 && isCut(r.err) && r.rest.Resumable() && !r.handedOver && r.req.Context().Err() == nil {
		n, r.err = r.resume(p, r.err)
		if r.err == nil && r.handedOver {
			n, r.err = r.read(r.body, p)
		}
	}
	if n > 0 && !atEnd(r.err) {
		return n, nil
	}
	return n, r.err
}

// read reads from one reply. A cut after the last byte is no cut.
func (r *resumer) read(body io.Reader, p []byte) (int, error) {
	n, err := r.rest.Read(body, p)
	if r.rest.Done() && isCut(err) {
		return n, io.EOF
	}
	return n, err
}

// isCut reports whether a body's read error is one that a resume may mend. It is
// not if a Transport below this one has tried already.
func isCut(err error) bool {
	if err == nil || atEnd(err) {
		return false
	}
	_, tried := errors.AsType[*bide.Error](err)
	return !tried && transient(err)
}

// atEnd reports whether err is the end of a body. An error that wraps io.EOF is not.
func atEnd(err error) bool {
	return err == io.EOF //nolint:errorlint // As io.Reader's contract says.
}

// resume is a call whose first attempt was the cut reply. It succeeds when it
// has read a byte into p, so that a reply without progress spends an attempt.
func (r *resumer) resume(p []byte, cut error) (n int, err error) {
	if err := r.replace(http.NoBody); err != nil {
		return 0, err
	}
	req := new(*r.req)
	req.Header = wire.CloneHeader(req.Header)
	r.rest.Ask(req.Header)

	var c call
	c.prepare(r.t, req, nil) // the rest must come from where the start did
	c.loop.Failed, c.loop.Start = redact.Brief(cut), time.Time{}
	if r.crawled(cut, c.loop.Rules) {
		c.loop.End = loop.Ending[loop.Reason]{Reason: loop.AttemptsSpent, Attempts: r.crawls, Errors: []error{cut}}
		return 0, r.failure(&c)
	}
	c.loop.Run(req.Context(), &loop.Front{Discard: c.discard, Attempt: func(ctx context.Context, a loop.Attempt) {
		c.attempt(ctx, a)
		if v := &c.loop.Verdict; c.resp != nil && !v.Retry && v.Stop == "" {
			n, err = r.join(&c, p)
		}
	}})
	if c.loop.End.Reason != "" {
		return 0, r.failure(&c)
	}
	if err := r.replace(c.resp.Body); err != nil {
		return 0, err
	}
	return n, err
}

// join reads the first bytes of the rest from a reply that c took for a success, and corrects
// c's verdict if there are none.
func (r *resumer) join(c *call, p []byte) (n int, err error) {
	v := &c.loop.Verdict
	if err := r.rest.Join(c.resp); err != nil {
		v.Err, v.Stop = err, loop.NotRetryable
		return 0, err
	}
	if c.resp.StatusCode == http.StatusOK {
		r.skipDelivered(c.req, c.resp)
	}
	// What is handed over is read outside this call, lest its resumes queue behind this attempt.
	for n == 0 && err == nil && !r.handedOver {
		n, err = r.read(c.resp.Body, p)
	}
	if n == 0 && err != nil && !atEnd(err) {
		v.Err, v.Retry = err, true
		if !isCut(err) {
			v.Stop = loop.NotRetryable
		}
	}
	return n, err
}

// crawled counts a cut, and reports whether the attempts have all gone on replies that were
// too slow. Their few bytes are no progress, or a slow server would be asked for ever.
func (r *resumer) crawled(cut error, rules *loop.Rules) bool {
	r.crawls++
	if e, ok := errors.AsType[*timeoutError](cut); !ok || !e.crawled {
		r.crawls = 0
	}
	return rules.MaxAttempts > 0 && r.crawls >= rules.MaxAttempts || rules.MaxFailures > 0 && r.crawls >= rules.MaxFailures
}

// skipDelivered makes the body of a whole reply start where the caller's has got to.
func (r *resumer) skipDelivered(req *http.Request, resp *http.Response) {
	if r.rest.Packed(resp) {
		// Stored gzip has a length, and can be resumed without starting again.
		if packed, _ := wire.RestOf(req, resp); packed.Sized() {
			resp.Body, r.handedOver = &resumer{t: r.t, req: req, rest: packed, body: resp.Body}, true
		}
		resp.Body = wire.ReadCloser{Reader: &gunzipper{src: resp.Body}, Closer: resp.Body}
	}
	resp.Body = r.rest.Within(resp.Body)
}

// failure closes the reply that ended a resume, and words the read error.
func (r *resumer) failure(c *call) error {
	at := fmt.Sprintf("bidehttp: body cut at byte %d", r.rest.Next)
	if c.resp != nil {
		c.resp.Body.Close()
		if c.resp.StatusCode >= 400 {
			at += fmt.Sprintf(", and the request for the rest got %d", c.resp.StatusCode)
		}
	}
	// The error must not pass for the end of the body, even if the last attempt met EOF.
	for i, e := range c.loop.End.Errors {
		if errors.Is(e, io.EOF) {
			c.loop.End.Errors[i] = io.ErrUnexpectedEOF
		}
	}
	return fmt.Errorf("%s: %w", at, c.error())
}

// replace closes the current reply and reads from body. It fails, having closed body, if the
// caller has closed r.
func (r *resumer) replace(body io.ReadCloser) error {
	r.mu.Lock()
	closed := r.closed
	if !closed {
		r.body, body = body, r.body
	}
	if !closed && r.cancel == nil {
		ctx, cancel := context.WithCancel(r.req.Context())
		r.req, r.cancel = r.req.WithContext(ctx), cancel
	}
	r.mu.Unlock()
	body.Close()
	if closed {
		return http.ErrBodyReadAfterClose
	}
	return nil
}

func (r *resumer) Close() error {
	r.mu.Lock()
	body, cancel, closed := r.body, r.cancel, r.closed
	r.closed = true
	r.mu.Unlock()
	if closed {
		return nil
	}
	if cancel != nil {
		defer cancel()
	}
	return body.Close()
}

// A gunzipper decodes src. Unlike a [gzip.Reader], it reads nothing until it is read.
type gunzipper struct {
	src     io.Reader
	decoder *gzip.Reader
	err     error // of reading gzip's header
}

func (g *gunzipper) Read(p []byte) (int, error) {
	if g.decoder == nil && g.err == nil {
		g.decoder, g.err = gzip.NewReader(g.src)
	}
	if g.err != nil {
		return 0, g.err
	}
	return g.decoder.Read(p)
}
