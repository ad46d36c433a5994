package parquet

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/rows"
)

// project returns the file's own version of the wanted columns, and how it stores them.
func project(columns []pqarrow.SchemaField, wanted *rows.Schema) (stored *rows.Schema, found []pqarrow.SchemaField, err error) {
	stored = &rows.Schema{}
	for _, column := range columns {
		id, err := fieldID(*column.Field)
		if err != nil {
			return nil, nil, err
		}
		at := wanted.Index(id)
		if at < 0 {
			continue
		}
		field, err := fieldOf(*column.Field)
		if err != nil {
			return nil, nil, err
		}
		if want := wanted.Fields[at]; !readableAs(field.Type, want.Type) {
			return nil, nil, fmt.Errorf("column %s is stored as %v, which cannot be read as %v", want.Name, field.Type, want.Type)
		}
		stored.Fields, found = append(stored.Fields, field), append(found, column)
	}
	return stored, found, nil
}

func appendLeaves(leaves []int, column pqarrow.SchemaField) []int {
	if len(column.Children) == 0 {
		return append(leaves, column.ColIndex)
	}
	for _, child := range column.Children {
		leaves = appendLeaves(leaves, child)
	}
	return leaves
}

func fieldID(f arrow.Field) (int, error) {
	text, _ := f.Metadata.GetValue("PARQUET:field_id")
	id, err := strconv.Atoi(text)
	if err != nil || id < 0 {
		return 0, fmt.Errorf("column %s has no field ID; have the engine that added the file rewrite it", f.Name)
	}
	return id, nil
}

var plainKinds = map[arrow.Type]rows.Kind{
	arrow.BOOL: rows.Boolean, arrow.INT32: rows.Int, arrow.INT64: rows.Long, arrow.FLOAT32: rows.Float, arrow.FLOAT64: rows.Double,
	arrow.DATE32: rows.Date, arrow.STRING: rows.String, arrow.BINARY: rows.Binary,
}

func fieldOf(f arrow.Field) (field rows.Field, err error) {
	field = rows.Field{Name: f.Name, Type: rows.Type{Kind: plainKinds[f.Type.ID()]}}
	if field.ID, err = fieldID(f); err != nil {
		return field, err
	}
	var members []arrow.Field
	switch t := f.Type.(type) {
	case *arrow.Decimal128Type:
		field.Type = rows.Type{Kind: rows.Decimal, Precision: int(t.Precision), Scale: int(t.Scale)}
	case *arrow.Time64Type:
		if t.Unit == arrow.Microsecond {
			field.Type.Kind = rows.Time
		}
	case *arrow.TimestampType:
		if t.Unit == arrow.Microsecond && t.TimeZone == "" {
			field.Type.Kind = rows.Timestamp
		} else if t.Unit == arrow.Microsecond {
			field.Type.Kind = rows.TimestampTZ
		}
	case *arrow.FixedSizeBinaryType:
		field.Type = rows.Type{Kind: rows.Fixed, Length: t.ByteWidth}
	case arrow.ExtensionType:
		if t.ExtensionName() == "arrow.uuid" {
			field.Type.Kind = rows.UUID
		}
	case *arrow.StructType:
		field.Type.Kind, members = rows.Struct, t.Fields()
	case *arrow.MapType:
		field.Type.Kind, members = rows.Map, []arrow.Field{t.KeyField(), t.ItemField()}
	case *arrow.ListType:
		field.Type.Kind, members = rows.List, []arrow.Field{t.ElemField()}
	}
	if field.Type.Kind = cmp.Or(field.Type.Kind, narrowKind(f.Type)); field.Type.Kind == 0 {
		return field, fmt.Errorf("column %s is stored as %v, which is not a table's type", f.Name, f.Type)
	}
	for _, m := range members {
		member, err := fieldOf(m)
		if err != nil {
			return field, err
		}
		field.Type.Fields = append(field.Type.Fields, member)
	}
	return field, nil
}

func readableAs(stored, wanted rows.Type) bool {
	if !stored.Nested() {
		return stored.Equal(wanted) || stored.WidensTo(wanted)
	}
	for _, member := range stored.Fields {
		at := slices.IndexFunc(wanted.Fields, func(f rows.Field) bool { return f.ID == member.ID })
		if at >= 0 && !readableAs(member.Type, wanted.Fields[at].Type) {
			return false
		}
	}
	return stored.Kind == wanted.Kind
}

// relabel gives an array a type with the same layout, or widens a narrow one.
func relabel(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	if narrowKind(data.DataType()) != 0 {
		return widened(data, to)
	}
	var children []arrow.ArrayData
	if nested, ok := to.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, relabel(data.Children()[i], field.Type))
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), 0)
}
