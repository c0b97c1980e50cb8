package bidehttp

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/bide-go/bide/hint"
	"github.com/bide-go/bide/internal/dialect"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/redact"
)

// statusBodyTime is the most that a slow body delays a [StatusError].
const statusBodyTime = 2 * time.Second

// A StatusError is a response with an error status, as an error. It steers
// [bide.Do] as the response would steer a zero [Transport], and stops it if a
// Transport has already given up on that response.
type StatusError struct {
	StatusCode int
	Header     http.Header
	// Body is the response's body, or its first 64 KiB.
	Body []byte
	// Truncated reports that the body was longer, too slow or cut.
	Truncated bool

	relay                  //nolint:unused // Package loop looks for its method.
	req      *http.Request // nil if unknown
	received time.Time
}

type relay = loop.Relay //nolint:unused // As above.

// CheckResponse returns nil if resp's status is under 400. Otherwise it reads
// the start of the body, closes it, and returns a [*StatusError].
func CheckResponse(resp *http.Response) error {
	if resp.StatusCode < 400 {
		return nil
	}
	e := statusErrorOf(resp, statusBodyTime)
	if resp.Body != nil {
		resp.Body.Close()
	}
	return e
}

// statusErrorOf leaves resp's body whole. Its read ends by itself if the request is cancelled.
func statusErrorOf(resp *http.Response, within time.Duration) *StatusError {
	e := &StatusError{StatusCode: resp.StatusCode, Header: resp.Header, req: resp.Request, received: time.Now()}
	body, err := readAhead(context.Background(), resp, dialect.MaxBody, within)
	e.Body, e.Truncated = body, err != nil
	return e
}

// Error names the request and the status. It leaves out the body, the URL's
// userinfo and its query values, since any of them may hold a secret.
func (e *StatusError) Error() string {
	text := strings.TrimSpace(fmt.Sprint(e.StatusCode, " ", http.StatusText(e.StatusCode)))
	if e.req != nil && e.req.URL != nil {
		text = fmt.Sprintf("%s %s: %s", cmp.Or(e.req.Method, http.MethodGet), redact.Clip(redact.URL(e.req.URL.String())), text)
	}
	if inner := e.Unwrap(); inner != nil {
		text += ": " + inner.Error()
	}
	return text
}

// Response returns the response again, with a reader of Body that needs no closing.
func (e *StatusError) Response() *http.Response {
	body := keptBody{start: bytes.NewReader(e.Body)}
	if e.Truncated {
		body.err = io.ErrUnexpectedEOF
	}
	return &http.Response{
		Status: fmt.Sprint(e.StatusCode, " ", http.StatusText(e.StatusCode)), StatusCode: e.StatusCode,
		Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: e.Header, Body: body, ContentLength: -1, Request: e.req,
	}
}

// Retryable reports whether the status is one that is retried, and the request
// is safe to send again.
func (e *StatusError) Retryable() bool {
	if report, ok := ReportOf(e.Response()); ok && report.Reason != "" {
		return false // a Transport has judged it, with its own predicate
	}
	r := e.reading()
	var t *Transport
	safe := e.req == nil || (r.Shows(dialect.NotRun) || t.resendable(e.req)) && !t.followsWrite(e.req)
	return safe && r.Shows(dialect.Retry)
}

// RetryAfter returns the response's hint, if it has one.
func (e *StatusError) RetryAfter() (time.Duration, bool) {
	r := e.reading()
	return r.Wait, r.HasWait
}

// Throttled reports whether the response is a refusal for going too fast.
func (e *StatusError) Throttled() bool { return e.reading().Shows(dialect.Throttle) }

// Unwrap returns a [*bide.Error] if a Transport gave up on the response.
func (e *StatusError) Unwrap() error {
	if a := attachedTo(e.req); a != nil && a.ending.GaveUp() {
		return a.ending
	}
	return nil
}

func (e *StatusError) reading() dialect.Reading {
	resp := e.Response()
	wait, ok := hint.Wait(resp, cmp.Or(e.received, time.Now()))
	reply := dialect.Reply{Status: e.StatusCode, Header: e.Header, To: dialect.KindOf(e.req), Hinted: ok}
	if dialect.WantsBody(resp) {
		reply.Body = decoded(e.Header, e.Body)
	}
	return classify(reply, wait, hint.Advice{})
}
