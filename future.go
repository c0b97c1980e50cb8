package bide

import "context"

// A Future is a call that runs on a goroutine of its own. It is safe for
// concurrent use.
type Future[T any] struct {
	cancel context.CancelFunc
	done   chan struct{}
	result T
	err    error
}

// Go starts call and returns its future. It adds no retries of its own: give
// it a call that has them, or use [Retrier.Go]. The context given to call ends
// when call returns. A panic in call is not recovered, as in any goroutine.
func Go[T any](ctx context.Context, call func(context.Context) (T, error)) *Future[T] {
	ctx, cancel := context.WithCancel(ctx)
	f := &Future[T]{cancel: cancel, done: make(chan struct{})}
	go func() {
		defer close(f.done)
		defer cancel()
		f.result, f.err = call(ctx)
	}()
	return f
}

// Wait blocks until the call is over, and returns its outcome.
func (f *Future[T]) Wait() (T, error) {
	<-f.done
	return f.result, f.err
}

// Done is closed when the call is over.
func (f *Future[T]) Done() <-chan struct{} { return f.done }

// Cancel asks the call to end, and does not wait for it. The call may have
// succeeded already, so a result that needs freeing must still be waited for.
func (f *Future[T]) Cancel() { f.cancel() }
