package envelopes

import (
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

// Shape is a source's type for a value, with the way that its events encode one. A shape never changes, and a Reader
// gives the same pointer for the same schema, so shapes can be compared by pointer.
type Shape struct {
	// Type has no Fields: a nested shape has Members instead.
	Type rows.Type
	// NewColumnType, if it has a kind, replaces Type for a new column, because the source has values that Type cannot
	// hold. An existing column of Type stays, and takes the values that fit.
	NewColumnType rows.Type
	Encoding      Encoding
	// Scale is that of a Base64Decimal or a RawDecimal.
	Scale int
	// Unit is what a number counts, if it is a date or a time.
	Unit time.Duration
	// TimeOfDay says that the values count from midnight.
	TimeOfDay bool
	// Labels are the values of an EnumNumber or a SetMask.
	Labels []string
	// ZeroAtEpoch says that the first instant of 1970 stands for MySQL's zero date.
	ZeroAtEpoch bool
	// Inexact says that the source's own values may have more digits than Type holds.
	Inexact bool
	Members []Member
}

// Member is a struct's field, a list's element, or a map's key or value.
type Member struct {
	Name  string
	Shape *Shape
}

// Encoding is how an event writes a value that JSON has no type for.
type Encoding uint8

// The encodings. JSON events use Base64 for bytes, and Avro gives them Raw.
const (
	Plain Encoding = iota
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

func bytesShape(encoding Encoding) *Shape {
	return &Shape{Type: rows.Type{Kind: rows.Binary}, Encoding: encoding}
}

// decimalShape uses a string for a decimal that no decimal column can hold. A precision of 0 is an unknown one.
func decimalShape(encoding Encoding, precision, scale int) *Shape {
	if precision == 0 {
		precision = scalars.MaxPrecision
	}
	// A column's scale lies between 0 and its precision. A database's need not.
	t := rows.Type{Kind: rows.Decimal, Precision: max(precision, scale) + max(0, -scale), Scale: max(0, scale)}
	s := &Shape{Type: t, Encoding: encoding, Scale: scale}
	if s.Type.Precision > scalars.MaxPrecision || precision < 0 {
		s.Type = rows.Type{Kind: rows.String}
	}
	return s
}

// epochShape is a time that comes as a count of units. Nanoseconds are kept as text, since columns hold microseconds.
func epochShape(kind rows.Kind, unit time.Duration) *Shape {
	s := &Shape{Type: rows.Type{Kind: kind}, Unit: unit, TimeOfDay: kind == rows.Time}
	if unit == time.Nanosecond {
		s.Type.Kind = rows.String
	}
	return s
}

// timeOfDayShape is a database's time, which may be 24:00 in PostgreSQL, and any span of up to 839 hours in MySQL.
// A time column holds neither. The unit is 0 if the values are text.
func timeOfDayShape(unit time.Duration) *Shape {
	return &Shape{Type: rows.Type{Kind: rows.Time}, NewColumnType: textType, Unit: unit, TimeOfDay: true}
}

func nestedShape(kind rows.Kind, members ...Member) *Shape {
	return &Shape{Type: rows.Type{Kind: kind}, Members: members}
}

// Member returns the shape of a member, or nil. The shape itself may be nil.
func (s *Shape) Member(name string) *Shape {
	if s == nil {
		return nil
	}
	for i := range s.Members {
		if s.Members[i].Name == name {
			return s.Members[i].Shape
		}
	}
	return nil
}

// maxCachedSchemaBytes is how much schema text a reader remembers.
const maxCachedSchemaBytes = 8 << 20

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
	c.bytes += len(text)
	if c.shapes == nil || c.bytes > maxCachedSchemaBytes {
		c.shapes = map[string]*Shape{}
		c.bytes = len(text)
	}
	c.shapes[string(text)] = s
	return s, nil
}
