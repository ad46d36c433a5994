package events

import (
	"errors"
	"fmt"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
)

// Record is one Kafka record. A nil Value is a tombstone.
type Record struct {
	Offset     int64
	Timestamp  int64 // milliseconds since the epoch
	Key, Value []byte
}

// Chunk is a sequence of one partition's records, in offset order. The decoder keeps no reference to their bytes.
type Chunk struct {
	Topic     string
	Partition int32
	Records   []Record
	// From is the offset from which the records were read. Compaction can leave a gap after it.
	From int64
	// Sources are the source tables that the topic is known to carry. They help to route a tombstone, which names none.
	Sources []checkpoint.Source
}

// Table is the decoder's view of a destination.
type Table struct {
	Name string
	// Schema is nil until the first row defines it. The decoder never edits a schema. It sets this field to a changed
	// copy once a record has been written with that copy.
	Schema  *rows.Schema
	Options *Options
	// Applied is the offset below which the table already holds this chunk's partition.
	// Earlier records are skipped: they change no schema and are never rejected.
	Applied int64
	// Skipped is set by the decoder when it drops a delete or a truncate because the table has no schema yet.
	Skipped bool
	// Shared says that several sources feed the table.
	Shared bool
	// Stop, if set, halts the table at its first record at or after Stop.Offset.
	Stop *Halt
}

// Tables gives the decoder its destinations. Errors from it end Decode and are returned as they are.
type Tables interface {
	// Route returns the destination of a source's events, or nil to drop them.
	// Within one Decode a destination is always the same *Table, so the decoder
	// may cache the answer. A *Refusal rejects the record instead of ending Decode,
	// and a *Blocked halts a table.
	Route(source checkpoint.Source) (*Table, error)
}

// Refusal is Route's answer for a source that can have no table.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Blocked is Route's answer for a source whose table must not take its events.
type Blocked struct {
	Table *Table
	Err   error
}

func (b *Blocked) Error() string { return b.Err.Error() }

// ErrNoStoredValue marks an event that leaves a value out as unchanged, where the table does not have it either.
var ErrNoStoredValue = errors.New(
	"the event leaves its value out as unchanged, and the table has no earlier value for this key")

// ErrIncompatible marks a source schema change that the table cannot follow.
var ErrIncompatible = errors.New("incompatible schema change")

func incompatible(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrIncompatible, fmt.Sprintf(format, args...))
}

// Result is what one chunk does. Every record is in Changes or in Rejects, or
// had no effect: a heartbeat, a tombstone after its delete, a dropped source.
type Result struct {
	// Records counts the chunk's records that the result covers. It is less than all if Config.MaxCells was reached.
	Records int
	// Sources are those that the records named, dropped ones included.
	Sources []checkpoint.Source
	// Matched lists the entries of Config.Names that this chunk was the first to contain.
	Matched []string
	// Changes of one table are in source order.
	Changes []Changes
	// Rejects are in source order. No row of a rejected record is in Changes.
	Rejects []Reject
	// Halts name the tables that met a change they cannot take. Changes holds
	// such a table's rows up to that record and none after it.
	Halts []Halt
}

// Changes is a sequence of rows for one table, under one schema.
type Changes struct {
	Table *Table
	// Truncate empties the table before Batch, which may then have no rows.
	Truncate bool
	// Offset is that of the first record that contributed.
	Offset int64
	Batch  rows.Batch
	// Offsets has, for each row, the offset of its record.
	Offsets []int64
	// Unchanged lists, in row order, the cells that the event left out because
	// they keep their value. They are null in Batch.
	Unchanged []Cell
	// Unlocated lists, in order, the deletes that give only the source's key, where the table's key has more columns.
	// Those other columns are null, so the caller must look the row up by the columns in SourceKey.
	Unlocated []int32
	// SourceKey has the field IDs of the source's key. It is set only if the table's key has more columns.
	SourceKey []int
}

// Cell is one top-level value of a Batch.
type Cell struct {
	Row   int32
	Field int // the field's ID
	// Moved says that the event changed the key. The value is stored under the key of the previous row, a Delete.
	Moved bool
	// NotNull says that the stored value cannot be null, because a placeholder stands only for a long value.
	NotNull bool
}

// Reject is a record that cannot be applied.
type Reject struct {
	Record int    // index in Chunk.Records
	Reason string // names the place, the cause and the fix
}

// Halt is a table that cannot go past a record.
type Halt struct {
	Table  *Table
	Offset int64
	Err    error // says what to do
	// Misfit says that the schema can stay, and only this record does not fit. Rejecting the record instead would leave
	// one row stale or missing.
	Misfit bool
}
