package share_test

import (
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"crypto/sha512"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
)

func zipOf(content string) string {
	var b bytes.Buffer
	archive := zip.NewWriter(&b)
	file, _ := archive.CreateHeader(&zip.FileHeader{Name: "file"})
	_, _ = io.WriteString(file, content)
	archive.Close()
	return b.String()
}

func gzipOf(content string) string {
	var b bytes.Buffer
	packed := gzip.NewWriter(&b)
	_, _ = io.WriteString(packed, content)
	packed.Close()
	return b.String()
}

func blobPath(content string) string {
	return fmt.Sprintf("/v2/a/blobs/sha256:%x", sha256.Sum256([]byte(content)))
}

func serving(body string, lines ...string) server {
	return func(_ *http.Request, resp *http.Response) { resp.Header, resp.Body = header(lines...), text(body) }
}

const (
	forGood = 25 * time.Hour // longer than any other
	ancient = "Last-Modified: Mon, 01 Jan 1990 00:00:00 GMT"
)

func TestAFileIsKeptForAsLongAsItsBodyWarrants(t *testing.T) {
	const day, year, gzipped = 24 * time.Hour, "Cache-Control: max-age=31536000", "Content-Encoding: gzip"
	archive, tarball := zipOf("content"), gzipOf("content")
	for _, c := range []struct {
		path, body, line string
		kept             time.Duration
	}{
		{blobPath("blob"), "blob", "Cache-Control: max-age=0", forGood},
		{blobPath("blob"), gzipOf("blob"), gzipped, forGood},
		{blobPath(tarball), tarball, gzipped, forGood},
		{fmt.Sprintf("/dists/s/by-hash/SHA512/%x", sha512.Sum512([]byte("index"))), "index", ancient, forGood},
		{"/m/@v/v1.2.3.zip", archive, "Set-Cookie: bot=1", forGood},
		{"/m/@v/v1.2.3-!r!c.1.info", `{"Version":"v1.2.3-RC.1"}`, ancient, forGood},
		{"/m/@v/v2.0.0+incompatible.mod", gzipOf("// m\nmodule m"), gzipped, forGood},

		{"/p/-/p-1.3.0.tgz", tarball, ancient, day},
		{"/p/-/p-1.3.0.tgz", tarball, "Last-Modified: Fri, 31 Dec 1999 14:00:01 GMT", time.Hour},
		{"/f/six-1.16.0-py3-none-any.whl", archive, ancient, day},
		{"/crates/serde/1.0.1/download", tarball, ancient, day},
		{"/x/lib/1.2/lib-1.2.pom", "<project></project>", ancient, day},

		{"/p/-/p-1.3.0.tgz", tarball, "X-Silent: 1", 10 * ttl},
		{"/p/-/p-1.0.0-SNAPSHOT.tgz", tarball, ancient, ttl},
		{"/f/six-3.0.0.dev0-py3-none-any.whl", archive, ancient, ttl},
		{"/app/main/app-main.war", archive, ancient, ttl},
		{"/x/lib/[RELEASE]/lib-[RELEASE].jar", archive, ancient, ttl},
		{"/m/@v/main.info", `{"Version":"v1.0.0"}`, ancient, ttl},
		{"/m/@v/v2.0.0.info", `{"Version":"v2.0.0+incompatible"}`, ancient, ttl},
		{"/m/@v/v1.0.0.zip", "some other format", ancient, ttl},

		{blobPath("blob"), "blob", "Cache-Control: no-cache", 0},
		{blobPath("blob"), "blob", "Cache-Control: private", 0},
		{blobPath("blob"), "blub", year, 0},
		{"/m/@v/v1.0.0.zip", archive, "Pragma: no-cache", 0},
		{"/m/@v/v1.0.0.zip", "", year, 0},
		{"/m/@v/v1.0.0.zip", archive[:len(archive)-5], year, 0},
		{"/m/@v/v1.0.0.zip", strings.Replace(archive, "content", "contend", 1), year, 0},
		{"/m/@v/v1.0.0.mod", "Log in", "Content-Type: text/html", 0},
		{"/m/@v/v1.0.0.info", `{"error":"busy"}`, year, 0},
		{"/p/-/p-1.3.0.tgz", tarball, "Cache-Control: max-age=0", 0},
		{"/p/-/p-1.3.0.tgz", tarball[:len(tarball)-1], year, 0},
		{"/p/-/p-1.3.0.tgz", `{"error":"busy"}`, year, 0},
		{"/x/lib/1.2/lib-1.2.pom", "<project>", year, 0},
	} {
		inBothStores(t, c.path+" "+c.line, func(t *testing.T, limits share.Limits) {
			r := newRig(t, limits, serving(c.body, c.line))
			r.want(r.get(c.path), "fetched "+c.body)
			if c.kept > 0 {
				time.Sleep(c.kept - time.Second)
				r.want(r.get(c.path), "hit "+c.body)
				time.Sleep(time.Second)
			}
			if c.kept < forGood {
				r.want(r.get(c.path), "fetched "+c.body)
			}
		})
	}
}

