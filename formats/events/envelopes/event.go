// Package envelopes takes the envelopes off Kafka records: whichever tool
// wrote one, it becomes an Event with row images and their types. Start at NewReader.
package envelopes

import (
	"errors"
	"fmt"

	"lakefeed/formats/json/jsonscan"
)

// Op is what an event does.
type Op uint8

// The operations.
const (
	// None is a heartbeat, a transaction marker, or DDL that changes no column's name.
	None Op = iota
	Insert
	Update
	Delete
	Truncate
	RenameColumns
	// Tombstone is a record without a value. It has no source and no rows.
	Tombstone
)

// Event is one record. Its values hold until the Reader's next Read.
type Event struct {
	Op                      Op
	Database, Schema, Table []byte
	// Server is the name of the database server, where the format gives one.
	Server []byte
	Rows   []Images
	// Blanks says that a deleted row may have made-up values outside the source's key. Debezium fills in zeros,
	// empty text and defaults for what PostgreSQL leaves out of its log.
	Blanks bool
	// Unwrapped marks a plain row that shows itself to be a Debezium event without its envelope.
	Unwrapped bool
	// Shape is the type of a row, or nil if the record does not say.
	Shape *Shape
	// KeyNames is the record's own array of its key columns, if it has one.
	KeyNames jsonscan.Value
	Renames  []Rename
	// Time is when the source made the change, in milliseconds since the epoch, or 0.
	Time int64
	// Position is the place in the source's log, which both halves of a key change share, or 0.
	Position int64
	// payload is a Debezium event without its schema.
	payload jsonscan.Value
}

// Images are a row before and after a change. Before may be absent or partial,
// and an update's may hold only what changed.
type Images struct{ Before, After jsonscan.Value }

// Rename is a column's change of name.
type Rename struct{ From, To string }

// Traits say how a format's events are to be understood.
type Traits struct {
	// Changes is false for plain rows, which have no source and no operation.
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

// Reader reads one format. It serves one goroutine. Its errors say why a record
// cannot be read, except a *Interruption.
type Reader interface {
	Traits() Traits
	// Read fills an empty event from a record's value, which is not nil.
	Read(value []byte, e *Event) error
	// Key returns a record's key as a value, or nil if it says nothing about the row.
	Key(key []byte) (jsonscan.Value, *Shape, error)
	// Release drops the references to records.
	Release()
}

// Interruption is a failure that is not the record's fault.
type Interruption struct{ error }

func (i *Interruption) Unwrap() error { return i.error }

// ErrUnknownSchema is a SchemaSource's answer for an ID that it does not have.
var ErrUnknownSchema = errors.New("the schema registry has no such Avro schema")

// SchemaSource returns the schema with an ID, after those that it refers to.
type SchemaSource func(id uint32) ([]string, error)

// NewReader returns a reader of the named format. Only the Avro ones use schemas.
func NewReader(format string, schemas SchemaSource) (Reader, error) {
	switch format {
	case "json":
		return &plain{payloads: &connectJSON{}}, nil
	case "avro":
		return &plain{payloads: &confluentAvro{schemas: schemas}}, nil
	case "debezium":
		return &debezium{payloads: &connectJSON{nullSchemas: true}}, nil
	case "debezium-avro":
		return &debezium{payloads: &confluentAvro{schemas: schemas}}, nil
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

// KeyColumns returns the names in KeyNames, or nil.
func (e *Event) KeyColumns() (names []string) {
	for name := range e.KeyNames.Children() {
		names = append(names, string(name.Bytes()))
	}
	return names
}

// Reset empties the event and keeps its memory.
func (e *Event) Reset() { *e = Event{Rows: e.Rows[:0]} }

// addRow checks that an event has the image that its operation needs.
func (e *Event) addRow(before, after jsonscan.Value) error {
	if before.Kind() == jsonscan.Null {
		before = nil
	}
	switch {
	case before != nil && before.Kind() != jsonscan.Object:
		return errors.New("the row before the change is not an object")
	case e.Op == Delete:
		after = nil
	case after.Kind() != jsonscan.Object:
		return errors.New("the event has no object as its new row")
	}
	e.Rows = append(e.Rows, Images{before, after})
	return nil
}

func integer(v jsonscan.Value) int64 {
	if v.Kind() != jsonscan.Integer {
		return 0
	}
	return v[0].Int
}

func notOf(format, lacks string) error {
	return fmt.Errorf("not a %s event: it has no %s; check the pipeline's format", format, lacks)
}

// jsonValues is what the readers of plain JSON envelopes share.
type jsonValues struct{ parser jsonscan.Parser }

func (j *jsonValues) Traits() Traits { return Traits{Changes: true} }

func (j *jsonValues) Key([]byte) (jsonscan.Value, *Shape, error) { return nil, nil, nil }

func (j *jsonValues) Release() { j.parser.Release() }

func (j *jsonValues) parse(data []byte) (jsonscan.Value, error) {
	v, err := j.parser.Parse(data)
	return v, invalidJSON(data, err)
}

func invalidJSON(data []byte, err error) error {
	switch {
	case err == nil:
		return nil
	case len(data) > 4 && data[0] == 0:
		return fmt.Errorf("invalid JSON %w; it starts as Avro from a schema registry does, for which there are the formats avro and debezium-avro", err)
	}
	return fmt.Errorf("invalid JSON %w", err)
}
