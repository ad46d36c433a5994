package external

// These methods tell what a file's footer says beyond the types of Reader.Schema.

import (
	"slices"

	"github.com/apache/arrow-go/v18/parquet/schema"
)

// HoldsNanos reports whether a top-level column, or a member of it, has a type with digits below a microsecond.
func (r *Reader) HoldsNanos(position int) bool {
	column := r.file.Fields[position]
	return slices.ContainsFunc(r.file.Leaves[column.FirstLeaf:column.EndLeaf], holdsNanos)
}

// MicrosOnly reports whether the file's writer is one that leaves the digits below a microsecond at zero.
func (r *Reader) MicrosOnly() bool { return r.settings.microsOnly }

// DurationUnit names the unit of a top-level column that Arrow wrote as a duration, which arrives
// as a number. For a nested column it is that of the first such member. Otherwise it is empty.
func (r *Reader) DurationUnit(position int) string {
	if r.settings.arrowTypes == nil {
		return ""
	}
	column := r.file.Fields[position]
	for _, t := range r.settings.arrowTypes[column.FirstLeaf:column.EndLeaf] {
		if t.kind == arrowDuration {
			return arrowUnits[t.unit].name
		}
	}
	return ""
}

// NullFields returns the IDs of the fields of the null type, which Arrow gives a column that has no value.
func (r *Reader) NullFields() map[int]bool {
	ids := map[int]bool{}
	for i, leaf := range r.file.Leaves {
		if _, isNull := leaf.Primitive.LogicalType().(schema.NullLogicalType); isNull {
			ids[r.mapping.leaves[i].id] = true
		}
	}
	return ids
}
