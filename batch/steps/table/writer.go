// Package table is the writer steps iceberg, paimon and hudi, which load a lake table in one commit.
//
// The daemon may be streaming into the same table. So a job announces itself in the warehouse before it reads its
// source, and commits through lake/backfill, which applies the stream's concurrent changes after the job's rows.
//
// Start at NewWriter and writer.Open. Then each file has one concern:
//
//   - schema.go maps the job's columns to the table's, and key.go chooses the key.
//   - sink.go writes and commits.
//   - partition.go and overwrite.go decide which partitions an overwrite replaces.
//   - backfill.go and streamed_rows.go keep the job from undoing what a stream has done.
//   - sync.go serves a whole-database sync.
//   - window.go keeps a repeated incremental window from doubling rows, and attempt.go a repeated sync.
package table

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/batch/steps/internal/datasource"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// The values of writeMode.
const (
	appendMode = "append"
	upsert     = "upsert"
	overwrite  = "overwrite"
)

// writer is a checked step.
type writer struct {
	format    string
	warehouse configs.Datasource
	name      lake.Name
	mode      string
	layout    lake.Layout
	hudi      configs.Hudi
	catalog   *configs.Catalog
	// fields is the column list, or nil for the reader's columns.
	fields []rows.Field
	key    []string
	// noKey is set by "key": [].
	noKey bool
	// partition holds the partition columns whose values the script gives.
	partition []partitionValue
	// replace and streamedRows are empty unless the script chooses.
	replace, streamedRows string

	// announced is set in a run's own copy of the step, before the run reads anything.
	announced *announcement

	// The remaining fields are for a sync. template is name with placeholders, and modeByDefault says that the script
	// names no mode.
	template      string
	modeByDefault bool
	// allRows says that the source's table is read whole.
	allRows bool
}

// NewWriter implements flow.NewWriter. The step's type is the table format.
func NewWriter(setup *flow.Setup, step script.Step) flow.Writer {
	p := step.Parameter
	p.MarkUnused("envType")
	w := &writer{
		format:       p.Get("format").Choice(step.Type, step.Type),
		warehouse:    datasource.Warehouse(setup, p),
		name:         readName(p.Get("table"), setup.IsDatabaseSync),
		mode:         p.Get("writeMode").Choice(appendMode, appendMode, upsert, overwrite),
		key:          p.Get("key").Texts(),
		fields:       columnlist.Fields(p.Get("column"), columnlist.Type),
		partition:    readPartition(p.Get("partition")),
		replace:      p.Get("replace").Choice("", replaceTable, replacePartitions),
		streamedRows: p.Get("streamedRows").Choice("", keepStreamed, replaceStreamed),
	}
	w.noKey = p.Get("key").IsList() && len(w.key) == 0
	w.checkChoices(setup, p)
	for _, item := range p.Get("partitionBy").Items() {
		field, err := lake.ParsePartitionField(item.Text())
		if err != nil {
			item.Fail("%v", err)
		}
		w.layout.PartitionBy = append(w.layout.PartitionBy, field)
	}
	w.readFormatOptions(p)
	return w
}

func readName(v script.Value, isDatabaseSync bool) lake.Name {
	if !isDatabaseSync {
		v.Required("the table, as in shop.orders")
	}
	name, err := lake.ParseName(v.Text())
	if err != nil && !v.Blank() {
		v.Fail("%v", err)
	}
	return name
}

// checkChoices refuses parameters that contradict each other.
func (w *writer) checkChoices(setup *flow.Setup, p script.Value) {
	mode := p.Get("writeMode")
	// A sync without a mode overwrites the tables that it reads whole.
	mayOverwrite := w.mode == overwrite || (mode.Blank() && setup.IsDatabaseSync)
	switch {
	case w.replace != "" && !mayOverwrite:
		p.Get("replace").Fail(`it says what an overwrite replaces, so it needs "writeMode": "overwrite"`)
	case w.replace == replaceTable && len(w.partition) > 0:
		p.Get("replace").Fail("with partition, only that partition is replaced: leave one of the two out")
	case w.streamedRows == keepStreamed && mayOverwrite:
		p.Get("streamedRows").Fail(`an overwrite would remove those rows: give "writeMode": "upsert"`)
	}
	if setup.Shard.Partial() && w.mode == overwrite {
		mode.Fail("each shard would overwrite the others' rows: with --shard, use append or upsert")
	}
}

