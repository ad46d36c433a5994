// Package avro decodes Avro's binary encoding into the same nodes as JSON, so
// that both take one path into columns. Start at ParseSchema and Decoder.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"lakefeed/formats/json/jsonscan"
)

// maxTypes bounds a schema with each use of a named type counted in full.
const maxTypes = 100_000

// Kind is one of Avro's types.
type Kind uint8

// The kinds.
const (
	Null Kind = iota
	Boolean
	Int
	Long
	Float
	Double
	Bytes
	String
	Fixed
	Enum
	Array
	Map
	Record
	Union
)

var kinds = map[string]Kind{
	"null": Null, "boolean": Boolean, "int": Int, "long": Long, "float": Float, "double": Double, "bytes": Bytes, "string": String,
	"fixed": Fixed, "enum": Enum, "array": Array, "map": Map, "record": Record, "error": Record,
}

// Type is a schema or a part of one.
type Type struct {
	Kind Kind
	Annotations
	// Fields are a record's fields, a union's branches, or the one type in an array or a map.
	Fields []Field

	// count and depth measure the type with all that is in it. They are 0 until it is complete.
	count, depth int
}

// Annotations are the attributes that do not name other types.
type Annotations struct {
	Logical   string   `json:"logicalType"`
	Precision int      `json:"precision"`
	Scale     int      `json:"scale"`
	Size      int      `json:"size"`
	Symbols   []string `json:"symbols"`
	// Kafka Connect's converters keep its own type here.
	ConnectName       string            `json:"connect.name"`
	ConnectParameters map[string]string `json:"connect.parameters"`
}

// Field is a type inside another. A union's branches are named member0, member1 and so on, without null.
type Field struct {
	Name *jsonscan.Name
	Type *Type
}

// Branches returns a union's types other than null.
func (t *Type) Branches() (branches []Field) {
	for _, f := range t.Fields {
		if f.Type.Kind != Null {
			branches = append(branches, f)
		}
	}
	return branches
}

// ParseSchema parses the last of the schemas, which may use the earlier ones' names.
func ParseSchema(schemas ...string) (*Type, error) {
	p := schemaParser{named: map[string]*Type{}}
	t, err := (*Type)(nil), errors.New("no schema")
	for _, text := range schemas {
		var scanner jsonscan.Parser
		var v jsonscan.Value
		if v, err = scanner.Parse([]byte(text)); err == nil {
			t, err = p.parse(v, "")
		}
		if err != nil {
			break
		}
	}
	return t, err
}

type schemaParser struct{ named map[string]*Type }

func (p *schemaParser) parse(v jsonscan.Value, namespace string) (*Type, error) {
	t := &Type{}
	var err error
	switch inner := v.Get("type"); {
	case v.Kind() == jsonscan.Array:
		t.Kind = Union
		for branch := range v.Children() {
			if err = p.add(t, fmt.Sprint("member", len(t.Branches())), branch, namespace); err != nil || len(t.Fields) > 1000 {
				return nil, errors.Join(err, errors.New("in a union of at most 1000 types"))
			}
		}
	case v.Kind() == jsonscan.String:
		kind, builtIn := kinds[string(v.Bytes())]
		if t.Kind = kind; !builtIn || kind > String {
			return p.lookUp(string(v.Bytes()), namespace)
		}
	case v.Kind() != jsonscan.Object:
		return nil, errors.New("a type is missing")
	default:
		kind, builtIn := kinds[string(inner.Bytes())]
		if t.Kind = kind; !builtIn || inner.Kind() != jsonscan.String {
			return p.parse(inner, namespace)
		}
		if err = p.parseAttributes(t, v, namespace); err != nil {
			return nil, err
		}
	}
	t.count, t.depth = 1, 1
	for _, f := range t.Fields {
		t.count, t.depth = t.count+f.Type.count, max(t.depth, f.Type.depth+1)
	}
	if t.count > maxTypes || t.depth > jsonscan.MaxDepth {
		return nil, fmt.Errorf("it has over %d types, or nests them over %d deep", maxTypes, jsonscan.MaxDepth)
	}
	return t, nil
}

func (p *schemaParser) parseAttributes(t *Type, v jsonscan.Value, namespace string) error {
	if t.Kind < Array {
		if err := json.Unmarshal(v[0].Raw, &t.Annotations); err != nil || t.Size < 0 {
			return errors.Join(errors.New("bad attributes"), err)
		}
	} else {
		t.ConnectName = string(v.Get("connect.name").Bytes())
	}
	switch t.Kind {
	case Array:
		return p.add(t, "element", v.Get("items"), namespace)
	case Map:
		return p.add(t, "value", v.Get("values"), namespace)
	case Fixed, Enum, Record:
		if given := v.Get("namespace"); given.Kind() == jsonscan.String {
			namespace = string(given.Bytes())
		}
		name := fullName(string(v.Get("name").Bytes()), namespace)
		p.named[name], namespace = t, name[:max(0, strings.LastIndexByte(name, '.'))]
	}
	for field := range v.Get("fields").Children() {
		name := string(field.Get("name").Bytes())
		if err := p.add(t, name, field.Get("type"), namespace); err != nil {
			return fmt.Errorf("field %s: %w", name, err)
		}
	}
	return nil
}

func (p *schemaParser) add(to *Type, name string, v jsonscan.Value, namespace string) error {
	t, err := p.parse(v, namespace)
	if err == nil {
		to.Fields = append(to.Fields, Field{&jsonscan.Name{Text: name}, t})
	}
	return err
}

func fullName(name, namespace string) string {
	if namespace == "" || strings.Contains(name, ".") {
		return name
	}
	return namespace + "." + name
}

func (p *schemaParser) lookUp(name, namespace string) (*Type, error) {
	t := p.named[fullName(name, namespace)]
	if t == nil {
		t = p.named[name]
	}
	switch {
	case t == nil:
		return nil, fmt.Errorf("unknown type %s", name)
	case t.count == 0:
		return nil, fmt.Errorf("type %s contains itself, which no table's column can", name)
	}
	return t, nil
}
