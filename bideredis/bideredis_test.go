package bideredis_test

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bideredis"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/testkit/testserver"
)

func init() { redis.SetLogger(silent{}) }

type silent struct{}

func (silent) Printf(context.Context, string, ...any) {}

// patient keeps a busy machine from passing for a lost store.
var patient = bideredis.Timeout(10 * time.Second)

// connect returns a client at go-redis's defaults.
func connect(tb testing.TB, server *testserver.Redis) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	tb.Cleanup(func() { client.Close() })
	return client
}

// A process has its own gate, and counts what it hears of the store.
type process struct {
	*http.Client
	lost, restored atomic.Int64
}

func newProcess(tb testing.TB, client redis.Scripter, options ...bideredis.Option) *process {
	return newProcessWith(tb, bideredis.Share(client, options...))
}

// newHourlyProcess makes one request an hour to each server, with all the others like it.
func newHourlyProcess(tb testing.TB, client redis.Scripter, options ...bideredis.Option) *process {
	return newProcessWith(tb, bideredis.Share(client, append(options, patient)...), gate.Rate(1, time.Hour))
}

func newProcessWith(tb testing.TB, options ...gate.Option) *process {
	p := new(process)
	g, err := gate.New(options...)
	if err != nil {
		tb.Fatal(err)
	}
	policy, err := bide.NewPolicy(bide.OnEvent(func(_ context.Context, e bide.Event) {
		switch e.Kind {
		case bide.EventStoreLost:
			p.lost.Add(1)
		case bide.EventStoreRestored:
			p.restored.Add(1)
		}
	}))
	if err != nil {
		tb.Fatal(err)
	}
	p.Client = &http.Client{Transport: &bidehttp.Transport{Gate: g, Policy: policy}}
	tb.Cleanup(p.CloseIdleConnections)
	return p
}

func (p *process) get(url string) error {
	resp, err := p.Get(url)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	return bidehttp.CheckResponse(resp)
}

func serve(t *testing.T, h http.Handler) string {
	server := httptest.NewServer(h)
	t.Cleanup(server.Close)
	return server.URL
}

func refuseForAnHour() *bidetest.Script {
	return bidetest.NewScript(bidetest.Reply{Status: 429, Header: http.Header{"Retry-After": {"3600"}}})
}

func TestBadOptionsAreRefused(t *testing.T) {
	client := redis.NewClient(&redis.Options{})
	defer client.Close()
	for want, option := range map[string]gate.Option{
		"Share(nil)":  bideredis.Share(nil),
		"Timeout(0s)": bideredis.Share(client, bideredis.Timeout(0)),
	} {
		if _, err := gate.New(option); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want an error that names %s", err, want)
		}
	}
}

func TestStoredKeysExpireAndHoldNoSecret(t *testing.T) {
	t.Parallel()
	client := connect(t, testserver.StartRedis(t, testserver.RedisConfig{}))
	url := strings.Replace(serve(t, refuseForAnHour()), "://", "://me:hunter2@", 1) + "/hunter2?token=hunter2"
	_ = newProcess(t, client, patient).get(url)

	keys := client.Keys(t.Context(), "*").Val()
	if len(keys) != 1 || !regexp.MustCompile(`^bide:v3:[0-9a-f]{32}$`).MatchString(keys[0]) {
		t.Fatalf("got keys %q", keys)
	}
	if value := client.Get(t.Context(), keys[0]).Val(); strings.Contains(value, "hunter2") {
		t.Errorf("the store holds %s", value)
	}
	if ttl := client.TTL(t.Context(), keys[0]).Val(); ttl < 59*time.Minute || ttl > 62*time.Minute {
		t.Errorf("the key expires in %v, want about when the hint does", ttl)
	}
}

func TestPrefixKeepsFleetsApart(t *testing.T) {
	t.Parallel()
	client, server := connect(t, testserver.StartRedis(t, testserver.RedisConfig{})), refuseForAnHour()
	url := serve(t, server)
	for _, prefix := range []string{"a:", "b:", "a:"} {
		_ = newHourlyProcess(t, client, bideredis.Prefix(prefix)).get(url)
	}
	if n := len(server.Requests()); n != 2 {
		t.Errorf("%d requests, want one from each fleet", n)
	}
}

