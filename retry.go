package bide

import (
	"context"
	"reflect"
	"time"

	"github.com/bide-go/bide/gate"
	"github.com/bide-go/bide/internal/callstart"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/loop"
	"github.com/bide-go/bide/internal/opaque"
)

// Do calls op until it returns nil or policy says to stop; a nil policy has
// the defaults. Every error is retried unless it says otherwise or ctx has
// ended. The error returned is nil or an [*Error].
//
// It runs op on the caller's goroutine, unless the policy has a [Hedge].
func Do(ctx context.Context, policy *Policy, op func(context.Context) error) error {
	r := Retrier[struct{}]{Policy: policy}
	fork := func(bool) loop.Runner { return &runner[struct{}]{retrier: r, op: withoutResult(op)} }
	_, err := r.do(ctx, withoutResult(op), fork)
	return err
}

func withoutResult(op func(context.Context) error) func(context.Context) (struct{}, error) {
	return func(ctx context.Context) (struct{}, error) { return struct{}{}, op(ctx) }
}

// DoValue is [Do] for an operation with a result.
func DoValue[T any](ctx context.Context, policy *Policy, op func(context.Context) (T, error)) (T, error) {
	return (&Retrier[T]{Policy: policy}).Do(ctx, op)
}

// A Retrier retries operations with a result of type T. The zero Retrier
// behaves as [DoValue] does. It is safe for concurrent
// use if its functions are, and its fields must not change while it is in use.
type Retrier[T any] struct {
	// Policy is nil for the defaults.
	Policy *Policy

	// RetryIf says whether an outcome is worth another attempt. If nil, errors
	// are retried as by [Do], and results are not. It overrules an error's Retryable
	// method, but not [Permanent], [NotReady] or an inner loop that gave up (but see [Forever]).
	RetryIf func(result T, err error) bool

	// Hint reads how long the server asked to wait, from an outcome that is to
	// be retried. If it is nil, finds no hint or panics, the error's own hint
	// counts, or else the backoff.
	Hint func(result T, err error) (time.Duration, bool)

	// Release frees a result that is discarded for a retry, before the wait, or
	// that lost to its hedge, perhaps after the call has returned.
	// It is not given the zero value that comes with an error. It may be nil.
	Release func(result T)

	// Gate, if not nil, makes the callers that share it and a Key wait
	// together. An outcome with a hint counts as a throttle.
	Gate *gate.Gate

	// Key names the limit that calls count against. It shows in events and
	// snapshots, so it should hold no secret. [WithGateKey] overrides it for one call.
	Key string
}

// Do calls op until an outcome is final or the policy says to stop. It returns
// the last attempt's result, unless that was already discarded for a retry;
// the caller owns it, even when it comes with an [*Error].
//
// If the policy has a timeout or hedges, the context given to op ends when op returns.
func (r *Retrier[T]) Do(ctx context.Context, op func(context.Context) (T, error)) (T, error) {
	return r.do(ctx, op, func(bool) loop.Runner { return &runner[T]{retrier: *r, op: op} })
}

// do does not keep op, so that a call which is not hedged allocates nothing.
func (r *Retrier[T]) do(ctx context.Context, op func(context.Context) (T, error), fork func(bool) loop.Runner) (T, error) {
	var (
		last outcome[T]
		call loop.Call
	)
	call.Rules, call.Gate, call.Target = r.Policy.rules(), opaque.Open(r.Gate), r.Key
	if key, ok := callstart.GateKey(ctx); ok && r.Gate != nil {
		call.Target = key
	}
	call.Request.Key.Name = call.Target
	call.Run(ctx, &loop.Front{
		Attempt: func(ctx context.Context, a loop.Attempt) { last = r.attempt(ctx, op, a, &call.Verdict) },
		Discard: func(time.Duration) error {
			r.release(last)
			last = outcome[T]{}
			return nil
		},
		Fork: fork,
		Keep: func(winner loop.Runner, cancel context.CancelFunc) {
			last = winner.(*runner[T]).outcome //nolint:forcetypeassert // It came from fork.
			cancel()
		},
	})
	return last.result, newError(&call.End)
}

// An outcome is what an attempt returned. The zero outcome is that of none.
type outcome[T any] struct {
	result    T
	succeeded bool
}

func (r *Retrier[T]) attempt(ctx context.Context, op func(context.Context) (T, error), a loop.Attempt, v *loop.Verdict) outcome[T] {
	if a.Timeout > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, a.Timeout)
		defer cancel()
	}
	if AttemptNumber(ctx) != a.Number {
		ctx = context.WithValue(ctx, attemptKey{}, a.Number)
	}
	result, err := op(ctx)
	v.Outcome = limit.Succeeded
	if err != nil || r.RetryIf != nil {
		r.judge(result, err, v)
	}
	return outcome[T]{result, err == nil}
}

func (r *Retrier[T]) release(o outcome[T]) {
	if r.Release != nil && (o.succeeded || !isZero(o.result)) {
		r.Release(o.result)
	}
}

// Go is [Retrier.Do] on a goroutine of its own. Cancelling the future ends the
// running attempt's context, and stops further attempts. The context given to
// op ends when the call does.
func (r *Retrier[T]) Go(ctx context.Context, op func(context.Context) (T, error)) *Future[T] {
	return Go(ctx, func(ctx context.Context) (T, error) { return r.Do(ctx, op) })
}

func (r *Retrier[T]) judge(result T, err error, v *loop.Verdict) {
	if err != nil {
		*v = verdictOn(err, r.Policy.rules())
	}
	if v.Stop != "" {
		return
	}
	if r.RetryIf != nil && !v.Pending {
		v.Retry = r.RetryIf(result, err)
	}
	switch {
	case !v.Retry && err != nil:
		v.Stop = loop.NotRetryable
	case v.Retry && r.Hint != nil:
		hinted := v.SetHint(func() (time.Duration, bool) { return r.Hint(result, err) })
		if hinted && !v.Pending {
			v.Outcome = limit.Throttled
		}
	}
}

func isZero[T any](v T) bool { return reflect.ValueOf(&v).Elem().IsZero() }
