package pace

import "time"

const (
	// rounding is how much too long a reset in whole seconds may be.
	rounding = time.Second

	// shortPeriod is where a second lost to rounding costs more than one refusal
	// spent on finding out whether it can be saved.
	shortPeriod = 6 * time.Second
)

// A quota is what a lane believes of the server's allowance.
type quota struct {
	// Known is set while admitted sends bring readings. A server that states its
	// quota only when it refuses has given a hint, and no more.
	Known bool `json:"known,omitempty"`
	// Remaining does not count the sends at risk.
	Remaining int  `json:"remaining,omitempty"`
	ResetAt   Time `json:"reset_at,omitempty"`
	// ReadAt is when the last reading came that replaced the others.
	ReadAt Time `json:"read_at,omitempty"`

	// Limit comes in each Period, at best.
	Limit  int           `json:"limit,omitempty"`
	Period time.Duration `json:"period,omitempty"`

	// Early is set while ResetAt is a guess at the time before rounding, and Punctual
	// once such a guess has been refused.
	Early    bool `json:"early,omitempty"`
	Punctual bool `json:"punctual,omitempty"`
}

func (r *Reading) lane() LaneID {
	if r.Name != "" {
		return LaneID(hash(r.Name)) | 1<<32
	}
	return LaneID(uint32(r.Limit)) | 2<<32
}

func (r *Reading) rounding() time.Duration {
	if r.Coarse {
		return 2 * rounding
	}
	return rounding
}

// describe notes the size of the allowance.
func (q *quota) describe(r *Reading) {
	q.Limit = r.Limit
	if q.Period = max(q.Period, r.Reset-r.rounding()); r.Window > 0 {
		q.Period = r.Window
	}
}

// read takes in a reading of a send that left at sent, and was judged by judged.
// One that overlapped the last reading may be older, so it can only lower it.
func (q *quota) read(now, sent, judged Time, r Reading) {
	replaces := !q.Known || sent >= q.ReadAt
	if !replaces && r.Remaining > q.Remaining {
		return
	}
	resetAt := judged + r.Reset
	switch {
	case !replaces && resetAt <= q.ResetAt-r.rounding() && sent < q.ReadAt-r.Reset:
		return // from the period before
	case r.Coarse && !q.Punctual && r.Remaining == r.Limit-1 && r.Reset > rounding && r.Reset <= shortPeriod:
		// If the period began with this send, the two roundings add up to a second.
		q.ResetAt, q.Early = resetAt-rounding, true
	case q.Known && q.ResetAt > now && r.Reset > rounding && (resetAt-q.ResetAt).Abs() < r.rounding():
		q.ResetAt = min(q.ResetAt, resetAt) // the same reset, less rounded
	default:
		q.ResetAt, q.Early = resetAt, false
	}
	q.Known, q.Remaining = true, r.Remaining
	if replaces {
		q.ReadAt = now
	}
}

// spent reports whether the sends at risk have claimed all that is left.
func (q *quota) spent(atRisk int) bool { return q.Known && atRisk >= q.Remaining }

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
