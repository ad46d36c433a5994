// Package rows is the shape in which data travels through lakefeed: Arrow
// columns with an operation per row, under a schema whose fields have ids.
package rows

import "slices"

// Field is a column, or a member of a nested type. Its ID is unique in the
// schema and survives renaming and widening; data is matched by ID alone.
type Field struct {
	ID       int
	Name     string
	Type     Type
	Required bool
}

// Schema describes a table. It is never changed once shared: evolution builds
// a new one, so equal pointers mean equal schemas.
type Schema struct {
	Fields []Field
	// Key holds the IDs of the top-level key columns. Empty means append-only.
	Key []int
	// LastID is the highest ID ever used, dropped fields included.
	LastID int
}

// Index returns the position of the top-level column with this ID, or -1.
func (s *Schema) Index(id int) int {
	return slices.IndexFunc(s.Fields, func(f Field) bool { return f.ID == id })
}

// Project returns a keyless schema of the given top-level columns, in that order.
func (s *Schema) Project(ids []int) *Schema {
	out := &Schema{LastID: s.LastID}
	for _, id := range ids {
		out.Fields = append(out.Fields, s.Fields[s.Index(id)])
	}
	return out
}

// Equal reports whether two schemas have the same fields and key.
func (s *Schema) Equal(other *Schema) bool {
	return s == other || s != nil && other != nil &&
		slices.Equal(s.Key, other.Key) && slices.EqualFunc(s.Fields, other.Fields, Field.Equal)
}

// Equal reports whether two fields are alike in every respect.
func (f Field) Equal(other Field) bool {
	return f.ID == other.ID && f.Name == other.Name && f.Required == other.Required && f.Type.Equal(other.Type)
}

// Width counts the fields and all their members: the cells of a row whose lists each have one element.
func Width(fields []Field) int {
	width := len(fields)
	for i := range fields {
		width += Width(fields[i].Type.Fields)
	}
	return width
}
