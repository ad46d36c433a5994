package external

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/rows"
)

// ParseSchema reads Parquet's message syntax, with keywords in any case:
//
//	message m { required int64 id; optional binary name (UTF8); }
//
// It returns the schema that Open gives for a file of that message. So int96 is
// an instant, and binary is a string only with (UTF8) or (STRING).
func ParseSchema(text string) (*rows.Schema, error) {
	m, _, err := parseMessage(text)
	if err != nil {
		return nil, fmt.Errorf("parquetSchema: %w", err)
	}
	return m.schema, nil
}

// StoredAs says how a message stores each of its primitives, by the IDs that ParseSchema gives them.
func StoredAs(text string) (map[int]*schema.Column, error) {
	m, leaves, err := parseMessage(text)
	if err != nil {
		return nil, err
	}
	stored := map[int]*schema.Column{}
	for i, leaf := range leaves {
		stored[m.leaves[i].id] = leaf.Column()
	}
	return stored, nil
}

func parseMessage(text string) (m mapping, leaves []*decode.Field, err error) {
	p := messageParser{tokens: tokenPattern.FindAllString(text, -1)}
	root, err := p.message()
	if err != nil {
		return m, nil, err
	}
	columns, leaves, err := decode.FieldsOf(root)
	if err != nil {
		return m, nil, err
	}
	m, err = mapFields(columns, settings{})
	return m, leaves, err
}

const punctuation = "{}();,="

var (
	tokenPattern = regexp.MustCompile(`[` + punctuation + `]|[^` + punctuation + `\s\pZ]+`)

	repetitions = map[string]parquet.Repetition{
		"required": parquet.Repetitions.Required,
		"optional": parquet.Repetitions.Optional,
		"repeated": parquet.Repetitions.Repeated,
	}
	physicalTypes = map[string]parquet.Type{
		"boolean":              parquet.Types.Boolean,
		"int32":                parquet.Types.Int32,
		"int64":                parquet.Types.Int64,
		"int96":                parquet.Types.Int96,
		"float":                parquet.Types.Float,
		"double":               parquet.Types.Double,
		"binary":               parquet.Types.ByteArray,
		"fixed_len_byte_array": parquet.Types.FixedLenByteArray,
	}
)

// messageParser holds the tokens that have not been read.
type messageParser struct{ tokens []string }

func (p *messageParser) message() (*schema.GroupNode, error) {
	if err := p.expect("message"); err != nil {
		return nil, err
	}
	name, err := p.word("the message's name")
	if err != nil {
		return nil, err
	}
	fields, err := p.fields(0)
	if err != nil {
		return nil, err
	}
	if len(p.tokens) > 0 {
		return nil, p.expected("the end")
	}
	return schema.NewGroupNode(name, parquet.Repetitions.Required, fields, -1)
}

func (p *messageParser) fields(depth int) (fields schema.FieldList, err error) {
	if depth >= maxDepth {
		return nil, fmt.Errorf("groups are nested more than %d deep", maxDepth)
	}
	if err := p.expect("{"); err != nil {
		return nil, err
	}
	seen := map[string]bool{}
	for len(fields) == 0 || !p.take("}") {
		field, err := p.field(depth)
		if err != nil {
			return nil, err
		}
		if seen[field.Name()] {
			return nil, fmt.Errorf("the name %q is used twice", field.Name())
		}
		seen[field.Name()] = true
		fields = append(fields, field)
	}
	p.take(";")
	return fields, nil
}

// declaration is a field up to its semicolon or its members.
type declaration struct {
	repetition parquet.Repetition
	typeName   string
	length     int
	name       string
	annotation string // in upper case, without spaces
}

func (p *messageParser) field(depth int) (schema.Node, error) {
	d, err := p.declaration()
	if err != nil {
		return nil, err
	}
	node, err := p.definition(d, depth)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.name, err)
	}
	return node, nil
}

