package pipeline_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/pipeline"
)

// A Client is a small SDK, for an API that keeps notes.
type Client struct {
	url  string
	http *http.Client
}

// Create stores a note, and returns its ID.
func (c *Client) Create(ctx context.Context, text string) (string, error) {
	return c.call(ctx, http.MethodPost, "/notes", strings.NewReader(text))
}

// Get returns the text of a note.
func (c *Client) Get(ctx context.Context, id string) (string, error) {
	return c.call(ctx, http.MethodGet, "/notes/"+id, nil)
}

func (c *Client) call(ctx context.Context, method, path string, body io.Reader) (string, error) {
	req, err := http.NewRequestWithContext(ctx, method, c.url+path, body)
	if err != nil {
		return "", err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	return string(text), err
}

var ErrNotFound = errors.New("no such note")

func fetchToken(context.Context) (string, error) { return "secret", nil }

func ExampleNewStaged() {
	server := httptest.NewServer(bidetest.NewScript(
		bidetest.Reply{Status: 401}, bidetest.Reply{Status: 503}, bidetest.Reply{Status: 201, Body: "note-1"},
	))
	defer server.Close()

	logging := func(req *http.Request, next http.RoundTripper) (*http.Response, error) {
		resp, err := next.RoundTrip(req)
		if err == nil {
			fmt.Println("attempt", req.Header.Get("X-Attempt"), "got", resp.StatusCode)
		}
		return resp, err
	}
	p, err := pipeline.NewStaged(nil,
		pipeline.Wrap(pipeline.Logging, "log", logging),
		pipeline.Bearer("account-42", fetchToken),
		pipeline.Retry(&bidehttp.Transport{AttemptHeader: "X-Attempt"}),
		pipeline.IdempotencyKey(""),
		pipeline.CheckStatus(),
	)
	if err != nil {
		panic(err)
	}
	notes := &Client{url: server.URL, http: &http.Client{Transport: p}}

	fmt.Println(p.Steps())
	fmt.Println(notes.Create(context.Background(), "buy milk"))
	// Output:
	// [idempotency-key status retry bearer log]
	// attempt 1 got 401
	// attempt 1 got 503
	// attempt 2 got 201
	// note-1 <nil>
}

func ExampleNewRecovering() {
	server := httptest.NewServer(bidetest.NewScript(
		bidetest.Reply{Status: 503}, bidetest.Reply{Body: "buy milk"}, bidetest.Reply{Status: 404},
	))
	defer server.Close()

	version := func(req *http.Request) (*http.Request, error) {
		req.Header.Set("Notes-Version", "2")
		return req, nil
	}
	notFound := func(o *pipeline.Outcome) (*http.Response, error) {
		if e, ok := errors.AsType[*bidehttp.StatusError](o.Err); ok && e.StatusCode == http.StatusNotFound {
			return nil, ErrNotFound
		}
		return o.Response, o.Err
	}
	p, err := pipeline.NewRecovering(nil,
		pipeline.OnRequest("version", version),
		pipeline.Bearer("account-42", fetchToken),
		pipeline.CheckStatus(),
		pipeline.Retry(nil),
		pipeline.Recover("not-found", notFound),
	)
	if err != nil {
		panic(err)
	}
	notes := &Client{url: server.URL, http: &http.Client{Transport: p}}

	fmt.Println(notes.Get(context.Background(), "note-1"))
	_, err = notes.Get(context.Background(), "note-2")
	fmt.Println(errors.Is(err, ErrNotFound))
	// Output:
	// buy milk <nil>
	// true
}

func ExampleOutcome_Resend() {
	server := httptest.NewServer(bidetest.NewScript(bidetest.Reply{Status: 406}, bidetest.Reply{Body: "buy milk"}))
	defer server.Close()

	p, err := pipeline.NewRecovering(nil, pipeline.Recover("older-version", func(o *pipeline.Outcome) (*http.Response, error) {
		if o.Err != nil || o.Response.StatusCode != http.StatusNotAcceptable {
			return o.Response, o.Err
		}
		o.Request.Header.Set("Notes-Version", "1")
		return o.Resend()
	}))
	if err != nil {
		panic(err)
	}
	notes := &Client{url: server.URL, http: &http.Client{Transport: p}}

	fmt.Println(notes.Get(context.Background(), "note-1"))
	// Output: buy milk <nil>
}
