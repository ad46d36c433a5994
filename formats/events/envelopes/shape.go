package envelopes

import (
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

// Shape is a source's type for a value, and how its events spell one. Shapes
// never change, and a Reader gives the same pointer for the same schema.
type Shape struct {
	// Type has no Fields: a nested shape has Members instead.
	Type rows.Type
	// Wider, if it has a kind, is the type of a new column, because the source has values that Type cannot hold.
	// A column that already has Type stays, and takes the values that fit.
	Wider rows.Type
	Wire  Wire
	// Scale goes with the wires of decimals.
	Scale int
	// Unit is what a number counts, if it is a date or a time. Clock says that it counts from midnight.
	Unit  time.Duration
	Clock bool
	// Labels go with EnumNumber and SetMask.
	Labels []string
	// ZeroAtEpoch says that the first instant of 1970 stands for MySQL's zero date.
	ZeroAtEpoch bool
	// Loose says that the source's own values may have more digits than Type holds.
	Loose   bool
	Members []Member
}

// Member is a struct's field, a list's element, or a map's key or value.
type Member struct {
	Name  string
	Shape *Shape
}

// Wire is the spelling of a value that JSON has no type for.
type Wire uint8

// The wires. Base64 is what JSON events use for bytes, and Raw what Avro does.
const (
	Plain Wire = iota
	Base64
	Raw
	// Latin1 has a character for each byte.
	Latin1
	// Base64Decimal and RawDecimal are big-endian unscaled integers. A number in their place is the value itself.
	Base64Decimal
	RawDecimal
	// ScaledDecimal is an object with a scale and a value.
	ScaledDecimal
	// EnumNumber counts labels from 1, and SetMask has a bit for each.
	EnumNumber
	SetMask
	// EscapedCommas is a label with a backslash before each comma.
	EscapedCommas
	// Unsigned is an unsigned 64-bit integer, sent as the signed one with the same bits.
	Unsigned
)

// UnsignedType holds every unsigned 64-bit integer.
var UnsignedType = rows.Type{Kind: rows.Decimal, Precision: 20}

var textType = rows.Type{Kind: rows.String}

func shapeOf(kind rows.Kind) *Shape { return &Shape{Type: rows.Type{Kind: kind}} }

func bytesShape(wire Wire) *Shape { return &Shape{Type: rows.Type{Kind: rows.Binary}, Wire: wire} }

// decimalShape keeps as text what no decimal column holds. A precision of 0 is an unknown one.
func decimalShape(wire Wire, precision, scale int) *Shape {
	if precision == 0 {
		precision = scalars.MaxPrecision
	}
	s := &Shape{Type: rows.Type{Kind: rows.Decimal, Precision: max(precision, scale) + max(0, -scale), Scale: max(0, scale)}, Wire: wire, Scale: scale}
	if s.Type.Precision > scalars.MaxPrecision || precision < 0 {
		s.Type = rows.Type{Kind: rows.String}
	}
	return s
}

// countShape keeps nanoseconds as text, since columns hold microseconds.
func countShape(kind rows.Kind, unit time.Duration) *Shape {
	s := &Shape{Type: rows.Type{Kind: kind}, Unit: unit, Clock: kind == rows.Time}
	if unit == time.Nanosecond {
		s.Type.Kind = rows.String
	}
	return s
}

// clockShape is a database's time, which may be 24:00 in PostgreSQL, and any span of up to 839 hours in MySQL.
// A time column holds neither. The unit is 0 if the values are text.
func clockShape(unit time.Duration) *Shape {
	return &Shape{Type: rows.Type{Kind: rows.Time}, Wider: textType, Unit: unit, Clock: true}
}

func nestedShape(kind rows.Kind, members ...Member) *Shape {
	return &Shape{Type: rows.Type{Kind: kind}, Members: members}
}

// Member returns the shape of a member, or nil. The shape itself may be nil.
func (s *Shape) Member(name string) *Shape {
	for i := 0; s != nil && i < len(s.Members); i++ {
		if s.Members[i].Name == name {
			return s.Members[i].Shape
		}
	}
	return nil
}

// keptSchemaBytes is how much schema text a reader remembers.
const keptSchemaBytes = 8 << 20

// shapeCache finds a shape by the text that it was made from.
type shapeCache struct {
	shapes map[string]*Shape
	bytes  int
}

func (c *shapeCache) get(text []byte, build func() (*Shape, error)) (*Shape, error) {
	if s := c.shapes[string(text)]; s != nil {
		return s, nil
	}
	s, err := build()
	if err != nil {
		return nil, err
	}
	if c.bytes += len(text); c.shapes == nil || c.bytes > keptSchemaBytes {
		c.shapes, c.bytes = map[string]*Shape{}, len(text)
	}
	c.shapes[string(text)] = s
	return s, nil
}
