package maintain

import (
	"math"
	"time"
)

// DefaultRetention is the age up to which snapshots stay, unless a setting or the format says otherwise.
const DefaultRetention = time.Hour

// Retention says which snapshots of one history stay.
type Retention struct {
	// Age is how long a snapshot stays after the next one replaced it. It does not count from
	// the snapshot's own time, because a reader may have picked the snapshot until then.
	Age time.Duration
	// MinSnapshots stay whatever their age.
	MinSnapshots int64
	// MaxSnapshots is the most that stay. Zero means no limit.
	MaxSnapshots int64
}

// Keeps reports whether a snapshot stays, given how many are newer and when it was replaced.
func (r Retention) Keeps(newer int64, replaced, now time.Time) bool {
	switch {
	case newer < r.MinSnapshots:
		return true
	case r.MaxSnapshots > 0 && newer >= r.MaxSnapshots:
		return false
	}
	return now.Sub(replaced) < r.Age
}

// Forever is an Age that no snapshot reaches.
const Forever = time.Duration(math.MaxInt64)

// Millis returns the Duration of an age that a table's settings give in milliseconds. A negative number gives zero.
// A number too large for a Duration, which is the usual way to keep everything, gives Forever.
func Millis(millis int64) time.Duration {
	if millis > Forever.Milliseconds() {
		return Forever
	}
	return time.Duration(max(millis, 0)) * time.Millisecond
}
