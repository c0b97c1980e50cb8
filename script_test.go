package bide_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/bide-go/bide"
)

var errDown = errors.New("down")

func asksFor(d time.Duration) error { return bide.RetryAfter(errDown, d) }

// A script is an operation that returns its errors in turn, and then repeats the
// last. Its result is the number of the attempt.
type script struct {
	errs  []error
	began []time.Time
}

func newScript(errs ...error) *script { return &script{errs: errs} }

func (s *script) op(context.Context) (int, error) {
	s.began = append(s.began, time.Now())
	n := len(s.began)
	return n, s.errs[min(n, len(s.errs))-1]
}

func (s *script) gaps() []time.Duration {
	var gaps []time.Duration
	for i := 1; i < len(s.began); i++ {
		gaps = append(gaps, s.began[i].Sub(s.began[i-1]))
	}
	return gaps
}

// A form is one way to run a Retrier.
type form func(*bide.Retrier[int], context.Context, func(context.Context) (int, error)) (int, error)

// inBothForms runs test in virtual time, for the blocking and the asynchronous form.
func inBothForms(t *testing.T, name string, test func(*testing.T, form)) {
	for formName, run := range map[string]form{
		"blocking": (*bide.Retrier[int]).Do,
		"asynchronous": func(r *bide.Retrier[int], ctx context.Context, op func(context.Context) (int, error)) (int, error) {
			return r.Go(ctx, op).Wait()
		},
	} {
		t.Run(name+"/"+formName, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) { test(t, run) })
		})
	}
}

// exactPolicy has no jitter, unless the options give it some.
func exactPolicy(t *testing.T, options ...bide.Option) *bide.Policy {
	t.Helper()
	policy, err := bide.NewPolicy(append([]bide.Option{bide.Jitter(0)}, options...)...)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func endingOf(t *testing.T, err error) *bide.Error {
	t.Helper()
	e, ok := errors.AsType[*bide.Error](err)
	if !ok {
		t.Fatalf("got %v, want a *bide.Error", err)
	}
	return e
}

func millis(counts ...time.Duration) []time.Duration {
	for i := range counts {
		counts[i] *= time.Millisecond
	}
	return counts
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}

func expectAll[T comparable](t *testing.T, what string, got, want []T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %v\nwant %v", what, got, want)
	}
}
