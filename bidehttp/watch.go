package bidehttp

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"time"
)

// A timeoutError is one of our own timeouts. Like net/http's, it matches
// [context.DeadlineExceeded].
type timeoutError struct {
	awaited string
	after   time.Duration
}

func (e *timeoutError) Error() string {
	return fmt.Sprintf("no %s for %v", e.awaited, e.after.Round(time.Millisecond))
}
func (e *timeoutError) Timeout() bool        { return true }
func (e *timeoutError) Is(target error) bool { return target == context.DeadlineExceeded }

// A watch times one attempt. It cancels and sets no deadline, because the
// attempt's context goes on to govern a body that may take any time.
type watch struct {
	cancel  context.CancelCauseFunc
	timer   *time.Timer // until the headers; nil for no timeout
	timeout *timeoutError
}

func startWatch(ctx context.Context, timeout time.Duration) (context.Context, *watch) {
	w := new(watch)
	ctx, w.cancel = context.WithCancelCause(ctx)
	if timeout > 0 {
		w.timeout = &timeoutError{"response", timeout}
		w.timer = time.AfterFunc(timeout, func() { w.cancel(w.timeout) })
	}
	return ctx, w
}

// headers ends the attempt's timeout and hands its context to the body, which
// calls stalled if it is idle for too long.
func (w *watch) headers(resp *http.Response, err error, idle time.Duration, stalled func()) (*http.Response, error) {
	if w.timer != nil && !w.timer.Stop() {
		if resp != nil {
			resp.Body.Close()
		}
		// A status that became an error did arrive, and needs the context no more.
		if _, ok := errors.AsType[*StatusError](err); !ok {
			resp, err = nil, w.timeout
		}
	}
	// An upgraded connection is the caller's, and must stay writable.
	if err != nil || resp.Body == http.NoBody || resp.StatusCode == http.StatusSwitchingProtocols {
		w.cancel(nil)
		return resp, err
	}
	resp.Body = &watchedBody{ReadCloser: resp.Body, cancel: w.cancel, idle: idle, stalled: stalled}
	return resp, nil
}

// A watchedBody ends its context when it is closed, or when it stalls. Only time
// spent inside Read counts, so a slow reader is never cut.
type watchedBody struct {
	io.ReadCloser
	cancel  context.CancelCauseFunc
	idle    time.Duration
	stalled func()
	timer   *time.Timer
	err     error // of the stall
}

func (b *watchedBody) Read(p []byte) (int, error) {
	switch {
	case b.idle <= 0:
		return b.ReadCloser.Read(p)
	case b.err != nil:
		return 0, b.err
	case b.timer == nil:
		b.timer = time.AfterFunc(b.idle, func() { b.cancel(&timeoutError{"data", b.idle}) })
	default:
		b.timer.Reset(b.idle)
	}
	n, err := b.ReadCloser.Read(p)
	if b.timer.Stop() {
		return n, err
	}
	// Even an EOF is a stall now: a server may end its body because we hung up.
	b.err = &timeoutError{"data", b.idle}
	b.stalled()
	return n, b.err
}

func (b *watchedBody) Close() error {
	defer b.cancel(nil)
	return b.ReadCloser.Close()
}
