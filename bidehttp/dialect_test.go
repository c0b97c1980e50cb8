package bidehttp_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/hint"
)

const rateLimited = `{"errors": [{"type": "RATE_LIMITED"}]}`

func TestAWriteIsResentOnlyIfTheReplyShowsThatItDidNotRun(t *testing.T) {
	typed := func(status int, kind, body string, header ...string) bidetest.Reply {
		return overlaid(jsonReply(status, body, header...), "Content-Type", kind)
	}
	for name, c := range map[string]struct {
		path   string
		reply  bidetest.Reply
		reason bide.Reason // empty if it is resent
		detail string
	}{
		"Varnish's 503":        {"/", typed(503, "text/html", "timeout", "Retry-After", "5"), bide.UnsafeToResend, ""},
		"Varnish's 403":        {"/", typed(403, "text/html", "denied", "Retry-After", "5"), bide.NotRetryable, ""},
		"S3's SlowDown":        {"/", typed(503, "application/xml", "<Error><Code>SlowDown</Code></Error>"), "", ""},
		"S3's RequestTimeout":  {"/", typed(400, "text/xml; charset=utf-8", "<Error><Code>RequestTimeout</Code></Error>"), "", ""},
		"AWS's header":         {"/", replyOf(400, "X-Amzn-ErrorType", "ThrottlingException"), "", ""},
		"a hopeless 429":       {"/", jsonReply(429, `{"error": {"message": "Request too large"}}`), bide.NotRetryable, "too large"},
		"a server's 408":       {"/", replyOf(408), "", ""},
		"an API's 408":         {"/", jsonReply(408, `{"message": "the model timed out"}`), bide.UnsafeToResend, ""},
		"GraphQL":              {"/api/graphql.json", jsonReply(200, rateLimited), "", ""},
		"GraphQL, gzip":        {"/graphql", jsonReply(200, gzipped(rateLimited), "Content-Encoding", "gzip"), "", ""},
		"GraphQL, in mid-work": {"/graphql", jsonReply(200, `{"data": null, "errors": [{"type": "RATE_LIMITED", "path": ["b"]}]}`), bide.UnsafeToResend, ""},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(c.reply, replyOf(201)))
			got := postTo(t, s.client(&bidehttp.Transport{}), s.url+c.path)
			if c.reason == "" {
				got.want(t, 201, "", 2)
				return
			}
			got.want(t, c.reply.Status, c.reason, 1)
			got.wantBody(t, c.reply.Body)
			wantEqual(t, got.report.Detail, strings.Contains(got.report.Detail, c.detail), true)
		})
	}
}

func TestA409IsRetriedOnlyAfterAKeyedResend(t *testing.T) {
	for name, c := range map[string]struct {
		key           string
		first, status int
	}{"keyed resend": {"k", 502, 200}, "first send": {"k", 409, 409}, "no key": {"", 429, 409}} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(replyOf(c.first), replyOf(409), replyOf(200)))
			wantEqual(t, "status", postTo(t, s.client(&bidehttp.Transport{}), s.url, "Idempotency-Key", c.key).status, c.status)
		})
	}
}

func TestA409IsRetriedAfterAResendOfNetHTTPsOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := inMemory(t, bidetest.NewScript(replyOf(200), bidetest.Reply{Drop: true}, replyOf(409), replyOf(201)))
		client := s.client(&bidehttp.Transport{})
		getFrom(t, client, s.url) // net/http resends only on a connection that it has used before
		postTo(t, client, s.url, "Idempotency-Key", "k").want(t, 201, "", 2)
	})
}

func TestOtherSuccessesAreNotLookedInto(t *testing.T) {
	for name, c := range map[string]struct {
		path, kind string
		length     int64
	}{
		"another path": {"/items", "application/json", 38},
		"large":        {"/graphql", "application/json", 1 << 20},
		"a stream":     {"/graphql", "text/event-stream", -1},
	} {
		body := strings.NewReader(rateLimited)
		base := baseFunc(func(*http.Request) (*http.Response, error) {
			return &http.Response{StatusCode: http.StatusOK, Header: headerOf("Content-Type", c.kind), ContentLength: c.length, Body: io.NopCloser(body)}, nil
		})
		_, err := (&bidehttp.Transport{Base: base}).RoundTrip(requestOf(t.Context(), "POST", "http://api.test"+c.path, nil))
		wantEqual(t, name, fmt.Sprint(err, body.Len()), fmt.Sprint(nil, len(rateLimited)))
	}
}

// An endless body counts what is read of it.
type endless struct{ read int }

func (e *endless) Read(p []byte) (int, error) {
	e.read += len(p)
	return len(p), nil
}

