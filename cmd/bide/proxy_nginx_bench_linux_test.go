package main

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/sync/errgroup"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

const cacheClients = 8

// A cachePair is bide with a cache folder and nginx with proxy_cache, before one upstream.
type cachePair struct {
	b        *testing.B
	size     int64  // of every file
	query    string // of every URL; with one, bide seals the entries
	requests atomic.Int64
	client   *http.Client
	bide     measuredProxy
	nginx    *testserver.Nginx
	start    func() measuredProxy // bide, on the same folder
}

func startCachePair(b *testing.B, binary string, size int64) *cachePair {
	c := &cachePair{b: b, size: size, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: cacheClients}}}
	part := make([]byte, min(size, 1<<20))
	upstream := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		c.requests.Add(1)
		w.Header().Set("Cache-Control", "public, max-age=86400")
		w.Header().Set("Content-Length", strconv.FormatInt(size, 10))
		for range size / int64(len(part)) {
			_, _ = w.Write(part)
		}
	}))
	b.Cleanup(upstream.Close)
	dir := b.TempDir()
	c.start = func() measuredProxy { return startBide(b, binary, upstream.URL, "--cache-dir", dir) }
	c.bide, c.nginx = c.start(), testserver.StartNginx(b, testserver.NginxConfig{Upstream: upstream.URL, Cache: true})
	return c
}

// load has the clients download n files in all, and returns how long that took.
func (c *cachePair) load(url string, n int, file func(i int) int) time.Duration {
	began := time.Now()
	var group errgroup.Group
	for client := range cacheClients {
		group.Go(func() (err error) {
			for i := client; i < n && err == nil; i += cacheClients {
				err = download(c.client, fmt.Sprint(url, "/files/", file(i), c.query), c.size)
			}
			return err
		})
	}
	noError(c.b, group.Wait())
	return time.Since(began)
}

func (c *cachePair) fill(files int) {
	for _, url := range []string{c.bide.url, c.nginx.URL} {
		c.load(url, files, func(i int) int { return i })
	}
}

// compareHits asks for files at random. The proxies take short turns, so that a busy
// machine slows them alike.
func (c *cachePair) compareHits(files, turns, perTurn int) {
	var bide, nginx time.Duration
	before, anyFile := c.requests.Load(), func(int) int { return rand.IntN(files) }
	for c.b.Loop() {
		for range turns {
			bide += c.load(c.bide.url, perTurn, anyFile)
			nginx += c.load(c.nginx.URL, perTurn, anyFile)
		}
	}
	if misses := c.requests.Load() - before; misses > 0 {
		c.b.Fatalf("%d requests were not hits", misses)
	}
	hits := float64(c.b.N * turns * perTurn)
	c.b.ReportMetric(0, "ns/op")
	c.b.ReportMetric(hits/bide.Seconds(), "bide-hits/s")
	c.b.ReportMetric(hits/nginx.Seconds(), "nginx-hits/s")
	c.b.ReportMetric(nginx.Seconds()/bide.Seconds(), "bide/nginx")
}

// BenchmarkProxyCacheLargeFile has all clients ask at once for a file that is not cached.
func BenchmarkProxyCacheLargeFile(b *testing.B) {
	c := startCachePair(b, buildBide(b), 100<<20)
	var bide, nginx, file int64
	for b.Loop() {
		file++
		c.load(c.bide.url, cacheClients, func(int) int { return int(file) })
		bide += c.requests.Swap(0)
		c.load(c.nginx.URL, cacheClients, func(int) int { return int(file) })
		nginx += c.requests.Swap(0)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(bide)/float64(file), "bide-requests")
	b.ReportMetric(float64(nginx)/float64(file), "nginx-requests")
	b.ReportMetric(peakMiB(b, c.bide.cmd.Process.Pid), "bide-MiB")
	b.ReportMetric(peakMiB(b, c.nginx.PID), "nginx-MiB")
}

func BenchmarkProxyCacheHits(b *testing.B) {
	binary := buildBide(b)
	for _, c := range []struct {
		size, files, turns, perTurn int
		query                       string
	}{
		{1 << 10, 100, 40, 800, ""}, {64 << 10, 100, 40, 400, ""}, {1 << 20, 100, 40, 80, ""}, {100 << 20, 2, 5, 8, ""},
		{1 << 20, 100, 40, 80, "?sealed"},
	} {
		b.Run(humanize.IBytes(uint64(c.size))+c.query, func(b *testing.B) {
			pair := startCachePair(b, binary, int64(c.size))
			pair.query = c.query
			pair.fill(c.files)
			pair.compareHits(c.files, c.turns, c.perTurn)
		})
	}
}

// BenchmarkProxyCacheEntries restarts bide on a folder of 1 KiB files. The start is
// the quickest of five, from the launch to the end of the first hit.
func BenchmarkProxyCacheEntries(b *testing.B) {
	binary := buildBide(b)
	for _, files := range []int{100, 100_000} {
		b.Run(strconv.Itoa(files), func(b *testing.B) {
			c := startCachePair(b, binary, 1<<10)
			c.fill(files)
			start := time.Hour
			for range 5 {
				noError(b, c.bide.cmd.Process.Signal(syscall.SIGTERM))
				noError(b, c.bide.cmd.Wait())
				began := time.Now()
				c.bide = c.start()
				noError(b, download(c.client, c.bide.url+"/files/0", c.size))
				start = min(start, time.Since(began))
			}
			c.compareHits(files, 40, 800)
			b.ReportMetric(start.Seconds()*1000, "start-ms")
			b.ReportMetric(peakMiB(b, c.bide.cmd.Process.Pid), "bide-MiB")
			b.ReportMetric(peakMiB(b, c.nginx.PID), "nginx-MiB")
		})
	}
}