func (p *messageParser) declaration() (d declaration, err error) {
	repetition, isKnown := repetitions[p.peek()]
	if !isKnown {
		return d, p.expected("required, optional or repeated")
	}
	d.repetition = repetition
	p.next()
	d.typeName, d.length, err = p.fieldType()
	if err != nil {
		return d, err
	}
	d.name, err = p.word("a field's name")
	if err != nil {
		return d, err
	}
	d.annotation, err = p.parenthesis()
	if err == nil && p.take("=") {
		_, err = p.word("a field's ID")
	}
	return d, err
}

// fieldType reads the name of a physical type with its length, or "group".
func (p *messageParser) fieldType() (name string, length int, err error) {
	name = p.peek()
	physical, isPhysical := physicalTypes[name]
	if !isPhysical && name != "group" {
		return "", 0, p.expected(
			"boolean, int32, int64, int96, float, double, binary, fixed_len_byte_array(length) or group")
	}
	p.next()
	if physical != parquet.Types.FixedLenByteArray {
		return name, 0, nil
	}
	text, _ := p.parenthesis()
	length, err = strconv.Atoi(text)
	if err != nil || length < 1 || length > maxRowBytes {
		return "", 0, errors.New("fixed_len_byte_array needs a length, as in fixed_len_byte_array(16)")
	}
	return name, length, nil
}

// definition reads what follows a declaration: a semicolon, or a group's members.
func (p *messageParser) definition(d declaration, depth int) (schema.Node, error) {
	logical, err := parseAnnotation(d.annotation)
	if err != nil {
		return nil, err
	}
	var members schema.FieldList
	if d.typeName == "group" {
		members, err = p.fields(depth + 1)
	} else {
		err = p.expect(";")
	}
	if err != nil {
		return nil, err
	}
	node, err := d.node(logical, members)
	if err != nil {
		return nil, fmt.Errorf("%s does not fit this %s", d.annotation, d.typeName)
	}
	return node, nil
}

func (d declaration) node(logical schema.LogicalType, members schema.FieldList) (schema.Node, error) {
	const noID = -1
	switch {
	case d.typeName != "group":
		return schema.NewPrimitiveNodeLogical(d.name, d.repetition, logical, physicalTypes[d.typeName], d.length, noID)
	case d.annotation == "":
		return schema.NewGroupNode(d.name, d.repetition, members, noID)
	default:
		return schema.NewGroupNodeLogical(d.name, d.repetition, members, logical, noID)
	}
}

// parenthesis returns what the next parentheses hold, or nothing if there are none.
func (p *messageParser) parenthesis() (string, error) {
	if !p.take("(") {
		return "", nil
	}
	var text strings.Builder
	for open := 1; len(p.tokens) > 0 && p.peek() != ";"; {
		token := p.next()
		open += strings.Count(token, "(") - strings.Count(token, ")")
		if open == 0 {
			return strings.ToUpper(text.String()), nil
		}
		text.WriteString(token)
	}
	return "", p.expected(`")"`)
}

// next consumes a token, which must be there.
func (p *messageParser) next() string {
	token := p.tokens[0]
	p.tokens = p.tokens[1:]
	return token
}

// peek returns the next token in lower case, or nothing at the end.
func (p *messageParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return strings.ToLower(p.tokens[0])
}

// take consumes the next token if it is this one.
func (p *messageParser) take(token string) bool {
	found := p.peek() == token
	if found {
		p.next()
	}
	return found
}

func (p *messageParser) expect(token string) error {
	if !p.take(token) {
		return p.expected(strconv.Quote(token))
	}
	return nil
}

func (p *messageParser) word(what string) (string, error) {
	if len(p.tokens) == 0 || strings.ContainsAny(p.tokens[0], punctuation) {
		return "", p.expected(what)
	}
	return p.next(), nil
}

func (p *messageParser) expected(what string) error {
	if len(p.tokens) == 0 {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s at %.40q", what, strings.Join(p.tokens[:min(3, len(p.tokens))], " "))
}
