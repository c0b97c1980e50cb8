package run

import (
	"strings"
	"testing"
	"time"
)

func TestTheToolsWordsForALimitAreKnown(t *testing.T) {
	for _, text := range []string{
		"curl: (22) The requested URL returned error: 429",
		"remote: slow down\nfatal: unable to access 'http://h/r.git/': The requested URL returned error: 429",
		"error: RPC failed; HTTP 429 curl 22",
		"go: example.com/m@v1.0.0: reading http://h/example.com/m/@v/v1.0.0.info: 429 Too Many Requests\n\tserver response: slow down",
		"\x1b[1mnpm\x1b[22m \x1b[31merror\x1b[39m code E429\r\nnpm error A complete log of this run can be found in: /log",
		"npm ERR! code E429",
		"  ERROR: HTTP error 429 while getting http://h/six-1.0-py3-none-any.whl",
		"  cause: HTTP status client error (429 Too Many Requests) for url (http://h/simple/six/)",
		"Caused by:\n  failed to get successful HTTP response from `http://h/config.json` (127.0.0.1), got 429\n  body:\n  slow down",
		"Error response from daemon: toomanyrequests: You have reached your unauthenticated pull rate limit",
		"ERROR: failed to authorize: unexpected status from GET request: 429 Too Many Requests",
		"gh: API rate limit exceeded for user ID 1. (HTTP 403)",
		"gh: You have exceeded a secondary rate limit. Please wait a few minutes before you try again. (HTTP 403)",
		"gh: HTTP 429",
		"2027-01-01 01:06:37 ERROR 429: Too Many Requests.",
	} {
		if !findLimit([]byte(text+"\nmake: *** [Makefile:2: all] Error 1\n"), time.Time{}).limit {
			t.Errorf("%q is not taken for a limit", text)
		}
	}
	for _, text := range []string{
		"curl: (22) The requested URL returned error: 404",
		"main.go:429: undefined: x",
		"--- FAIL: TestRateLimit\n    limit_test.go:9: want 200, got 429",
		"ok 7 - answers 429 Too Many Requests when the rate limit is exceeded",
		"warning: spurious network error (1 try remaining): failed to get successful HTTP response from `http://h` (h), got 429\nerror: could not compile",
		"curl: (22) The requested URL returned error: 429\n" + strings.Repeat("building\n", lastLines),
		"ERROR: Could not find a version that satisfies the requirement sixx (from versions: none)",
	} {
		if findLimit([]byte(text), time.Time{}).limit {
			t.Errorf("%.80q is taken for a limit", text)
		}
	}
}

func TestAWaitThatAToolShowsIsRead(t *testing.T) {
	now := time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	for text, want := range map[string]time.Duration{
		"< Retry-After: 90\r\n":                                   90 * time.Second,
		"retry-after: Tue, 01 Jan 2030 00:01:00 GMT\r\n":          time.Minute,
		"toomanyrequests: retry-after: 4s, allowed: 44000/minute": 4 * time.Second,
	} {
		if got := findLimit([]byte(text), now).statedWait; got != want {
			t.Errorf("%q gives %v, want %v", text, got, want)
		}
	}
}

func TestJobsThatMeetOneLimitGetOneKey(t *testing.T) {
	for command, want := range map[string]string{
		"curl,-fsS,https://me:SECRET@Example.com/a?token=SECRET": "example.com",
		"sh,-c,cd web && npm ci":                                 "npm",
		"/usr/bin/python3.11,-m,pip,install,six":                 "pip",
		"npm,ci,--registry=http://localhost:4873/":               "localhost:4873",
		"env,TOKEN=SECRET,timeout,30,bash,-e,./ci/deploy.sh,7":   "deploy.sh",
		"make,test": "make",
	} {
		if got := GuessKey(strings.Split(command, ",")); got != "run "+want {
			t.Errorf("%s has the key %q, want %q", command, got, want)
		}
	}
}
