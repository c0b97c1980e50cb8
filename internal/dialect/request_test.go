package dialect

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

var documents = map[string]bool{
	`{ viewer { login } }`: true,
	`query Q($a: In = {b: "}"}) @cached { mutation(x: "\\") { ...F } } fragment F on T { id }`: true,
	"# mutation {\r\nquery { a(text: \"\"\"a \\\"\"\" } mutation {\"\"\") }":                   true,

	`mutation { add }`:                             false,
	`subscription { a }`:                           false,
	`query A { a } mutation B { b }`:               false,
	`query A { a(x: "\\") } mutation B { b("")}`:   false,
	"query A { a } # \rmutation B { b }":           false,
	`query A { a(x: "`:                             false,
	"{ a(x: \"(\n\") } mutation { b(y: \")\n\") }": false,
	`query { a } }`:                                false,
	`queryX { a }`:                                 false,
	``:                                             false,
}

func TestAGraphQLDocumentOnlyReadsIfEachOperationIsAQuery(t *testing.T) {
	for source, want := range documents {
		if onlyQueries(source) != want {
			t.Errorf("%q: want %v", source, want)
		}
	}
}

func TestWhichPOSTsOnlyRead(t *testing.T) {
	for _, c := range []struct {
		path, header, value, body string
		want                      bool
	}{
		{"/", "X-Amz-Target", "DynamoDB_20120810.Query", "", true},
		{"/", "X-Amz-Target", "Logs_20140328.DescribeLogGroups", "", true},
		{"/", "X-Amz-Target", "DynamoDB_20120810.UpdateItem", "", false},
		{"/", "X-Amz-Target", "DynamoDB_20120810.ExecuteStatement", "", false},
		{"/", "X-Amz-Target", "AWSStepFunctions.GetActivityTask", "", false},
		{"/r.git/git-upload-pack", "Content-Type", "application/x-git-upload-pack-request", "", true},
		{"/r.git/git-receive-pack", "Content-Type", "application/x-git-receive-pack-request", "", false},
		{"/graphql", "Content-Type", "application/graphql", "{ a }", true},
		{"/graphql", "Accept", "*/*", `{"query": "{ a }", "variables": {"query": "mutation"}}`, true},
		{"/graphql", "Accept", "*/*", `[{"query": "{ a }"}, {"query": "query { b }"}]`, true},
		{"/graphql", "Accept", "*/*", `[{"query": "{ a }"}, {"query": "mutation { b }"}]`, false},
		{"/graphql", "Accept", "*/*", `{"Query": "{ a }", "id": "persisted"}`, false},
		{"/graphql", "Accept", "*/*", `[]`, false},
		{"/graphql?query=mutation", "Accept", "*/*", `{"query": "{ a }"}`, false},
		{"/saved-searches", "Accept", "*/*", `{"query": "{ a }"}`, false},
	} {
		req := httptest.NewRequest(http.MethodPost, c.path, nil)
		req.Header.Set(c.header, c.value)
		if OnlyReads(req, func() []byte { return []byte(c.body) }) != c.want {
			t.Errorf("got the opposite for %+v", c)
		}
	}
}

func FuzzOnlyQueries(f *testing.F) {
	for source := range documents {
		f.Add(source)
	}
	f.Fuzz(func(t *testing.T, source string) {
		if onlyQueries(source) && (onlyQueries(source+"\nmutation { a }") || !strings.Contains(source, "}")) {
			t.Errorf("%q hides what follows it, or is no document", source)
		}
	})
}
