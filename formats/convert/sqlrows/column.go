// Package sqlrows collects the rows that PostgreSQL and MySQL send, in their text or binary form, into Arrow batches.
//
// Types and values come out as package events makes them from Debezium's events under its default settings. So a
// backfill and a stream can write to one table.
//
// Start at Builder. Column.typeAndDecoder lists the types.
package sqlrows

import (
	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/rows"
)

// Column describes a result's column. It has the same fields as database.Column, which documents them.
type Column struct {
	Name             string
	Type             string
	Precision, Scale int
	Array, Binary    bool
	Offset           int
}

// Unbounded, as the Precision of a date or timestamp, asks for a string column, because some values fit no date or
// timestamp column. The values must be sent as text.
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
	binaryOrText := func(kind rows.Kind, binary, text decoder) (rows.Type, decoder) {
		if c.Binary {
			return rows.Type{Kind: kind}, binary
		}
		return rows.Type{Kind: kind}, text
	}
	switch c.Type {
	case "boolean":
		return binaryOrText(rows.Boolean, binaryInteger(2), textBoolean)
	case "int":
		return binaryOrText(rows.Int, binaryInteger(32), textInteger(32))
	case "long":
		return binaryOrText(rows.Long, binaryInteger(64), textInteger(64))
	case "float":
		return binaryOrText(rows.Float, binaryFloat, textFloat(32))
	case "double":
		return binaryOrText(rows.Double, binaryFloat, textFloat(64))
	case "decimal":
		return c.decimalTypeAndDecoder()
	case "money":
		return rows.Type{Kind: rows.Decimal, Precision: scalars.MaxPrecision, Scale: c.Scale}, binaryMoney
	case "date":
		return binaryOrText(rows.Date, binaryDate, textDate)
	case "time":
		return binaryOrText(rows.String, binaryTime, textTime)
	case "timetz":
		return binaryOrText(rows.String, binaryZonedTime, textZonedTime)
	case "timestamp":
		return binaryOrText(rows.Timestamp, binaryTimestamp, textTimestamp(0))
	case "timestamptz":
		return binaryOrText(rows.TimestampTZ, binaryTimestamp, textTimestamp(c.Offset))
	case "vector":
		element := rows.Field{Name: "element", Type: rows.Type{Kind: rows.Float}}
		return rows.Type{Kind: rows.List, Fields: []rows.Field{element}}, binaryVector
	case "interval":
		return rows.Type{Kind: rows.Long}, binaryInterval
	case "bytes":
		return binaryOrText(rows.Binary, appendRaw, hexBytes)
	case "bits":
		if c.Precision == 1 {
			return binaryOrText(rows.Boolean, binaryInteger(2), textBoolean)
		}
		return binaryOrText(rows.Binary, binaryBits, textBits)
	case "geometry":
		return rows.Type{Kind: rows.Struct, Fields: []rows.Field{wkb, srid}}, binaryGeometry
	case "point":
		double := rows.Type{Kind: rows.Double}
		t, decode := binaryOrText(rows.Struct, binaryPoint, textPoint)
		t.Fields = []rows.Field{{Name: "x", Type: double}, {Name: "y", Type: double}, wkb, srid}
		return t, decode
	}
	return rows.Type{Kind: rows.String}, appendText
}

// decimalTypeAndDecoder uses a string column if the precision is unknown, or too large for a decimal column.
func (c Column) decimalTypeAndDecoder() (rows.Type, decoder) {
	t := rows.Type{Kind: rows.Decimal, Precision: max(c.Precision, c.Scale) + max(0, -c.Scale), Scale: max(0, c.Scale)}
	switch {
	case c.Precision == 0:
		return rows.Type{Kind: rows.String}, trimmedDecimalAsText
	case t.Precision > scalars.MaxPrecision:
		return rows.Type{Kind: rows.String}, decimalAsText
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
