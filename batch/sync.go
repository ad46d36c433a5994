package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"lakefeed/connectors/database"
	"lakefeed/formats/rows"
)

// The states of a table in a sync.
const (
	TableCopied = "copied"
	// TableSkipped is for one that an earlier run finished.
	TableSkipped = "skipped"
	TableFailed  = "failed"
	TablePending = "pending"
)

// TableSummary describes one table of a whole-database sync.
type TableSummary struct {
	Table       string `json:"table"`
	Destination string `json:"destination"`
	State       string `json:"state"`
	RowsWritten int64  `json:"rowsWritten"`
	DirtyRows   int64  `json:"dirtyRows"`
	Snapshot    string `json:"snapshot,omitempty"`
	Error       string `json:"error,omitempty"`
}

// syncRun is one execution of a sync. It takes the tables one after another.
type syncRun struct {
	*databaseSync
	*run
	record *syncRecord
	tables []syncedTable
	// states go with tables.
	states []TableSummary

	at database.Config
	// conn is the first connection, until it becomes the snapshot. A failure ends that, and the next table takes a new one.
	conn     *database.Conn
	snapshot *database.Snapshot
}

// start finds the tables and what is left to do. It writes nothing.
func (d *databaseSync) start(ctx context.Context, r *run) (s *syncRun, err error) {
	s = &syncRun{databaseSync: d, run: r}
	if s.conn, err = d.reader.inputs[0].connect(ctx); err != nil {
		return nil, err
	}
	r.atEnd(s.conn.Close)
	r.atEnd(s.dropSnapshot)
	s.at = s.conn.Config()
	if s.tables, err = d.choose(ctx, r, s.conn); err != nil {
		return nil, err
	}
	if s.record, err = d.loadRecord(ctx, r.Job); err != nil {
		return nil, err
	}
	for _, t := range s.tables {
		state := TableSummary{Table: t.Table.String(), Destination: t.writer.destination(), State: TablePending}
		if last := s.record.Tables[state.Destination]; last.Finished && last.Source == state.Table {
			state.State = TableSkipped
		}
		s.states = append(s.states, state)
	}
	if done := len(s.tables) - len(s.pending()); done > 0 {
		r.notes = append(r.notes, fmt.Sprintf("going on with the run of %s, which finished %d of the %d tables; --restart copies them all again",
			s.record.Started.Format(time.RFC3339), done, len(s.tables)))
	}
	return s, nil
}

func (s *syncRun) pending() (tables []*database.Table) {
	for i, state := range s.states {
		if state.State == TablePending {
			tables = append(tables, s.tables[i].Table)
		}
	}
	return tables
}

func (s *syncRun) dropSnapshot() {
	if s.snapshot != nil {
		s.snapshot.Close()
		s.snapshot = nil
	}
}

func (s *syncRun) ensureSnapshot(ctx context.Context) (err error) {
	if s.snapshot != nil {
		return nil
	}
	conn := s.conn
	if s.conn = nil; conn == nil {
		if conn, err = database.Connect(ctx, s.at); err != nil {
			return err
		}
	}
	// More connections lock MySQL's tables for a moment, so they must be asked for.
	connections := min(max(1, s.settings.concurrent), maxConnections)
	if s.previewing {
		connections = 1
	}
	s.snapshot, err = s.takeSnapshot(ctx, conn, s.pending(), connections)
	return err
}

// each does the work for every pending table, in a run of its own, and goes on after one that fails.
func (s *syncRun) each(ctx context.Context, work func(one *run, t syncedTable, state *TableSummary) error) error {
	var failures []error
	for i, t := range s.tables {
		state := &s.states[i]
		if state.State != TablePending {
			continue
		}
		if err := s.ensureSnapshot(ctx); err != nil {
			return errors.Join(append(failures, interruption(ctx, err))...)
		}
		job := *s.Job
		job.writer = t.writer
		one := job.newRun(io.Discard)
		one.progress, one.previewing, one.syncing = s.progress, s.previewing, &databaseSource{run: one}
		err := t.fault
		if err == nil {
			err = one.syncing.add(ctx, s.at, s.snapshot, t.Selection)
		}
		if err == nil {
			err = work(one, t, state)
		}
		one.end()
		s.objectBytes.Add(one.objectBytes.Load())
		for _, note := range one.notes {
			s.notes = append(s.notes, state.Table+": "+strings.TrimPrefix(note, state.Table+": "))
		}
		if err = interruption(ctx, err); err != nil {
			state.State, state.Error = TableFailed, err.Error()
			failures = append(failures, fmt.Errorf("table %s: %w", state.Table, err))
			if s.dropSnapshot(); ctx.Err() != nil {
				break
			}
		}
	}
	return errors.Join(failures...)
}

