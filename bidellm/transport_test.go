package bidellm

import (
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func TestTheDefaultsWorkOnARealSocket(t *testing.T) {
	script := bidetest.NewScript(streamOf(overloaded), streamOf(events(chatWord)))
	server := httptest.NewServer(script)
	defer server.Close()
	for _, client := range []*http.Client{NewClient(nil), {Transport: NewTransport(nil)}} {
		if got := text(t, must(client.Post(server.URL, "application/json", strings.NewReader(hello)))); got != events(chatWord) {
			t.Errorf("got %q", got)
		}
		client.CloseIdleConnections()
	}
}

// nonZero makes v some value other than its zero.
func nonZero(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
	case reflect.Func:
		v.Set(reflect.MakeFunc(v.Type(), nil))
	case reflect.Slice:
		v.Set(reflect.MakeSlice(v.Type(), 1, 1))
	case reflect.Interface:
		v.Set(reflect.ValueOf(http.DefaultTransport))
	case reflect.String:
		v.SetString("set")
	case reflect.Bool:
		v.SetBool(true)
	default:
		v.SetInt(1)
	}
}

func TestEverySettingOfTheTransportIsKept(t *testing.T) {
	for field := range reflect.TypeFor[bidehttp.Transport]().Fields() {
		if field.IsExported() {
			given := new(bidehttp.Transport)
			nonZero(reflect.ValueOf(given).Elem().FieldByIndex(field.Index))
			if kept := NewTransport(given).(*transport).retrying; reflect.ValueOf(kept).Elem().FieldByIndex(field.Index).IsZero() {
				t.Errorf("%s is lost", field.Name)
			}
		}
	}
}

func TestXShouldRetryIsObeyed(t *testing.T) {
	never := func(bidehttp.Outcome) bidehttp.Decision { return bidehttp.Forbid }
	for _, c := range []struct {
		status int
		header string
		own    bidehttp.Predicate
		sends  int
	}{{500, "", nil, 1}, {500, "true", nil, 2}, {409, "true", bidehttp.OnThrottle, 2}, {500, "true", never, 1}, {408, "true", nil, 1}, {429, "", nil, 2}, {429, "false", nil, 1}} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Status: c.status, Header: http.Header{"X-Should-Retry": {c.header}, "Content-Type": {"application/json"}}, Body: `{"message":"no"}`}, bidetest.Reply{})
			text(t, must(post(t.Context(), serve(t, &bidehttp.Transport{Retry: c.own}, script), "/", hello)))
			if got := len(script.Requests()); got != c.sends {
				t.Errorf("%d with %q: %d sends, want %d", c.status, c.header, got, c.sends)
			}
		})
	}
}

func TestWhatCreatesSomethingIsNotResentAfterAFailure(t *testing.T) {
	for _, c := range []struct {
		path, body, header string
		sends              int
	}{
		{messagesPath, hello, "true", 2},
		{"/v1/messages/batches", `{"requests":[{"params":` + hello + `}]}`, "true", 1},
		{"/v1/agents", `{"model":"large","name":"mine"}`, "true", 1},
		{"/v1/fine_tuning/jobs", `{"model":"large","training_file":"f"}`, "true", 1},
		{"/v1/threads/t/messages", `{"content":"Hi"}`, "true", 1},
		{"/v1/audio/transcriptions", "--a form", "true", 2},
		{"/v1/messages/count_tokens", hello, "", 2},
		{"/v1/vector_stores/v/search", `{"query":"a"}`, "", 2},
		{"/v1/batches/b/cancel", "", "", 2},
	} {
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Status: 500, Header: http.Header{"X-Should-Retry": {c.header}}}, bidetest.Reply{})
			text(t, must(post(t.Context(), serve(t, &bidehttp.Transport{}, script), c.path, c.body)))
			if got := len(script.Requests()); got != c.sends {
				t.Errorf("%s: %d sends, want %d", c.path, got, c.sends)
			}
		})
	}
}

