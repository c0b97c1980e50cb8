package bidehttp

import (
	"cmp"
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
	crawled bool // the body gave some bytes, and never reached MinSpeed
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
		w.timeout = &timeoutError{awaited: "response", after: timeout}
		w.timer = time.AfterFunc(timeout, func() { w.cancel(w.timeout) })
	}
	return ctx, w
}

// headers ends the attempt's timeout and hands its context to the body, which
// calls stalled if it is slower than least.
func (w *watch) headers(resp *http.Response, err error, least floor, stalled func()) (*http.Response, error) {
	if w.timer != nil && !w.timer.Stop() {
		if resp != nil {
			resp.Body.Close()
		}
		// A status that became an error did arrive, and needs the context no more.
		if _, ok := errors.AsType[*StatusError](err); !ok {
			resp, err = nil, w.timeout
		}
	}
	if err != nil {
		w.cancel(nil)
		return nil, err
	}
	// An upgraded connection is the caller's, and may pause.
	if least.period > 0 && resp.Body != http.NoBody && resp.StatusCode != http.StatusSwitchingProtocols {
		resp.Body = &watchedBody{ReadCloser: resp.Body, cancel: w.cancel, floor: least, stalled: stalled}
	}
	resp.Body = onEnd(resp.Body, func() { w.cancel(nil) })
	return resp, nil
}

// defaultSpeedTime is curl's period for measuring a speed.
const defaultSpeedTime = 30 * time.Second

// A floor is the least that a body must give: so many bytes in each period. The zero floor asks nothing.
type floor struct {
	bytes  float64
	period time.Duration
}

func (t *Transport) floor() floor {
	if t.MinSpeed <= 0 {
		return floor{1, max(t.IdleTimeout, 0)}
	}
	period := cmp.Or(max(t.IdleTimeout, 0), defaultSpeedTime)
	return floor{float64(t.MinSpeed) * period.Seconds(), period}
}

// A watchedBody ends its context when it stalls. Only time spent inside Read counts, so a
// slow reader is never cut.
type watchedBody struct {
	io.ReadCloser
	cancel  context.CancelCauseFunc
	floor   floor
	stalled func()
	timer   *time.Timer

	got    float64       // bytes in this period
	spent  time.Duration // of this period
	keptUp bool          // in some period
}

func (b *watchedBody) Read(p []byte) (int, error) {
	if left := b.floor.period - b.spent; b.timer == nil {
		b.timer = time.AfterFunc(left, func() { b.cancel(&timeoutError{awaited: "data", after: b.floor.period}) })
	} else {
		b.timer.Reset(left)
	}
	began := time.Now()
	n, err := b.ReadCloser.Read(p)
	b.got, b.spent = b.got+float64(n), b.spent+time.Since(began)
	if !b.timer.Stop() {
		// Even an EOF is a stall now: a server may end its body because we hung up.
		b.stalled()
		return n, b.stall()
	}
	if b.got >= b.floor.bytes {
		b.got, b.spent, b.keptUp = 0, 0, true
	}
	return n, err
}

func (b *watchedBody) stall() error {
	if b.got == 0 || b.got >= b.floor.bytes {
		return &timeoutError{awaited: "data", after: b.floor.period}
	}
	return &timeoutError{fmt.Sprintf("more than %.0f bytes", b.got), b.floor.period, !b.keptUp}
}
