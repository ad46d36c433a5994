// Package lake is the contract of a lake table, and what the table formats share. Nothing outside a format's own
// package asks which format it has.
//
// A Warehouse holds the tables of one format. A Table is a handle on one of them, and its Writer gathers changes that a
// commit publishes together with the source's offsets. Start at those three interfaces, in lake.go.
//
// Changes are pending until they are committed. A move (checkpoint.Move) is the change to the offsets that a commit
// makes. A commit is fenced, and so refused, if the table no longer has the offsets that its move starts from.
//
// The mechanisms that all formats use are in the packages commit, maintain, keys and datafile. Package laketest holds
// the tests that each format must pass.
package lake

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
)

// ErrConflict means that the table changed in a way that pending rows cannot
// follow, such as another writer's schema. Discard them and start from Load.
var ErrConflict = errors.New("the table was changed by another writer")

// ErrDropped is the ErrConflict of a table that was dropped after it was loaded.
var ErrDropped = fmt.Errorf("%w: it was dropped", ErrConflict)

// ErrNoSchema is the error of a commit that would create a table without any columns.
var ErrNoSchema = errors.New("it does not exist, and no row has given it a schema")

// WrapError adds a table's name to an error, as formats do for every error that they return. It returns nil for nil.
func WrapError(name Name, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("table %s: %w", name, err)
}

// Warehouse holds the tables of one format under one root.
type Warehouse interface {
	// List returns the tables in name order.
	List(ctx context.Context) ([]Name, error)
	// Table returns a handle, without I/O. The first commit creates the table.
	Table(name Name) Table
	// Drop deletes a table's files. Nobody may be writing to it.
	Drop(ctx context.Context, name Name) error
}

// Bucketed marks a Warehouse whose keyed tables route keys to buckets, and so are quickest with one writer.
type Bucketed interface{ RoutesKeysToBuckets() }

// Table is a handle for one goroutine at a time. It works on the state that
// the last Load or Commit saw.
type Table interface {
	Maintainer
	// Load reads the newest state.
	Load(ctx context.Context) (State, error)
	// Describe returns the loaded state for display.
	Describe() Description
	// Scan yields the live rows, as columns of the given schema.
	Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error]
	// Partitions returns the partitions that have files.
	Partitions(ctx context.Context) ([]Partition, error)
	// Accepts returns nil if the table can be written with this layout, and else the reason. It writes nothing.
	Accepts(ctx context.Context, layout Layout) error
	// Repair finishes what a writer that died just after its commit left undone.
	Repair(ctx context.Context) error
	// NewWriter starts writing on the loaded state, if the table Accepts the layout. A handle has one
	// Writer at a time. What is costly to build, such as a key index, passes from each to the next.
	NewWriter(ctx context.Context, layout Layout) (Writer, error)
	// Close frees the key index. The caller must first discard any Writer. The handle stays usable,
	// and reads the index from the table again if a later Writer needs it.
	Close()
}

// State is what a writer must know to resume.
type State struct {
	// Schema is nil when the table does not exist.
	Schema *rows.Schema
	// Offsets belong to the table's current rows. They are nil when the table
	// shows no trace of lakefeed.
	Offsets checkpoint.Offsets
	// Lost says why a table that holds lakefeed's rows has no offsets to trust.
	// Only a move with Reset set may then commit.
	Lost error
}

// Layout is how a table is to be stored.
type Layout struct {
	// PartitionBy is for a new table. When empty, any existing partitioning is followed.
	PartitionBy []PartitionField
	// Deletes says how stored rows are removed. Only Iceberg has a choice.
	Deletes DeleteMode
	// Options are table options in the format's own words. An existing table must have them.
	Options map[string]string
	// DistinctKeys promises that the rows after a Truncate are puts of different keys, so they need no index.
	// The promise ends with the first batch that has Ops.
	DistinctKeys bool
}

// DeleteMode is how a stored row is removed: by a position delete file, a deletion vector or a copy of its file.
type DeleteMode string

// The delete modes. The zero value means DeletePositions.
const (
	DeletePositions DeleteMode = "position"
	DeleteVectors   DeleteMode = "vectors"
	DeleteRewrite   DeleteMode = "rewrite"
)

// Writer gathers changes that stay invisible until Commit. After any error the
// only valid call is Discard, except that a fenced Commit keeps the pending
// changes, which may be added to and committed with another move.
type Writer interface {
	// Write applies rows in order. The batches share one schema, which is the
	// table's or extends the last one written. In a keyed table each key ends up
	// with at most one row, whichever partition it was in.
	Write(ctx context.Context, batches []rows.Batch) error
	// Truncate removes every row, committed or pending.
	Truncate()
	// PartitionsOf returns the partitions that a batch's rows belong in, and for each row a position in
	// that list. The batch has no deletes, and a schema that Write would take.
	PartitionsOf(batch rows.Batch) (partitions []Partition, positions []int32, err error)
	// ClearPartitions has the next commit remove the committed rows of these partitions. Pending rows
	// stay. No LookupEach may come between it and the commit.
	ClearPartitions(partitions []Partition)
	// LookupEach finds the given columns of each key's current row, pending changes included. It visits the rows a
	// few at a time, in no order. They are the rows as of the call, so visit may Write and Shrink.
	LookupEach(ctx context.Context, keys rows.Batch, columns *rows.Schema, visit Visit) error
	// Shrink finishes open files until those that stay open hold at most this much memory.
	Shrink(memory int64) error
	// Usage measures what the writer holds.
	Usage() Usage
	// Commit publishes the pending changes and the move together, or neither. It
	// returns checkpoint.ErrFenced or ErrConflict when it is refused. After any
	// other error the commit may have landed: Load tells.
	Commit(ctx context.Context, move checkpoint.Move) error
	// Discard ends the writer and removes the files that no commit can refer to.
	Discard()
}

// Visit takes some rows that a look-up has found. Row i of found answers row keyRows[i] of the batch of keys.
type Visit func(found rows.Batch, keyRows []int) error

// Usage is what a writer holds.
type Usage struct {
	// Open is the memory of unfinished files, which Shrink frees.
	Open int64
	// Pending is the memory that only a commit frees.
	Pending int64
	// Written is the size of the files since the last commit.
	Written int64
	// IndexKeys and IndexBytes measure the key index.
	IndexKeys, IndexBytes int64
}

// Description is a table as shown to people.
type Description struct {
	Format      string
	Location    string
	PartitionBy []string
	// Snapshots are oldest first.
	Snapshots []Snapshot
}

// Snapshot is one commit.
type Snapshot struct {
	ID          string    `json:"id"`
	Time        time.Time `json:"time"`
	Operation   string    `json:"operation"`
	AddedRows   int64     `json:"addedRows"`
	DeletedRows int64     `json:"deletedRows"`
	AddedFiles  int64     `json:"addedFiles"`
	Current     bool      `json:"current"`
	// Streamed is set if the commit moved offsets, or if too little history is left to tell.
	Streamed bool `json:"-"`
	// CommitID is the ID of the checkpoint.Move of a commit that moved no offsets, such as a job's.
	// It is empty for other commits.
	CommitID string `json:"-"`
}
