package dialect

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
)

// A Kind is what a request is, as far as that changes the meaning of its reply.
type Kind uint8

// The kinds of request.
const (
	Other      Kind = iota
	Prompt          // it asks a model for an answer, and leaves nothing else behind
	ModelWrite      // any other request to a model API, such as one that starts a batch
)

// KindOf knows Anthropic's protocol, in which only a 429 proves that a write did not run.
func KindOf(req *http.Request) Kind {
	switch {
	case req == nil || req.Header["Anthropic-Version"] == nil:
		return Other
	case strings.HasSuffix(req.URL.Path, "/v1/messages"), strings.HasSuffix(req.URL.Path, "/count_tokens"):
		return Prompt
	}
	return ModelWrite
}

// dynamoReads are the operations of DynamoDB and its streams that only read, besides
// those that describe or list.
var dynamoReads = []string{"GetItem", "BatchGetItem", "TransactGetItems", "Query", "Scan", "GetRecords", "GetShardIterator", "GetResourcePolicy"}

// OnlyReads reports whether a POST is known to change nothing. It calls body only for
// GraphQL, and takes nil for a body that cannot be had.
func OnlyReads(req *http.Request, body func() []byte) bool {
	if req.Method != http.MethodPost || req.URL == nil {
		return false
	}
	if target := req.Header.Get("X-Amz-Target"); target != "" {
		// Elsewhere a Get may act: Step Functions' GetActivityTask takes the task.
		service, operation, _ := strings.Cut(target, ".")
		return strings.HasPrefix(operation, "Describe") || strings.HasPrefix(operation, "List") ||
			strings.HasPrefix(service, "DynamoDB") && slices.Contains(dynamoReads, operation)
	}
	kind := ContentType(req.Header)
	switch {
	case strings.HasSuffix(req.URL.Path, "/git-upload-pack"):
		return kind == "application/x-git-upload-pack-request"
	case !IsGraphQL(req) || req.URL.Query().Has("query"): // some servers prefer that to the body's
		return false
	case kind == "application/graphql":
		return onlyQueries(string(body()))
	}
	return holdsOnlyQueries(body())
}

// IsGraphQL goes by the path, which is all that such requests have in common.
func IsGraphQL(req *http.Request) bool { return strings.Contains(req.URL.Path, "graphql") }

// holdsOnlyQueries reads a GraphQL request, or a batch of them, in JSON.
func holdsOnlyQueries(body []byte) bool {
	batch := make([]map[string]json.RawMessage, 1)
	if json.Unmarshal(body, &batch[0]) != nil && json.Unmarshal(body, &batch) != nil {
		return false
	}
	for _, request := range batch {
		var source string
		if json.Unmarshal(request["query"], &source) != nil || !onlyQueries(source) {
			return false
		}
	}
	return len(batch) > 0
}

// onlyQueries reports whether each definition in a GraphQL document is a query or a fragment.
func onlyQueries(source string) bool {
	depth, definitions, between := 0, 0, true
	for token, rest := nextToken(source); token != ""; token, rest = nextToken(rest) {
		if between && token != "query" && token != "fragment" && token != "{" {
			return false
		}
		between = false
		switch token {
		case "{", "(":
			depth++
		case "}", ")":
			depth--
		}
		if token == "}" && depth == 0 {
			definitions, between = definitions+1, true
		}
	}
	return between && definitions > 0
}

// nextToken returns GraphQL's next name, string or other byte; "" at the end.
func nextToken(source string) (token, rest string) {
	const ignored = " \t\r\n,\uFEFF"
	source = strings.TrimLeft(source, ignored)
	for strings.HasPrefix(source, "#") {
		source = strings.TrimLeft(strings.TrimLeftFunc(source, func(c rune) bool { return c != '\r' && c != '\n' }), ignored)
	}
	size := len(source) - len(strings.TrimLeftFunc(source, inName))
	switch {
	case strings.HasPrefix(source, `"""`):
		size = quotedSize(source, `"""`, `\"""`)
	case strings.HasPrefix(source, `"`):
		size = quotedSize(source, `"`, `\"`, `\\`)
	case size == 0:
		size = min(len(source), 1)
	}
	return source[:size], source[size:]
}

func inName(c rune) bool {
	return c == '_' || '0' <= c && c <= '9' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
}

// quotedSize is the length of the string that source starts with, or all of it if that never ends.
func quotedSize(source, quote string, escapes ...string) int {
	for i := len(quote); i < len(source); i++ {
		if strings.HasPrefix(source[i:], quote) {
			return i + len(quote)
		}
		if e := slices.IndexFunc(escapes, func(escape string) bool { return strings.HasPrefix(source[i:], escape) }); e >= 0 {
			i += len(escapes[e]) - 1
		}
	}
	return len(source)
}
