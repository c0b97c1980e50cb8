package recipes_test

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/bide-go/bide/bidetest"
)

// TestMain keeps the SDKs from their real services and from the user's settings.
func TestMain(m *testing.M) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		maker, _, _ := strings.Cut(name, "_")
		if slices.Contains([]string{"OPENAI", "ANTHROPIC", "GOOGLE", "GEMINI", "AWS"}, maker) {
			os.Unsetenv(name)
		}
	}
	empty := must(os.MkdirTemp("", "recipes"))
	defer os.RemoveAll(empty)
	os.Setenv("ANTHROPIC_CONFIG_DIR", empty)
	os.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	http.DefaultTransport = &http.Transport{DialContext: dialLoopback}
	m.Run()
}

// inMemory is the key of a *bidetest.MemoryServer that takes a context's connections.
type inMemory struct{}

func dialLoopback(ctx context.Context, network, address string) (net.Conn, error) {
	if server, ok := ctx.Value(inMemory{}).(*bidetest.MemoryServer); ok {
		return server.Transport.DialContext(ctx, network, address)
	}
	if a, err := netip.ParseAddrPort(address); err != nil || !a.Addr().IsLoopback() {
		return nil, fmt.Errorf("%s is not a loopback address", address)
	}
	return new(net.Dialer).DialContext(ctx, network, address)
}

// serve starts a server on loopback, and returns its URL.
func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL + "/"
}

// reply is a JSON reply with the given header names and values.
func reply(status int, body string, header ...string) bidetest.Reply {
	h := http.Header{"Content-Type": {"application/json"}}
	for i := 0; i < len(header); i += 2 {
		h.Set(header[i], header[i+1])
	}
	return bidetest.Reply{Status: status, Header: h, Body: body}
}

func wantRequests(t *testing.T, s *bidetest.Script, want int) {
	t.Helper()
	if got := len(s.Requests()); got != want {
		t.Fatalf("the server got %d requests, want %d", got, want)
	}
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
