// Ci is a build step that downloads 60 packages at once, from a registry that allows
// 20 requests a second and cuts one download short. Every package arrives whole.
//
//	go run ./examples/ci
//
// For a real registry, use bidehttp.NewClient(nil). For a tool that you cannot
// change, such as npm or pip, "bide proxy" does the same from outside.
package main

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
)

func main() {
	if err := run(os.Stdout); err != nil {
		log.Fatal(err)
	}
}

func run(out io.Writer) error {
	limiter := bidetest.NewLimiter(bidetest.Limits{
		Limit: 20, Window: time.Second, Style: bidetest.XRateLimit, Latency: 20 * time.Millisecond, Handler: packages()})
	registry := bidetest.NewMemoryServer(limiter)
	defer registry.Close()

	// The downloads share one client, so they queue together for the limit.
	client := &http.Client{Transport: &bidehttp.Transport{Base: registry.Transport}}

	start := time.Now()
	errs := make([]error, 60)
	var downloads sync.WaitGroup
	for i := range errs {
		downloads.Go(func() {
			errs[i] = verify(client, fmt.Sprintf("%s/package-%d.tgz", registry.URL, i), sha256.Sum256([]byte(archive)))
		})
	}
	downloads.Wait()
	if err := errors.Join(errs...); err != nil {
		return err
	}
	accepted, refused := limiter.Totals()
	fmt.Fprintf(out, "%d packages verified in %v: %d requests accepted, %d refused\n",
		len(errs), time.Since(start).Round(time.Second), accepted, refused)
	return nil
}

// verify downloads url and checks its checksum.
func verify(client *http.Client, url string, want [sha256.Size]byte) error {
	resp, err := client.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := bidehttp.CheckResponse(resp); err != nil {
		return err
	}
	hash := sha256.New()
	if _, err := io.Copy(hash, resp.Body); err != nil { // a body that is cut resumes in here
		return err
	}
	if got := [sha256.Size]byte(hash.Sum(nil)); got != want {
		return fmt.Errorf("%s: the checksum is %x, not %x", url, got, want)
	}
	return nil
}

var archive = strings.Repeat("some code\n", 1000)

// packages serves the archive under any name, and drops its first download halfway.
func packages() http.Handler {
	const etag = `"v1"`
	cut := bidetest.NewScript(bidetest.Reply{Header: http.Header{"Etag": {etag}}, Body: archive, CutAt: len(archive) / 2})
	var downloads atomic.Int64
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		n := downloads.Add(1)
		if n == 1 {
			cut.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Etag", etag)
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(archive))
	})
}
