package external

import (
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// StoredAs says how a message stores each of its primitives, by the IDs that
// ParseSchema gives them.
func StoredAs(text string) (map[int]*schema.Column, error) {
	p := messageParser{tokens: token.FindAllString(text, -1)}
	root, err := p.message()
	if err != nil {
		return nil, err
	}
	top, _, err := shapes(root, reading{})
	stored, all := map[int]*schema.Column{}, schema.NewSchema(root)
	for ; len(top) > 0; top = append(top[1:], top[0].members...) {
		if s := top[0]; len(s.members) == 0 {
			stored[s.field.ID] = all.Column(s.first)
		}
	}
	return stored, err
}

// HoldsNanos reports whether a top-level column, or a member of it, has a type with digits below a microsecond.
func (r *Reader) HoldsNanos(position int) bool {
	s := r.shapes[position]
	for leaf := s.first; leaf < s.end; leaf++ {
		if holdsNanos(r.meta.Schema.Column(leaf)) {
			return true
		}
	}
	return false
}

// DurationUnit names the unit of a top-level column that Arrow wrote as a duration, which arrives
// as a number. For a nested column it is that of the first such member. Otherwise it is empty.
func (r *Reader) DurationUnit(position int) string {
	if r.how.arrowTypes == nil {
		return ""
	}
	s := r.shapes[position]
	for _, t := range r.how.arrowTypes[s.first:s.end] {
		if t.kind == arrowDuration {
			return arrowUnits[t.unit].name
		}
	}
	return ""
}

// MicrosOnly reports whether the writer is one that leaves such digits at zero.
func (r *Reader) MicrosOnly() bool { return r.how.microsOnly }

// NullFields returns the IDs of the fields of the null type, which Arrow gives a column that has no value.
func (r *Reader) NullFields() map[int]bool {
	ids := map[int]bool{}
	var visit func(siblings []*shape)
	visit = func(siblings []*shape) {
		for _, s := range siblings {
			visit(s.members)
			if s.open != nil && r.meta.Schema.Column(s.first).LogicalType().Equals(schema.NullLogicalType{}) {
				ids[s.field.ID] = true
			}
		}
	}
	visit(r.shapes)
	return ids
}

// RowGroupRows counts the rows of one row group.
func (r *Reader) RowGroupRows(rowGroup int) int64 { return r.meta.RowGroups[rowGroup].NumRows }