func TestOnlyADigestOverrulesAClientThatDoubtsAFile(t *testing.T) {
	archive := zipOf("content")
	for _, c := range []struct{ path, agent, want string }{
		{blobPath(archive), "curl", "hit "},
		{"/m/@v/v1.0.0.zip", "curl", "fetched "},
		{"/x/lib/1.2/lib-1.2.jar", "curl", "fetched "},
		{"/x/lib/1.2/lib-1.2.jar", "Apache-Maven/3.9.9", "hit "},
	} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			r := newRig(t, limits, serving(archive, ancient))
			r.get(c.path)
			time.Sleep(time.Hour)
			r.want(r.get(c.path, "User-Agent: "+c.agent, "Cache-Control: no-cache"), c.want+archive)
		})
	}
}

func TestABodyThatEndsWithItsConnectionIsNotVouchedFor(t *testing.T) {
	for path, second := range map[string]share.Source{"/index": share.Hit, "/m/@v/v1.0.0.mod": share.Fetched} {
		bubble(t, path, func(t *testing.T) {
			r := newRig(t, limits, func(req *http.Request, resp *http.Response) {
				serving("module m", "Etag: 1", "Cache-Control: max-age=600")(req, resp)
				if resp.ProtoMajor = 1; req.Header.Get("If-None-Match") != "" {
					resp.StatusCode = http.StatusNotModified
				}
			})
			r.get(path)
			r.want(r.get(path), string(second)+" module m")
			time.Sleep(ttl)
			r.want(r.get(path), "fetched module m")
		})
	}
}

func TestAnUnnamedHostSharesOnlyWhatItAllowsOrAPackage(t *testing.T) {
	for _, c := range []struct {
		path, agent, line string
		hit, standsIn     bool
	}{
		{"/healthz", "curl", "Etag: 1", false, false},
		{"/status.json", "curl", ancient, false, false},
		{"/api", "curl", "Cache-Control: max-age=0", false, false},
		{"/api", "curl", "Cache-Control: max-age=20", true, true},
		{"/install.sh", "curl", ancient, false, true},
		{"/left-pad", "npm/11.0.0", "X-Silent: 1", false, true},
		{"/simple/six/", "curl", "X-Silent: 1", false, true},
		{"/m/@v/list", "Go-http-client/1.1", "X-Silent: 1", false, true},
		{"/p/-/p-1.0.0.tgz", "curl", "X-Silent: 1", true, true},
	} {
		bubble(t, fmt.Sprint(c), func(t *testing.T) {
			down, agent := false, "User-Agent: "+c.agent
			r := newRig(t, onDisk(t), func(req *http.Request, resp *http.Response) {
				if serving(gzipOf("content"), c.line)(req, resp); down {
					resp.StatusCode = http.StatusBadGateway
				}
			}, func(u *share.Upstream) { u.Unnamed = true })
			first, second := r.startGet(c.path, agent), r.startGet(c.path, agent)
			<-first
			merged, again := <-second, r.get(c.path, agent)
			time.Sleep(time.Hour)
			down = true
			last := r.get(c.path, agent)
			if (merged.source == share.Merged) != c.standsIn || (again.source == share.Hit) != c.hit || (last.source == share.Stale) != c.standsIn {
				t.Errorf("got %s, %s and %s", merged.source, again.source, last.source)
			}
		})
	}
}

func TestSlowCallsToAnUnnamedHostDoNotWaitForEachOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const poll = 15 * time.Second
		r := newRig(t, limits, func(*http.Request, *http.Response) { time.Sleep(poll) }, func(u *share.Upstream) { u.Unnamed = true })
		began, first := time.Now(), r.startGet("/poll")
		r.want(r.get("/poll"), "fetched 2")
		if r.want(<-first, "fetched 1"); time.Since(began) > poll+3*latency {
			t.Errorf("they took %v", time.Since(began))
		}
	})
}

