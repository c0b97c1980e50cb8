package limit

import "time"

// A Rate is a declared limit of N in any period Per. The zero Rate is none.
type Rate struct {
	N   int
	Per time.Duration
}

func (r Rate) stretch() time.Duration {
	return min(time.Duration(float64(r.Per)*stretchShare), mostStretch)
}

func (r Rate) period() time.Duration { return r.Per + r.stretch() }

// Gap is the time between two sends; 0 for no rate.
func (r Rate) Gap() time.Duration {
	if r.N == 0 {
		return 0
	}
	return r.period() / time.Duration(r.N)
}

// Declared holds the limits that the user has declared, and what has been sent under
// them. Requests are spaced evenly. Costs go as soon as the last period has room.
type Declared struct {
	Requests, Cost Rate

	nextAt Time  // when Requests allows a send
	spent  tally // in the last period of Cost
}

// Turn is when there is room for load, after the sends that are ahead of it.
func (d *Declared) Turn(now Time, ahead, load Load) Time {
	at := now
	if d.Requests.N > 0 {
		at = max(now, d.nextAt).Add(scale(d.Requests.Gap(), float64(ahead.Count())))
	}
	if d.Cost.N == 0 {
		return at
	}
	n, period := int64(d.Cost.N), d.Cost.period()
	d.spent.forget(now.Add(1 - period))
	wanted := ahead[Tokens] + min(load[Tokens], n) // an estimate may be over the whole limit
	periods := max(wanted-1, 0) / n
	short := d.spent.total[Tokens] + wanted - periods*n - n
	free := d.spent.reaches(0, Tokens, float64(short)).Add(period)
	return max(at, max(now, free).Add(scale(period, float64(periods))))
}

// Sent records a send.
func (d *Declared) Sent(s *Send) {
	gap := d.Requests.Gap()
	switch {
	case d.Requests.N == 0:
	case s.At.Sub(d.nextAt) > gap+timerSlack, s.At < d.nextAt:
		d.nextAt = s.At.Add(gap) // nobody was waiting for the slot, or a fleet's store gave it
	default:
		d.nextAt = max(d.nextAt, s.At.Add(-timerSlack)).Add(gap)
	}
	if d.Cost.N > 0 {
		d.spent.addWithin(d.Cost.period()/windowGrain, s.At, s.Load)
	}
}

// Expiry is when what has been sent no longer holds anyone.
func (d *Declared) Expiry() Time { return max(d.nextAt, d.spent.latest().Add(d.Cost.period())) }
