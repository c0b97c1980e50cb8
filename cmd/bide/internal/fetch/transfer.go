package fetch

import (
	"bytes"
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/wire"
)

// A transfer is one request with its redirects and its body, in as many tries as that takes.
type transfer struct {
	*job
	// from is where a try starts: at the first request, or after the last redirect
	// that answered a write.
	from request
	ran  string // the method of a write that must not run again; empty for none

	redirected bool         // the latest try was
	heads      bytes.Buffer // of the latest try's responses
	dumped     bool         // -D has had them

	start int64 // where in the destination the transfer begins
	part  part

	hasOldPart  bool // -C - found some of the body in the file
	wrongCopies int  // whole bodies that had another checksum
}

func (j *job) newTransfer(req request) *transfer {
	t := &transfer{job: j, from: req, start: j.written}
	if j.Continue {
		t.start, t.part = 0, part{size: j.written, rest: wire.RestFrom(j.written)}
		t.hasOldPart = j.written > 0
	}
	return t
}

// try delivers the body, or returns why it could not. If patience ends before a good
// response has come, so does the try.
func (t *transfer) try(ctx, patience context.Context) *failure {
	for {
		err := t.receive(ctx, patience)
		if err == nil && t.sum != "" {
			err = t.verify()
		}
		if f := asFailure(err); f == nil || !f.atOnce {
			return f
		}
	}
}

// receive asks for what is missing, and adds the answer to the destination.
func (t *transfer) receive(ctx, patience context.Context) error {
	var cancel context.CancelCauseFunc
	if t.Wait > 0 || t.MaxBodyTime > 0 {
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
	}
	disarm := func() bool { return false }
	if t.Wait > 0 {
		disarm = context.AfterFunc(patience, func() { cancel(nil) })
		defer disarm()
	}

	req := t.part.askForRest(t.from)
	resp, err := t.send(ctx, req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode == http.StatusSwitchingProtocols { // no context governs such a body
		defer context.AfterFunc(ctx, func() { resp.Body.Close() })()
	}
	if t.MaxBodyTime > 0 {
		left := time.Until(t.task.Attempted().Add(t.MaxBodyTime))
		defer time.AfterFunc(left, func() { cancel(tooSlow(t.MaxBodyTime)) }).Stop()
	}

	if resp.StatusCode == http.StatusRequestedRangeNotSatisfiable && t.part.continuable() {
		t.part.joined = resp.Header.Get("Content-Range") == fmt.Sprintf("bytes */%d", t.part.size)
		if t.part.joined {
			return nil // nothing is missing
		}
		return t.joinRest(resp)
	}
	if resp.StatusCode >= http.StatusBadRequest {
		return t.refused(ctx, resp)
	}
	if f := t.unusable(req, resp); f != nil {
		f.passing = t.Wait > 0 && t.mayRepeat(t.from)
		return f
	}
	disarm()
	return t.deliver(ctx, resp)
}

// send returns the response at the end of the redirects.
func (t *transfer) send(ctx context.Context, req request) (*http.Response, error) {
	if t.Limits.TotalTimeout > 0 { // which spans the redirects
		ctx = callstart.With(ctx, t.Transport, time.Now())
	}
	t.heads.Reset()
	t.redirected, t.dumped = false, false
	for hops := 0; ; hops++ {
		resp, err := t.Transport.RoundTrip(t.withJar(req).build(ctx, t.task))
		if err != nil {
			return nil, t.transitFailure(err)
		}
		report, _ := bidehttp.ReportOf(resp)
		t.response, t.answered = resp, req
		t.queued += report.Queued
		if t.jar != nil {
			t.jar.SetCookies(req.url, resp.Cookies())
		}
		if t.showsHeads() || t.DumpHeader != "" {
			writeHead(&t.heads, resp)
		}

		next, ok, err := req.follow(resp)
		switch {
		case !ok && err == nil || t.NoRedirects:
			return resp, nil
		case !ok:
		case hops == t.MaxRedirects:
			err = fmt.Errorf("stopped after %d redirects", hops)
		case !t.Schemes.allow(next.url.Scheme) || !t.Redirects.allow(next.url.Scheme):
			err = fmt.Errorf("--proto or --proto-redir forbids the redirect to %s", next.url.Scheme)
		}
		resp.Body.Close()
		if err != nil {
			f := failuref(exit.HTTP, "%v", err)
			f.passing = t.Wait > 0 && t.mayRepeat(t.from)
			return nil, f
		}

		if t.from.url.Scheme != "https" || next.url.Scheme == "https" { // no password goes from TLS into the clear
			next = t.withNetrc(next, true)
		}
		t.redirected = true
		if next.method != req.method {
			if !t.mayRepeat(req) {
				t.ran = req.method
			}
			t.from, t.redirected = next, false
		}
		req = next
		t.redirects++
		t.redirectTime = time.Since(t.began)
	}
}

// unusable refuses a response below 400 that is not what req asked for, and so
// must not pass for it.
func (t *transfer) unusable(req request, resp *http.Response) *failure {
	switch code := resp.StatusCode; {
	case code < http.StatusOK && req.header.Get("Upgrade") == "":
		return failuref(exit.Network, "%s, which was not asked for", progress.StatusText(code))
	case code == http.StatusPartialContent && req.header.Get("Range") == "" && !isWhole(resp):
		return failuref(exit.Network, "%s, although the whole body was asked for", progress.StatusText(code))
	case code >= http.StatusMultipleChoices && code != http.StatusNotModified && !t.NoRedirects:
		return failuref(exit.HTTP, "%s, with no Location to follow", progress.StatusText(code))
	}
	return nil
}
