package batch

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"lakefeed/connectors/database"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

// maxLoads bounds how often a job reads its source because the table's columns keep changing.
const maxLoads = 3

var errTableChanged = errors.New("another writer changed the table's columns or partitioning")

// announcement is a run's notice to any daemon that feeds its tables.
type announcement struct {
	job *backfill.Job
	// lastStreamed is when a stream last committed to the table before the job began. It is only set for files.
	lastStreamed time.Time
}

// announce tells the daemon of a run's tables, which are all like this one. It lasts until the run ends.
func (t *tableWriter) announce(
	ctx context.Context, r *run, tables []lake.Name, overwrites bool,
) (*announcement, error) {
	warehouse, err := r.options.OpenStore(ctx, t.warehouse)
	if err != nil {
		return nil, fmt.Errorf("the warehouse: %w", err)
	}
	job, err := backfill.Announce(ctx, warehouse, backfill.Announcement{
		Format: t.format, Tables: tables, Overwrites: overwrites,
	})
	if err != nil {
		return nil, fmt.Errorf("announcing the job in the warehouse: %w", err)
	}
	r.atEnd(func() { _ = job.Close() }) // what is left expires
	announced := &announcement{job: job}
	if !r.fromDatabase {
		table := r.options.OpenWarehouse[t.format](warehouse, t.lake()).Table(t.name)
		announced.lastStreamed, err = lastStreamed(ctx, table)
	}
	return announced, err
}

// load is copy with what a table needs around it: the job is announced before it reads its source, and reads
// again if the stream has given the table other columns meanwhile.
func (r *run) load(ctx context.Context, dirty *rejects, summary *Summary, measured bool) error {
	if t, ok := r.writer.(*tableWriter); ok {
		own, job := *t, *r.Job
		var err error
		if own.announced, err = t.announce(ctx, r, []lake.Name{t.name}, t.mode == overwrite); err != nil {
			return interruption(ctx, err)
		}
		job.writer = &own
		r.Job = &job
	}
	for loads := 1; ; loads++ {
		undo := r.saveCounts(summary)
		err := r.copy(ctx, dirty, summary, measured)
		// Dirty rows are already in the file of rejects, and would be there twice.
		if !errors.Is(err, errTableChanged) || loads == maxLoads || summary.DirtyRows > 0 {
			return err
		}
		undo()
		r.notes = append(r.notes, errTableChanged.Error()+", so the job read its source again")
	}
}

// saveCounts returns a function that puts a run's counts and notes back to what they are now.
func (r *run) saveCounts(summary *Summary) (undo func()) {
	saved, notes := *summary, len(r.notes)
	counters := []*atomic.Int64{&r.objects, &r.objectBytes, &r.progress.Done, &r.progress.Rows, &r.progress.Bytes}
	values := make([]int64, len(counters))
	for i, counter := range counters {
		values[i] = counter.Load()
	}
	return func() {
		*summary, r.notes = saved, r.notes[:notes]
		for i, counter := range counters {
			counter.Store(values[i])
		}
	}
}

// announce is load's first step for all of a sync's tables. It must come before the snapshot.
func (s *syncRun) announce(ctx context.Context) error {
	var pending []syncedTable
	var names []lake.Name
	overwrites := false
	for i, table := range s.tables {
		if t, ok := table.writer.(*tableWriter); ok && s.states[i].State == TablePending {
			pending, names = append(pending, table), append(names, t.name)
			// An upsert overwrites a table that turns out to have no key.
			overwrites = overwrites || t.mode != appendMode
		}
	}
	if len(pending) == 0 {
		return nil
	}
	announced, err := s.target.(*tableWriter).announce(ctx, s.run, names, overwrites)
	if err != nil {
		return err
	}
	plans := map[lake.Name]backfill.Plan{}
	for _, table := range pending {
		t := table.writer.(*tableWriter)
		t.announced = announced
		if err := s.ensureSnapshot(ctx); err != nil {
			return err
		}
		// A table that cannot be planned fails in its turn, with the same error.
		if plan, err := s.planTable(ctx, t, table.Table); err == nil {
			plans[t.name] = plan
		}
	}
	return announced.job.Plan(ctx, plans)
}

