// Package bide retries failed work. It waits as long as the server asks, and
// says why it stopped.
//
// [Do] and [DoValue] retry a function under a [Policy]; nil is the default
// policy. The function steers the loop through the error that it returns: see
// [Permanent] and [RetryAfter]. A [Retrier] adds what depends on the type of
// the result, an asynchronous form, and a gate that makes callers wait together.
//
// For HTTP, use package [github.com/bide-go/bide/bidehttp], which runs on the
// same loop and knows which requests are safe to send again.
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
