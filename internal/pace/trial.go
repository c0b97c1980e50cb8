package pace

import "time"

const (
	// turnsPerSample spans a fixed window's open and closed phases more than once.
	turnsPerSample = 3
	// collapse is the loss of throughput at which slowing down has failed.
	collapse = 4
	// asideTime is how long the gate stands aside before it tries again.
	asideTime = 30 * time.Second
	// refusalRun ends that early: chance does not refuse so many more than it admits.
	refusalRun = 20
)

// A trial asks whether slowing down helps. A limiter admits its rate at any pace
// above it, but a server that sheds load admits a share, however slowly we go.
type trial struct {
	// A turn runs from a refusal to the first refusal after a send made in that
	// turn was admitted.
	TurnAt   Time `json:"turn_at,omitempty"`
	Admitted bool `json:"admitted,omitempty"`

	Sample sample `json:"sample,omitzero"`
	// BestRate is the most admissions a second in a sample, and BestShare the part
	// of that sample that was refused.
	BestRate  float64 `json:"best_rate,omitempty"`
	BestShare float64 `json:"best_share,omitempty"`
	// Drain is the most admissions for each second that anyone was queued. Unlike
	// BestRate, it is not lowered by the time in which nobody called.
	Drain float64 `json:"drain,omitempty"`

	AsideUntil Time `json:"aside_until,omitempty"`
	Run        int  `json:"run,omitempty"` // the latest refusals, less two for each admission
}

type sample struct {
	Since      Time          `json:"since,omitempty"`
	Turns      int           `json:"turns,omitempty"`
	Admissions int           `json:"admissions,omitempty"`
	Refusals   int           `json:"refusals,omitempty"`
	Busy       time.Duration `json:"busy,omitempty"` // with somebody queued
}

func (t *trial) aside(now Time) bool { return now < t.AsideUntil }

func (t *trial) admit(sent Time) {
	t.Run = max(t.Run-2, 0)
	// The burst that found the limit shows what was saved up, not a rate.
	if sent > t.Sample.Since || t.BestRate > 0 {
		t.Sample.Admissions++
	}
	t.Admitted = t.Admitted || sent > t.TurnAt
}

// refuse reports whether the gate has just been found to do harm.
func (t *trial) refuse(now Time) (harmful bool) {
	if t.Run = min(t.Run+1, refusalRun); t.Run == refusalRun {
		t.AsideUntil = 0
	}
	s := &t.Sample
	if s.Since == 0 {
		*s, t.TurnAt, t.Admitted = sample{Since: now}, now, false
		return false
	}
	s.Refusals++
	if !t.Admitted {
		return false
	}
	t.TurnAt, t.Admitted = now, false
	if s.Turns++; s.Turns < turnsPerSample || now <= s.Since {
		return false
	}

	admissions := float64(s.Admissions)
	share := float64(s.Refusals) / (admissions + float64(s.Refusals))
	harmful = admissions < s.Busy.Seconds()*t.BestRate/collapse && share > max(1.0/growth, t.BestShare/collapse)
	if rate := admissions / (now - s.Since).Seconds(); rate > t.BestRate {
		t.BestRate, t.BestShare = rate, share
	}
	if s.Busy > 0 {
		t.Drain = max(t.Drain, t.BestRate, admissions/s.Busy.Seconds())
	}
	*s = sample{Since: now}
	if harmful {
		t.AsideUntil, t.BestRate, t.BestShare, t.Drain, t.Run = now+asideTime, 0, 0, 0, 0
	}
	return harmful
}
