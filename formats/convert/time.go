package convert

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"time"

	"lakefeed/formats/convert/javatime"
	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// usualPatterns are those, beyond ISO 8601, that cannot be taken for another date:
// the year comes first or the month is named.
var usualPatterns = compileUsualPatterns()

func compileUsualPatterns() (patterns []*javatime.Pattern) {
	texts := []string{
		"yyyyMMdd", "yyyyMMddHHmmss", "yyyyMMdd'T'HHmmss", "yyyyMMdd'T'HHmmssX",
		"yyyy-MM-ddHH:mm:ss", "yyyy-MM-dd HH:mm:ss z", "yyyy-MM-dd HH:mm:ss.SSS z",
	}
	dates := []string{
		"yyyy/M/d", "yyyy-M-d", "yyyy.M.d", "yyyy年M月d日", "yyyyMMdd", "d-MMM-yyyy", "d MMM yyyy", "MMM d, yyyy",
	}
	for _, date := range dates {
		for _, clock := range []string{"", " H:mm:ss", " H:mm", " H:mm:ss.SSS", " h:mm:ss a", " h:mm a"} {
			texts = append(texts, date+clock)
		}
	}
	for _, text := range append(texts, "H:mm:ss", "H:mm", "H:mm:ss.SSS", "h:mm:ss a", "h:mm a") {
		pattern, err := javatime.Compile(text)
		if err != nil {
			panic(err)
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

var (
	dateWithShortYear   = regexp.MustCompile(`^\d\d?[-/.]\d\d?[-/.]\d\d\b`)
	spreadsheetDayCount = regexp.MustCompile(`^\d{5}([.,]\d+)?$`)
)

func (p *Parser) appendTime(c *columns.Column, t *rows.Type, text []byte) error {
	yearFirst := text
	var why string
	// Most dates start with the year. Three leading digits cannot be a day or a month, so they skip parseYearLast.
	if p.Pattern == nil && len(text) > 2 && (text[1]-'0' > 9 || text[2]-'0' > 9) {
		if date, ok := parseYearLast(text); ok {
			yearFirst, why = p.yearFirst(date)
		}
	}
	if why != "" {
		return cannotRead(text, t, why)
	}
	m, ok := p.parseMoment(t, yearFirst)
	switch {
	case !ok:
		why = p.whyNotTime(t, text)
	case !p.TruncateNanos && hasNanos(t, text):
		why = "it has digits below a microsecond; read it as a string, " +
			"or give the reader's column this type and set nanoseconds to truncate"
	default:
		why = p.appendMoment(c, t, m)
	}
	if why != "" {
		return cannotRead(text, t, why)
	}
	return nil
}

func (p *Parser) whyNotTime(t *rows.Type, text []byte) string {
	switch {
	case p.Pattern != nil:
		return fmt.Sprintf("it is not a real date in the format %q", p.Pattern)
	case t.Kind == rows.Time:
		return "it is not a time of day spelt like 23:59:59"
	case dateWithShortYear.Match(text):
		return "the order of day, month and year is unknown; give the column a format such as dd/MM/yy"
	case spreadsheetDayCount.Match(text):
		return "it could be a spreadsheet's count of days from 1900 or from 1904; " +
			"save the cells as dates, or read the column as double"
	}
	return "it is not a real date spelt like 2024-12-31 or 2024-12-31 23:59:59; " +
		"other spellings need the column's format"
}

// hasNanos reports whether the fraction of a second has other digits than 0 beyond its sixth.
func hasNanos(t *rows.Type, text []byte) bool {
	if t.Kind != rows.Time && len(text) < len("2024/1/2 3:04:05.1234567") {
		return false
	}
	point := bytes.LastIndexByte(text, '.')
	if point < 0 {
		return false
	}
	for i, c := range text[point+1:] {
		if c-'0' > 9 {
			return false
		}
		if i >= 6 && c != '0' {
			return true
		}
	}
	return false
}

// parseMoment reads a time by the column's pattern if it has one, and else in any usual form.
func (p *Parser) parseMoment(t *rows.Type, text []byte) (m scalars.Moment, ok bool) {
	if p.Pattern != nil {
		m, ok = p.Pattern.Parse(text, p.Zone)
		if ok || t.Kind != rows.Time {
			return m, ok
		}
	}
	m, ok = parsePlainTimestamp(text)
	if ok {
		return m, true
	}
	if t.Kind == rows.Time {
		// ParseClock also takes spans of time, and drops a Z.
		m, ok = scalars.ParseClock(text)
		if ok && !bytes.ContainsAny(text, "-Z") && m.Micros < scalars.MicrosPerDay {
			return m, true
		}
	}
	m, ok = scalars.ParseTimestamp(text)
	if ok {
		return m, true
	}
	// The pattern that last fitted comes first.
	for i := range usualPatterns {
		at := (p.lastPattern + i) % len(usualPatterns)
		m, ok = usualPatterns[at].Parse(text, p.Zone)
		if ok {
			p.lastPattern = at
			return m, true
		}
	}
	return m, false
}

// parsePlainTimestamp reads yyyy-MM-dd with an optional HH:mm:ss, fraction and Z,
// several times faster than the general parser.
func parsePlainTimestamp(text []byte) (m scalars.Moment, ok bool) {
	if len(text) < 10 || text[4] != '-' || text[7] != '-' {
		return m, false
	}
	century, year := twoDigits(text, 0), twoDigits(text, 2)
	days, ok := javatime.Days(century*100+year, twoDigits(text, 5), twoDigits(text, 8))
	m.Micros = days * scalars.MicrosPerDay
	ok = ok && (century|year) < notDigits
	if len(text) == 10 {
		return m, ok
	}
	if len(text) < 19 || (text[10] != ' ' && text[10] != 'T') || text[13] != ':' || text[16] != ':' {
		return m, false
	}
	hour, minute, second := twoDigits(text, 11), twoDigits(text, 14), twoDigits(text, 17)
	m.Micros += int64(hour*3600+minute*60+second) * 1e6
	rest := text[19:]
	if len(rest) > 1 && rest[0] == '.' && rest[1]-'0' <= 9 {
		rest = rest[1:]
		for weight := int64(1e5); len(rest) > 0 && rest[0]-'0' <= 9; weight, rest = weight/10, rest[1:] {
			m.Micros += weight * int64(rest[0]-'0')
		}
	}
	m.HasZone = string(rest) == "Z"
	return m, ok && hour < 24 && minute < 60 && second < 60 && (len(rest) == 0 || m.HasZone)
}

// notDigits is a bit that no number of two digits has, so it survives an OR of several results.
const notDigits = 128

// twoDigits reads the digits at text[i:], or returns notDigits.
func twoDigits(text []byte, i int) int {
	tens, units := text[i]-'0', text[i+1]-'0'
	if tens > 9 || units > 9 {
		return notDigits
	}
	return int(tens*10 + units)
}

// appendMoment stores m, which is an instant if it has a zone and otherwise a wall-clock time. It converts between the
// two by r.Zone. It returns why the column cannot hold m, or "" on success.
func (r *Rules) appendMoment(c *columns.Column, t *rows.Type, m scalars.Moment) string {
	if m.Micros < math.MinInt64+2*scalars.MicrosPerDay || m.Micros > math.MaxInt64-2*scalars.MicrosPerDay {
		return "it is out of range"
	}
	switch {
	case t.Kind == rows.TimestampTZ && !m.HasZone:
		wall := m.Micros
		m.Micros = r.instant(wall)
		if m.Micros+r.offset(m.Micros)-wall >= scalars.MicrosPerDay {
			return "the zone " + r.Zone.String() + " skipped that whole day; read it as timestamp"
		}
	case t.Kind == rows.Date && m.HasZone:
		m.Micros = r.wallClockForDate(m.Micros)
	case t.Kind != rows.TimestampTZ && m.HasZone:
		m.Micros += r.offset(m.Micros)
	}
	switch t.Kind {
	case rows.Date:
		if m.Micros%scalars.MicrosPerDay != 0 {
			return "it has a time of day in the zone " + r.Zone.String()
		}
		m.Micros /= scalars.MicrosPerDay
	case rows.Time:
		if m.Micros < 0 || m.Micros >= scalars.MicrosPerDay {
			return "it has a date"
		}
	}
	c.AppendInt(m.Micros)
	return ""
}

// offset returns how far the zone's clocks are ahead of UTC at an instant. Both are in microseconds.
func (r *Rules) offset(instant int64) int64 {
	if r.Zone == time.UTC {
		return 0
	}
	_, seconds := time.UnixMicro(instant).In(r.Zone).Zone()
	return int64(seconds) * 1e6
}

// instant returns the moment at which the zone's clocks read wall.
func (r *Rules) instant(wall int64) int64 {
	if r.Zone == time.UTC {
		return wall
	}
	return javatime.InZone(time.UnixMicro(wall).UTC(), r.Zone).UnixMicro()
}

// wallClockForDate returns what the zone's clocks read at an instant. The start of a day reads as midnight, also where
// summer time skipped midnight and the day began at 01:00.
func (r *Rules) wallClockForDate(instant int64) int64 {
	wall := instant + r.offset(instant)
	sinceMidnight := (wall%scalars.MicrosPerDay + scalars.MicrosPerDay) % scalars.MicrosPerDay
	if sinceMidnight != 0 && r.instant(wall-sinceMidnight) == instant {
		return wall - sinceMidnight
	}
	return wall
}
