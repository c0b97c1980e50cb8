package dialect

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/bide-go/bide/internal/wire"
)

// These are the tests that rows are made of.

type test func(document) bool

func hinted(r Reply) bool        { return r.Hinted }
func keyedResend(r Reply) bool   { return r.KeyedResend }
func toModel(r Reply) bool       { return r.To != Other }
func notModelWrite(r Reply) bool { return r.To != ModelWrite }
func byEnvoy(r Reply) bool       { return r.Header["X-Envoy-Ratelimited"] != nil }

func badPushback(d document) bool {
	return d.Header["Grpc-Retry-Pushback-Ms"] != nil && pushback(d) == nil
}

// notFromAnAPI passes what an HTTP server says by itself, before any handler runs.
func notFromAnAPI(d document) bool {
	return !strings.Contains(wire.MediaType(d.Header), "json") && !json.Valid(d.Body) && d.Header["X-Amzn-Errortype"] == nil
}

func hintedUnlessByAPage(r Reply) bool {
	return r.Hinted && (r.Header.Get("Retry-After") == "" || !strings.Contains(wire.MediaType(r.Header), "html"))
}

func anything(string) bool { return true }

func is(values ...string) func(string) bool {
	return func(s string) bool { return slices.Contains(values, s) }
}

func startsWith(prefix string) func(string) bool {
	return func(s string) bool { return strings.HasPrefix(s, prefix) }
}

// containsFold takes its parts in lower case.
func containsFold(parts ...string) func(string) bool {
	return func(s string) bool {
		s = strings.ToLower(s)
		return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(s, part) })
	}
}

// field passes a document that has a matching value at one of paths.
func field(paths string, match func(string) bool) test {
	return func(d document) bool {
		return slices.ContainsFunc(d.find(paths), func(n node) bool { return match(n.text) })
	}
}

// messages are the paths at which an error is put into words.
const messages = "message error errors errors.message detail metadata.raw"

// says takes its parts in lower case.
func says(parts ...string) test { return field(messages, containsFold(parts...)) }

// named passes a model API's error by its code, type or status, or one that is only a name.
func named(names ...string) test { return field("code type status error", is(names...)) }

func both(a, b test) test   { return func(d document) bool { return a(d) && b(d) } }
func either(a, b test) test { return func(d document) bool { return a(d) || b(d) } }
func not(a test) test       { return func(d document) bool { return !a(d) } }

// awsCode looks wherever one of AWS's protocols puts an error's code, which may be
// written "namespace#Code:address".
func awsCode(codes ...string) func(document) bool {
	match := func(code string) bool {
		code, _, _ = strings.Cut(code, ":")
		return slices.Contains(codes, code[strings.LastIndexByte(code, '#')+1:])
	}
	inBody := field("__type code errors.error.code", match)
	return func(d document) bool { return match(d.Header.Get("X-Amzn-Errortype")) || inBody(d) }
}

// onlyGraphQLErrors passes a result, or a batch of them, with no data and with
// errors that all match.
func onlyGraphQLErrors(match func(node) bool) test {
	return func(d document) bool {
		for _, result := range d.roots {
			errs := result.find("errors")
			if len(errs) == 0 || result.has("data", anything) || slices.ContainsFunc(errs, func(e node) bool { return !match(e) }) {
				return false
			}
		}
		return len(d.roots) > 0
	}
}

// graphQLThrottle knows both of the spellings that GitHub has used.
func graphQLThrottle(e node) bool {
	return e.has("type extensions.code", is("RATE_LIMITED", "RATE_LIMIT", "THROTTLED"))
}

// beforeExecution passes such an error that came from no field.
func beforeExecution(e node) bool { return graphQLThrottle(e) && !e.has("path", anything) }
