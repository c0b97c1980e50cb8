package limit

// flights are a lane's unanswered sends. Those that left before settledTo are too old to be
// refused, and have been counted as admitted.
type flights struct {
	tally
	timing    *Timing
	settledTo Time
	unsettled int
	// inARow counts the refusals since an admission, and streak those that admissions have not made up for.
	inARow int
	streak float64
}

func (f *flights) count() int { return f.total.Count() }

// working counts the sends that the server has admitted, and has yet to answer.
func (f *flights) working() int { return f.count() - f.unsettled }

// sure reports whether the streak is one that chance does not explain, whatever becomes of the
// sends that have yet to settle. Refusals come back first, so a burst always starts with a few.
func (f *flights) sure() bool { return f.streak-streakRelief*float64(f.unsettled) >= SureStreak }

// depart reports whether s has settled already, as one may that left before the lane was known.
func (f *flights) depart(s *Send) (settled bool) {
	s.others = f.count()
	f.add(s.At, s.Load)
	if s.At >= f.settledTo {
		f.unsettled++
	}
	return s.At < f.settledTo
}

// land reports whether s had settled.
func (f *flights) land(s *Send) (settled bool) {
	f.remove(s.At, s.Load)
	if s.At >= f.settledTo {
		f.unsettled--
	}
	return s.At < f.settledTo
}

// nextToSettle is Never if all have.
func (f *flights) nextToSettle() Time {
	if f.unsettled == 0 {
		return Never
	}
	return f.from(f.settledTo)[0].At.Add(f.timing.Settle())
}

// settleNext settles the oldest sends that have yet to, and returns when they left and their number.
func (f *flights) settleNext() (sent Time, n int) {
	e := &f.from(f.settledTo)[0]
	f.settledTo, f.unsettled = e.At+1, f.unsettled-e.Load.Count()
	return e.At, e.Load.Count()
}
