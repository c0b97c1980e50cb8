package loop

import (
	"context"
	"errors"
	"log/slog"
	"runtime"
	"runtime/debug"
	"time"

	"github.com/bide-go/bide/internal/admit"
	"github.com/bide-go/bide/internal/limit"
	"github.com/bide-go/bide/internal/redact"
)

// ErrLost is the cause with which a hedged attempt's context ends.
var ErrLost = errors.New("cancelled, as another attempt had answered")

// An attempt that has been silent for hungAfter is hedged outside the ration.
const hungAfter = 10 * time.Second

// A Hedge says when a second attempt starts beside one that has not answered.
type Hedge struct {
	After      time.Duration
	Percentile float64 // of the key's recent answers, in place of After; 0 for none

	// Ungated serves the calls that have no gate, and so no key.
	Ungated limit.Hedging
}

// A Runner is an attempt that keeps its result to itself, so that it can run beside another.
type Runner interface {
	Run(ctx context.Context, a Attempt, v *Verdict)
	// Drop lets go of the result.
	Drop()
}

// A leg is a runner on its goroutine.
type leg struct {
	runner Runner
	permit *admit.Permit
	target int
	cancel context.CancelFunc
	done   chan struct{}

	verdict  Verdict
	returned bool
	panicked any
	stack    []byte // of the panic
}

func startLeg(ctx context.Context, r Runner, a Attempt, permit *admit.Permit) *leg {
	l := &leg{runner: r, permit: permit, target: a.Target, done: make(chan struct{})}
	ctx, cancel := context.WithCancelCause(ctx)
	l.cancel = func() { cancel(ErrLost) }
	go func() {
		defer close(l.done)
		defer func() {
			l.panicked = recover()
			if l.panicked != nil {
				l.stack = debug.Stack()
			}
		}()
		r.Run(ctx, a, &l.verdict)
		l.returned = true
	}()
	return l
}

// rethrow does on this goroutine what the attempt did on its own, if it did not return.
func (l *leg) rethrow() {
	switch {
	case l.panicked != nil:
		panic(l.panicked)
	case !l.returned:
		runtime.Goexit()
	}
}

// abandon cancels l, and cleans up after it without keeping the call waiting. No caller is
// left to recover its panic, so that is logged, as net/http does with a handler's.
func (l *leg) abandon() {
	l.cancel()
	go func() {
		<-l.done
		if l.panicked != nil {
			slog.Error("bide: an attempt panicked after its call had ended", "panic", l.panicked, "stack", string(l.stack))
		}
		l.runner.Drop()
		if l.permit != nil {
			l.permit.Release()
		}
	}()
}

// good reports whether l has an answer that its rival would not better.
func (l *leg) good() bool {
	return l.verdict.Pending || l.verdict.outcome() == limit.Succeeded && !l.verdict.Contested
}

// race makes an attempt and, if it is slow, a hedge. It leaves the first good answer, or
// else the last, as the call's. It reports false if the attempt cannot be hedged.
func (c *Call) race(ctx context.Context, f *Front) bool {
	if c.Rules.Hedge == nil || f.Fork == nil {
		return false
	}
	first := f.Fork(false)
	if first == nil {
		return false
	}
	hedging, delay, hedged := &c.Rules.Hedge.Ungated, c.Rules.Hedge.After, true
	if c.permit != nil {
		hedging = c.permit.Hedging()
	}
	if p := c.Rules.Hedge.Percentile; p > 0 {
		delay, hedged = hedging.Percentile(p)
	}
	ration := hedging
	if c.Pool != nil {
		ration = c.Pool.Hedges
	}
	if c.End.Attempts == 0 {
		ration.Earn()
	}

	// Whatever is still here at the end has lost, or a panic is under way.
	var legs [2]*leg
	defer func() {
		for _, l := range legs {
			if l != nil {
				l.abandon()
			}
		}
	}()
	a, began := c.next(ctx), time.Now()
	legs[0], c.permit = startLeg(ctx, first, a, c.permit), nil
	// An answer that comes just on time is not late.
	timer := time.NewTimer(delay + 1)
	defer timer.Stop()
	var hintEnd time.Time
	for {
		var done [2]chan struct{}
		for i, l := range legs {
			if l != nil {
				done[i] = l.done
			}
		}
		i := 0
		select {
		case <-done[0]:
		case <-done[1]:
			i = 1
		case <-timer.C:
			if hedged {
				legs[1] = c.hedge(ctx, f, ration, time.Since(began) >= hungAfter)
			}
			if hedged && legs[1] == nil {
				timer.Reset(hungAfter)
			}
			continue
		}

		l := legs[i]
		legs[i], c.permit, c.Verdict = nil, l.permit, l.verdict
		c.aim(l.target)
		if c.Pool != nil {
			c.End.Target = c.Target
		}
		if !l.returned {
			l.cancel()
			l.runner.Drop()
			l.rethrow()
		}
		good := l.good()
		if good {
			hedging.Note(time.Since(began))
			if overtaken := legs[0]; overtaken != nil && overtaken.target != l.target {
				c.Pool.Targets[overtaken.target].miss()
			}
		} else if c.Pool == nil || c.Pool.Sticky { // or the rival was another target's
			c.Verdict.Hint = max(c.Verdict.Hint, time.Until(hintEnd))
		}
		if good || legs[1-i] == nil {
			f.Keep(l.runner, l.cancel)
			return true
		}
		hintEnd = time.Now().Add(c.Verdict.Hint)
		c.forfeit(ctx, l)
	}
}

// hedge starts a second attempt, if there is room to spare for one; nil if not.
func (c *Call) hedge(ctx context.Context, f *Front, ration *limit.Hedging, hung bool) *leg {
	lastAttempt := c.Rules.MaxAttempts > 0 && c.End.Attempts >= c.Rules.MaxAttempts
	if lastAttempt || c.left(ctx) != nil || c.toDeadline(ctx) <= 0 {
		return nil
	}
	paid := ration.Spend()
	if !paid && !hung {
		return nil
	}
	runner := f.Fork(true)
	if runner == nil || !c.enterForHedge(ctx) {
		if paid {
			ration.Refund()
		}
		if runner != nil {
			runner.Drop()
		}
		return nil
	}
	c.End.Hedges++
	c.emit(ctx, Event{Kind: KindHedge})
	l := startLeg(ctx, runner, c.next(ctx), c.permit)
	c.permit = nil
	return l
}

// forfeit takes in the failure of a leg whose rival still runs.
func (c *Call) forfeit(ctx context.Context, l *leg) {
	v := &c.Verdict
	c.listen(ctx, v)
	answer := c.answer(ctx, v)
	if v.Err != nil {
		c.End.remember(redact.Error(v.Err))
	}
	if answer.Outcome == limit.Failed {
		c.counted++
	}
	c.note(v, answer.Outcome)
	if c.Pool != nil {
		c.Pool.rest(c.Rules.Wait(1, v.Hint, c.Rules.random()))
	}
	if c.permit != nil {
		c.permit.Finish(&answer)
		c.permit = nil
	}
	l.runner.Drop()
	l.cancel()
}
