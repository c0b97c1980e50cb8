package share_test

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

func TestAReplyIsKeptAsLongAsItSays(t *testing.T) {
	// A bubble starts at midnight, so a reply arrives at 00:00:01. A stated
	// lifetime counts from the request, and ours from the reply.
	const date = "Date: Sat, 01 Jan 2000 00:00:01 GMT"
	for _, c := range []struct {
		header []string
		kept   time.Duration
	}{
		{nil, ttl},
		{[]string{"Cache-Control: public"}, ttl},
		{[]string{"Age: 500"}, ttl},
		{[]string{"Cache-Control: max-age=5"}, 4 * time.Second},
		{[]string{`Cache-Control: Public,MAX-AGE="600"`}, 599 * time.Second},
		{[]string{"Cache-Control: max-age=600", "Cache-Control: s-maxage=10"}, 9 * time.Second},
		{[]string{"Cache-Control: max-age=0, s-maxage=10, must-revalidate"}, 9 * time.Second},
		{[]string{"Cache-Control: max-age=60", "Age: 50"}, 9 * time.Second},
		{[]string{"Cache-Control: max-age=60", "Date: Fri, 31 Dec 1999 23:59:30 GMT"}, 30 * time.Second},
		{[]string{"Cache-Control: max-age=60", "Expires: 0"}, 59 * time.Second},
		{[]string{date, "Expires: Sat, 01 Jan 2000 00:01:01 GMT"}, 59 * time.Second},
		{[]string{"Date: Sat, 01 Jan 2000 05:00:00 GMT", "Expires: Sat, 01 Jan 2000 05:01:00 GMT"}, 59 * time.Second},
		{[]string{"Cache-Control: max-age=60", "Age: 60"}, 0},
		{[]string{"Cache-Control: max-age=60", "Age: 99999999999999999999999"}, 0},
		{[]string{"Cache-Control: max-age=0"}, 0},
		{[]string{"Cache-Control: max-age=600, s-maxage=0"}, 0},
		{[]string{"Cache-Control: max-age=0", "Cache-Control: max-age=600"}, 0},
		{[]string{"Cache-Control: max-age=soon"}, 0},
		{[]string{"Cache-Control: max-age=600, no-cache"}, 0},
		{[]string{"Cache-Control: max-age=600", "Cache-Control: No-Store"}, 0},
		{[]string{"Cache-Control: max-age=600, private"}, 0},
		{[]string{"Cache-Control: must-revalidate"}, 0},
		{[]string{"Pragma: no-cache"}, 0},
		{[]string{"Expires: 0"}, 0},
		{[]string{date, "Expires: Saturday, 01-Jan-00 00:01:01 GMT"}, 59 * time.Second},
		{[]string{date, "Expires: Sat Jan  1 00:01:01 2000"}, 59 * time.Second},
		{[]string{"Expires: Thu, 18 Aug 2050 2:01:18 GMT"}, 0},
		{[]string{"Expires: Thu, 18  Aug  2050 02:01:18 GMT"}, 0},
		{[]string{"Expires: Thursday, 18-Aug-50 02:01:18 AEST"}, 0},
		{[]string{"Expires: Thu, 18 Aug 2050 02:01:18 GMT", "Expires: 0"}, 0},
		{[]string{date, "Expires: Thu, 01 Jan 1970 00:00:00 GMT"}, 0},
		{[]string{"Cache-Control: public, max-age=600", "Set-Cookie: a=b"}, 599 * time.Second},
		{[]string{"Cache-Control: max-age=600", "Set-Cookie: a=b"}, 0},
		{[]string{"Cache-Control: public;no-store"}, 0},
		{[]string{"Cache-Control: max-age=600 private"}, 0},
		{[]string{"Cache-Control: max-age=600; private"}, 0},
		{[]string{`Cache-Control: max-age=600, x="a, private`}, 0},
		{[]string{`Cache-Control: ,max-age=600 ,, x="a; b"`}, 599 * time.Second},
		{[]string{"Cache-Control: max-age=600", "Vary: Accept, *"}, 0},
	} {
		bubble(t, strings.Join(c.header, " "), func(t *testing.T) {
			r := newRig(t, limits, sending(c.header...))
			r.want(r.get("/a"), "fetched 1")
			if c.kept > 0 {
				time.Sleep(c.kept - time.Millisecond)
				r.want(r.get("/a"), "hit 1")
				time.Sleep(time.Millisecond)
			}
			r.want(r.get("/a"), "fetched 2")
		})
	}
}

func TestAHitTellsItsAgeAndLength(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, sending("Cache-Control: max-age=60", "Age: 10"))
		r.get("/a").header.Set("Cache-Control", "changed by the first client")
		time.Sleep(5 * time.Second)
		h := r.get("/a").header
		if h.Get("Age") != "16" || h.Get("Content-Length") != "1" || h.Get("Cache-Control") != "max-age=60" {
			t.Errorf("header = %v", h)
		}
	})
}

