package files

import (
	"fmt"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/batch/flow"
	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

const (
	maxDecimalDigits = 38
	// A double keeps every decimal of up to doubleDigits, and every integer up to maxExactInteger.
	doubleDigits    = 15
	maxExactInteger = 1 << 53
)

// commonType returns a type that holds the values of both with all their digits. A kind of 0
// is the null type. Two results depend on the values: a long may be too large for a double,
// which checkExact finds, and a decimal may need more than 38 digits, which makes its row dirty.
func commonType(a, b rows.Type) (rows.Type, bool) {
	if a.Nested() && a.Kind == b.Kind {
		return commonMembers(a, b)
	}
	// With the lower kind first, each pair needs only one rule. The rules depend on the order of rows.Kind's constants.
	if a.Kind > b.Kind {
		a, b = b, a
	}
	isInteger := a.Kind == rows.Int || a.Kind == rows.Long
	isFloat := a.Kind == rows.Float || a.Kind == rows.Double
	switch {
	case a.Kind == 0, a.Equal(b):
		return b, true
	case b.Nested():
		return rows.Type{}, false
	case a.Kind == rows.Int && b.Kind == rows.Long, a.Kind == rows.Date && b.Kind == rows.Timestamp:
		return b, true
	case (isInteger || isFloat) && (b.Kind == rows.Float || b.Kind == rows.Double):
		return rows.Type{Kind: rows.Double}, true
	case isFloat && b.Kind == rows.Decimal:
		return rows.Type{Kind: rows.Double}, b.Precision <= doubleDigits
	case (isInteger || a.Kind == rows.Decimal) && b.Kind == rows.Decimal:
		scale := max(a.Scale, b.Scale)
		precision := min(maxDecimalDigits, max(wholeDigits(a), wholeDigits(b))+scale)
		return rows.Type{Kind: rows.Decimal, Precision: precision, Scale: scale}, true
	case b.Kind == rows.String:
		// An instant's text would not show its zone.
		return b, a.Kind != rows.TimestampTZ
	case a.Kind == rows.String && b.Kind == rows.UUID:
		return a, true
	case a.Kind >= rows.String:
		// Both are kinds of bytes.
		return rows.Type{Kind: rows.Binary}, true
	}
	return rows.Type{}, false
}

func wholeDigits(t rows.Type) int {
	switch t.Kind {
	case rows.Int:
		return len("2147483647")
	case rows.Long:
		return len("9223372036854775807")
	default:
		return t.Precision - t.Scale
	}
}

// commonMembers is commonType for two structs, lists or maps. A struct gets the members of both.
func commonMembers(a, b rows.Type) (rows.Type, bool) {
	common := rows.Type{Kind: a.Kind, Fields: slices.Clone(a.Fields)}
	pairs := pairByName(a.Fields, b.Fields)
	for i, at := range pairs {
		member := &common.Fields[i]
		if at < 0 {
			member.Required = false
			continue
		}
		memberType, ok := commonType(member.Type, b.Fields[at].Type)
		if !ok {
			return rows.Type{}, false
		}
		member.Type = memberType
		member.Required = member.Required && b.Fields[at].Required
	}
	for _, member := range unpaired(b.Fields, pairs) {
		member.Required = false
		common.Fields = append(common.Fields, member)
	}
	return common, true
}

// pairByName returns, for each wanted field, the position of the one with its name, or -1.
// Each is paired at most once, and an exact name is preferred to one in another letter case.
func pairByName(wanted, among []rows.Field) []int {
	pairs := slices.Repeat([]int{-1}, len(wanted))
	taken := make([]bool, len(among))
	exact := func(name string) string { return name }
	for _, spell := range []func(string) string{exact, strings.ToLower} {
		// free holds the positions of the fields that are not yet paired, by name.
		free := map[string][]int{}
		for at, field := range among {
			if !taken[at] {
				free[spell(field.Name)] = append(free[spell(field.Name)], at)
			}
		}
		for i, field := range wanted {
			name := spell(field.Name)
			if pairs[i] < 0 && len(free[name]) > 0 {
				pairs[i] = free[name][0]
				free[name] = free[name][1:]
				taken[pairs[i]] = true
			}
		}
	}
	return pairs
}

// unpaired returns the fields that pairByName left over.
func unpaired(among []rows.Field, pairs []int) (rest []rows.Field) {
	taken := make([]bool, len(among))
	for _, at := range pairs {
		if at >= 0 {
			taken[at] = true
		}
	}
	for at, field := range among {
		if !taken[at] {
			rest = append(rest, field)
		}
	}
	return rest
}

// readableType returns the type in which values of the stored type t are read under a policy for nanoseconds. The null
// type is read as a string.
func readableType(t rows.Type, policy nanos.Policy) rows.Type {
	switch t.Kind {
	case 0:
		return flow.StringType
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		return policy.Type(t.Kind)
	}
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		t.Fields[i].Type = readableType(t.Fields[i].Type, policy)
	}
	return t
}

// checkExact refuses an integer that would be rounded where the column has become a double.
func checkExact(column arrow.Array, from, to rows.Type) error {
	if longs, ok := column.(*array.Int64); ok && to.Kind == rows.Double {
		for row, v := range longs.Int64Values() {
			if (v < -maxExactInteger || v > maxExactInteger) && longs.IsValid(row) {
				return fmt.Errorf("%d has too many digits for the double that other objects make of it: "+
					"list the columns, and give this one a type such as decimal(38,18) or string", v)
			}
		}
	}
	if !from.Nested() || from.Kind != to.Kind {
		return nil
	}
	for i, at := range pairByName(from.Fields, to.Fields) {
		if at < 0 {
			continue
		}
		if err := checkExact(memberColumn(column, i), from.Fields[i].Type, to.Fields[at].Type); err != nil {
			return fmt.Errorf("%s: %w", from.Fields[i].Name, err)
		}
	}
	return nil
}

func memberColumn(column arrow.Array, member int) arrow.Array {
	switch column := column.(type) {
	case *array.Map:
		return []arrow.Array{column.Keys(), column.Items()}[member]
	case *array.List:
		return column.ListValues()
	default:
		return column.(*array.Struct).Field(member)
	}
}
