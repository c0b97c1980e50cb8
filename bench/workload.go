package main

import (
	"bytes"
	"context"
	"io"
	"net/http"
	"strconv"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v5"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/sethvargo/go-retry"

	"github.com/bide-go/bide"
)

// A workload is one kind of call that succeeds at once, through each library.
type workload struct {
	name       string // of its column and its benchmark
	parallel   bool
	candidates []candidate
}

// A candidate makes a workload's call once, and reports whether it succeeded. It is safe for concurrent use.
type candidate struct {
	name string
	call func() bool
}

// callersPerCore is enough to keep every core busy while some callers are blocked.
const callersPerCore = 4

// repeat is the benchmark of c. It tells judge of a call that fails.
func (w workload) repeat(b *testing.B, c candidate, judge testing.TB) {
	calls := func(next func() bool) {
		for next() {
			if !c.call() && !judge.Failed() {
				judge.Errorf("%s: a call through %s failed", w.name, c.name)
			}
		}
	}
	if !w.parallel {
		calls(b.Loop)
		return
	}
	b.SetParallelism(callersPerCore)
	b.RunParallel(func(pb *testing.PB) { calls(pb.Next) })
}

func workloads() []workload {
	const url = "https://api.example.com/v1/items/42"
	get := &request{method: http.MethodGet, url: url}
	post := &request{method: http.MethodPost, url: url, body: make([]byte, 1<<10)}
	authorized := &request{method: http.MethodGet, url: url, header: http.Header{
		"Authorization": {"Bearer 0123456789abcdef0123456789abcdef01234567"},
	}}
	empty := &canned{header: http.Header{}}
	return []workload{
		{"Generic", false, genericCandidates()},
		{"GET", false, httpCandidates(get, empty)},
		{"POST", false, httpCandidates(post, empty)},
		{"Realistic", false, httpCandidates(authorized, realistic())},
		{"Parallel", true, httpCandidates(authorized, realistic())},
	}
}

// answer is the generic workload's operation.
//
//go:noinline
func answer(context.Context) (int, error) { return 42, nil }

// genericCandidates build beforehand whatever a library lets calls share. The
// backoffs of the last two have state, so each call needs its own.
func genericCandidates() []candidate {
	ctx := context.Background()
	plain := func() (int, error) { return answer(ctx) }
	executor := failsafe.With(retrypolicy.NewWithDefaults[int]())
	return []candidate{
		{"no retries", func() bool { return succeeded(answer(ctx)) }},
		{"bide", func() bool { return succeeded(bide.DoValue(ctx, nil, answer)) }},
		{"failsafe-go", func() bool { return succeeded(executor.Get(plain)) }},
		{"cenkalti/backoff", func() bool { return succeeded(backoff.Retry(ctx, plain)) }},
		{"sethvargo/go-retry", func() bool { return succeeded(retry.DoValue(ctx, retry.NewExponential(time.Second), answer)) }},
	}
}

func succeeded(_ int, err error) bool { return err == nil }

func httpCandidates(r *request, base http.RoundTripper) (candidates []candidate) {
	standardClient := func(base http.RoundTripper) client {
		return viaStandard(newRetryable(base, 0).StandardClient().Transport)
	}
	for _, c := range []contender{
		{"no retries", viaStandard},
		plainBide,
		plainRetryable,
		{"go-retryablehttp (StandardClient)", standardClient},
		plainFailsafe,
		{"azcore", viaAzcore(true)},
	} {
		send := c.connect(base)
		candidates = append(candidates, candidate{c.name, func() bool { return send.fetch(context.Background(), r, io.Discard) }})
	}
	return candidates
}

// canned is a base transport that reads each request and answers 200 from
// memory. Its responses share one header, which no library changes.
type canned struct {
	header http.Header
	body   []byte
}

func (c *canned) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Body != nil {
		must(io.Copy(io.Discard, req.Body))
		req.Body.Close()
	}
	resp := &http.Response{
		Status: "200 OK", StatusCode: http.StatusOK, Proto: "HTTP/1.1", ProtoMajor: 1, ProtoMinor: 1,
		Header: c.header, Body: http.NoBody, ContentLength: int64(len(c.body)), Request: req,
	}
	if len(c.body) > 0 {
		resp.Body = io.NopCloser(bytes.NewReader(c.body))
	}
	return resp, nil
}

// realistic answers with 1 KiB, an ETag, a quota and 15 ordinary headers.
func realistic() *canned {
	now := time.Now().UTC()
	return &canned{body: make([]byte, 1<<10), header: http.Header{
		"Etag": {`"5d41402abc4b2a76b9719d911017c592"`},

		"X-Ratelimit-Limit":     {"5000"},
		"X-Ratelimit-Remaining": {"4999"},
		"X-Ratelimit-Reset":     {strconv.FormatInt(now.Add(time.Hour).Unix(), 10)},

		"Access-Control-Allow-Origin":   {"*"},
		"Access-Control-Expose-Headers": {"ETag, Link, Location, Retry-After"},
		"Cache-Control":                 {"private, max-age=60"},
		"Content-Length":                {"1024"},
		"Content-Security-Policy":       {"default-src 'none'"},
		"Content-Type":                  {"application/json; charset=utf-8"},
		"Date":                          {now.Format(http.TimeFormat)},
		"Last-Modified":                 {now.Add(-time.Hour).Format(http.TimeFormat)},
		"Referrer-Policy":               {"strict-origin-when-cross-origin"},
		"Server":                        {"nginx"},
		"Strict-Transport-Security":     {"max-age=31536000; includeSubDomains"},
		"Vary":                          {"Accept, Authorization, Accept-Encoding"},
		"X-Content-Type-Options":        {"nosniff"},
		"X-Frame-Options":               {"deny"},
		"X-Request-Id":                  {"7f3c1c0e-5b1a-4f6e-9d0b-2a8e4c6d1f35"},
	}}
}