func TestALookIntoABodyIsBoundedInBytesAndTime(t *testing.T) {
	for status, limit := range map[int]int{200: 4 << 10, 400: 64 << 10, 503: 64 << 10} {
		inBubble(t, fmt.Sprint(status), func(t *testing.T) {
			req, body := requestOf(t.Context(), "POST", "http://api.test/graphql", nil), new(endless)
			base := baseFunc(func(*http.Request) (*http.Response, error) {
				return &http.Response{StatusCode: status, ContentLength: -1, Body: io.NopCloser(body)}, nil
			})
			_, err := (&bidehttp.Transport{Base: base}).RoundTrip(req)
			synctest.Wait()
			wantEqual(t, "read", fmt.Sprint(err, body.read), fmt.Sprint(nil, limit+1))

			s, start := inMemory(t, stalledReply(status)), time.Now()
			resp, err := s.client(&bidehttp.Transport{}).Post(s.url+"/graphql", "", nil)
			if err != nil {
				t.Fatal(err)
			}
			resp.Body.Close()
			wantEqual(t, "took", time.Since(start), 500*time.Millisecond)
		})
	}
}

func TestABodyHintSpeaksBeforeTheBuiltInReaders(t *testing.T) {
	for name, c := range map[string]struct {
		reply  bidetest.Reply
		advice *hint.Advice // nil panics
		wait   time.Duration
	}{
		"a throttle":      {replyOf(422), &hint.Advice{Throttle: true, Wait: 3 * time.Second, HasWait: true}, 3 * time.Second},
		"final":           {replyOf(429, "Retry-After", "1"), &hint.Advice{Final: true}, 0},
		"over final":      {jsonReply(429, spentCredit), &hint.Advice{Wait: time.Second, HasWait: true}, time.Second},
		"only a wait":     {replyOf(404), &hint.Advice{Wait: time.Second, HasWait: true}, 0},
		"nothing to say":  {jsonReply(429, retryInfo), &hint.Advice{}, 7 * time.Second},
		"a panic is none": {jsonReply(429, retryInfo), nil, 7 * time.Second},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(c.reply, replyOf(200)))
			got := postTo(t, s.client(&bidehttp.Transport{Policy: policyOf(bide.Jitter(0)), BodyHint: func(_ *http.Response, body []byte) hint.Advice {
				wantEqual(t, "body", string(body), c.reply.Body)
				return *c.advice
			}}), s.url)
			wantEqual(t, "wait", got.took, c.wait)
			wantEqual(t, "resent", got.status == 200, c.wait > 0)
		})
	}
}

type apiError struct{ Raw *http.Response }

func (*apiError) Error() string { return "the SDK's words" }

func TestCheckErrorSteersDoByAnSDKsResponse(t *testing.T) {
	for name, c := range map[string]struct {
		reply bidetest.Reply
		sends int
	}{
		"400": {replyOf(400), 1}, "429": {replyOf(429), 3}, "unsafe": {replyOf(500), 1}, "final": {jsonReply(429, spentCredit), 1},
	} {
		inBubble(t, name, func(t *testing.T) {
			script := bidetest.NewScript(c.reply)
			s := inMemory(t, script)
			err := bide.Do(t.Context(), nil, func(ctx context.Context) error {
				resp, err := (&http.Client{Transport: s.base}).Do(requestOf(ctx, "POST", s.url, nil))
				if err != nil {
					return err
				}
				return bidehttp.CheckError(fmt.Errorf("asking: %w", &apiError{resp}))
			})
			wantEqual(t, "sends", len(script.Requests()), c.sends)
			e, ok := errors.AsType[*apiError](err)
			if !ok || !strings.HasSuffix(err.Error(), "asking: the SDK's words") {
				t.Fatalf("got %v", err)
			}
			body, _ := io.ReadAll(e.Raw.Body)
			wantEqual(t, "the body left for the caller", string(body), c.reply.Body)
		})
	}
	for _, err := range []error{nil, io.EOF, &apiError{}, (*apiError)(nil)} {
		wantEqual(t, "an error without a response", bidehttp.CheckError(err), err)
	}
}

func TestOnlyA429ProvesThatAWriteToAnthropicDidNotRun(t *testing.T) {
	for _, c := range []struct {
		path          string
		first, status int
	}{{"/v1/messages/batches", 529, 529}, {"/v1/messages/batches", 408, 408}, {"/v1/messages/batches", 429, 200}, {"/v1/messages", 529, 200}} {
		inBubble(t, fmt.Sprint(c), func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(replyOf(c.first), replyOf(200)))
			wantEqual(t, "status", postTo(t, s.client(&bidehttp.Transport{}), s.url+c.path, "Anthropic-Version", "2023-06-01").status, c.status)
		})
	}
}

func TestAPOSTThatOnlyReadsIsResent(t *testing.T) {
	const query, mutation = `{"query": "{ a }"}`, `{"query": "mutation { a }"}`
	for name, c := range map[string]struct {
		path   string
		body   io.Reader
		status int
	}{
		"a query":             {"/graphql", strings.NewReader(query), 200},
		"a query as a stream": {"/graphql", io.NopCloser(strings.NewReader(query)), 200},
		"a mutation":          {"/graphql", strings.NewReader(mutation), 502},
		"with consent":        {"/search", strings.NewReader("words"), 200},
		"without":             {"/order", strings.NewReader("words"), 502},
	} {
		inBubble(t, name, func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(replyOf(502), replyOf(200)))
			client := s.client(&bidehttp.Transport{Resend: func(req *http.Request) bool { return req.URL.Path == "/search" }})
			wantEqual(t, "status", complete(client, requestOf(t.Context(), "POST", s.url+c.path, c.body)).status, c.status)
		})
	}
}
