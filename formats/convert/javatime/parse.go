package javatime

import (
	"bytes"
	"strings"
	"time"

	"lakefeed/formats/convert/scalars"
)

// Two-digit years fall in 1950 to 2049. Java's window moves with today's date,
// which would make a rerun give other rows.
const firstTwoDigitYear = 1950

// dateParser collects the fields of one date. A step that fails sets failed, so only Parse has to check.
type dateParser struct {
	rest   []byte
	failed bool

	year, month, day, yearDay, weekday int
	hour, minute, second, micros       int
	amOrPM                             int // 1 for AM, 2 for PM, or 0
	offset                             int // seconds ahead of UTC
	beforeChrist, hasOffset            bool
	zoneName                           []byte
}

// Parse reads a whole text. Without HasZone, the moment is a wall-clock time counted as if in UTC. If the text names a
// zone, the name must be UTC, GMT or an abbreviation that the argument zone uses.
func (p *Pattern) Parse(text []byte, zone *time.Location) (scalars.Moment, bool) {
	r := dateParser{rest: text, year: 1970, month: 1, day: 1}
	for i := range p.parts {
		r.read(&p.parts[i])
	}
	if r.amOrPM > 0 {
		r.failed = r.failed || (r.amOrPM == 1 && r.hour > 12)
		r.hour = r.hour%12 + (r.amOrPM-1)*12
	}
	if r.beforeChrist {
		r.year = 1 - r.year
	}
	days, ok := Days(r.year, r.month, r.day)
	if r.yearDay > 0 {
		first, _ := Days(r.year, 1, 1)
		next, _ := Days(r.year+1, 1, 1)
		days = first + int64(r.yearDay) - 1
		ok = ok && days < next
	}
	if r.weekday > 0 && p.has("y") && p.has("dD") {
		ok = ok && int64(r.weekday) == ((days+3)%7+7)%7+1 // 1 is Monday, and day 0 was a Thursday
	}
	seconds := days*86400 + int64(r.hour*3600+r.minute*60+r.second)
	if r.zoneName != nil {
		r.resolveName(seconds, zone)
	}
	m := scalars.Moment{Micros: (seconds-int64(r.offset))*1e6 + int64(r.micros), HasZone: r.hasOffset}
	return m, ok && !r.failed && len(r.rest) == 0
}

func (r *dateParser) read(p *part) {
	switch p.letter {
	case 0:
		if !r.accept(p.literal) {
			r.failed = true
		}
	case 'G':
		r.beforeChrist = r.name(eras) == 1
	case 'y':
		before := len(r.rest)
		r.year = r.number(p, 0, 9999)
		if digits := before - len(r.rest); p.count <= 2 && digits == 2 {
			r.year = firstTwoDigitYear + (r.year+100-firstTwoDigitYear%100)%100
		} else if digits < 4 {
			r.failed = true // Java would read 24 as a year of the first century
		}
	case 'M':
		if p.count >= 3 {
			r.month = r.name(months)
		} else {
			r.month = r.number(p, 1, 12)
		}
	case 'd':
		r.day = r.number(p, 1, 31)
	case 'D':
		r.yearDay = r.number(p, 1, 366)
	case 'E':
		r.weekday = r.name(weekdays)
	case 'u':
		r.weekday = r.number(p, 1, 7)
	case 'a':
		r.amOrPM = r.name(amPM)
	case 'H', 'K', 'h':
		// People write hh for HH. Without AM or PM, the hour is taken as it stands.
		r.hour = r.number(p, 0, 23)
	case 'k':
		r.hour = r.number(p, 1, 24) % 24
	case 'm':
		r.minute = r.number(p, 0, 59)
	case 's':
		r.second = r.number(p, 0, 59)
	case 'S':
		before := len(r.rest)
		n := r.number(p, 0, 1e9)
		digits := before - len(r.rest)
		if p.count < 3 {
			digits = max(digits, 3) // S and SS count milliseconds
		}
		r.micros = n * powersOfTen[9-digits] / 1000
	default:
		r.zone()
	}
}

