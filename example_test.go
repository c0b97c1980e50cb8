package bide_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/bide-go/bide"
)

// flaky returns an operation that fails n times, and then succeeds.
func flaky(n int) func(context.Context) error {
	return func(context.Context) error {
		if n--; n >= 0 {
			return errors.New("connection refused")
		}
		return nil
	}
}

func ExampleDo() {
	ctx, connect := context.Background(), flaky(1)

	err := bide.Do(ctx, nil, connect) // nil is the default policy
	fmt.Println(err)
	// Output: <nil>
}

func ExampleDoValue() {
	connect := flaky(1)

	version, err := bide.DoValue(context.Background(), nil, func(ctx context.Context) (string, error) {
		if err := connect(ctx); err != nil {
			return "", err
		}
		return "17.2", nil
	})
	fmt.Println(version, err)
	// Output: 17.2 <nil>
}

func ExampleNewPolicy() {
	ctx, connect := context.Background(), flaky(9)

	policy, err := bide.NewPolicy(bide.MaxAttempts(5), bide.InitialDelay(time.Millisecond))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bide.Do(ctx, policy, connect))
	// Output: gave up after 5 attempts: attempts spent: connection refused
}

// An interactive call keeps a batch policy's settings, but will not be held.
func ExamplePolicy_With() {
	batch, err := bide.NewPolicy(bide.MaxAttempts(10), bide.MaxWait(time.Hour))
	if err != nil {
		log.Fatal(err)
	}
	interactive, err := batch.With(bide.MaxWait(2 * time.Second))
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(bide.Do(context.Background(), interactive, func(context.Context) error {
		return bide.RetryAfter(errors.New("slow down"), time.Minute)
	}))
	// Output: gave up after 1 attempt: server asked for 1m0s, over MaxWait 2s: slow down
}

func ExamplePermanent() {
	ctx := context.Background()
	errBadPassword := errors.New("bad password")
	login := func(context.Context) error { return errBadPassword }

	err := bide.Do(ctx, nil, func(ctx context.Context) error {
		err := login(ctx)
		if errors.Is(err, errBadPassword) {
			return bide.Permanent(err)
		}
		return err
	})
	fmt.Println(err)
	// Output: gave up after 1 attempt: not retryable: bad password
}

func ExampleRetryAfter() {
	opens := time.Now().Add(300 * time.Millisecond)

	err := bide.Do(context.Background(), nil, func(context.Context) error {
		if wait := time.Until(opens); wait > 0 {
			return bide.RetryAfter(errors.New("slow down"), wait)
		}
		return nil
	})
	fmt.Println(err)
	// Output: <nil>
}

// A call that cannot wait ends at once, and says when to come back.
func ExampleError() {
	err := bide.Do(context.Background(), nil, func(context.Context) error {
		return bide.RetryAfter(errors.New("quota spent"), time.Hour)
	})

	if e, ok := errors.AsType[*bide.Error](err); ok && e.Reason == bide.WaitTooLong {
		fmt.Println("requeue the job in", time.Until(e.RetryAt).Round(time.Minute))
	}
	// Output: requeue the job in 1h0m0s
}

// Poll until a result is ready, as often as the server suggests.
func ExampleRetrier() {
	type job struct {
		Done      bool
		PollAfter time.Duration
	}
	ctx, polls := context.Background(), 0
	getJob := func(context.Context) (job, error) {
		polls++
		return job{Done: polls == 2, PollAfter: 250 * time.Millisecond}, nil
	}

	poller := bide.Retrier[job]{
		RetryIf: func(j job, err error) bool { return err != nil || !j.Done },
		Hint:    func(j job, _ error) (time.Duration, bool) { return j.PollAfter, j.PollAfter > 0 },
	}
	j, err := poller.Do(ctx, getJob)
	fmt.Println(j.Done, err)
	// Output: true <nil>
}