func TestOnlyA200IsKept(t *testing.T) {
	for _, status := range []int{203, 206, 301, 404, 429, 500} {
		bubble(t, fmt.Sprint(status), func(t *testing.T) {
			r := newRig(t, limits, func(_ *http.Request, resp *http.Response) {
				resp.StatusCode, resp.Header = status, header("Cache-Control: max-age=60")
			})
			r.get("/a")
			r.want(r.get("/a"), "fetched 2")
		})
	}
}

func TestZeroTurnsKeepingOff(t *testing.T) {
	noTTL, noSize := limits, limits
	noTTL.TTL, noSize.Size = 0, 0
	for name, c := range map[string]struct {
		limits share.Limits
		header []string
		second string
	}{
		"no TTL, silent reply":   {noTTL, nil, "fetched 2"},
		"no TTL, stated life":    {noTTL, []string{"Cache-Control: max-age=60"}, "hit 1"},
		"no size, whatever says": {noSize, []string{"Cache-Control: max-age=60"}, "fetched 2"},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, c.limits, sending(c.header...))
			first := r.startGet("/a")
			r.want(r.get("/a"), "merged 1")
			r.want(<-first, "fetched 1")
			r.want(r.get("/a"), c.second)
		})
	}
}

func TestAClientCanRefuseTheCache(t *testing.T) {
	for line, want := range map[string][2]string{ // its own response, and the next client's
		"Cache-Control: no-cache":   {"fetched 2", "hit 2"},
		"Cache-Control: max-age=0":  {"fetched 2", "hit 2"},
		"Cache-Control: max-age=5":  {"fetched 2", "hit 2"},
		"Pragma: no-cache":          {"fetched 2", "hit 2"},
		"Cache-Control: no-store":   {"fetched 2", "hit 1"},
		"Cache-Control: max-age=20": {"hit 1", "hit 1"},
	} {
		bubble(t, line, func(t *testing.T) {
			r := newRig(t, limits, sending())
			r.get("/a")
			time.Sleep(10 * time.Second)
			r.want(r.get("/a", line), want[0])
			r.want(r.get("/a"), want[1])
		})
	}
}

func TestAnEntryDoesNotOutliveNewsThatItIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		status := http.StatusOK
		r := newRig(t, limits, func(_ *http.Request, resp *http.Response) { resp.StatusCode = status })
		r.get("/a")
		status = http.StatusNotFound
		r.get("/a", "Cache-Control: no-cache")
		r.want(r.get("/a"), "fetched 3")
	})
}

func TestARefusalDropsEveryVariantOfItsCredential(t *testing.T) {
	const mine, others = "Authorization: Bearer mine", "Authorization: Bearer others"
	for _, refusal := range []int{401, 403, 404, 410} {
		inBothStores(t, fmt.Sprint(refusal), func(t *testing.T, limits share.Limits) {
			r := newRig(t, limits, func(req *http.Request, resp *http.Response) {
				if req.Header.Get("Range") != "" {
					resp.StatusCode = refusal
				}
			})
			r.get("/a", mine, "Accept-Encoding: gzip")
			r.get("/a", others)
			r.get("/a", "Range: bytes=1-")
			r.get("/a", mine, "Range: bytes=1-")
			r.want(r.get("/a", mine, "Accept-Encoding: gzip"), "fetched 5")
			r.want(r.get("/a", others), "hit 2")
		})
	}
}

func TestPausedClientsPinLittleOfWhatWasEvicted(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const size = 512 << 10
		small := share.Limits{TTL: time.Hour, Size: 4 << 20, EntrySize: size}
		r := newRig(t, small, func(_ *http.Request, resp *http.Response) {
			resp.Body, resp.ContentLength = io.NopCloser(noise(0, size)), size
		})
		before := liveHeap()
		var paused []io.ReadCloser
		for i := range 40 {
			r.get(fmt.Sprint("/", i))
			paused = append(paused, <-r.open(fmt.Sprint("/", i)))
		}
		if grown := liveHeap() - before; grown > 2*small.Size {
			t.Errorf("the heap grew by %d KiB", grown>>10)
		}
		for _, body := range paused {
			if !bytes.Equal(all(body), all(noise(0, size))) {
				t.Error("a paused client got another body")
			}
			body.Close()
		}
	})
}

func TestAStalledDownloadTakesNobodyWithIt(t *testing.T) {
	const path = "/m/@v/v1.0.0.zip"
	inBothStores(t, "", func(t *testing.T, limits share.Limits) {
		var stalled atomic.Bool
		r := newRig(t, limits, func(_ *http.Request, resp *http.Response) {
			if resp.Body = text("half and rest"); !stalled.Swap(true) {
				body, upstream := io.Pipe()
				go io.WriteString(upstream, "half") //nolint:errcheck // The clients' bodies show it.
				resp.Body = body
			}
		})
		first, second := r.startGet(path), r.startGet(path)
		time.Sleep(5 * time.Second)
		r.want(r.get(path), "fetched half and rest")
		r.want(<-first, "fetched half and rest")
		r.want(<-second, "merged half and rest")
	})
}

