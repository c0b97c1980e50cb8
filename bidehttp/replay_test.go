package bidehttp_test

import (
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func wantSends(t *testing.T, script *bidetest.Script, n int, body string) {
	t.Helper()
	wantEqual(t, "sends", len(script.Requests()), n)
	for _, r := range script.Requests() {
		wantEqual(t, "body sent", r.Body, body)
	}
}

func fileOf(t *testing.T, content string) *os.File {
	f, err := os.Create(filepath.Join(t.TempDir(), "upload"))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { f.Close() })
	if _, err := f.WriteAt([]byte(content), 0); err != nil {
		t.Fatal(err)
	}
	return f
}

func TestGetBodyGivesEachAttemptItsBody(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		script, bodies := bidetest.NewScript(replyOf(503), replyOf(503), replyOf(200)), new(ledger)
		s, content := serve(t, script), numbered(50<<10)
		req := requestOf(t.Context(), "PUT", s.url, bodies.track(strings.NewReader(content)))
		req.GetBody = func() (io.ReadCloser, error) { return bodies.track(strings.NewReader(content)), nil }
		complete(s.client(&bidehttp.Transport{ReplayBuffer: -1}), req).want(t, 200, "", 3)
		wantSends(t, script, 3, content)
		bodies.wantSettled(t)
	})
}

func TestAFailedRewindReturnsTheLastResponse(t *testing.T) {
	for _, failure := range []error{errors.New("gone"), nil} {
		inBubble(t, fmt.Sprint(failure), func(t *testing.T) {
			s := inMemory(t, bidetest.NewScript(bidetest.Reply{Status: 503, Body: numbered(100 << 10)}))
			req := requestOf(t.Context(), "PUT", s.url, io.MultiReader(strings.NewReader("data")))
			req.GetBody = func() (io.ReadCloser, error) { return nil, failure }
			got := complete(s.client(&bidehttp.Transport{}), req)
			got.want(t, 503, bide.BodyNotReplayable, 1)
			got.wantBody(t, numbered(100<<10))
		})
	}
}

func TestAFileIsReplayedFromItsOffset(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		script, content := bidetest.NewScript(replyOf(503), bidetest.Reply{Drop: true}, replyOf(200)), numbered(100<<10)
		s, f := serve(t, script), fileOf(t, content)
		if _, err := f.Seek(1000, io.SeekStart); err != nil {
			t.Fatal(err)
		}
		complete(s.client(&bidehttp.Transport{ReplayBuffer: -1}), requestOf(t.Context(), "PUT", s.url, f)).want(t, 200, "", 3)
		wantSends(t, script, 3, content[1000:])
		soon(t, "the file is closed", func() bool {
			_, err := f.Stat()
			return err != nil
		})
	})
}

func TestAFileThatShrankIsNotResent(t *testing.T) {
	f := fileOf(t, ten)
	s := overHTTP1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, err := io.Copy(io.Discard, r.Body)
		wantEqual(t, "error", errors.Join(err, f.Truncate(4)), nil)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "PUT", s.url, f)).want(t, 503, bide.BodyNotReplayable, 1)
}

func TestAPipeIsAStreamAlthoughItIsAFile(t *testing.T) {
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	fmt.Fprint(w, ten)
	w.Close()
	script := bidetest.NewScript(replyOf(503), replyOf(200))
	s := overHTTP1(t, script)
	complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "PUT", s.url, r)).want(t, 200, "", 2)
	wantSends(t, script, 2, ten)
}

// The count includes the server's allocations, so the test runs alone.
func TestA256MiBFileIsRetriedWithoutACopy(t *testing.T) {
	testserver.Slow(t)
	const size = 256 << 20
	f := fileOf(t, "")
	for at := int64(size - 8); at > 0; at -= 1<<20 + 1 { // sparse, with marks that tell their place
		if _, err := f.WriteAt(fmt.Appendf(nil, "%08x", at), at); err != nil {
			t.Fatal(err)
		}
	}
	digest := func(r io.Reader) string {
		sum := crc32.NewIEEE()
		n, err := io.Copy(sum, r)
		return fmt.Sprint(n, sum.Sum32(), err)
	}
	want, received := digest(io.NewSectionReader(f, 0, size)), make(chan string, 3)
	s := overHTTP1(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if received <- digest(r.Body); len(received) == 1 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	}))
	client, req := s.client(&bidehttp.Transport{}), requestOf(t.Context(), "PUT", s.url, f)
	req.ContentLength = size

	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	complete(client, req).want(t, 200, "", 2)
	runtime.ReadMemStats(&after)

	for range len(received) {
		wantEqual(t, "length, checksum and error", <-received, want)
	}
	allocated := after.TotalAlloc - before.TotalAlloc
	t.Logf("allocated %d KiB", allocated>>10)
	wantEqual(t, "under 1 MiB", allocated < 1<<20, true)
}

func TestAStreamIsResentWholeOrNotAtAll(t *testing.T) {
	const limit = bidehttp.DefaultReplayBuffer
	for _, c := range []struct {
		buffer       int64
		size         int
		sized, again bool
	}{
		{0, 0, false, true}, {0, 1, false, true}, {0, limit, false, true}, {0, limit + 2, false, false},
		{1000, 1000, true, true}, {1000, 1001, true, false}, {1000, 1001, false, false}, {1000, 50_000, false, false},
		{-1, 2, false, false}, {1<<63 - 1, 50_000, false, true},
	} {
		t.Run(fmt.Sprintf("%+v", c), func(t *testing.T) {
			everywhere(t, func(t *testing.T, serve network) {
				script, bodies, content := bidetest.NewScript(replyOf(503), replyOf(200)), new(ledger), numbered(c.size)
				s := serve(t, script)
				req := requestOf(t.Context(), "PUT", s.url, bodies.track(strings.NewReader(content)))
				if c.sized {
					req.ContentLength = int64(c.size)
				}
				got := complete(s.client(&bidehttp.Transport{ReplayBuffer: c.buffer}), req)
				bodies.wantSettled(t)
				if c.again {
					got.want(t, 200, "", 2)
					wantSends(t, script, 2, content)
				} else {
					got.want(t, 503, bide.BodyNotReplayable, 1)
					wantSends(t, script, 1, content)
				}
			})
		})
	}
}

