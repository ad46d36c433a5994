package envelopes

import (
	"bytes"
	"fmt"

	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// deserializer parses a record's value or key. The shape is nil if no schema comes with it.
type deserializer interface {
	value(data []byte) (jsonscan.Value, *Shape, error)
	key(data []byte) (jsonscan.Value, *Shape, error)
	Release()
}

// connectJSON reads JSON with or without Kafka Connect's {"schema", "payload"} around it.
type connectJSON struct {
	// nullSchemas says that {"schema": null, "payload": …} is a wrapper too, and not a row with these two columns.
	nullSchemas  bool
	values, keys connectParser
	shapes       shapeCache
}

// connectParser reads one side of the records: their values or their keys. The schema is most of a record and rarely
// changes, so when a record starts as the last one did, only its payload is parsed.
type connectParser struct {
	parser, payloadParser jsonscan.Parser
	// prefix is the last wrapped record's text before its payload. shape is the shape of that record's schema.
	prefix []byte
	shape  *Shape
}

func (c *connectJSON) value(data []byte) (jsonscan.Value, *Shape, error) {
	return c.read(&c.values, data)
}

func (c *connectJSON) key(data []byte) (jsonscan.Value, *Shape, error) { return c.read(&c.keys, data) }

func (c *connectJSON) Release() {
	for _, s := range []*connectParser{&c.values, &c.keys} {
		s.parser.Release()
		s.payloadParser.Release()
	}
}

func (c *connectJSON) read(s *connectParser, data []byte) (jsonscan.Value, *Shape, error) {
	if s.shape != nil && len(data) > len(s.prefix) && data[len(data)-1] == '}' && bytes.HasPrefix(data, s.prefix) {
		if payload, err := s.payloadParser.ParseMember(data[len(s.prefix) : len(data)-1]); err == nil {
			return payload, s.shape, nil
		}
	}
	v, err := s.parser.Parse(data)
	if err != nil {
		return nil, nil, invalidJSON(data, err)
	}
	mayBeWrapped := v.Kind() == jsonscan.Object && len(v) >= 3 &&
		(v[1].Name.Text == "schema" || v[1].Name.Text == "payload")
	if !mayBeWrapped {
		return v, nil, nil
	}
	schema, payload := v.Get("schema"), v.Get("payload")
	switch {
	case schema == nil || payload == nil || v.Len() != 2:
		return v, nil, nil
	case schema.Kind() == jsonscan.Null && c.nullSchemas:
		return payload, nil, nil
	case schema.Get("type").Kind() != jsonscan.String:
		return v, nil, nil
	}
	shape, err := c.shapes.get(schema[0].Raw, func() (*Shape, error) { return connectShape(schema) })
	if err != nil {
		return nil, nil, fmt.Errorf("the record's schema: %w", err)
	}
	s.prefix = append(s.prefix[:0], `{"schema":`...)
	s.prefix = append(s.prefix, schema[0].Raw...)
	s.prefix = append(s.prefix, `,"payload":`...)
	s.shape = shape
	return payload, shape, nil
}

var connectKinds = map[string]rows.Kind{
	"boolean": rows.Boolean, "int8": rows.Int, "int16": rows.Int, "int32": rows.Int, "int64": rows.Long,
	"float": rows.Float, "float32": rows.Float, "double": rows.Double, "float64": rows.Double, "string": rows.String,
}

// connectShape reads a Kafka Connect schema.
func connectShape(schema jsonscan.Value) (*Shape, error) {
	parameter := func(name string) string { return string(schema.Get("parameters").Get(name).Bytes()) }
	if s, err := logicalShape(string(schema.Get("name").Bytes()), parameter, Base64); s != nil || err != nil {
		return s, err
	}
	name := string(schema.Get("type").Bytes())
	switch name {
	case "bytes":
		return bytesShape(Base64), nil
	case "struct":
		return connectStruct(schema.Get("fields"))
	case "array":
		s := nestedShape(rows.List)
		return s, s.addConnectMember("element", schema.Get("items"))
	case "map":
		s := nestedShape(rows.Map)
		if err := s.addConnectMember("key", schema.Get("keys")); err != nil {
			return nil, err
		}
		return s, s.addConnectMember("value", schema.Get("values"))
	}
	kind, known := connectKinds[name]
	if !known {
		return nil, fmt.Errorf("unknown type %q", name)
	}
	return shapeOf(kind), nil
}

func connectStruct(fields jsonscan.Value) (*Shape, error) {
	s := nestedShape(rows.Struct)
	var source string
	for field := range fields.Children() {
		if err := s.addConnectMember(string(field.Get("field").Bytes()), field); err != nil {
			return nil, err
		}
		if field.Get("field").Is("source") {
			source = string(field.Get("name").Bytes())
		}
	}
	refineByConnector(s, source)
	return s, nil
}

func (s *Shape) addConnectMember(name string, schema jsonscan.Value) error {
	member, err := connectShape(schema)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	s.Members = append(s.Members, Member{name, member})
	return nil
}
