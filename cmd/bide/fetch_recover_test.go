package main

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

// drip sends a body that never ends and never stalls.
func drip(w http.ResponseWriter, r *http.Request) {
	for r.Context().Err() == nil {
		fmt.Fprint(w, ".")
		w.(http.Flusher).Flush()
		time.Sleep(10 * time.Millisecond)
	}
}

// raw returns the URL of a server that writes text to each connection, and keeps it open.
func raw(t *testing.T, text string) string {
	return host(t, func(w http.ResponseWriter, _ *http.Request) {
		conn, _, _ := http.NewResponseController(w).Hijack()
		defer conn.Close()
		fmt.Fprint(conn, text)
		conn.Read(make([]byte, 1)) //nolint:errcheck // It waits for the client to leave.
	})
}

// A cutWriter hangs up after so many bytes of the body.
type cutWriter struct {
	http.ResponseWriter
	left int
}

func (w *cutWriter) Write(p []byte) (int, error) {
	n, err := w.ResponseWriter.Write(p[:min(len(p), w.left)])
	if w.left -= n; n < len(p) {
		w.ResponseWriter.(http.Flusher).Flush()
		panic(http.ErrAbortHandler)
	}
	return n, err
}

// serveCut serves the range asked for, but at most limit bytes of it.
func serveCut(w http.ResponseWriter, r *http.Request, content string, limit int) {
	http.ServeContent(&cutWriter{w, limit}, r, "", time.Time{}, strings.NewReader(content))
}

func sumOf(content string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(content))) }

func sent(t *testing.T, script *bidetest.Script, want string) {
	t.Helper()
	var got []string
	for _, r := range script.Requests() {
		got = append(got, r.Method+" "+r.URL)
	}
	if strings.Join(got, ", ") != want {
		t.Errorf("the requests were %q, want %s", got, want)
	}
}

func TestFetchNeverInvitesAWriteToRunTwice(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	url, script := scripted(t, redirectTo(303, "/done"), refusal("3600"))
	sh.fetch(22, "-d", "a", url).says("the POST before the redirect may have run").hides("try again")
	sent(t, script, "POST /, GET /done")

	for _, safe := range [][]string{{"--resend"}, {"-H", "Idempotency-Key: 1"}, {"-X", "PUT"}} {
		url, _ = scripted(t, redirectTo(303, "/done"), refusal("3600"))
		sh.fetch(75, append(safe, "-d", "a", url)...)
	}
	url, _ = scripted(t, redirectTo(307, "/there"), refusal("3600"))
	sh.fetch(75, "-d", "a", url)
	sh.fetch(22, "-d", "a", host(t, echoPath), url).says("the others' POST has run")

	url, script = scripted(t, redirectTo(303, "/done"), bidetest.Reply{Body: "receipt", CutAt: 2}, bidetest.Reply{Body: "receipt"})
	sh.fetch(0, "-d", "a", "-o", "f", url)
	sent(t, script, "POST /, GET /done, GET /done")

	url, script = scripted(t, bidetest.Reply{Body: "other", CutAt: 2})
	sh.fetch(7, "-d", "a", "-o", "f", url)
	sent(t, script, "POST /")
	sh.holds(map[string]string{"f": "receipt"})
}

func TestFetchStartsAFileAgainIfItCannotResume(t *testing.T) {
	t.Parallel()
	tagged := func(tag, body string, cutAt int) bidetest.Reply {
		return bidetest.Reply{Header: http.Header{"Etag": {tag}}, Body: body, CutAt: cutAt}
	}
	cut, whole := bidetest.Reply{Body: "a longer first try", CutAt: 12}, bidetest.Reply{Body: "whole"}
	for name, replies := range map[string][]bidetest.Reply{
		"no validator":    {cut, cut, whole},
		"weak validator":  {tagged(`W/"1"`, cut.Body, 12), whole},
		"changed content": {tagged(`"1"`, cut.Body, 12), tagged(`"2"`, "whole", 0)},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			url, _ := scripted(t, replies...)
			sh := newShell(t)
			if r := reports(sh.fetch(0, "--json", "-o", "f", url))[0]; r["bytes"] != 5.0 || r["attempts"] == 1.0 {
				t.Errorf("the report is %v", r)
			}
			sh.holds(map[string]string{"f": "whole"})

			url, _ = scripted(t, replies...)
			sh.fetch(7, url).prints("a longer fir") // a stream cannot take it back
			url, _ = scripted(t, replies...)
			sh.fetch(0, "--sha256", sumOf("whole"), url).prints("whole")
		})
	}

	url, script := scripted(t, cut)
	newShell(t).fetch(7, "--max-failures=3", "-o", "f", url).says("gave up after 3 attempts", "the body is incomplete")
	sent(t, script, "GET /, GET /, GET /")
}

