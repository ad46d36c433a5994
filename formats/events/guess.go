package events

import (
	"strings"

	"lakefeed/formats/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/scalars"
)

// guess is what the values at one place show of their type. The first kind of value decides.
type guess struct {
	// kind is Null until a value is seen, and Number for all numbers.
	kind jsonscan.Kind
	// mixed says that another kind was seen too.
	mixed bool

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

func (g *guess) see(v jsonscan.Value) {
	kind := v.Kind()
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
	if g.kind != other.kind {
		return
	}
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

// rowType has no kind while only nulls and empty containers were seen. A key must be exact.
func (g *guess) rowType(isKey bool) (t rows.Type) {
	switch {
	case g.mixed || g.kind == jsonscan.String:
		t.Kind = rows.String
	case g.kind == jsonscan.Bool:
		t.Kind = rows.Boolean
	case g.kind == jsonscan.Number:
		return g.numberType(isKey)
	}
	for _, name := range g.names {
		if inner := g.member(name).rowType(false); inner.Kind != 0 && t.Kind != rows.String {
			t.Kind, t.Fields = rows.Struct, append(t.Fields, rows.Field{Name: name, Type: inner})
		}
	}
	if t.Kind == rows.Struct && g.kind == jsonscan.Array {
		t.Kind = rows.List
	}
	return t
}

func (g *guess) numberType(isKey bool) rows.Type {
	const most, usualScale = scalars.MaxPrecision, 18
	switch {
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
