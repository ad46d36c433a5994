package legacytime

import (
	"fmt"
	"regexp"
	"time"
	_ "time/tzdata" // a file names its writer's zone, which a small container cannot look up
)

const year1900 = -2208988800

// shortIDs are the names of ZoneId.SHORT_IDS that the time zone database lacks.
var shortIDs = map[string]string{
	"ACT": "Australia/Darwin", "AET": "Australia/Sydney", "AGT": "America/Argentina/Buenos_Aires",
	"ART": "Africa/Cairo", "AST": "America/Anchorage", "BET": "America/Sao_Paulo", "BST": "Asia/Dhaka",
	"CAT": "Africa/Harare", "CNT": "America/St_Johns", "CST": "America/Chicago", "CTT": "Asia/Shanghai",
	"EAT": "Africa/Addis_Ababa", "ECT": "Europe/Paris", "IET": "America/Indiana/Indianapolis",
	"IST": "Asia/Kolkata", "JST": "Asia/Tokyo", "MIT": "Pacific/Apia", "NET": "Asia/Yerevan",
	"NST": "Pacific/Auckland", "PLT": "Asia/Karachi", "PNT": "America/Phoenix", "PRT": "America/Puerto_Rico",
	"PST": "America/Los_Angeles", "SST": "Pacific/Guadalcanal", "VST": "Asia/Ho_Chi_Minh",
	"UT": "UTC", "Z": "UTC",
}

var offsetID = regexp.MustCompile(`^(?:GMT|UTC|UT)?([+-]\d\d?)(?::?(\d\d))?$`)

// LoadZone finds a zone by Java's name for it. No name means UTC.
func LoadZone(name string) (*time.Location, error) {
	if parts := offsetID.FindStringSubmatch(name); parts != nil {
		offset, err := time.ParseDuration(parts[1] + "h0" + parts[2] + "m")
		if err == nil && offset.Abs() < 24*time.Hour {
			return time.FixedZone(name, int(offset.Seconds())), nil
		}
	}
	if full, ok := shortIDs[name]; ok {
		name = full
	}
	zone, err := time.LoadLocation(name)
	if err != nil || zone == time.Local {
		return nil, fmt.Errorf("the writer's time zone %.60q is unknown", name)
	}
	return zone, nil
}

// Clock turns instants into wall-clock times. It caches the last offset with the period for which it holds, since
// neighbouring values usually share it. A Clock belongs to one goroutine.
type Clock struct {
	Zone *time.Location
	// Legacy applies today's standard time before 1900, as java.util.TimeZone does.
	Legacy bool

	// offset is the zone's, in seconds, for the instants in [from, to).
	from, to, offset int64
}

// Local returns what the clock shows at an instant.
func (c *Clock) Local(instant int64) int64 {
	if instant < c.from || instant >= c.to {
		c.findSpan(instant)
	}
	return instant + c.offset
}

// Rebase corrects an instant that the old classes wrote. It finds the date and time that they show for the instant, and
// returns the instant that has this date and time under today's calendar and zone rules.
func (c *Clock) Rebase(instant int64) int64 {
	if instant >= year1900 {
		return instant
	}
	shown := time.Unix(FromHybridClock(c.Local(instant)), 0).UTC()
	year, month, day := shown.Date()
	return time.Date(year, month, day, shown.Hour(), shown.Minute(), shown.Second(), 0, c.Zone).Unix()
}

func (c *Clock) findSpan(instant int64) {
	const forever = 1 << 62
	if c.Legacy && instant < year1900 {
		january := time.Date(2025, time.January, 1, 0, 0, 0, 0, time.UTC)
		c.from, c.to = -forever, year1900
		c.offset = min(c.offsetAt(january), c.offsetAt(january.AddDate(0, 6, 0)))
		return
	}
	t := time.Unix(instant, 0).In(c.Zone)
	c.from, c.to = -forever, forever
	c.offset = c.offsetAt(t)
	start, end := t.ZoneBounds()
	if !start.IsZero() {
		c.from = start.Unix()
	}
	if !end.IsZero() {
		c.to = end.Unix()
	}
	if c.Legacy {
		c.from = max(c.from, year1900)
	}
}

func (c *Clock) offsetAt(t time.Time) int64 {
	_, offset := t.In(c.Zone).Zone()
	return int64(offset)
}
