package bideredis_test

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide/internal/testkit/testserver"
)

// The fleet is 20 processes of 10 callers, started 0.2 s apart, against 20 requests in 2 s.
const (
	processes, callers = 20, 10
	stagger            = 200 * time.Millisecond
	limit, window      = 20, 2 * time.Second
	ideal              = (processes*callers/limit - 1) * window
)

func buildCommand(tb testing.TB) string {
	path := filepath.Join(tb.TempDir(), "bide.exe")
	if out, err := exec.Command("go", "build", "-o", path, "github.com/bide-go/bide/cmd/bide").CombinedOutput(); err != nil {
		tb.Fatalf("%v: %s", err, out)
	}
	return path
}

// runFleet runs `bide fetch` processes, and returns how many of them failed, what
// the server saw, and how long they took.
func runFleet(tb testing.TB, command, store string, headers testserver.HeaderMode) (failed int, log testserver.ExpressLog, took time.Duration) {
	server := testserver.StartExpress(tb, testserver.ExpressConfig{Limit: limit, Window: window, Headers: headers})
	var (
		fleet sync.WaitGroup
		mu    sync.Mutex
	)
	began := time.Now()
	for p := range processes {
		cmd := exec.CommandContext(tb.Context(), command, "fetch", "--silent", "--parallel", strconv.Itoa(callers))
		cmd.Env = append(os.Environ(), "BIDE_STORE="+store)
		for c := range callers {
			cmd.Args = append(cmd.Args, fmt.Sprintf("%s/packages/%d-%d", server.URL, p, c))
		}
		fleet.Go(func() {
			time.Sleep(time.Duration(p) * stagger)
			if err := cmd.Run(); err != nil {
				mu.Lock()
				defer mu.Unlock()
				failed++
			}
		})
	}
	fleet.Wait()
	return failed, server.Log(), time.Since(began)
}

func TestFleetSharesOneLimit(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	store := testserver.StartRedis(t, testserver.RedisConfig{})
	failed, log, _ := runFleet(t, buildCommand(t), "redis://"+store.Addr(), testserver.Legacy)
	if failed > 0 || log.Accepted != processes*callers || log.Accepted+log.Refused > 250 {
		t.Errorf("%d processes failed; %d requests were accepted and %d refused, want 250 in all at most", failed, log.Accepted, log.Refused)
	}
}

func BenchmarkFleet(b *testing.B) {
	command := buildCommand(b)
	for _, headers := range []testserver.HeaderMode{testserver.Legacy, testserver.Draft8, testserver.NoHeaders} {
		for _, kind := range []string{"redis", "folder", "none"} {
			b.Run(fmt.Sprintf("%s/store=%v", headers, kind), func(b *testing.B) {
				for b.Loop() {
					var store *testserver.Redis
					url := ""
					switch kind {
					case "folder":
						url = b.TempDir()
					case "redis":
						store = testserver.StartRedis(b, testserver.RedisConfig{})
						url = "redis://" + store.Addr()
					}
					_, log, took := runFleet(b, command, url, headers)
					b.ReportMetric(float64(log.Accepted), "completed")
					b.ReportMetric(float64(log.Accepted+log.Refused), "requests")
					b.ReportMetric(float64(took)/float64(ideal), "×ideal")
					if store != nil {
						b.ReportMetric(scriptCalls(b, connect(b, store))/(processes*callers), "store-ops/call")
					}
				}
			})
		}
	}
}

// scriptCalls counts the scripts that a server has run.
func scriptCalls(tb testing.TB, client *redis.Client) (n float64) {
	stats, err := client.Info(tb.Context(), "commandstats").Result()
	if err != nil {
		tb.Fatal(err)
	}
	for _, match := range regexp.MustCompile(`cmdstat_eval(?:sha)?:calls=(\d+)`).FindAllStringSubmatch(stats, -1) {
		calls, _ := strconv.ParseFloat(match[1], 64)
		n += calls
	}
	return n
}