func (d *databaseSync) copyAll(ctx context.Context, r *run, dirty *rejects, summary *Summary) error {
	s, err := d.start(ctx, r)
	if err != nil {
		return interruption(ctx, err)
	}
	summary.Tables, summary.Destination = s.states, s.home()
	for i, t := range s.tables {
		if s.states[i].State == TablePending && d.reader.selection.Where == "" && len(d.reader.windowColumns) == 0 {
			r.progress.Total.Add(t.Table.Rows)
		}
	}
	if err := s.announce(ctx); err != nil {
		return interruption(ctx, err)
	}
	err = s.each(ctx, func(one *run, t syncedTable, state *TableSummary) error {
		var copied Summary
		err := s.copyTable(ctx, one, t, dirty, &copied, state)
		state.RowsWritten, state.DirtyRows, state.Snapshot = copied.RowsWritten, copied.DirtyRows, copied.Snapshot
		summary.RowsWritten, summary.BytesWritten = summary.RowsWritten+copied.RowsWritten, summary.BytesWritten+copied.BytesWritten
		summary.Written, summary.Deleted = append(summary.Written, copied.Written...), summary.Deleted+copied.Deleted
		return err
	})
	if err == nil {
		return s.record.remove(ctx)
	}
	left := 0
	for _, state := range s.states {
		if state.State == TableFailed || state.State == TablePending {
			left++
		}
	}
	return fmt.Errorf("%w\n%d of %d tables are not finished; "+
		"running the job again with --scheduled %s copies only those",
		err, left, len(s.states), r.scheduled.Format(time.RFC3339))
}

func (s *syncRun) home() string {
	_, folder := s.target.home()
	return s.record.store.URL(folder)
}

func (s *syncRun) copyTable(ctx context.Context, one *run, t syncedTable, dirty *rejects, copied *Summary, state *TableSummary) (err error) {
	place, landed := state.Destination, false
	if last := s.record.Tables[place]; last.Attempt != (attempt{}) {
		if landed, err = t.writer.settle(ctx, one, s.record.store, last.Attempt); err != nil {
			return fmt.Errorf("looking at what the last run left: %w", err)
		}
	}
	if state.State = TableSkipped; !landed {
		one.writer = watchedWriter{t.writer, func(a attempt) error { return s.record.set(ctx, place, tableRecord{Source: state.Table, Attempt: a}) }}
		if err := one.load(ctx, dirty, copied, false); err != nil {
			return err
		}
		state.State = TableCopied
	}
	return s.record.set(ctx, place, tableRecord{Source: state.Table, Finished: true})
}

type watchedWriter struct {
	target syncTarget
	save   func(attempt) error
}

func (w watchedWriter) open(ctx context.Context, r *run, from *rows.Schema) (sink, error) {
	to, err := w.target.open(ctx, r, from)
	if err != nil {
		return nil, err
	}
	return w.target.watch(to, w.save)
}

// preview fits every pending table to its destination, and reads no rows.
func (d *databaseSync) preview(ctx context.Context, r *run, probe bool) (p Preview, err error) {
	s, err := d.start(ctx, r)
	if err != nil {
		return p, err
	}
	err = s.each(ctx, func(one *run, _ syncedTable, _ *TableSummary) error {
		_, to, err := one.connect(ctx)
		if err != nil {
			return err
		}
		if probe {
			err, probe = to.probe(ctx), false
		}
		return errors.Join(err, to.abort())
	})
	return Preview{Source: fmt.Sprintf("%d tables of %s", len(s.tables), s.at), Destination: s.home(), Tables: s.states, Notes: r.notes}, err
}
