package batch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// openFileMemory bounds the unfinished files of a partitioned table.
	openFileMemory = 48 << 20
	commitTimeout  = 10 * time.Minute
)

// tableSink writes through the daemon's table writer, and commits once.
type tableSink struct {
	*tableWriter
	ctx     context.Context
	store   store.Store
	table   lake.Table
	exists  bool
	mapping *mapping
	// distinctKeys is set if a database vouches that no two rows have one key.
	distinctKeys bool

	writer      lake.Writer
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

func (s *tableSink) prepare(c *chunk) error { return s.mapping.apply(c) }

func (s *tableSink) write(c *chunk) error {
	s.filling, s.fillingSize = append(s.filling, c.batch), s.fillingSize+c.batch.Size()
	if s.fillingSize < rowGroupBytes {
		return nil
	}
	return s.flush()
}

func (s *tableSink) flush() (err error) {
	if s.writer == nil {
		if err := s.probe(s.ctx); err != nil {
			return err
		}
		layout := s.layout
		layout.DistinctKeys = s.distinctKeys
		if s.writer, err = s.table.NewWriter(s.ctx, layout); err != nil {
			return err
		}
		if s.mode == overwrite {
			s.writer.Truncate()
		}
	}
	if err := s.wait(); err != nil {
		return err
	}
	group, outcome := s.filling, make(chan error, 1)
	s.filling, s.fillingSize, s.writing = nil, 0, outcome
	go func() {
		err := s.writer.Write(s.ctx, group)
		if err == nil {
			err = s.writer.Shrink(openFileMemory)
		}
		outcome <- err
	}()
	return nil
}

func (s *tableSink) wait() error {
	outcome := s.writing
	if s.writing = nil; outcome == nil {
		return nil
	}
	return <-outcome
}

func (s *tableSink) commit() (out Output, err error) {
	if s.writer == nil && len(s.filling) == 0 {
		if s.exists && s.mode != overwrite || s.mapping.to == nil {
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
	if s.ctx.Err() != nil {
		return out, context.Cause(s.ctx)
	}
	// Cut off halfway, a commit would leave nobody knowing whether it landed.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), commitTimeout)
	defer cancel()
	written := s.writer.Usage().Written
	// A move of no partitions keeps whatever offsets the table has by then.
	switch err := s.writer.Commit(ctx, checkpoint.NewMove(nil, nil)); {
	case errors.Is(err, lake.ErrConflict):
		return out, fmt.Errorf("%w; nothing was committed, so run the job again", err)
	case err != nil:
		return out, fmt.Errorf("%w; the commit may have landed all the same: look at `lakefeed table show` before running the job again", err)
	}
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
