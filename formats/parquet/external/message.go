package external

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/rows"
)

// ParseSchema reads Parquet's message syntax, with keywords in any case:
//
//	message m { required int64 id; optional binary name (UTF8); }
//
// It returns the schema that Open gives for a file of that message. So int96 is
// an instant, and binary is a string only with (UTF8) or (STRING).
func ParseSchema(text string) (*rows.Schema, error) {
	p := messageParser{tokens: token.FindAllString(text, -1)}
	root, err := p.message()
	if err != nil {
		return nil, fmt.Errorf("parquetSchema: %w", err)
	}
	_, out, err := shapes(root, reading{})
	if err != nil {
		return nil, fmt.Errorf("parquetSchema: %w", err)
	}
	return out, nil
}

const marks = "{}();,="

var (
	token = regexp.MustCompile(`[` + marks + `]|[^` + marks + `\s\pZ]+`)

	repetitions = map[string]parquet.Repetition{
		"required": parquet.Repetitions.Required, "optional": parquet.Repetitions.Optional, "repeated": parquet.Repetitions.Repeated,
	}
	physicalTypes = map[string]parquet.Type{
		"boolean": parquet.Types.Boolean, "int32": parquet.Types.Int32, "int64": parquet.Types.Int64, "int96": parquet.Types.Int96,
		"float": parquet.Types.Float, "double": parquet.Types.Double, "binary": parquet.Types.ByteArray,
		"fixed_len_byte_array": parquet.Types.FixedLenByteArray,
	}
)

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
		return nil, errTooDeep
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
		fields, seen[field.Name()] = append(fields, field), true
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
	var known bool
	if d.repetition, known = repetitions[p.peek()]; !known {
		return d, p.expected("required, optional or repeated")
	}
	p.tokens = p.tokens[1:]
	d.typeName = p.peek()
	physical, known := physicalTypes[d.typeName]
	if !known && d.typeName != "group" {
		return d, p.expected("boolean, int32, int64, int96, float, double, binary, fixed_len_byte_array(length) or group")
	}
	if p.tokens = p.tokens[1:]; physical == parquet.Types.FixedLenByteArray {
		length, _ := p.parenthesis()
		if d.length, err = strconv.Atoi(length); err != nil || d.length < 1 || d.length > maxRowBytes {
			return d, errors.New("fixed_len_byte_array needs a length, as in fixed_len_byte_array(16)")
		}
	}
	if d.name, err = p.word("a field's name"); err != nil {
		return d, err
	}
	if d.annotation, err = p.parenthesis(); err == nil && p.take("=") {
		_, err = p.word("a field's ID")
	}
	return d, err
}

func (p *messageParser) definition(d declaration, depth int) (schema.Node, error) {
	logical, err := parseAnnotation(d.annotation)
	if err != nil {
		return nil, err
	}
	var node schema.Node
	if d.typeName != "group" {
		if err := p.expect(";"); err != nil {
			return nil, err
		}
		node, err = schema.NewPrimitiveNodeLogical(d.name, d.repetition, logical, physicalTypes[d.typeName], d.length, -1)
	} else if fields, failed := p.fields(depth + 1); failed != nil {
		return nil, failed
	} else if d.annotation == "" {
		node, err = schema.NewGroupNode(d.name, d.repetition, fields, -1)
	} else {
		node, err = schema.NewGroupNodeLogical(d.name, d.repetition, fields, logical, -1)
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not fit this %s", d.annotation, d.typeName)
	}
	return node, nil
}

// parenthesis returns what the next parentheses hold, or nothing if there are none.
func (p *messageParser) parenthesis() (string, error) {
	if !p.take("(") {
		return "", nil
	}
	var text strings.Builder
	for open := 1; len(p.tokens) > 0 && p.peek() != ";"; {
		next := p.tokens[0]
		p.tokens = p.tokens[1:]
		if open += strings.Count(next, "(") - strings.Count(next, ")"); open == 0 {
			return strings.ToUpper(text.String()), nil
		}
		text.WriteString(next)
	}
	return "", p.expected(`")"`)
}

func (p *messageParser) peek() string {
	if len(p.tokens) == 0 {
		return ""
	}
	return strings.ToLower(p.tokens[0])
}

func (p *messageParser) take(token string) bool {
	found := p.peek() == token
	if found {
		p.tokens = p.tokens[1:]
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
	if len(p.tokens) == 0 || strings.ContainsAny(p.tokens[0], marks) {
		return "", p.expected(what)
	}
	word := p.tokens[0]
	p.tokens = p.tokens[1:]
	return word, nil
}

func (p *messageParser) expected(what string) error {
	if len(p.tokens) == 0 {
		return fmt.Errorf("expected %s at the end", what)
	}
	return fmt.Errorf("expected %s at %.40q", what, strings.Join(p.tokens[:min(3, len(p.tokens))], " "))
}
