package envelopes

import (
	"encoding/binary"
	"errors"
	"fmt"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/events/avro"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

const maxCachedAvroSchemas = 10_000

// confluentAvro reads Confluent's wire format: a zero byte, a 4-byte schema ID and an Avro datum.
type confluentAvro struct {
	schemas SchemaSource
	// known caches the schemas by ID, also those that cannot be used.
	known        map[uint32]avroSchema
	values, keys avro.Decoder
	// jsonKeys reads the keys of a topic that has Avro only in its values.
	jsonKeys connectJSON
}

type avroSchema struct {
	datumType *avro.Type
	shape     *Shape
	// err says why the schema cannot be used.
	err error
}

const confluentHeaderBytes = 5

func hasSchemaID(data []byte) bool { return len(data) >= confluentHeaderBytes && data[0] == 0 }

func (c *confluentAvro) value(data []byte) (jsonscan.Value, *Shape, error) {
	if !hasSchemaID(data) {
		return nil, nil, errors.New("not Avro from a schema registry, " +
			"which starts with a zero byte and a schema's ID; check the pipeline's format")
	}
	return c.read(&c.values, data)
}

func (c *confluentAvro) key(data []byte) (jsonscan.Value, *Shape, error) {
	if !hasSchemaID(data) {
		return c.jsonKeys.key(data)
	}
	return c.read(&c.keys, data)
}

func (c *confluentAvro) Release() {
	c.values.Release()
	c.keys.Release()
	c.jsonKeys.Release()
}

func (c *confluentAvro) read(decoder *avro.Decoder, data []byte) (jsonscan.Value, *Shape, error) {
	id := binary.BigEndian.Uint32(data[1:])
	schema, known := c.known[id]
	if !known {
		var err error
		schema, err = c.fetch(id)
		if err != nil {
			return nil, nil, err
		}
	}
	if schema.err != nil {
		return nil, nil, fmt.Errorf("schema %d: %w", id, schema.err)
	}
	v, err := decoder.Decode(schema.datumType, data[confluentHeaderBytes:])
	if err != nil {
		return nil, nil, fmt.Errorf("invalid Avro for schema %d, %w", id, err)
	}
	return v, schema.shape, nil
}

// fetch gets a schema from the registry, and caches it.
func (c *confluentAvro) fetch(id uint32) (avroSchema, error) {
	var schema avroSchema
	texts, err := c.schemas(id)
	if errors.Is(err, ErrUnknownSchema) {
		return schema, fmt.Errorf("schema %d: %w; check schemaRegistry.url", id, err)
	}
	if err != nil {
		return schema, &RegistryError{err}
	}
	schema.datumType, schema.err = avro.ParseSchema(texts...)
	if schema.err == nil {
		schema.shape, schema.err = avroShape(schema.datumType)
	}
	if c.known == nil || len(c.known) == maxCachedAvroSchemas {
		c.known = map[uint32]avroSchema{}
	}
	c.known[id] = schema
	return schema, nil
}

var (
	avroKinds = map[avro.Kind]rows.Kind{
		avro.Null: rows.String, avro.Boolean: rows.Boolean, avro.Int: rows.Int, avro.Long: rows.Long,
		avro.Float: rows.Float, avro.Double: rows.Double, avro.String: rows.String, avro.Enum: rows.String,
	}
	avroTimes = map[string]*Shape{
		"date":                   epochShape(rows.Date, scalars.Day),
		"time-millis":            epochShape(rows.Time, time.Millisecond),
		"time-micros":            epochShape(rows.Time, time.Microsecond),
		"timestamp-millis":       epochShape(rows.TimestampTZ, time.Millisecond),
		"timestamp-micros":       epochShape(rows.TimestampTZ, time.Microsecond),
		"timestamp-nanos":        epochShape(rows.TimestampTZ, time.Nanosecond),
		"local-timestamp-millis": epochShape(rows.Timestamp, time.Millisecond),
		"local-timestamp-micros": epochShape(rows.Timestamp, time.Microsecond),
		"local-timestamp-nanos":  epochShape(rows.Timestamp, time.Nanosecond),
	}
)

func avroShape(t *avro.Type) (*Shape, error) {
	// Connect's own type comes first: Confluent's converter gives a decimal of unknown precision 64 digits.
	parameter := func(name string) string { return t.ConnectParameters[name] }
	if s, err := logicalShape(t.ConnectName, parameter, Raw); s != nil || err != nil {
		return s, err
	}
	fields := t.Fields
	s := nestedShape(rows.Struct)
	switch t.Kind {
	case avro.Bytes, avro.Fixed:
		if t.Logical == "decimal" {
			return decimalShape(RawDecimal, t.Precision, t.Scale), nil
		}
		return bytesShape(Raw), nil
	case avro.Union:
		fields = t.Branches()
		if len(fields) == 1 {
			return avroShape(fields[0].Type)
		}
	case avro.Array:
		s = nestedShape(rows.List)
	case avro.Map:
		s = nestedShape(rows.Map, Member{"key", shapeOf(rows.String)})
	case avro.Record:
	default:
		if times := avroTimes[t.Logical]; times != nil && (t.Kind == avro.Int || t.Kind == avro.Long) {
			return times, nil
		}
		return shapeOf(avroKinds[t.Kind]), nil
	}
	var source string
	for _, f := range fields {
		if f.Name.Text == "source" {
			source = f.Type.ConnectName
		}
		member, err := avroShape(f.Type)
		if err != nil {
			return nil, err
		}
		s.Members = append(s.Members, Member{f.Name.Text, member})
	}
	refineByConnector(s, source)
	return s, nil
}
