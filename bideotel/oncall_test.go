package bideotel_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdkmetric "go.opentelemetry.io/otel/sdk/metric"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bideotel"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

// An upstream answers in virtual time. A nil Handler refuses connections.
type upstream struct{ http.Handler }

func (u upstream) RoundTrip(req *http.Request) (*http.Response, error) {
	time.Sleep(20 * time.Millisecond)
	if u.Handler == nil {
		return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
	}
	w := httptest.NewRecorder()
	u.ServeHTTP(w, req)
	return w.Result(), nil
}

// An incident is what an operator has to go on: the logs at Info, and one scrape.
type incident struct{ logs, metrics string }

// drive has a service call server 20 times a second for 10 s, with a deadline of 30 s, and
// scrapes it then.
func drive(t *testing.T, server func() http.Handler) (seen incident) {
	synctest.Test(t, func(t *testing.T) {
		registry := prometheus.NewRegistry()
		reader, err := exporter.New(exporter.WithRegisterer(registry))
		equal(t, "the exporter's error", err, nil)
		meters := bideotel.WithMeterProvider(sdkmetric.NewMeterProvider(sdkmetric.WithReader(reader)))
		var logs bytes.Buffer
		policy, _ := bide.NewPolicy(bide.Logger(slog.New(slog.NewTextHandler(&logs, nil))), bide.TotalTimeout(30*time.Second))
		policy, _ = bideotel.Instrument(policy, meters)
		g, _ := gate.New(gate.Breaker())
		_, err = bideotel.ObserveGate(g, meters)
		equal(t, "ObserveGate's error", err, nil)

		client := &http.Client{Transport: &bidehttp.Transport{Policy: policy, Gate: g, Base: upstream{server()}}}
		var calls sync.WaitGroup
		for range 200 {
			calls.Go(func() {
				if resp, err := client.Get("https://api.test/items?token=SECRET"); err == nil {
					resp.Body.Close()
				}
			})
			time.Sleep(50 * time.Millisecond)
		}
		scrape := httptest.NewRecorder()
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(scrape, httptest.NewRequest(http.MethodGet, "/", nil))
		calls.Wait()
		seen = incident{logs.String(), scrape.Body.String()}
	})
	return seen
}

var troubles = map[string]func() http.Handler{
	"a spent quota": func() http.Handler {
		return bidetest.NewLimiter(bidetest.Limits{Limit: 50, Window: time.Hour, Style: bidetest.XRateLimit})
	},
	"a silent limit": func() http.Handler { return bidetest.NewLimiter(bidetest.Limits{Limit: 8, Window: time.Second}) },
	"an outage": func() http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	},
	"a dead target": func() http.Handler { return nil },
}

// signs are those that docs/observability.md gives for each trouble. Each matches one line.
var signs = map[string]incident{
	"a spent quota":  {`target=api.test .*limit=quota .*proven=true`, `^bide_quota_remaining\{.*bide_target="api.test".*\} 0$`},
	"a silent limit": {`target=api.test .*limit=pace`, `^bide_limit_wait_time_seconds_total\{bide_limit="pace".*bide_target="api.test"`},
	"an outage":      {`target=api.test .*status=502`, `^bide_failures_total\{bide_target="api.test",error_type="5xx"`},
	"a dead target":  {`target=api.test .*connection refused`, `^bide_failures_total\{bide_target="api.test",error_type="network"`},
}

func TestLogsAloneAndMetricsAloneTellEachTroubleFromTheOthers(t *testing.T) {
	for trouble, server := range troubles {
		seen := drive(t, server)
		for diagnosis, sign := range signs {
			byLogs := regexp.MustCompile(sign.logs).MatchString(seen.logs)
			byMetrics := regexp.MustCompile("(?m)" + sign.metrics).MatchString(seen.metrics)
			if want := diagnosis == trouble; byLogs != want || byMetrics != want {
				t.Errorf("%s is taken for %s by the logs: %v, and by the metrics: %v", trouble, diagnosis, byLogs, byMetrics)
			}
		}
		if strings.Contains(seen.logs+seen.metrics, "SECRET") {
			t.Errorf("%s shows the token", trouble)
		}
	}
}

func TestTheDashboardAsksOnlyForWhatIsExported(t *testing.T) {
	var exported string
	for _, server := range troubles {
		exported += drive(t, server).metrics
	}
	file, err := os.ReadFile("dashboard.json")
	equal(t, "reading the dashboard", err, nil)
	var dashboard struct {
		Panels []struct {
			Targets []struct{ Expr, LegendFormat string }
		}
	}
	if err := json.Unmarshal(file, &dashboard); err != nil || len(dashboard.Panels) == 0 {
		t.Fatalf("the dashboard has no panels: %v", err)
	}
	for _, panel := range dashboard.Panels {
		query := panel.Targets[0]
		metric := regexp.MustCompile(`\((bide_\w+)[{[]`).FindStringSubmatch(query.Expr)[1]
		series := strings.Join(regexp.MustCompile(`(?m)^`+metric+`\{.*`).FindAllString(exported, -1), "\n")
		for _, name := range regexp.MustCompile(`\b(?:bide_\w+|error_\w+|le)\b`).FindAllString(query.Expr+query.LegendFormat, -1) {
			if name != metric && !strings.Contains(series, name+`="`) {
				t.Errorf("no series of %s has the label %s", metric, name)
			}
		}
	}
}

func TestThrottlesAndFailuresAreEachCountedOnce(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		g := new(gate.Gate)
		r := bide.Retrier[int]{Policy: tel.policy(bide.MaxAttempts(9)), Gate: g, Key: "db"}
		throttle := bide.RetryAfter(os.ErrPermission, 3*time.Second)
		op := failing(throttle, os.ErrClosed, throttle, bide.NotReady(time.Second), throttle)
		_, err := r.Do(t.Context(), func(ctx context.Context) (int, error) { return 0, op(ctx) })
		equal(t, "the error", err, nil)
		tel.wantSeries("bide.throttles", map[string]string{"bide.target=db": "3"})
		tel.wantSeries("bide.failures", map[string]string{"bide.target=db,error.type=_OTHER": "1"})
		if wait := text(tel.spans(1)[0].Events[0].Attributes); !strings.Contains(wait, "bide.limit=hint") {
			t.Errorf("the first wait has %s", wait)
		}
	})
}

func TestAPollIsNoFailure(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		tel := newTelemetry(t)
		_ = bide.Do(t.Context(), tel.policy(bide.MaxAttempts(2)), failing(bide.NotReady(0), bide.NotReady(time.Second)))
		tel.wantSeries("bide.calls", map[string]string{"bide.outcome=attempts_spent": "1"})
		tel.wantSeries("bide.failures", nil)
	})
}

func TestTheSeriesAreBounded(t *testing.T) {
	tel := newTelemetry(t)
	policy := tel.policy(bide.MaxAttempts(1))
	for i := range 300 {
		r := bide.Retrier[int]{Policy: policy, Key: fmt.Sprint(i, strings.Repeat("\xff", 1000))}
		_, _ = r.Do(t.Context(), func(context.Context) (int, error) { return 0, bide.RetryAfter(os.ErrPermission, 0) })
	}
	series := tel.series("bide.throttles")
	long := slices.ContainsFunc(slices.Collect(maps.Keys(series)), func(attrs string) bool { return len(attrs) > 200 })
	if len(series) != 101 || series["bide.target=_OTHER"] != "200" || long {
		t.Errorf("%d series, with %s throttles in the last", len(series), series["bide.target=_OTHER"])
	}
}
