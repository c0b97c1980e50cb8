package main

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func behaviourSection(*testing.T) report {
	rows := probeAll(onLoopback)
	return report{markdown: table(len(rows[0]), rows)}
}

// probeAll returns a table with a row for each probe, and a column for each library.
func probeAll(open host) [][]string {
	libraries := []contender{plainBide, plainRetryable, plainFailsafe, {"azcore", viaAzcore(false)}}
	var situations []string
	for _, p := range probes {
		situations = append(situations, p.situation)
	}
	ctx, cancel := abandonAfter(trialWatch)
	defer cancel()
	return grid(append([]string{"Situation"}, namesOf(libraries)...), situations, 0, func(row, column int) string {
		return probes[row].run(&trial{ctx: ctx, open: open, connect: libraries[column].connect})
	})
}

// asked is a hint that is well over every library's first backoff.
const asked = 3 * time.Second

var probes = []struct {
	situation string
	run       func(*trial) string
}{
	{"`Retry-After` as a date", func(t *trial) string {
		return t.hint(http.StatusTooManyRequests, http.Header{"Retry-After": {askedUntil().Format(http.TimeFormat)}})
	}},
	{"`retry-after-ms`", func(t *trial) string {
		return t.hint(http.StatusTooManyRequests, http.Header{"Retry-After-Ms": {fmt.Sprint(asked.Milliseconds())}})
	}},
	{"GitHub's 403, quota spent", func(t *trial) string {
		return t.hint(http.StatusForbidden, http.Header{
			"X-Ratelimit-Remaining": {"0"}, "X-Ratelimit-Reset": {fmt.Sprint(askedUntil().Unix())}})
	}},
	{"Asked to wait an hour", func(t *trial) string { return t.longHint(time.Hour) }},
	{"Asked to wait past the deadline", func(t *trial) string {
		var cancel context.CancelFunc
		t.ctx, cancel = context.WithTimeout(t.ctx, 5*time.Second)
		defer cancel()
		return t.longHint(30 * time.Second)
	}},
	{"POST answered 500", func(t *trial) string { return t.post(bidetest.Reply{Status: http.StatusInternalServerError}) }},
	{"POST read, connection lost", func(t *trial) string { return t.post(bidetest.Reply{Drop: true}) }},
	{"2 MiB upload stream, refused", func(t *trial) string { return t.replay(2 << 20) }},
	{"Upload still being written", (*trial).liveStream},
	{"Download cut, with ETag", func(t *trial) string { return t.cut(`"v1"`) }},
	{"Download cut, without", func(t *trial) string { return t.cut("") }},
	{"503 with endless body", (*trial).stalledFailure},
	{"A discarded response", (*trial).discarded},
	{"503 for 2 s", (*trial).slowRecovery},
}

var (
	plainGet    = request{method: http.MethodGet}
	success     = bidetest.Reply{Status: http.StatusOK}
	unavailable = bidetest.Reply{Status: http.StatusServiceUnavailable, Body: "try again"}
)

// askedUntil is the end of the hint, rounded up to a second.
func askedUntil() time.Time { return time.Now().Add(asked + time.Second).UTC().Truncate(time.Second) }

func (t *trial) hint(status int, header http.Header) string {
	start := time.Now()
	seen := t.script(plainGet, bidetest.Reply{Status: status, Header: header}, success)
	switch {
	case len(seen) < 2:
		return "no retry"
	case seen[1].Time.Sub(start) < asked:
		return "too early"
	}
	return "waits"
}

func (t *trial) longHint(d time.Duration) string {
	header := http.Header{"Retry-After": {strconv.Itoa(int(d.Seconds()))}}
	seen := t.script(plainGet, bidetest.Reply{Status: http.StatusTooManyRequests, Header: header})
	switch {
	case len(seen) > 1:
		return "too early"
	case t.ctx.Err() != nil:
		return "sleeps"
	}
	return "gives up"
}

func (t *trial) post(reply bidetest.Reply) string {
	seen := t.script(request{method: http.MethodPost, body: []byte("pay 10")}, reply)
	if len(seen) > 1 {
		return "repeats it"
	}
	return "sends once"
}

func (t *trial) replay(size int) string {
	body := strings.Repeat("x", size)
	stream := struct{ io.Reader }{strings.NewReader(body)} // hides that it can seek
	seen := t.script(request{method: http.MethodPut, stream: stream}, unavailable, success)
	switch {
	case len(seen) < 2:
		return "no retry"
	case seen[1].Body != body:
		return "resends a part"
	}
	return "resends"
}

// liveStream ends the stream when the server hears of the request, or else after a pause.
func (t *trial) liveStream() string {
	stream, w := io.Pipe()
	defer stream.Close()
	pause := time.AfterFunc(asked, func() { w.Close() })
	var early atomic.Bool
	t.call(func(_ http.ResponseWriter, r *http.Request) {
		early.Store(pause.Stop())
		w.Close()
		_, _ = io.Copy(io.Discard, r.Body) // only its timing matters
	}, request{method: http.MethodPut, stream: io.MultiReader(strings.NewReader("the start"), stream)})
	if early.Load() {
		return "streams"
	}
	return "buffers"
}

func (t *trial) cut(etag string) string {
	file := strings.Repeat("0123456789", 1000)
	header := http.Header{"Accept-Ranges": {"bytes"}}
	if etag != "" {
		header.Set("ETag", etag)
	}
	first := bidetest.NewScript(bidetest.Reply{Header: header, Body: file, CutAt: len(file) / 2})
	var ranged atomic.Bool
	t.call(func(w http.ResponseWriter, r *http.Request) {
		if len(first.Requests()) == 0 {
			first.ServeHTTP(w, r)
			return
		}
		ranged.Store(r.Header.Get("Range") != "")
		maps.Copy(w.Header(), header)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(file))
	}, plainGet)
	switch {
	case !t.completed:
		return "fails"
	case t.body.String() != file:
		return "wrong bytes"
	case ranged.Load():
		return "resumes"
	}
	return "restarts"
}

func (t *trial) stalledFailure() string {
	var retry atomic.Bool
	t.call(func(w http.ResponseWriter, r *http.Request) {
		if !retry.Swap(true) {
			w.WriteHeader(http.StatusServiceUnavailable)
			_ = http.NewResponseController(w).Flush() // the client may have left
			<-r.Context().Done()
		}
	}, plainGet)
	switch {
	case t.completed:
		return "retries"
	case t.ctx.Err() != nil:
		return "hangs"
	}
	return "no retry"
}

func (t *trial) discarded() string {
	t.script(plainGet, unavailable, success)
	if t.unclosed.Load() > 0 {
		return "left open"
	}
	return "closed"
}

func (t *trial) slowRecovery() string {
	start := time.Now()
	t.call(func(w http.ResponseWriter, _ *http.Request) {
		if time.Since(start) < 2*time.Second {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}, plainGet)
	if t.completed {
		return "succeeds"
	}
	return "gives up"
}
