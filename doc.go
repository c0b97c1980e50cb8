// Package bide retries failed work. It waits as long as the server asks, and
// says why it stopped.
//
//	err := bide.Do(ctx, nil, func(ctx context.Context) error {
//		return db.PingContext(ctx)
//	})
//
// [Do] and [DoValue] retry a function under a [Policy]. The nil policy makes three
// attempts, about 200 and 400 ms apart; [NewPolicy] makes others. The function steers
// the loop through the error that it returns: [Permanent] stops it, [RetryAfter] passes
// on a hint, which is how long a server asks to wait, and [NotReady] polls. A call that
// gives up returns an [*Error], which has the [Reason].
//
// A [Retrier] does more: it judges results, hedges slow attempts, runs in the
// background, and makes callers wait together at a [gate.Gate].
//
// For HTTP, use package [github.com/bide-go/bide/bidehttp], which runs on the
// same loop and knows which requests are safe to send again.
//
// # Finding an option
//
//   - How often to try: [MaxFailures], [MaxAttempts], [Forever], [RetryIf].
//   - How long to back off: [InitialDelay], [MaxDelay], [Multiplier], [Jitter], [HealthyAfter].
//   - How long a call may take: [TotalTimeout], [AttemptTimeout], [MaxWait], [CapHints].
//   - Slow attempts: [Hedge], [HedgeAtPercentile].
//   - Seeing what happens: [Logger], [OnEvent], [CallContext].
//   - Settings from a file: [Config].
//
// # Errors that steer
//
// An error of your own steers the loop if it, or an error that it wraps, has
// any of these methods:
//
//	Retryable() bool                    // false ends the call
//	RetryAfter() (time.Duration, bool)  // the server's hint, if it gave one
//	Throttled() bool                    // tells a gate that we went too fast
//
// Without a Throttled method, an error is a throttle if it has a hint. Of several
// hints the longest counts, and of several other answers the outermost.
package bide
