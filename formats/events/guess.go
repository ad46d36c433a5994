package events

import (
	"strings"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// guess is what the values at one place show of their type. The first kind of value decides.
type guess struct {
	// kind is Null until a value is seen, and Number for all numbers.
	kind jsonscan.Kind
	// mixed says that another kind was seen too, and mixedAhead that other records have one.
	mixed, mixedAhead bool
	// nonFinite says that a word such as "NaN" was seen, which may be text or a number.
	nonFinite bool
	// notScaled says that an object is not Debezium's decimal of variable scale.
	notScaled bool
	// texts are the strings.
	texts textSample
	// valueNeedsText and keyNeedsText say that a date or timestamp does not fit its type, as any value or as a key.
	valueNeedsText, keyNeedsText bool

	notLong, notDouble, fraction bool
	wholeDigits, scale           int

	// members are an object's, by lower-case name, or an array's one element.
	members map[string]*guess
	names   []string
}

const elementName = "element"

func (g *guess) member(name string) *guess {
	lower := strings.ToLower(name)
	if g.members[lower] == nil {
		if g.members == nil {
			g.members = map[string]*guess{}
		}
		g.members[lower], g.names = &guess{}, append(g.names, name)
	}
	return g.members[lower]
}

// at returns the guess for a member, or nil. The guess itself may be nil.
func (g *guess) at(name string) *guess {
	if g == nil {
		return nil
	}
	return g.members[strings.ToLower(name)]
}

func (g *guess) see(v jsonscan.Value) {
	kind := v.Kind()
	if kind == jsonscan.String {
		if _, special := scalars.NonFinite(v[0].Raw); special {
			g.nonFinite = true
			return
		}
		if !g.texts.notBase64 {
			g.texts.see(v.Bytes())
		}
	}
	if kind.Numeric() {
		kind = jsonscan.Number
	}
	if g.kind == jsonscan.Null {
		g.kind = kind
	}
	switch {
	case kind == jsonscan.Null:
	case kind != g.kind:
		g.mixed = true
	case kind == jsonscan.Number:
		g.seeNumber(&v[0])
	case kind == jsonscan.Array:
		for element := range v.Children() {
			g.member(elementName).see(element)
		}
	case kind == jsonscan.Object:
		g.notScaled = g.notScaled || !isScaledDecimal(v)
		for member := range v.Children() {
			if len(g.names) <= maxFields {
				g.member(member.Name()).see(member)
			}
		}
	}
}

func (g *guess) seeNumber(n *jsonscan.Node) {
	number, _ := scalars.ParseNumber(n.Raw)
	whole, scale := number.Extent()
	g.wholeDigits, g.scale = max(g.wholeDigits, whole), max(g.scale, scale)
	g.fraction = g.fraction || !scalars.IsInteger(n.Raw)
	if n.Kind != jsonscan.Integer {
		_, exact, fits := number.Floor(0)
		g.notLong = g.notLong || !exact || !fits
	}
	if n.Kind == jsonscan.Number || whole > 15 {
		_, exact, ok := scalars.ParseFloat(n.Raw, 64)
		g.notDouble = g.notDouble || !exact || !ok
	}
}

// refine takes in what other values of the same kind show. other may be nil.
func (g *guess) refine(other *guess) {
	if other == nil {
		return
	}
	if g.kind == jsonscan.Null {
		g.kind = other.kind
	}
	g.nonFinite = g.nonFinite || other.nonFinite
	g.mixedAhead = other.mixed || g.kind != other.kind && other.kind != jsonscan.Null
	if g.kind != other.kind {
		return
	}
	g.notScaled = g.notScaled || other.notScaled
	g.notLong, g.notDouble, g.fraction = g.notLong || other.notLong, g.notDouble || other.notDouble, g.fraction || other.fraction
	g.wholeDigits, g.scale = max(g.wholeDigits, other.wholeDigits), max(g.scale, other.scale)
	// Members that only later records have are added by those, if they are not rejected.
	adopt := len(g.names) == 0
	for _, name := range other.names {
		if lower := strings.ToLower(name); adopt || g.members[lower] != nil {
			g.member(name).refine(other.members[lower])
		}
	}
}

// typeRules say how the values' type is chosen.
type typeRules struct {
	// isKey asks for an exact type.
	isKey bool
	// keepEmpty makes a column for an empty object or array, which in a database's row is no null.
	keepEmpty bool
	// mixedIsText is for sources that send a JSON column's value as it is, so that its kind varies by right.
	mixedIsText bool
	// debezium keeps decimals of variable scale as their digits, as a schema would.
	debezium bool
}

// rowType has no kind while the values do not tell one.
func (g *guess) rowType(rules typeRules) rows.Type {
	text := rows.Type{Kind: rows.String}
	switch {
	case g.mixed, g.mixedAhead && rules.mixedIsText, g.kind == jsonscan.String:
		return text
	case g.kind == jsonscan.Number:
		return g.numberType(rules.isKey)
	case g.nonFinite:
		return text
	case g.kind == jsonscan.Bool:
		return rows.Type{Kind: rows.Boolean}
	case g.kind == jsonscan.Object && rules.debezium && !g.notScaled:
		return text
	}
	rules.isKey = false
	var fields []rows.Field
	for _, name := range g.names {
		if inner := g.member(name).rowType(rules); inner.Kind != 0 {
			fields = append(fields, rows.Field{Name: name, Type: inner})
		}
	}
	switch {
	case fields != nil && g.kind == jsonscan.Array:
		return rows.Type{Kind: rows.List, Fields: fields}
	case fields != nil:
		return rows.Type{Kind: rows.Struct, Fields: fields}
	case rules.keepEmpty && g.kind == jsonscan.Array:
		return rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: elementName, Type: text}}}
	case rules.keepEmpty && g.kind == jsonscan.Object:
		return text
	}
	return rows.Type{}
}

func (g *guess) numberType(isKey bool) rows.Type {
	const most, usualScale = scalars.MaxPrecision, 18
	switch {
	case g.nonFinite && (g.notDouble || isKey):
		return rows.Type{Kind: rows.String}
	case g.nonFinite:
		return rows.Type{Kind: rows.Double}
	case !g.notLong && (!g.fraction || isKey):
		return rows.Type{Kind: rows.Long}
	case g.fraction && !g.notDouble && !isKey:
		return rows.Type{Kind: rows.Double}
	case g.wholeDigits+g.scale > most:
		return rows.Type{Kind: rows.String}
	case !g.fraction:
		return rows.Type{Kind: rows.Decimal, Precision: most}
	}
	return rows.Type{Kind: rows.Decimal, Precision: most, Scale: max(g.scale, min(usualScale, most-g.wholeDigits))}
}
