package dbsync

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/connectors/database"
)

import dbstep "lakefeed/batch/steps/database"

// execution is one run of a sync.
type execution struct {
	*Sync
	// run is the job's. Each table has a run of its own, whose counts and notes are added to this one.
	run    *flow.Run
	record *record
	tables []*table

	database database.Config
	// conn is the connection that listed the tables. The first snapshot takes it over, and conn is then nil.
	conn *database.Conn
	// snapshot is nil when there is none. A failure ends its transaction, and the next table then takes a new one.
	snapshot *database.Snapshot
}

// start finds the tables, and which of them are left to copy. It writes nothing.
func (s *Sync) start(ctx context.Context, r *flow.Run) (*execution, error) {
	conn, err := s.reader.Connect(ctx)
	if err != nil {
		return nil, err
	}
	e := &execution{Sync: s, run: r, conn: conn, database: conn.Config()}
	r.OnClose(conn.Close)
	r.OnClose(e.dropSnapshot)
	e.tables, err = s.findTables(ctx, r, conn)
	if err != nil {
		return nil, err
	}
	e.record, err = s.loadRecord(ctx, r.Setup)
	if err != nil {
		return nil, err
	}
	finished := 0
	for _, t := range e.tables {
		if last := e.record.Tables[t.Destination]; last.Finished && last.Source == t.Table {
			t.State = TableSkipped
			finished++
		}
	}
	if finished > 0 {
		r.Notes.Addf("going on with the run of %s, which finished %d of the %d tables; --restart copies them all again",
			e.record.Started.Format(time.RFC3339), finished, len(e.tables))
	}
	return e, nil
}

func (e *execution) pending() (tables []*table) {
	for _, t := range e.tables {
		if t.State == TablePending {
			tables = append(tables, t)
		}
	}
	return tables
}

func (e *execution) countUnfinished() (count int) {
	for _, t := range e.tables {
		if t.State == TableFailed || t.State == TablePending {
			count++
		}
	}
	return count
}

func (e *execution) summaries() []TableSummary {
	summaries := make([]TableSummary, len(e.tables))
	for i, t := range e.tables {
		summaries[i] = t.TableSummary
	}
	return summaries
}

// homeURL returns the address of the folder above all destinations.
func (e *execution) homeURL() string {
	_, folder := e.template.Home()
	return e.record.store.URL(folder)
}

// ensureSnapshot takes a snapshot of the pending tables, unless there is one.
func (e *execution) ensureSnapshot(ctx context.Context) (err error) {
	if e.snapshot != nil {
		return nil
	}
	conn := e.conn
	e.conn = nil
	if conn == nil {
		conn, err = database.Connect(ctx, e.database)
		if err != nil {
			return err
		}
	}
	// Sharing a snapshot among connections briefly locks MySQL's tables, so only speed.concurrent asks for several.
	connections := min(max(1, e.run.Settings.Concurrent), dbstep.MaxConnections)
	if e.run.Previewing {
		connections = 1
	}
	var tables []*database.Table
	for _, t := range e.pending() {
		tables = append(tables, t.selection.Table)
	}
	e.snapshot, err = dbstep.TakeSnapshot(ctx, e.run, conn, tables, connections)
	return err
}

func (e *execution) dropSnapshot() {
	if e.snapshot != nil {
		e.snapshot.Close()
		e.snapshot = nil
	}
}

// startWriter lets the writer prepare for all pending tables, before the first snapshot is taken.
func (e *execution) startWriter(ctx context.Context) error {
	starter, ok := e.template.(flow.SyncStarter)
	pending := e.pending()
	if !ok || len(pending) == 0 {
		return nil
	}
	writers := make([]flow.SyncWriter, len(pending))
	for i, t := range pending {
		writers[i] = t.writer
	}
	return starter.StartSync(ctx, e.run, writers, func(i int) (*flow.Run, error) {
		return e.inspect(ctx, pending[i])
	})
}

// inspect returns a run whose Input has the table's schema. It returns a nil run and no error if the table cannot be
// read, because copying the table reports that error later.
func (e *execution) inspect(ctx context.Context, t *table) (*flow.Run, error) {
	if err := e.ensureSnapshot(ctx); err != nil {
		return nil, err
	}
	tableRun := e.run.NewRun()
	source := dbstep.NewSource(tableRun)
	whole := database.Selection{Table: t.selection.Table, OwnRows: true}
	if source.Add(ctx, e.database, e.snapshot, whole) != nil {
		e.dropSnapshot()
		return nil, nil
	}
	tableRun.Input = source
	return tableRun, nil
}

// tableWork is what a sync does with one table. It gets the table's own run, and the steps that copy it.
type tableWork func(tableRun *flow.Run, t *table, steps flow.Steps) error

// eachPending calls work for every pending table. If a table fails, eachPending marks it as failed and continues.
func (e *execution) eachPending(ctx context.Context, work tableWork) error {
	var failures []error
	for _, t := range e.pending() {
		if err := e.ensureSnapshot(ctx); err != nil {
			failures = append(failures, flow.OrInterrupted(ctx, err))
			break
		}
		err := flow.OrInterrupted(ctx, e.runTable(ctx, t, work))
		if err == nil {
			continue
		}
		t.State = TableFailed
		t.Error = err.Error()
		failures = append(failures, fmt.Errorf("table %s: %w", t.Table, err))
		e.dropSnapshot()
		if ctx.Err() != nil {
			break
		}
	}
	return errors.Join(failures...)
}

func (e *execution) runTable(ctx context.Context, t *table, work tableWork) error {
	if t.selectErr != nil {
		return t.selectErr
	}
	tableRun := e.run.NewRun()
	tableRun.Progress = e.run.Progress
	tableRun.Previewing = e.run.Previewing
	defer e.endTable(tableRun, t)
	source := dbstep.NewSource(tableRun)
	if err := source.Add(ctx, e.database, e.snapshot, t.selection); err != nil {
		return err
	}
	return work(tableRun, t, flow.Steps{Reader: openedReader{source}, Transforms: e.transforms, Writer: t.writer})
}

// endTable closes a table's run, and adds its counts and notes to the job's.
func (e *execution) endTable(tableRun *flow.Run, t *table) {
	tableRun.Close()
	e.run.ObjectBytes.Add(tableRun.ObjectBytes.Load())
	prefix := t.Table + ": "
	for _, note := range tableRun.Notes {
		e.run.Notes = append(e.run.Notes, prefix+strings.TrimPrefix(note, prefix))
	}
}

// openedReader is a flow.Reader whose source is already open.
type openedReader struct{ source flow.Source }

func (o openedReader) Open(context.Context, *flow.Run) (flow.Source, error) { return o.source, nil }