// The first attempt's writer races the second attempt for the stream.
func TestAStreamThatIsRefusedEarlyIsNeverResentInPart(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		content, bodies := numbered(100<<10), new(ledger)
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-Attempt") == "1" {
				w.Header().Set("Connection", "close")
				w.WriteHeader(http.StatusServiceUnavailable)
				w.(http.Flusher).Flush()
			} else if body, err := io.ReadAll(r.Body); err == nil {
				wantEqual(t, "body sent", string(body), content)
			}
		}))
		for buffer := int64(1); buffer < 200<<10; buffer *= 3 {
			client := s.client(&bidehttp.Transport{ReplayBuffer: buffer, AttemptHeader: "X-Attempt"})
			got := complete(client, requestOf(t.Context(), "PUT", s.url, bodies.track(iotest.HalfReader(strings.NewReader(content)))))
			if got.status != 200 && (got.report.Reason != bide.BodyNotReplayable || buffer > 100<<10) {
				t.Errorf("with a buffer of %d, got %d, %+v, %v", buffer, got.status, got.report, got.err)
			}
		}
		bodies.wantSettled(t)
	})
}

func TestAStreamIsSentWhileItIsWritten(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		r, w := io.Pipe()
		arrived := make(chan struct{})
		s := serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			start, _ := io.ReadAll(io.LimitReader(r.Body, 5))
			close(arrived)
			rest, _ := io.ReadAll(r.Body)
			fmt.Fprintf(w, "%s%s", start, rest)
		}))
		go func() {
			defer w.Close()
			fmt.Fprint(w, ten[:5])
			<-arrived
			fmt.Fprint(w, ten[5:])
		}()
		complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "POST", s.url, r)).wantBody(t, ten)
	})
}

func TestAnAttemptCanEndWhileItsStreamBlocks(t *testing.T) {
	for name, c := range map[string]struct {
		buffer   int64
		status   int
		reason   bide.Reason
		attempts int
		took     time.Duration
	}{
		"in the buffer":   {0, 200, "", 2, 90 * time.Second},
		"past the buffer": {2, 0, bide.BodyNotReplayable, 1, time.Minute},
	} {
		inBubble(t, name, func(t *testing.T) {
			r, w := io.Pipe()
			var producer sync.WaitGroup
			defer producer.Wait()
			producer.Go(func() {
				defer w.Close()
				fmt.Fprint(w, ten[:5])
				time.Sleep(90 * time.Second)
				fmt.Fprint(w, ten[5:])
			})
			script, bodies := bidetest.NewScript(), new(ledger)
			s := inMemory(t, script)
			client := s.client(&bidehttp.Transport{ReplayBuffer: c.buffer, Policy: briskly(bide.AttemptTimeout(time.Minute))})
			got := complete(client, requestOf(t.Context(), "PUT", s.url, bodies.track(r)))
			got.want(t, c.status, c.reason, c.attempts)
			wantEqual(t, "took", got.took, c.took)
			if c.status == 200 {
				wantEqual(t, "body sent", script.Requests()[1].Body, ten)
			}
			bodies.wantSettled(t)
		})
	}
}

func TestAStreamThatFailsIsNotResent(t *testing.T) {
	everywhere(t, func(t *testing.T, serve network) {
		s, bodies := serve(t, bidetest.NewScript()), new(ledger)
		body := bodies.track(io.MultiReader(strings.NewReader(ten), iotest.ErrReader(io.ErrUnexpectedEOF)))
		complete(s.client(&bidehttp.Transport{}), requestOf(t.Context(), "PUT", s.url, body)).want(t, 0, bide.BodyNotReplayable, 1)
		bodies.wantSettled(t)
	})
}

func TestASignerCanReadAStreamBeforeItIsSent(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script, bodies := bidetest.NewScript(replyOf(429), replyOf(200)), new(ledger)
		s := inMemory(t, script)
		signer := baseFunc(func(req *http.Request) (*http.Response, error) {
			body, err := req.GetBody()
			if err != nil {
				return nil, err
			}
			signed, _ := io.ReadAll(body) // and never closed
			wantEqual(t, "signed", string(signed), ten)
			return s.base.RoundTrip(req)
		})
		complete(s.client(&bidehttp.Transport{Base: signer}), requestOf(t.Context(), "POST", s.url, bodies.track(strings.NewReader(ten)))).want(t, 200, "", 2)
		wantSends(t, script, 2, ten)
		bodies.wantSettled(t)
	})
}

func TestABodyStaysOpenUntilBaseLetsGo(t *testing.T) {
	var kept io.ReadCloser
	base := baseFunc(func(req *http.Request) (*http.Response, error) {
		kept = req.Body
		return &http.Response{StatusCode: http.StatusOK}, nil
	})
	bodies := new(ledger)
	complete(site{}.client(&bidehttp.Transport{Base: base}), requestOf(t.Context(), "PUT", "http://api.test", bodies.track(strings.NewReader(ten))))
	wantEqual(t, "open after the call", bodies.open.Load(), 1)
	wantEqual(t, "TestReader", iotest.TestReader(kept, []byte(ten)), nil)
	kept.Close()
	kept.Close()
	bodies.wantSettled(t)
}
