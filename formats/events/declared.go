package events

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"text/scanner"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
)

// Declared is a column type given by the user.
type Declared struct {
	// Type has no field IDs yet.
	Type rows.Type
	// Unit is what a bare number counts in a date or time, or 0 if not said.
	Unit time.Duration
	// JSON keeps each value as JSON text, so that a string keeps its quotes.
	JSON bool
	// Timespan formats a count of Unit as hours, minutes and seconds, in a string column.
	Timespan bool
	// Encoding is how text in a decimal or binary column is to be read, or empty if not said.
	Encoding Encoding
	// Unsigned reads a negative integer as the unsigned one with the same 64 bits.
	Unsigned bool
	// Members has an entry for each of Type.Fields.
	Members []Declared
}

// Encoding is a way to write a value as text.
type Encoding string

// The encodings. A decimal is Base64 or Digits, and bytes are Base64 or Hex.
const (
	Base64 Encoding = "base64"
	Digits Encoding = "digits"
	Hex    Encoding = "hex"
)

// maxDepth is how deep a declared type may nest.
const maxDepth = 64

var declaredKinds = map[string]rows.Kind{
	"boolean": rows.Boolean, "bool": rows.Boolean,
	"int": rows.Int, "integer": rows.Int, "smallint": rows.Int, "tinyint": rows.Int, "int32": rows.Int,
	"long": rows.Long, "bigint": rows.Long, "int64": rows.Long,
	"float": rows.Float, "real": rows.Float, "float32": rows.Float,
	"double": rows.Double, "float64": rows.Double,
	"decimal": rows.Decimal, "numeric": rows.Decimal,
	"date": rows.Date, "time": rows.Time,
	"timestamp": rows.Timestamp, "datetime": rows.Timestamp, "timestamp_ntz": rows.Timestamp,
	"timestamptz": rows.TimestampTZ, "timestamp_ltz": rows.TimestampTZ,
	"string": rows.String, "text": rows.String, "varchar": rows.String, "char": rows.String,
	"json": rows.String, "jsonb": rows.String,
	"binary": rows.Binary, "bytes": rows.Binary, "varbinary": rows.Binary, "bytea": rows.Binary, "blob": rows.Binary,
	"uuid": rows.UUID,
	"list": rows.List, "array": rows.List, "map": rows.Map, "struct": rows.Struct, "row": rows.Struct,
}

var declaredUnits = map[string]time.Duration{
	"days": scalars.Day, "s": time.Second, "ms": time.Millisecond, "us": time.Microsecond, "ns": time.Nanosecond,
}

// ParseDeclared reads a type such as "decimal(10,2)", "timestamp(ms)" or
// "list<struct<a: long>>", in any letter case.
func ParseDeclared(text string) (Declared, error) {
	var p typeParser
	p.Init(strings.NewReader(text))
	p.Mode = scanner.ScanIdents | scanner.ScanInts | scanner.ScanStrings
	p.Error = func(_ *scanner.Scanner, message string) { p.fail("%s", message) }
	p.advance()
	declared := p.parseType(0)
	if p.token != "" {
		p.fail("unexpected %q after the type", p.token)
	}
	if p.err != nil {
		return Declared{}, fmt.Errorf("type %q: %w", text, p.err)
	}
	return declared, nil
}

// typeParser reads a declared type. It keeps its first error, so only ParseDeclared has to check.
type typeParser struct {
	scanner.Scanner
	token string
	err   error
}

func (p *typeParser) fail(format string, args ...any) {
	if p.err == nil {
		p.err = fmt.Errorf(format, args...)
	}
}

// advance returns the current token and moves to the next.
func (p *typeParser) advance() string {
	token := p.token
	p.Scan()
	p.token = p.TokenText()
	return token
}

func (p *typeParser) accept(token string) bool {
	if p.err != nil || !strings.EqualFold(p.token, token) {
		return false
	}
	p.advance()
	return true
}

func (p *typeParser) expect(tokens ...string) {
	for _, token := range tokens {
		if !p.accept(token) {
			p.fail("expected %q, found %q", token, p.token)
		}
	}
}

func (p *typeParser) number() int {
	token := p.advance()
	n, err := strconv.Atoi(token)
	if err != nil {
		p.fail("expected a number, found %q", token)
	}
	return n
}

