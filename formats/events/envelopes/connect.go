package envelopes

import (
	"bytes"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"lakefeed/formats/convert/scalars"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
)

// payloads reads values and keys that may come with their types.
type payloads interface {
	value(data []byte) (jsonscan.Value, *Shape, error)
	key(data []byte) (jsonscan.Value, *Shape, error)
	Release()
}

// connectJSON reads JSON with or without Kafka Connect's {"schema", "payload"} around it.
type connectJSON struct {
	// nullSchemas takes the wrapper off also when its schema is null.
	nullSchemas  bool
	values, keys connectStream
	shapes       shapeCache
}

// connectStream remembers the text before the last payload, which is most of a record.
type connectStream struct {
	parser, payloadParser jsonscan.Parser
	lead                  []byte
	shape                 *Shape
}

func (c *connectJSON) value(data []byte) (jsonscan.Value, *Shape, error) {
	return c.read(&c.values, data)
}

func (c *connectJSON) key(data []byte) (jsonscan.Value, *Shape, error) { return c.read(&c.keys, data) }

func (c *connectJSON) Release() {
	for _, s := range []*connectStream{&c.values, &c.keys} {
		s.parser.Release()
		s.payloadParser.Release()
	}
}

func (c *connectJSON) read(s *connectStream, data []byte) (jsonscan.Value, *Shape, error) {
	if s.shape != nil && len(data) > len(s.lead) && data[len(data)-1] == '}' && bytes.HasPrefix(data, s.lead) {
		if payload, err := s.payloadParser.ParseMember(data[len(s.lead) : len(data)-1]); err == nil {
			return payload, s.shape, nil
		}
	}
	v, err := s.parser.Parse(data)
	if err != nil || v.Kind() != jsonscan.Object || len(v) < 3 || v[1].Name.Text != "schema" && v[1].Name.Text != "payload" {
		return v, nil, invalidJSON(data, err)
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
	s.lead, s.shape = append(append(append(s.lead[:0], `{"schema":`...), schema[0].Raw...), `,"payload":`...), shape
	return payload, shape, nil
}

var connectKinds = map[string]rows.Kind{
	"boolean": rows.Boolean, "int8": rows.Int, "int16": rows.Int, "int32": rows.Int, "int64": rows.Long,
	"float": rows.Float, "float32": rows.Float, "double": rows.Double, "float64": rows.Double, "string": rows.String,
}

func connectShape(schema jsonscan.Value) (*Shape, error) {
	parameter := func(name string) string { return string(schema.Get("parameters").Get(name).Bytes()) }
	if s, err := logicalShape(string(schema.Get("name").Bytes()), parameter, Base64); s != nil || err != nil {
		return s, err
	}
	var s *Shape
	var err error
	add := func(name string, of jsonscan.Value) {
		member, bad := connectShape(of)
		if s.Members = append(s.Members, Member{name, member}); bad != nil && err == nil {
			err = fmt.Errorf("%s: %w", name, bad)
		}
	}
	switch name := string(schema.Get("type").Bytes()); name {
	case "bytes":
		s = bytesShape(Base64)
	case "struct":
		s = nestedShape(rows.Struct)
		var source string
		for field := range schema.Get("fields").Children() {
			add(string(field.Get("field").Bytes()), field)
			if field.Get("field").Is("source") {
				source = string(field.Get("name").Bytes())
			}
		}
		refineByConnector(s, source)
	case "array":
		s = nestedShape(rows.List)
		add("element", schema.Get("items"))
	case "map":
		s = nestedShape(rows.Map)
		add("key", schema.Get("keys"))
		add("value", schema.Get("values"))
	default:
		if s = shapeOf(connectKinds[name]); s.Type.Kind == 0 {
			err = fmt.Errorf("unknown type %q", name)
		}
	}
	return s, err
}

var zonedTimestamp = shapeOf(rows.TimestampTZ)

// zonedTimestamps has the connectors whose ZonedTimestamp differs from PostgreSQL's, by their source's type name.
var zonedTimestamps = map[string]*Shape{
	// These have digits below the microsecond.
	"io.debezium.connector.sqlserver.Source": {Type: zonedTimestamp.Type, Wider: textType},
	"io.debezium.connector.oracle.Source":    {Type: zonedTimestamp.Type, Wider: textType},
	// Their TIMESTAMP starts one second after the epoch.
	"io.debezium.connector.mysql.Source":   {Type: zonedTimestamp.Type, ZeroAtEpoch: true},
	"io.debezium.connector.mariadb.Source": {Type: zonedTimestamp.Type, ZeroAtEpoch: true},
}

// refineByConnector corrects the rows of a Debezium envelope that is still being built.
func refineByConnector(envelope *Shape, source string) {
	refined, row := zonedTimestamps[source], envelope.Member("after")
	if refined == nil || row == nil {
		return
	}
	for i, member := range row.Members {
		if member.Shape == zonedTimestamp {
			row.Members[i].Shape = refined
		}
	}
}

var logicalTimes = map[string]*Shape{
	"org.apache.kafka.connect.data.Date":      countShape(rows.Date, scalars.Day),
	"org.apache.kafka.connect.data.Time":      clockShape(time.Millisecond),
	"org.apache.kafka.connect.data.Timestamp": countShape(rows.Timestamp, time.Millisecond),
	"io.debezium.time.Date":                   countShape(rows.Date, scalars.Day),
	"io.debezium.time.Time":                   clockShape(time.Millisecond),
	"io.debezium.time.MicroTime":              clockShape(time.Microsecond),
	"io.debezium.time.NanoTime":               countShape(rows.Time, time.Nanosecond),
	"io.debezium.time.Timestamp":              countShape(rows.Timestamp, time.Millisecond),
	"io.debezium.time.MicroTimestamp":         countShape(rows.Timestamp, time.Microsecond),
	"io.debezium.time.NanoTimestamp":          countShape(rows.Timestamp, time.Nanosecond),
	"io.debezium.time.ZonedTimestamp":         zonedTimestamp,
	"io.debezium.time.IsoDate":                shapeOf(rows.Date),
	"io.debezium.time.IsoTime":                clockShape(0),
	"io.debezium.time.IsoTimestamp":           shapeOf(rows.Timestamp),
}

// logicalShape returns the shape of a named Connect type, or nil if its plain type says all.
func logicalShape(name string, parameter func(string) string, bytes Wire) (*Shape, error) {
	switch name {
	case "org.apache.kafka.connect.data.Decimal":
		precision, _ := strconv.ParseInt(parameter("connect.decimal.precision"), 10, 32)
		scale, err := strconv.ParseInt(parameter("scale"), 10, 32)
		if err != nil {
			return nil, errors.New("a decimal without a scale")
		}
		return connectDecimal(decimalWire(bytes), int(precision), int(scale)), nil
	case "io.debezium.data.Enum":
		if strings.Contains(parameter("allowed"), `\,`) {
			return &Shape{Type: textType, Wire: EscapedCommas}, nil
		}
	case "":
		// Only column.propagate.source.type tells such a column from a signed one.
		sourceType := strings.ToUpper(parameter("__debezium.source.column.type"))
		if strings.HasPrefix(sourceType, "BIGINT UNSIGNED") || strings.HasPrefix(sourceType, "INT8 UNSIGNED") {
			return &Shape{Type: rows.Type{Kind: rows.Long}, Wider: UnsignedType, Wire: Unsigned}, nil
		}
	case "io.debezium.data.VariableScaleDecimal":
		return &Shape{Type: rows.Type{Kind: rows.String}, Wire: ScaledDecimal, Members: []Member{{"value", bytesShape(bytes)}}}, nil
	}
	return logicalTimes[name], nil
}

// connectDecimal knows that Debezium reads the 11 bits of PostgreSQL's scale as unsigned, so that -3 comes as 2045.
// The values are right at that scale.
func connectDecimal(wire Wire, precision, scale int) *Shape {
	const largestScale, scaleRange = 1000, 1 << 11
	if scale <= largestScale || scale >= scaleRange {
		return decimalShape(wire, precision, scale)
	}
	s := decimalShape(wire, precision, scale-scaleRange)
	s.Scale = scale
	return s
}

func decimalWire(bytes Wire) Wire {
	if bytes == Raw {
		return RawDecimal
	}
	return Base64Decimal
}
