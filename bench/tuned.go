package main

import (
	"net/http"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/cenkalti/backoff/v5"
	"github.com/failsafe-go/failsafe-go/failsafehttp"
	"github.com/failsafe-go/failsafe-go/retrypolicy"
	"github.com/hashicorp/go-retryablehttp"
	"github.com/sethvargo/go-retry"

	"github.com/bide-go/bide"
)

// A tuning is one set of settings, given to every library in its own terms.
type tuning struct {
	name        string
	attempts    int
	first, most time.Duration // the backoff's start and cap
}

// spread is how far jitter moves a backoff either way, where that can be set.
const spread = 0.25

func (t tuning) contenders() []contender {
	return []contender{
		{entry{libBide, t.name}, viaBide(must(bide.NewPolicy(
			bide.MaxAttempts(t.attempts), bide.InitialDelay(t.first), bide.MaxDelay(t.most), bide.Jitter(2*spread))))},
		{entry{libRetryable, t.name}, viaRetryable(t.retryable)},
		{entry{libFailsafe, t.name}, viaFailsafe(func() failsafePolicies { return failsafePolicies{t.failsafe().Build()} })},
		{entry{libAzcore, t.name}, viaAzcore(policy.RetryOptions{
			MaxRetries: int32(t.attempts - 1), RetryDelay: t.first, MaxRetryDelay: t.most})},
		{entry{libCenkalti, t.name}, viaCenkalti(t.cenkalti)},
		{entry{libSethvargo, t.name}, viaSethvargo(t.sethvargo)},
	}
}

// retryable takes the one backoff of go-retryablehttp that has both jitter and
// Retry-After. It is linear: the two waits bound its step, and it has no cap.
func (t tuning) retryable(c *retryablehttp.Client) {
	c.RetryMax, c.Backoff = t.attempts-1, retryablehttp.RateLimitLinearJitterBackoff
	c.RetryWaitMin = time.Duration(float64(t.first) * (1 - spread))
	c.RetryWaitMax = time.Duration(float64(t.first) * (1 + spread))
}

func (t tuning) failsafe() retrypolicy.Builder[*http.Response] {
	return failsafehttp.NewRetryPolicyBuilder().WithMaxAttempts(t.attempts).WithBackoff(t.first, t.most).WithJitterFactor(spread)
}

func (t tuning) cenkalti() []backoff.RetryOption {
	return []backoff.RetryOption{
		backoff.WithMaxTries(uint(t.attempts)),
		backoff.WithBackOff(&backoff.ExponentialBackOff{
			InitialInterval: t.first, MaxInterval: t.most, Multiplier: 2, RandomizationFactor: spread}),
	}
}

func (t tuning) sethvargo() retry.Backoff {
	capped := retry.WithCappedDuration(t.most, retry.NewExponential(t.first))
	return retry.WithMaxRetries(uint64(t.attempts-1), retry.WithJitterPercent(100*spread, capped))
}
