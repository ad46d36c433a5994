// Package rows defines the form in which data passes through lakefeed: a Batch of Arrow columns with an operation for
// each row, under a Schema whose fields have IDs. Start at Batch and Schema.
//
// Conform adapts a batch to another version of its schema, Gather copies chosen rows, and AppendJSON prints one.
// Package columns, below this one, builds the columns value by value.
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
	return s == other || (s != nil && other != nil &&
		slices.Equal(s.Key, other.Key) && slices.EqualFunc(s.Fields, other.Fields, Field.Equal))
}

// Equal reports whether two fields are alike in every respect.
func (f Field) Equal(other Field) bool {
	return f.ID == other.ID && f.Name == other.Name && f.Required == other.Required && f.Type.Equal(other.Type)
}

// Width counts the fields and all their members. That is the number of values in a row whose lists each have
// one element.
func Width(fields []Field) int {
	width := len(fields)
	for i := range fields {
		width += Width(fields[i].Type.Fields)
	}
	return width
}
