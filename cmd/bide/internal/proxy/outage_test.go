package proxy_test

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
)

func version(body string, lines ...string) bidetest.Reply {
	return bidetest.Reply{Body: body, Header: header(lines...)}
}

// wantBody checks a 200 and where it came from, as in "hit old".
func (r *rig) wantBody(got result, want string) {
	r.t.Helper()
	if r.want(got, http.StatusOK); got.source()+" "+got.body != want {
		r.t.Errorf("got %s %.100q, want %s", got.source(), got.body, want)
	}
}

// inBothStores runs a test with the cache in memory, and on disk.
func inBothStores(t *testing.T, name string, test func(*testing.T, func(*proxy.Config))) {
	bubble(t, name+" in memory", func(t *testing.T) { test(t, withDir("")) })
	bubble(t, name+" on disk", func(t *testing.T) { test(t, withDir(t.TempDir())) })
}

func TestAStaleEntryIsRevalidated(t *testing.T) {
	const modified = "Fri, 31 Dec 1999 00:00:00 GMT"
	for validator, condition := range map[string]string{`Etag: "1"`: `If-None-Match: "1"`, "Last-Modified: " + modified: "If-Modified-Since: " + modified} {
		inBothStores(t, validator, func(t *testing.T, store func(*proxy.Config)) {
			script := bidetest.NewScript(
				version("old", validator, "Cache-Control: max-age=10", "Content-Type: text/x-old"),
				bidetest.Reply{Status: 304, Header: header("Cache-Control: max-age=100"), Delay: time.Second},
				version("new"))
			r := newRig(t, script, store)
			r.get("/a")
			time.Sleep(time.Hour)
			first, second := r.startGet("/a"), r.startGet("/a")
			r.wantBody(<-first, "revalidated old")
			r.wantBody(<-second, "merged old")
			time.Sleep(90 * time.Second)
			r.want(r.get("/a"), 200, "Bide-Cache: hit", "Content-Type: text/x-old", "Cache-Control: max-age=100")
			time.Sleep(10 * time.Second)
			r.wantBody(r.get("/a"), "fetched new")
			name, value, _ := strings.Cut(condition, ": ")
			if got := script.Requests()[1].Header.Get(name); got != value {
				t.Errorf("%s = %q", name, got)
			}
		})
	}
}

func TestA304ForAnotherVersionRenewsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(version("old", `Etag: "1"`), bidetest.Reply{Status: 304, Header: header(`Etag: "2"`)}, version("new")))
		r.get("/a")
		r.wantBody(r.get("/a", "Cache-Control: no-cache"), "fetched new")
	})
}

// patient retries for as long as the command does.
func patient(c *proxy.Config) {
	c.Transport.Policy = must(c.Transport.Policy.With(bide.MaxAttempts(12)))
}

func TestAStaleReplyWaitsForAnOutageAndThenComesAtOnce(t *testing.T) {
	for name, c := range map[string]struct {
		fault           bidetest.Reply
		soonest, latest time.Duration // for the first client
	}{
		"a hang-up":         {bidetest.Reply{Drop: true}, 5 * time.Second, 6 * time.Second},
		"a 500":             {bidetest.Reply{Status: 500}, 5 * time.Second, 6 * time.Second},
		"a bare 503":        {bidetest.Reply{Status: 503}, 5 * time.Second, 6 * time.Second},
		"a 503 with a hint": {bidetest.Reply{Status: 503, Header: header("Retry-After: 8")}, 8 * time.Second, 12 * time.Second},
		"silence":           {bidetest.Reply{Delay: time.Hour}, 10 * time.Second, 11 * time.Second},
		"hold upon hold":    {refusal(60), 2 * time.Minute, proxy.DefaultMaxWait},
		"a long hold":       {refusal(3600), 0, 0},
	} {
		bubble(t, name, func(t *testing.T) {
			const files = 8
			dir := withDir(t.TempDir())
			before := newRig(t, bidetest.NewScript(version("old")), dir)
			for i := range files {
				before.get(fmt.Sprint("/", i))
			}
			time.Sleep(time.Minute)
			r := newRig(t, bidetest.NewScript(c.fault), dir, patient)
			soonest, latest := c.soonest, c.latest
			for i := range 2 * files {
				began := time.Now()
				got := r.get(fmt.Sprint("/", i%files), "Cache-Control: max-age=0")
				r.wantBody(got, "stale old")
				if took := time.Since(began); took < soonest || took > latest || got.header.Get(proxy.ReasonHeader) != "" {
					t.Fatalf("request %d took %v, and got %v", i, took, got.header)
				}
				if soonest, latest = 0, time.Second; i > 0 {
					latest = 250 * time.Millisecond
				}
			}
		})
	}
}

