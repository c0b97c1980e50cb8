package share_test

import (
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/iotest"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

// filesIn returns the content of each file under dir, by its path.
func filesIn(t *testing.T, dir string) map[string][]byte {
	files := map[string][]byte{}
	if err := filepath.WalkDir(dir, func(path string, d fs.DirEntry, err error) error {
		if err == nil && !d.IsDir() {
			files[path], err = os.ReadFile(path)
		}
		return err
	}); err != nil {
		t.Fatal(err)
	}
	return files
}

func TestAnEntryKeepsItsAgeOverARestart(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := onDisk(t)
		before := newRig(t, disk, sending("Cache-Control: max-age=60", "X-Kept: yes", "Vary: User-Agent"))
		before.get("/a", "User-Agent: one")
		before.close()
		time.Sleep(50 * time.Second)

		r := newRig(t, disk, sending())
		got := r.get("/a", "User-Agent: one")
		if r.want(got, "hit 1"); got.header.Get("Age") != "51" || got.header.Get("X-Kept") != "yes" {
			t.Errorf("header = %v", got.header)
		}
		if r.Cached(request(t.Context(), http.MethodGet, "/a", "User-Agent: two")) != nil {
			t.Error("another variant is a hit")
		}
		time.Sleep(9 * time.Second)
		r.want(r.get("/a", "User-Agent: one"), "fetched 1")
	})
}