func (r *dateParser) accept(text string) bool {
	if len(r.rest) < len(text) || r.rest[0] != text[0] || (len(text) > 1 && string(r.rest[:len(text)]) != text) {
		return false
	}
	r.rest = r.rest[len(text):]
	return true
}

func (r *dateParser) number(p *part, lowest, highest int) int {
	fewest, most := 1, 9
	if p.fixedWidth {
		fewest, most = p.count, p.count
	}
	n, i := 0, 0
	for ; i < most && i < len(r.rest) && r.rest[i]-'0' <= 9; i++ {
		n = n*10 + int(r.rest[i]-'0')
	}
	r.rest = r.rest[i:]
	if i < fewest || n < lowest || n > highest {
		r.failed = true
		return lowest
	}
	return n
}

// name reads one of the names, in full or as its first three letters, and returns its position from 1.
func (r *dateParser) name(names []string) int {
	for i, name := range names {
		for _, n := range [...]int{len(name), min(3, len(name))} {
			if len(r.rest) >= n && strings.EqualFold(string(r.rest[:n]), name[:n]) {
				r.rest = r.rest[n:]
				return i + 1
			}
		}
	}
	r.failed = true
	return 1
}

// zone reads Z, an offset such as +08:00 or GMT+8, or a zone's abbreviation.
func (r *dateParser) zone() {
	r.hasOffset = true
	named := r.accept("GMT") || r.accept("UTC") || r.accept("Z")
	sign := 1
	switch {
	case r.accept("-"):
		sign = -1
	case r.accept("+"):
	case named:
		return
	default:
		rest := bytes.TrimLeft(r.rest, "ABCDEFGHIJKLMNOPQRSTUVWXYZ")
		r.zoneName = r.rest[:len(r.rest)-len(rest)]
		r.rest = rest
		r.failed = r.failed || len(r.zoneName) == 0
		return
	}
	digit := func(i int) bool { return i < len(r.rest) && r.rest[i]-'0' <= 9 }
	two := part{count: 2, fixedWidth: true}
	minutes := 60 * r.number(&part{count: 2, fixedWidth: digit(1)}, 0, 23)
	if r.accept(":") || digit(0) {
		minutes += r.number(&two, 0, 59)
	}
	r.offset = sign * minutes * 60
}

// resolveName sets the offset from a zone's abbreviation. It accepts only those that the job's zone uses near that
// time, because abbreviations are ambiguous: CST is both China's and Chicago's.
func (r *dateParser) resolveName(wall int64, zone *time.Location) {
	for _, near := range [...]int64{wall - 86400, wall + 86400} {
		if name, offset := time.Unix(near, 0).In(zone).Zone(); name == string(r.zoneName) {
			r.offset = offset
			return
		}
	}
	r.failed = true
}

var daysBefore = [...]int{0, 31, 59, 90, 120, 151, 181, 212, 243, 273, 304, 334, 365}

// Days counts the days from 1970 to a Gregorian date, and reports whether there is such a date. It is faster than
// calling time.Date and checking the result.
func Days(year, month, day int) (int64, bool) {
	if month < 1 || month > 12 {
		return 0, false
	}
	start, end := daysBefore[month-1], daysBefore[month]
	if year%4 == 0 && (year%100 != 0 || year%400 == 0) {
		if month > 2 {
			start++
		}
		if month >= 2 {
			end++
		}
	}
	// Whole 400-year cycles are added so that the divisions round down.
	const cycles, daysPerCycle, daysTo1970 = 1000, 146097, 719162
	y := year - 1 + cycles*400
	days := y*365 + y/4 - y/100 + y/400 - cycles*daysPerCycle - daysTo1970
	return int64(days + start + day - 1), day >= 1 && day <= end-start
}