func TestABlipOrAWaitThatFitsGivesNoStaleReply(t *testing.T) {
	for name, replies := range map[string][]bidetest.Reply{
		"a hold":            {refusal(1), version("new")},
		"a minute's hold":   {refusal(60), version("new")},
		"a 503 with a hint": {{Status: 503, Header: header("Retry-After: 20")}, version("new")},
		"a limit under 400": append(slices.Repeat([]bidetest.Reply{{Status: 400, Body: `{"__type":"ThrottlingException"}`, Header: header("Content-Type: application/x-amz-json-1.1", "Retry-After: 4")}}, 3), version("new")),
		"two failures":      {{Status: 502}, {Drop: true}, version("new")},
		"a slow upstream":   {{Status: 502}, {Body: "new", Delay: 8 * time.Second}},
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(append([]bidetest.Reply{version("old")}, replies...)...), withDir(t.TempDir()))
			r.get("/a")
			time.Sleep(time.Minute)
			r.wantBody(r.get("/a"), "fetched new")
		})
	}
}

func TestOneBadURLMakesNoOtherStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(version("old"), version("old"), bidetest.Reply{Status: 501}, bidetest.Reply{Body: "new", Delay: 4 * time.Second})
		r := newRig(t, script, withDir(t.TempDir()))
		r.get("/bad")
		r.get("/good")
		time.Sleep(time.Minute)
		r.wantBody(r.get("/bad"), "stale old")
		r.wantBody(r.get("/good"), "fetched new")
	})
}

func TestAClientThatCouldNotOutlastAHoldGetsAStaleReplyNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(version("old"), refusal(100)), withDir(t.TempDir()))
		r.get("/a")
		time.Sleep(time.Minute)
		ctx, cancel := context.WithTimeout(t.Context(), 15*time.Second)
		defer cancel()
		<-r.start(r.request(ctx, http.MethodGet, "/a", nil))
		synctest.Wait()
		began := time.Now()
		if r.wantBody(r.get("/a"), "stale old"); time.Since(began) > time.Second {
			t.Errorf("it took %v", time.Since(began))
		}
	})
}

func TestAStaleReplyIsBoundedByItsAgeAndItsClient(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(version("old", "Etag: 1"), bidetest.Reply{Status: 501}), withDir(t.TempDir()),
			func(c *proxy.Config) { c.Cache.MaxStale = time.Hour })
		r.get("/a")
		time.Sleep(59 * time.Minute)
		r.want(r.get("/a", "Cache-Control: no-cache"), 501)
		r.wantBody(r.get("/a"), "stale old")
		time.Sleep(time.Minute)
		r.want(r.get("/a"), 501)
	})
}

func TestAHeadARedirectAndA404StandInToo(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		moved := bidetest.Reply{Status: 302, Header: header("Location: http://elsewhere.test/b")}
		script := bidetest.NewScript(version("got", "Etag: 1"), version("", "Etag: 2"), version("", "Etag: 3"), moved, bidetest.Reply{Status: 404}, bidetest.Reply{Status: 501})
		r := newRig(t, script, withDir(t.TempDir()))
		head := func(path string) result { return <-r.start(r.request(t.Context(), http.MethodHead, path, nil)) }
		r.get("/got", "Accept-Encoding: gzip")
		head("/tag")
		r.want(head("/tag"), 200, "Bide-Cache: fetched", "Etag: 3")
		r.get("/moved")
		r.get("/simple/absent/")
		r.want(head("/got"), 200, "Bide-Cache: stale", "Etag: 1", "Content-Length: 3")
		r.want(head("/tag"), 200, "Bide-Cache: stale", "Etag: 3")
		r.want(r.get("/tag"), 501)
		r.want(r.get("/moved"), 302, "Bide-Cache: stale", "Location: http://elsewhere.test/b")
		r.want(r.get("/simple/absent/"), 404, "Bide-Cache: stale")
	})
}

func TestAJobThatTookAStaleReplyStillHearsASlowUpstream(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, script := withDir(t.TempDir()), bidetest.NewScript(version("old"), bidetest.Reply{Body: "new", Delay: 15 * time.Second})
		newRig(t, script, dir).get("/a")
		time.Sleep(time.Minute)
		job := newRig(t, script, dir)
		job.wantBody(job.get("/a"), "stale old")
		job.Close()
		job.wantBody(newRig(t, script, dir).get("/a"), "hit new")
	})
}

func TestAStaleReplyNeedsAFolderOrTheUpstreamsConsent(t *testing.T) {
	for _, c := range []struct {
		control     string
		disk, stale bool
	}{
		{"max-age=10", false, false},
		{"max-age=10, stale-if-error=100", false, true},
		{"max-age=10, stale-if-error=20", false, false},
		{"max-age=0", true, true},
		{"max-age=10, must-revalidate", true, false},
		{"max-age=10, proxy-revalidate", true, false},
		{"s-maxage=10", true, false},
		{"no-cache", true, false},
		{"s-maxage=10, stale-if-error=100", true, true},
	} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			dir := map[bool]string{true: t.TempDir()}[c.disk]
			r := newRig(t, bidetest.NewScript(version("old", "Cache-Control: "+c.control, "Etag: 1"), bidetest.Reply{Status: 500}), withDir(dir))
			r.get("/a")
			time.Sleep(time.Minute)
			r.want(r.get("/a"), map[bool]int{true: 200, false: 500}[c.stale])
		})
	}
}