func (p *typeParser) parseType(depth int) Declared {
	if depth > maxDepth {
		p.fail("nested more than %d deep", maxDepth)
		return Declared{}
	}
	word := strings.ToLower(p.advance())
	switch word {
	case "uint64":
		return Declared{Type: envelopes.UnsignedType, Unsigned: true}
	case "timespan":
		return p.parseTimespan()
	}
	d := Declared{Type: rows.Type{Kind: declaredKinds[word]}, JSON: word == "json" || word == "jsonb"}
	switch d.Type.Kind {
	case 0:
		p.fail("unknown type %q: use boolean, int, long, float, double, decimal(p,s), date, time, timestamp, "+
			"timestamptz, string, binary, uuid, json, list<t>, map<string,t> or struct<name: t>", word)
	case rows.Double:
		p.accept("precision")
	case rows.Decimal:
		p.parseDecimal(&d)
	case rows.Date, rows.Time, rows.Timestamp, rows.TimestampTZ:
		p.parseUnit(&d)
	case rows.String, rows.Binary:
		if p.accept("(") {
			if d.Type.Kind == rows.Binary && p.accept(string(Hex)) {
				d.Encoding = Hex
			} else {
				p.number() // a length, as in varchar(20), limits nothing in a lake table
			}
			p.expect(")")
		}
	case rows.List, rows.Map, rows.Struct:
		p.parseMembers(&d, depth+1)
	}
	return d
}

func (p *typeParser) parseDecimal(d *Declared) {
	t := &d.Type
	if !p.accept("(") {
		p.fail("a decimal needs its precision and scale, as in decimal(10,2)")
	}
	t.Precision = p.number()
	if p.accept(",") {
		t.Scale = p.number()
	}
	if p.accept(",") {
		d.Encoding = Encoding(strings.ToLower(p.advance()))
		if d.Encoding != Base64 && d.Encoding != Digits {
			p.fail("unknown encoding %q: use %s or %s", d.Encoding, Base64, Digits)
		}
	}
	p.expect(")")
	if t.Precision < 1 || t.Precision > scalars.MaxPrecision || t.Scale > t.Precision {
		p.fail("a decimal has 1 to %d digits, and a scale of at most that many", scalars.MaxPrecision)
	}
}

func (p *typeParser) parseTimespan() Declared {
	d := Declared{Type: rows.Type{Kind: rows.String}, Timespan: true}
	p.parseUnit(&d)
	if d.Unit == 0 || d.Unit == scalars.Day {
		p.fail("a timespan needs the unit that its numbers count, as in timespan(us): s, ms, us or ns")
	}
	return d
}

func (p *typeParser) parseUnit(d *Declared) {
	if p.accept("(") {
		unit := strings.ToLower(p.advance())
		d.Unit = declaredUnits[unit]
		if d.Unit == 0 {
			p.fail("unknown unit %q: say what a bare number counts: days, s, ms, us or ns", unit)
		}
		p.expect(")")
	}
	if d.Type.Kind != rows.Timestamp {
		return
	}
	if p.accept("with") {
		d.Type.Kind = rows.TimestampTZ
		p.expect("time", "zone")
	} else if p.accept("without") {
		p.expect("time", "zone")
	}
}

func (p *typeParser) parseMembers(d *Declared, depth int) {
	add := func(name string) {
		member := p.parseType(depth)
		d.Members = append(d.Members, member)
		d.Type.Fields = append(d.Type.Fields, rows.Field{Name: name, Type: member.Type})
	}
	p.expect("<")
	switch d.Type.Kind {
	case rows.List:
		add("element")
	case rows.Map:
		add("key")
		if !canBeKey(d.Members[0].Type) {
			p.fail("a map key cannot be floating-point or nested")
		}
		p.expect(",")
		add("value")
	default:
		var names []string
		for more := true; more; more = p.accept(",") {
			name, err := memberName(p.advance())
			if err != nil || containsFold(names, name) {
				p.fail("a struct needs members with distinct names, as in struct<a: long, b: string>")
			}
			names = append(names, name)
			p.accept(":")
			add(name)
		}
	}
	p.expect(">")
}

func memberName(token string) (string, error) {
	switch {
	case len(token) > 2 && token[0] == '"':
		return strconv.Unquote(token)
	case token == "" || strings.ContainsAny(token, `<>(),:"`):
		return "", errors.New("not a name")
	}
	return token, nil
}
