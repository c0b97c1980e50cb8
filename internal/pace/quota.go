package pace

import (
	"cmp"
	"math"
	"time"
)

const (
	// Rounding is how much too long a reset or hint in whole seconds may be.
	Rounding = time.Second

	// shortPeriod is where a second lost to rounding costs more than one refusal
	// spent on finding out whether it can be saved.
	shortPeriod = 6 * time.Second
)

// A quota is what a lane believes of the server's allowance.
type quota struct {
	// Known is set while admitted sends bring readings. A server that states its
	// quota only when it refuses has given a hint, and no more.
	Known     bool `json:"known,omitempty"`
	Remaining int  `json:"remaining,omitempty"`
	ResetAt   Time `json:"reset_at,omitempty"`
	// ReadAt is when the last reading came that replaced the others.
	ReadAt Time `json:"read_at,omitempty"`

	// Slow counts the sends since SlowFrom that are out of risk but unanswered.
	// Like those at risk, they may not be counted in Remaining.
	Slow     int  `json:"slow,omitempty"`
	SlowFrom Time `json:"slow_from,omitempty"`

	// Taken counts the admitted readings, and Most is the most that one had left.
	Taken int `json:"taken,omitempty"`
	Most  int `json:"most,omitempty"`

	// Limit comes in each Period, at best.
	Limit  int           `json:"limit,omitempty"`
	Period time.Duration `json:"period,omitempty"`

	// Refused is set once it has refused us. Early is set while ResetAt is a guess at the time before rounding, and Punctual
	// once such a guess has been refused.
	Refused  bool `json:"refused,omitempty"`
	Early    bool `json:"early,omitempty"`
	Punctual bool `json:"punctual,omitempty"`
}

func (r *Reading) lane() LaneID {
	if r.Name != "" {
		return LaneID(hash(r.Name)) | 1<<32
	}
	return LaneID(uint32(cmp.Or(r.NameLimit, r.Limit))) | 2<<32
}

// anonymous reports whether r has neither a name nor a size, as in Okta's refusals
// for concurrency.
func (r *Reading) anonymous() bool { return r.Name == "" && r.NameLimit == 0 && r.Limit == 0 }

func (r *Reading) rounding() time.Duration {
	if r.Coarse {
		return 2 * Rounding
	}
	return Rounding
}

// describe notes the size of the allowance.
func (q *quota) describe(r *Reading) {
	if q.Limit != r.Limit {
		q.Limit, q.Period = r.Limit, 0 // the old period was another quota's
	}
	if q.Period = max(q.Period, r.Reset-r.rounding()); r.Window > 0 {
		q.Period = r.Window
	}
}

// read takes in a reading of a send that left at sent, and was judged by judged.
// One that overlapped the last reading may be older, so it can only lower it.
func (q *quota) read(now, sent, judged Time, r Reading) {
	replaces := !q.Known || sent > q.ReadAt
	if !replaces && r.Remaining > q.Remaining {
		return
	}
	resetAt := judged + r.Reset
	switch {
	case !replaces && resetAt <= q.ResetAt-r.rounding() && sent < q.ReadAt-r.Reset:
		return // from the period before
	case r.Coarse && !q.Punctual && r.Remaining == r.Limit-1 && r.Reset > Rounding && r.Reset <= shortPeriod:
		// If the period began with this send, the two roundings add up to a second.
		q.ResetAt, q.Early = resetAt-Rounding, true
	case q.smallBucket(r):
		q.ResetAt, q.Early = judged+min(max(r.Window, Rounding)/time.Duration(r.Limit), r.Reset), true
	case q.Known && q.ResetAt > now && r.Reset > Rounding && (resetAt-q.ResetAt).Abs() < r.rounding():
		q.ResetAt = min(q.ResetAt, resetAt) // the same reset, less rounded
	default:
		q.ResetAt, q.Early = resetAt, false
	}
	q.Known, q.Remaining = true, r.Remaining
	if replaces {
		q.ReadAt = now
	}
}

// smallBucket reports whether r looks like a token bucket that holds less than a
// second's worth, and so would overflow while we waited out its rounded reset.
func (q *quota) smallBucket(r Reading) bool {
	return q.Refused && !q.Punctual && q.Taken > q.Most+1 && q.Most+1 < r.Limit &&
		r.Reset <= Rounding && q.Period <= r.Window
}

// room is what is left once the sends in flight are counted.
func (q *quota) room(atRisk int) int { return q.Remaining - q.Slow - atRisk }

// spent reports whether the sends in flight have claimed all that is left.
func (q *quota) spent(atRisk int) bool { return q.Known && q.room(atRisk) <= 0 }

// burst is the most that may be at risk at once. A quota that refused us after we
// had taken only part of it has other takers, who also wait for its reset.
func (q *quota) burst() int {
	switch {
	case !q.Refused || !q.Known:
		return math.MaxInt
	case q.Taken == 1:
		return max(q.Limit/4, 1) // it was spent before we came, so we know nothing
	}
	return q.Taken
}

// turn is the soonest that the quota has room after so many other sends.
func (q *quota) turn(now Time, ahead int) Time {
	over := ahead - q.Remaining
	if over < 0 || q.ResetAt <= now && q.Limit == 0 {
		return now
	}
	at := max(now, q.ResetAt)
	if q.Limit > 0 {
		at += scale(q.Period, float64(over/q.Limit))
	}
	return at
}
