package javatime

import "time"

// InZone returns the instant at which clocks in zone show wall's date and time. Where clocks change it follows Java: a
// skipped time moves forward, and a repeated time is the later of the two. time.Date is not used because it may move a
// skipped midnight back, into the day before.
func InZone(wall time.Time, zone *time.Location) time.Time {
	const day = 24 * time.Hour
	asUTC := wall.Add(offsetAt(wall, wall.Location()))
	offset := offsetAt(asUTC.Add(day), zone)
	if offsetAt(asUTC.Add(-offset), zone) != offset {
		offset = offsetAt(asUTC.Add(-day), zone)
	}
	return asUTC.Add(-offset).In(zone)
}

func offsetAt(t time.Time, zone *time.Location) time.Duration {
	_, seconds := t.In(zone).Zone()
	return time.Duration(seconds) * time.Second
}
