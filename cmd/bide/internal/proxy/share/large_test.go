package share_test

import (
	"bytes"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"runtime"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

// noise is a body that its seed decides.
func noise(seed byte, size int64) io.Reader {
	return io.LimitReader(rand.NewChaCha8([32]byte{seed}), size)
}

func all(r io.Reader) []byte {
	data, err := io.ReadAll(r)
	if err != nil {
		panic(err)
	}
	return data
}

func TestAStalledClientHoldsUpNoOther(t *testing.T) {
	const small, large = 512 << 10, 3 << 20
	same := func(_ int64, size int64) io.Reader { return noise(0, size) }
	for name, c := range map[string]struct {
		size    int64
		known   bool
		body    func(fetch, size int64) io.Reader
		fetches int64
		broken  bool // for the stalled client
	}{
		"within the bound":     {size: small, body: same, fetches: 1},
		"known to be too long": {size: large, known: true, body: same, fetches: 2},
		"turns out too long":   {size: large, body: same, fetches: 2},
		"and then differs": {size: large, fetches: 2, broken: true,
			body: func(fetch, size int64) io.Reader { return noise(byte(fetch-1), size) }},
		"and then is shorter": {size: large, fetches: 2, broken: true,
			body: func(fetch, size int64) io.Reader { return noise(0, size-(fetch-1)*(size-10)) }},
	} {
		bubble(t, name, func(t *testing.T) {
			var r *rig
			r = newRig(t, limits, func(_ *http.Request, resp *http.Response) {
				if resp.Body = io.NopCloser(c.body(r.fetches.Load(), c.size)); c.known {
					resp.ContentLength = c.size
				}
			})
			want := all(noise(0, c.size))
			first, second := r.open("/a"), r.open("/a")
			stalled, fast := <-first, <-second
			defer stalled.Close()
			defer fast.Close()

			start := all(io.LimitReader(stalled, 100))
			if !bytes.Equal(all(fast), want) {
				t.Error("the fast client got another body")
			}
			rest, err := io.ReadAll(stalled)
			got := slices.Concat(start, rest)
			if (err != nil) != c.broken || !bytes.HasPrefix(want, got) || err == nil && len(got) != len(want) {
				t.Errorf("the stalled client got %d of %d bytes, and error %v", len(got), len(want), err)
			}
			r.wantFetches(c.fetches)
		})
	}
}

func TestClientsThatKeepUpShareALongBody(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size, step = 4 << 20, 256 << 10
		r := newRig(t, limits, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(noise(0, size)) })
		first, second := r.open("/a"), r.open("/a")
		a, b := <-first, <-second
		defer a.Close()
		defer b.Close()
		for want := noise(0, size); ; {
			part := all(io.LimitReader(want, step))
			if !bytes.Equal(all(io.LimitReader(a, step)), part) || !bytes.Equal(all(io.LimitReader(b, step)), part) {
				t.Fatal("a client got another body")
			}
			if len(part) == 0 {
				break
			}
		}
		r.wantFetches(1)
	})
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return len(p), nil }

func TestWhatAllFetchesHoldIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		roomy := limits
		roomy.EntrySize = 32 << 20
		r := newRig(t, roomy, func(req *http.Request, resp *http.Response) {
			if req.URL.Path != "/small" {
				resp.Body = io.NopCloser(endless{})
			}
		})
		before := liveHeap()
		for i := range 6 {
			body := <-r.open(fmt.Sprint("/", i))
			defer body.Close()
			if _, err := io.CopyN(io.Discard, body, 30<<20); err != nil {
				t.Fatal(err)
			}
		}
		if grown := liveHeap() - before; grown > 130<<20 {
			t.Errorf("the heap grew by %d MiB", grown>>20)
		}
		r.get("/small")
		r.want(r.get("/small"), "hit 7")
	})
}

func TestALongBodyIsNotKeptForAStalledClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(endless{}) })
		first, second := r.open("/a"), r.open("/a")
		stalled, fast := <-first, <-second
		defer stalled.Close()
		defer fast.Close()
		before := liveHeap()
		if _, err := io.CopyN(io.Discard, fast, 64<<20); err != nil {
			t.Fatal(err)
		}
		if grown := liveHeap() - before; grown > 4*limits.EntrySize {
			t.Errorf("the heap grew by %d KiB", grown>>10)
		}
	})
}

