package envelopes

import (
	"errors"
	"fmt"

	"lakefeed/formats/json/jsonscan"
)

// Traits say how a format's events are to be understood.
type Traits struct {
	// Changes is true for change events. It is false for plain rows, which have no source and no operation.
	Changes bool
	// Sparse says that an update leaves out columns that keep their value.
	Sparse bool
	// Placeholders says that a value may be Debezium's stand-in for an unchanged one.
	Placeholders bool
	// PartialImages says that the row before a change may have no more than the source's key.
	PartialImages bool
	// OptionalKeyNames says that an event may leave out the names of a key that its table has.
	OptionalKeyNames bool
}

// Reader reads one format. It serves one goroutine. An error is the record's fault, unless it is a *RegistryError.
type Reader interface {
	Traits() Traits
	// Read fills an empty event from a record's value, which is not nil.
	Read(value []byte, e *Event) error
	// Key parses a record's Kafka key. The value is nil in a format whose keys do not hold the row's columns.
	Key(key []byte) (jsonscan.Value, *Shape, error)
	// Release drops the references to records.
	Release()
}

// RegistryError is a failure to reach the schema registry. The record may be fine.
type RegistryError struct{ error }

func (e *RegistryError) Unwrap() error { return e.error }

// ErrUnknownSchema is a SchemaSource's answer for an ID that it does not have.
var ErrUnknownSchema = errors.New("the schema registry has no such Avro schema")

// SchemaSource returns the texts of the schemas that the schema with this ID refers to, and then its own text.
type SchemaSource func(id uint32) ([]string, error)

// NewReader returns a reader of the named format. Only the Avro ones use schemas.
func NewReader(format string, schemas SchemaSource) (Reader, error) {
	switch format {
	case "json":
		return &plain{deserializer: &connectJSON{}}, nil
	case "avro":
		return &plain{deserializer: &confluentAvro{schemas: schemas}}, nil
	case "debezium":
		return &debezium{deserializer: &connectJSON{nullSchemas: true}}, nil
	case "debezium-avro":
		return &debezium{deserializer: &confluentAvro{schemas: schemas}}, nil
	case "canal":
		return &canal{}, nil
	case "maxwell":
		return &maxwell{}, nil
	case "ogg":
		return &goldenGate{}, nil
	case "dataworks":
		return &dataWorks{}, nil
	}
	return nil, fmt.Errorf("unknown format %q", format)
}

func integerOrZero(v jsonscan.Value) int64 {
	if v.Kind() != jsonscan.Integer {
		return 0
	}
	return v[0].Int
}

func wrongFormat(format, lacks string) error {
	return fmt.Errorf("not a %s event: it has no %s; check the pipeline's format", format, lacks)
}

// jsonEnvelope is what the readers of Canal, Maxwell, GoldenGate and DataWorks share.
type jsonEnvelope struct{ parser jsonscan.Parser }

func (j *jsonEnvelope) Traits() Traits { return Traits{Changes: true} }

func (j *jsonEnvelope) Key([]byte) (jsonscan.Value, *Shape, error) { return nil, nil, nil }

func (j *jsonEnvelope) Release() { j.parser.Release() }

func (j *jsonEnvelope) parse(data []byte) (jsonscan.Value, error) {
	v, err := j.parser.Parse(data)
	return v, invalidJSON(data, err)
}

func invalidJSON(data []byte, err error) error {
	switch {
	case err == nil:
		return nil
	case len(data) > 4 && data[0] == 0:
		return fmt.Errorf("invalid JSON %w; it starts as Avro from a schema registry does, "+
			"for which there are the formats avro and debezium-avro", err)
	}
	return fmt.Errorf("invalid JSON %w", err)
}
