package flow

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/formats/rows"
)

var (
	// StringType is the type of a column for which the script gives no type.
	StringType = rows.Type{Kind: rows.String}
	// VectorType is the type of an embedding.
	VectorType = rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: "element", Type: rows.Type{Kind: rows.Float}}}}
)

// IsTime reports whether a type is a date or a timestamp.
func IsTime(t rows.Type) bool {
	return t.Kind == rows.Date || t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ
}

// NewSchema returns a schema of the fields, with fresh IDs.
func NewSchema(fields []rows.Field) *rows.Schema {
	schema := &rows.Schema{}
	schema.Fields = WithIDs(fields, &schema.LastID)
	return schema
}

// WithIDs returns a copy of fields with new IDs after *last, and advances *last. Fields are numbered before their
// nested members. Map keys become required.
func WithIDs(fields []rows.Field, last *int) []rows.Field {
	fields = slices.Clone(fields)
	for i := range fields {
		*last++
		fields[i].ID = *last
	}
	for i := range fields {
		t := &fields[i].Type
		t.Fields = WithIDs(t.Fields, last)
		if t.Kind == rows.Map {
			t.Fields[0].Required = true
		}
	}
	return fields
}

// FindField returns the position of a field, or -1. It prefers the exact name to one in another letter case.
func FindField(fields []rows.Field, name string) int {
	if i := slices.IndexFunc(fields, func(f rows.Field) bool { return f.Name == name }); i >= 0 {
		return i
	}
	return slices.IndexFunc(fields, func(f rows.Field) bool { return strings.EqualFold(f.Name, name) })
}

// FieldNames lists the fields' names in quotes, for a message.
func FieldNames(fields []rows.Field) string {
	names := make([]string, len(fields))
	for i, field := range fields {
		names[i] = fmt.Sprintf("%q", field.Name)
	}
	return strings.Join(names, ", ")
}

// ExtendSchema returns the schema with more columns at its end.
func ExtendSchema(from *rows.Schema, added ...rows.Field) (*rows.Schema, error) {
	to := &rows.Schema{Fields: slices.Clone(from.Fields), Key: from.Key, LastID: from.LastID}
	for _, field := range WithIDs(added, &to.LastID) {
		if FindField(to.Fields, field.Name) >= 0 {
			return nil, fmt.Errorf("there is a column %q already: give the new one another name", field.Name)
		}
		to.Fields = append(to.Fields, field)
	}
	return to, nil
}

// NamedColumn returns the position of the column that a step's parameter names.
func NamedColumn(from *rows.Schema, parameter, name string) (int, error) {
	at := FindField(from.Fields, name)
	if at < 0 {
		return at, fmt.Errorf("%s names %q, which is not among the columns %s",
			parameter, name, FieldNames(from.Fields))
	}
	return at, nil
}