// readFormatOptions reads the parameters that only one table format has.
func (w *writer) readFormatOptions(p script.Value) {
	switch w.format {
	case "hudi":
		w.hudi = readHudi(p.Get("hudi"))
	case "iceberg":
		w.catalog = readCatalog(p.Get("catalog"))
		w.layout.Deletes = lake.DeleteMode(p.Get("iceberg").Get("deletes").Choice("", "position", "vectors", "rewrite"))
	case "paimon":
		options := p.Get("paimon")
		w.layout.Options = map[string]string{}
		for _, name := range options.Names() {
			w.layout.Options[name] = options.Get(name).Text()
		}
	}
}

func readHudi(p script.Value) configs.Hudi {
	hudi := configs.Hudi{
		Type:    p.Get("type").Choice("", "mor", "cow"),
		Version: int(p.Get("version").Int(0, 5, 6)),
		Buckets: int(p.Get("buckets").Int(0, 1, configs.MaxHudiBuckets)),
	}
	if retain := p.Get("retain"); !retain.Blank() {
		var err error
		hudi.Retain, err = time.ParseDuration(retain.Text())
		if err != nil || hudi.Retain <= 0 {
			retain.Fail("expected a length of time with its unit, such as 5m")
		}
	}
	return hudi
}

// readCatalog takes the keys of a pipeline's lake.catalog.
func readCatalog(p script.Value) *configs.Catalog {
	if p.Blank() {
		return nil
	}
	catalog, err := configs.ParseCatalog(p.JSON())
	if fault, ok := errors.AsType[*configs.Error](err); ok {
		if key, below := strings.CutPrefix(fault.Path, "catalog."); below {
			fault.Cause = key + ": " + fault.Cause
		}
		p.Fail("%s", fault.Cause)
	}
	return catalog
}

// ListedColumns implements flow.ColumnListWriter.
func (w *writer) ListedColumns() int { return len(w.fields) }

// openTable returns a new handle on the table, without I/O. warehouse is the open store of w.warehouse.
func (w *writer) openTable(r *flow.Run, warehouse store.Store) lake.Table {
	config := configs.Lake{Warehouse: w.warehouse.Address(), Store: w.warehouse.Store, Catalog: w.catalog, Hudi: w.hudi}
	return r.OpenWarehouse[w.format](warehouse, config).Table(w.name)
}

func (w *writer) Open(ctx context.Context, r *flow.Run, from *rows.Schema) (flow.Sink, error) {
	warehouse, err := r.OpenStore(ctx, w.warehouse)
	if err != nil {
		return nil, fmt.Errorf("the warehouse: %w", err)
	}
	table := w.openTable(r, warehouse)
	state, err := table.Load(ctx)
	if err != nil {
		return nil, err
	}
	if state.Lost != nil {
		return nil, fmt.Errorf("table %s: %w", w.name, state.Lost)
	}
	w = w.forRun(r, from, state.Schema)
	from = w.addFolderColumns(r, from, state.Schema)
	if err := table.Accepts(ctx, w.layout); err != nil {
		return nil, err
	}
	s := &sink{writer: w, ctx: ctx, run: r, store: warehouse, table: table, stored: state.Schema, began: time.Now()}
	if err := s.plan(from); err != nil {
		return nil, fmt.Errorf("table %s: %w", w.name, err)
	}
	if r.Previewing {
		return s, nil
	}
	if err := s.joinStream(state); err != nil {
		return nil, err
	}
	s.windowRows, err = s.findWindowRows()
	return s, err
}

// forRun returns a copy of the writer, with the choices that depend on the source and on the table.
// stored is the table's schema, or nil for a new table.
func (w *writer) forRun(r *flow.Run, from, stored *rows.Schema) *writer {
	own := *w
	if r.IsDatabaseSync {
		own.takeSourceKey(r, from)
	}
	if stored == nil && len(own.layout.PartitionBy) == 0 {
		for _, given := range w.partition {
			field := lake.PartitionField{Column: given.column, Transform: lake.Identity}
			own.layout.PartitionBy = append(own.layout.PartitionBy, field)
		}
	}
	return &own
}
