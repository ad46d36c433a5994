package events

import (
	"lakefeed/formats/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/formats/scalars"
)

// follow extends the draft to hold the declared types, and rows of a shape, which may be nil.
func (s *draft) follow(shape *envelopes.Shape, options *Options) error {
	for i := range s.Fields {
		f := &s.Fields[i]
		if declared, ok := options.declared(f.Name); ok && !s.extend(&f.Type, declared.Type, isSame) {
			return incompatible("column %s is of type %v, and columns.types declares %v; make them agree, or rename the column with another engine, so that it is added anew",
				f.Name, f.Type, declared.Type)
		}
	}
	if shape == nil {
		return nil
	}
	if len(shape.Members) > maxFields {
		return errTooManyFields
	}
	for _, member := range shape.Members {
		if options.drops(member.Name) {
			continue
		}
		if declared, ok := options.declared(member.Name); ok {
			s.add(&s.Fields, member.Name, declared.Type)
			continue
		}
		wanted := typeOf(member.Shape)
		if wanted.Kind == 0 {
			continue
		}
		if f := s.add(&s.Fields, member.Name, wanted); !s.extend(&f.Type, wanted, holds) {
			return incompatible("column %s is of type %v, and the source now sends %v. To keep the column and convert the values, declare it as %q in columns.types. "+
				"To start a new one, rename it with another engine", f.Name, f.Type, wanted, f.Type.String())
		}
	}
	return nil
}

// typeOf leaves out structs without members, which no table can hold. Then it may have no kind.
func typeOf(shape *envelopes.Shape) rows.Type {
	t := shape.Type
	if !t.Nested() {
		return t
	}
	for _, member := range shape.Members {
		if inner := typeOf(member.Shape); inner.Kind != 0 {
			t.Fields = append(t.Fields, rows.Field{Name: member.Name, Type: inner})
		}
	}
	if len(t.Fields) == 0 || t.Kind == rows.Map && len(t.Fields) < 2 {
		return rows.Type{}
	}
	return t
}

// extend widens a type, and adds members to it, until enough says that it will do for the wanted one.
func (s *draft) extend(t *rows.Type, wanted rows.Type, enough func(t, wanted rows.Type) bool) bool {
	if t.Nested() && t.Kind == wanted.Kind {
		for i, member := range wanted.Fields {
			f := &t.Fields[min(i, len(t.Fields)-1)]
			if t.Kind == rows.Struct {
				f = s.add(&t.Fields, member.Name, member.Type)
			}
			if !s.extend(&f.Type, member.Type, enough) {
				return false
			}
		}
		return true
	}
	if enough(*t, wanted) {
		return true
	}
	if t.Kind == rows.Decimal && wanted.Kind == rows.Decimal && wanted.Scale < t.Scale {
		wanted.Precision, wanted.Scale = wanted.Precision-wanted.Scale+t.Scale, t.Scale
	}
	if !t.WidensTo(wanted) || wanted.Precision > scalars.MaxPrecision {
		return false
	}
	*t = wanted
	return true
}

func isSame(t, wanted rows.Type) bool { return t.Equal(wanted) || wanted.WidensTo(t) }

// holds reports whether a column can take every value of another type without loss.
func holds(t, wanted rows.Type) bool {
	isWhole := wanted.Kind == rows.Int || wanted.Kind == rows.Long
	switch t.Kind {
	case rows.String:
		return !wanted.Nested() && wanted.Kind != rows.Binary
	case rows.Decimal:
		// An integer that is too long widens the column when it comes.
		return isWhole || wanted.Kind == rows.Decimal && wanted.Scale <= t.Scale && wanted.Precision-wanted.Scale <= t.Precision-t.Scale
	case rows.Double:
		return wanted.Kind == rows.Int || isSame(t, wanted)
	case rows.Timestamp:
		return wanted.Kind == rows.Date || isSame(t, wanted)
	case rows.UUID:
		return wanted.Kind == rows.String
	case rows.Fixed:
		return wanted.Kind == rows.Binary
	}
	return isSame(t, wanted)
}

// follow extends a draft of the target's schema to hold the present event's rows.
func (d *Decoder) follow(s *draft, t *target) error { return s.follow(d.event.Shape, t.options) }
