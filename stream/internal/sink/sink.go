// Package sink writes one table on behalf of a pipeline. It joins the table's writer to the pipeline's offsets, and
// to any batch job that is loading the same table. The daemon and a replay of dead letters both write through it.
// Start at Sink.
package sink

import (
	"context"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

// Lake is what the sinks of one pipeline share.
type Lake struct {
	Warehouse lake.Warehouse
	// Jobs lists the running batch jobs. Refresh it after reading records, and before their Write or Commit.
	Jobs *backfill.Watcher
	// DryRun makes Write only check the rows. Commit must then not be called.
	DryRun bool
}

// Sink serves one goroutine at a time. After an error, only Close may be called.
type Sink struct {
	Name lake.Name
	// Schema is the schema with which decoding begins. It is nil for a new table whose first rows define it.
	Schema *rows.Schema

	in     Lake
	rules  *route.Rules
	layout lake.Layout
	handle lake.Table
	writer lake.Writer
	// offsets are those that the next commit builds on.
	offsets   checkpoint.Offsets
	staleKeys partial.KeySet
	// written and truncated say that the writer has rows, or a truncate, that no reader sees yet.
	written, truncated bool
	// isNew is set until the first commit for a table that had no columns. skipped says that the decoder has
	// dropped a delete or a truncate for that reason since the last CheckStillNew.
	isNew, skipped bool
}

// New returns the sink of a loaded table, if the table fits the rules. Open must follow.
func New(ctx context.Context, in Lake, table survey.Table, rules *route.Rules) (*Sink, error) {
	if err := rules.CheckKey(table.Schema); err != nil {
		return nil, fmt.Errorf("table %s: %w", table.Name, err)
	}
	s := &Sink{
		Name: table.Name, Schema: table.Schema,
		in: in, rules: rules, layout: rules.Layout, handle: table.Handle, offsets: table.Offsets,
		staleKeys: partial.KeySet{},
	}
	if table.Schema == nil && !in.DryRun {
		return s, s.adoptJobPlan(ctx)
	}
	return s, nil
}

// Open starts the table's writer.
func (s *Sink) Open(ctx context.Context) error {
	if !s.in.DryRun {
		if err := s.handle.Repair(ctx); err != nil {
			return err
		}
	}
	writer, err := s.handle.NewWriter(ctx, s.layout)
	if err != nil {
		return err
	}
	s.writer = writer
	if !s.in.DryRun {
		s.writer = s.in.Jobs.Wrap(s.Name, writer)
	}
	return nil
}

// Close drops what has not been committed.
func (s *Sink) Close() {
	if s.writer != nil {
		s.writer.Discard()
	}
}

// Offsets returns the table's offsets as this sink loaded them or last committed them.
func (s *Sink) Offsets() checkpoint.Offsets { return s.offsets }

// HasUncommittedRows reports whether Write was given anything since the last commit.
func (s *Sink) HasUncommittedRows() bool { return s.written }

// Truncate removes every row, committed or not. A Write must follow before the commit.
func (s *Sink) Truncate() {
	s.writer.Truncate()
	clear(s.staleKeys)
	s.written = false
	s.truncated = true
}

// Memory bounds what a Write holds beyond its buffer.
type Memory struct {
	// Piece is for the rows whose gaps are being filled, and OpenFiles for the writer's unfinished files.
	Piece, OpenFiles int64
}

// Write writes a buffer, which must not be used again. schema is the newest of its rows' schemas. Write returns the
// rows that it left out because a value was missing. If the buffer NeedsScan, the sink must have no uncommitted rows.
func (s *Sink) Write(
	ctx context.Context, buffer *partial.Buffer, schema *rows.Schema, memory Memory,
) ([]partial.Unfilled, error) {
	if buffer.IsEmpty() {
		return nil, nil
	}
	to := partial.Target{
		Writer: s.writer, Schema: schema, StaleKeys: s.staleKeys,
		PieceBytes: memory.Piece, OpenBytes: memory.OpenFiles,
	}
	isFirst := !s.written
	s.written = true
	if s.in.DryRun {
		// Only the first dry write checks gaps. Its rows are not kept, so a later gap that needs one would seem to
		// have no value.
		unfilled, err := buffer.DryWrite(ctx, to, isFirst)
		return withoutNeedlessDeletes(unfilled), err
	}
	if !s.truncated {
		to.Committed = s.in.Warehouse.Table(s.Name)
	}
	// This is asked first, because a job that ends during the write may bring a row that the write has missed.
	jobMayBringRows, err := s.in.Jobs.Loading(ctx, s.Name)
	if err != nil {
		return nil, err
	}
	unfilled, err := buffer.Write(ctx, to)
	if !jobMayBringRows {
		unfilled = withoutNeedlessDeletes(unfilled)
	}
	if err == nil && len(unfilled) > 0 {
		err = s.checkNotFenced(ctx, unfilled)
	}
	return unfilled, err
}

// checkNotFenced returns checkpoint.ErrFenced if another writer has moved the partitions of the unfilled rows. That
// writer may have applied their records and then deleted the rows, so they must not halt the table or be rejected.
func (s *Sink) checkNotFenced(ctx context.Context, unfilled []partial.Unfilled) error {
	state, err := s.in.Warehouse.Table(s.Name).Load(ctx)
	if err != nil {
		return err
	}
	partitions := checkpoint.Positions{}
	for _, row := range unfilled {
		partitions[row.Record.From()] = checkpoint.Position{}
	}
	_, err = checkpoint.NewMove(s.offsets, partitions).Apply(state.Offsets)
	return err
}

// withoutNeedlessDeletes drops the deletes of rows that are not there.
func withoutNeedlessDeletes(unfilled []partial.Unfilled) []partial.Unfilled {
	return slices.DeleteFunc(unfilled, func(row partial.Unfilled) bool { return row.DeletesNothing })
}

// Usage returns what the writer holds.
func (s *Sink) Usage() lake.Usage { return s.writer.Usage() }

// Shrink finishes open files until they hold at most this much memory.
func (s *Sink) Shrink(memory int64) error { return s.writer.Shrink(memory) }

// Commit publishes what was written, and moves the table's offsets to the positions. from is where the table's
// rows come from, if that is known.
func (s *Sink) Commit(ctx context.Context, to checkpoint.Positions, from checkpoint.Source) error {
	move := checkpoint.NewMove(s.offsets, to)
	move.Source = from
	if err := s.writer.Commit(ctx, move); err != nil {
		return err
	}
	s.offsets = move.Seen()
	s.written, s.truncated, s.isNew = false, false, false
	return nil
}
