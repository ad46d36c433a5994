package convert

import (
	"bytes"
	"fmt"
	"strings"

	"lakefeed/formats/convert/javatime"
)

// yearLastDate is a date such as 30.03.2025 or 3/30/2025, whose first number is the day or the month.
type yearLastDate struct {
	first, second, year int
	separator           byte
	// clock is what follows the year.
	clock []byte
}

func parseYearLast(text []byte) (d yearLastDate, ok bool) {
	d.first, text, ok = cutNumber(text, 1, 2)
	if !ok || len(text) == 0 || (text[0] != '/' && text[0] != '.' && text[0] != '-') {
		return d, false
	}
	d.separator = text[0]
	d.second, text, ok = cutNumber(text[1:], 1, 2)
	if !ok || len(text) == 0 || text[0] != d.separator {
		return d, false
	}
	d.year, text, ok = cutNumber(text[1:], 4, 4)
	d.clock = bytes.TrimPrefix(text, []byte(","))
	return d, ok && (len(d.clock) == 0 || d.clock[0] == ' ' || d.clock[0] == 'T')
}

// cutNumber takes a number of fewest to most digits from the start of the text.
func cutNumber(text []byte, fewest, most int) (n int, rest []byte, ok bool) {
	i := 0
	for ; i < most && i < len(text) && text[i]-'0' <= 9; i++ {
		n = n*10 + int(text[i]-'0')
	}
	return n, text[i:], i >= fewest
}

// validOrders reports in which orders the numbers make a real date.
func (d yearLastDate) validOrders() (dayFirst, monthFirst bool) {
	_, dayFirst = javatime.Days(d.year, d.second, d.first)
	_, monthFirst = javatime.Days(d.year, d.first, d.second)
	return dayFirst, monthFirst
}

// yearFirst rewrites the date with its year first, or returns why it cannot. The text is valid until the next call.
func (p *Parser) yearFirst(d yearLastDate) (text []byte, why string) {
	dayFirst, monthFirst := d.validOrders()
	if dayFirst && monthFirst && d.first != d.second {
		proven := p.evidence()
		if proven.DayFirst == proven.MonthFirst {
			return nil, p.whyOrderIsUnknown(d, proven)
		}
		dayFirst = proven.DayFirst
	}
	month, day := d.first, d.second
	if dayFirst {
		month, day = d.second, d.first
	}
	p.reordered = fmt.Appendf(p.reordered[:0], "%04d-%02d-%02d%s", d.year, month, day, d.clock)
	return p.reordered, ""
}

// clockFormat guesses the Java pattern of the date's time of day, for an error message.
func (d yearLastDate) clockFormat() string {
	format := [...]string{"", " H:mm", " H:mm:ss"}[min(2, bytes.Count(d.clock, []byte(":")))]
	if bytes.HasSuffix(d.clock, []byte("M")) {
		return strings.ToLower(format) + " a"
	}
	return format
}

func (p *Parser) whyOrderIsUnknown(d yearLastDate, proven LocaleEvidence) string {
	formats := fmt.Sprintf("dd%[1]cMM%[1]cyyyy%[2]s or MM%[1]cdd%[1]cyyyy%[2]s", d.separator, d.clockFormat())
	switch {
	case p.Evidence == nil:
		return "the day or the month could come first; give the reader's column the type date, and a format such as " +
			formats
	case proven.DayFirst:
		return "the column has dates with the day first and dates with the month first; read it as a string"
	}
	return "the day or the month could come first, and no date in the column shows which; " +
		"give the column a format such as " + formats
}
