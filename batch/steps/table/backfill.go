package table

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

// announcement is a run's notice to any daemon that streams into the same tables.
type announcement struct {
	job *backfill.Job
	// lastStreamed is when a stream last committed to the table before the job began. It is zero if the job reads a
	// database.
	lastStreamed time.Time
}

// Start implements flow.StartingWriter. It announces the job, unless StartSync has.
func (w *writer) Start(ctx context.Context, r *flow.Run) (_ flow.Writer, err error) {
	if w.announced != nil {
		return w, nil
	}
	own := *w
	own.announced, err = w.announce(ctx, r, []lake.Name{w.name}, w.mode == overwrite)
	return &own, err
}

// announce tells any daemon that the run loads these tables. The announcement lasts until the run is closed.
func (w *writer) announce(ctx context.Context, r *flow.Run, names []lake.Name, overwrites bool) (*announcement, error) {
	warehouse, err := r.OpenStore(ctx, w.warehouse)
	if err != nil {
		return nil, fmt.Errorf("the warehouse: %w", err)
	}
	what := backfill.Announcement{Format: w.format, Tables: names, Overwrites: overwrites}
	job, err := backfill.Announce(ctx, warehouse, what)
	if err != nil {
		return nil, fmt.Errorf("announcing the job in the warehouse: %w", err)
	}
	r.OnClose(func() { _ = job.Close() }) // an announcement that is left behind expires
	announced := &announcement{job: job}
	if !r.FromDatabase {
		announced.lastStreamed, err = lastStreamed(ctx, w.openTable(r, warehouse))
	}
	return announced, err
}

// backfillPlan says how the writer would create its table.
func (w *writer) backfillPlan(schema *rows.Schema) backfill.Plan {
	return backfill.Plan{
		Schema:      lake.SchemaJSON{Schema: schema},
		PartitionBy: w.layout.PartitionBy,
		Options:     w.layout.Options,
	}
}

// joinStream prepares the sink for a daemon that streams into its table, or may start to. It publishes the plan of a
// new table, and protects the rows that a stream has written.
func (s *sink) joinStream(state lake.State) error {
	s.offsets = state.Offsets
	job := s.announced.job
	if s.run.IsDatabaseSync {
		// StartSync has sent the plans of all tables.
		s.run.OnClose(func() { job.Finish(s.name) })
	} else {
		plans := map[lake.Name]backfill.Plan{}
		if s.stored == nil && s.mapping.To != nil {
			plans[s.name] = s.backfillPlan(s.mapping.To)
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

// checkUnchanged runs before the commit. It fails if the table was dropped, if its columns are neither those that the
// job found nor those that it needs, or if another writer created it with another partitioning.
func (s *sink) checkUnchanged(now lake.State) error {
	fits := now.Schema.Equal(s.stored) || (now.Schema != nil && sameColumns(now.Schema, s.mapping.To))
	if fits && s.stored == nil && now.Schema != nil {
		fits = slices.EqualFunc(partitioningOf(s.table), s.partitionBy, func(a, b lake.PartitionField) bool {
			return strings.EqualFold(a.String(), b.String())
		})
	}
	switch {
	case now.Schema == nil && s.stored != nil:
		return fmt.Errorf("table %s was dropped", s.name)
	case !fits:
		return fmt.Errorf("table %s: %w", s.name, flow.ErrTableChanged)
	case s.catalog != nil && !maps.Equal(now.Offsets, s.offsets):
		return s.checkSharedWarehouse()
	}
	return nil
}

// checkSharedWarehouse fails if no pipeline uses the job's warehouse, although a stream has changed the table. A
// catalog lets a job reach the table from another warehouse, where the daemon does not see the announcement.
func (s *sink) checkSharedWarehouse() error {
	// Each pipeline has a folder here. Lakefeed's other folders start with an underscore.
	const stateFolder = "_lakefeed/"
	for object, err := range s.store.ListShallow(s.ctx, stateFolder) {
		isPipeline := strings.HasSuffix(object.Key, "/") && !strings.HasPrefix(object.Key, stateFolder+"_")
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

// noteStream tells the user what the stream did to the table while the job ran.
func (s *sink) noteStream(merged backfill.Merged) {
	if merged.Truncated {
		s.run.Notes.Addf("the stream truncated the table while the job ran, which removed the job's rows too")
	} else if merged.Changes > 0 {
		s.run.Notes.Addf("the stream's %d changes while the job ran were kept", merged.Changes)
	}
}
