package dialect

import (
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/bide-go/bide/internal/wire"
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
	kind := wire.MediaType(req.Header)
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

var (
	stringsAndComments = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?s)"""(\\"""|.)*?"""|"(\\.|[^"\\\r\n])*"|#[^\r\n]*`)
	})
	outlineOfQueries = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`^\x{FEFF}?[\s,]*(((query|fragment)\b[^}]*)?\}[\s,]*)+$`)
	})
)

// onlyQueries reports whether each definition in a GraphQL document is a query or a fragment.
func onlyQueries(source string) bool {
	var outline []byte // what is outside all brackets, and each one that closes a group
	depth := 0
	for _, c := range []byte(stringsAndComments().ReplaceAllString(source, " ")) {
		switch c {
		case '{', '(':
			depth++
		case '}', ')':
			depth--
		case '"': // a string that does not end, and may hide brackets
			return false
		}
		if depth == 0 {
			outline = append(outline, c)
		}
	}
	return depth == 0 && outlineOfQueries().Match(outline)
}
