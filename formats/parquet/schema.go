package parquet

import (
	"slices"

	"lakefeed/formats/rows"
)

// Parquet's physical types.
const (
	typeBoolean = 0
	typeInt32   = 1
	typeInt64   = 2
	typeInt96   = 3
	typeFloat   = 4
	typeDouble  = 5
	typeBytes   = 6
	typeFixed   = 7
)

const (
	required = 0
	optional = 1
	repeated = 2
)

// leaf is a primitive column of the file.
type leaf struct {
	// steps lead from a top-level column down to the leaf itself.
	steps          []step
	path           []string
	maxDef, maxRep uint8
	physical       int
	// width is the size of a value, and 0 for byte arrays. A boolean takes a byte until it is written.
	width  int
	form   Form
	codec  Codec
	deltas bool
}

type step struct {
	field rows.Field
	// index is the field's place among its parent's.
	index int
}

// encoding is that of the leaf's pages where a dictionary does not pay.
func (l *leaf) encoding() int {
	switch {
	case l.deltas && (l.physical == typeInt32 || l.physical == typeInt64):
		return encodingDeltas
	case l.deltas && l.physical == typeBytes:
		return encodingDeltaLengths
	}
	return encodingPlain
}

func (l *leaf) field() rows.Field { return l.steps[len(l.steps)-1].field }

// members returns a nested type's fields as Parquet has them: a map's key is required.
func members(t rows.Type) []rows.Field {
	if t.Kind != rows.Map {
		return t.Fields
	}
	fields := slices.Clone(t.Fields)
	fields[0].Required = true
	return fields
}

var entryNames = map[rows.Kind]string{rows.List: "list", rows.Map: "key_value"}

func leavesOf(fields []rows.Field, above leaf, forms map[int]Form) (leaves []leaf) {
	for i, f := range fields {
		l := above
		l.steps, l.path = append(slices.Clip(l.steps), step{f, i}), append(slices.Clip(l.path), f.Name)
		if !f.Required {
			l.maxDef++
		}
		if entry, isRepeated := entryNames[f.Type.Kind]; isRepeated {
			l.path, l.maxDef, l.maxRep = append(l.path, entry), l.maxDef+1, l.maxRep+1
		}
		if f.Type.Nested() {
			leaves = append(leaves, leavesOf(members(f.Type), l, forms)...)
			continue
		}
		l.form = forms[f.ID]
		l.physical, l.width = l.form.physicalType(f.Type)
		leaves = append(leaves, l)
	}
	return leaves
}

func physicalType(t rows.Type) (physical, width int) {
	switch t.Kind {
	case rows.Boolean:
		return typeBoolean, 1
	case rows.Int, rows.Date:
		return typeInt32, 4
	case rows.Float:
		return typeFloat, 4
	case rows.Double:
		return typeDouble, 8
	case rows.String, rows.Binary:
		return typeBytes, 0
	case rows.UUID:
		return typeFixed, 16
	case rows.Fixed:
		return typeFixed, t.Length
	case rows.Decimal:
		if t.Precision <= 9 {
			return typeInt32, 4
		} else if t.Precision > 18 {
			return typeFixed, DecimalBytes(t.Precision)
		}
	}
	return typeInt64, 8
}

// schemaElements appends the fields depth first, and counts the elements.
func schemaElements(t *thrift, fields []rows.Field, forms map[int]Form) (count int) {
	for _, f := range fields {
		entry, isRepeated := entryNames[f.Type.Kind]
		t.element(func() { schemaElement(t, f, forms[f.ID], isRepeated) })
		if count++; isRepeated {
			count++
			t.element(func() {
				t.i32(3, repeated)
				t.binary(4, []byte(entry))
				t.i32(5, len(f.Type.Fields))
			})
		}
		count += schemaElements(t, members(f.Type), forms)
	}
	return count
}

// The numbers of a kind's annotation as a ConvertedType and in the LogicalType union.
var (
	convertedTypes = map[rows.Kind]int{rows.String: 0, rows.Map: 1, rows.List: 3, rows.Decimal: 5, rows.Date: 6, rows.TimestampTZ: 10}
	logicalTypes   = map[rows.Kind]int{
		rows.String: 1, rows.Map: 2, rows.List: 3, rows.Decimal: 5, rows.Date: 6, rows.Time: 7, rows.Timestamp: 8, rows.TimestampTZ: 8, rows.UUID: 14,
	}
)

func schemaElement(t *thrift, f rows.Field, form Form, isRepeated bool) {
	kind := f.Type.Kind
	if !f.Type.Nested() {
		physical, width := form.physicalType(f.Type)
		if t.i32(1, physical); physical == typeFixed {
			t.i32(2, width)
		}
	}
	if f.Required {
		t.i32(3, required)
	} else {
		t.i32(3, optional)
	}
	t.binary(4, []byte(f.Name))
	if isRepeated {
		t.i32(5, 1)
	} else if kind == rows.Struct {
		t.i32(5, len(f.Type.Fields))
	}
	converted, logical := form.annotation(kind)
	if converted >= 0 {
		t.i32(6, converted)
	}
	if kind == rows.Decimal {
		t.i32(7, f.Type.Scale)
		t.i32(8, f.Type.Precision)
	}
	t.i32(9, f.ID)
	if logical >= 0 {
		t.member(10, func() { t.member(logical, func() { logicalParameters(t, f.Type, form) }) })
	}
}

func logicalParameters(t *thrift, of rows.Type, form Form) {
	const milliseconds, microseconds = 1, 2
	unit := microseconds
	if form.Millis {
		unit = milliseconds
	}
	switch of.Kind {
	case rows.Int:
		t.field(1, thriftByte)
		t.out = append(t.out, byte(form.Bits))
		t.flag(2, true)
	case rows.Decimal:
		t.i32(1, of.Scale)
		t.i32(2, of.Precision)
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		// TIME_MILLIS is by definition adjusted to UTC.
		t.flag(1, of.Kind == rows.TimestampTZ || of.Kind == rows.Time && form.Millis)
		t.member(2, func() { t.member(unit, noFields) })
	}
}