func TestFetchAsksTheFirstURLAgainWhenASignedOneHasExpired(t *testing.T) {
	t.Parallel()
	content := strings.Repeat("0123456789", 1000)
	var signed, used, served atomic.Int32
	storage := host(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != "" {
			t.Error("the credential went to the storage")
		}
		// A signature is good for one request, and a request for a tenth of the body.
		if sig, _ := strconv.Atoi(r.URL.Query().Get("sig")); used.Swap(int32(sig)) == int32(sig) {
			http.Error(w, "expired", http.StatusForbidden)
			return
		}
		served.Add(1)
		w.Header().Set("ETag", `"1"`)
		serveCut(w, r, content, 1000)
	})
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, fmt.Sprint(storage, "/blob?sig=", signed.Add(1)), http.StatusFound)
	})
	sh := newShell(t)
	sh.fetch(0, "-u", "me:pw", url).prints(content)
	sh.fetch(0, "-o", "f", url)
	sh.holds(map[string]string{"f": content})
	if n := served.Load(); n != 20 {
		t.Errorf("%d tenths were served for two downloads", n)
	}

	url, script := scripted(t, redirectTo(302, "/1"), refusal("0"), bidetest.Reply{Status: 403}, redirectTo(302, "/2"), bidetest.Reply{Body: "ok"})
	sh.fetch(0, url).prints("ok")
	sent(t, script, "GET /, GET /1, GET /1, GET /, GET /2")
}

func TestFetchJoinsNothingButTheRestOfTheSameContent(t *testing.T) {
	t.Parallel()
	reply := func(status int, tag, span, body string) bidetest.Reply {
		return bidetest.Reply{Status: status, Header: http.Header{"Etag": {tag}, "Content-Range": {span}}, Body: body}
	}
	first := bidetest.Reply{Header: http.Header{"Etag": {`"1"`}}, Body: "0123456789", CutAt: 4}
	for _, c := range []struct {
		rest   bidetest.Reply
		code   int
		prints string
	}{
		{reply(206, `"1"`, "bytes 4-9/10", "456789"), 0, "0123456789"},
		{reply(200, `"1"`, "", "0123456789"), 0, "0123456789"},
		{reply(206, `"2"`, "bytes 4-9/10", "efghij"), 7, "0123"},
		{reply(206, "", "bytes 4-9/10", "efghij"), 7, "0123"},
		{reply(206, `"1"`, "bytes 5-9/10", "56789"), 7, "0123"},
		{reply(206, `"1"`, "bytes 4-7/10", "4567"), 7, "0123"},
		{reply(200, `"2"`, "", "abcdefghij"), 7, "0123"},
		{reply(404, "", "", "an error page"), 22, "0123"},
	} {
		url, _ := scripted(t, redirectTo(302, "/1"), first, bidetest.Reply{Status: 403}, redirectTo(302, "/2"), c.rest)
		newShell(t).fetch(c.code, url).prints(c.prints)
	}

	const old = "Mon, 01 Jan 2001 00:00:00 GMT"
	first.Header = http.Header{"Last-Modified": {old}}
	for modified, code := range map[string]int{old: 0, "": 0, time.Now().UTC().Format(http.TimeFormat): 7} {
		rest := bidetest.Reply{Status: 206, Header: http.Header{"Last-Modified": {modified}, "Content-Range": {"bytes 4-9/10"}}, Body: "456789"}
		url, _ := scripted(t, redirectTo(302, "/1"), first, bidetest.Reply{Status: 403}, redirectTo(302, "/2"), rest)
		newShell(t).fetch(code, url)
	}
}

func TestFetchTakesNoOddResponseForTheDownload(t *testing.T) {
	t.Parallel()
	partial := func(span string) bidetest.Reply {
		return bidetest.Reply{Status: 206, Header: http.Header{"Content-Range": {span}}, Body: "ne"}
	}
	sh := newShell(t)
	sh.write("f", "old")
	for _, c := range []struct {
		reply bidetest.Reply
		code  int
	}{{partial("bytes 0-1/3"), 7}, {partial(""), 7}, {bidetest.Reply{Status: 302, Body: "moved"}, 22}, {bidetest.Reply{Status: 300}, 22}} {
		url, _ := scripted(t, c.reply)
		sh.fetch(c.code, "-o", "f", url).says(strconv.Itoa(c.reply.Status))
		sh.fetch(c.code, url).prints("")
	}
	upgrade := raw(t, "HTTP/1.1 101 Switching Protocols\r\nUpgrade: websocket\r\nConnection: Upgrade\r\n\r\n")
	sh.fetch(7, "-o", "f", upgrade).says("101")
	sh.fetch(7, "-H", "Upgrade: websocket", "-m", "0.2", upgrade).says("--max-time")
	sh.holds(map[string]string{"f": "old"})

	url, _ := scripted(t, partial("bytes 0-1/3"), partial("bytes 0-1/2"))
	sh.fetch(0, "-H", "Range: bytes=0-1", url).prints("ne")
	sh.fetch(0, url).prints("ne")
}

