package proxy_test

import (
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

func redirect(location string, lines ...string) bidetest.Reply {
	return bidetest.Reply{Status: http.StatusFound, Header: header(append(lines, "Location: "+location)...)}
}

var twoUpstreams = withUpstream("http://upstream.test/index?key=secret", "http://files.test/files")

func rewriting(c *proxy.Config) { c.Upstreams[0].RewriteLinks = true }

func TestARedirectToAnotherUpstreamIsFollowedAndKeptUnderTheFirstURL(t *testing.T) {
	inBothStores(t, "", func(t *testing.T, store func(*proxy.Config)) {
		script := bidetest.NewScript(redirect("http://files.test/files/a%2Fb?sig=1&key=secret", "Cache-Control: no-store"), refusal(1), redirect("c"), version("zip"))
		r := newRig(t, script, twoUpstreams, store)
		r.wantBody(r.get("/m/@v/v1.0.0.zip"), "fetched zip")
		time.Sleep(time.Second)
		r.wantBody(r.get("/m/@v/v1.0.0.zip"), "hit zip")
		var urls []string
		for _, req := range script.Requests() {
			urls = append(urls, req.URL)
		}
		if got, want := strings.Join(urls, " "), "/index/m/@v/v1.0.0.zip?key=secret /files/a%2Fb?sig=1 /files/a%2Fb?sig=1 /files/c"; got != want {
			t.Errorf("the upstreams got %s", got)
		}
	})
}

func TestAFollowedRedirectIsKeptNoLongerThanEitherReplyAllows(t *testing.T) {
	for _, c := range []struct {
		first, final string
		kept         time.Duration
	}{
		{"public", "max-age=31536000", share.DefaultLimits().TTL},
		{"max-age=5", "max-age=600", 5 * time.Second},
		{"max-age=600", "max-age=5", 5 * time.Second},
		{"private", "max-age=600", 0},
		{"max-age=600", "no-store", 0},
	} {
		bubble(t, c.first+" then "+c.final, func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(
				redirect("http://files.test/files/1", "Cache-Control: "+c.first), version("old", "Cache-Control: "+c.final), version("new"),
			), twoUpstreams)
			r.get("/latest")
			if c.kept > 0 {
				time.Sleep(c.kept - time.Second)
				r.wantBody(r.get("/latest"), "hit old")
				time.Sleep(time.Second)
			}
			r.wantBody(r.get("/latest"), "fetched new")
		})
	}
}

func TestAnyOtherRedirectIsTheClientsToFollow(t *testing.T) {
	toFiles := redirect("http://files.test/files/a")
	for name, c := range map[string]struct {
		method   string
		replies  []bidetest.Reply
		want     string
		requests int
	}{
		"to a stranger":        {"GET", []bidetest.Reply{redirect("http://other.test/files/a")}, "http://other.test/files/a", 1},
		"outside the path":     {"GET", []bidetest.Reply{redirect("http://files.test/files/../a")}, "http://files.test/a", 1},
		"hiding a climb":       {"GET", []bidetest.Reply{redirect("http://files.test/files/%2e%2e/a")}, "http://proxy.test:81/%2e%2e/a", 1},
		"of a write":           {"POST", []bidetest.Reply{toFiles}, "http://proxy.test:81/a", 1},
		"on from there":        {"GET", []bidetest.Reply{toFiles, redirect("/elsewhere")}, "http://files.test/elsewhere", 2},
		"that needs a login":   {"GET", []bidetest.Reply{toFiles, {Status: 401}}, "http://proxy.test:81/a", 2},
		"to a page with links": {"GET", []bidetest.Reply{toFiles, {Header: header("Content-Type: text/html")}}, "http://proxy.test:81/a", 2},
		"that goes in a loop":  {"GET", []bidetest.Reply{toFiles}, "http://proxy.test:81/a", 11},
	} {
		bubble(t, name, func(t *testing.T) {
			script := bidetest.NewScript(c.replies...)
			r := newRig(t, script, twoUpstreams)
			r.want(<-r.start(r.request(t.Context(), c.method, "/a", nil)), http.StatusFound, "Location: "+c.want)
			if n := len(script.Requests()); n != c.requests {
				t.Errorf("the upstreams got %d requests", n)
			}
		})
	}
}

func TestOneUpstreamsLimitHoldsNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(refusal(3600), bidetest.Reply{}), twoUpstreams, func(c *proxy.Config) { c.OneLimit = true })
		r.want(r.get("/a"), 429)
		r.want(r.get(":81/a"), 200)
	})
}

func TestLinkHeadersLoseTheKeyAndAreTurnedOnlyIfAsked(t *testing.T) {
	const link = `Link: <http://upstream.test/index/a?page=2&key=secret>; rel="next", </index/a?key=secret>; rel="first", <http://files.test/files/b>`
	for rewrite, want := range map[bool]string{
		false: `Link: <http://upstream.test/index/a?page=2>; rel="next", </index/a>; rel="first", <http://files.test/files/b>`,
		true:  `Link: <http://proxy.test/a?page=2>; rel="next", <http://proxy.test/a>; rel="first", <http://proxy.test:81/b>`,
	} {
		bubble(t, fmt.Sprint(rewrite), func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(version("", link, "Content-Location: a?key=secret")), twoUpstreams, func(c *proxy.Config) { c.Upstreams[0].RewriteLinks = rewrite })
			for _, source := range []string{"fetched", "hit"} {
				got := r.get("/a")
				if r.want(got, 200, want, "Bide-Cache: "+source); strings.Contains(fmt.Sprint(got.header), "secret") {
					t.Errorf("header = %v", got.header)
				}
			}
		})
	}
}

