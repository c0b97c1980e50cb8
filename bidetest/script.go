package bidetest

import (
	"cmp"
	"context"
	"io"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"
)

// A Reply is one step of a [Script]. The zero Reply is an empty 200.
// It must not be changed once a Script has it.
type Reply struct {
	Status int // 0 means 200
	Header http.Header
	Body   string

	// Delay is the time between reading the request and replying. It ends
	// early if the client gives up.
	Delay time.Duration

	// Drop closes the connection (in HTTP/2, resets the stream) in place of a
	// reply. Mind that if the connection had been used before, net/http's
	// Transport resends an idempotent request by itself.
	Drop bool

	// CutAt, if not 0, announces the whole Body but drops the connection after
	// that many bytes of it. A negative value cuts before the first byte.
	CutAt int
}

// A Request is what a [Script] received. Its Header is shared between calls of
// [Script.Requests], so it is safe for concurrent reading only.
type Request struct {
	Time   time.Time // when its headers arrived
	Method string
	URL    string // as sent, such as "/items?page=2"
	Header http.Header
	Body   string // as much as arrived
}

// A Script is a handler that gives its replies in order, and then repeats the
// last. It is safe for concurrent use.
type Script struct {
	replies []Reply

	mu       sync.Mutex
	requests []Request
}

// NewScript returns a Script of the given replies. With none, it answers 200.
func NewScript(replies ...Reply) *Script {
	return &Script{replies: slices.Clone(replies)}
}

// Requests returns the requests so far, in order of arrival.
func (s *Script) Requests() []Request {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.requests)
}

// ServeHTTP reads and records the whole request, then gives the next reply.
func (s *Script) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var reply Reply
	if i := s.record(r); len(s.replies) > 0 {
		reply = s.replies[min(i, len(s.replies)-1)]
	}
	pause(r.Context(), reply.Delay)
	if reply.Drop {
		panic(http.ErrAbortHandler)
	}
	for key, values := range reply.Header {
		for _, v := range values {
			w.Header().Add(key, v)
		}
	}
	body := reply.Body
	if reply.CutAt != 0 {
		w.Header().Set("Content-Length", strconv.Itoa(len(body)))
		body = body[:min(max(reply.CutAt, 0), len(body))]
	}
	w.WriteHeader(cmp.Or(reply.Status, http.StatusOK))
	_, _ = io.WriteString(w, body) // the client may have left
	if len(body) < len(reply.Body) {
		_ = http.NewResponseController(w).Flush()
		panic(http.ErrAbortHandler)
	}
}

// record returns r's place in the script, which it takes before its body
// arrives, so that a slow upload does not reorder the replies.
func (s *Script) record(r *http.Request) int {
	s.mu.Lock()
	i := len(s.requests)
	s.requests = append(s.requests, Request{Time: time.Now(), Method: r.Method, URL: r.URL.String(), Header: r.Header.Clone()})
	s.mu.Unlock()

	body, _ := io.ReadAll(r.Body) // a partial body is worth recording

	s.mu.Lock()
	defer s.mu.Unlock()
	s.requests[i].Body = string(body)
	return i
}

// pause waits for d, and aborts the handler if its request ends first.
func pause(ctx context.Context, d time.Duration) {
	if d <= 0 {
		return
	}
	select {
	case <-time.After(d):
	case <-ctx.Done():
		panic(http.ErrAbortHandler)
	}
}
