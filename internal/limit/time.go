package limit

import (
	"math"
	"time"
)

// A Time is a moment on the process's own clock, which never jumps. The zero Time
// is long ago, and stands for "not yet" or "no hold".
type Time int64

const (
	// Start is where a clock starts, so that anything remembered is after zero.
	Start Time = 1 << 56
	// Never is later than any hold.
	Never Time = math.MaxInt64

	// Longest bounds every hint, reset and declared period.
	Longest = 365 * 24 * time.Hour
)

// Add returns t+d, or Never if that is out of range.
func (t Time) Add(d time.Duration) Time {
	if d > 0 && Time(d) > Never-t {
		return Never
	}
	return t + Time(d)
}

// Sub returns t−u.
func (t Time) Sub(u Time) time.Duration { return time.Duration(t - u) }

// seconds rounds up, so that a wait for some amount ends when the amount is there.
func seconds(s float64) time.Duration {
	return time.Duration(math.Ceil(min(s, Longest.Seconds()) * float64(time.Second)))
}

func scale(d time.Duration, by float64) time.Duration { return seconds(d.Seconds() * by) }
