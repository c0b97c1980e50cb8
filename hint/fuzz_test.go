package hint_test

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/hint"
)

func checkRange(t *testing.T, d time.Duration, ok bool) {
	t.Helper()
	if d < 0 || d > year || !ok && d != 0 {
		t.Errorf("got %v, %v", d, ok)
	}
}

func FuzzRetryAfter(f *testing.F) {
	for _, s := range samples(f) {
		for _, h := range s.Headers {
			f.Add(h[1])
		}
	}
	f.Fuzz(func(t *testing.T, value string) {
		got, ok := hint.RetryAfter(response(429, "Retry-After: "+value), now)
		checkRange(t, got, ok)
		if joined, _ := hint.RetryAfter(response(429, "Retry-After: 7, "+value), now); joined != max(got, 7*time.Second) {
			t.Errorf("%v alone, but %v after 7", got, joined)
		}
		if reset := orNone(hint.Wait(response(429, "X-RateLimit-Reset: "+value), now)); reset != orNone(got, ok) {
			t.Errorf("%v as Retry-After, but %v as a reset", orNone(got, ok), reset)
		}
	})
}

func FuzzWaitAndQuotas(f *testing.F) {
	for _, s := range samples(f) {
		f.Add(s.Status, strings.Join(s.lines(), "\n"))
	}
	f.Add(429, `RateLimit: %"a%c3%bc";r=@1;t=?1, (a b);r=:YQ==:`)
	f.Fuzz(func(t *testing.T, status int, headers string) {
		resp := response(status, strings.Split(headers, "\n")...)
		wait, ok := hint.Wait(resp, now)
		checkRange(t, wait, ok)
		quotas := hint.Quotas(resp, now)
		for _, q := range quotas {
			checkRange(t, q.Reset, true)
			checkRange(t, q.Window, true)
			if q.Limit < 0 || q.Remaining < 0 || q.Remaining == 0 && !ok {
				t.Errorf("quota %+v, with wait %v, %v", q, wait, ok)
			}
		}
		resp.Header["X-Limit-Unread"] = []string{"takes the long way"}
		if again := hint.Quotas(resp, now); !slices.Equal(quotas, again) {
			t.Errorf("got %+v, then %+v", quotas, again)
		}
	})
}

func FuzzFromBody(f *testing.F) {
	for body := range bodies {
		f.Add([]byte(body))
	}
	f.Fuzz(func(t *testing.T, body []byte) {
		a := hint.FromBody(body)
		checkRange(t, a.Wait, a.HasWait)
		body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\uFEFF")))
		if a != (hint.Advice{}) && !json.Valid(body) && !bytes.HasPrefix(body, []byte("<")) {
			t.Errorf("got %+v from what is neither JSON nor XML", a)
		}
	})
}
