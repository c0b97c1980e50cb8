package main

import (
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestFetchGetsAHerdThroughExpressRateLimit(t *testing.T) {
	t.Parallel()
	testserver.Slow(t)
	express := testserver.StartExpress(t, testserver.ExpressConfig{Limit: 10, Window: time.Second, Headers: testserver.Draft8})
	s := newShell(t).fetch(0, append(slices.Repeat([]string{express.URL}, 40), "--parallel=40")...).prints(strings.Repeat("ok\n", 40))
	s.says("queued for the rate limit")
	// The first burst alone may have 30 refused.
	if log := express.Log(); log.Accepted != 40 || log.Refused > 40 {
		t.Errorf("%d requests accepted and %d refused", log.Accepted, log.Refused)
	}
}

func TestFetchKeepsToADeclaredRate(t *testing.T) {
	t.Parallel()
	url, script := scripted(t)
	began := time.Now()
	s := newShell(t).fetch(0, append(slices.Repeat([]string{url}, 31), "--parallel=31", "--rate", "50/s")...)
	if took := script.Requests()[30].Time.Sub(began); took < 600*time.Millisecond {
		t.Errorf("31 requests at 50/s took %v", took)
	}
	if n := strings.Count(s.stderr.String(), "queued for the rate limit"); n < 1 || n > 5 {
		t.Errorf("%d lines about the queue:\n%s", n, &s.stderr)
	}
}

func TestFetchSharesARefusalWithALaterProcessThroughTheStore(t *testing.T) {
	t.Parallel()
	for scheme, cluster := range map[string]bool{"redis": false, "redis+cluster": true} {
		t.Run(scheme, func(t *testing.T) {
			t.Parallel()
			store := testserver.StartRedis(t, testserver.RedisConfig{Cluster: cluster, Password: "SECRET/"})
			storeURL := scheme + "://:SECRET%2F@" + store.Addr()
			url, _ := scripted(t, refusal("200"))

			sh := newShell(t)
			sh.fetch(75, "--max-wait=1m", "--store", storeURL, url).hides("store")
			sh.env = []string{"BIDE_STORE=" + storeURL}
			untilUnsent(t, func() *invocation { return sh.prepare("fetch", "--max-wait=1m", url) })
		})
	}
}

func TestFetchGoesOnWithoutItsStoreAndSaysSoOnce(t *testing.T) {
	t.Parallel()
	store := testserver.StartRedis(t, testserver.RedisConfig{Password: "other"})
	url := host(t, echoPath)
	for _, fault := range []func(){func() {}, store.Freeze, store.Kill} { // the first is the wrong password
		fault()
		s := newShell(t).fetch(0, "--store", "redis://:SECRET@"+store.Addr(), url, url, url).prints("///")
		s.says("the store is lost").hides("SECRET")
		if n := strings.Count(s.stderr.String(), "\n"); n != 1 {
			t.Errorf("%d lines:\n%s", n, &s.stderr)
		}
	}
}

func TestFetchTestsAClosedWindowOnceAndSendsNoMore(t *testing.T) {
	t.Parallel()
	limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: time.Hour, Style: bidetest.GitHub})
	url := host(t, limiter.ServeHTTP)
	newShell(t).fetch(75, "-f", url, url, url, url, url, url).prints("ok\nok\n").says("before the first attempt", "try again in")
	if _, refused := limiter.Totals(); refused != 1 {
		t.Errorf("%d requests were refused, want the one test", refused)
	}
}

func TestFetchAdvisesNoRateOverWhatTheServerAdmitted(t *testing.T) {
	t.Parallel()
	testserver.Slow(t)
	// Ten requests pass for each pause of 250 ms, so a busy machine can only lower the rate.
	round := append(slices.Repeat([]bidetest.Reply{{}}, 10), refusal("0.25"))
	url, _ := scripted(t, append(slices.Repeat(round, 5), bidetest.Reply{})...)
	s := newShell(t).fetch(0, append(slices.Repeat([]string{url}, 51), "--no-gate", "--jitter=0")...).says("would have saved 5 requests")
	if over := regexp.MustCompile(`--rate (4[1-9]|[5-9]\d|\d{3,})/s`); over.MatchString(s.stderr.String()) {
		t.Errorf("the server admitted at most 40 a second:\n%s", &s.stderr)
	}
}