// planTable works out how the sync would create a table, without looking at the warehouse.
func (s *syncRun) planTable(ctx context.Context, t *tableWriter, table *database.Table) (backfill.Plan, error) {
	one := s.newRun(io.Discard)
	one.syncing = &databaseSource{run: one}
	one.input = one.syncing
	if err := one.syncing.add(ctx, s.at, s.snapshot, database.Selection{Table: table, OwnRows: true}); err != nil {
		s.dropSnapshot() // an error ends its transaction
		return backfill.Plan{}, err
	}
	from := one.syncing.schema()
	t = t.settled(one, from, nil)
	columns, err := t.jobColumns(one, from)
	if err != nil {
		return backfill.Plan{}, err
	}
	fitted, err := t.fit(one, from, columns, nil, t.layout.PartitionBy)
	if err != nil {
		return backfill.Plan{}, err
	}
	return t.plan(fitted.to), nil
}

func (t *tableWriter) plan(schema *rows.Schema) backfill.Plan {
	return backfill.Plan{
		Schema: lake.SchemaJSON{Schema: schema}, PartitionBy: t.layout.PartitionBy, Options: t.layout.Options,
	}
}

// joinStream readies a sink for a daemon that feeds its table, or may yet.
func (s *tableSink) joinStream(state lake.State) error {
	s.offsets = state.Offsets
	job := s.announced.job
	if s.run.syncing != nil {
		s.run.atEnd(func() { job.Finish(s.name) })
	} else {
		plans := map[lake.Name]backfill.Plan{}
		if s.stored == nil && s.mapping.to != nil {
			plans[s.name] = s.plan(s.mapping.to)
		}
		if err := job.Plan(s.ctx, plans); err != nil {
			return fmt.Errorf("announcing the job in the warehouse: %w", err)
		}
	}
	if len(state.Offsets) == 0 {
		return nil
	}
	if err := s.protectStreamedRows(); err != nil {
		return fmt.Errorf("table %s: %w", s.name, err)
	}
	return nil
}

// checkUnchanged refuses a table whose columns are neither those that the job found nor those that it needs.
func (s *tableSink) checkUnchanged(now lake.State) error {
	fits := now.Schema.Equal(s.stored) || now.Schema != nil && sameColumns(now.Schema, s.mapping.to)
	if fits && s.stored == nil && now.Schema != nil {
		fits = slices.EqualFunc(partitioningOf(s.table), s.partitionBy, func(a, b lake.PartitionField) bool {
			return strings.EqualFold(a.String(), b.String())
		})
	}
	switch {
	case now.Schema == nil && s.stored != nil:
		return fmt.Errorf("table %s was dropped", s.name)
	case !fits:
		return fmt.Errorf("table %s: %w", s.name, errTableChanged)
	case s.catalog != nil && !maps.Equal(now.Offsets, s.offsets):
		return s.checkSharedWarehouse()
	}
	return nil
}

// checkSharedWarehouse is for a table that a stream has changed. Through a catalog, a job can reach it
// from another warehouse than the pipeline's, where no daemon sees the announcement.
func (s *tableSink) checkSharedWarehouse() error {
	const marks = "_lakefeed/"
	for object, err := range s.store.ListShallow(s.ctx, marks) {
		isPipeline := strings.HasSuffix(object.Key, "/") && !strings.HasPrefix(object.Key, marks+"_")
		if err != nil || isPipeline {
			return err
		}
	}
	return fmt.Errorf("table %s was changed by a pipeline that does not use %s, and the job would undo that: "+
		"give the writer the pipeline's warehouse", s.name, s.store.URL(""))
}

// sameColumns is Schema.Equal without Required, which not every format stores.
func sameColumns(a, b *rows.Schema) bool {
	return slices.Equal(a.Key, b.Key) && sameFields(a.Fields, b.Fields)
}

func sameFields(a, b []rows.Field) bool {
	return slices.EqualFunc(a, b, func(x, y rows.Field) bool {
		sameType := x.Type.String() == y.Type.String() && sameFields(x.Type.Fields, y.Type.Fields)
		return x.ID == y.ID && x.Name == y.Name && sameType
	})
}

// noteStream says what became of the job's rows beside the stream's.
func (s *tableSink) noteStream(merged backfill.Merged) {
	var notes []string
	if merged.Truncated {
		notes = append(notes, "the stream truncated the table while the job ran, which removed the job's rows too")
	} else if merged.Changes > 0 {
		notes = append(notes, fmt.Sprintf("the stream's %d changes while the job ran were kept", merged.Changes))
	}
	if s.kept != nil && s.kept.count > 0 {
		notes = append(notes, fmt.Sprintf("%d rows were left out, because %s and the table has their keys; "+
			`"streamedRows": "replace" writes them`, s.kept.count, s.kept.reason))
	}
	s.run.notes = append(s.run.notes, notes...)
}
