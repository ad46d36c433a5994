package stream

import (
	"context"
	"fmt"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

// errTableForestalled ends a session whose rows for a new table must be decoded again. It is a conflict
// too, so that a daemon that is stopping takes it for no failure.
var errTableForestalled = fmt.Errorf("%w: %w, which is creating it", errReplan, lake.ErrConflict)

// backfills is a session's dealings with the batch jobs that load its tables. Package backfill has
// the protocol. What is left here is the table that does not exist yet: the decoder can make no delete
// without a key's columns, so such a table takes the columns that the job would give it.
//
// The zero value is ready.
type backfills struct {
	// stopping is closed when the daemon is told to stop.
	stopping <-chan struct{}
	watcher  *backfill.Watcher
	// missing holds the tables that had no columns when they were opened, until their first commit.
	missing map[lake.Name]*missingTable
}

type missingTable struct {
	rules *tableRules
	// skipped is set if the decoder has dropped a delete or a truncate since the last commit.
	skipped bool
}

// openWriter returns a table's writer, and the schema to begin with. Stored is nil for a new table.
func (b *backfills) openWriter(r *run, to destination, stored *rows.Schema) (lake.Writer, *rows.Schema, error) {
	if b.watcher == nil {
		b.watcher = backfill.NewWatcher(r.lake.Store, r.Lake.Format, b.stopping)
		b.missing = map[lake.Name]*missingTable{}
	}
	schema, layout := stored, to.rules.layout
	if stored == nil {
		plan, err := b.planFor(r, to.name, to.rules)
		if err != nil {
			return nil, nil, err
		}
		if plan == nil {
			b.missing[to.name] = &missingTable{rules: to.rules}
		} else {
			schema, layout = plan.Schema.Schema, withPlan(layout, plan)
		}
	}
	writer, err := r.table(to.name).NewWriter(r.work, layout)
	if err != nil {
		return nil, nil, err
	}
	return b.watcher.Wrap(to.name, writer), schema, nil
}

// planFor returns a running job's plan for a new table, or nil. Only a plan with a key is of use to deletes.
func (b *backfills) planFor(r *run, name lake.Name, rules *tableRules) (*backfill.Plan, error) {
	plans, err := b.watcher.Plans(r.work, name)
	for _, plan := range plans {
		if len(plan.Schema.Key) > 0 && checkKey(plan.Schema.Schema, &rules.options) == nil {
			return &plan, nil
		}
	}
	return nil, err
}

// withPlan fills in what the pipeline's layout leaves open.
func withPlan(layout lake.Layout, plan *backfill.Plan) lake.Layout {
	if len(layout.PartitionBy) == 0 {
		layout.PartitionBy = plan.PartitionBy
	}
	if len(layout.Options) == 0 {
		layout.Options = plan.Options
	}
	return layout
}

// recordsRead must be called for each chunk, before any of its rows are written.
func (b *backfills) recordsRead() {
	if b.watcher != nil {
		b.watcher.Invalidate()
	}
}

// loading reports whether a job is loading the table.
func (b *backfills) loading(ctx context.Context, name lake.Name) (bool, error) {
	if b.watcher == nil {
		return false, nil
	}
	return b.watcher.Loading(ctx, name)
}

// noteSkipped records that the decoder dropped a change because the table has no columns.
func (b *backfills) noteSkipped(name lake.Name) {
	if table := b.missing[name]; table != nil {
		table.skipped = true
	}
}

// checkMissing must pass before a commit lets records go. It refuses if a job has planned a missing
// table since it was opened, or has created one for which changes were dropped.
func (b *backfills) checkMissing(r *run) error {
	for name, table := range b.missing {
		forestalled, err := b.isForestalled(r, name, table)
		if err != nil {
			return err
		}
		if forestalled {
			return fmt.Errorf("table %s: %w", name, errTableForestalled)
		}
		table.skipped = false
	}
	return nil
}

func (b *backfills) isForestalled(r *run, name lake.Name, table *missingTable) (bool, error) {
	if table.skipped {
		if err := b.watcher.AwaitPlans(r.work, name); err != nil {
			return false, err
		}
	}
	plan, err := b.planFor(r, name, table.rules)
	if err != nil || plan != nil || !table.skipped {
		return plan != nil, err
	}
	// A job ends only after its commit, so one that the listing has missed shows in the table.
	state, err := r.lake.Warehouse.Table(name).Load(r.work)
	return state.Schema != nil, err
}

// committed notes that a table exists.
func (b *backfills) committed(name lake.Name) { delete(b.missing, name) }
