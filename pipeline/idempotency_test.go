package pipeline_test

import (
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/bide-go/bide/pipeline"
)

var uuid = regexp.MustCompile(`^[0-9a-f]{8}-[0-9a-f]{4}-4[0-9a-f]{3}-[89ab][0-9a-f]{3}-[0-9a-f]{12}$`)

func TestACallHasOneIdempotencyKey(t *testing.T) {
	for given, header := range map[string]string{"": "Idempotency-Key", "paypal-request-id": "PayPal-Request-Id"} {
		inBothStyles(t, func(t *testing.T, build style) {
			server, base := script(t, reply(500), reply(401), reply(307, "Location", "/b"), reply(500), reply(308, "Location", "/c"), reply(200))
			p := build(base, pipeline.Retry(nil), bearerStep(), pipeline.IdempotencyKey(given))
			req := request(t.Context(), http.MethodPost, strings.NewReader("payload"))
			do(p, req).want(t, 200)
			do(p, request(t.Context(), http.MethodPost, nil)).want(t, 200)

			keys := sent(server, header)
			if len(keys) != 7 || !uuid.MatchString(keys[0]) || keys[0] != keys[5] || len(slices.Compact(slices.Clone(keys))) != 2 {
				t.Errorf("got keys %q, want six of one UUID and then another", keys)
			}
			if _, ok := server.Requests()[0].Header["Idempotency-Key"]; ok != (given == "") {
				t.Errorf("with %s, Idempotency-Key sent: %v", header, ok)
			}
		})
	}
}

func TestTheCallersIdempotencyKeyIsKeptUnlessBlank(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t)
		p := build(base, pipeline.IdempotencyKey(""))
		for _, header := range []http.Header{{"Idempotency-Key": {"mine"}}, {"idempotency-key": {"mine"}}, {"Idempotency-Key": {" "}}} {
			req := request(t.Context(), http.MethodPatch, nil)
			req.Header = header
			do(p, req).want(t, 200)
		}
		requests := server.Requests()
		equal(t, "key", requests[0].Header["Idempotency-Key"], "[mine]")
		equal(t, "key in lower case", requests[1].Header["Idempotency-Key"], "[mine]")
		if key := requests[2].Header.Get("Idempotency-Key"); !uuid.MatchString(key) {
			t.Errorf("a blank key became %q", key)
		}
	})
}

func TestAReadGetsNoIdempotencyKey(t *testing.T) {
	inBothStyles(t, func(t *testing.T, build style) {
		server, base := script(t, reply(303, "Location", "/done"), reply(200))
		do(build(base, pipeline.IdempotencyKey("")), request(t.Context(), http.MethodPost, nil)).want(t, 200)
		if keys := sent(server, "Idempotency-Key"); keys[0] == "" || keys[1] != "" {
			t.Errorf("the POST and the GET had the keys %q", keys)
		}
	})
}
