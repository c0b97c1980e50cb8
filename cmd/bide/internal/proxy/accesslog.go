package proxy

import (
	"cmp"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"time"

	"github.com/felixge/httpsnoop"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/internal/redact"
	"github.com/bide-go/bide/internal/wire"
)

// Requests returns h, with a line for each of its requests if the access log is on.
// The status in the line is 0 if the client got no response.
func (l *Log) Requests(h http.Handler) http.Handler {
	if !l.Style.Access {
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