// testdata/released was written by "bide proxy" at 01857a3, for clients with these headers.
// testdata/sealed is what this test left of it, when the second format was new.
func TestASavedFolderOpensUnderTodaysRules(t *testing.T) {
	client := []string{"User-Agent: one", "Accept-Encoding: identity"}
	for _, name := range []string{"released", "sealed", "released and unwritable"} {
		bubble(t, name, func(t *testing.T) {
			disk := onDisk(t)
			saved, _, unwritable := strings.Cut(name, " ")
			must(t, os.CopyFS(disk.Dir, os.DirFS(filepath.Join("testdata", saved))))
			time.Sleep(time.Until(time.Date(2027, 1, 3, 0, 0, 0, 0, time.UTC)))
			r := newRig(t, disk, func(_ *http.Request, resp *http.Response) {
				resp.StatusCode, resp.Body = http.StatusBadGateway, text("down")
			})
			if unwritable { // a file takes the place of the folder for new entries
				synctest.Wait()
				writing := filepath.Join(disk.Dir, "v1", "writing")
				must(t, os.RemoveAll(writing))
				must(t, os.WriteFile(writing, nil, 0o600))
			}
			for range 2 {
				for path, want := range map[string]string{
					"/index":                     "stale old index",
					"/vary":                      "hit old variant",
					"/private?key=the-key":       "fetched down",
					blobPath("old blob"):         "hit old blob",
					blobPath("good"):             "fetched down",
					"/m/@v/v1.0.1.zip":           "fetched down",
					"/app/latest/app-latest.jar": "fetched down",
				} {
					r.want(r.get(path, client...), want)
				}
				r.want(r.get("/private?key=the-key", append(client, "Authorization: Bearer the-token")...), "hit old private")
				if got := r.get("/m/@v/v1.0.0.zip", client...); got.source != share.Hit || !strings.Contains(got.body, "module m") {
					t.Errorf("got %q", got)
				}
			}
			r.close()
			if !unwritable {
				wantNowhere(t, disk.Dir, "the-key", "old private", "bide v1")
			}
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNowhere(t *testing.T, dir string, texts ...string) {
	t.Helper()
	for path, data := range filesIn(t, dir) {
		for _, text := range texts {
			if strings.Contains(path[len(dir):]+string(data), text) {
				t.Errorf("%s holds %s", path, text)
			}
		}
	}
}

func TestProxiesOnOneFolderFetchAFileOnce(t *testing.T) {
	for name, c := range map[string]struct {
		line    string
		first   time.Duration // that the first proxy's upstream takes
		fetches int64
		within  time.Duration
	}{
		"a file":               {"X-Silent: 1", 5 * time.Second, 0, 7 * time.Second},
		"one that is not kept": {"Cache-Control: no-store", 0, 4, 3 * time.Second},
		"a fetch that hangs":   {"X-Silent: 1", time.Hour, 4, 15 * time.Second},
	} {
		bubble(t, name, func(t *testing.T) {
			disk, began := onDisk(t), time.Now()
			first := newRig(t, disk, func(req *http.Request, resp *http.Response) {
				time.Sleep(c.first)
				serving("file", c.line)(req, resp)
			}).startGet("/a")
			others := map[*rig]<-chan result{}
			for range 4 {
				r := newRig(t, disk, serving("file", c.line))
				others[r] = r.startGet("/a")
			}
			var fetches int64
			for r, done := range others {
				if got := <-done; got.body != "file" {
					t.Errorf("got %v", got)
				}
				fetches += r.fetches.Load()
			}
			if fetches > c.fetches || time.Since(began) > c.within {
				t.Errorf("the others made %d fetches in %v", fetches, time.Since(began))
			}
			<-first
		})
	}
}

func TestA304LeavesTheBodyWhereItIs(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk, body := onDisk(t), string(all(noise(0, 1<<20)))
		r := newRig(t, disk, func(req *http.Request, resp *http.Response) {
			if serving(body, "Etag: 1")(req, resp); req.Header.Get("If-None-Match") != "" {
				resp.StatusCode, resp.Header = http.StatusNotModified, header("X-New: "+strings.Repeat("x", 5000))
			}
		})
		r.get("/a", "Cookie: 1")
		names, _ := filepath.Glob(filepath.Join(disk.Dir, "v1", "??", "*"))
		before, err := os.Stat(names[0])
		must(t, err)
		time.Sleep(ttl)
		r.want(r.get("/a", "Cookie: 1"), "revalidated "+body)
		got := r.get("/a", "Cookie: 1")
		after, err := os.Stat(names[0])
		if r.want(got, "hit "+body); err != nil || !os.SameFile(before, after) || got.header.Get("X-New") == "" {
			t.Errorf("the file was replaced, or its header was not: %v", err)
		}
	})
}

func TestDamageDeepInALargeEntryIsMendedByAFetch(t *testing.T) {
	const plainSize, sealedSize = 5 << 20, 300 << 10 // past what each checks before its first byte
	for name, c := range map[string]struct {
		path         string
		size, growth int64
		seed         byte
	}{
		"the same":   {path: "/a", size: plainSize},
		"sealed":     {path: "/a?key", size: sealedSize},
		"changed":    {path: "/a?key", size: sealedSize, seed: 1},
		"now longer": {path: "/a?key", size: sealedSize, growth: 1},
	} {
		bubble(t, name, func(t *testing.T) {
			disk, next := onDisk(t), noise(0, c.size)
			r := newRig(t, disk, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(next) })
			want := r.get(c.path).body
			for path, data := range filesIn(t, disk.Dir) {
				if int64(len(data)) > c.size {
					data[c.size-1]++
					must(t, os.WriteFile(path, data, 0o600))
				}
			}
			next = noise(c.seed, c.size+c.growth)
			got, same := r.get(c.path), c.seed == 0 && c.growth == 0
			if !strings.HasPrefix(want, got.body) || (got.err == nil) != same || (got.body == want) != same {
				t.Errorf("got %d bytes, and error %v", len(got.body), got.err)
			}
			r.wantFetches(2)
		})
	}
}

func TestAWriteThroughOneProxyDropsTheEntryForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		disk := onDisk(t)
		one, other := newRig(t, disk, sending()), newRig(t, disk, sending())
		one.get("/a", "Accept: json")
		other.want(other.get("/a", "Accept: json"), "hit 1")
		other.do(request(t.Context(), http.MethodPut, "/a"))
		one.want(one.get("/a", "Accept: json"), "fetched 2")
	})
}

