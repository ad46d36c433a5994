package backfill

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// maxAttempts is far more than a daemon that holds its commits back can spoil.
	maxAttempts = 20
	// writeBytes is how much of the journal goes into one Write.
	writeBytes    = 16 << 20
	commitTimeout = 10 * time.Minute
)

// ErrOutcomeUnknown marks the errors after which a job's commit may have landed. After all others it has not.
var ErrOutcomeUnknown = errors.New("the commit may have landed all the same")

// Load is a job's pending rows for one table.
type Load struct {
	Name   lake.Name
	Table  lake.Table
	Writer lake.Writer
	// Schema is the one that the rows were written in.
	Schema *rows.Schema
	// Truncated and Cleared say which committed rows the Writer removes.
	Truncated bool
	Cleared   []lake.Partition
	// Check refuses a state of the table that the rows cannot follow.
	Check func(lake.State) error
}

// Merged counts what the stream did to a table while the job ran.
type Merged struct {
	Changes int64
	// Truncated says that the stream emptied the table, which took the job's rows too.
	Truncated bool
}

// Commit publishes a load with the stream's changes on top, and leaves the table's offsets as they are.
func (j *Job) Commit(ctx context.Context, load Load) (Merged, error) {
	prefix := j.id.entryPrefix(slices.Index(j.tables, load.Name))
	m := &merger{
		Load: load, job: j, applied: map[*entry]bool{},
		journal: journal{store: j.store, prefix: prefix, entries: map[string]*entry{}},
	}
	offsets, err := m.catchUp(ctx)
	if err != nil {
		return Merged{}, err
	}
	holding := false
	for range maxAttempts {
		// A table that no stream has committed to needs no hold.
		if !holding && len(offsets) > 0 {
			holding = true
			defer j.release(ctx)
			if err := j.update(ctx, func(s *status) { s.Holding = load.Name }); err != nil {
				return Merged{}, err
			}
			if offsets, err = m.catchUp(ctx); err != nil {
				return Merged{}, err
			}
		}
		move := checkpoint.NewMove(offsets, nil)
		move.Pinned = true
		if ctx.Err() != nil {
			return Merged{}, context.Cause(ctx)
		}
		// Cut off halfway, a commit would leave nobody knowing whether it landed.
		committing, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
		defer cancel() // not sooner, since a fenced writer may have kept the context
		err := load.Writer.Commit(committing, move)
		switch {
		case err == nil || errors.Is(err, lake.ErrConflict):
			return m.merged, err
		case !errors.Is(err, checkpoint.ErrFenced):
			return Merged{}, fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
		}
		if offsets, err = m.catchUp(ctx); err != nil {
			return Merged{}, err
		}
	}
	return Merged{}, fmt.Errorf("a daemon's commit got there first %d times in a row; "+
		"check that it has the same warehouse and the same version of lakefeed as the job", maxAttempts)
}

func (j *Job) release(ctx context.Context) {
	_ = j.update(ctx, func(s *status) { s.Holding = lake.Name{} }) // the next heartbeat says so too
}

// merger applies a journal to a load.
type merger struct {
	Load
	job     *Job
	journal journal
	applied map[*entry]bool
	merged  Merged

	buffer   []rows.Batch
	buffered int64
}

// catchUp applies the stream's commits so far, and returns the offsets that they lead to.
func (m *merger) catchUp(ctx context.Context) (checkpoint.Offsets, error) {
	state, err := m.Table.Load(ctx)
	if err != nil {
		return nil, err
	}
	if err := m.Check(state); err != nil {
		return nil, err
	}
	// Rows that are only added to a table without a key disturb none of the stream's.
	if len(m.Schema.Key) == 0 && !m.Truncated && len(m.Cleared) == 0 {
		return state.Offsets, nil
	}
	if len(state.Offsets) > 0 {
		err = m.applyJournal(ctx, state.Offsets)
	}
	// This comes last, since a revoked job's journal is deleted and may have been read in part.
	if revoked := m.job.checkAnnounced(ctx); revoked != nil {
		return nil, revoked
	}
	return state.Offsets, err
}

func (m *merger) applyJournal(ctx context.Context, offsets checkpoint.Offsets) error {
	if err := m.journal.load(ctx); err != nil {
		return err
	}
	entries, err := m.journal.landed(offsets)
	if err != nil {
		return err
	}
	for _, e := range entries {
		if m.applied[e] {
			continue
		}
		m.applied[e] = true
		if err := m.apply(ctx, e); err != nil {
			return err
		}
	}
	return m.flush(ctx)
}

func (m *merger) apply(ctx context.Context, e *entry) error {
	if e.Truncate {
		m.Writer.Truncate()
		m.buffer, m.buffered = nil, 0
		m.Truncated, m.merged.Truncated = true, true
	}
	for _, file := range e.Files {
		for batch, err := range file.read(ctx, m.journal.store, m.Schema) {
			if err != nil {
				return err
			}
			if err := m.add(ctx, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

func (m *merger) add(ctx context.Context, batch rows.Batch) (err error) {
	m.merged.Changes += int64(batch.Len)
	if len(m.Schema.Key) == 0 && !m.Truncated {
		if batch, err = m.inCleared(batch); err != nil {
			return err
		}
	}
	m.buffer = append(m.buffer, batch)
	m.buffered += batch.Size()
	if m.buffered < writeBytes {
		return nil
	}
	return m.flush(ctx)
}

// inCleared returns the rows that the job's commit would remove. Without a key, the others would be doubled.
func (m *merger) inCleared(batch rows.Batch) (rows.Batch, error) {
	partitions, positions, err := m.Writer.PartitionsOf(batch)
	if err != nil {
		return rows.Batch{}, err
	}
	cleared := lake.NewPartitionSet(m.Cleared)
	isCleared := make([]bool, len(partitions))
	for i, p := range partitions {
		isCleared[i] = cleared.Has(p)
	}
	var picks []rows.Ref
	for row, position := range positions {
		if isCleared[position] {
			picks = append(picks, rows.Ref{Row: int32(row)})
		}
	}
	return rows.Gather([]rows.Batch{batch}, picks), nil
}

func (m *merger) flush(ctx context.Context) error {
	batches := m.buffer
	m.buffer, m.buffered = nil, 0
	if err := m.Writer.Write(ctx, batches); err != nil {
		return err
	}
	return m.Writer.Shrink(writeBytes)
}
