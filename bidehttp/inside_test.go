package bidehttp_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
)

func rpcReply(kind, body string, header ...string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", kind)
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		flushed(w, body)
	}
}

func TestAnRPCsStatusIsReadIfItComesBeforeAnyMessage(t *testing.T) {
	const (
		web, message = "application/grpc-web+proto", "\x00\x00\x00\x00\x01m"
		webEnding    = "\x80\x00\x00\x00\x10grpc-status: 8\r\n"
		connectEnd   = "\x02\x00\x00\x00\x27" + `{"error":{"code":"resource_exhausted"}}`
	)
	for name, c := range map[string]struct {
		first  http.HandlerFunc
		body   string
		reason bide.Reason
		sends  int
	}{
		"in the headers":  {rpcReply(web, "", "Grpc-Status", "8"), "OK", "", 2},
		"in the trailers": {rpcReply("application/grpc", "", http.TrailerPrefix+"Grpc-Status", "8"), "OK", "", 2},
		"in a frame":      {rpcReply(web, webEnding), "OK", "", 2},
		"Connect's":       {rpcReply("application/connect+proto", connectEnd), "OK", "", 2},
		"Envoy's":         {rpcReply(web, "", "Grpc-Status", "14", "X-Envoy-Ratelimited", "true"), "OK", "", 2},
		"after a message": {rpcReply(web, message+webEnding), message + webEnding, "", 1},
		"NOT_FOUND":       {rpcReply(web, "", "Grpc-Status", "5"), "", "", 1},
		"UNAVAILABLE":     {rpcReply(web, "", "Grpc-Status", "14"), "", bide.UnsafeToResend, 1},
		"too large":       {rpcReply(web, "", "Grpc-Status", "8", "Grpc-Message", "size 9 exceeds sendMaxBytes 8"), "", bide.NotRetryable, 1},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, turns(c.first, sayOK))
			got := postTo(t, s.client(&bidehttp.Transport{}), s.url)
			got.want(t, 200, c.reason, c.sends)
			got.wantBody(t, c.body)
		})
	}
}

func TestAnRPCsFirstMessageIsNotDelayed(t *testing.T) {
	inBubble(t, "", func(t *testing.T) {
		s, start := inMemory(t, turns(func(w http.ResponseWriter, r *http.Request) {
			rpcReply("application/connect+proto", "\x00\x00\x00\x00\x01m")(w, r)
			staySilent(w, r)
		})), time.Now()
		resp, err := s.client(&bidehttp.Transport{}).Post(s.url, "application/connect+proto", strings.NewReader("ask"))
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		_, err = io.ReadFull(resp.Body, make([]byte, 6))
		wantEqual(t, "error", err, nil)
		wantEqual(t, "took", time.Since(start), 0)
	})
}
