package main

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	azruntime "github.com/Azure/azure-sdk-for-go/sdk/azcore/runtime"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/streaming"
	"github.com/failsafe-go/failsafe-go"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"

	"github.com/bide-go/bide"
	"github.com/bide-go/bide/bidehttp"
	"github.com/bide-go/bide/gate"
)

// The libraries at their defaults.
var (
	plainBide      = contender{"bide", viaBide(nil)}
	plainRetryable = contender{"go-retryablehttp", viaRetryable(0)}
	plainFailsafe  = contender{"failsafe-go", viaFailsafe(func() policies { return policies{failsafehttp.NewRetryPolicyBuilder().Build()} })}
)

// manyAttempts is what the peers get against a limit, since at their defaults they lose most of a burst.
const manyAttempts = 20

func viaBide(p *bide.Policy, options ...gate.Option) connector {
	return func(base http.RoundTripper) client {
		return viaStandard(&bidehttp.Transport{Base: base, Policy: p, Gate: must(gate.New(options...))})
	}
}

// newRetryable takes 0 attempts for the default. It turns off the log, which would
// write a line for every call.
func newRetryable(base http.RoundTripper, attempts int) *retryablehttp.Client {
	c := retryablehttp.NewClient()
	c.HTTPClient.Transport, c.Logger = base, nil
	if attempts > 0 {
		c.RetryMax = attempts - 1
	}
	return c
}

// viaRetryable uses the library's own request type, its cheapest way in.
func viaRetryable(attempts int) connector {
	return func(base http.RoundTripper) client {
		c := newRetryable(base, attempts)
		return func(ctx context.Context, r *request) (*http.Response, error) {
			var body any = r.stream
			if r.body != nil {
				body = r.body
			}
			req := must(retryablehttp.NewRequestWithContext(ctx, r.method, r.url, body))
			maps.Copy(req.Header, r.header)
			return c.Do(req)
		}
	}
}

// policies are failsafe-go's, from the outermost. They may have state, so each client makes its own.
type policies = []failsafe.Policy[*http.Response]

func viaFailsafe(build func() policies) connector {
	return func(base http.RoundTripper) client {
		return viaStandard(failsafehttp.NewRoundTripper(base, build()...))
	}
}

func failsafeRetries(attempts int, firstDelay, maxDelay time.Duration) retrypolicy.Builder[*http.Response] {
	const jitter = 0.25 // either way
	return failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(attempts).WithBackoff(firstDelay, maxDelay).WithJitterFactor(jitter)
}

// manyFailsafeRetries has go-retryablehttp's default backoff.
func manyFailsafeRetries() failsafe.Policy[*http.Response] {
	return failsafeRetries(manyAttempts, time.Second, 30*time.Second).Build()
}

// viaAzcore, if lean, turns off the work that the other libraries do not do: the
// User-Agent, and reading each response into memory.
func viaAzcore(lean bool) connector {
	return func(base http.RoundTripper) client {
		options := policy.ClientOptions{Transport: &http.Client{Transport: base}, Telemetry: policy.TelemetryOptions{Disabled: lean}}
		pipeline := azruntime.NewPipeline("bench", "v0.0.0", azruntime.PipelineOptions{}, &options)
		return func(ctx context.Context, r *request) (*http.Response, error) {
			req := azcoreRequest(ctx, r)
			if lean {
				azruntime.SkipBodyDownload(req)
			}
			return pipeline.Do(req)
		}
	}
}

func azcoreRequest(ctx context.Context, r *request) *policy.Request {
	if r.stream != nil { // SetBody takes only what can seek
		return must(azruntime.NewRequestFromRequest(r.standard(ctx)))
	}
	req := must(azruntime.NewRequest(ctx, r.method, r.url))
	maps.Copy(req.Raw().Header, r.header)
	if r.body != nil {
		return must(req, req.SetBody(streaming.NopCloser(bytes.NewReader(r.body)), ""))
	}
	return req
}