// Results that are discarded are released; the last one is the caller's.
func ExampleRetrier_release() {
	type snapshot struct {
		io.ReadCloser
		name  string
		stale bool
	}
	opened := 0
	open := func(context.Context) (*snapshot, error) {
		opened++
		return &snapshot{io.NopCloser(strings.NewReader("")), fmt.Sprint("replica ", opened), opened == 1}, nil
	}

	retrier := bide.Retrier[*snapshot]{
		RetryIf: func(s *snapshot, err error) bool { return err != nil || s.stale },
		Release: func(s *snapshot) {
			fmt.Println("released", s.name)
			s.Close()
		},
	}
	s, err := retrier.Do(context.Background(), open)
	if s != nil { // even with an error
		defer s.Close()
		fmt.Println("kept", s.name, err)
	}
	// Output:
	// released replica 1
	// kept replica 2 <nil>
}

func ExampleRetrier_Go() {
	ctx := context.Background()
	fetchPrice := func(context.Context) (int, error) { return 0, bide.RetryAfter(errors.New("busy"), time.Minute) }

	var retrier bide.Retrier[int]
	future := retrier.Go(ctx, fetchPrice)
	select {
	case <-future.Done():
	case <-time.After(10 * time.Millisecond):
		future.Cancel()
	}
	_, err := future.Wait()
	fmt.Println(errors.Is(err, context.Canceled))
	// Output: true
}

// A loop around a loop makes three attempts, not nine.
func Example_stacked() {
	ctx, attempts := context.Background(), 0
	policy, err := bide.NewPolicy(bide.InitialDelay(0))
	if err != nil {
		log.Fatal(err)
	}

	err = bide.Do(ctx, policy, func(ctx context.Context) error {
		return bide.Do(ctx, policy, func(context.Context) error {
			attempts++
			return errors.New("down")
		})
	})
	fmt.Println(attempts, "attempts")
	fmt.Println(err)
	// Output:
	// 3 attempts
	// gave up after 1 attempt: an inner retry loop gave up: gave up after 3 attempts: attempts spent: down
}

type apiError struct {
	code int
	wait time.Duration
}

func (e *apiError) Error() string                     { return fmt.Sprint("code ", e.code) }
func (e *apiError) Retryable() bool                   { return e.code == 429 || e.code >= 500 }
func (e *apiError) RetryAfter() (time.Duration, bool) { return e.wait, e.wait > 0 }

// An error type steers the loop without importing bide.
func Example_ownError() {
	for _, err := range []error{&apiError{code: 404}, &apiError{code: 429, wait: time.Hour}} {
		fmt.Println(bide.Do(context.Background(), nil, func(context.Context) error { return err }))
	}
	// Output:
	// gave up after 1 attempt: not retryable: code 404
	// gave up after 1 attempt: server asked for 1h0m0s, over MaxWait 5m0s: code 429
}

func ExampleOnEvent() {
	announce := bide.OnEvent(func(_ context.Context, e bide.Event) {
		if e.Kind == bide.EventWait {
			fmt.Printf("attempt %d: %v; waiting %v (%s)\n", e.Attempt, e.Err, e.Wait, e.Cause)
		}
	})
	policy, err := bide.NewPolicy(announce, bide.InitialDelay(time.Millisecond), bide.Jitter(0))
	if err != nil {
		log.Fatal(err)
	}

	fmt.Println(bide.Do(context.Background(), policy, flaky(2)))
	// Output:
	// attempt 1: connection refused; waiting 1ms (backoff)
	// attempt 2: connection refused; waiting 2ms (backoff)
	// <nil>
}

func ExampleLogger() {
	logger := slog.New(slog.NewTextHandler(os.Stdout, &slog.HandlerOptions{
		ReplaceAttr: func(_ []string, a slog.Attr) slog.Attr {
			if a.Key == slog.TimeKey {
				return slog.Attr{}
			}
			return a
		},
	}))

	policy, err := bide.NewPolicy(bide.Logger(logger), bide.Jitter(0))
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(bide.Do(context.Background(), policy, flaky(1)))
	// Output:
	// level=INFO msg="bide: wait" attempt=1 error="connection refused" wait=200ms cause=backoff
	// <nil>
}
