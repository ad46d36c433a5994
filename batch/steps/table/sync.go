package table

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/configs"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

const defaultTemplate = "{database}.{table}"

// CheckTemplate implements flow.SyncWriter.
func (w *writer) CheckTemplate(p script.Value) {
	w.template = cmp.Or(p.Get("table").Text(), defaultTemplate)
	w.modeByDefault = p.Get("writeMode").Blank()
	flow.CheckPlaceholders(p.Get("table"), w.template, "shop.{table}")
	columnlist.RefuseInDatabaseSync(p, "column", "key")
}

// ForTable implements flow.SyncWriter.
func (w *writer) ForTable(names *strings.Replacer, allRows bool) (_ flow.SyncWriter, err error) {
	own := *w
	own.allRows = allRows
	if w.modeByDefault && allRows {
		own.mode = overwrite
	}
	// The database comes from the template, so that a dot in a table's name is not taken for its end.
	template := w.template
	if !strings.Contains(template, ".") {
		template = lake.DefaultDatabase + "." + template
	}
	own.name, err = lake.ParseName(names.Replace(template))
	return &own, err
}

// takeSourceKey gives a synced table the source's key. Without a key, it changes upsert to overwrite or append.
func (w *writer) takeSourceKey(r *flow.Run, from *rows.Schema) {
	if !w.noKey {
		w.key = sourceKey(r, from, from.Fields)
	}
	switch {
	case len(w.key) > 0 || w.mode == overwrite:
	case w.mode == upsert && w.allRows:
		// Without a key, only replacing all rows does what upsert would.
		w.mode = overwrite
	default:
		w.mode = appendMode
		if r.Window() == nil {
			r.Notes.Addf("it has no key, so its rows are added to any that the table has")
		}
	}
}

// Destination implements flow.SyncWriter.
func (w *writer) Destination() string { return w.name.String() }

// Home implements flow.SyncWriter.
func (w *writer) Home() (configs.Datasource, string) { return w.warehouse, "" }

// Identity implements flow.SyncWriter.
func (w *writer) Identity() string {
	identity := fmt.Sprintf("%s %q %s", w.format, w.template, w.mode)
	if len(w.partition) > 0 {
		identity += fmt.Sprintf(" %q", w.partition)
	}
	return identity
}

// StartSync implements flow.SyncStarter. It is Start for all of a sync's tables, and tells the daemon how each would
// be created.
func (w *writer) StartSync(
	ctx context.Context, r *flow.Run, tables []flow.SyncWriter, inspect func(i int) (*flow.Run, error),
) error {
	var writers []*writer
	var names []lake.Name
	overwrites := false
	for _, table := range tables {
		own := table.(*writer)
		writers = append(writers, own)
		names = append(names, own.name)
		// An upsert overwrites a table that turns out to have no key.
		overwrites = overwrites || own.mode != appendMode
	}
	announced, err := w.announce(ctx, r, names, overwrites)
	if err != nil {
		return err
	}
	plans := map[lake.Name]backfill.Plan{}
	for i, own := range writers {
		own.announced = announced
		inspected, err := inspect(i)
		if err != nil {
			return err
		}
		// Errors of one table are ignored here, because copying that table reports them later.
		if inspected == nil {
			continue
		}
		if plan, err := own.planNewTable(inspected); err == nil {
			plans[own.name] = plan
		}
	}
	return announced.job.Plan(ctx, plans)
}

// planNewTable works out how the run would create its table, without looking at the warehouse.
func (w *writer) planNewTable(r *flow.Run) (backfill.Plan, error) {
	from := r.Input.Schema()
	w = w.forRun(r, from, nil)
	job, err := w.jobColumns(r, from)
	if err != nil {
		return backfill.Plan{}, err
	}
	mapping, err := schemaPlanner{writer: w, run: r, from: from, job: job, partitionBy: w.layout.PartitionBy}.mapping()
	if err != nil {
		return backfill.Plan{}, err
	}
	return w.backfillPlan(mapping.To), nil
}
