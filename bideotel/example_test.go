package bideotel_test

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"

	"go.opentelemetry.io/contrib/instrumentation/net/http/otelhttp"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/bideotel"
	"github.com/bide-go/bide/bidetest"
	"github.com/bide-go/bide/gate"
)

func Example() {
	server := httptest.NewServer(bidetest.NewScript(bidetest.Reply{Status: 503}, bidetest.Reply{}))
	defer server.Close()
	exporter := tracetest.NewInMemoryExporter()
	tracers := sdktrace.NewTracerProvider(sdktrace.WithSyncer(exporter))
	defer func() { _ = tracers.Shutdown(context.Background()) }()

	policy, err := bideotel.Instrument(nil, bideotel.WithTracerProvider(tracers))
	if err != nil {
		log.Panic(err)
	}
	client := &http.Client{Transport: &bidehttp.Transport{
		Policy: policy,
		Base:   otelhttp.NewTransport(bideotel.Annotate(http.DefaultTransport)),
	}}

	resp, err := client.Get(server.URL)
	if err != nil {
		log.Panic(err)
	}
	resp.Body.Close()

	for _, span := range exporter.GetSpans() {
		fmt.Println(span.Name)
		for _, attr := range span.Attributes {
			if attr.Key == "bide.attempts" || attr.Key == "http.request.resend_count" {
				fmt.Println(" ", attr.Key, attr.Value.AsInt64())
			}
		}
	}
	// Output:
	// HTTP GET
	// bide.call
	//   bide.attempts 2
	// HTTP GET
	//   http.request.resend_count 1
}

func ExampleObserveGate() {
	g := new(gate.Gate)
	client := &http.Client{Transport: &bidehttp.Transport{Gate: g}}
	observing, err := bideotel.ObserveGate(g)
	if err != nil {
		log.Panic(err)
	}
	defer func() { _ = observing.Unregister() }()
	client.CloseIdleConnections()
	// Output:
}
