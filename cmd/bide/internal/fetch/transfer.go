package fetch

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/exit"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/wire"
)

// A transfer is one request with its redirects and its body, in as many tries as that takes.
//
// The Transport retries each request, and resumes its body. A further try is for what only
// the command can mend: a file can be written again from its start, a redirect can be asked
// for again, and --wait polls.
type transfer struct {
	*job
	// from is where a try starts: at the first request, or after the last redirect
	// that answered a write.
	from request
	ran  string // the method of a write that must not run again; empty for none

	waitEnds  time.Time
	waitTimer *time.Timer // cancels the transfer at waitEnds; nil without --wait

	redirected bool         // the latest try was
	heads      bytes.Buffer // of the latest try's responses
	dumped     bool         // -D has had them

	start       int64 // where in the destination the transfer begins
	part        part
	wrongCopies int // whole bodies that had another checksum
}

// transfer delivers the body that req leads to.
func (j *job) transfer(ctx context.Context, req request) error {
	f := j.flags
	t := &transfer{job: j, from: req, start: j.written, waitEnds: time.Now().Add(f.wait)}
	if f.continues {
		t.start, t.part = 0, part{size: j.written, rest: wire.RestFrom(j.written), old: j.written > 0}
	}
	var cancel context.CancelFunc
	switch {
	case f.wait > 0:
		// A timer and no deadline, as the loop stops short of a deadline that it can see.
		ctx, cancel = context.WithCancel(ctx)
		defer cancel()
		t.waitTimer = time.AfterFunc(f.wait, cancel)
		defer t.waitTimer.Stop()
	case f.maxTime > 0 && !f.timesEachAttempt():
		ctx, cancel = context.WithTimeoutCause(ctx, f.maxTime, tooSlow(f.maxTime))
		defer cancel()
	}

	var last *failure
	loop := bide.Retrier[struct{}]{Policy: j.restarts, Key: req.url.Host}
	_, err := loop.Do(ctx, func(context.Context) (none struct{}, _ error) {
		failed := t.try(ctx)
		// A poll that the end of --wait cut short says less than the one before it.
		if failed == nil || failed.reason != bide.Cancelled || last == nil {
			last = failed
		}
		switch {
		case failed == nil || !failed.retry:
			return none, nil
		case failed.retryAt.Before(t.waitEnds) && time.Until(failed.retryAt) > 0:
			return none, bide.RetryAfter(failed, time.Until(failed.retryAt))
		}
		return none, failed
	})
	if ending, ok := errors.AsType[*bide.Error](err); ok {
		last = t.gaveUp(last, ending)
	}
	err = t.dumpHeads()
	if last != nil {
		return last
	}
	return err
}

// try delivers the body, or returns why it could not. It takes as many responses as get it further.
func (t *transfer) try(ctx context.Context) *failure {
	for {
		err := t.receive(ctx)
		if err == nil && t.sum != "" && !t.unchanged() {
			err = t.verify()
		}
		if f := asFailure(err); f == nil || !f.atOnce {
			return f
		}
	}
}

// receive asks for what is missing, and adds the answer to the destination.
func (t *transfer) receive(ctx context.Context) error {
	var cancel context.CancelCauseFunc
	if t.flags.timesEachAttempt() {
		ctx, cancel = context.WithCancelCause(ctx)
		defer cancel(nil)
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
	if t.flags.timesEachAttempt() {
		left := time.Until(t.task.Attempted().Add(t.flags.maxTime))
		defer time.AfterFunc(left, func() { cancel(tooSlow(t.flags.maxTime)) }).Stop()
	}

	// Nothing but what was asked for may pass for the download.
	switch code := resp.StatusCode; {
	case code == http.StatusRequestedRangeNotSatisfiable && t.part.continuable():
		return t.joinNothing(resp)
	case code >= http.StatusBadRequest:
		return t.refused(ctx, resp)
	case code < http.StatusOK && req.header.Get("Upgrade") == "":
		return t.badAnswer(exit.Network, "%s, which was not asked for", progress.StatusText(code))
	case code == http.StatusPartialContent && req.header.Get("Range") == "" && !isWhole(resp):
		return t.badAnswer(exit.Network, "%s, although the whole body was asked for", progress.StatusText(code))
	case code >= http.StatusMultipleChoices && code != http.StatusNotModified && !t.flags.noLocation:
		return t.badAnswer(exit.HTTP, "%s, with no Location to follow", progress.StatusText(code))
	case t.unchanged():
		return nil
	}
	if t.waitTimer != nil { // a healthy body may take longer than --wait
		t.waitTimer.Stop()
		defer func() { t.waitTimer.Reset(time.Until(t.waitEnds)) }()
	}
	return t.deliver(ctx, resp)
}

// send returns the response at the end of the redirects.
func (t *transfer) send(ctx context.Context, req request) (*http.Response, error) {
	f := t.flags
	if f.call.Limits().TotalTimeout > 0 { // which spans the redirects
		ctx = callstart.With(ctx, t.transport, time.Now())
	}
	t.heads.Reset()
	t.redirected, t.dumped = false, false
	for hops := 0; ; hops++ {
		resp, err := t.transport.RoundTrip(t.withJar(req).build(ctx, t.task))
		if err != nil {
			return nil, t.transitFailure(err)
		}
		report, _ := bidehttp.ReportOf(resp)
		t.response, t.answered = resp, req
		t.queued += report.Queued
		if t.jar != nil {
			t.jar.SetCookies(req.url, resp.Cookies())
		}
		if f.showsHeads() || f.dumpHeader != "" {
			writeHead(&t.heads, resp)
		}

		next, redirects := req.follow(resp)
		if !redirects || f.noLocation {
			return resp, nil
		}
		resp.Body.Close()
		switch {
		case next.url == nil:
			return nil, t.badAnswer(exit.HTTP, "the redirect's Location is not an http or https URL")
		case hops == f.maxRedirects:
			return nil, t.badAnswer(exit.HTTP, "stopped after %d redirects", hops)
		case !f.schemes.allow(next.url.Scheme) || !f.redirectSchemes.allow(next.url.Scheme):
			return nil, t.badAnswer(exit.HTTP, "--proto or --proto-redir forbids the redirect to %s", next.url.Scheme)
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

// gaveUp words the end of the tries. The last failure, f, is nil if none was made.
func (t *transfer) gaveUp(f *failure, ending *bide.Error) *failure {
	switch {
	case f == nil:
		f = failuref(exit.Network, "no request was sent")
	case f.reason == bide.Cancelled:
		f.text = "no response"
	}
	if t.flags.wait > 0 {
		f.text, f.reason = fmt.Sprintf("not healthy after --wait %v: %s", t.flags.wait, f.text), bide.Deadline
	} else {
		f.text, f.reason = t.flags.call.Limits().Explain(ending), ending.Reason
	}
	return f
}
