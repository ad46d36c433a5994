package batch

import (
	"context"
	"errors"
	"fmt"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

// openFileMemory bounds the unfinished files of a partitioned table.
const openFileMemory = 48 << 20

// tableSink writes through the daemon's table writer, and commits once.
type tableSink struct {
	*tableWriter
	ctx   context.Context
	store store.Store
	table lake.Table
	run   *run
	// stored is the table's schema at the start, and nil for a new table.
	stored *rows.Schema
	// offsets are the table's at the start.
	offsets     checkpoint.Offsets
	partitionBy []lake.PartitionField
	columns     jobColumns
	mapping     *mapping
	// given is a row with the values of partition.
	given rows.Batch
	// overwrite is set for an overwrite that may replace only some partitions.
	overwrite *partitionOverwrite
	// kept is set if the table's rows are newer than the job's.
	kept *keptRows
	// distinctKeys is set if a database vouches that no two rows have one key.
	distinctKeys bool

	writer      lake.Writer
	flushed     bool
	filling     []rows.Batch
	fillingSize int64
	// writing gives the outcome of the group being written while the next fills.
	writing chan error
}

func (s *tableSink) String() string {
	return fmt.Sprintf("table %s at %s (%s)", s.name, s.table.Describe().Location, s.mode)
}

// ordered makes the last row of a key win, by the order of the objects.
func (s *tableSink) ordered() bool { return s.mapping.to != nil && len(s.mapping.to.Key) > 0 }

func (s *tableSink) probe(ctx context.Context) error {
	return store.ProveExclusive(ctx, s.store, "_lakefeed")
}

func (s *tableSink) prepare(c *chunk) error {
	if err := s.mapping.apply(c); err != nil {
		return err
	}
	s.rejectOtherPartitions(c)
	return nil
}

func (s *tableSink) write(c *chunk) error {
	if s.overwrite != nil {
		s.overwrite.noteFolders(c.object)
	}
	if s.kept != nil {
		c.batch = s.kept.leaveOut(c.batch)
	}
	s.filling, s.fillingSize = append(s.filling, c.batch), s.fillingSize+c.batch.Size()
	if s.fillingSize < rowGroupBytes {
		return nil
	}
	return s.flush()
}

// openWriter starts the writer, unless that is done.
func (s *tableSink) openWriter() (err error) {
	if s.writer != nil {
		return nil
	}
	if err := s.probe(s.ctx); err != nil {
		return err
	}
	layout := s.layout
	layout.DistinctKeys = s.distinctKeys
	if s.writer, err = s.table.NewWriter(s.ctx, layout); err != nil {
		return err
	}
	if s.truncates() {
		s.writer.Truncate()
	}
	return nil
}

func (s *tableSink) flush() error {
	if err := s.openWriter(); err != nil {
		return err
	}
	if err := s.wait(); err != nil {
		return err
	}
	s.flushed = true
	group, outcome := s.filling, make(chan error, 1)
	s.filling, s.fillingSize, s.writing = nil, 0, outcome
	go func() {
		err := s.writer.Write(s.ctx, group)
		if err == nil && s.overwrite != nil {
			err = s.overwrite.noteRows(s.writer, group)
		}
		if err == nil {
			err = s.writer.Shrink(openFileMemory)
		}
		// No commit has been tried, so the job can begin again.
		if errors.Is(err, lake.ErrConflict) {
			err = fmt.Errorf("%w: %w", errTableChanged, err)
		}
		outcome <- err
	}()
	return nil
}

// truncates reports whether the job replaces the whole table, whatever its rows are.
func (s *tableSink) truncates() bool { return s.mode == overwrite && s.overwrite == nil }

func (s *tableSink) wait() error {
	outcome := s.writing
	if s.writing = nil; outcome == nil {
		return nil
	}
	return <-outcome
}

func (s *tableSink) commit() (out Output, err error) {
	if !s.flushed && len(s.filling) == 0 {
		if s.stored != nil && s.mode != overwrite || s.mapping.to == nil {
			return out, nil
		}
		// No rows still create the table, or empty it.
		empty := rows.Batch{Schema: s.mapping.to}
		for _, field := range empty.Schema.Fields {
			empty.Columns = append(empty.Columns, rows.Nulls(field.Type, 0))
		}
		s.filling = []rows.Batch{empty}
	}
	if err = s.flush(); err == nil {
		err = s.wait()
	}
	if err == nil {
		err = s.writer.Shrink(0)
	}
	if err != nil {
		return out, err
	}
	load := backfill.Load{
		Name: s.name, Table: s.table, Writer: s.writer, Schema: s.mapping.to,
		Truncated: s.truncates(), Check: s.checkUnchanged,
	}
	if s.overwrite != nil {
		if load.Cleared, err = s.clearPartitions(); err != nil {
			return out, fmt.Errorf("table %s: %w", s.name, err)
		}
	}
	written := s.writer.Usage().Written
	merged, err := s.announced.job.Commit(s.ctx, load)
	switch {
	case errors.Is(err, backfill.ErrOutcomeUnknown):
		return out, fmt.Errorf("%w: look at `lakefeed table show` before running the job again", err)
	case err != nil:
		return out, fmt.Errorf("%w; nothing was committed, so run the job again", err)
	}
	if s.overwrite != nil && !merged.Truncated {
		s.run.notes = append(s.run.notes, s.overwrite.notes...)
	}
	s.noteStream(merged)
	return Output{BytesWritten: written, Snapshot: currentSnapshot(s.table)}, nil
}

func currentSnapshot(table lake.Table) (id string) {
	for _, snapshot := range table.Describe().Snapshots {
		if snapshot.Current {
			id = snapshot.ID
		}
	}
	return id
}

func (s *tableSink) abort() error {
	_ = s.wait() // the job has its error already
	if s.writer != nil {
		s.writer.Discard()
	}
	return nil
}
