// Package javatime reads and writes times by the patterns of Java's SimpleDateFormat, in English, because job scripts
// give their date formats that way. Unlike Java it is strict: an impossible date or text after the date is refused.
// Start at Compile.
//
// A pattern is not translated into a layout of package time, because layouts cannot quote literal text, and lack eras,
// the hours k and K, and a fraction of a second with no point before it.
package javatime

import (
	"fmt"
	"strings"
	"time"
)

// Pattern is a compiled pattern. It is safe for concurrent use.
type Pattern struct {
	text  string
	parts []part
}

// part is a run of one letter or, with letter 0, literal text.
type part struct {
	letter  byte
	count   int
	literal string
	// fixedWidth says that no text separates this number from a neighbouring one, so it must have count digits.
	fixedWidth bool
}

func (p part) numeric() bool {
	return strings.IndexByte("ydDHkKhmsSu", p.letter) >= 0 || (p.letter == 'M' && p.count < 3)
}

// Compile reads a pattern. Y is the calendar year, not Java's week-year, because that is what authors mean by it. More
// than three S are a decimal fraction of a second.
func Compile(text string) (*Pattern, error) {
	p := &Pattern{text: text}
	quoted := false
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case strings.HasPrefix(text[i:], "''"):
			p.addLiteral("'")
			i++
		case c == '\'':
			quoted = !quoted
		case quoted || (c|0x20) < 'a' || (c|0x20) > 'z':
			p.addLiteral(text[i : i+1])
		default:
			count := len(text[i:]) - len(strings.TrimLeft(text[i:], text[i:i+1]))
			if err := p.addLetter(c, count); err != nil {
				return nil, fmt.Errorf("date pattern %q: %w", text, err)
			}
			i += count - 1
		}
	}
	if quoted {
		return nil, fmt.Errorf("date pattern %q: an apostrophe is not closed", text)
	}
	if p.has("y") && p.has("m") && !p.has("MDHkKh") {
		return nil, fmt.Errorf("date pattern %q: mm is the minute; the month is MM", text)
	}
	if p.has("M") && p.has("D") && !p.has("d") {
		return nil, fmt.Errorf("date pattern %q: DD is the day of the year; the day of the month is dd", text)
	}
	return p, nil
}

func (p *Pattern) addLiteral(text string) {
	if n := len(p.parts); n > 0 && p.parts[n-1].letter == 0 {
		p.parts[n-1].literal += text
		return
	}
	p.parts = append(p.parts, part{literal: text})
}

func (p *Pattern) addLetter(letter byte, count int) error {
	switch letter {
	case 'Y':
		letter = 'y'
	case 'L':
		letter = 'M'
	case 'w', 'W', 'F':
		return fmt.Errorf("the week letter %c is not supported", letter)
	}
	if strings.IndexByte("GyMdDEuaHkKhmsSzZX", letter) < 0 {
		return fmt.Errorf("%c is not a pattern letter; write '%[1]c' for the letter itself", letter)
	}
	if count > 9 {
		return fmt.Errorf("%c is repeated %d times", letter, count)
	}
	next := part{letter: letter, count: count}
	if n := len(p.parts); n > 0 && next.numeric() {
		p.parts[n-1].fixedWidth = true
		// The last number needs its full width too: as yyyyMMdd, 2024111 could be in January or November.
		next.fixedWidth = p.parts[n-1].numeric() && count > 1
	}
	p.parts = append(p.parts, next)
	return nil
}

// has reports whether the pattern uses any of these letters.
func (p *Pattern) has(letters string) bool {
	for _, part := range p.parts {
		if strings.IndexByte(letters, part.letter) >= 0 {
			return true
		}
	}
	return false
}

// String returns the pattern as it was written.
func (p *Pattern) String() string { return p.text }

// Append writes a time, in its own zone.
func (p *Pattern) Append(dst []byte, t time.Time) []byte {
	name, offset := t.Zone()
	return p.AppendIn(dst, t, name, offset)
}

// AppendIn writes t's wall clock as a time in the zone with this name and offset.
func (p *Pattern) AppendIn(dst []byte, t time.Time, zone string, offset int) []byte {
	year, month, day := t.Date()
	hour, minute, second := t.Clock()
	for _, part := range p.parts {
		n := 0
		switch part.letter {
		case 0:
			dst = append(dst, part.literal...)
		case 'G':
			dst = append(dst, eras[min(max(year, 0), 1)]...)
		case 'y':
			n = year
			if year < 1 && p.has("G") {
				n = 1 - year
			}
			if part.count == 2 {
				n %= 100
			}
		case 'M':
			n = int(month)
			if part.count >= 3 {
				dst = appendName(dst, months[n-1], part.count)
			}
		case 'd':
			n = day
		case 'D':
			n = t.YearDay()
		case 'E':
			dst = appendName(dst, weekdays[(t.Weekday()+6)%7], part.count)
		case 'u':
			n = int(t.Weekday()+6)%7 + 1
		case 'a':
			dst = append(dst, amPM[hour/12]...)
		case 'H':
			n = hour
		case 'k':
			n = (hour+23)%24 + 1
		case 'K':
			n = hour % 12
		case 'h':
			n = (hour+11)%12 + 1
		case 'm':
			n = minute
		case 's':
			n = second
		case 'S':
			n = t.Nanosecond() / powersOfTen[9-max(part.count, 3)]
		default:
			dst = appendZone(dst, part, zone, offset/60)
		}
		if part.numeric() {
			dst = appendPadded(dst, n, part.count)
		}
	}
	return dst
}

var (
	eras     = []string{"BC", "AD"}
	amPM     = []string{"AM", "PM"}
	weekdays = strings.Fields("Monday Tuesday Wednesday Thursday Friday Saturday Sunday")
	months   = []string{
		"January", "February", "March", "April", "May", "June",
		"July", "August", "September", "October", "November", "December",
	}
	powersOfTen = [...]int{1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9}
)

func appendName(dst []byte, name string, count int) []byte {
	if count < 4 {
		name = name[:3]
	}
	return append(dst, name...)
}

func appendZone(dst []byte, p part, name string, minutes int) []byte {
	switch {
	case p.letter == 'z' && name != "" && name[0] >= 'A' && !strings.ContainsAny(name, "+-"):
		return append(dst, name...)
	case p.letter == 'z':
		dst = append(dst, "GMT"...)
	case p.letter == 'X' && minutes == 0:
		return append(dst, 'Z')
	}
	sign := byte('+')
	if minutes < 0 {
		sign, minutes = '-', -minutes
	}
	dst = appendPadded(append(dst, sign), minutes/60, 2)
	switch {
	case p.letter == 'X' && p.count == 1 && minutes%60 == 0:
		return dst
	case p.letter == 'z' || (p.letter == 'X' && p.count >= 3):
		dst = append(dst, ':')
	}
	return appendPadded(dst, minutes%60, 2)
}

func appendPadded(dst []byte, n, width int) []byte {
	if n < 0 {
		dst = append(dst, '-')
		n = -n
	}
	for width < 9 && n >= powersOfTen[width] {
		width++
	}
	dst = append(dst, "000000000"[:width]...)
	for i := len(dst) - 1; n > 0; i, n = i-1, n/10 {
		dst[i] += byte(n % 10)
	}
	return dst
}
