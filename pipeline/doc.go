// Package pipeline builds an [http.RoundTripper] from steps, for authors of API
// clients. There are two styles.
//
// In a stage-based pipeline ([NewStaged]), each step wraps the rest:
//
//	PerCall → Retry → Auth → PerAttempt → Logging → base
//
// In a recovery-aware one ([NewRecovering]), steps run one after another:
//
//	OnRequest → Auth → base → OnResponse → Recover and Retry
//
// [Retry], [Bearer], [IdempotencyKey] and [CheckStatus] work in both. Neither
// style has a loop, a timer or a default of its own: the retry step is a
// [bidehttp.Transport].
//
// # Ownership
//
// A step is given its own copy of the request, which it may change. If it
// replaces the Body, it closes or wraps the old one, and sets GetBody and
// ContentLength to match. If it returns without sending, the pipeline closes the
// Body.
//
// A response that reaches a step is closed exactly once, whether or not the step
// closes it: at once if the step fails or panics, or else with the response that
// the step returns in its place.
//
// Steps must be safe for concurrent use.
package pipeline
