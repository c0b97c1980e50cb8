package proxy

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/cmd/bide/internal/progress"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

// Requests returns h, with a line for each of its requests if the access log is on.
// The status in the line is 0 if the client got no response.
func (l *Log) Requests(h http.Handler) http.Handler {
	if !l.style.Access {
		return h
	}
	return http.HandlerFunc(func(w http.ResponseWriter, in *http.Request) {
		var m httpsnoop.Metrics
		began := time.Now()
		defer func() { // a handler cuts a response with a panic
			took, target, source := time.Since(began), loggedURL(in), w.Header().Get(SourceHeader)
			message := fmt.Sprintf("%s %s %s %d %s %d %v", in.RemoteAddr, in.Method, target, m.Code, cmp.Or(source, "-"), m.Written, took.Round(time.Millisecond))
			l.add(slog.LevelInfo, message,
				slog.String("client", in.RemoteAddr), slog.String("method", in.Method), slog.String("url", target), slog.Int("status", m.Code),
				slog.String("cache", source), slog.Int64("bytes", m.Written), slog.Float64("seconds", took.Seconds()))
		}()
		m.CaptureMetrics(w, func(w http.ResponseWriter) { h.ServeHTTP(w, in) })
	})
}

// loggedURL names the client's request, as the upstream's URL may hold a secret. So may the
// path of a request to just any host, as a webhook's does.
func loggedURL(in *http.Request) string {
	switch {
	case !in.URL.IsAbs():
		return redact.URL(in.URL.RequestURI())
	case share.IsPackage(in.URL.Path):
		return wire.Origin(in.URL) + "/…/" + path.Base(in.URL.EscapedPath())
	}
	return wire.Origin(in.URL)
}

func (r *route) logRequest(ctx context.Context, level slog.Level, what string) {
	in := exchangeOf(ctx).in
	if len(r.proxy.routes) > 1 && r.Name != "" {
		what = r.Name + ": " + what
	}
	target := loggedURL(in)
	r.proxy.config.Log.note(level, fmt.Sprintf("%s %s: %s", in.Method, target, what), slog.String("method", in.Method), slog.String("url", target))
}

// observe counts each event, and logs each wait, since the client only looks hung.
func (r *route) observe(ctx context.Context, e bide.Event) {
	r.count(func(c *Counts) { c.observe(e) })
	switch e.Kind {
	case bide.EventWait:
		r.proxy.heldUntil.Store(new(time.Now().Add(e.Wait)))
		r.logRequest(ctx, slog.LevelInfo, describeWait(e))
	case bide.EventHedge:
		r.logRequest(ctx, slog.LevelInfo, fmt.Sprintf("no answer for %v, so it is sent again", r.proxy.config.IdleTimeout))
	}
}

func (r *route) logStale(req *http.Request, age time.Duration, why string) {
	r.logRequest(req.Context(), slog.LevelWarn, fmt.Sprintf("served a copy from %v ago, as %s", progress.Round(age), why))
}

func describeWait(e bide.Event) string {
	wait, met := progress.Round(e.Wait), progress.StatusText(e.Status)
	if e.Err != nil {
		met = e.Err.Error()
	}
	switch e.Cause {
	case bide.CauseHint:
		return fmt.Sprintf("held %v, as the upstream asked with %s", wait, met)
	case bide.CauseBackoff:
		return fmt.Sprintf("held %v, to back off after %s", wait, met)
	case bide.CauseBudget:
		return "held while the upstream is failing"
	}
	text := "held for the rate limit"
	if e.Limit.Kind != "" {
		text += " (" + e.Limit.String() + ")"
	}
	if wait > 0 {
		text += fmt.Sprintf(", about %v", wait)
	}
	if e.Ahead > 0 {
		text += fmt.Sprintf(", behind %d", e.Ahead)
	}
	return text
}

// logEnding is silent about a success, a final answer such as 404, and a client that left.
func (r *route) logEnding(req *http.Request, resp *http.Response, err error) {
	ctx, limits := req.Context(), r.proxy.config.Limits
	report, _ := bidehttp.ReportOf(resp)
	switch {
	case report.GaveUp():
		why := limits.Why(&bide.Error{Reason: report.Reason, Detail: report.Detail, RetryAt: report.RetryAt})
		r.logRequest(ctx, slog.LevelWarn, fmt.Sprintf("gave up on %s: %s", progress.StatusText(resp.StatusCode), why))
	case err != nil && ctx.Err() == nil:
		r.logRequest(ctx, slog.LevelWarn, limits.Explain(err))
	case err == nil && rejects(resp) && r.lent(req):
		r.rejectionLog.Do(func() {
			r.logRequest(ctx, slog.LevelWarn, "the upstream rejected the proxy's credential with "+progress.StatusText(resp.StatusCode))
		})
	}
}
