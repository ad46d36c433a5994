package convert

import (
	"bytes"

	"lakefeed/formats/rows"
)

// Spelling is what the values of one column prove about the things that countries write differently. A value such as
// 01/02/2024 or 1,234 has two readings, and is read only if the other values of its column rule one out.
type Spelling struct {
	// DayFirst and MonthFirst say that some date can be read only so. Both together prove nothing.
	DayFirst, MonthFirst bool
	// Point and Comma say the same of the decimal mark.
	Point, Comma bool
	// HasUnclearPoint says that some number is like 1.234, whose point could separate thousands.
	HasUnclearPoint bool
	// PointInDoubt is for the caller to set. Without it, 1.234 has a decimal point unless the column proves otherwise.
	PointInDoubt bool

	// currency is the sign on the first number, or 0. It may be dropped only if every number has it.
	currency                 rune
	hasNumber, mixedCurrency bool
}

// HasSpelling reports whether values of a kind can have two readings.
func HasSpelling(kind rows.Kind) bool { return isNumber(kind) || isTime(kind) }

// Observe takes in one value of a column of this kind.
func (s *Spelling) Observe(kind rows.Kind, text []byte) {
	text = bytes.TrimSpace(text)
	switch {
	case isNumber(kind):
		s.observeNumber(text)
	case isTime(kind):
		s.observeDate(text)
	}
}

func (s *Spelling) observeDate(text []byte) {
	date, ok := parseYearLast(text)
	if !ok {
		return
	}
	dayFirst, monthFirst := date.readings()
	s.DayFirst = s.DayFirst || dayFirst && !monthFirst
	s.MonthFirst = s.MonthFirst || monthFirst && !dayFirst
}

func (s *Spelling) observeCurrency(sign rune) {
	if !s.hasNumber {
		s.hasNumber, s.currency = true, sign
	}
	s.mixedCurrency = s.mixedCurrency || sign != s.currency
}

func (s *Spelling) observeNumber(text []byte) {
	if len(text) == 0 {
		return
	}
	// The start of every file is observed, so the usual spelling must cost little. Only 1.234 needs more.
	if _, scale, ok := plainNumber(text); ok && scale != 3 {
		s.observeCurrency(0)
		s.Point = s.Point || scale > 0
		return
	}
	n, ok := parseLocalNumber(text)
	if !ok {
		return
	}
	s.observeCurrency(n.currency)
	s.Point = s.Point || n.withComma == ""
	s.Comma = s.Comma || n.withPoint == ""
	s.HasUnclearPoint = s.HasUnclearPoint || n.hasTwoReadings() && n.hasPoint
}

// spelling returns what the column proves, which is nothing if the parser sees only single values.
func (p *Parser) spelling() Spelling {
	if p.Survey == nil {
		return Spelling{}
	}
	return p.Survey()
}