func liveHeap() int64 {
	runtime.GC()
	var m runtime.MemStats
	runtime.ReadMemStats(&m)
	return int64(m.HeapAlloc)
}

func TestClientsThatComeAndGoGetWholeBodies(t *testing.T) {
	tight := limits
	tight.EntrySize, tight.TTL = 64<<10, 2*time.Second
	sizes := []int64{0, 1, 64 << 10, 64<<10 + 1, 400 << 10}
	synctest.Test(t, func(t *testing.T) {
		bodies := map[string][]byte{}
		for i, size := range sizes {
			bodies[fmt.Sprint("/", i)] = all(noise(byte(i), size))
		}
		r := newRig(t, tight, func(req *http.Request, resp *http.Response) {
			resp.Body = io.NopCloser(bytes.NewReader(bodies[req.URL.Path]))
		})
		var clients sync.WaitGroup
		for seed := range uint64(24) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				for range 20 {
					path := fmt.Sprint("/", random.IntN(len(sizes)))
					resp, _, err := r.Do(request(t.Context(), http.MethodGet, path))
					if err != nil {
						t.Error(err)
						return
					}
					got := all(io.LimitReader(resp.Body, random.Int64N(100<<10)))
					time.Sleep(time.Duration(random.IntN(2)) * latency)
					if random.IntN(3) > 0 && !bytes.Equal(append(got, all(resp.Body)...), bodies[path]) {
						t.Errorf("%s came out as another body", path)
					}
					resp.Body.Close()
				}
			})
		}
		clients.Wait()
	})
}

func TestAClientThatFallsBehindGetsOneVersionOrAnError(t *testing.T) {
	// The versions differ only after what the stalled client has read.
	for name, line := range map[string]string{"a validator": `Etag: "%d"`, "a digest": "Content-Digest: %d", "a header of the server's own": "X-Version: %d"} {
		bubble(t, name, func(t *testing.T) {
			var r *rig
			r = newRig(t, limits, func(_ *http.Request, resp *http.Response) {
				version := r.fetches.Load()
				resp.Header = header(fmt.Sprintf(line, version))
				resp.Body = io.NopCloser(io.MultiReader(noise(0, 3<<20), noise(byte(version), 100)))
			})
			first, second := r.open("/a"), r.open("/a")
			stalled, fast := <-first, <-second
			defer stalled.Close()
			defer fast.Close()
			all(io.LimitReader(stalled, 100))
			all(fast)
			if _, err := io.ReadAll(stalled); err == nil {
				t.Error("the second version passed for the first")
			}
		})
	}
}

// A pauseTimer notes the longest time between two reads.
type pauseTimer struct {
	io.Reader
	last    time.Time
	longest time.Duration
}

func (p *pauseTimer) Read(data []byte) (int, error) {
	p.longest, p.last = max(p.longest, time.Since(p.last)), time.Now()
	return p.Reader.Read(data)
}

func TestASlowClientOfALongBodyKeepsTheUpstreamSending(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const step = 128 << 10 // a second
		roomy, upstream := limits, &pauseTimer{Reader: endless{}, last: time.Now()}
		roomy.EntrySize = 8 << 20
		r := newRig(t, roomy, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(upstream) })
		body := <-r.open("/a")
		for range 2 * roomy.EntrySize / step {
			time.Sleep(time.Second)
			all(io.LimitReader(body, step))
		}
		body.Close()
		if synctest.Wait(); upstream.longest > 10*time.Second {
			t.Errorf("the upstream had to pause for %v", upstream.longest)
		}
	})
}

func TestABodyOfUnknownLengthIsNotCopiedAsItGrows(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 5 << 20
		roomy := limits
		roomy.EntrySize = 8 << 20
		r := newRig(t, roomy, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(io.LimitReader(endless{}, size)) })
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		for range 2 {
			body := <-r.open("/a")
			_, err := io.CopyN(io.Discard, body, size)
			must(t, err)
			all(body)
			body.Close()
		}
		runtime.ReadMemStats(&after)
		if taken := after.TotalAlloc - before.TotalAlloc; taken > size+1<<20 {
			t.Errorf("it took %d KiB", taken>>10)
		}
		r.wantFetches(1)
	})
}
