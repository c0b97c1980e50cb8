package proxy

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/bide-go/bide/bideotel"
	"github.com/bide-go/bide/cmd/bide/internal/proxy/share"
	"github.com/bide-go/bide/cmd/bide/internal/status"
)

// instrument measures p's calls and gate, and makes the handler of its admin address.
func (p *Proxy) instrument() error {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{p})
	reader, err := exporter.New(exporter.WithRegisterer(registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return err
	}
	provider := bideotel.WithMeterProvider(sdk.NewMeterProvider(sdk.WithReader(reader)))
	t := p.config.Transport.WithBase(nil)
	if t.Policy, err = bideotel.Instrument(t.Policy, provider); err != nil {
		return err
	}

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "/healthz\n/gate\n/metrics\n") })
	mux.HandleFunc("GET /healthz", p.health)
	mux.HandleFunc("GET /gate", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_ = json.NewEncoder(w).Encode(status.OfGate(t.Gate)) // it fails only if the client has left
	})
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	p.config.Transport, p.admin = t, mux
	_, err = bideotel.ObserveGate(t.Gate, provider)
	return err
}

// health never asks the upstream, which would spend the clients' quota.
func (p *Proxy) health(w http.ResponseWriter, _ *http.Request) {
	if p.stopping.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// A collector reports what the proxy counts and a single call cannot.
type collector struct{ *Proxy }

func (collector) Describe(chan<- *prometheus.Desc) {}

func (p collector) Collect(metrics chan<- prometheus.Metric) {
	report := func(name, help string, n int64, labels prometheus.Labels) {
		kind := prometheus.GaugeValue
		if strings.HasSuffix(name, "_total") {
			kind = prometheus.CounterValue
		}
		metrics <- prometheus.MustNewConstMetric(prometheus.NewDesc("bide_proxy_"+name, help, nil, labels), kind, float64(n))
	}
	all, hosts := p.Totals()
	for _, source := range share.Sources {
		report("responses_total", "Responses from an upstream or the cache.", all.Responses[source], prometheus.Labels{"bide_source": string(source)})
	}
	for name, host := range hosts {
		report("upstream_received_bytes_total", "Bytes in an upstream's bodies.", host.Received, prometheus.Labels{"bide_upstream": name})
		for code, n := range host.Statuses {
			labels := prometheus.Labels{"bide_upstream": name, "http_response_status_code": strconv.Itoa(code)}
			report("upstream_responses_total", "Responses to attempts at an upstream.", n, labels)
		}
	}
	report("refusals_total", "Requests that were not passed on.", all.Refused, nil)
	report("waiting", "Requests that have no response yet.", p.Waiting(), nil)
	report("cache_served_bytes_total", "Bytes in the bodies of hits and stale responses.", all.CachedBytes, nil)
	report("cache_size_bytes", "The room that the cache's entries take.", p.cache.Size(), nil)
	report("cache_faults_total", "Damaged entries and failed writes.", all.CacheFaults, nil)
}
