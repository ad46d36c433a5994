package text

import (
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

// Cast converts a column. Dirty rows are null in the result, and listed in
// order. The error is for a bad pattern, or types that never convert.
//
// Strings convert as the text of a file does. Integers and times convert to each other as milliseconds since 1970,
// unless a pattern spells the date in digits. A number other than 0 is true. Structs match their members by name.
func Cast(column arrow.Array, from, to rows.Type, options CastOptions) (arrow.Array, []Fault, error) {
	rules, err := convert.NewRules(options.Pattern, options.Zone)
	if err != nil {
		return nil, nil, err
	}
	rules.Null = options.NullFormat
	rules.Base64 = options.Base64
	rules.KeepMembers = !options.DropMembers
	if castChangesNothing(from, to, rules.Null != nil) {
		return column, nil, nil
	}
	parser := convert.Parser{Rules: rules}
	cast, err := parser.Caster(column, from, to)
	if err != nil {
		return nil, nil, err
	}
	var faults []Fault
	out := &columns.New([]rows.Field{{Type: to}})[0]
	for row := range column.Len() {
		if err := cast(out, row); err != nil {
			out.Truncate(row)
			out.AppendNull()
			faults = append(faults, Fault{row, err.Error()})
		}
	}
	return out.Array(to), faults, nil
}

// castChangesNothing reports whether every value stays as it is. IDs do not matter.
func castChangesNothing(from, to rows.Type, hasNullFormat bool) bool {
	if hasNullFormat && (from.Kind == rows.String || from.Kind == rows.Binary) {
		return false
	}
	if from.Kind != to.Kind || from.Precision != to.Precision || from.Scale != to.Scale || from.Length != to.Length {
		return false
	}
	return slices.EqualFunc(from.Fields, to.Fields, func(a, b rows.Field) bool {
		return a.Name == b.Name && (a.Required || !b.Required) && castChangesNothing(a.Type, b.Type, hasNullFormat)
	})
}
