// Package envelopes parses Kafka records into one Event type, whichever tool wrote them.
//
// An envelope is what a change-data-capture tool puts around a row: the operation, the source table, and the row's
// images, which are its values before and after the change. A Shape is the type that the record gives for a value.
//
// Start at NewReader, in reader.go. Each format has its own file, such as debezium.go or canal.go. connect.go and
// avro.go deserialize the two encodings that plain rows and Debezium events come in.
//
// To add a format, implement Reader, say in its Traits how its events behave, and name it in NewReader.
package envelopes

import (
	"errors"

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

// Event is one record. Its values are valid until the Reader's next Read.
type Event struct {
	Op                      Op
	Database, Schema, Table []byte
	// Server is the name of the database server, where the format gives one.
	Server []byte
	Rows   []Images
	// OldRowHasDefaults says that a deleted row may have made-up values outside the source's key. Debezium fills in
	// zeros, empty text and defaults for what PostgreSQL leaves out of its log.
	OldRowHasDefaults bool
	// Unwrapped marks a plain row that is a Debezium event without its envelope, as its DeletedColumn shows.
	Unwrapped bool
	// Shape is the type of a row, or nil if the record does not say.
	Shape *Shape
	// KeyNames is the JSON array of the key's column names, in the formats whose records have one.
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

// KeyColumns returns the names in KeyNames, or nil.
func (e *Event) KeyColumns() (names []string) {
	for name := range e.KeyNames.Children() {
		names = append(names, string(name.Bytes()))
	}
	return names
}

// Reset empties the event and keeps its memory.
func (e *Event) Reset() { *e = Event{Rows: e.Rows[:0]} }

// addRow appends a row's images to e.Rows. It fails if the operation needs an image that is missing.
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