func TestAptGetsAReleaseFileAndAnIndexOfOneVersion(t *testing.T) {
	const release, amd, arm = "/dists/s/InRelease", "/dists/s/main/binary-amd64/Packages.xz", "/dists/s/main/binary-arm64/Packages.xz"
	synctest.Test(t, func(t *testing.T) {
		version, failing := "1", "nothing"
		r := newRig(t, onDisk(t), func(req *http.Request, resp *http.Response) {
			serving(version, "Etag: "+version, "Cache-Control: max-age=600")(req, resp)
			if strings.Contains(req.URL.Path, failing) {
				resp.StatusCode, resp.Body = http.StatusBadGateway, text("down")
			} else if req.Header.Get("If-None-Match") == version {
				resp.StatusCode = http.StatusNotModified
			}
		})
		update := func(index, wantRelease, wantIndex string) {
			t.Helper()
			r.want(r.get(release), wantRelease)
			r.want(r.get(index), wantIndex)
		}
		update(amd, "fetched 1", "fetched 1")
		update(amd, "revalidated 1", "hit 1")
		version = "2"
		update(arm, "fetched 2", "fetched 2")
		failing = "Packages"
		update(amd, "revalidated 2", "fetched down")
		time.Sleep(time.Hour)
		version, failing = "3", "InRelease"
		update(arm, "stale 2", "stale 2")
	})
}

func FuzzBodies(f *testing.F) {
	f.Add("/m/@v/v1.0.0.zip", zipOf("content"), "")
	f.Add("/p/-/p-1.0.0.tgz", gzipOf("content"), "gzip")
	f.Add("/dists/by-hash/SHA256/00", "", "br")
	f.Fuzz(func(t *testing.T, path, body, encoding string) {
		synctest.Test(t, func(t *testing.T) {
			r := newRig(t, limits, serving(body, "Content-Encoding: "+encoding))
			req := request(t.Context(), http.MethodGet, "/")
			req.URL.Path = path
			for range 2 {
				if got := r.do(req); got.body != body {
					t.Errorf("got %q", got)
				}
			}
		})
	})
}

func TestToolsThatAlwaysAskForAFreshIndexShareARecentOne(t *testing.T) {
	for agent, line := range map[string]string{
		"Apache-Maven/3.9.9 (Java 17)": "Cache-Control: no-cache, no-store",
		`pip/23.2.1 {"ci":true}`:       "Cache-Control: max-age=0",
		"Debian APT-HTTP/1.3 (2.6.1)":  "Cache-Control: max-age=0",
	} {
		bubble(t, agent, func(t *testing.T) {
			r := newRig(t, limits, sending("Cache-Control: max-age=600"))
			r.get("/index", "User-Agent: "+agent, line)
			r.want(r.get("/index", "User-Agent: "+agent, line), "hit 1")
			time.Sleep(ttl)
			r.want(r.get("/index", "User-Agent: "+agent, line), "fetched 2")
		})
	}
}

func TestAPublicReplyIsSharedWithoutItsCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, sending("Cache-Control: public, max-age=60", "Set-Cookie: bot=1"))
		first, second := r.startGet("/a"), r.startGet("/a")
		for i, got := range []result{<-first, <-second, r.get("/a")} {
			if cookie := got.header.Get("Set-Cookie"); got.body != "1" || (cookie != "") != (i == 0) {
				t.Errorf("client %d got %q with the cookie %q", i, got, cookie)
			}
		}
	})
}

func TestSameContentSharesOnlyASuccessAmongCredentials(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := newRig(t, limits, func(req *http.Request, resp *http.Response) {
			if resp.Header = header("Etag: x"); !strings.HasPrefix(req.Header.Get("Authorization"), "Bearer good") {
				resp.StatusCode = http.StatusUnauthorized
			}
		}, func(u *share.Upstream) { u.SameContent = true })
		expired := r.startGet("/a", "Authorization: Bearer expired")
		first, second := r.startGet("/a", "Authorization: Bearer good1"), r.startGet("/a", "Authorization: Bearer good2")
		r.want(<-expired, "fetched 1")
		if a, b := <-first, <-second; a.body != "2" || b.body != "2" {
			t.Errorf("the good tokens got %q and %q", a, b)
		}
		r.want(r.get("/a", "Authorization: Bearer good3"), "hit 2")
		r.want(r.get("/a"), "fetched 3")
		r.want(r.get("/a", "Authorization: Bearer expired", "Cache-Control: no-cache"), "fetched 4")
		r.want(r.get("/a", "Authorization: Bearer good4"), "hit 2")
	})
}
