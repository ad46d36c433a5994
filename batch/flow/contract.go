// Package flow holds the contracts that a job's steps meet, and moves rows between them.
//
// Loading a script checks each step's parameters without I/O, and gives a Reader, a Transformer or a Writer. Opening
// one of those in a Run gives a Source, a Stage or a Sink.
//
//   - A Split is a part of the input that one goroutine reads, such as a file or a range of keys.
//   - A Piece is the decoding of some of a split's records. It may run on any core, and gives a Chunk.
//   - A Chunk is a batch of rows, with their positions in the input.
//   - A Reject, or dirty row, is a record that could not be read, converted or written.
//   - A sync is a job that copies a whole database, each table in a Run of its own (package dbsync).
//
// Start at contract.go, and then read Steps.Copy. Steps never import each other: what one needs to know about
// another is an optional interface in optional.go or sync.go.
package flow

import (
	"context"
	"fmt"
	"iter"

	"lakefeed/batch/script"
	"lakefeed/formats/rows"
)

// NewReader checks the parameters of a reader step. It records faults in the script, and does no I/O.
type NewReader func(setup *Setup, step script.Step) Reader

// NewTransformer is NewReader for a transformer step.
type NewTransformer func(setup *Setup, step script.Step) Transformer

// NewWriter is NewReader for a writer step.
type NewWriter func(setup *Setup, step script.Step) Writer

// Reader is a checked reader step.
type Reader interface {
	Open(ctx context.Context, r *Run) (Source, error)
}

// Source is the input of one run.
type Source interface {
	fmt.Stringer
	// Schema is nil if there is nothing to read. It has no fields if the columns are unknown, as in an empty file.
	Schema() *rows.Schema
	Splits(ctx context.Context) iter.Seq2[Split, error]
	// Survey lists this shard's input without reading it. Sizes are in the unit of Progress.Done. name is empty for
	// anything but a file.
	Survey(ctx context.Context, visit func(name string, size int64)) error
}

// Split is a part of the input that one goroutine reads.
type Split struct {
	// Memory estimates the bytes that reading holds while depth pieces are in flight.
	Memory func(depth int) int64
	// Read passes the split's pieces to emit in order, and stops at emit's first error.
	Read func(ctx context.Context, emit Emit) error
}

// Piece does the costly part of reading some records. It may run on any goroutine.
type Piece func() (*Chunk, error)

// Emit passes a piece to the pipeline. It blocks while too many pieces are in flight.
type Emit func(Piece) error

// Transformer is a checked step that adds columns to each row.
type Transformer interface {
	Open(ctx context.Context, r *Run, from *rows.Schema) (Stage, error)
}

// Stage is a transformer in one run.
type Stage struct {
	// Schema is that of the rows that the stage gives.
	Schema *rows.Schema
	// Pass hands a piece on to emit, as one piece or several. It runs on the goroutine of the piece's split.
	Pass func(ctx context.Context, piece Piece, emit Emit) error
	// Memory is the bytes that the stage adds to each piece in flight.
	Memory int64
	// Dimensions gives, by name, the length of the vectors in the columns that the stage adds.
	Dimensions map[string]int
}

// Writer is a checked writer step.
type Writer interface {
	// Open writes no data, so that a dry run can use it.
	Open(ctx context.Context, r *Run, from *rows.Schema) (Sink, error)
}

// Sink is the output of one run. Prepare is called from many goroutines, and the rest from one at a time.
type Sink interface {
	fmt.Stringer
	// Ordered reports whether the splits must arrive in their order.
	Ordered() bool
	// Probe tests that the output can be written. Abort removes whatever Probe leaves.
	Probe(ctx context.Context) error
	// Prepare converts a chunk, and rejects the rows that cannot be written.
	Prepare(c *Chunk) error
	// Write takes a prepared chunk, which has at least one row.
	Write(c *Chunk) error
	// ReplacesData reports whether a commit would remove any data.
	ReplacesData(ctx context.Context) (bool, error)
	// Commit publishes what was written.
	Commit() (Output, error)
	// Abort removes all that Commit has not published.
	Abort() error
}

// Output is what a sink published.
type Output struct {
	// Written lists the new objects. A table's files are not among them.
	Written      []string `json:"objectsWritten,omitempty"`
	BytesWritten int64    `json:"bytesWritten"`
	Deleted      int64    `json:"objectsDeleted"`
	Snapshot     string   `json:"snapshot,omitempty"`
	// RowsLeftOut counts the rows that the sink did not write because the destination has them, or newer ones.
	RowsLeftOut int64 `json:"-"`
}
