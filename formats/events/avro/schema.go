// Package avro decodes Avro's binary encoding into the nodes of package jsonscan, so that Avro and JSON take one path
// into columns. Start at ParseSchema and Decoder.
//
// The Avro library is not used here, because it decodes into Go maps or structs. With schemas that are known only at
// run time, each record would become a map, which loses the order of its fields and allocates for every value.
package avro

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"lakefeed/formats/json/jsonscan"
)

const (
	// maxTypes bounds a schema, with each use of a named type counted in full.
	maxTypes = 100_000
	// maxBranches bounds a union.
	maxBranches = 1000
)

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
	"null": Null, "boolean": Boolean, "int": Int, "long": Long, "float": Float, "double": Double,
	"bytes": Bytes, "string": String,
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

// Field is a type inside another. A union's branches are named member0, member1 and so on, and null is not counted.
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
	if len(schemas) == 0 {
		return nil, errors.New("no schema")
	}
	p := schemaParser{named: map[string]*Type{}}
	var t *Type
	for _, text := range schemas {
		var scanner jsonscan.Parser
		v, err := scanner.Parse([]byte(text))
		if err != nil {
			return nil, err
		}
		t, err = p.parse(v, "")
		if err != nil {
			return nil, err
		}
	}
	return t, nil
}

// schemaParser has the named types so far, by their full names.
type schemaParser struct{ named map[string]*Type }

func (p *schemaParser) parse(v jsonscan.Value, namespace string) (*Type, error) {
	t := &Type{}
	switch v.Kind() {
	case jsonscan.Array:
		t.Kind = Union
		for branch := range v.Children() {
			err := p.add(t, fmt.Sprint("member", len(t.Branches())), branch, namespace)
			if err != nil || len(t.Fields) > maxBranches {
				return nil, errors.Join(err, fmt.Errorf("in a union of at most %d types", maxBranches))
			}
		}
	case jsonscan.String:
		kind, builtIn := kinds[string(v.Bytes())]
		isPrimitive := builtIn && kind <= String
		if !isPrimitive {
			return p.lookUp(string(v.Bytes()), namespace)
		}
		t.Kind = kind
	case jsonscan.Object:
		inner := v.Get("type")
		kind, builtIn := kinds[string(inner.Bytes())]
		if !builtIn || inner.Kind() != jsonscan.String {
			return p.parse(inner, namespace)
		}
		t.Kind = kind
		if err := p.parseAttributes(t, v, namespace); err != nil {
			return nil, err
		}
	default:
		return nil, errors.New("a type is missing")
	}
	if err := t.measure(); err != nil {
		return nil, err
	}
	return t, nil
}

// measure sets count and depth, which marks the type as complete.
func (t *Type) measure() error {
	t.count, t.depth = 1, 1
	for _, f := range t.Fields {
		t.count += f.Type.count
		t.depth = max(t.depth, f.Type.depth+1)
	}
	if t.count > maxTypes || t.depth > jsonscan.MaxDepth {
		return fmt.Errorf("it has over %d types, or nests them over %d deep", maxTypes, jsonscan.MaxDepth)
	}
	return nil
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
		p.named[name] = t
		namespace = name[:max(0, strings.LastIndexByte(name, '.'))]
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