func TestADamagedEntryIsFetchedAgain(t *testing.T) {
	for _, size := range []int64{100, 1 << 20} {
		bubble(t, fmt.Sprint(size), func(t *testing.T) {
			disk, body := onDisk(t), string(all(noise(0, size)))
			r := newRig(t, disk, func(_ *http.Request, resp *http.Response) { resp.Body = text(body) })
			r.get("/a")
			for path, data := range filesIn(t, disk.Dir) {
				if int64(len(data)) > size {
					data[size]++
					if err := os.WriteFile(path, data, 0o600); err != nil {
						t.Fatal(err)
					}
				}
			}
			r.want(r.get("/a"), "fetched "+body)
			if r.want(r.get("/a"), "hit "+body); r.faults.Load() != 1 {
				t.Errorf("%d faults were reported", r.faults.Load())
			}
		})
	}
}

func TestALargeFileIsFetchedOnceForClientsAtAnySpeed(t *testing.T) {
	for _, known := range []bool{true, false} {
		bubble(t, fmt.Sprint("known=", known), func(t *testing.T) {
			const size = 12 << 20
			want := all(noise(0, size))
			path := blobPath(string(want))
			r := newRig(t, onDisk(t), func(_ *http.Request, resp *http.Response) {
				if resp.Body = io.NopCloser(bytes.NewReader(want)); known {
					resp.ContentLength = size
				}
			})
			before := liveHeap()
			first, second := r.open(path), r.open(path)
			fast, stalled := <-first, <-second
			if _, err := io.CopyN(io.Discard, fast, size-2<<20); err != nil {
				t.Fatal(err)
			}
			if grown := liveHeap() - before; grown > 1<<20 {
				t.Errorf("the heap grew by %d KiB", grown>>10)
			}
			fast.Close()
			time.Sleep(time.Hour)
			// Only a body of known length is read to its end without a client.
			r.want(r.get(path), map[bool]string{true: "hit ", false: "merged "}[known]+string(want))
			if !bytes.Equal(all(stalled), want) {
				t.Error("the stalled client got another body")
			}
			stalled.Close()
			r.want(r.get(path), "hit "+string(want))
			r.wantFetches(1)
		})
	}
}

func TestABodyThatOutgrowsItsFileStillReachesAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 3 << 20
		disk := onDisk(t)
		disk.Size = 1 << 20
		r := newRig(t, disk, func(_ *http.Request, resp *http.Response) { resp.Body = io.NopCloser(noise(0, size)) })
		for _, done := range []<-chan io.ReadCloser{r.open("/a"), r.open("/a")} {
			body := <-done
			if !bytes.Equal(all(body), all(noise(0, size))) {
				t.Error("a client got another body")
			}
			body.Close()
		}
		r.wantFetches(1)
		r.close()
		for path, data := range filesIn(t, disk.Dir) {
			if len(data) > 100 {
				t.Errorf("%s is left, with %d bytes", path, len(data))
			}
		}
	})
}

func TestAnEntryIsSealedUnderAllThatFetchedIt(t *testing.T) {
	const secret = "s3cr3tT0k3nValue"
	for name, c := range map[string]struct{ path, line, own string }{
		"a token":         {"/a", "Authorization: Bearer " + secret, ""},
		"a cookie":        {"/a", "Cookie: s=" + secret, ""},
		"an odd header":   {"/a", "X-Odd: " + secret, ""},
		"a query":         {"/a?key=" + secret, "Accept: */*", ""},
		"a path":          {"/" + secret + "/a", "Accept: */*", ""},
		"the proxy's own": {"/a", "Accept: */*", secret},
	} {
		bubble(t, name, func(t *testing.T) {
			disk, body := onDisk(t), strings.Repeat("see "+secret, 20_000)
			start := func(own string) *rig {
				return newRig(t, disk, func(_ *http.Request, resp *http.Response) {
					resp.Header, resp.Body = header("Link: "+secret), io.NopCloser(iotest.HalfReader(strings.NewReader(body)))
				}, func(u *share.Upstream) { u.Secrets = strings.Fields(own) })
			}
			r := start(c.own)
			first, second := r.startGet(c.path, c.line), r.startGet(c.path, c.line)
			r.want(<-first, "fetched "+body)
			r.want(<-second, "merged "+body)
			r.close()
			wantNowhere(t, disk.Dir, secret)
			r.want(start(c.own).get(c.path, c.line), "hit "+body)
			if start("").Cached(request(t.Context(), http.MethodGet, "/a", "Accept: */*")) != nil {
				t.Error("it is a hit without the credential")
			}
		})
	}
}