var indexLinks = map[string]string{
	`<a href="http://files.test/files/a.whl#sha256=1">`:                                                                   `<a href="http://proxy.test:81/a.whl#sha256=1">`,
	`<a href='http://upstream.test:80/index/a?b&amp;key=secret'>`:                                                         `<a href='http://proxy.test/a?b'>`,
	`{"dl":"http://files.test/files/{crate}/{version}"}`:                                                                  `{"dl":"http://proxy.test:81/{crate}/{version}"}`,
	`{"dl":"http://files.test/files"}`:                                                                                    `{"dl":"http://proxy.test:81"}`,
	`["http:\/\/files.test\/files\/a?b\u0026key=secret"]`:                                                                 `["http://proxy.test:81/a?b"]`,
	`["http:\/\/other.test\/a", "http://files.test/filesx/a"]`:                                                            "",
	`http://files.test.other.test/files/a https://files.test/files/a http://other.test/?u=http://files.test/files/a http`: "",
}

func TestAnIndexsLinksAreTurnedWhereverTheyFall(t *testing.T) {
	var page, want strings.Builder
	for i := range 200 {
		for link, turned := range indexLinks {
			if turned == "" {
				turned = link
			}
			gap := strings.Repeat("x", i%50+map[int]int{100: 40 << 10}[i])
			fmt.Fprintln(&page, link, gap)
			fmt.Fprintln(&want, turned, gap)
		}
	}
	inBothStores(t, "", func(t *testing.T, store func(*proxy.Config)) {
		r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
			w.Header().Set("Etag", "1")
			body := io.Writer(w)
			if encoding := req.Header.Get("Accept-Encoding"); encoding == "gzip" {
				w.Header().Set("Content-Encoding", encoding)
				z := gzip.NewWriter(w)
				defer z.Close()
				body = z
			} else if encoding != "identity" {
				t.Errorf("the upstream may send %s", encoding)
			}
			fmt.Fprint(body, &page)
		}), twoUpstreams, rewriting, store)
		for _, encoding := range []string{"br", "br, gzip", "zstd", "gzip"} {
			got := r.get("/a", "Accept-Encoding: "+encoding)
			if r.want(got, 200, "Content-Encoding: ", "Etag: "); got.body != want.String() {
				t.Errorf("with %s (%s), the body starts with\n%.1000s", encoding, got.source(), got.body)
			}
		}
	})
}

func TestOnlyAnIndexIsRewritten(t *testing.T) {
	const body = `"http://files.test/files/a"`
	for _, lines := range [][]string{
		{"Content-Type: application/zip"},
		{"Content-Type: application/vnd.oci.image.manifest.v1+json", "Docker-Content-Digest: sha256:1"},
		{"Content-Type: text/html", "Content-Encoding: br"},
	} {
		bubble(t, lines[0], func(t *testing.T) {
			r := newRig(t, bidetest.NewScript(version(body, lines...)), twoUpstreams, rewriting)
			r.wantBody(r.get("/a"), "fetched "+body)
		})
	}
}

func TestAFileThatIsNamedByItsDigestIsNotRewritten(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const blob = `{"source":"http://upstream.test/x"}`
		r := newRig(t, bidetest.NewScript(bidetest.Reply{Body: blob, Header: header("Content-Type: application/json")}), rewriting)
		if got := r.get(fmt.Sprintf("/v2/a/blobs/sha256:%x", sha256.Sum256([]byte(blob)))); got.body != blob {
			t.Errorf("got %q", got.body)
		}
	})
}

func TestACutIndexDoesNotPassForWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, bidetest.NewScript(bidetest.Reply{Header: header("Content-Type: text/html"), Body: "one two", CutAt: 5}), rewriting)
		if got := r.get("/a"); got.err == nil {
			t.Errorf("got %q", got.body)
		}
	})
}

func FuzzLinks(f *testing.F) {
	for link := range indexLinks {
		f.Add(link, "http://files.test/files/a?key=secret")
	}
	f.Fuzz(func(t *testing.T, page, location string) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
				if !strings.HasPrefix(req.Host+req.URL.Path, "upstream.test/index") && !strings.HasPrefix(req.Host+req.URL.Path, "files.test/files") {
					t.Errorf("the proxy asked for %s%s", req.Host, req.URL)
				}
				if req.URL.Path == "/index/moved" {
					w.Header().Set("Location", location)
					w.WriteHeader(http.StatusFound)
				}
				w.Header().Set("Content-Type", "text/html")
				fmt.Fprint(w, page)
			}), twoUpstreams, rewriting)
			r.get("/moved")
			w := httptest.NewRecorder()
			r.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/a", nil))
			if got := w.Body.String(); !strings.Contains(page, "http") && got != page {
				t.Errorf("a page without links came out as %q", got)
			}
		})
	})
}
