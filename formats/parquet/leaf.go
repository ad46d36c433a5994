package parquet

import (
	"slices"

	"lakefeed/formats/parquet/internal/encoding"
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

// leaf is a primitive column of the file that is being written.
type leaf struct {
	// steps lead from a top-level column down to the leaf itself.
	steps []step
	// path has the names of the steps, and of the repeated groups between them.
	path []string
	// maxDef and maxRep are the highest definition and repetition levels.
	maxDef, maxRep uint8

	physical int
	// width is the size of a value, and 0 for byte arrays. A boolean takes a byte until it is written.
	width int
	form  Form
	codec Codec
	// encoding is how the values are encoded in a chunk without a dictionary.
	encoding int
}

// step is one field on the way from a top-level column down to a leaf.
type step struct {
	field rows.Field
	// index is the field's position among its siblings.
	index int
}

func (l *leaf) field() *rows.Field { return &l.steps[len(l.steps)-1].field }

// repeatedGroupNames are the names of the groups that Parquet puts between a list or a map and its members.
var repeatedGroupNames = map[rows.Kind]string{rows.List: "list", rows.Map: "key_value"}

// members returns a nested type's fields as Parquet has them: a map's key is required.
func members(t rows.Type) []rows.Field {
	if t.Kind != rows.Map {
		return t.Fields
	}
	fields := slices.Clone(t.Fields)
	fields[0].Required = true
	return fields
}

func (o Options) leavesOf(schema *rows.Schema) []leaf {
	return o.appendLeaves(make([]leaf, 0, len(schema.Fields)), schema.Fields, leaf{codec: o.Codec})
}

// appendLeaves appends the leaves under some siblings. parent has the steps, path and levels that lead to them.
func (o Options) appendLeaves(leaves []leaf, siblings []rows.Field, parent leaf) []leaf {
	for i, f := range siblings {
		l := parent
		l.steps = append(slices.Clip(l.steps), step{f, i})
		l.path = append(slices.Clip(l.path), f.Name)
		if !f.Required {
			l.maxDef++
		}
		if group, isRepeated := repeatedGroupNames[f.Type.Kind]; isRepeated {
			l.path = append(l.path, group)
			l.maxDef++
			l.maxRep++
		}
		if f.Type.Nested() {
			leaves = o.appendLeaves(leaves, members(f.Type), l)
			continue
		}
		l.form = o.Forms[f.ID]
		l.physical, l.width = l.form.physicalType(f.Type)
		l.encoding = encoding.Plain
		if o.Deltas && (l.physical == typeInt32 || l.physical == typeInt64) {
			l.encoding = encoding.DeltaBinaryPacked
		}
		leaves = append(leaves, l)
	}
	return leaves
}

// physicalType returns how a primitive is stored in this form.
func (f Form) physicalType(t rows.Type) (physical, width int) {
	switch {
	case f.Int96:
		return typeInt96, 12
	case f.Millis && t.Kind == rows.Time:
		return typeInt32, 4
	case f.DecimalBytes > 0:
		return typeFixed, f.DecimalBytes
	case f.DecimalInt64:
		return typeInt64, 8
	default:
		return usualPhysicalType(t)
	}
}

func usualPhysicalType(t rows.Type) (physical, width int) {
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
		return typeFixed, uuidBytes
	case rows.Fixed:
		return typeFixed, t.Length
	case rows.Decimal:
		if t.Precision <= 9 {
			return typeInt32, 4
		}
		if t.Precision > 18 {
			return typeFixed, DecimalBytes(t.Precision)
		}
	}
	return typeInt64, 8
}