func TestAnEntryIsRenewedAfterItsClientTookItStale(t *testing.T) {
	inBothStores(t, "", func(t *testing.T, store func(*proxy.Config)) {
		script := bidetest.NewScript(version("old", "Cache-Control: max-age=1, stale-if-error=600"), bidetest.Reply{Body: "new", Delay: 14 * time.Second})
		r := newRig(t, script, store)
		r.get("/a")
		time.Sleep(5 * time.Second)
		r.wantBody(r.get("/a"), "stale old")
		time.Sleep(10 * time.Second)
		if r.wantBody(r.get("/a"), "hit new"); len(script.Requests()) != 2 {
			t.Errorf("the upstream got %v", script.Requests())
		}
	})
}

func TestAShortWaitForThePaceGivesNoStaleReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(version("old", "Cache-Control: max-age=0"), version("new")), withDir(t.TempDir()), withRate(1, time.Second))
		r.get("/a")
		r.wantBody(r.get("/a"), "fetched new")
	})
}

func TestWhatTheUpstreamHasWithdrawnIsNotServedStale(t *testing.T) {
	for name, news := range map[string]bidetest.Reply{
		"401": {Status: 401}, "403": {Status: 403}, "404": {Status: 404}, "no-store": version("new", "Cache-Control: no-store"),
	} {
		bubble(t, name, func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(version("old"), news, bidetest.Reply{Status: 500}), withDir(t.TempDir()))
			r.get("/a")
			time.Sleep(time.Minute)
			r.want(r.get("/a"), max(news.Status, 200), "Bide-Cache: fetched")
			r.want(r.get("/a"), 500)
		})
	}
}

func TestAClientWithTheSameCopyIsAnsweredFromTheCache(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(version("old", `Etag: "1"`), bidetest.Reply{Status: 304}, bidetest.Reply{Status: 304}, bidetest.Reply{Status: 500})
		r := newRig(t, script, withDir(t.TempDir()))
		r.get("/a")
		const same = `If-None-Match: "0", W/"1"`
		r.want(r.get("/a", same), 304, "Bide-Cache: hit", `Etag: "1"`)
		r.want(r.get("/a", `If-None-Match: "2"`), 304, "Bide-Cache: fetched")
		time.Sleep(time.Minute)
		r.want(r.get("/a", same), 304, "Bide-Cache: revalidated")
		r.wantBody(r.get("/a"), "hit old")
		time.Sleep(time.Minute)
		r.want(r.get("/a", same), 304, "Bide-Cache: stale")
	})
}

func TestAHungRequestDoesNotBlockItsURL(t *testing.T) {
	for name, c := range map[string]struct {
		after   time.Duration
		givenUp bool
	}{"after 10 s": {10 * time.Second, false}, "once a client has given up": {2 * time.Second, true}} {
		bubble(t, name, func(t *testing.T) {
			script := bidetest.NewScript(bidetest.Reply{Delay: time.Hour}, version("file"))
			r := newRig(t, script)
			began := time.Now()
			ctx, giveUp := context.WithCancel(t.Context())
			defer giveUp()
			patient := r.startGet("/a")
			r.start(r.request(ctx, http.MethodGet, "/a", nil))
			if time.Sleep(c.after); c.givenUp {
				giveUp()
				synctest.Wait()
			}
			r.wantBody(r.get("/a"), "fetched file")
			if got := <-patient; got.body != "file" || time.Since(began) > c.after || len(script.Requests()) != 2 {
				t.Errorf("the first client got %q after %v and %d requests", got.body, time.Since(began), len(script.Requests()))
			}
		})
	}
}

func TestClientsMergedOnAHungRequestSendAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		script := bidetest.NewScript(bidetest.Reply{Delay: time.Hour}, bidetest.Reply{Body: "file", Delay: time.Second})
		r := newRig(t, script)
		began := time.Now()
		for _, done := range []<-chan result{r.startGet("/a"), r.startGet("/a"), r.startGet("/a")} {
			r.want(<-done, http.StatusOK)
		}
		if took := time.Since(began); took > 21*time.Second || len(script.Requests()) != 2 {
			t.Errorf("took %v and %d requests", took, len(script.Requests()))
		}
	})
}

func TestADownloadThatStallsIsResumedButALiveStreamMayPause(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/file" {
				w.Header().Set("Etag", `"1"`)
				w.Header().Set("Accept-Ranges", "bytes")
				w.Header().Set("Content-Length", "8")
			}
			if req.Header.Get("Range") != "" {
				http.ServeContent(w, req, "", time.Time{}, strings.NewReader("halfrest"))
				return
			}
			fmt.Fprint(w, "half")
			w.(http.Flusher).Flush()
			select {
			case <-time.After(time.Hour):
				fmt.Fprint(w, "late")
			case <-req.Context().Done():
			}
		}))
		r.wantBody(r.get("/file"), "fetched halfrest")
		r.wantBody(r.get("/stream"), "fetched halflate")
	})
}
