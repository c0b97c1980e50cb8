package bideotel_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime"
	"strings"
	"testing"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	"go.opentelemetry.io/otel/trace"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bideotel"
	"github.com/bide-go/bide/bidetest"
)

type roundTripFunc func(*http.Request) (*http.Response, error)

func (f roundTripFunc) RoundTrip(req *http.Request) (*http.Response, error) { return f(req) }

// serve starts a scripted server, and returns its URL and a traced way to it.
func (tel *telemetry) serve(replies []bidetest.Reply, options ...otelhttp.Option) (string, http.RoundTripper) {
	server := httptest.NewServer(bidetest.NewScript(replies...))
	tel.t.Cleanup(server.Close)
	options = append(options, otelhttp.WithTracerProvider(tel.tracers))
	return server.URL, otelhttp.NewTransport(bideotel.Annotate(server.Client().Transport), options...)
}

func (tel *telemetry) get(base http.RoundTripper, url string) {
	tel.t.Helper()
	client := &http.Client{
		Transport: &bidehttp.Transport{Base: base, Policy: tel.policy(bide.InitialDelay(0))},
		// What is kept of a redirect must outlast a collection.
		CheckRedirect: func(*http.Request, []*http.Request) error { runtime.GC(); return nil },
	}
	resp, err := client.Get(url)
	if err != nil {
		tel.t.Fatal(err)
	}
	defer resp.Body.Close()
	if _, err := io.Copy(io.Discard, resp.Body); err != nil {
		tel.t.Fatal(err)
	}
}

// resends lists the resend count of each client span, with "-" for none.
func (tel *telemetry) resends() string {
	var counts []string
	for _, span := range tel.exporter.GetSpans() {
		if span.SpanKind == trace.SpanKindClient {
			counts = append(counts, valueOf(span, "http.request.resend_count"))
		}
	}
	return strings.Join(counts, " ")
}

func TestEverySendButTheFirstHasAResendCount(t *testing.T) {
	ok, down := bidetest.Reply{}, bidetest.Reply{Status: 503}
	moved := bidetest.Reply{Status: 307, Header: http.Header{"Location": {"/next"}}}
	cut := bidetest.Reply{Header: http.Header{"Etag": {`"v1"`}}, Body: "abcd", CutAt: 2}
	rest := bidetest.Reply{Status: 206, Header: http.Header{"Etag": {`"v1"`}, "Content-Range": {"bytes 2-3/4"}}, Body: "cd"}
	for name, tt := range map[string]struct {
		replies []bidetest.Reply
		want    string
	}{
		"at once":               {[]bidetest.Reply{ok}, "-"},
		"retries":               {[]bidetest.Reply{{Drop: true}, down, ok}, "- 1 2"},
		"redirects":             {[]bidetest.Reply{moved, moved, ok}, "- 1 2"},
		"retries and redirects": {[]bidetest.Reply{down, moved, down, down, moved, down, ok}, "- 1 2 3 4 5 6"},
		"resume":                {[]bidetest.Reply{cut, down, rest}, "- 1 2"},
	} {
		t.Run(name, func(t *testing.T) {
			tel := newTelemetry(t)
			url, base := tel.serve(tt.replies)
			tel.get(base, url)
			equal(t, "resend counts", tel.resends(), tt.want)
		})
	}
}

func TestAttemptsAreChildrenOfTheCall(t *testing.T) {
	tel := newTelemetry(t)
	url, base := tel.serve([]bidetest.Reply{{Status: 503}, {}})
	tel.get(base, url)

	spans := tel.spans(3) // the last attempt's span outlives the call's, until its body ends
	call := spans[1]
	equal(t, "target", "http://"+valueOf(call, "bide.target"), url)
	equal(t, "status", valueOf(call, "http.response.status_code"), "200")
	equal(t, "parent of attempt 1", spans[0].Parent.SpanID(), call.SpanContext.SpanID())
	equal(t, "parent of attempt 2", spans[2].Parent.SpanID(), call.SpanContext.SpanID())
}

func TestATokenRefreshIsNoResendButTheSendAfterItIs(t *testing.T) {
	for _, ownLoop := range []bool{false, true} {
		tel := newTelemetry(t)
		url, traced := tel.serve([]bidetest.Reply{{Status: 503}, {Status: 401}, {Body: "token"}, {}})
		tokens := traced
		if ownLoop {
			tokens = &bidehttp.Transport{Base: traced, Policy: tel.policy()}
		}
		tel.get(roundTripFunc(func(req *http.Request) (*http.Response, error) {
			resp, err := traced.RoundTrip(req)
			if err != nil || resp.StatusCode != http.StatusUnauthorized {
				return resp, err
			}
			resp.Body.Close()
			refresh, _ := http.NewRequestWithContext(req.Context(), http.MethodPost, url+"/token", nil)
			if resp, err = tokens.RoundTrip(refresh); err != nil {
				return nil, err
			}
			resp.Body.Close()
			return traced.RoundTrip(req)
		}), url)
		equal(t, "resend counts", tel.resends(), "- 1 - 2")
	}
}

func TestNoSpanHoldsASecretOfTheURL(t *testing.T) {
	tel := newTelemetry(t)
	url, base := tel.serve([]bidetest.Reply{{Drop: true}, {Status: 503}, {}})
	tel.get(base, strings.Replace(url, "//", "//me:hunter2@", 1)+"/a?key=hunter2#hunter2")

	spans := tel.spans(4)
	equal(t, "url.full", valueOf(spans[0], "url.full"), url+"/a?REDACTED")
	for _, span := range spans {
		all := fmt.Sprint(span.Name, span.Status, text(span.Attributes))
		for _, e := range span.Events {
			all += text(e.Attributes)
		}
		if strings.Contains(all, "hunter2") {
			t.Errorf("secret in %s", all)
		}
	}
}

func TestARequestWithoutASpanLeavesTheCallsAlone(t *testing.T) {
	tel := newTelemetry(t)
	url, base := tel.serve([]bidetest.Reply{{Status: 503}, {}}, otelhttp.WithFilter(func(*http.Request) bool { return false }))
	tel.get(base, url)
	equal(t, "resend count", valueOf(tel.spans(1)[0], "http.request.resend_count"), "-")
}
