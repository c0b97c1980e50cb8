package bidehttp_test

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	"github.com/bide-go/bide/bidehttp"
)

// A canned base gives the same response each time, so it allocates nothing.
type canned struct {
	resp http.Response
	body io.ReadCloser
}

func (c *canned) RoundTrip(*http.Request) (*http.Response, error) {
	c.resp.Body = c.body
	return &c.resp, nil
}

type costCase struct {
	name      string
	transport *bidehttp.Transport
	req       *http.Request
	allocs    float64
}

func costCases(tb testing.TB) []costCase {
	build := func(name, method string, body []byte, sent, received http.Header, allocs float64) costCase {
		req, err := http.NewRequest(method, "https://api.test/v1/items", bytes.NewReader(body))
		if err != nil {
			tb.Fatal(err)
		}
		req.Header = sent
		base := &canned{http.Response{StatusCode: http.StatusOK, Header: received}, io.NopCloser(new(bytes.Buffer))}
		return costCase{name, &bidehttp.Transport{Base: base}, req, allocs}
	}
	token := http.Header{"Authorization": {"Bearer 0123456789abcdef0123456789abcdef"}}
	// Its body is wrapped, so that it can start again if it is cut before its first byte.
	unvalidated := build("GET of content with no validator", http.MethodGet, nil, nil, http.Header{"Content-Length": {"10"}}, 1)
	unvalidated.transport.Base.(*canned).resp.ContentLength = 10
	return []costCase{
		unvalidated,
		build("GET", http.MethodGet, nil, nil, http.Header{"Content-Length": {"0"}}, 0),
		build("GET with a credential", http.MethodGet, nil, token, nil, 0),
		build("PUT", http.MethodPut, make([]byte, 1024), nil, nil, 0),
		build("POST", http.MethodPost, make([]byte, 1024), nil, nil, 5),
		build("GET with an ETag and a quota", http.MethodGet, nil, token, http.Header{
			"Etag": {`"v1"`}, "Date": {"Fri, 15 Jan 2027 08:00:00 GMT"},
			"X-Ratelimit-Limit": {"5000"}, "X-Ratelimit-Remaining": {"4999"}, "X-Ratelimit-Reset": {"1800003600"},
		}, 2),
	}
}

func (c costCase) send(tb testing.TB) {
	if _, err := c.transport.RoundTrip(c.req); err != nil {
		tb.Fatal(err)
	}
}

func TestAllocationsOfACallThatSucceeds(t *testing.T) {
	for _, c := range costCases(t) {
		if got := testing.AllocsPerRun(200, func() { c.send(t) }); got > c.allocs {
			t.Errorf("%s: %v allocations, want %v at most", c.name, got, c.allocs)
		}
	}
}

// BenchmarkRoundTrip is the Transport alone, for profiling. The bench module puts
// it beside its peers.
func BenchmarkRoundTrip(b *testing.B) {
	for _, c := range costCases(b) {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				c.send(b)
			}
		})
	}
}
