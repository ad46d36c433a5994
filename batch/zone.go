package batch

import (
	"cmp"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // a static binary may run where there is no zone database

	"lakefeed/batch/script"
	"lakefeed/formats/convert/javatime"
)

// jobClock holds a job's time zones and its scheduled time.
type jobClock struct {
	// valueZone is the zone of times in the data.
	valueZone *time.Location
	// scheduled is in the scheduling zone.
	scheduled time.Time
}

// newClock takes the zone that the script or the options name, or nil. Without one, scheduling follows the host's
// clock, as cron does, while values mean the same on every host.
func newClock(options Options, named *time.Location, now time.Time) jobClock {
	schedulingZone := cmp.Or(named, time.Local)
	var scheduled time.Time
	switch {
	case options.Scheduled.IsZero():
		scheduled = now.In(schedulingZone)
	case options.ScheduledHasZone:
		scheduled = options.Scheduled.In(schedulingZone)
	default:
		scheduled = javatime.InZone(options.Scheduled, schedulingZone)
	}
	return jobClock{valueZone: cmp.Or(named, time.UTC), scheduled: scheduled.Truncate(time.Second)}
}

// readZone returns the zone that a script's setting names, or nil.
func readZone(setting script.Value) *time.Location {
	name := setting.Get("common").Get("column").Get("timeZone")
	if name.Blank() {
		return nil
	}
	zone, err := ParseZone(name.Text())
	if err != nil {
		name.Fail("%v", err)
	}
	return zone
}

var offsetZonePattern = regexp.MustCompile(`^(?i:GMT|UTC)?([+-])(\d\d?)(?::?([0-5]\d))?$`)

// ParseZone reads a zone such as Asia/Shanghai, UTC, GMT+8 or -03:30.
func ParseZone(name string) (*time.Location, error) {
	name = strings.TrimSpace(name)
	if parts := offsetZonePattern.FindStringSubmatch(name); parts != nil {
		hours, _ := strconv.Atoi(parts[2])
		minutes, _ := strconv.Atoi(parts[3])
		seconds := 60 * (60*hours + minutes)
		if parts[1] == "-" {
			seconds = -seconds
		}
		if hours <= 18 {
			return time.FixedZone(name, seconds), nil
		}
	}
	zone, err := time.LoadLocation(name)
	if err != nil {
		return nil, fmt.Errorf("%q is no time zone; examples are Asia/Shanghai, UTC and GMT+8", name)
	}
	return zone, nil
}
