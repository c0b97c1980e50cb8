package share

import (
	"io"
	"net/http"
	"slices"
	"time"
)

const (
	// An attempt that has had no answer for hungAfter takes no newcomers, nor does one
	// that a client gave up on after doubtAfter. They are likely to be the retries of
	// its own clients. At leaveAfter, those merged on it start another. It is not cut, as
	// the upstream may only be slow.
	leaveAfter = 20 * time.Second
	hungAfter  = 10 * time.Second
	doubtAfter = time.Second

	// pollAfter takes the place of leaveAfter for what may be a long poll of an API, which
	// a client would otherwise sit through twice.
	pollAfter = 2 * time.Second

	// joinWindow is how long a body of unknown length takes newcomers. After that it
	// may be a live stream, and a new fetch serves better.
	joinWindow = 30 * time.Second

	// A body that has sent nothing for stalledAfter takes no newcomers.
	stalledAfter = 2 * time.Second
)

// join returns a fetch for q, which it starts if need be, and a cursor on its body.
func (q *request) join(stale *entry) (*fetch, *cursor) {
	s := q.cache.lock(q.resource)
	defer s.Unlock()
	isSame := func(f *fetch) bool { return f.request.equals(q) }
	for _, f := range s.fetches {
		if !isSame(f) || !f.takes(q) {
			continue
		}
		if body := f.stream.open(q.Context()); body != nil {
			return f, body
		}
	}
	first := !slices.ContainsFunc(s.fetches, isSame)
	if q.maxAge == 0 {
		s.remove(isSame) // the client doubts what came before, so none of that may outlast its fetch
	}
	f := newFetch(q)
	s.fetches = append(s.fetches, f)
	body := f.stream.open(q.Context())
	go f.run(stale, first)
	return f, body
}

// takes reports whether f is of use to q, which equals its own request.
func (f *fetch) takes(q *request) bool {
	switch {
	case f.request.Group != q.Group || q.Method == http.MethodHead:
		return false
	case f.isAnswered():
		return f.takesLate(q)
	case f.request.variant(q.vary) != q.variant(q.vary):
		return false
	case q.again && f.request.began.After(q.began):
		return false // a client that has waited already must not take on a later one's deadline
	}
	sent := f.progress.Load().sent
	return sent.IsZero() || q.maxAge > 0 && !sent.Before(q.confirmedSince) && !f.hung()
}

func (f *fetch) takesLate(q *request) bool {
	r := f.reply
	if r == nil || f.entry != nil || r.status != http.StatusOK {
		return false
	}
	fresh := r.youngEnough(q) && (!r.stated || r.freshFor() > 0)
	mayBeLive := f.resp.ContentLength <= 0 && !q.kind.isPackage() && time.Since(f.answeredAt) >= joinWindow
	return r.suits(q) && fresh && (f.stream.isPaused() || f.stream.isMoving()) && !mayBeLive
}

func (f *fetch) isAnswered() bool {
	select {
	case <-f.answered:
		return true
	default:
		return false
	}
}

// silence is how long the attempt under way has had no answer.
func (f *fetch) silence() time.Duration {
	if sent := f.progress.Load().sent; !sent.IsZero() && !f.isAnswered() {
		return time.Since(sent)
	}
	return 0
}

func (f *fetch) hung() bool {
	silence := f.silence()
	return silence >= hungAfter || silence > 0 && f.doubted.Load()
}

// longestSilence is how long q waits for an attempt that is not its own.
func (q *request) longestSilence() time.Duration {
	if q.mayBeAPI() {
		return pollAfter
	}
	return leaveAfter
}

// announce gives f's outcome to its clients. If f has an answer to share, the clients of
// earlier fetches that hang come over to f.
func (f *fetch) announce() {
	s := f.request.cache.lock(f.request.resource)
	defer s.Unlock()
	close(f.answered)
	if f.reply == nil || f.trouble != "" {
		return
	}
	earlier := s.fetches[:max(slices.Index(s.fetches, f), 0)]
	for _, old := range slices.Clone(earlier) {
		if old.request.equals(f.request) && old.hung() {
			s.remove(func(other *fetch) bool { return other == old })
			close(old.overtaken)
		}
	}
}

// await returns the response for q's client, or errAgain. Given a stale entry, it may
// return that instead. It closes body, unless the response reads it.
func (f *fetch) await(q *request, body *cursor, stale *entry) (*http.Response, Source, error) {
	if resp := f.awaitOutage(q, stale); resp != nil {
		f.refresh()
		body.Close()
		return resp, Stale, nil
	}
	if err := f.wait(q); err != nil {
		body.Close()
		return nil, "", err
	}
	first, source := f.request == q, Merged
	if first {
		source = f.source
	}
	// Where all tokens share, a failure may still be one token's.
	applies := f.request.credential == q.credential || f.reply != nil && f.reply.status == http.StatusOK
	suits := applies && f.reply != nil && f.reply.suits(q)
	if f.err == nil && f.entry == nil && (first || suits) {
		return f.withCookies(q, f.response(q, body)), source, nil
	}
	body.Close()
	if f.err != nil && applies {
		return nil, source, f.err
	}
	if !suits {
		return nil, "", errAgain
	}
	resp := f.entry.response(q)
	if resp == nil {
		return nil, "", errAgain
	}
	return f.withCookies(q, resp), source, nil
}

// withCookies gives the upstream's cookies to the client whose request it answered.
func (f *fetch) withCookies(q *request, resp *http.Response) *http.Response {
	if q == f.request && f.resp != nil && len(f.resp.Header["Set-Cookie"]) > 0 {
		resp.Header["Set-Cookie"] = f.resp.Header["Set-Cookie"]
	}
	return resp
}

// wait returns nil once f is answered. A merged client does not wait for ever on
// a request that is not its own.
func (f *fetch) wait(q *request) error {
	for {
		var check <-chan time.Time
		if q != f.request {
			left := q.longestSilence() - f.silence()
			if left <= 0 {
				return errAgain
			}
			check = time.After(left)
		}
		select {
		case <-f.answered:
			return nil
		case <-f.overtaken:
			return errAgain
		case <-q.Context().Done():
			if f.silence() >= doubtAfter {
				f.doubted.Store(true)
			}
			return q.Context().Err()
		case <-check:
		}
	}
}

// response returns f's as q's own. Its Request stays, as that carries the call's report.
func (f *fetch) response(q *request, body *cursor) *http.Response {
	if f.reply == nil {
		resp := *f.resp
		resp.Body = ownBody{f.resp.Body, f, body}
		return &resp
	}
	resp := &http.Response{StatusCode: f.reply.status, Header: f.reply.header.unpack(), ContentLength: f.resp.ContentLength, Request: f.resp.Request}
	resp.Body = &mendedBody{request: q, reply: f.reply, length: resp.ContentLength, source: body}
	return resp
}

// An ownBody is the upstream's body, which ends its fetch when it is closed.
type ownBody struct {
	io.Reader
	fetch  *fetch
	cursor *cursor
}

func (b ownBody) Close() error {
	b.fetch.closeBody()
	return b.cursor.Close()
}
