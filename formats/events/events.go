// Package events decodes Kafka records, plain JSON or change events, straight
// into Arrow batches. Start at Decoder.
package events

import (
	"errors"

	"lakefeed/formats/rows"
)

// Record is one Kafka record. A nil Value is a tombstone.
type Record struct {
	Offset     int64
	Timestamp  int64 // milliseconds since the epoch
	Key, Value []byte
}

// Chunk is a run of one partition's records, in offset order. The decoder
// keeps no reference to their bytes.
type Chunk struct {
	Topic     string
	Partition int32
	Records   []Record
	// From is the offset from which the records were read. Compaction can leave a gap after it.
	From int64
	// Sources are those that the topic is known to carry. A tombstone names none itself.
	Sources []Source
}

// Source is the table that an event says it comes from. Parts that the event
// does not give are empty; plain JSON gives none.
type Source struct{ Server, Database, Schema, Table string }

// Table is the decoder's view of a destination.
type Table struct {
	Name string
	// Schema is nil until the first row defines it. The decoder replaces it with
	// one that extends it, once it knows that a record fits the new one.
	Schema  *rows.Schema
	Options *Options
	// Applied is the offset below which the table already holds this chunk's
	// partition. Earlier records are passed over: they change no schema and are
	// never rejected.
	Applied int64
	// Skipped is set by the decoder when it drops a delete or a truncate because the table has no schema yet.
	Skipped bool
	// Shared says that several sources feed the table.
	Shared bool
	// Stop, if set, halts the table at its first record from that offset on.
	Stop *Halt
}

// Tables leads the decoder to its destinations. Errors from it end Decode and
// are returned as they are.
type Tables interface {
	// Route returns the destination of a source's events, or nil to drop them.
	// Within one Decode a destination is always the same *Table, so the decoder
	// may cache the answer. A *Refusal rejects the record instead of ending Decode,
	// and a *Blocked halts a table.
	Route(source Source) (*Table, error)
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
var ErrNoStoredValue = errors.New("the event leaves its value out as unchanged, and the table has no earlier value for this key")

// ErrIncompatible marks a source schema change that the table cannot follow.
var ErrIncompatible = errors.New("incompatible schema change")

// Result is what one chunk does. Every record is in Changes or in Rejects, or
// had no effect: a heartbeat, a tombstone after its delete, a dropped source.
type Result struct {
	// Records counts the chunk's records that the result covers. It is less than all if Config.MaxCells was reached.
	Records int
	// Sources are those that the records named, dropped ones included.
	Sources []Source
	// Matched lists those of Config.Names that a record was first seen to have.
	Matched []string
	// Changes of one table are in source order.
	Changes []Changes
	// Rejects are in source order. No row of a rejected record is in Changes.
	Rejects []Reject
	// Halts name tables that met a change they cannot follow. Changes holds
	// such a table's rows up to that record and none after it.
	Halts []Halt
}

// Changes is a run of rows for one table, under one schema.
type Changes struct {
	Table *Table
	// Truncate empties the table before Batch, which may then have no rows.
	Truncate bool
	// Offset is that of the first record in the run.
	Offset int64
	Batch  rows.Batch
	// Offsets gives each row's record.
	Offsets []int64
	// Unchanged lists, in row order, the cells that the event left out because
	// they keep their value. They are null in Batch.
	Unchanged []Cell
	// Unlocated lists, in order, the rows that remove a row of which they give only the source's key. That is in
	// the columns SourceKey, and the table's other key columns are null.
	Unlocated []int32
	// SourceKey is set for a table whose rows may have to be found in that way.
	SourceKey []int
}

// Cell is one top-level value of a Batch.
type Cell struct {
	Row   int32
	Field int // ID
	// Moved says that the value is under the key of the row before, a Delete,
	// because the event changed the key.
	Moved bool
	// NotNull says that the value is known not to be null, as a long one is.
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
	// Misfit says that the record could be rejected instead, at the price of a stale or missing row.
	Misfit bool
}
