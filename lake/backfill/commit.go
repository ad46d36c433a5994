package backfill

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const (
	// maxAttempts is generous: once the daemon holds its commits back, it stops fencing the job's.
	maxAttempts = 20
	// writeBytes is how much of the journal goes into one Write.
	writeBytes    = 16 << 20
	commitTimeout = 10 * time.Minute
)

// ErrOutcomeUnknown marks the errors after which a job's commit may have landed. After all others it has not.
var ErrOutcomeUnknown = errors.New("the commit may have landed all the same")

// Load is what a job loads into one table: its pending rows, and the writer that holds them.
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
	// CommitID, if set, identifies the commit in the table's history.
	CommitID string
}

// Merged counts what the stream did to a table while the job ran.
type Merged struct {
	Changes int64
	// Truncated says that the stream emptied the table, which removed the job's rows too.
	Truncated bool
}

// errOffsetsMoved says that the daemon has committed since the job last read the journal.
var errOffsetsMoved = errors.New("a daemon's commit got there first")

// Commit publishes a load with the stream's changes on top, and leaves the table's offsets as they are.
func (j *Job) Commit(ctx context.Context, load Load) (Merged, error) {
	prefix := j.id.entryPrefix(slices.Index(j.tables, load.Name))
	m := &merger{
		Load:    load,
		job:     j,
		journal: journal{store: j.store, prefix: prefix, entries: map[string]*entry{}},
		applied: map[*entry]bool{},
	}
	defer m.close(ctx)
	policy := retry.Policy{
		MaxAttempts: maxAttempts,
		Retryable:   func(err error) bool { return errors.Is(err, errOffsetsMoved) },
	}
	err := policy.Do(ctx, func() error { return m.tryCommit(ctx) })
	if errors.Is(err, errOffsetsMoved) {
		err = fmt.Errorf("%w %d times in a row; "+
			"check that it has the same warehouse and the same version of lakefeed as the job", err, maxAttempts)
	}
	if err != nil {
		return Merged{}, err
	}
	return m.merged, nil
}

// merger applies a table's journal to a load, and commits the result.
type merger struct {
	Load
	job     *Job
	journal journal
	applied map[*entry]bool
	merged  Merged

	// holding says that the daemon has been asked to hold the table's commits back.
	holding bool
	// cancels end the contexts of all attempts. Only close calls them, because a writer whose commit was fenced
	// may go on using that commit's context.
	cancels []context.CancelFunc

	// buffer holds journal rows for the next Write, and bufferBytes is their size.
	buffer      []rows.Batch
	bufferBytes int64
}

// tryCommit applies what is new in the journal, and commits unless the daemon has committed again meanwhile.
func (m *merger) tryCommit(ctx context.Context) error {
	offsets, err := m.catchUp(ctx)
	// The first pass over the journal may be long, so the daemon is held back only after it.
	// A table that no stream has committed to needs no hold.
	if err == nil && !m.holding && len(offsets) > 0 {
		offsets, err = m.holdAndCatchUp(ctx)
	}
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}

	move := checkpoint.NewMove(offsets, nil)
	move.Pinned = true
	move.ID = cmp.Or(m.CommitID, move.ID)
	// An interrupt does not cancel the commit, since nobody would then know whether it had landed.
	commitCtx, cancel := context.WithTimeout(context.WithoutCancel(ctx), commitTimeout)
	m.cancels = append(m.cancels, cancel)
	err = m.Writer.Commit(commitCtx, move)
	switch {
	case err == nil || errors.Is(err, lake.ErrConflict):
		return err
	case errors.Is(err, checkpoint.ErrFenced):
		return errOffsetsMoved
	default:
		return fmt.Errorf("%w; %w", err, ErrOutcomeUnknown)
	}
}

func (m *merger) holdAndCatchUp(ctx context.Context) (checkpoint.Offsets, error) {
	m.holding = true
	if err := m.job.update(ctx, func(s *status) { s.Holding = m.Name }); err != nil {
		return nil, err
	}
	return m.catchUp(ctx)
}

// close lets the daemon commit to the table again.
func (m *merger) close(ctx context.Context) {
	for _, cancel := range m.cancels {
		cancel()
	}
	if m.holding {
		// If this fails, the next heartbeat ends the hold.
		_ = m.job.update(ctx, func(s *status) { s.Holding = lake.Name{} })
	}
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
	// A load that only appends to a table without a key replaces none of the stream's rows, so needs no journal.
	if len(m.Schema.Key) == 0 && !m.Truncated && len(m.Cleared) == 0 {
		return state.Offsets, nil
	}
	if len(state.Offsets) > 0 {
		err = m.applyJournal(ctx, state.Offsets)
	}
	// This check comes last and overrides err: revoking deletes the journal, so only part of it may have been read.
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
		m.buffer, m.bufferBytes = nil, 0
		m.Truncated = true
		m.merged.Truncated = true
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
		batch, err = m.rowsInClearedPartitions(batch)
		if err != nil {
			return err
		}
	}
	m.buffer = append(m.buffer, batch)
	m.bufferBytes += batch.Size()
	if m.bufferBytes < writeBytes {
		return nil
	}
	return m.flush(ctx)
}

// rowsInClearedPartitions returns those of the stream's rows that the job's commit would remove.
// The table has no key, so writing any of the others again would duplicate them.
func (m *merger) rowsInClearedPartitions(batch rows.Batch) (rows.Batch, error) {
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
	m.buffer, m.bufferBytes = nil, 0
	if err := m.Writer.Write(ctx, batches); err != nil {
		return err
	}
	return m.Writer.Shrink(writeBytes)
}