func TestDamageIsReportedAndReplaced(t *testing.T) {
	t.Parallel()
	client, ctx := connect(t, testserver.StartRedis(t, testserver.RedisConfig{})), t.Context()
	for name, spoil := range map[string]func(key string) error{
		"text": func(key string) error { return client.Set(ctx, key, "hunter2", 0).Err() },
		"huge": func(key string) error { return client.Set(ctx, key, strings.Repeat("x", 17<<20), 0).Err() },
		"wrong type": func(key string) error {
			return errors.Join(client.Del(ctx, key).Err(), client.LPush(ctx, key, "x").Err())
		},
	} {
		server, prefix := refuseForAnHour(), bideredis.Prefix(name)
		url := serve(t, server)
		_ = newHourlyProcess(t, client, prefix).get(url)
		if err := spoil(client.Keys(ctx, name+"*").Val()[0]); err != nil {
			t.Fatal(err)
		}

		p := newHourlyProcess(t, client, prefix)
		if e, ok := errors.AsType[*bidehttp.StatusError](p.get(url)); !ok || p.lost.Load() != 1 || p.restored.Load() != 1 {
			t.Errorf("%s: got %v, with the store lost %d times and back %d", name, e, p.lost.Load(), p.restored.Load())
		}
		_ = newHourlyProcess(t, client, prefix).get(url)
		if n := len(server.Requests()); n != 2 {
			t.Errorf("%s: %d requests, want the third process held", name, n)
		}
	}
}

func TestCallsOutliveTheStore(t *testing.T) {
	testserver.Slow(t)
	t.Parallel()
	faults := map[string]func(*testserver.Redis, *redis.Client) (mend func()){
		"killed": func(r *testserver.Redis, _ *redis.Client) func() { r.Kill(); return r.Restart },
		"frozen": func(r *testserver.Redis, _ *redis.Client) func() { r.Freeze(); return r.Thaw },
		"full": func(_ *testserver.Redis, c *redis.Client) func() {
			c.ConfigSet(t.Context(), "maxmemory", "1")
			return func() { c.ConfigSet(t.Context(), "maxmemory", "0") }
		},
	}
	var tests sync.WaitGroup
	for name, fault := range faults {
		tests.Go(func() { t.Run(name, func(t *testing.T) { outliveTheStore(t, fault) }) })
	}
	tests.Wait()
}

func outliveTheStore(t *testing.T, fault func(*testserver.Redis, *redis.Client) (mend func())) {
	store := testserver.StartRedis(t, testserver.RedisConfig{})
	client := connect(t, store)
	limiter := bidetest.NewLimiter(bidetest.Limits{Limit: 10, Window: time.Second, Style: bidetest.XRateLimit})
	url, p := serve(t, limiter), newProcess(t, client, bideredis.Timeout(1500*time.Millisecond))

	var calls sync.WaitGroup
	for range 30 {
		calls.Go(func() {
			if err := p.get(url); err != nil {
				t.Error(err)
			}
		})
	}
	for len(limiter.Verdicts()) < 30 {
		time.Sleep(10 * time.Millisecond)
	}
	mend := fault(store, client)
	calls.Wait()
	if lost, restored := p.lost.Load(), p.restored.Load(); lost != 1 || restored != 0 {
		t.Errorf("the store was lost %d times and back %d, want lost once", lost, restored)
	}

	mend()
	open := serve(t, bidetest.NewScript())
	for began := time.Now(); p.restored.Load() == 0; time.Sleep(50 * time.Millisecond) {
		if err := p.get(open); err != nil || time.Since(began) > time.Minute {
			t.Fatalf("sharing did not resume: %v", err)
		}
	}
	before := client.DBSize(t.Context()).Val()
	_ = p.get(serve(t, refuseForAnHour()))
	if client.DBSize(t.Context()).Val() <= before {
		t.Error("a refusal was not shared")
	}
}

func TestWhatAReleaseStoredEndsACallUnsent(t *testing.T) {
	t.Parallel()
	client := connect(t, testserver.StartRedis(t, testserver.RedisConfig{}))
	// The releases wrote under this digest for this origin.
	const origin, digest = "http://127.0.0.1:46439", "1a5b81235ac6090913191a92fa9c44d6"
	for name := range strings.FieldsSeq("v1-hold v1-quota v1-rate v2-hold v2-quota v2-rate") {
		format, path, _ := strings.Cut(name, "-")
		client.Set(t.Context(), name+format+":"+digest, bideredis.Recorded(t, name, time.Now()), time.Hour)
		options := []gate.Option{bideredis.Share(client, patient, bideredis.Prefix(name))}
		if path == "rate" {
			options = append(options, gate.Rate(1, time.Hour))
		}
		script := bidetest.NewScript()
		p, addr := newProcessWith(t, options...), strings.TrimPrefix(serve(t, script), "http://")
		p.Transport.(*bidehttp.Transport).Base = &http.Transport{DialContext: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, addr)
		}}
		err := p.get(origin + "/" + path)
		if e, ok := errors.AsType[*bide.Error](err); !ok || e.Reason != bide.WaitTooLong || len(script.Requests()) > 0 {
			t.Errorf("%s: got %v after %d requests, want the call held", name, err, len(script.Requests()))
		}
	}
}
