package main

import (
	"crypto/sha256"
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func TestFetchLetsNoByteThroughWithTheWrongChecksum(t *testing.T) {
	t.Parallel()
	url, sh := host(t, echoPath), newShell(t)
	sh.write("f", "old")
	sh.fetch(7, "--sha256", sumOf("/b"), url+"/a").prints("").says(sumOf("/a"), sumOf("/b"))
	sh.fetch(7, "--sha256", sumOf("/b"), "-o", "f", url+"/a")
	unchanged, _ := scripted(t, bidetest.Reply{Status: 304})
	sh.fetch(7, "--sha256", sumOf("/b"), "-o", "f", unchanged)
	sh.fetch(0, "--sha256", sumOf("old"), "-o", "f", unchanged)
	missing, _ := scripted(t, bidetest.Reply{Status: 404, Body: "an error page"})
	sh.fetch(22, "--sha256", sumOf("/b"), missing).prints("")
	sh.holds(map[string]string{"f": "old"})
	sh.fetch(0, "--sha256", strings.ToUpper(sumOf("/a")), url+"/a").prints("/a")

	sh = newShell(t)
	sh.stdin = strings.NewReader(strings.Join([]string{
		sumOf("/a") + "  " + url + "/a", sumOf("/b") + " *" + url + "/b", "SHA256 (" + url + "/c) = " + sumOf("/c"),
		url + "/d\t" + sumOf("/d"), url + "/e", sumOf("other") + "  " + url + "/f",
	}, "\r\n"))
	sh.fetch(7, "--input", "-", "--output-dir", ".").says("1 of 6 URLs failed")
	sh.holds(map[string]string{"a": "/a", "b": "/b", "c": "/c", "d": "/d", "e": "/e"})
}

func page(body, link string) bidetest.Reply {
	return bidetest.Reply{Body: body, Header: http.Header{"Link": {link}}}
}

func TestFetchFollowsPagesThroughTheGate(t *testing.T) {
	t.Parallel()
	pages := []bidetest.Reply{
		page("1", `</9>; rel="last", </2?fields=a,b>; rel="next"`), refusal("0"),
		{Body: "cut short", CutAt: 5}, page("2", `<3>; rel=next`), page("3", `</2>; rel="prev"`),
	}
	url, script := scripted(t, pages...)
	sh := newShell(t)
	began := time.Now()
	r := reports(sh.fetch(0, "--paginate", "--rate=1/100ms", "-H", "X-Key: k", "--json", "-o", "all", url+"/1"))[0]
	if took := time.Since(began); r["pages"] != 3.0 || r["bytes"] != 3.0 || took < 400*time.Millisecond {
		t.Errorf("after %v the report is %v", took, r)
	}
	sent(t, script, "GET /1, GET /2?fields=a,b, GET /2?fields=a,b, GET /2?fields=a,b, GET /3")
	if h := script.Requests()[4].Header; h.Get("X-Key") != "k" {
		t.Errorf("the last page was asked for with %v", h)
	}

	abroad, abroadScript := scripted(t)
	for says, second := range map[string]bidetest.Reply{
		"another origin": page("2", "<"+abroad+">; rel=next"), "links back": page("2", "</1>; rel=next"), "404": {Status: 404},
	} {
		url, _ = scripted(t, page("1", "</2>; rel=next"), second)
		sh.fetch(22, "--paginate", "-o", "all", url+"/1").says(says)
	}
	sent(t, abroadScript, "")
	sh.holds(map[string]string{"all": "123"})

	url, _ = scripted(t, pages[0])
	sh.fetch(0, url).prints("1")
}

func TestFetchVerboseShowsEachAttemptAndNoCredential(t *testing.T) {
	t.Parallel()
	url, _ := scripted(t, refusal("0"), redirectTo(302, "/b?sig=SECRET"), bidetest.Reply{Header: http.Header{
		"Set-Cookie": {"id=SECRET"}, "X-Subject-Token": {"SECRET"}, "Link": {"</c?key=SECRET>; rel=next"}, "X-Ratelimit-Remaining-Tokens": {"9"},
	}})
	newShell(t).fetch(0, "-sv", "-u", "me:SECRET", "-H", "X-Anything: SECRET", "-d", "SECRET", url+"/a?token=SECRET").
		says("> POST "+url+"/a?token=xxxxx\n", "> Authorization: xxxxx\n", "> Accept: */*\n", "< HTTP/1.1 429", "< HTTP/1.1 302", "Tokens: 9").
		hides("SECRET").hides("bWU6")
}

func TestFetchGivesEachHostItsOwnNetrcLogin(t *testing.T) {
	t.Parallel()
	login := func(w http.ResponseWriter, r *http.Request) {
		user, password, _ := r.BasicAuth()
		fmt.Fprintf(w, "%s:%s", user, password)
	}
	other := strings.Replace(host(t, login), "127.0.0.1", "localhost", 1)
	moved, _ := scripted(t, redirectTo(302, other))
	sh := newShell(t)
	sh.write("both", "machine 127.0.0.1 login a password 1\nmachine localhost login b password 2\n")
	sh.write("default", "default login any password 3\n")
	sh.fetch(0, "--netrc-file=both", host(t, login), moved).prints("a:1b:2")
	sh.fetch(0, "--netrc-file=default", other, moved).prints("any:3:")
	sh.fetch(0, "--netrc-file=both", strings.Replace(other, "//", "//me:pw@", 1)).prints("me:pw")
}

func TestFetchWritesOutJSON(t *testing.T) {
	t.Parallel()
	url, _ := scripted(t, refusal("0"), bidetest.Reply{Body: "abc"})
	s := newShell(t).fetch(0, "-so", "f", "-w", "[%{json},%{header_json}]%{stderr}%{num_retries}", url).says("1")
	var got []map[string]any
	if err := json.Unmarshal([]byte(s.stdout.String()), &got); err != nil {
		t.Fatalf("%v in %s", err, &s.stdout)
	}
	if got[0]["http_code"] != 200.0 || got[0]["size_download"] != 3.0 || got[0]["url"] != url || fmt.Sprint(got[1]["content-length"]) != "[3]" {
		t.Errorf("it wrote %v", got)
	}
}

func TestFetchHelpStartsWithFiveFlags(t *testing.T) {
	t.Parallel()
	help := newShell(t).fetch(0, "--help").stdout.String()
	first := regexp.MustCompile(`(?s)\nStart with these:\n(.*?)\n\n`).FindStringSubmatch(help)
	if first == nil || strings.Count(first[1], "\n") != 4 || strings.Index(help, first[0]) > strings.Index(help, "--header") {
		t.Errorf("the help is:\n%s", help)
	}
}

func TestFetchTakesAChecksumAsToolsPrintIt(t *testing.T) {
	t.Parallel()
	sh, url, sum := newShell(t), host(t, echoPath)+"/a", fmt.Sprintf("%x", sha256.Sum256([]byte("/a")))
	for _, text := range []string{sum + "  tool.tgz\r\n", sum + " *tool.tgz", "SHA256:" + strings.ToUpper(sum)} {
		sh.fetch(0, "--sha256", text, url).prints("/a")
	}
	sh.write(sum, "a download that is named after its checksum")
	sh.fetch(0, "--sha256", sum, url).prints("/a")
	long := fmt.Sprintf("%x", sha512.Sum512([]byte("/a")))
	sh.fetch(0, "--sha512", long, url).prints("/a")
	sh.fetch(7, "--sha512", long, url+"b").says("SHA-512")
	sh.write("list", url+" # first\nsha256:"+sum+" "+url+"\n"+url+"\tsha512:"+long+" # last\n"+strings.TrimPrefix(url, "http://"))
	sh.fetch(0, "--input", "list").prints("/a/a/a/a")
}

func TestFetchFindsEachURLInAFileOfChecksums(t *testing.T) {
	t.Parallel()
	sh, url := newShell(t), host(t, echoPath)
	sums := "-----BEGIN PGP SIGNED MESSAGE-----\r\n" + sumOf("/a b") + " *./dist/a b\r\nSHA256 (x/c) = " + sumOf("/x/c") + "\r\n" +
		sumOf("/y/c") + "  y/c\r\n" + sumOf("other") + "  bad\r\n"
	sh.write("SHA256SUMS", sums)
	sh.write("list", url+"/y/c?v=1")
	for _, value := range []string{sums, "SHA256SUMS", "@SHA256SUMS"} {
		sh.fetch(0, "--sha256", value, url+"/a%20b", url+"/x/c", "--input", "list").prints("/a b/x/c/y/c")
	}
	sh.fetch(7, "--sha256", sums, url+"/bad").prints("")
	sh.fetch(2, "--sha256", sums, url+"/absent").says(`no line for "absent"`)
	sh.fetch(2, "--sha256", sums, url+"/z/c").says("lines that differ")
	sh.fetch(2, "--input", "SHA256SUMS").prints("")
}

func TestFetchAsksAgainForABodyWithTheWrongChecksum(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	url, script := scripted(t, bidetest.Reply{Body: "bad"}, bidetest.Reply{Body: "good"})
	sh.fetch(0, "--sha256", sumOf("good"), url).prints("good")
	if got := script.Requests()[1].Header.Get("Cache-Control"); got != "no-cache" {
		t.Errorf("the second request's Cache-Control is %q", got)
	}
	url, script = scripted(t, bidetest.Reply{Body: "bad"})
	sh.fetch(7, "--retry=9", "--sha256", sumOf("good"), url).prints("")
	sh.fetch(7, "-d", "a", "--sha256", sumOf("good"), url).prints("")
	sent(t, script, "GET /, GET /, GET /, POST /")

	url = host(t, func(w http.ResponseWriter, r *http.Request) { serveCut(w, r, "the new one", 99) })
	for _, older := range []string{"old", "the old one", "an older and longer one"} {
		sh.write("f", older)
		sh.fetch(0, "--retry=0", "-C", "-", "--sha256", sumOf("the new one"), "-o", "f", url)
		sh.holds(map[string]string{"f": "the new one"})
	}
}