func TestFetchBoundsWhatAServerCanPutInAMessage(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("x", 1<<20)
	for _, head := range []string{
		long, "HTTP/1.1 " + long, "HTTP/1.1 500 " + long, "HTTP/1.1 200 OK\r\n" + long,
		"HTTP/1.1 302 Found\r\nLocation: /" + long[:1<<16],
	} {
		s := newShell(t).prepare("fetch", "--initial-delay=1ms", "--max-redirs=1", "--max-failures=3", "--json", "-v", raw(t, head+"\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"))
		if err := s.Run(); err == nil {
			t.Errorf("%.30q was a success", head)
		}
		if n := len(s.stdout.String() + s.stderr.String()); n > 12<<10 {
			t.Errorf("%.30q gave %d bytes of messages", head, n)
		}
	}
}

func TestFetchContinuesAFileFromRunToRun(t *testing.T) {
	t.Parallel()
	const content = "0123456789"
	url := host(t, func(w http.ResponseWriter, r *http.Request) { serveCut(w, r, content, 4) })
	sh := newShell(t)
	sh.fetch(7, "-C", "-", "--retry", "0", "-o", "f", url)
	sh.holds(map[string]string{"f": "0123"})
	sh.fetch(7, "-C", "-", "--sha256", sumOf("other"), "-o", "f", url).says("does not match")
	sh.holds(map[string]string{"f": "0123"})
	for range 2 {
		sh.fetch(0, "-C", "-", "-o", "f", url)
		sh.fetch(0, "-C", "-", "--sha256", sumOf(content), "-o", "f", url)
		sh.holds(map[string]string{"f": content})
	}

	missing, _ := scripted(t, bidetest.Reply{Status: 404})
	sh.fetch(22, "-C", "-", "-o", "new", missing)
	noRanges, _ := scripted(t, bidetest.Reply{Body: "abcdef", CutAt: 2})
	sh.fetch(7, "-C", "-", "-o", "f", noRanges)
	sh.holds(map[string]string{"f": content})

	shorter := host(t, func(w http.ResponseWriter, r *http.Request) { serveCut(w, r, "abc", 3) })
	sh.fetch(0, "-C", "-", "-o", "f", shorter)
	sh.holds(map[string]string{"f": "abc"})
}

func TestFetchResumesAPackedBodyAndRefusesAGarbledOne(t *testing.T) {
	t.Parallel()
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	fmt.Fprint(z, "the plain text")
	z.Close()
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("ETag", `"1"`)
		w.Header().Set("Content-Encoding", "gzip")
		w.Header().Set("Content-Length", strconv.Itoa(packed.Len()))
		serveCut(w, r, packed.String(), 15)
	})
	sh := newShell(t)
	sh.fetch(0, "--compressed", url).prints("the plain text")
	sh.fetch(0, "--compressed", "-I", url)

	url, script := scripted(t, bidetest.Reply{Header: http.Header{"Content-Encoding": {"gzip"}}, Body: packed.String()[:20]})
	sh.fetch(7, "--compressed", "-o", "f", url).says("cannot be unpacked")
	sent(t, script, "GET /")
	sh.holds(nil)
}

func TestFetchContinuesNoFileWithAnotherVersion(t *testing.T) {
	t.Parallel()
	now := time.Now().UTC()
	for field, values := range map[string][2]string{
		"Etag":          {`W/"1"`, `W/"2"`},
		"Last-Modified": {now.Format(http.TimeFormat), now.Add(time.Second).Format(http.TimeFormat)},
	} {
		for _, start := range []string{"", "aa"} {
			var requests atomic.Int32
			url := host(t, func(w http.ResponseWriter, r *http.Request) {
				version := min(requests.Add(1)-1, 1)
				w.Header().Set(field, values[version])
				serveCut(w, r, strings.Repeat("ab"[version:][:1], 10), 4)
			})
			sh := newShell(t)
			sh.write("f", start)
			sh.fetch(0, "-C", "-", "-o", "f", url)
			sh.holds(map[string]string{"f": "bbbbbbbbbb"})
		}
	}
}

func TestFetchReconnectsToAServerThatIsSilentOrSlow(t *testing.T) {
	t.Parallel()
	content := strings.Repeat(".", 100_000)
	silent := func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() }
	for flags, first := range map[string]http.HandlerFunc{"--idle-timeout=300ms": silent, "-y0.3": silent, "-Y10000 -y0.3": drip} {
		var requests atomic.Int32
		url := host(t, func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("ETag", `"1"`)
			if requests.Add(1) > 1 {
				serveCut(w, r, content, len(content))
				return
			}
			w.Header().Set("Content-Length", strconv.Itoa(len(content)))
			first(w, r)
		})
		newShell(t).fetch(0, append(strings.Fields(flags), url)...).prints(content)
	}
}

func TestFetchEscapesTheQueryOfARedirect(t *testing.T) {
	t.Parallel()
	url, script := scripted(t, redirectTo(302, "/é?q=é%2F\xff"), bidetest.Reply{})
	newShell(t).fetch(0, url)
	sent(t, script, "GET /, GET /%C3%A9?q=%C3%A9%2F%FF")
}
