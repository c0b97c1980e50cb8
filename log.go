package bide

import (
	"context"
	"log/slog"
)

// Logger logs each [Event]. Giving up, a panicking hint function and a lost store are at Warn.
// Waits, time in a queue, failovers, a disproved limit and a restored store are at Info, and
// the rest at Debug. A nil logger logs nothing.
func Logger(logger *slog.Logger) Option {
	if logger == nil {
		return Option{}
	}
	return OnEvent(func(ctx context.Context, e Event) {
		if level := e.level(); logger.Enabled(ctx, level) {
			logger.LogAttrs(ctx, level, "bide: "+string(e.Kind), e.attrs()...)
		}
	})
}

func (e *Event) level() slog.Level {
	switch e.Kind {
	case EventAttempt:
		if e.Wait > 0 {
			return slog.LevelInfo
		}
	case EventWait, EventFailover, EventDisproved, EventStoreRestored:
		return slog.LevelInfo
	case EventHintPanic, EventStoreLost:
		return slog.LevelWarn
	case EventEnd:
		if e.Reason != "" && e.Reason != NotRetryable && e.Reason != Cancelled {
			return slog.LevelWarn
		}
	}
	return slog.LevelDebug
}

func (e *Event) attrs() []slog.Attr {
	var attrs []slog.Attr
	add := func(set bool, attr slog.Attr) {
		if set {
			attrs = append(attrs, attr)
		}
	}
	add(e.Target != "", slog.String("target", e.Target))
	add(e.Model != "", slog.String("model", e.Model))
	add(true, slog.Int("attempt", e.Attempt))
	add(e.Status != 0, slog.Int("status", e.Status))
	if e.Err != nil {
		// Only the message is redacted. Given the value, a handler may print its fields.
		attrs = append(attrs, slog.String("error", e.Err.Error()))
	}
	add(e.Kind == EventWait, slog.Duration("wait", e.Wait))
	add(e.Kind == EventWait, slog.String("cause", string(e.Cause)))
	add(e.Kind == EventAttempt && e.Wait > 0, slog.Duration("queued", e.Wait))
	add(e.Limit.Kind != "", slog.String("limit", e.Limit.Kind))
	add(e.Limit.Quota != "", slog.String("quota", e.Limit.Quota))
	add(e.Limit.Kind != "", slog.Bool("proven", e.Limit.Proven))
	add(e.Ahead > 0, slog.Int("ahead", e.Ahead))
	add(e.Reason != "", slog.String("reason", string(e.Reason)))
	add(e.Kind == EventEnd, slog.Duration("waited", e.Waited))
	add(e.Kind == EventEnd && !e.RetryAt.IsZero(), slog.Time("retry_at", e.RetryAt))
	return attrs
}
