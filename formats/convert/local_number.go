package convert

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/width"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// localNumber is a number as people write it: with a decimal comma, separators between thousands, a currency sign,
// full-width digits, or a minus that is typographic, trailing or a pair of brackets.
type localNumber struct {
	// withPoint is the number in plain form if the decimal mark is a point, and withComma if it is a comma. Each is
	// empty if the text cannot be read that way.
	withPoint, withComma string
	hasPoint             bool
	currency             rune
}

func (n localNumber) isAmbiguous() bool {
	return n.withPoint != "" && n.withComma != "" && n.withPoint != n.withComma
}

// IsNumber reports whether the text is a number in any locale.
func IsNumber(text []byte) bool {
	_, ok := parseLocalNumber(text)
	return ok
}

// signs gives the sign for what stands before and after the digits.
var signs = map[[2]string]string{
	{"", ""}: "", {"+", ""}: "", {"-", ""}: "-", {"\u2212", ""}: "-", {"", "-"}: "-", {"(", ")"}: "-",
}

func parseLocalNumber(raw []byte) (n localNumber, ok bool) {
	text := string(raw)
	if utf8.RuneCount(raw) < len(raw) {
		text = width.Fold.String(text)
	}
	start, end := strings.IndexFunc(text, isDigit), strings.LastIndexFunc(text, isDigit)+1
	if start < 0 {
		return n, false
	}
	dropCurrency := func(r rune) rune {
		if unicode.Is(unicode.Sc, r) && n.currency == 0 {
			n.currency = r
			return -1
		}
		if unicode.IsSpace(r) {
			return -1
		}
		return r
	}
	before := strings.Map(dropCurrency, text[:start])
	after := strings.Map(dropCurrency, text[end:])
	sign, ok := signs[[2]string{before, after}]
	if !ok {
		return n, false
	}
	digits, exponent := text[start:end], ""
	if at := strings.IndexAny(digits, "eE"); at >= 0 {
		digits, exponent = digits[:at], digits[at:]
	}
	plain := func(mark, thousands string) string {
		whole, fraction, hasMark := strings.Cut(digits, mark)
		whole = dropThousandsSeparators(whole, thousands)
		if !allDigits(whole) || (hasMark && !allDigits(fraction)) {
			return ""
		}
		if hasMark {
			fraction = "." + fraction
		}
		number := sign + whole + fraction + exponent
		if _, ok := scalars.ParseNumber([]byte(number)); !ok {
			return ""
		}
		return number
	}
	n.withPoint = plain(".", ",")
	n.withComma = plain(",", ".")
	n.hasPoint = strings.Contains(digits, ".")
	return n, n.withPoint != "" || n.withComma != ""
}

// dropThousandsSeparators returns the text unchanged unless one separator splits it into groups of three digits.
func dropThousandsSeparators(whole, thousands string) string {
	if allDigits(whole) || strings.HasPrefix(whole, "0") {
		return whole
	}
	for _, separator := range [...]string{thousands, " ", "\u00a0", "\u202f", "'", "\u2019"} {
		if !strings.Contains(whole, separator) {
			continue
		}
		groups := strings.Split(whole, separator)
		grouped := len(groups[0]) <= 3
		for _, group := range groups[1:] {
			grouped = grouped && len(group) == 3
		}
		if grouped {
			return strings.Join(groups, "")
		}
	}
	return whole
}

func isDigit(r rune) bool { return '0' <= r && r <= '9' }

func allDigits(text string) bool { return text != "" && strings.TrimLeftFunc(text, isDigit) == "" }

// appendLocalNumber converts a number as any locale writes it, if its value is certain.
func (p *Parser) appendLocalNumber(c *columns.Column, t *rows.Type, text []byte) error {
	n, ok := parseLocalNumber(text)
	if !ok {
		return p.appendTyped(c, t, text)
	}
	if n.currency != 0 && (p.Evidence == nil || p.Evidence().mixedCurrency) {
		return cannotRead(text, t, "it has a currency sign, which is dropped only where a reader's column of numbers "+
			"has the same on every value; read it as a string")
	}
	plain, why := p.chooseDecimalMark(n)
	if why != "" {
		return cannotRead(text, t, why)
	}
	return p.appendTyped(c, t, []byte(plain))
}

// chooseDecimalMark returns the number's plain form, or why its value is not certain.
func (p *Parser) chooseDecimalMark(n localNumber) (plain, why string) {
	switch {
	case p.DecimalMark == '.' && n.withPoint == "", p.DecimalMark == ',' && n.withComma == "":
		return "", fmt.Sprintf("decimalMark is %q", string(p.DecimalMark))
	case p.DecimalMark == ',':
		return n.withComma, ""
	case p.DecimalMark == '.', n.withPoint != "" && !n.isAmbiguous():
		return n.withPoint, ""
	}
	// Even 7,25 needs the column's evidence, because a 1.234 in the same column must be read by the same mark.
	proven := p.evidence()
	switch {
	case proven.Comma && !proven.Point:
		return n.withComma, ""
	case n.withPoint != "" && proven.Point && !proven.Comma, n.withPoint != "" && n.hasPoint && !proven.PointInDoubt:
		return n.withPoint, ""
	case proven.Point && proven.Comma:
		return "", "the column has both decimal points and decimal commas; read it as a string"
	case p.Evidence == nil:
		return "", "its decimal mark is not certain; give the reader's column a type of number"
	}
	return "", fmt.Sprintf(`it could be %s or %s, and no number in the column shows which; `+
		`set decimalMark to "." or ","`, n.withPoint, n.withComma)
}
