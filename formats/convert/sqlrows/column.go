// Package sqlrows collects the rows that PostgreSQL and MySQL send, in their text or binary form, into Arrow batches.
//
// A column gets the type, and a value the form, that package events gives it from Debezium's default events. So a
// backfill and a stream can write to one table.
//
// Start at Builder. Column.typeAndDecoder lists the types.
package sqlrows

import (
	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

// Column describes a result's column. It converts from database.Column, which explains the fields.
type Column struct {
	Name             string
	Type             string
	Precision, Scale int
	Array, Binary    bool
	Offset           int
}

// Unbounded is the Precision of a date or timestamp, sent as text, that has values which only a string column keeps.
const Unbounded = -1

var (
	wkb  = rows.Field{Name: "wkb", Type: rows.Type{Kind: rows.Binary}}
	srid = rows.Field{Name: "srid", Type: rows.Type{Kind: rows.Int}}
)

// typeAndDecoder returns a column's type, without IDs, and the decoder of its values.
func (c Column) typeAndDecoder() (rows.Type, decoder) {
	if c.Array {
		c.Array = false
		element, decode := c.typeAndDecoder()
		return rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: "element", Type: element}}}, arrayOf(decode)
	}
	if c.Precision == Unbounded && c.Type == "timestamptz" {
		return rows.Type{Kind: rows.String}, utcText(c.Offset)
	}
	if c.Precision == Unbounded {
		return rows.Type{Kind: rows.String}, isoText
	}
	either := func(kind rows.Kind, binary, text decoder) (rows.Type, decoder) {
		if c.Binary {
			return rows.Type{Kind: kind}, binary
		}
		return rows.Type{Kind: kind}, text
	}
	switch c.Type {
	case "boolean":
		return either(rows.Boolean, binaryInteger(2), textBoolean)
	case "int":
		return either(rows.Int, binaryInteger(32), textInteger(32))
	case "long":
		return either(rows.Long, binaryInteger(64), textInteger(64))
	case "float":
		return either(rows.Float, binaryFloat, textFloat(32))
	case "double":
		return either(rows.Double, binaryFloat, textFloat(64))
	case "decimal":
		return c.decimalTypeAndDecoder()
	case "money":
		return rows.Type{Kind: rows.Decimal, Precision: scalars.MaxPrecision, Scale: c.Scale}, binaryMoney
	case "date":
		return either(rows.Date, binaryDate, textDate)
	case "time":
		return either(rows.String, binaryTime, textTime)
	case "timetz":
		return either(rows.String, binaryZonedTime, textZonedTime)
	case "timestamp":
		return either(rows.Timestamp, binaryTimestamp, textTimestamp(0))
	case "timestamptz":
		return either(rows.TimestampTZ, binaryTimestamp, textTimestamp(c.Offset))
	case "vector":
		element := rows.Field{Name: "element", Type: rows.Type{Kind: rows.Float}}
		return rows.Type{Kind: rows.List, Fields: []rows.Field{element}}, binaryVector
	case "interval":
		return rows.Type{Kind: rows.Long}, binaryInterval
	case "bytes":
		return either(rows.Binary, appendRaw, hexBytes)
	case "bits":
		if c.Precision == 1 {
			return either(rows.Boolean, binaryInteger(2), textBoolean)
		}
		return either(rows.Binary, binaryBits, textBits)
	case "geometry":
		return rows.Type{Kind: rows.Struct, Fields: []rows.Field{wkb, srid}}, binaryGeometry
	case "point":
		double := rows.Type{Kind: rows.Double}
		t, decode := either(rows.Struct, binaryPoint, textPoint)
		t.Fields = []rows.Field{{Name: "x", Type: double}, {Name: "y", Type: double}, wkb, srid}
		return t, decode
	}
	return rows.Type{Kind: rows.String}, appendText
}

// decimalTypeAndDecoder keeps as exact text what no decimal column holds.
func (c Column) decimalTypeAndDecoder() (rows.Type, decoder) {
	t := rows.Type{Kind: rows.Decimal, Precision: max(c.Precision, c.Scale) + max(0, -c.Scale), Scale: max(0, c.Scale)}
	switch {
	case c.Precision == 0:
		return rows.Type{Kind: rows.String}, shortestNumber
	case t.Precision > scalars.MaxPrecision:
		return rows.Type{Kind: rows.String}, longNumber
	}
	return t, textDecimal(t.Precision, t.Scale)
}

// Fields returns the columns' names and types, without IDs.
func Fields(columns []Column) []rows.Field {
	fields := make([]rows.Field, len(columns))
	for i, column := range columns {
		fields[i].Name = column.Name
		fields[i].Type, _ = column.typeAndDecoder()
	}
	return fields
}
