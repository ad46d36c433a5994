package convert

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/google/uuid"

	"lakefeed/formats/convert/javatime"
	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// Rules are the options of a conversion.
type Rules struct {
	Pattern *javatime.Pattern // for dates and times; may be nil
	Zone    *time.Location
	Null    *string // the text that is read as null
	Base64  bool    // bytes are written as base64
	// DecimalMark is a point or a comma. With 0, the mark is inferred from each number and the rest of its column.
	DecimalMark byte
	// TruncateNanos drops the digits of a time below a microsecond, which are otherwise refused.
	TruncateNanos bool
	// KeepMembers makes it an error if the target struct has no member for a value. Otherwise that value is dropped.
	KeepMembers bool
}

// NewRules compiles a date pattern, which may be empty. A nil zone is UTC.
func NewRules(pattern string, zone *time.Location) (r Rules, err error) {
	r.Zone = cmp.Or(zone, time.UTC)
	if pattern != "" {
		r.Pattern, err = javatime.Compile(pattern)
	}
	return r, err
}

// Parser appends values to columns. It belongs to one goroutine. After an error
// the caller truncates the column, which may hold part of a nested value.
type Parser struct {
	Rules
	// Evidence, if set, returns what the whole column proves. It may be costly, so only an ambiguous value calls it.
	Evidence func() LocaleEvidence
	// PointIsAmbiguous says that the point in a number such as 1.234 may separate thousands.
	PointIsAmbiguous bool

	json jsonscan.Parser
	// These buffers hold a JSON string's content, base64's bytes, and a date with its year moved to the front.
	unescaped, decoded, reordered []byte
	// lastPattern is the index in usualPatterns of the pattern that matched last.
	lastPattern int
	// inner parses the JSON inside a JSON string.
	inner *Parser
}

// Append converts UTF-8 text. Blank text is null, except as a string or binary.
func (p *Parser) Append(c *columns.Column, t *rows.Type, text []byte) error {
	if p.Null != nil && string(text) == *p.Null {
		c.AppendNull()
		return nil
	}
	if t.Kind == rows.String {
		c.AppendBytes(text)
		return nil
	}
	if !isNumber(t.Kind) {
		return p.appendTyped(c, t, text)
	}
	if !p.PointIsAmbiguous && p.appendTyped(c, t, text) == nil {
		return nil
	}
	return p.appendLocalNumber(c, t, text)
}

// appendTyped converts text in its type's plain form. Unlike Append, it ignores Rules.Null and reads no localNumber. It
// takes no column of strings.
func (p *Parser) appendTyped(c *columns.Column, t *rows.Type, text []byte) error {
	if t.Kind == rows.Binary || t.Kind == rows.Fixed {
		return p.appendBytes(c, t, text)
	}
	if len(text) == 0 || text[0] <= ' ' || text[len(text)-1] <= ' ' {
		text = bytes.TrimSpace(text)
		if len(text) == 0 {
			c.AppendNull()
			return nil
		}
	}
	switch t.Kind {
	case rows.Long, rows.Int:
		n, scale, ok := parsePlainNumber(text)
		if ok && scale == 0 && (t.Kind == rows.Long || n == int64(int32(n))) {
			c.AppendInt(n)
			return nil
		}
		return appendInteger(c, t, text)
	case rows.Double, rows.Float:
		return appendFloat(c, t, text)
	case rows.Decimal:
		return appendDecimal(c, t, text)
	case rows.Boolean:
		return appendBoolean(c, t, text)
	case rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ:
		return p.appendTime(c, t, text)
	case rows.UUID:
		return appendUUID(c, t, text)
	}
	value, err := p.json.Parse(text)
	if err != nil {
		return cannotRead(text, t, "it is not JSON: "+err.Error())
	}
	if value.Kind() == jsonscan.Null {
		c.AppendNull()
		return nil
	}
	return p.appendNested(c, t, value)
}

func cannotRead(text []byte, t *rows.Type, why string) error {
	shown := fmt.Sprintf("%.64q", text)
	if utf8.RuneCount(text) > 64 {
		shown += "..."
	}
	return fmt.Errorf("cannot read %s as %v: %s", shown, *t, why)
}