func TestAnArchiveThatIsBeingBuiltMayPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, func(_ *http.Request, resp *http.Response) {
			body, upstream := io.Pipe()
			go func() {
				defer upstream.Close()
				fmt.Fprint(upstream, "built at ", time.Now().Second())
				time.Sleep(time.Minute)
			}()
			resp.Body = body
		})
		r.want(r.get("/export.zip"), "fetched built at 1")
	})
}

func TestACommandReadsItsWriteBackAtAnotherURL(t *testing.T) {
	const index, file = "/simple/p/", "/p/-/p-1.0.0.tgz"
	inBothStores(t, "", func(t *testing.T, limits share.Limits) {
		r := newRig(t, limits, func(req *http.Request, resp *http.Response) {
			resp.Header = header("Cache-Control: max-age=600")
			switch req.URL.Path {
			case "/refused":
				resp.StatusCode = http.StatusBadGateway
			case file:
				serving(gzipOf("content"))(req, resp)
			}
		}, func(u *share.Upstream) { u.Unnamed = true })
		r.get(index)
		r.get(file)
		r.do(request(t.Context(), http.MethodPost, "/refused"))
		r.want(r.get(index), "hit 1")
		r.do(request(t.Context(), http.MethodPost, "/upload"))
		r.want(r.get(index), "fetched 5")
		r.want(r.get(index), "hit 5")
		r.get(file)
		r.wantFetches(5)
	})
}

func TestAWriteDropsEveryEntryOfItsURL(t *testing.T) {
	for _, method := range []string{"PUT", "POST", "PATCH", "DELETE", "PURGE"} {
		bubble(t, method, func(t *testing.T) {
			r := newRig(t, limits, sending())
			r.get("/@s%2fa")
			r.get("/@s/a", "Authorization: Bearer other")
			r.get("/b")
			r.do(request(t.Context(), http.MethodHead, "/b"))
			r.do(request(t.Context(), method, "/@s%2Fa"))
			r.want(r.get("/@s%2fa"), "fetched 6")
			r.want(r.get("/@s/a", "Authorization: Bearer other"), "fetched 7")
			r.want(r.get("/b"), "hit 3")
		})
	}
}

func TestAFetchThatAWriteOvertakesIsNeitherJoinedNorKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, func(req *http.Request, _ *http.Response) {
			if req.UserAgent() == "slow" {
				time.Sleep(5 * time.Second)
			}
		})
		before := r.startGet("/a", "User-Agent: slow")
		r.do(request(t.Context(), http.MethodPut, "/a"))
		r.want(r.get("/a"), "fetched 3")
		r.want(<-before, "fetched 1")
		r.want(r.get("/a"), "hit 3")
	})
}

func TestAnEntryIsBounded(t *testing.T) {
	for _, known := range []bool{true, false} {
		for size, second := range map[int64]share.Source{0: share.Hit, limits.EntrySize: share.Hit, limits.EntrySize + 1: share.Fetched} {
			bubble(t, fmt.Sprint(size, " known=", known), func(t *testing.T) {
				body := strings.Repeat("x", int(size))
				r := newRig(t, limits, func(_ *http.Request, resp *http.Response) {
					if resp.Body = text(body); known {
						resp.ContentLength = size
					}
				})
				r.want(r.get("/a"), "fetched "+body)
				r.want(r.get("/a"), string(second)+" "+body)
			})
		}
	}
}

func TestTheCacheIsBounded(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		body := strings.Repeat("x", 100<<10)
		r := newRig(t, share.Limits{TTL: time.Hour, Size: 1 << 20, EntrySize: 1 << 20},
			func(_ *http.Request, resp *http.Response) { resp.Body = text(body) })
		var reqs []*http.Request
		for i := range 30 {
			reqs = append(reqs,
				request(t.Context(), http.MethodGet, fmt.Sprint("/", i)),
				request(t.Context(), http.MethodGet, "/one", fmt.Sprint("Cookie: ", i)))
		}
		for _, req := range reqs {
			r.do(req)
		}
		synctest.Wait()
		kept := 0
		for _, req := range reqs {
			if r.Cached(req) != nil {
				kept++
			}
		}
		if kept == 0 || kept > 10 {
			t.Errorf("1 MiB holds %d bodies of 100 KiB", kept)
		}
	})
}

func FuzzHeaders(f *testing.F) {
	f.Add("max-age=60", `private="a"`, "5", "Accept, *")
	f.Add(`no-cache="`, "s-maxage=99999999999", "-1", ",,")
	f.Fuzz(func(t *testing.T, asked, control, age, vary string) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, limits, sending("Cache-Control: "+control, "Age: "+age, "Vary: "+vary))
			r.want(r.get("/a", "Cache-Control: "+asked, "Cookie: a"), "fetched 1")
			r.want(r.get("/a", "Cache-Control: "+asked, "Cookie: b"), "fetched 2")
		})
	})
}
