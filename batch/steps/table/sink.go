package table

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

const (
	// groupBytes is the size in memory of a group: the batches that go to the table's writer in one Write.
	groupBytes = 16 << 20
	// openFileMemory bounds the unfinished files of a partitioned table.
	openFileMemory = 48 << 20
)

// sink writes through the same table writer as the daemon, and commits once.
type sink struct {
	*writer
	ctx   context.Context
	run   *flow.Run
	store store.Store
	table lake.Table
	// began is when the sink was opened. stored and offsets are the table's at that time; stored is nil for a new one.
	began   time.Time
	stored  *rows.Schema
	offsets checkpoint.Offsets

	// These are set by plan.
	partitionBy []lake.PartitionField
	job         jobColumns
	mapping     *flow.Mapping
	// partitionRow is a row with the values of "partition".
	partitionRow rows.Batch
	// partialOverwrite is set for an overwrite that may replace only some partitions.
	partialOverwrite *partialOverwrite
	// distinctKeys is set if a database guarantees that no two rows have one key.
	distinctKeys bool

	// protected is set if the table's rows are newer than the job's.
	protected *protectedRows
	// windowRows is set if the table may have some of the job's rows already, and has no key to show that.
	windowRows *windowRows

	// output is opened for the first group.
	output lake.Writer
	// filling is the next group of batches, and fillingBytes their memory.
	filling      []rows.Batch
	fillingBytes int64
	// writing gives the outcome of the group that is being written in the background, and is nil if there is none.
	writing chan error
	// hasInput says that the job had rows for the table, even if s.protected left them all out. rowCount counts the
	// rows that are written.
	hasInput bool
	rowCount int64
}

// plan works out how the input's rows become the table's.
func (s *sink) plan(from *rows.Schema) (err error) {
	s.partitionBy = s.layout.PartitionBy
	if s.stored != nil {
		s.partitionBy = partitioningOf(s.table)
	}
	s.job, err = s.jobColumns(s.run, from)
	if err != nil {
		return err
	}
	planner := schemaPlanner{
		writer: s.writer, run: s.run, from: from, stored: s.stored, job: s.job, partitionBy: s.partitionBy,
	}
	s.mapping, err = planner.mapping()
	if err != nil || s.mapping.To == nil {
		return err
	}
	s.distinctKeys = s.run.FromDatabase && keepsKey(s.mapping, from)
	s.partitionRow, err = s.applyPartitionValues()
	if err != nil {
		return err
	}
	s.partialOverwrite, err = s.newPartialOverwrite()
	return err
}

func (s *sink) String() string {
	return fmt.Sprintf("table %s at %s (%s)", s.name, s.table.Describe().Location, s.mode)
}

// Ordered is true for a table with a key, so that the last row of a key in the input wins.
func (s *sink) Ordered() bool { return s.mapping.To != nil && len(s.mapping.To.Key) > 0 }

// Probe also shows that the store has the conditional writes that a commit needs.
func (s *sink) Probe(ctx context.Context) error {
	return store.ProveExclusive(ctx, s.store, "_lakefeed")
}

func (s *sink) Prepare(c *flow.Chunk) error {
	if err := s.mapping.Apply(c); err != nil {
		return err
	}
	s.rejectOtherPartitions(c)
	return nil
}

func (s *sink) Write(c *flow.Chunk) (err error) {
	batch := c.Batch
	if s.windowRows != nil {
		batch, err = s.windowRows.leaveOut(s.ctx, batch)
		if err != nil || batch.Len == 0 {
			return err
		}
	}
	if s.partialOverwrite != nil {
		s.partialOverwrite.recordFolders(c.Object)
	}
	if s.protected != nil {
		batch = s.protected.leaveOut(batch)
	}
	s.hasInput = true
	s.rowCount += int64(batch.Len)
	s.filling = append(s.filling, batch)
	s.fillingBytes += batch.Size()
	if s.fillingBytes < groupBytes {
		return nil
	}
	return s.flush()
}

// openOutput starts the table's writer, unless that is done.
func (s *sink) openOutput() (err error) {
	if s.output != nil {
		return nil
	}
	if err := s.Probe(s.ctx); err != nil {
		return err
	}
	layout := s.layout
	layout.DistinctKeys = s.distinctKeys
	s.output, err = s.table.NewWriter(s.ctx, layout)
	if err != nil {
		return err
	}
	if s.truncates() {
		s.output.Truncate()
	}
	return nil
}

// truncates reports whether the job replaces the whole table, whatever its rows are.
func (s *sink) truncates() bool { return s.mode == overwrite && s.partialOverwrite == nil }

// flush waits for the previous group, and starts writing the filling one in the background.
func (s *sink) flush() error {
	if err := s.openOutput(); err != nil {
		return err
	}
	if err := s.wait(); err != nil {
		return err
	}
	group := s.filling
	s.filling = nil
	s.fillingBytes = 0
	outcome := make(chan error, 1)
	s.writing = outcome
	go func() { outcome <- s.writeGroup(group) }()
	return nil
}

