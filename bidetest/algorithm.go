package bidetest

import (
	"time"

	"golang.org/x/time/rate"
)

// An Algorithm is the way a [Limiter] counts requests. Refused requests never
// count. It is a plain value, safe for concurrent use.
type Algorithm int

const (
	// FixedWindow accepts Limit requests in each Window. The windows follow one
	// another from the first request.
	FixedWindow Algorithm = iota
	// SlidingWindow accepts Limit requests in any span of one Window.
	SlidingWindow
	// TokenBucket starts with Burst tokens, and gains Limit in each Window.
	TokenBucket
)

// A decision is an algorithm's answer to one request.
type decision struct {
	accepted  bool
	remaining int
	reset     time.Duration // until remaining next grows
}

// A counter decides on requests, which it must be given in order of time.
type counter func(now time.Time) decision

func fixedWindow(limit int, window time.Duration) counter {
	var start time.Time
	used := 0
	return func(now time.Time) decision {
		if start.IsZero() {
			start = now
		}
		if elapsed := now.Sub(start); elapsed >= window {
			start, used = start.Add(elapsed.Truncate(window)), 0
		}
		accepted := used < limit
		if accepted {
			used++
		}
		return decision{accepted, limit - used, window - now.Sub(start)}
	}
}

func slidingWindow(limit int, window time.Duration) counter {
	var times []time.Time
	return func(now time.Time) decision {
		for len(times) > 0 && now.Sub(times[0]) >= window {
			times = times[1:]
		}
		accepted := len(times) < limit
		if accepted {
			times = append(times, now)
		}
		return decision{accepted, limit - len(times), window - now.Sub(times[0])}
	}
}

func tokenBucket(limit int, window time.Duration, burst int) counter {
	bucket := rate.NewLimiter(rate.Limit(float64(limit)/window.Seconds()), burst)
	nanosPerToken := float64(window) / float64(limit)
	return func(now time.Time) decision {
		accepted := bucket.AllowN(now, 1)
		tokens := bucket.TokensAt(now)
		// The bucket grants a token that is under a nanosecond away.
		remaining := int(tokens + 1/nanosPerToken)
		return decision{accepted, remaining, time.Duration((float64(remaining+1) - tokens) * nanosPerToken)}
	}
}
