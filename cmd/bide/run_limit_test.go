//go:build unix

package main

import (
	"net/http"
	"strings"
	"testing"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func TestRunKnowsTheRealToolsWordsForALimit(t *testing.T) {
	t.Parallel()
	for tool, line := range map[string]string{
		"curl":    `curl -q -fsS $U`,
		"git":     `git ls-remote $U/r.git`,
		"go":      `env GOPROXY=$U GOSUMDB=off GOFLAGS= GOMODCACHE=$PWD go mod download example.com/m@v1.0.0`,
		"npm":     `npm view --registry $U --fetch-retries 0 --no-update-notifier --cache $PWD left-pad`,
		"python3": `python3 -m pip download --disable-pip-version-check --no-cache-dir --retries 0 -i $U six`,
	} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			testserver.Find(t, tool)
			sh := newShell(t)
			url, _ := scripted(t, bidetest.Reply{Status: http.StatusTooManyRequests})
			sh.env = []string{"U=" + url, "PIP_CONFIG_FILE=/dev/null", "PIP_EXTRA_INDEX_URL=", "PIP_NO_INDEX=0"}
			sh.script(`! bide run --max-attempts=2 --initial-delay=1ms --max-wait=1s -- ` + line).begin().exits(0).says(", rate limited")
			for name := range filesUnder(t, sh.tmp) {
				if strings.HasPrefix(name, "bide") {
					t.Errorf("%s is left", name)
				}
			}
		})
	}
}

const refusedCurl = `echo 'curl: (22) The requested URL returned error: 429' >&2; exit 22`

func TestALimitWidensNoRuleOfTheUsers(t *testing.T) {
	t.Parallel()
	newShell(t).retry(refusedCurl, "--retry-on-exit=1").begin().exits(22).says("after 1 attempt")
}

func TestRunOutlastsALimitThatThreeFailuresWouldNot(t *testing.T) {
	t.Parallel()
	testserver.Slow(t)
	newShell(t).retry(`[ $BIDE_ATTEMPT = 4 ] || { ` + refusedCurl + `; }`).begin().exits(0).says("attempt 3: exit status 22, rate limited")
}

func TestALimitKeepsAJobFromRunningOnlyUnderAKeyThatTheUserGave(t *testing.T) {
	t.Parallel()
	sh := newShell(t)
	store := "--store=redis://" + testserver.StartRedis(t, testserver.RedisConfig{}).Addr()
	untilUnsent(t, func() *invocation {
		return sh.retry(`echo wait 1h; exit 9`, "--throttle-on=wait (?<wait>.*)", "--gate-key=run echo", store)
	})
	sh.retry(`echo ran`, store).begin().exits(0).prints("ran\n") // whose guessed key is that one
	sh.retry(`echo ran`, "--gate-key=other", store).begin().exits(0).prints("ran\n")
}
