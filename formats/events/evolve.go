package events

import (
	"strconv"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// evolveSchema adds and widens columns until the schema holds the declared types, and rows of a shape.
// The shape may be nil.
func (d *Decoder) evolveSchema(b *schemaBuilder, t *tableBuffer, shape *envelopes.Shape) error {
	options := t.options
	if err := b.applyDeclaredTypes(options); err != nil {
		return err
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
			b.add(&b.Fields, member.Name, declared.Type)
			continue
		}
		use := columnUse{
			upcoming:        func() *valueStats { return d.upcomingStats(nil).lookup(member.Name) },
			isKey:           containsFold(t.plan.key, member.Name),
			isTimePartition: containsFold(options.Times, member.Name),
		}
		wanted := requiredType(member.Shape, fieldNamed(b.Fields, member.Name), use)
		if wanted.Kind == 0 {
			continue
		}
		f := b.add(&b.Fields, member.Name, wanted)
		if !b.extend(&f.Type, wanted, canHold) {
			return typeChangedError(f, wanted)
		}
	}
	return nil
}

// applyDeclaredTypes widens the existing columns to their declared types, and fails where it cannot.
func (s *schemaBuilder) applyDeclaredTypes(options *Options) error {
	for i := range s.Fields {
		f := &s.Fields[i]
		declared, ok := options.declared(f.Name)
		if ok && !s.extend(&f.Type, declared.Type, isSameOrWider) {
			return incompatible("column %s is of type %v, and columns.types declares %v; "+
				"make them agree, or rename the column with another engine, so that it is added anew",
				f.Name, f.Type, declared.Type)
		}
	}
	return nil
}

func typeChangedError(f *rows.Field, wanted rows.Type) error {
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
	// upcoming samples the column's values in the upcoming records. It is costly, and returns nil if there are none.
	upcoming func() *valueStats
	isKey    bool
	// isTimePartition says that a time partition reads the column, so that it cannot be text.
	isTimePartition bool
}

// requiredType returns the type that a column needs for values of a shape. column is nil for a new column. No table can
// hold a struct without members, so such structs are left out. If nothing remains, the Kind is 0.
func requiredType(shape *envelopes.Shape, column *rows.Field, use columnUse) rows.Type {
	t := shape.Type
	if !t.Nested() {
		if column != nil || use.isTimePartition {
			return t
		}
		return newScalarType(shape, use)
	}
	for _, member := range shape.Members {
		var stored *rows.Field
		if column != nil {
			stored = fieldNamed(column.Type.Fields, member.Name)
		}
		memberUse := columnUse{upcoming: func() *valueStats { return use.upcoming().lookup(member.Name) }}
		if inner := requiredType(member.Shape, stored, memberUse); inner.Kind != 0 {
			t.Fields = append(t.Fields, rows.Field{Name: member.Name, Type: inner})
		}
	}
	if len(t.Fields) == 0 || (t.Kind == rows.Map && len(t.Fields) < 2) {
		return rows.Type{}
	}
	return t
}

// newScalarType returns the type of a new column that is not nested.
func newScalarType(shape *envelopes.Shape, use columnUse) rows.Type {
	if shape.NewColumnType.Kind != 0 {
		return shape.NewColumnType
	}
	if isDateOrTimestamp(shape.Type.Kind) {
		stats := use.upcoming()
		if stats != nil && (stats.valueNeedsText || (use.isKey && stats.keyNeedsText)) {
			return rows.Type{Kind: rows.String}
		}
	}
	return shape.Type
}

// extend widens *t in place and adds members to it, until suffices accepts it for the wanted type. It reports whether
// that worked. After a failure *t may be partly changed.
func (s *schemaBuilder) extend(t *rows.Type, wanted rows.Type, suffices func(t, wanted rows.Type) bool) bool {
	if t.Nested() && t.Kind == wanted.Kind {
		for i, member := range wanted.Fields {
			f := &t.Fields[min(i, len(t.Fields)-1)]
			if t.Kind == rows.Struct {
				f = s.add(&t.Fields, member.Name, member.Type)
			}
			if !s.extend(&f.Type, member.Type, suffices) {
				return false
			}
		}
		return true
	}
	if suffices(*t, wanted) {
		return true
	}
	if t.Kind == rows.Decimal && wanted.Kind == rows.Decimal && wanted.Scale < t.Scale {
		// A column's scale cannot change, so ask for the same whole digits at that scale.
		wanted.Precision += t.Scale - wanted.Scale
		wanted.Scale = t.Scale
	}
	if !t.WidensTo(wanted) || wanted.Precision > scalars.MaxPrecision {
		return false
	}
	*t = wanted
	return true
}

func isSameOrWider(t, wanted rows.Type) bool { return t.Equal(wanted) || wanted.WidensTo(t) }

// canHold reports whether a column can take every value of another type without loss.
func canHold(t, wanted rows.Type) bool {
	isInteger := wanted.Kind == rows.Int || wanted.Kind == rows.Long
	switch t.Kind {
	case rows.String:
		return !wanted.Nested() && wanted.Kind != rows.Binary
	case rows.Decimal:
		// An integer that is too long widens the column when it comes.
		fits := wanted.Scale <= t.Scale && wanted.Precision-wanted.Scale <= t.Precision-t.Scale
		return isInteger || (wanted.Kind == rows.Decimal && fits)
	case rows.Int, rows.Long:
		return wanted.Kind == rows.Boolean || isSameOrWider(t, wanted)
	case rows.Double:
		return wanted.Kind == rows.Int || isSameOrWider(t, wanted)
	case rows.Timestamp:
		return wanted.Kind == rows.Date || isSameOrWider(t, wanted)
	case rows.UUID:
		return wanted.Kind == rows.String
	case rows.Fixed:
		return wanted.Kind == rows.Binary
	}
	return isSameOrWider(t, wanted)
}
