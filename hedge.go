package bide

import (
	"context"
	"time"

	"github.com/bide-go/bide/internal/loop"
)

// Hedge starts a second attempt when one has not answered after the given time; 0 is
// never. The first good answer wins. The other attempt is cancelled, and its result released.
//
// The operation of [Do], [DoValue] or a [Retrier] must then be safe to run twice at once.
// Over HTTP, only a request that is safe to resend is hedged. Over gRPC, only a unary
// call that is safe to resend is, and never a stream.
//
// A hedge never queues, and never goes to a server that is throttling. Past the first
// five, hedges stay under a tenth of a key's calls. Each counts against [MaxAttempts].
//
// An attempt's panic is raised in the caller or, if the call has ended, logged to
// [log/slog.Default].
func Hedge(after time.Duration) Option {
	return durationOption("Hedge", after, func(r *loop.Rules) {
		r.Hedge = nil
		if after > 0 {
			r.Hedge = &loop.Hedge{After: after}
		}
	})
}

// HedgeAtPercentile is [Hedge] with a delay that follows the key's last 400 answers: with
// 95, an attempt is hedged once it is slower than 95% of them. The first 20 calls are not
// hedged. The percentile is from 50 to under 100.
func HedgeAtPercentile(p float64) Option {
	if p >= 50 && p < 100 {
		return Option{set: func(r *loop.Rules) { r.Hedge = &loop.Hedge{Percentile: p} }}
	}
	return invalid("HedgeAtPercentile(%v): must be from 50 to under 100", p)
}

// A runner is one attempt of a hedged call.
type runner[T any] struct {
	retrier Retrier[T]
	op      func(context.Context) (T, error)
	outcome[T]
}

func (r *runner[T]) Run(ctx context.Context, a loop.Attempt, v *loop.Verdict) {
	r.outcome = r.retrier.attempt(ctx, r.op, a, v)
}

func (r *runner[T]) Drop() { r.retrier.release(r.outcome) }
