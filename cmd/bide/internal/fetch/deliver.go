package fetch

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
)

// mostWrongCopies ends the downloads, which may be large, when it is the checksum that is wrong.
const mostWrongCopies = 3

// refused handles a status of 400 or more. Its body is not the download, so it is
// shown but not saved, unless --fail-with-body or --no-fail asks.
func (t *transfer) refused(ctx context.Context, resp *http.Response) error {
	f := t.statusFailure(resp)
	// A signed URL that was good a moment ago may have expired during the retries.
	if report, _ := bidehttp.ReportOf(resp); t.redirected && report.Attempts > 1 && f.reason == bide.NotRetryable {
		f.retry = t.mayRepeat(t.from)
	}
	if f.retry || t.flags.fail || t.written > t.start {
		return f
	}

	var w io.Writer
	switch mayStandIn := t.sum == "" && !t.flags.continues; {
	case t.flags.noFail && !t.flags.failWithBody && mayStandIn:
		return t.deliver(ctx, resp)
	case t.flags.failWithBody && t.place.kind != toStdout && mayStandIn:
		if err := t.deliver(ctx, resp); err != nil {
			return f
		}
		return cmp.Or(t.out.finish(), error(f))
	case t.flags.json:
		w = &t.body
	case t.place.kind == toStdout && t.sum == "":
		w = t.stdout
	default:
		return f
	}
	if err := t.putHeads(w); err == nil {
		t.copyBody(ctx, w, resp) //nolint:errcheck // The status is the failure to report.
	}
	return f
}

// deliver adds a response's body to the destination.
func (t *transfer) deliver(ctx context.Context, resp *http.Response) error {
	if err := t.join(resp); err != nil {
		return err
	}
	return t.copyBody(ctx, t.job, resp)
}

// verify checks a whole body against its checksum. Nothing of a wrong one has been let
// through, so it can be fetched again.
func (t *transfer) verify() error {
	err := t.sum.verify(t.out.(rewinder).contents())
	f, isWrong := errors.AsType[*failure](err)
	if !isWrong {
		return err
	}
	if t.part.joined && t.part.old { // which may be of an older version
		f.atOnce, t.part.old = true, false
	} else {
		t.wrongCopies++
		f.retry = t.wrongCopies < mostWrongCopies && t.mayRepeat(t.from)
	}
	t.part.forget()
	if t.from.header["Cache-Control"] == nil {
		t.from = t.from.with("Cache-Control", "no-cache")
	}
	return f
}

// cut words a body's read error, and says whether another try may mend it.
func (t *transfer) cut(ctx context.Context, err error) *failure {
	ending, tried := errors.AsType[*bide.Error](err)
	mendable := !tried || !ending.GaveUp() || t.flags.wait > 0
	if ctx.Err() != nil {
		err, mendable = context.Cause(ctx), t.flags.timesEachAttempt()
	}
	f := t.transitFailure(err)
	f.text = "the body is incomplete: " + f.text

	// The Transport has asked the last URL for the rest, unless it had no time to.
	continues := t.part.continuable() && (t.redirected || t.flags.continues || ctx.Err() != nil || t.flags.wait > 0)
	f.retry = mendable && !t.transport.DisableResume && t.from.method == http.MethodGet && (continues || t.canRewind())
	f.atOnce = t.advanced() && f.retry
	return f
}

// copyBody writes resp's body to w, and counts it.
func (t *transfer) copyBody(ctx context.Context, w io.Writer, resp *http.Response) (err error) {
	t.task.Transfer(resp.ContentLength)
	source := &watchedReader{r: io.TeeReader(resp.Body, t.task)}
	var body io.Reader = source
	// Unpacking is not left to net/http, so that the Transport resumes the packed bytes.
	if t.flags.compressed && resp.Header.Get("Content-Encoding") != "" {
		body, err = unpack(source, resp.Header)
	}
	if err == nil {
		var n int64
		n, err = copyPooled(w, body)
		t.part.size += n
		t.bytes += n
	}
	_, isLocal := errors.AsType[*failure](err)
	switch {
	case source.err != nil:
		return t.cut(ctx, source.err)
	case err != nil && !isLocal:
		return failuref(exit.Network, "the body is incomplete: it cannot be unpacked: %v", err)
	}
	return err
}

type copyBuffer [64 << 10]byte

var copyBuffers = sync.Pool{New: func() any { return new(copyBuffer) }}

// copyPooled is [io.Copy], whose own buffer would cost more than fetching a small body.
func copyPooled(w io.Writer, r io.Reader) (int64, error) {
	buf := copyBuffers.Get().(*copyBuffer)
	defer copyBuffers.Put(buf)
	return io.CopyBuffer(w, r, buf[:])
}

// A watchedReader remembers a read error.
type watchedReader struct {
	r   io.Reader
	err error
}

func (w *watchedReader) Read(p []byte) (int, error) {
	n, err := w.r.Read(p)
	if err != nil && err != io.EOF {
		w.err = err
	}
	return n, err
}
