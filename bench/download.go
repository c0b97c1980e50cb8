package main

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// A download is one run of `bide fetch` over connections that are cut.
type download struct {
	size     int64
	cutEvery int64 // bytes that a connection carries, headers included
	flags    []string
}

// A transfer is how a download went. There is none for a file that came wrong.
type transfer struct {
	cuts int
	took time.Duration
	peak int64 // resident bytes; 0 where the system does not say
}

func downloadSection(ctx context.Context, tb *testing.T) report {
	d := download{size: 1 << 30, cutEvery: 40 << 20}
	t := d.run(ctx, tb)
	peak := "not measured"
	if t.peak > 0 {
		peak = mebibytes(t.peak)
	}
	var p page
	p.paragraph("A file of %s, cut %d times, arrives with the right SHA-256 in %s. Peak memory is %s.",
		mebibytes(d.size), t.cuts, seconds(t.took), peak)
	return report{markdown: p.String()}
}

func (d download) run(ctx context.Context, tb testing.TB) transfer {
	served, work := tb.TempDir(), tb.TempDir()
	nginx := testserver.StartNginx(tb, testserver.NginxConfig{Dir: served})
	url := startCutter(tb, strings.TrimPrefix(nginx.URL, "http://"), d.cutEvery) + "/file"
	source, copied := filepath.Join(served, "file"), filepath.Join(work, "file")
	writeNoise(tb, source, d.size)

	fetch := exec.CommandContext(ctx, buildCommand(ctx, tb, work), slices.Concat([]string{"fetch", "-o", copied}, d.flags, []string{url})...)
	var stderr bytes.Buffer
	fetch.Stderr = &stderr
	start := time.Now()
	peak, err := runForPeak(fetch)
	if err != nil {
		tb.Fatalf("bide fetch: %v\n%s", err, &stderr)
	}
	t := transfer{took: time.Since(start), peak: peak}

	if got, want := hashFile(tb, copied), hashFile(tb, source); got != want {
		tb.Fatalf("the copy's SHA-256 is %s, and the file's is %s", got, want)
	}
	for _, a := range nginx.Log() {
		if a.Status == http.StatusPartialContent {
			t.cuts++
		}
	}
	return t
}

// buildCommand builds cmd/bide in its own module, as a user would, and returns its path.
func buildCommand(ctx context.Context, tb testing.TB, dir string) string {
	path := filepath.Join(dir, "bide")
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", rootDir, "-o", path, "./cmd/bide").CombinedOutput(); err != nil {
		tb.Fatalf("building cmd/bide: %v\n%s", err, out)
	}
	return path
}

// startCutter starts a Toxiproxy that closes each connection after limit bytes
// from upstream, and returns its URL.
func startCutter(tb testing.TB, upstream string, limit int64) string {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	proxy := toxiproxy.NewProxy(server, "cutter", "127.0.0.1:0", upstream)
	toxic := fmt.Sprintf(`{"type": "limit_data", "stream": "downstream", "attributes": {"bytes": %d}}`, limit)
	if _, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic)); err != nil {
		tb.Fatalf("Toxiproxy: %v", err)
	}
	if err := proxy.Start(); err != nil {
		tb.Fatalf("Toxiproxy: %v", err)
	}
	tb.Cleanup(proxy.Stop)
	return "http://" + proxy.Listen
}

// writeNoise writes bytes that never repeat, so a piece out of place changes the hash.
func writeNoise(tb testing.TB, path string, size int64) {
	f, err := os.Create(path)
	if err != nil {
		tb.Fatal(err)
	}
	_, err = io.CopyN(f, rand.NewChaCha8([32]byte{}), size)
	if err := errors.Join(err, f.Close()); err != nil {
		tb.Fatal(err)
	}
}

func hashFile(tb testing.TB, path string) string {
	f, err := os.Open(path)
	if err != nil {
		tb.Fatal(err)
	}
	defer f.Close()
	h := sha256.New()
	if _, err := io.Copy(h, f); err != nil {
		tb.Fatal(err)
	}
	return fmt.Sprintf("%x", h.Sum(nil))
}
