package events

import (
	"strings"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// valueStats describes the values seen at one path in the rows, to infer a column's type. The kind of the first value
// that is not null is the one described.
type valueStats struct {
	// kind is Null until a value is seen. OtherNumber stands for all three kinds of number here.
	kind jsonscan.Kind
	// mixed says that another kind was seen too, and mixedUpcoming that upcoming records have one.
	mixed, mixedUpcoming bool
	// nonFinite says that a word such as "NaN" was seen, which may be text or a number.
	nonFinite bool
	// notScaledDecimal says that an object is not Debezium's decimal of variable scale.
	notScaledDecimal bool
	// texts samples the strings.
	texts textSample
	// valueNeedsText and keyNeedsText say that a date or timestamp does not fit its type, as any value or as a key.
	valueNeedsText, keyNeedsText bool

	// notLong and notDouble say that the type cannot hold some number exactly.
	notLong, notDouble bool
	// fraction says that some number is not written as an integer.
	fraction bool
	// wholeDigits and scale are the most digits before and after the point.
	wholeDigits, scale int

	// members are an object's, by lower-case name, or an array's one element.
	members map[string]*valueStats
	// names has the members' names as first written, in that order.
	names []string
}

const elementName = "element"

func (stats *valueStats) ensureMember(name string) *valueStats {
	lower := strings.ToLower(name)
	if stats.members[lower] == nil {
		if stats.members == nil {
			stats.members = map[string]*valueStats{}
		}
		stats.members[lower] = &valueStats{}
		stats.names = append(stats.names, name)
	}
	return stats.members[lower]
}

// lookup returns a member's statistics, or nil. The receiver may be nil.
func (stats *valueStats) lookup(name string) *valueStats {
	if stats == nil {
		return nil
	}
	return stats.members[strings.ToLower(name)]
}

func (stats *valueStats) observe(v jsonscan.Value) {
	kind := v.Kind()
	if kind == jsonscan.String {
		if _, special := scalars.ParseNonFinite(v[0].Raw); special {
			stats.nonFinite = true
			return
		}
		if !stats.texts.notBase64 {
			stats.texts.observe(v.Bytes())
		}
	}
	if kind.Numeric() {
		kind = jsonscan.OtherNumber
	}
	if stats.kind == jsonscan.Null {
		stats.kind = kind
	}
	switch {
	case kind == jsonscan.Null:
	case kind != stats.kind:
		stats.mixed = true
	case kind == jsonscan.OtherNumber:
		stats.observeNumber(&v[0])
	case kind == jsonscan.Array:
		for element := range v.Children() {
			stats.ensureMember(elementName).observe(element)
		}
	case kind == jsonscan.Object:
		stats.notScaledDecimal = stats.notScaledDecimal || !isScaledDecimal(v)
		for member := range v.Children() {
			if len(stats.names) <= maxFields {
				stats.ensureMember(member.Name()).observe(member)
			}
		}
	}
}

func (stats *valueStats) observeNumber(n *jsonscan.Node) {
	number, _ := scalars.ParseNumber(n.Raw)
	whole, scale := number.Extent()
	stats.wholeDigits, stats.scale = max(stats.wholeDigits, whole), max(stats.scale, scale)
	stats.fraction = stats.fraction || !scalars.IsInteger(n.Raw)
	if n.Kind != jsonscan.Integer {
		_, exact, fits := number.Floor(0)
		stats.notLong = stats.notLong || !exact || !fits
	}
	if n.Kind == jsonscan.OtherNumber || whole > 15 {
		_, exact, ok := scalars.ParseFloat(n.Raw, 64)
		stats.notDouble = stats.notDouble || !exact || !ok
	}
}

// mergeUpcoming adds the statistics of the upcoming values, if they are of the same kind. other may be nil.
func (stats *valueStats) mergeUpcoming(other *valueStats) {
	if other == nil {
		return
	}
	if stats.kind == jsonscan.Null {
		stats.kind = other.kind
	}
	stats.nonFinite = stats.nonFinite || other.nonFinite
	stats.mixedUpcoming = other.mixed || (stats.kind != other.kind && other.kind != jsonscan.Null)
	if stats.kind != other.kind {
		return
	}
	stats.notScaledDecimal = stats.notScaledDecimal || other.notScaledDecimal
	stats.notLong = stats.notLong || other.notLong
	stats.notDouble = stats.notDouble || other.notDouble
	stats.fraction = stats.fraction || other.fraction
	stats.wholeDigits = max(stats.wholeDigits, other.wholeDigits)
	stats.scale = max(stats.scale, other.scale)
	// A member that only later records have is left for those records to add, since they may yet be rejected. But an
	// empty object or array takes all the upcoming members, or it would have no type.
	takeAll := len(stats.names) == 0
	for _, name := range other.names {
		if lower := strings.ToLower(name); takeAll || stats.members[lower] != nil {
			stats.ensureMember(name).mergeUpcoming(other.members[lower])
		}
	}
}

// typeRules say how the values' type is chosen.
type typeRules struct {
	// isKey asks for an exact type.
	isKey bool
	// keepEmpty makes a column even for an empty object or array, because in a database's row that differs from null.
	keepEmpty bool
	// mixedIsText is for sources that send a JSON column's value unquoted, so that its kind may rightly vary.
	mixedIsText bool
	// debezium keeps decimals of variable scale as their digits, as a schema would.
	debezium bool
}

// columnType returns the column type for the values. It has no kind if they do not tell one.
func (stats *valueStats) columnType(rules typeRules) rows.Type {
	text := rows.Type{Kind: rows.String}
	switch {
	case stats.mixed, stats.mixedUpcoming && rules.mixedIsText, stats.kind == jsonscan.String:
		return text
	case stats.kind == jsonscan.OtherNumber:
		return stats.numberType(rules.isKey)
	case stats.nonFinite:
		return text
	case stats.kind == jsonscan.Bool:
		return rows.Type{Kind: rows.Boolean}
	case stats.kind == jsonscan.Object && rules.debezium && !stats.notScaledDecimal:
		return text
	}
	rules.isKey = false
	var fields []rows.Field
	for _, name := range stats.names {
		if inner := stats.ensureMember(name).columnType(rules); inner.Kind != 0 {
			fields = append(fields, rows.Field{Name: name, Type: inner})
		}
	}
	switch {
	case fields != nil && stats.kind == jsonscan.Array:
		return rows.Type{Kind: rows.List, Fields: fields}
	case fields != nil:
		return rows.Type{Kind: rows.Struct, Fields: fields}
	case rules.keepEmpty && stats.kind == jsonscan.Array:
		return rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: elementName, Type: text}}}
	case rules.keepEmpty && stats.kind == jsonscan.Object:
		return text
	}
	return rows.Type{}
}

// numberType returns the first of long, double, decimal and string that holds every number exactly. A key is never a
// double.
func (stats *valueStats) numberType(isKey bool) rows.Type {
	const most, usualScale = scalars.MaxPrecision, 18
	switch {
	case stats.nonFinite && (stats.notDouble || isKey):
		return rows.Type{Kind: rows.String}
	case stats.nonFinite:
		return rows.Type{Kind: rows.Double}
	case !stats.notLong && (!stats.fraction || isKey):
		return rows.Type{Kind: rows.Long}
	case stats.fraction && !stats.notDouble && !isKey:
		return rows.Type{Kind: rows.Double}
	case stats.wholeDigits+stats.scale > most:
		return rows.Type{Kind: rows.String}
	case !stats.fraction:
		return rows.Type{Kind: rows.Decimal, Precision: most}
	}
	// A scale cannot grow later, so leave room for longer fractions.
	scale := max(stats.scale, min(usualScale, most-stats.wholeDigits))
	return rows.Type{Kind: rows.Decimal, Precision: most, Scale: scale}
}
