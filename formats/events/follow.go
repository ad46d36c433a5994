package events

import (
	"strconv"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// follow extends a draft of the target's schema to hold the declared types, and the present event's rows.
func (d *Decoder) follow(s *draft, t *target) error {
	shape, options := d.event.Shape, t.options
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
		use := columnUse{
			ahead:       func() *guess { return d.ahead(nil).at(member.Name) },
			isKey:       containsFold(t.plan.key, member.Name),
			isPartition: containsFold(options.Times, member.Name),
		}
		wanted := typeOf(member.Shape, fieldNamed(s.Fields, member.Name), use)
		if wanted.Kind == 0 {
			continue
		}
		if f := s.add(&s.Fields, member.Name, wanted); !s.extend(&f.Type, wanted, holds) {
			return typeChanged(f, wanted)
		}
	}
	return nil
}

func typeChanged(f *rows.Field, wanted rows.Type) error {
	declaration := strconv.Quote(f.Type.String())
	if f.Type.Kind == rows.Binary && wanted.Kind == rows.String {
		declaration += ` if the text is base64, or as "binary(hex)" if it is hexadecimal,`
	}
	return incompatible("column %s is of type %v, and the source now sends %v. "+
		"To keep the column and convert the values, declare it as %s in columns.types. "+
		"To start a new one, rename it with another engine",
		f.Name, f.Type, wanted, declaration)
}

// columnUse is what decides a new column's type, beside the source's schema.
type columnUse struct {
	// ahead is costly, and returns nil if the records ahead have no such column.
	ahead func() *guess
	// isPartition says that a time partition reads the column, so that it cannot be text.
	isKey, isPartition bool
}

// typeOf returns the type that a shape needs of its column, which is nil if it is new.
// It leaves out structs without members, which no table can hold. Then it may have no kind.
func typeOf(shape *envelopes.Shape, column *rows.Field, use columnUse) rows.Type {
	t := shape.Type
	if !t.Nested() {
		if column != nil || use.isPartition {
			return t
		}
		return newType(shape, use)
	}
	for _, member := range shape.Members {
		var stored *rows.Field
		if column != nil {
			stored = fieldNamed(column.Type.Fields, member.Name)
		}
		memberUse := columnUse{ahead: func() *guess { return use.ahead().at(member.Name) }}
		if inner := typeOf(member.Shape, stored, memberUse); inner.Kind != 0 {
			t.Fields = append(t.Fields, rows.Field{Name: member.Name, Type: inner})
		}
	}
	if len(t.Fields) == 0 || t.Kind == rows.Map && len(t.Fields) < 2 {
		return rows.Type{}
	}
	return t
}

// newType returns the type of a new column that is not nested.
func newType(shape *envelopes.Shape, use columnUse) rows.Type {
	if shape.Wider.Kind != 0 {
		return shape.Wider
	}
	if isCalendar(shape.Type.Kind) {
		if g := use.ahead(); g != nil && (g.valueNeedsText || use.isKey && g.keyNeedsText) {
			return rows.Type{Kind: rows.String}
		}
	}
	return shape.Type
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
	case rows.Int, rows.Long:
		return wanted.Kind == rows.Boolean || isSame(t, wanted)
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
