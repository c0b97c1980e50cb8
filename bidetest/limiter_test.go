package bidetest_test

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/hint"
)

func call(h http.Handler) *http.Response {
	w := httptest.NewRecorder()
	h.ServeHTTP(w, httptest.NewRequest(http.MethodGet, "/", nil))
	return w.Result()
}

func TestEachAlgorithmCountsInItsOwnWay(t *testing.T) {
	arrivals := []time.Duration{0, 6, 6, 10, 10, 11, 16, 45}
	// Each reply is the status, remaining and reset, at a limit of 2 in 10 s.
	for algorithm, want := range map[bidetest.Algorithm]string{
		bidetest.FixedWindow:   "200 1 10|200 0 4|429 0 4|200 1 10|200 0 10|429 0 9|429 0 4|200 1 5",
		bidetest.SlidingWindow: "200 1 10|200 0 4|429 0 4|200 0 6|429 0 6|429 0 5|200 0 4|200 1 10",
		bidetest.TokenBucket:   "200 1 5|200 1 5|200 0 5|429 0 1|429 0 1|200 0 5|200 0 5|200 1 5",
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 2, Window: 10 * time.Second, Algorithm: algorithm, Style: bidetest.XRateLimit})
			start := time.Now()
			var replies []string
			var verdicts []bidetest.Verdict
			for _, at := range arrivals {
				time.Sleep(at*time.Second - time.Since(start))
				resp := call(limiter)
				replies = append(replies, fmt.Sprint(resp.StatusCode, " ", resp.Header.Get("X-RateLimit-Remaining"), " ", resp.Header.Get("X-RateLimit-Reset")))
				verdicts = append(verdicts, bidetest.Verdict{Time: time.Now(), Accepted: resp.StatusCode == http.StatusOK})
			}
			if got := strings.Join(replies, "|"); got != want {
				t.Errorf("algorithm %d:\n got %s\nwant %s", algorithm, got, want)
			}
			if got := limiter.Verdicts(); !slices.Equal(got, verdicts) {
				t.Errorf("algorithm %d: recorded %v, want %v", algorithm, got, verdicts)
			}
		})
	}
}

func TestEachStyleSendsItsOwnHeaders(t *testing.T) {
	for style, want := range map[bidetest.Style]string{
		bidetest.RetryAfter: "429 map[Retry-After:[60]]",
		bidetest.NoHeaders:  "429 map[]",
		bidetest.XRateLimit: "429 map[Retry-After:[60] X-Ratelimit-Limit:[1] X-Ratelimit-Remaining:[0] X-Ratelimit-Reset:[60]]",
		bidetest.IETF:       `429 map[Ratelimit:["default";r=0;t=60] Ratelimit-Policy:["default";q=1;w=60] Retry-After:[60]]`,
		bidetest.GitHub:     "403 map[Date:[Tue, 09 Sep 2031 01:46:40 GMT] X-Ratelimit-Limit:[1] X-Ratelimit-Remaining:[0] X-Ratelimit-Reset:[1946684860] X-Ratelimit-Resource:[core] X-Ratelimit-Used:[1]]",
	} {
		synctest.Test(t, func(t *testing.T) {
			limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 1, Window: time.Minute, Style: style})
			if got := call(limiter).Header.Get("Retry-After"); got != "" {
				t.Errorf("style %d: Retry-After %s on a success", style, got)
			}
			resp := call(limiter)
			resp.Header.Del("Content-Type")
			resp.Header.Del("X-Content-Type-Options")
			if got := fmt.Sprint(resp.StatusCode, resp.Header); got != want {
				t.Errorf("style %d:\n got %s\nwant %s", style, got, want)
			}
		})
	}
}

func TestCallerThatObeysTheHintIsAccepted(t *testing.T) {
	dice := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		limits := bidetest.Limits{
			Limit:     1 + dice.IntN(7),
			Window:    time.Duration(1+dice.IntN(40)) * 500 * time.Millisecond,
			Algorithm: bidetest.Algorithm(dice.IntN(3)),
			Style:     []bidetest.Style{bidetest.RetryAfter, bidetest.XRateLimit, bidetest.IETF, bidetest.GitHub}[dice.IntN(4)],
		}
		synctest.Test(t, func(t *testing.T) {
			limiter := bidetest.NewLimiter(limits)
			for range 20 {
				time.Sleep(time.Duration(dice.IntN(2)*dice.IntN(300)) * time.Millisecond)
				wait, ok := hint.Wait(call(limiter), time.Now())
				if !ok {
					continue
				}
				time.Sleep(wait)
				if resp := call(limiter); resp.StatusCode != http.StatusOK || wait > limits.Window+2*time.Second {
					t.Fatalf("%+v: %s after waiting %v", limits, resp.Status, wait)
				}
			}
		})
	}
}

func TestLimiterAdmitsExactlyItsBurstFromAHerd(t *testing.T) {
	everywhere(t, func() *bidetest.Limiter {
		return bidetest.NewLimiter(bidetest.Limits{
			Limit: 1, Window: time.Hour, Algorithm: bidetest.TokenBucket, Burst: 5,
			Status: http.StatusServiceUnavailable, Handler: bidetest.NewScript(bidetest.Reply{Status: http.StatusCreated}),
		})
	}, func(t *testing.T, limiter *bidetest.Limiter, client *http.Client, url string) {
		statuses := make([]int, 20)
		var wg sync.WaitGroup
		for i := range statuses {
			wg.Go(func() {
				if resp, _, err := post(client, url, ""); err == nil {
					statuses[i] = resp.StatusCode
				}
			})
		}
		wg.Wait()
		slices.Sort(statuses)
		if want := append(slices.Repeat([]int{201}, 5), slices.Repeat([]int{503}, 15)...); !slices.Equal(statuses, want) {
			t.Errorf("got %v, want %v", statuses, want)
		}
		if accepted, refused := limiter.Totals(); accepted != 5 || refused != 15 {
			t.Errorf("totals are %d and %d, want 5 and 15", accepted, refused)
		}
	})
}

func TestLatencyDelaysEveryReply(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 1, Window: time.Minute, Latency: time.Second})
		start := time.Now()
		call(limiter)
		if resp := call(limiter); time.Since(start) != 2*time.Second || resp.Header.Get("Retry-After") != "59" {
			t.Errorf("got %v after %v", resp.Header, time.Since(start))
		}
	})
}

func TestNewLimiterNamesTheFieldThatIsWrong(t *testing.T) {
	for field, limits := range map[string]bidetest.Limits{
		"Limit":     {Window: 1},
		"Window":    {Limit: 1},
		"Burst":     {Limit: 1, Window: 1, Burst: 3},
		"Style":     {Limit: 1, Window: 1, Style: 9},
		"Status":    {Limit: 1, Window: 1, Status: 42},
		"Algorithm": {Limit: 1, Window: 1, Algorithm: 9},
	} {
		t.Run(field, func(t *testing.T) {
			defer func() {
				if got := fmt.Sprint(recover()); !strings.Contains(got, field) {
					t.Errorf("panic is %q", got)
				}
			}()
			bidetest.NewLimiter(limits)
		})
	}
}