func (s *sink) writeGroup(group []rows.Batch) error {
	err := s.output.Write(s.ctx, group)
	if err == nil && s.partialOverwrite != nil {
		err = s.partialOverwrite.recordPartitions(s.output, group)
	}
	if err == nil {
		err = s.output.Shrink(openFileMemory)
	}
	// No commit has been tried, so flow.Steps.Copy can safely read the source again.
	if errors.Is(err, lake.ErrConflict) {
		return fmt.Errorf("%w: %w", flow.ErrTableChanged, err)
	}
	return err
}

// wait returns the outcome of the group that is being written, if there is one.
func (s *sink) wait() error {
	if s.writing == nil {
		return nil
	}
	err := <-s.writing
	s.writing = nil
	return err
}

func (s *sink) ReplacesData(ctx context.Context) (bool, error) {
	if s.mode != overwrite {
		return false, nil
	}
	if isNew, err := s.givesNewPartition(); isNew || err != nil {
		return false, err
	}
	state, err := s.table.Load(ctx)
	if err != nil || state.Schema == nil {
		return false, err
	}
	for batch, err := range s.table.Scan(ctx, state.Schema) {
		if err != nil || batch.Len > 0 {
			return true, err
		}
	}
	return false, nil
}

func (s *sink) Commit() (out flow.Output, err error) {
	// Even without rows, a job creates its table or empties it.
	changesTable := s.hasInput || s.stored == nil || s.mode == overwrite
	if changesTable && s.mapping.To != nil {
		out, err = s.commit()
		if err != nil {
			return out, err
		}
	}
	if s.protected != nil && s.protected.leftOut > 0 {
		out.RowsLeftOut += s.protected.leftOut
		s.run.Notes.Addf("%d rows were left out, because %s and the table has their keys; "+
			`"streamedRows": "replace" writes them`, s.protected.leftOut, s.protected.reason)
	}
	if s.windowRows != nil && s.windowRows.leftOut > 0 {
		out.RowsLeftOut += s.windowRows.leftOut
		s.run.Notes.Addf("the table has %d of the window's rows already, which are not added again",
			s.windowRows.leftOut)
	}
	return out, nil
}

func (s *sink) commit() (out flow.Output, err error) {
	if err := s.finishFiles(); err != nil {
		return out, err
	}
	load := backfill.Load{
		Name:      s.name,
		Table:     s.table,
		Writer:    s.output,
		Schema:    s.mapping.To,
		Truncated: s.truncates(),
		Check:     s.checkUnchanged,
	}
	if s.partialOverwrite != nil {
		load.Cleared, err = s.clearPartitions()
		if err != nil {
			return out, fmt.Errorf("table %s: %w", s.name, err)
		}
	}
	load.CommitID, err = s.saveAttempt()
	if err != nil {
		return out, err
	}
	written := s.output.Usage().Written
	merged, err := s.announced.job.Commit(s.ctx, load)
	switch {
	case errors.Is(err, backfill.ErrOutcomeUnknown):
		return out, fmt.Errorf("%w: look at `lakefeed table show` before running the job again", err)
	case err != nil:
		s.withdrawAttempt(err)
		return out, fmt.Errorf("%w; nothing was committed, so run the job again", err)
	}
	if s.partialOverwrite != nil && !merged.Truncated {
		s.run.Notes = append(s.run.Notes, s.partialOverwrite.notes...)
	}
	s.noteStream(merged)
	return flow.Output{BytesWritten: written, Snapshot: currentSnapshot(s.table)}, nil
}

// finishFiles writes the last group, and closes every file.
func (s *sink) finishFiles() error {
	if !s.hasInput {
		// The table's writer learns its schema from a batch.
		s.filling = []rows.Batch{nullRows(s.mapping.To, 0)}
	}
	if err := s.flush(); err != nil {
		return err
	}
	if err := s.wait(); err != nil {
		return err
	}
	// A memory limit of 0 closes every open file.
	return s.output.Shrink(0)
}

func nullRows(schema *rows.Schema, count int) rows.Batch {
	batch := rows.Batch{Schema: schema, Len: count}
	for _, field := range schema.Fields {
		batch.Columns = append(batch.Columns, rows.Nulls(field.Type, count))
	}
	return batch
}

// currentSnapshot returns the ID of a table's current snapshot, or "" if it has none.
func currentSnapshot(table lake.Table) (id string) {
	for _, snapshot := range table.Describe().Snapshots {
		if snapshot.Current {
			id = snapshot.ID
		}
	}
	return id
}

func (s *sink) Abort() error {
	_ = s.wait() // the job has its error already
	if s.output != nil {
		s.output.Discard()
	}
	return nil
}
