// Package admin serves a proxy's health, gate and metrics.
package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	exporter "go.opentelemetry.io/otel/exporters/prometheus"
	sdk "go.opentelemetry.io/otel/sdk/metric"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bideotel"
	"github.com/bide-go/bide/cmd/bide/internal/proxy"
	"github.com/bide-go/bide/cmd/bide/internal/status"
	"github.com/bide-go/bide/gate"
)

// An Admin is the view of one proxy. It is safe for concurrent use.
type Admin struct {
	registry *prometheus.Registry
	provider *sdk.MeterProvider
	draining atomic.Bool
}

// New returns an Admin, and the policy that the proxy must use in place of the
// given one if its calls are to be measured.
func New(policy *bide.Policy) (*Admin, *bide.Policy, error) {
	a := &Admin{registry: prometheus.NewRegistry()}
	reader, err := exporter.New(exporter.WithRegisterer(a.registry), exporter.WithoutScopeInfo(), exporter.WithoutTargetInfo())
	if err != nil {
		return nil, nil, err
	}
	a.provider = sdk.NewMeterProvider(sdk.WithReader(reader))
	policy, err = bideotel.Instrument(policy, bideotel.WithMeterProvider(a.provider))
	return a, policy, err
}

// Handler serves /healthz, /gate and /metrics for p, whose gate is g.
func (a *Admin) Handler(p *proxy.Proxy, g *gate.Gate) (http.Handler, error) {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /healthz", a.health)
	mux.HandleFunc("GET /gate", func(w http.ResponseWriter, _ *http.Request) { snapshot(w, g) })
	mux.Handle("GET /metrics", promhttp.HandlerFor(a.registry, promhttp.HandlerOpts{}))
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "/healthz\n/gate\n/metrics\n") })
	if _, err := bideotel.ObserveGate(g, bideotel.WithMeterProvider(a.provider)); err != nil {
		return nil, err
	}
	return mux, a.measure(p)
}

// Draining makes the health check fail from now on.
func (a *Admin) Draining() { a.draining.Store(true) }

// health never asks the upstream, which would spend the clients' quota.
func (a *Admin) health(w http.ResponseWriter, _ *http.Request) {
	if a.draining.Load() {
		http.Error(w, "draining", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func snapshot(w http.ResponseWriter, g *gate.Gate) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(status.OfGate(g)) // it fails only if the client has left
}
