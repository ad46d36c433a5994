package batch

import (
	"cmp"
	"time"

	"lakefeed/batch/schedule"
	"lakefeed/formats/convert/javatime"
)

// setZone takes the zone that the script or the options name, or nil. Without one, scheduling follows the host's
// clock, as cron does, while values mean the same on every host.
func (j *Job) setZone(named *time.Location, now time.Time) {
	j.zone = cmp.Or(named, time.UTC)
	scheduling := cmp.Or(named, time.Local)
	switch given := j.options.Scheduled; {
	case given.IsZero():
		j.scheduled = now.In(scheduling)
	case j.options.ScheduledHasZone:
		j.scheduled = given.In(scheduling)
	default:
		j.scheduled = javatime.InZone(given, scheduling)
	}
	j.scheduled = j.scheduled.Truncate(time.Second)
}

func (j *Job) schedule() schedule.Parameters {
	return schedule.Parameters{At: j.scheduled, Named: j.options.Parameters}
}
