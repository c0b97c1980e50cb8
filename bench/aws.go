package main

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/ratelimit"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
)

// awsPoll is how often the first in line asks for a token. The SDK's own wait for one
// can round to zero, and would then spin for ever in virtual time.
const awsPoll = 4 * time.Millisecond

var errThrottled = errors.New("throttled")

// An awsAdaptive is the AWS SDK's adaptive retry mode as a transport, which retries
// a 429 as the SDK's middleware does.
type awsAdaptive struct {
	base  http.RoundTripper
	mode  *retry.AdaptiveMode
	first chan struct{} // held by the first in line
}

func newAWSAdaptive(base http.RoundTripper) *awsAdaptive {
	throttle := retry.IsErrorThrottleFunc(func(err error) aws.Ternary { return aws.BoolTernary(errors.Is(err, errThrottled)) })
	return &awsAdaptive{base, retry.NewAdaptiveMode(func(o *retry.AdaptiveModeOptions) {
		o.FailOnNoAttemptTokens, o.Throttles = true, []retry.IsErrorThrottle{throttle}
		// Its retry quota would end calls before their attempts are spent.
		o.StandardOptions = append(o.StandardOptions, func(o *retry.StandardOptions) { o.RateLimiter = ratelimit.None })
	}), make(chan struct{}, 1)}
}

func (a *awsAdaptive) RoundTrip(req *http.Request) (*http.Response, error) {
	ctx := req.Context()
	for attempt := 1; ; attempt++ {
		release, err := a.token(ctx)
		if err != nil {
			return nil, err
		}
		if req.GetBody != nil {
			req = req.Clone(ctx)
			req.Body = must(req.GetBody())
		}
		resp, err := a.base.RoundTrip(req)
		if err != nil || resp.StatusCode != http.StatusTooManyRequests {
			return resp, errors.Join(err, release(err))
		}
		resp.Body.Close()
		err = release(errThrottled)
		if err != nil || attempt == manyAttempts {
			return nil, errors.Join(errThrottled, err)
		}
		if err := sleep(ctx, must(a.mode.RetryDelay(attempt, errThrottled))); err != nil {
			return nil, err
		}
	}
}

func (a *awsAdaptive) token(ctx context.Context) (release func(error) error, _ error) {
	select {
	case a.first <- struct{}{}:
		defer func() { <-a.first }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	for {
		if release, err := a.mode.GetAttemptToken(ctx); err == nil {
			return release, nil
		}
		if err := sleep(ctx, awsPoll); err != nil {
			return nil, err
		}
	}
}
