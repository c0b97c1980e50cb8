package bidehttp_test

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func TestNothingOfOursHoldsASecret(t *testing.T) {
	echo := func(w http.ResponseWriter, r *http.Request) { sayRaw("GET "+r.RequestURI+" HTTP/1.1\r\n")(w, r) }
	for name, c := range map[string]struct {
		serve   network
		handler http.Handler
		alter   func(*http.Request, *bidehttp.Transport)
	}{
		"status":        {overHTTP1, bidetest.NewScript(bidetest.Reply{Status: 503, Body: "bad token SECRET"}), nil},
		"long hint":     {overHTTP1, bidetest.NewScript(replyOf(429, "Retry-After", "3600")), nil},
		"dropped":       {overHTTP2, bidetest.NewScript(bidetest.Reply{Drop: true}), nil},
		"failed resume": {overHTTP1, bidetest.NewScript(tenCutAt(4), replyOf(403)), nil},
		"echoed path":   {overHTTP1, http.HandlerFunc(echo), nil},
		"invalid path": {overHTTP2, bidetest.NewScript(), func(req *http.Request, _ *bidehttp.Transport) {
			req.URL.Path = "no-slash"
			req.URL.RawQuery += `&quoted="SECRET"`
		}},
		"base quotes the URL": {overHTTP1, nil, func(_ *http.Request, transport *bidehttp.Transport) {
			transport.Base = baseFunc(func(req *http.Request) (*http.Response, error) {
				return nil, &url.Error{Op: "Get", URL: req.URL.String(), Err: io.EOF}
			})
		}},
		"GetBody quotes a URL": {overHTTP1, bidetest.NewScript(replyOf(503)), func(req *http.Request, _ *bidehttp.Transport) {
			req.Body = io.NopCloser(strings.NewReader("x"))
			req.GetBody = func() (io.ReadCloser, error) { return nil, fmt.Errorf("fetching %s failed", req.URL) }
		}},
		"hint panics": {overHTTP1, bidetest.NewScript(replyOf(503)), func(_ *http.Request, transport *bidehttp.Transport) {
			transport.Hint = func(resp *http.Response, _ time.Time) (time.Duration, bool) { panic(resp.Request.URL) }
		}},
	} {
		t.Run(name, func(t *testing.T) {
			var said strings.Builder
			logger := slog.New(slog.NewTextHandler(&said, &slog.HandlerOptions{Level: slog.LevelDebug}))
			tell := bide.OnEvent(func(_ context.Context, e bide.Event) { fmt.Fprintf(&said, "%+v\n", e) })
			s := c.serve(t, c.handler)
			transport := &bidehttp.Transport{Base: s.base, Policy: briskly(bide.Logger(logger), tell), Gate: new(gate.Gate)}
			req := requestOf(t.Context(), "GET", s.url+"/file?token=SECRET&SECRET", nil, "Authorization", "Bearer SECRET")
			req.URL.User = url.UserPassword("SECRET", "SECRET")
			if c.alter != nil {
				c.alter(req, transport)
			}

			resp, err := transport.RoundTrip(req)
			if err == nil {
				defer resp.Body.Close()
				if err = bidehttp.CheckResponse(resp); err == nil {
					_, err = io.ReadAll(resp.Body)
				}
			}
			report, _ := bidehttp.ReportOf(resp)
			fmt.Fprintf(&said, "%+v\n%+v\n%+v", err, report, transport.Gate.Snapshot())
			if err == nil || strings.Contains(said.String(), "SECRET") {
				t.Errorf("want an error, and no secret in:\n%s", &said)
			}
		})
	}
}
