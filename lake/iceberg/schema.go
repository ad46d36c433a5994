package iceberg

import (
	"fmt"
	"slices"

	"github.com/apache/iceberg-go"

	"lakefeed/formats/rows"
)

// primitiveTypes holds the Iceberg types that take no parameters.
var primitiveTypes = map[rows.Kind]iceberg.Type{
	rows.Boolean:     iceberg.PrimitiveTypes.Bool,
	rows.Int:         iceberg.PrimitiveTypes.Int32,
	rows.Long:        iceberg.PrimitiveTypes.Int64,
	rows.Float:       iceberg.PrimitiveTypes.Float32,
	rows.Double:      iceberg.PrimitiveTypes.Float64,
	rows.Date:        iceberg.PrimitiveTypes.Date,
	rows.Time:        iceberg.PrimitiveTypes.Time,
	rows.Timestamp:   iceberg.PrimitiveTypes.Timestamp,
	rows.TimestampTZ: iceberg.PrimitiveTypes.TimestampTz,
	rows.String:      iceberg.PrimitiveTypes.String,
	rows.Binary:      iceberg.PrimitiveTypes.Binary,
	rows.UUID:        iceberg.PrimitiveTypes.UUID,
}

// fromIcebergSchema converts a table's schema. lastID is the highest column ID that the table has ever used.
func fromIcebergSchema(schema *iceberg.Schema, lastID int) (*rows.Schema, error) {
	fields, err := fromIcebergFields(schema.Fields())
	if err != nil {
		return nil, err
	}
	out := &rows.Schema{Fields: fields, Key: slices.Clone(schema.IdentifierFieldIDs), LastID: lastID}
	for _, id := range out.Key {
		if out.Index(id) < 0 {
			name, _ := schema.FindColumnName(id)
			return nil, fmt.Errorf(
				"identifier field %s is nested, and lakefeed takes only top-level columns as keys", name)
		}
	}
	return out, nil
}

func fromIcebergFields(fields []iceberg.NestedField) ([]rows.Field, error) {
	out := make([]rows.Field, len(fields))
	for i, f := range fields {
		if f.InitialDefault != nil {
			return nil, fmt.Errorf("column %s has an initial default, which lakefeed does not support", f.Name)
		}
		typ, err := fromIcebergType(f)
		if err != nil {
			return nil, err
		}
		out[i] = rows.Field{ID: f.ID, Name: f.Name, Type: typ, Required: f.Required}
	}
	return out, nil
}

func fromIcebergType(f iceberg.NestedField) (rows.Type, error) {
	nested := func(kind rows.Kind, members []iceberg.NestedField) (rows.Type, error) {
		fields, err := fromIcebergFields(members)
		return rows.Type{Kind: kind, Fields: fields}, err
	}
	switch t := f.Type.(type) {
	case iceberg.DecimalType:
		return rows.Type{Kind: rows.Decimal, Precision: t.Precision(), Scale: t.Scale()}, nil
	case iceberg.FixedType:
		return rows.Type{Kind: rows.Fixed, Length: t.Len()}, nil
	case *iceberg.StructType:
		return nested(rows.Struct, t.Fields())
	case *iceberg.ListType:
		return nested(rows.List, t.Fields())
	case *iceberg.MapType:
		return nested(rows.Map, t.Fields())
	}
	for kind, primitive := range primitiveTypes {
		if primitive.Equals(f.Type) {
			return rows.Type{Kind: kind}, nil
		}
	}
	return rows.Type{}, fmt.Errorf("column %s has type %s, which lakefeed does not support", f.Name, f.Type)
}

// toIcebergSchema converts a schema that extends stored, which is nil for a new table. It keeps what only Iceberg
// knows about a field, such as its comment.
//
// An optional field never becomes required, since stored rows may hold nulls. Iceberg's identifier fields must be
// required, so a key with an optional column is not recorded.
func toIcebergSchema(schema *rows.Schema, stored *iceberg.Schema) *iceberg.Schema {
	if stored == nil {
		stored = iceberg.NewSchema(0)
	}
	fields := toIcebergFields(schema.Fields, stored)
	key := slices.Clone(schema.Key)
	if slices.ContainsFunc(key, func(id int) bool { return !fields[schema.Index(id)].Required }) {
		key = nil
	}
	return iceberg.NewSchemaWithIdentifiers(0, key, fields...)
}

func toIcebergFields(fields []rows.Field, stored *iceberg.Schema) []iceberg.NestedField {
	out := make([]iceberg.NestedField, len(fields))
	for i, f := range fields {
		field, existed := stored.FindFieldByID(f.ID)
		field.Required = f.Required && (field.Required || !existed)
		field.ID = f.ID
		field.Name = f.Name
		field.Type = toIcebergType(f.Type, stored)
		out[i] = field
	}
	return out
}

func toIcebergType(t rows.Type, stored *iceberg.Schema) iceberg.Type {
	members := toIcebergFields(t.Fields, stored)
	switch t.Kind {
	case rows.Decimal:
		return iceberg.DecimalTypeOf(t.Precision, t.Scale)
	case rows.Fixed:
		return iceberg.FixedTypeOf(t.Length)
	case rows.Struct:
		return &iceberg.StructType{FieldList: members}
	case rows.List:
		element := members[0]
		return &iceberg.ListType{ElementID: element.ID, Element: element.Type, ElementRequired: element.Required}
	case rows.Map:
		key, value := members[0], members[1]
		return &iceberg.MapType{
			KeyID: key.ID, KeyType: key.Type,
			ValueID: value.ID, ValueType: value.Type, ValueRequired: value.Required,
		}
	default:
		return primitiveTypes[t.Kind]
	}
}
