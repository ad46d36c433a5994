package convert

import (
	"bytes"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// Caster appends one row of its source to a column of another type.
type Caster func(c *columns.Column, row int) error

// Caster returns the converter of a column, or an error if no value of the one
// type can become the other.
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

func (p *Parser) valueCaster(column arrow.Array, from rows.Type, to *rows.Type) (Caster, error) {
	printer := p.Printer(from, column)
	var buffer []byte
	text := func(row int) []byte {
		buffer = printer(buffer[:0], row)
		return buffer
	}
	switch f, t := from.Kind, to.Kind; {
	case f == t && from.Nested():
		return p.nestedCaster(column, from, to)
	case isBytes(f) && isBytes(t):
		return p.bytesCaster(column.(interface{ Value(int) []byte }), f, to), nil
	case f == rows.String, f == rows.Binary, f == rows.Fixed:
		return func(c *columns.Column, row int) error {
			value := text(row)
			if f != rows.String && !utf8.Valid(value) {
				return refuse(value, to, "it is not UTF-8")
			}
			return p.Append(c, to, value)
		}, nil
	case t == rows.String, t == rows.Binary:
		return func(c *columns.Column, row int) error { c.AppendBytes(text(row)); return nil }, nil
	case isTime(f) && (isTime(t) || t == rows.Long):
		return p.timeCaster(moments(f, column), f, to, text), nil
	case isInteger(f) && isTime(t) && p.Pattern == nil:
		return p.epochCaster(integers(column), to, text), nil
	case f == rows.Boolean && (isNumber(t) || t == rows.Boolean):
		values, no, yes := column.(*array.Boolean), []byte("0"), []byte("1")
		return func(c *columns.Column, row int) error {
			if values.Value(row) {
				return p.appendTyped(c, to, yes)
			}
			return p.appendTyped(c, to, no)
		}, nil
	case isNumber(f) && t == rows.Boolean:
		return func(c *columns.Column, row int) error {
			n, ok := scalars.ParseNumber(text(row))
			if !ok {
				return refuse(buffer, to, "it is not a finite number")
			}
			c.AppendInt(int64(min(n.Digits(), 1)))
			return nil
		}, nil
	case isInteger(f) && isInteger(t):
		at := integers(column)
		return func(c *columns.Column, row int) error {
			if n := at(row); t == rows.Long || n == int64(int32(n)) {
				c.AppendInt(n)
				return nil
			}
			return refuse(text(row), to, "it is out of range")
		}, nil
	case (f == rows.Float || f == rows.Double) && isInteger(t):
		at := floats(column)
		return func(c *columns.Column, row int) error {
			// A large float's shortest digits are not the integer that it holds.
			if v := at(row); math.Abs(v) >= 1<<24 && v == math.Trunc(v) {
				buffer = strconv.AppendFloat(buffer[:0], v, 'f', 0, 64)
				return p.appendTyped(c, to, buffer)
			}
			return p.appendTyped(c, to, text(row))
		}, nil
	case isNumber(f) && isNumber(t), isInteger(f) && isTime(t),
		f == rows.Struct && t == rows.Map, f == rows.Map && t == rows.Struct:
		return func(c *columns.Column, row int) error { return p.appendTyped(c, to, text(row)) }, nil
	}
	return nil, nil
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

func (p *Parser) bytesCaster(column interface{ Value(int) []byte }, from rows.Kind, to *rows.Type) Caster {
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
			return refuse(text(row), to, why)
		}
		return nil
	}
}

func (p *Parser) epochCaster(at func(int) int64, to *rows.Type, text func(int) []byte) Caster {
	return func(c *columns.Column, row int) error {
		why := "it is out of range"
		if m, ok := scalars.Count(at(row), time.Millisecond); ok {
			m.HasZone = true
			why = p.appendMoment(c, to, m)
		}
		if why != "" {
			return refuse(text(row), to, "as milliseconds since 1970, "+why)
		}
		return nil
	}
}

func (p *Parser) nestedCaster(column arrow.Array, from rows.Type, to *rows.Type) (Caster, error) {
	sources, span := membersOf(column)
	members, taken := make([]Caster, len(to.Fields)), make([]bool, len(from.Fields))
	for i, f := range to.Fields {
		at := i
		if to.Kind == rows.Struct {
			if at = slices.IndexFunc(from.Fields, func(g rows.Field) bool { return g.Name == f.Name }); at < 0 {
				at = slices.IndexFunc(from.Fields, func(g rows.Field) bool { return strings.EqualFold(g.Name, f.Name) })
			}
		}
		if at < 0 {
			members[i] = func(c *columns.Column, _ int) error { c.AppendNull(); return nil }
			continue
		}
		var err error
		if members[i], err = p.Caster(sources[at], from.Fields[at].Type, f.Type); err != nil {
			return nil, fmt.Errorf("%s: %w", f.Name, err)
		}
		taken[at] = true
	}
	if !slices.Contains(taken, true) {
		return nil, fmt.Errorf("%v and %v have no member's name in common", from, *to)
	}
	fields := slices.Clone(to.Fields)
	fields[0].Required = fields[0].Required || to.Kind == rows.Map
	return func(c *columns.Column, row int) error {
		for at, end := span(row); at < end; at++ {
			for i, source := range sources {
				if p.KeepMembers && !taken[i] && source.IsValid(int(at)) {
					return lostMember(from.Fields[i].Name, to)
				}
			}
			for i, cast := range members {
				if err := cast(&c.Members[i], int(at)); err != nil {
					return fmt.Errorf("%s: %w", fields[i].Name, err)
				}
				if err := checkRequired(&c.Members[i], &fields[i]); err != nil {
					return err
				}
			}
		}
		c.AppendNested()
		return nil
	}, nil
}

// membersOf returns a nested column's member arrays, and where a row lies in them.
func membersOf(column arrow.Array) (members []arrow.Array, span func(row int) (start, end int64)) {
	switch column := column.(type) {
	case *array.Map:
		return []arrow.Array{column.Keys(), column.Items()}, column.ValueOffsets
	case *array.List:
		return []arrow.Array{column.ListValues()}, column.ValueOffsets
	case *array.Struct:
		for i := range column.NumField() {
			members = append(members, column.Field(i))
		}
	}
	return members, func(row int) (int64, int64) { return int64(row), int64(row) + 1 }
}
