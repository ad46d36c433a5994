package convert

import (
	"bytes"
	"fmt"
	"math"
	"strconv"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// Caster converts one row of the array that it was made for, and appends the value to c.
type Caster func(c *columns.Column, row int) error

// Caster returns the Caster that reads column. It fails if no value of the type from can become the type to.
func (p *Parser) Caster(column arrow.Array, from, to rows.Type) (Caster, error) {
	cast, err := p.valueCaster(column, from, &to)
	if err != nil {
		return nil, err
	}
	if cast == nil {
		return nil, fmt.Errorf("%v cannot be converted to %v", from, to)
	}
	return func(c *columns.Column, row int) error {
		if column.IsNull(row) {
			c.AppendNull()
			return nil
		}
		return cast(c, row)
	}, nil
}

func isNumber(k rows.Kind) bool  { return rows.Int <= k && k <= rows.Decimal }
func isInteger(k rows.Kind) bool { return k == rows.Int || k == rows.Long }
func isBytes(k rows.Kind) bool   { return rows.Binary <= k && k <= rows.Fixed }

// valueCaster returns the converter for values that are not null. It returns nil if the types never convert.
func (p *Parser) valueCaster(column arrow.Array, from rows.Type, to *rows.Type) (Caster, error) {
	printer := p.Printer(from, column)
	var buffer []byte
	// text prints a row's value. The result is valid until the next call.
	text := func(row int) []byte {
		buffer = printer(buffer[:0], row)
		return buffer
	}
	switch f, t := from.Kind, to.Kind; {
	case f == t && from.Nested():
		return p.nestedCaster(column, from, to)
	case isBytes(f) && isBytes(t):
		return p.bytesCaster(column.(bytesArray), f, to), nil
	case f == rows.String, f == rows.Binary, f == rows.Fixed:
		return p.textCaster(text, f, to), nil
	case t == rows.String, t == rows.Binary:
		return func(c *columns.Column, row int) error {
			c.AppendBytes(text(row))
			return nil
		}, nil
	case isTime(f) && (isTime(t) || t == rows.Long):
		return p.timeCaster(timeReader(f, column), f, to, text), nil
	case isInteger(f) && isTime(t) && p.Pattern == nil:
		return p.epochCaster(integers(column), to, text), nil
	case f == rows.Boolean && (isNumber(t) || t == rows.Boolean):
		return p.booleanCaster(column.(*array.Boolean), to), nil
	case isNumber(f) && t == rows.Boolean:
		return nonZeroCaster(text, to), nil
	case isInteger(f) && isInteger(t):
		return integerCaster(integers(column), to, text), nil
	case (f == rows.Float || f == rows.Double) && isInteger(t):
		return p.floatToIntegerCaster(floats(column), to, text), nil
	case isNumber(f) && isNumber(t), isInteger(f) && isTime(t),
		f == rows.Struct && t == rows.Map, f == rows.Map && t == rows.Struct:
		return func(c *columns.Column, row int) error { return p.appendTyped(c, to, text(row)) }, nil
	}
	return nil, nil
}

// textCaster reads strings, or bytes that are UTF-8, as a file's text is read.
func (p *Parser) textCaster(text func(int) []byte, from rows.Kind, to *rows.Type) Caster {
	return func(c *columns.Column, row int) error {
		value := text(row)
		if from != rows.String && !utf8.Valid(value) {
			return cannotRead(value, to, "it is not UTF-8")
		}
		return p.Append(c, to, value)
	}
}

// booleanCaster converts true to 1 and false to 0.
func (p *Parser) booleanCaster(values *array.Boolean, to *rows.Type) Caster {
	no, yes := []byte("0"), []byte("1")
	return func(c *columns.Column, row int) error {
		if values.Value(row) {
			return p.appendTyped(c, to, yes)
		}
		return p.appendTyped(c, to, no)
	}
}

// nonZeroCaster converts a number to whether it is not 0.
func nonZeroCaster(text func(int) []byte, to *rows.Type) Caster {
	return func(c *columns.Column, row int) error {
		value := text(row)
		n, ok := scalars.ParseNumber(value)
		if !ok {
			return cannotRead(value, to, "it is not a finite number")
		}
		c.AppendInt(int64(min(n.Digits(), 1)))
		return nil
	}
}

func integerCaster(at func(int) int64, to *rows.Type, text func(int) []byte) Caster {
	return func(c *columns.Column, row int) error {
		if n := at(row); to.Kind == rows.Long || n == int64(int32(n)) {
			c.AppendInt(n)
			return nil
		}
		return cannotRead(text(row), to, "it is out of range")
	}
}

func (p *Parser) floatToIntegerCaster(at func(int) float64, to *rows.Type, text func(int) []byte) Caster {
	var buffer []byte
	return func(c *columns.Column, row int) error {
		// A large float's shortest digits are not the integer that it holds.
		if v := at(row); math.Abs(v) >= 1<<24 && v == math.Trunc(v) {
			buffer = strconv.AppendFloat(buffer[:0], v, 'f', 0, 64)
			return p.appendTyped(c, to, buffer)
		}
		return p.appendTyped(c, to, text(row))
	}
}

func integers(column arrow.Array) func(int) int64 {
	if narrow, ok := column.(*array.Int32); ok {
		return func(row int) int64 { return int64(narrow.Value(row)) }
	}
	return column.(*array.Int64).Value
}

func floats(column arrow.Array) func(int) float64 {
	if narrow, ok := column.(*array.Float32); ok {
		return func(row int) float64 { return float64(narrow.Value(row)) }
	}
	return column.(*array.Float64).Value
}

// bytesArray is a column of binary, fixed or UUID values.
type bytesArray interface{ Value(row int) []byte }

func (p *Parser) bytesCaster(column bytesArray, from rows.Kind, to *rows.Type) Caster {
	return func(c *columns.Column, row int) error {
		value := column.Value(row)
		switch {
		case from == rows.Binary && p.Null != nil && string(value) == *p.Null:
			c.AppendNull()
			return nil
		case to.Kind == rows.UUID && len(value) > 16:
			return appendUUID(c, to, bytes.TrimSpace(value))
		}
		return appendRaw(c, to, value)
	}
}

// timeCaster converts to another kind of time, or to milliseconds since 1970.
func (p *Parser) timeCaster(at func(int) time.Time, from rows.Kind, to *rows.Type, text func(int) []byte) Caster {
	return func(c *columns.Column, row int) error {
		t := at(row)
		m := scalars.Moment{Micros: t.UnixMicro(), HasZone: from == rows.TimestampTZ}
		why := ""
		switch {
		case !time.UnixMicro(m.Micros).Equal(t):
			why = "it is out of range"
		case to.Kind != rows.Long:
			why = p.appendMoment(c, to, m)
		case m.Micros%1000 != 0:
			why = "it has a fraction of a millisecond"
		case m.HasZone:
			c.AppendInt(m.Micros / 1000)
		default:
			c.AppendInt(p.instant(m.Micros) / 1000)
		}
		if why != "" {
			return cannotRead(text(row), to, why)
		}
		return nil
	}
}

// epochCaster converts milliseconds since 1970 to a time.
func (p *Parser) epochCaster(at func(int) int64, to *rows.Type, text func(int) []byte) Caster {
	return func(c *columns.Column, row int) error {
		why := "it is out of range"
		if m, ok := scalars.MomentOf(at(row), time.Millisecond); ok {
			m.HasZone = true
			why = p.appendMoment(c, to, m)
		}
		if why != "" {
			return cannotRead(text(row), to, "as milliseconds since 1970, "+why)
		}
		return nil
	}
}