func TestTheMiddlewareAfterOursSignsEachAttemptAfterItsWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"200"}}}, streamOf(overloaded), streamOf(events(chatWord)))
		server := bidetest.NewMemoryServer(script)
		defer server.Close()
		sign := func(req *http.Request) (*http.Response, error) {
			req.URL.Path += "/signed"
			req.Header.Add("Signed", time.Now().String())
			return server.Client().Do(req)
		}
		resp := must(NewMiddleware(nil)(must(http.NewRequest(http.MethodPost, server.URL+messagesPath, strings.NewReader(hello))), sign))
		if got := text(t, resp); got != events(chatWord) {
			t.Errorf("got %q", got)
		}
		for _, sent := range script.Requests() {
			if sent.Header.Get("Signed") != sent.Time.String() || sent.URL != messagesPath+"/signed" || sent.Body != hello {
				t.Errorf("sent %+v", sent)
			}
		}
	})
}

// A countedBody has no GetBody and no known length.
type countedBody struct {
	io.Reader
	closes int
}

func (b *countedBody) Close() error { b.closes++; return nil }

func TestARequestsBytesAreSentUnchanged(t *testing.T) {
	padded := func(n int) string { return `{ "model" : "large",  "input":"` + strings.Repeat("a", n) + `" }` + "\r\n" }
	for name, c := range map[string]struct {
		body  string
		sends int
	}{
		"a prompt":                {hello, 2},
		"over the replay buffer":  {padded(bidehttp.DefaultReplayBuffer), 2},
		"not JSON":                {"\x00\xff{", 2},
		"empty":                   {"", 2},
		"over the largest prompt": {padded(maxBody), 1},
	} {
		body := &countedBody{Reader: strings.NewReader(c.body)}
		synctest.Test(t, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Status: 429}, bidetest.Reply{})
			req := must(http.NewRequest(http.MethodPost, "http://models.test", body))
			text(t, must(serve(t, &bidehttp.Transport{}, script).Transport.RoundTrip(req)))
			if sent := script.Requests(); len(sent) != c.sends || sent[0].Body != c.body || sent[c.sends-1].Body != c.body {
				t.Errorf("%s: %d sends, or other bytes", name, len(sent))
			}
			if req.Body != body || req.GetBody != nil {
				t.Errorf("%s: the caller's request was changed", name)
			}
		})
		if body.closes != 1 {
			t.Errorf("%s: closed %d times", name, body.closes)
		}
	}
}

func TestABodyThatFailsOrStallsEndsTheCallUnsent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		broken := errors.New("broken")
		stalled, _ := io.Pipe()
		for want, body := range map[error]io.Reader{broken: iotest.ErrReader(broken), context.DeadlineExceeded: stalled} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			defer cancel()
			script := bidetest.NewScript()
			_, err := serve(t, &bidehttp.Transport{}, script).Do(must(http.NewRequestWithContext(ctx, http.MethodPost, "http://models.test", body)))
			if !errors.Is(err, want) || len(script.Requests()) != 0 {
				t.Errorf("got %v after %d sends, want %v", err, len(script.Requests()), want)
			}
		}
	})
}

func TestEachModelAndCredentialHasItsOwnQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		spent := http.Header{"X-Ratelimit-Limit-Requests": {"1"}, "X-Ratelimit-Remaining-Requests": {"0"}, "X-Ratelimit-Reset-Requests": {"1h"}}
		client := serve(t, &bidehttp.Transport{Policy: must(bide.NewPolicy(bide.MaxWait(time.Millisecond)))}, bidetest.NewScript(bidetest.Reply{Header: spent}))
		for i, c := range []struct {
			model, key string
			held       bool
		}{{"large", "a", false}, {"large", "a", true}, {"small", "a", false}, {"large", "b", false}, {"small", "a", true}} {
			req := must(http.NewRequest(http.MethodPost, "http://models.test", strings.NewReader(`{"model":"`+c.model+`"}`)))
			req.Header.Set("X-Api-Key", c.key)
			resp, err := client.Do(req)
			if err == nil {
				resp.Body.Close()
			}
			if (err != nil) != c.held {
				t.Errorf("call %d, %+v: got %v", i, c, err)
			}
		}
	})
}
