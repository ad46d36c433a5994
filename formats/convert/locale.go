package convert

import (
	"bytes"

	"lakefeed/formats/rows"
)

// LocaleEvidence is what the values of one column prove about how it writes dates and numbers. A value such as
// 01/02/2024 or 1,234 has two meanings, and is read only if the other values of its column rule one out.
type LocaleEvidence struct {
	// DayFirst and MonthFirst say that some date is valid only in that order. Both together prove nothing.
	DayFirst, MonthFirst bool
	// Point and Comma say that some number is valid only with that decimal mark.
	Point, Comma bool
	// HasUnclearPoint says that some number is like 1.234, whose point could separate thousands.
	HasUnclearPoint bool
	// PointInDoubt is set by the caller if the rest of the file suggests decimal commas. Without it, 1.234 has a
	// decimal point unless the column proves otherwise.
	PointInDoubt bool

	// currency is the currency sign of the first number, or 0. A sign is dropped only if every number has it.
	currency                 rune
	hasNumber, mixedCurrency bool
}

// DependsOnLocale reports whether the text of a value of this kind can be ambiguous.
func DependsOnLocale(kind rows.Kind) bool { return isNumber(kind) || isTime(kind) }

// Observe takes in one value of a column of this kind.
func (s *LocaleEvidence) Observe(kind rows.Kind, text []byte) {
	text = bytes.TrimSpace(text)
	switch {
	case isNumber(kind):
		s.observeNumber(text)
	case isTime(kind):
		s.observeDate(text)
	}
}

func (s *LocaleEvidence) observeDate(text []byte) {
	date, ok := parseYearLast(text)
	if !ok {
		return
	}
	dayFirst, monthFirst := date.validOrders()
	s.DayFirst = s.DayFirst || (dayFirst && !monthFirst)
	s.MonthFirst = s.MonthFirst || (monthFirst && !dayFirst)
}

func (s *LocaleEvidence) observeCurrency(sign rune) {
	if !s.hasNumber {
		s.hasNumber = true
		s.currency = sign
	}
	s.mixedCurrency = s.mixedCurrency || sign != s.currency
}

func (s *LocaleEvidence) observeNumber(text []byte) {
	if len(text) == 0 {
		return
	}
	// The start of every file is observed, so plain numbers must cost little. Only those like 1.234 are ambiguous.
	if _, scale, ok := parsePlainNumber(text); ok && scale != 3 {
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
	s.HasUnclearPoint = s.HasUnclearPoint || (n.isAmbiguous() && n.hasPoint)
}

// evidence returns what the column proves, which is nothing if the parser sees only single values.
func (p *Parser) evidence() LocaleEvidence {
	if p.Evidence == nil {
		return LocaleEvidence{}
	}
	return p.Evidence()
}
