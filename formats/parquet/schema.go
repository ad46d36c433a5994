package parquet

// A footer lists the schema as SchemaElement structs, depth first. Each type is annotated twice: as a LogicalType,
// and as the ConvertedType that older readers know.

import (
	"lakefeed/formats/parquet/internal/thrift"
	"lakefeed/formats/rows"
)

// The fields of a SchemaElement.
const (
	elementType       = 1
	elementLength     = 2
	elementRepetition = 3
	elementName       = 4
	elementChildren   = 5
	elementConverted  = 6
	elementScale      = 7
	elementPrecision  = 8
	elementFieldID    = 9
	elementLogical    = 10
)

// The values of FieldRepetitionType.
const (
	required = 0
	optional = 1
	repeated = 2
)

// convertedTypes has each kind's value of the ConvertedType enum.
var convertedTypes = map[rows.Kind]int{
	rows.String: 0, rows.Map: 1, rows.List: 3, rows.Decimal: 5, rows.Date: 6, rows.TimestampTZ: 10,
}

// logicalTypes has each kind's member of the LogicalType union.
var logicalTypes = map[rows.Kind]int{
	rows.String: 1, rows.Map: 2, rows.List: 3, rows.Decimal: 5, rows.Date: 6, rows.Time: 7,
	rows.Timestamp: 8, rows.TimestampTZ: 8, rows.UUID: 14,
}

// countElements counts the elements of some fields and of all their members.
func countElements(fields []rows.Field) int {
	count := len(fields)
	for _, f := range fields {
		if _, isRepeated := repeatedGroupNames[f.Type.Kind]; isRepeated {
			count++
		}
		count += countElements(f.Type.Fields)
	}
	return count
}

func writeSchema(t *thrift.Writer, columns []rows.Field, forms map[int]Form) {
	t.StructElement(func() {
		t.String(elementName, "table")
		t.I32(elementChildren, len(columns))
	})
	writeElements(t, columns, forms)
}

func writeElements(t *thrift.Writer, fields []rows.Field, forms map[int]Form) {
	for _, f := range fields {
		t.StructElement(func() { writeElement(t, f, forms[f.ID]) })
		if group, isRepeated := repeatedGroupNames[f.Type.Kind]; isRepeated {
			t.StructElement(func() {
				t.I32(elementRepetition, repeated)
				t.String(elementName, group)
				t.I32(elementChildren, len(f.Type.Fields))
			})
		}
		writeElements(t, members(f.Type), forms)
	}
}

func writeElement(t *thrift.Writer, f rows.Field, form Form) {
	kind := f.Type.Kind
	if !f.Type.Nested() {
		physical, width := form.physicalType(f.Type)
		t.I32(elementType, physical)
		if physical == typeFixed {
			t.I32(elementLength, width)
		}
	}
	if f.Required {
		t.I32(elementRepetition, required)
	} else {
		t.I32(elementRepetition, optional)
	}
	t.String(elementName, f.Name)
	switch kind {
	case rows.List, rows.Map:
		t.I32(elementChildren, 1)
	case rows.Struct:
		t.I32(elementChildren, len(f.Type.Fields))
	}
	if converted, ok := form.convertedType(kind); ok {
		t.I32(elementConverted, converted)
	}
	if kind == rows.Decimal {
		t.I32(elementScale, f.Type.Scale)
		t.I32(elementPrecision, f.Type.Precision)
	}
	t.I32(elementFieldID, f.ID)
	if logical, ok := form.logicalType(kind); ok {
		t.Struct(elementLogical, func() {
			t.Struct(logical, func() { writeLogicalParameters(t, f.Type, form) })
		})
	}
}

func (f Form) convertedType(kind rows.Kind) (converted int, ok bool) {
	const timeMillis, timestampMillis, int8Type, int16Type = 7, 9, 15, 16
	switch {
	case f.Int96:
		return 0, false
	case f.Bits == 8:
		return int8Type, true
	case f.Bits == 16:
		return int16Type, true
	case f.Millis && kind == rows.Time:
		return timeMillis, true
	case f.Millis && kind == rows.TimestampTZ:
		return timestampMillis, true
	}
	converted, ok = convertedTypes[kind]
	return converted, ok
}

func (f Form) logicalType(kind rows.Kind) (member int, ok bool) {
	const integer = 10
	switch {
	case f.Int96:
		return 0, false
	case f.Bits > 0:
		return integer, true
	}
	member, ok = logicalTypes[kind]
	return member, ok
}

func writeLogicalParameters(t *thrift.Writer, of rows.Type, form Form) {
	switch of.Kind {
	case rows.Int:
		const bitWidth, isSigned = 1, 2
		t.I8(bitWidth, form.Bits)
		t.Bool(isSigned, true)
	case rows.Decimal:
		const scale, precision = 1, 2
		t.I32(scale, of.Scale)
		t.I32(precision, of.Precision)
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		const isAdjustedToUTC, unitID = 1, 2
		const milliseconds, microseconds = 1, 2
		unit := microseconds
		if form.Millis {
			unit = milliseconds
		}
		// TIME_MILLIS is by definition adjusted to UTC.
		t.Bool(isAdjustedToUTC, of.Kind == rows.TimestampTZ || (of.Kind == rows.Time && form.Millis))
		t.Struct(unitID, func() { t.EmptyStruct(unit) })
	}
}
