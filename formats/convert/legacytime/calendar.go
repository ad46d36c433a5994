// Package legacytime corrects the dates and times that Hive, Spark 2 and the ORC library write with Java's old classes,
// such as java.sql.Date.
//
// Those classes differ from java.time, and from Go, in two ways. Their calendar
// is hybrid: Julian before 15 October 1582. And their time zones begin in 1900.
// Days and seconds count from 1970 throughout. Start at FromHybridDay for dates, and at Clock for instants.
package legacytime

import "time"

const (
	secondsPerDay = 24 * 60 * 60
	// gregorianStart is 15 October 1582.
	gregorianStart = -141427
)

// FromHybridDay takes a day count of the hybrid calendar. It returns the count that shows the same year, month and day
// in the Gregorian calendar, which is the date that the writer meant. A 29 February that only the Julian calendar has
// becomes 1 March, as in Spark.
func FromHybridDay(day int64) int64 {
	if day >= gregorianStart {
		return day
	}
	// Years counted from 1 March of year 0 end in their leap day.
	sinceMarch := day + 719470
	year := floorDiv(4*sinceMarch+3, 1461)
	inYear := sinceMarch - floorDiv(1461*year, 4)
	return time.Date(int(year), time.March, 1+int(inYear), 0, 0, 0, 0, time.UTC).Unix() / secondsPerDay
}

// FromHybridClock is FromHybridDay for a clock time, in seconds.
func FromHybridClock(clock int64) int64 {
	if clock >= gregorianStart*secondsPerDay {
		return clock
	}
	day := floorDiv(clock, secondsPerDay)
	return clock + (FromHybridDay(day)-day)*secondsPerDay
}

func floorDiv(a, b int64) int64 {
	if a%b < 0 {
		return a/b - 1
	}
	return a / b
}
