package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
)

func TestFetchPrintsParallelBodiesInTheOrderGiven(t *testing.T) {
	t.Parallel()
	const urls = 300 // more than may wait their turn
	body := func(i int) string { return strings.Repeat(fmt.Sprintln(i), 1+i%20/19*50_000) }
	overtaken := make(chan struct{})
	url := host(t, func(w http.ResponseWriter, r *http.Request) {
		i, _ := strconv.Atoi(r.URL.Path[1:])
		switch i {
		case 0:
			select {
			case <-overtaken:
			case <-r.Context().Done():
			}
		case 100:
			close(overtaken)
		}
		fmt.Fprint(w, body(i))
	})

	args, want := []string{"--parallel=4"}, new(strings.Builder)
	for i := range urls {
		args = append(args, fmt.Sprint(url, "/", i))
		want.WriteString(body(i))
	}
	sh := newShell(t)
	sh.fetch(0, args...).prints(want.String()).says()
	sh.holds(nil)
}

func TestFetchRunsAsManyAtOnceAsItIsTold(t *testing.T) {
	t.Parallel()
	var mu sync.Mutex
	var running, most int
	full := make(chan struct{})
	fill := sync.OnceFunc(func() { close(full) })
	url := host(t, func(_ http.ResponseWriter, r *http.Request) {
		mu.Lock()
		running++
		if most = max(most, running); running == 3 {
			time.AfterFunc(50*time.Millisecond, fill) // time for a fourth to show
		}
		mu.Unlock()
		select {
		case <-full:
		case <-r.Context().Done():
		}
		mu.Lock()
		running--
		mu.Unlock()
	})
	newShell(t).fetch(0, append(slices.Repeat([]string{url}, 9), "--parallel=3")...)
	mu.Lock()
	defer mu.Unlock()
	if most != 3 {
		t.Errorf("%d ran at once, want 3", most)
	}
}

func TestFetchSavesEachURLUnderANameOfItsOwn(t *testing.T) {
	t.Parallel()
	url := host(t, echoPath)
	sh := newShell(t)
	for range 2 { // a second run replaces the first
		sh.fetch(0, "--output-dir", "new/dir", "--parallel=4", url+"/x/a.txt", url+"/y/A.TXT", url+"/..%2F..%2Fup", url+"/%2e%2e").prints("").says()
		sh.holds(map[string]string{
			"new/dir/a.txt": "/x/a.txt", "new/dir/A-2.TXT": "/y/A.TXT", "new/dir/.._.._up": "/../../up", "new/dir/index": "/..",
		})
	}
}

func TestFetchPairsOutputsWithURLs(t *testing.T) {
	t.Parallel()
	url := host(t, echoPath)
	sh := newShell(t)
	sh.fetch(0, "--output-dir", "d", "-o", "a", "-o", "-", "-o", "c", url+"/1", url+"/2", url+"/3").prints("/2")
	sh.holds(map[string]string{"d/a": "/1", "d/c": "/3"})
}

func TestFetchLeavesAFileAloneUnlessItHasAWholeNewOne(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	sh.write("f", "old")
	for code, reply := range map[int]bidetest.Reply{
		0: {Status: 304}, 7: {Body: "new", CutAt: 1}, 22: {Status: 404, Body: "error page"}, 75: refusal("3600"),
	} {
		url, _ := scripted(t, reply)
		sh.fetch(code, "-o", "f", url).prints("")
		sh.fetch(code, "--output-dir", ".", url+"/f", url+"/g").prints("")
		sh.holds(map[string]string{"f": "old"})
	}
}

func TestFetchSendsNothingWhoseAnswerHasNowhereToGo(t *testing.T) {
	t.Parallel()
	url, script := scripted(t)
	sh := newShell(t)
	if err := os.Mkdir(filepath.Join(sh.dir, "taken"), 0o700); err != nil {
		t.Fatal(err)
	}
	sh.fetch(1, "--output-dir", ".", url+"/taken").says("cannot write taken: a folder has that name")
	if n := len(script.Requests()); n > 0 {
		t.Errorf("%d requests were sent", n)
	}
}

func TestFetchIncludesTheHeadOfEachResponse(t *testing.T) {
	t.Parallel()
	url, _ := scripted(t,
		bidetest.Reply{Status: 302, Header: http.Header{"Location": {"/b"}, "Date": {"then"}}},
		bidetest.Reply{Header: http.Header{"Content-Type": {"a/b"}, "Date": {"now"}}, Body: "hi"})
	newShell(t).fetch(0, "-i", url).prints("HTTP/1.1 302 Found\r\nContent-Length: 0\r\nDate: then\r\nLocation: /b\r\n\r\n" +
		"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nContent-Type: a/b\r\nDate: now\r\n\r\nhi")
}

func reports(s *invocation) (lines []map[string]any) {
	s.t.Helper()
	for line := range strings.Lines(s.stdout.String()) {
		var report map[string]any
		if err := json.Unmarshal([]byte(line), &report); err != nil {
			s.t.Fatalf("%v in %.200q", err, line)
		}
		lines = append(lines, report)
	}
	return lines
}

func TestFetchReportsEachURLAsALineOfJSON(t *testing.T) {
	t.Parallel()
	text, _ := scripted(t, refusal("0.05"), redirectTo(302, "/b?sig=1"), bidetest.Reply{Body: "hé\n"})
	binary, _ := scripted(t, bidetest.Reply{Body: "\xff\x00"})
	long, _ := scripted(t, bidetest.Reply{Body: strings.Repeat("€", 400_000)})
	limited, _ := scripted(t, refusal("3600"))
	sh := newShell(t)
	got := reports(sh.fetch(7, "--json", "--max-failures=3", "--parallel=5", text, binary, long, limited, deadURL(t)))
	got = append(got, reports(sh.fetch(0, "--json", "--output-dir", "d", text+"/f"))...)
	sh.holds(map[string]string{"d/f": "hé\n"})

	want := []map[string]any{
		{"url": text, "final_url": text + "/b?sig=xxxxx", "ok": true, "status": 200.0, "attempts": 3.0, "redirects": 1.0, "body": "hé\n", "error": nil},
		{"body": nil, "body_base64": "/wA=", "bytes": 2.0, "exit_code": 0.0},
		{"body": strings.Repeat("€", 1<<20/3), "body_truncated": true, "bytes": 1_200_000.0},
		{"ok": false, "status": 429.0, "exit_code": 75.0, "reason": "wait too long", "body": "slow down"},
		{"ok": false, "status": nil, "exit_code": 7.0, "reason": "attempts spent", "attempts": 3.0},
		{"file": filepath.Join("d", "f"), "body": nil, "bytes": 4.0},
	}
	if len(got) != len(want) {
		t.Fatalf("%d reports, want %d", len(got), len(want))
	}
	for i := range want {
		for field, value := range want[i] {
			if !reflect.DeepEqual(got[i][field], value) {
				t.Errorf("report %d: %s is %.80v, want %.80v", i+1, field, got[i][field], value)
			}
		}
	}
	if waited := got[0]["waited_ms"].(float64); waited < 50 {
		t.Errorf("waited_ms is %v after a hint of 50 ms", waited)
	}
	if at, err := time.Parse(time.RFC3339, fmt.Sprint(got[3]["retry_at"])); err != nil || time.Until(at) < 55*time.Minute {
		t.Errorf("retry_at is %v after a hint of an hour", got[3]["retry_at"])
	}
	if r := reports(sh.fetch(0, "--json", "-i", text))[0]; r["headers"] == nil || r["body"] != "hé\n" {
		t.Errorf("with -i, the report is %v", r)
	}
}