// parsePlainNumber reads up to 18 digits, with an optional minus and point, as n / 10^scale. The text is not empty.
func parsePlainNumber(text []byte) (n int64, scale int, ok bool) {
	negative := text[0] == '-'
	if negative {
		text = text[1:]
	}
	point := -1
	for i, c := range text {
		switch {
		case c-'0' <= 9:
			n = n*10 + int64(c-'0')
		case c == '.' && point < 0 && i > 0:
			point = i
			scale = len(text) - i - 1
		default:
			return 0, 0, false
		}
	}
	if negative {
		n = -n
	}
	return n, scale, len(text) > 0 && len(text) <= 18
}

var numberWithUnit = regexp.MustCompile(`^[-+]?\d[\d.,]* ?(%|\pL+)$`)

func notNumber(text []byte, t *rows.Type) error {
	if numberWithUnit.Match(text) {
		return cannotRead(text, t, "it has a unit, which may change its value; read it as a string")
	}
	return cannotRead(text, t, "it is not a number")
}

func appendInteger(c *columns.Column, t *rows.Type, text []byte) error {
	number, ok := scalars.ParseNumber(text)
	if !ok {
		return notNumber(text, t)
	}
	n, exact, fits := number.Floor(0)
	if !fits || (t.Kind == rows.Int && n != int64(int32(n))) {
		return cannotRead(text, t, "it is out of range")
	}
	if !exact {
		return cannotRead(text, t, "it has a fraction")
	}
	c.AppendInt(n)
	return nil
}

func appendFloat(c *columns.Column, t *rows.Type, text []byte) error {
	size := 64
	if t.Kind == rows.Float {
		size = 32
	}
	v, err := strconv.ParseFloat(string(text), size)
	switch {
	case errors.Is(err, strconv.ErrRange):
		return cannotRead(text, t, "it is out of range")
	case err != nil || isGoLiteral(text):
		return notNumber(text, t)
	}
	c.AppendFloat(v)
	return nil
}

// isGoLiteral reports whether a number has underscores or is hexadecimal. strconv takes both, but data files do not.
func isGoLiteral(text []byte) bool {
	return bytes.IndexByte(text, '_') >= 0 || bytes.IndexByte(text, 'x') >= 0 || bytes.IndexByte(text, 'X') >= 0
}

func appendDecimal(c *columns.Column, t *rows.Type, text []byte) error {
	if n, scale, ok := parsePlainNumber(text); ok {
		if v, ok := scalars.Rescale(n, scale, t.Precision, t.Scale); ok {
			c.AppendDecimal(v)
			return nil
		}
	}
	number, ok := scalars.ParseNumber(text)
	if !ok {
		return notNumber(text, t)
	}
	v, ok := number.Decimal(t.Precision, t.Scale)
	if !ok {
		return cannotRead(text, t, "it has too many digits")
	}
	c.AppendDecimal(v)
	return nil
}

func appendBoolean(c *columns.Column, t *rows.Type, text []byte) error {
	switch {
	case string(text) == "true":
		c.AppendInt(1)
	case string(text) == "false", string(text) == "0", bytes.EqualFold(text, []byte("false")):
		c.AppendInt(0)
	case string(text) == "1", bytes.EqualFold(text, []byte("true")):
		c.AppendInt(1)
	default:
		return cannotRead(text, t, "it is none of true, false, 1 and 0")
	}
	return nil
}

func (p *Parser) appendBytes(c *columns.Column, t *rows.Type, text []byte) error {
	if len(text) == 0 && t.Kind == rows.Fixed {
		c.AppendNull()
		return nil
	}
	if !p.Base64 {
		return appendRaw(c, t, text)
	}
	var err error
	p.decoded, err = base64.StdEncoding.AppendDecode(p.decoded[:0], text)
	if err != nil {
		return cannotRead(text, t, "it is not base64")
	}
	return appendRaw(c, t, p.decoded)
}

func appendRaw(c *columns.Column, t *rows.Type, raw []byte) error {
	if (t.Kind == rows.Fixed && len(raw) != t.Length) || (t.Kind == rows.UUID && len(raw) != 16) {
		return cannotRead(raw, t, fmt.Sprintf("it has %d bytes", len(raw)))
	}
	c.AppendBytes(raw)
	return nil
}

func appendUUID(c *columns.Column, t *rows.Type, text []byte) error {
	// ParseBytes also takes a urn:uuid: prefix, and any two characters in place of braces. The length check refuses
	// both.
	id, err := uuid.ParseBytes(text)
	if err != nil || len(text) > len("00000000-0000-0000-0000-000000000000") {
		return cannotRead(text, t, "it is not 32 hexadecimal digits")
	}
	c.AppendBytes(id[:])
	return nil
}
