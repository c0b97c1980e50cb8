package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

// statusErrorOf returns the error of a reply to an unknown request.
func statusErrorOf(t *testing.T, reply bidetest.Reply) *bidehttp.StatusError {
	t.Helper()
	// The last bytes come with their EOF, as they may from a socket.
	body := io.NopCloser(iotest.DataErrReader(strings.NewReader(reply.Body)))
	return asStatusError(t, bidehttp.CheckResponse(&http.Response{StatusCode: reply.Status, Header: reply.Header, Body: body}))
}

func asStatusError(t *testing.T, err error) *bidehttp.StatusError {
	t.Helper()
	e, ok := errors.AsType[*bidehttp.StatusError](err)
	if !ok {
		t.Fatalf("got %v, want a StatusError", err)
	}
	return e
}

// checked is an operation for bide.Do that sends one request through client.
func checked(client *http.Client, method, url string) func(context.Context) error {
	return func(ctx context.Context) error {
		resp, err := client.Do(requestOf(ctx, method, url, nil))
		if err != nil {
			return err
		}
		if err := bidehttp.CheckResponse(resp); err != nil {
			return err
		}
		return resp.Body.Close()
	}
}

func TestCheckResponseLeavesASuccessUnread(t *testing.T) {
	body := strings.NewReader("data")
	wantEqual(t, "error", bidehttp.CheckResponse(&http.Response{StatusCode: http.StatusNotModified, Body: io.NopCloser(body)}), nil)
	wantEqual(t, "unread", body.Len(), 4)
}

func TestAStatusErrorKeepsTheStartOfTheBody(t *testing.T) {
	const limit = 64 << 10
	for _, size := range []int{0, 10, limit, limit + 1, limit + 2, 1 << 20} {
		e := statusErrorOf(t, bidetest.Reply{Status: 500, Body: numbered(size)})
		wantEqual(t, "body", string(e.Body), numbered(min(size, limit)))
		wantEqual(t, fmt.Sprint(size, " is truncated"), e.Truncated, size > limit)

		again, err := io.ReadAll(e.Response().Body)
		wantEqual(t, "body again", string(again), string(e.Body))
		wantEqual(t, "reading it fails", err != nil, e.Truncated)
	}
}

func TestCheckResponseGivesUpOnAStalledBody(t *testing.T) {
	for _, status := range []int{403, 404} { // the first has been peeked at
		inBubble(t, fmt.Sprint(status), func(t *testing.T) {
			s, bodies := inMemory(t, stalledReply(status)), new(ledger)
			e := asStatusError(t, checked(s.client(&bidehttp.Transport{Base: bodies.over(s.base)}), "GET", s.url)(t.Context()))
			wantEqual(t, "body", fmt.Sprint(string(e.Body), e.Truncated), "{true")
			bodies.wantSettled(t)
		})
	}
}

func TestAStatusErrorSteersDo(t *testing.T) {
	seeOther, moved := replyOf(303, "Location", "/result"), replyOf(307, "Location", "/moved")
	for name, c := range map[string]struct {
		method  string
		replies []bidetest.Reply
		sends   int
		took    time.Duration
	}{
		"hint":           {"POST", []bidetest.Reply{replyOf(429, "Retry-After", "9"), replyOf(200)}, 2, 9 * time.Second},
		"backoff":        {"GET", []bidetest.Reply{replyOf(500)}, 3, 600 * time.Millisecond},
		"final":          {"GET", []bidetest.Reply{replyOf(404)}, 1, 0},
		"unsafe":         {"POST", []bidetest.Reply{replyOf(500)}, 1, 0},
		"POST, 303, 500": {"POST", []bidetest.Reply{seeOther, replyOf(500)}, 2, 0},
		"POST, 303, 429": {"POST", []bidetest.Reply{seeOther, moved, replyOf(429)}, 3, 0},
		"POST, 307, 429": {"POST", []bidetest.Reply{moved, replyOf(429), replyOf(200)}, 3, 200 * time.Millisecond},
		"GET, 303, 500":  {"GET", []bidetest.Reply{seeOther, replyOf(500), replyOf(200)}, 3, 200 * time.Millisecond},
	} {
		inBubble(t, name, func(t *testing.T) {
			script, start := bidetest.NewScript(c.replies...), time.Now()
			s := inMemory(t, script)
			err := bide.Do(t.Context(), policyOf(bide.Jitter(0)), checked(&http.Client{Transport: s.base}, c.method, s.url))
			wantEqual(t, "succeeds", err == nil, c.replies[len(c.replies)-1].Status == 200)
			wantEqual(t, "sends", len(script.Requests()), c.sends)
			wantEqual(t, "took", time.Since(start), c.took)
		})
	}
}

func TestAStatusErrorFromBaseCountsAsItsResponse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(jsonReply(429, retryInfo), replyOf(500)))
		strict := baseFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := s.base.RoundTrip(req)
			if err == nil {
				err = bidehttp.CheckResponse(resp)
			}
			return nil, err
		})
		got := postTo(t, s.client(&bidehttp.Transport{Base: strict, Policy: policyOf(bide.Jitter(0))}), s.url)
		got.want(t, 0, bide.UnsafeToResend, 2)
		wantEqual(t, "took", got.took, 7*time.Second)
		wantEqual(t, "status", asStatusError(t, got.err).StatusCode, 500)
	})
}

func TestAStatusErrorMadeByHandWorks(t *testing.T) {
	e := &bidehttp.StatusError{StatusCode: 529, Header: headerOf("Retry-After", "4")}
	wait, _ := e.RetryAfter()
	wantEqual(t, "error", fmt.Sprintln(e, e.Retryable(), e.Throttled(), wait, e.Unwrap()), "529 true true 4s <nil>\n")
}
