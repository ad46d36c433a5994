// Package dbsync runs a whole-database sync: a job whose reader chooses many tables, each of which is copied to a
// place of its own.
//
// The tables are copied one after another, each by flow.Steps.Copy in a run of its own, and from one snapshot of the
// database for as long as none fails. A table that fails does not stop the others. The progress record, a file at the
// destination, says which tables are finished, so that a run with the same scheduled time copies only the rest. It
// also holds each attempt: a copy that was begun, and whose rows may or may not have landed (become visible).
//
// Start at Sync.Copy. tables.go chooses the tables, and record.go keeps the progress.
package dbsync

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
)

import dbstep "lakefeed/batch/steps/database"

// The states of a table in a sync.
const (
	TableCopied = "copied"
	// TableSkipped is for a table that an earlier run finished.
	TableSkipped = "skipped"
	TableFailed  = "failed"
	TablePending = "pending"
)

// TableSummary describes one table of a sync.
type TableSummary struct {
	Table       string `json:"table"`
	Destination string `json:"destination"`
	State       string `json:"state"`
	RowsWritten int64  `json:"rowsWritten"`
	DirtyRows   int64  `json:"dirtyRows"`
	Snapshot    string `json:"snapshot,omitempty"`
	Error       string `json:"error,omitempty"`
}

// Options say whether a sync may resume an earlier run.
type Options struct {
	// HasScheduledTime says that the user gave the scheduled time. Otherwise the job resumes nothing.
	HasScheduledTime bool
	// Restart forgets which tables an unfinished run has copied.
	Restart bool
}

// Sync is a checked whole-database sync.
type Sync struct {
	options    Options
	reader     *dbstep.Reader
	transforms []flow.Transform
	// template is the writer step, whose destination has placeholders.
	template flow.SyncWriter
	choice   tableChoice
}

// New takes over the steps of a job whose reader has set flow.Setup.IsDatabaseSync. It records faults in the script.
func New(steps flow.Steps, s *script.Script, options Options) *Sync {
	p := s.Reader.Parameter
	reader := steps.Reader.(*dbstep.Reader)
	if reader.ListsColumns() {
		p.Get("column").Fail("with tables, each table is copied with all its columns")
	}
	if splitBy := p.Get("splitPk"); strings.TrimSpace(splitBy.Text()) != "" {
		splitBy.Fail("with tables, each table is split by its primary key if speed.concurrent is above 1")
	}
	template, ok := steps.Writer.(flow.SyncWriter)
	if ok {
		template.CheckTemplate(s.Writer.Parameter)
	} else {
		s.Writer.TypeValue.Fail("the reader's tables need a writer of objects or of lake tables")
	}
	return &Sync{
		options:    options,
		reader:     reader,
		transforms: steps.Transforms,
		template:   template,
		choice:     readTableChoice(p.Get("tables")),
	}
}

// Copy copies the tables that are not yet finished. The result is the sum over the tables that this run copied.
func (s *Sync) Copy(ctx context.Context, r *flow.Run, rejects *flow.RejectLog) (flow.Result, []TableSummary, error) {
	e, err := s.start(ctx, r)
	if err != nil {
		return flow.Result{}, nil, flow.OrInterrupted(ctx, err)
	}
	total := flow.Result{Destination: e.homeURL()}
	if !s.reader.FiltersRows() {
		for _, t := range e.pending() {
			r.Progress.Total.Add(t.selection.Table.Rows)
		}
	}
	if err := e.startWriter(ctx); err != nil {
		return total, e.summaries(), flow.OrInterrupted(ctx, err)
	}
	err = e.eachPending(ctx, func(tableRun *flow.Run, t *table, steps flow.Steps) error {
		copied, err := e.record.copyOnce(ctx, tableRun, t, steps, rejects)
		total.RowsWritten += copied.RowsWritten
		total.BytesWritten += copied.BytesWritten
		total.Deleted += copied.Deleted
		total.Written = append(total.Written, copied.Written...)
		return err
	})
	if err != nil {
		return total, e.summaries(), fmt.Errorf("%w\n%d of %d tables are not finished; "+
			"running the job again with --scheduled %s copies only those",
			err, e.countUnfinished(), len(e.tables), r.Scheduled.Format(time.RFC3339))
	}
	return total, e.summaries(), e.record.remove(ctx)
}

// Plan is what a sync would copy.
type Plan struct {
	Source, Destination string
	Tables              []TableSummary
}

// Preview checks every pending table against its destination, and reads no rows. With probe, it also tests write access
// at the first table's destination.
func (s *Sync) Preview(ctx context.Context, r *flow.Run, probe bool) (Plan, error) {
	e, err := s.start(ctx, r)
	if err != nil {
		return Plan{}, err
	}
	err = e.eachPending(ctx, func(tableRun *flow.Run, _ *table, steps flow.Steps) error {
		_, to, err := steps.Open(ctx, tableRun)
		if err != nil {
			return err
		}
		if probe {
			probe = false
			err = to.Probe(ctx)
		}
		return errors.Join(err, to.Abort())
	})
	source := fmt.Sprintf("%d tables of %s", len(e.tables), e.database)
	return Plan{Source: source, Destination: e.homeURL(), Tables: e.summaries()}, err
}
