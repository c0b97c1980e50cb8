package fetch

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

// mostWrongCopies ends the downloads, which may be large, when it is the checksum that is wrong.
const mostWrongCopies = 3

// refused handles a status of 400 or more. Its body is not the download, so it is
// shown but not saved, unless --fail-with-body or --no-fail asks.
func (t *transfer) refused(ctx context.Context, resp *http.Response) error {
	f := t.statusFailure(resp)
	// A signed URL that was good a moment ago may have expired during the retries.
	if report, _ := bidehttp.ReportOf(resp); t.redirected && report.Attempts > 1 && f.reason == bide.NotRetryable {
		f.passing = t.mayRepeat(t.from)
	}
	if f.passing || t.Fail || t.written > t.start {
		return f
	}

	var w io.Writer
	switch mayStandIn := t.sum == "" && !t.Continue; {
	case t.NoFail && mayStandIn:
		return t.deliver(ctx, resp)
	case t.FailWithBody && t.place.kind != toStdout && mayStandIn:
		if t.deliver(ctx, resp) == nil {
			if err := t.out.finish(); err != nil {
				return err
			}
		}
		return f
	case t.JSON:
		w = t.excerpt()
	case t.place.kind == toStdout && t.sum == "":
		w = t.stdout
	default:
		return f
	}
	if t.putHeads(w) == nil {
		n, _, _ := t.copyBody(w, resp) // the status is the failure to report
		t.bytes += n
	}
	return f
}

// deliver adds a response's body to the destination.
func (t *transfer) deliver(ctx context.Context, resp *http.Response) error {
	if _, ok := t.out.(*download); ok && resp.StatusCode == http.StatusNotModified {
		return nil // the file stays as it is
	}
	if err := t.join(resp); err != nil {
		return err
	}
	n, readErr, err := t.copyBody(t.job, resp)
	t.part.size += n
	t.bytes += n
	if readErr != nil {
		return t.cut(ctx, readErr)
	}
	return err
}

// verify checks a whole body against its checksum. Nothing of a wrong one has been let
// through, so it can be fetched again.
func (t *transfer) verify() error {
	out, ok := t.out.(rewinder)
	if _, isFile := out.(*download); !ok || isFile && t.response.StatusCode == http.StatusNotModified {
		return nil
	}
	err := t.sum.verify(out.contents())
	f, isWrong := errors.AsType[*failure](err)
	if !isWrong {
		return err
	}
	if t.part.joined && t.hasOldPart { // which may be of an older version
		f.atOnce, t.hasOldPart = true, false
	} else {
		t.wrongCopies++
		f.passing = t.wrongCopies < mostWrongCopies && t.mayRepeat(t.from)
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
	_, garbled := errors.AsType[decodeError](err)
	mendable := !garbled && (!tried || !ending.GaveUp() || t.Wait > 0)
	if ctx.Err() != nil {
		err, mendable = context.Cause(ctx), t.MaxBodyTime > 0
	}
	f := t.transitFailure(err)
	f.text = "the body is incomplete: " + f.text

	// The Transport has asked the last URL for the rest, unless it had no time to.
	continues := t.part.continuable() && (t.redirected || t.Continue || ctx.Err() != nil || t.Wait > 0)
	f.passing = mendable && !t.Transport.DisableResume && t.from.method == http.MethodGet && (continues || t.canRewind())
	f.atOnce = t.advanced() && f.passing
	return f
}

// copyBody tells an error in reading resp's body from one in writing it to w.
func (t *transfer) copyBody(w io.Writer, resp *http.Response) (n int64, readErr, writeErr error) {
	t.task.Transfer(resp.ContentLength)
	body := io.TeeReader(resp.Body, t.task)
	if t.unpacks(resp) {
		body = &unpacker{packed: watchedReader{r: body}, encodings: resp.Header.Values("Content-Encoding")}
	}
	watched := &watchedReader{r: body}
	if n, writeErr = copyPooled(w, watched); watched.err != nil {
		return n, watched.err, nil
	}
	return n, nil, writeErr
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
