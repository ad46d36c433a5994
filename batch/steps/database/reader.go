// Package database is the reader steps mysql and postgresql.
//
// A step has one or more inputs, each of which is one database. It reads their tables or queries, which must all have
// the same columns, within one snapshot of each database. A table with splitPk is read in ranges, on several
// connections. An incremental window restricts a table to the rows whose value in one column is between two bounds.
//
// Start at NewReader and Reader.Open. A step with the parameter "tables" is never opened: package dbsync takes it
// over, and uses the exported parts to read one table after another.
package database

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/connectors/database"
)

// MaxConnections bounds the connections to one database. A flow.Pipeline has memory for about as many splits.
const MaxConnections = 8

// Reader is a checked mysql or postgresql step.
type Reader struct {
	inputs []input
	// shared is the part of the selection that all tables share, as the script spells it. Its Window has no column.
	shared database.Selection
	// where and columns are the SQL in shared, with the values of ${parameters} marked for escaping.
	where   userSQL
	columns []userSQL
	// windowColumns are the candidates for the window's column. Each table uses the first that it has.
	windowColumns []string
	// readWholeWithoutColumn reads all of a table that has none of windowColumns. Otherwise such a table is an error.
	readWholeWithoutColumn bool
}

// input is one database, and what to read in it.
type input struct {
	// addresses are tried in turn.
	addresses []address
	tables    []string
	queries   []userSQL
}

// NewReader implements flow.NewReader. It sets setup.FromDatabase, and setup.IsDatabaseSync if the step has "tables".
func NewReader(setup *flow.Setup, step script.Step) flow.Reader {
	p := step.Parameter
	p.MarkUnused("envType", "fetchSize", "encoding", "mandatoryEncoding", "splitFactor", "useSpecialSecret",
		"tableComment", "guid", "socketTimeout")
	if setup.Shard.Partial() {
		step.TypeValue.Fail("shards cannot share a snapshot of a database: " +
			"leave --shard out, and use splitPk or several jobs")
	}
	setup.FromDatabase = true
	setup.IsDatabaseSync = !p.Get("tables").Blank()

	d := &Reader{where: readSQL(p.Get("where"))}
	d.shared.Where = strings.TrimSpace(p.Get("where").Text())
	d.shared.SplitBy = strings.TrimSpace(p.Get("splitPk").Text())
	if list := p.Get("column"); !columnlist.IsAll(list) {
		d.shared.Columns = list.Texts()
		d.columns = readSQLList(list)
	}
	d.readIncremental(setup, p.Get("incremental"))
	d.readInputs(setup, step)

	readsTables := setup.IsDatabaseSync ||
		slices.ContainsFunc(d.inputs, func(in input) bool { return len(in.queries) == 0 })
	if !readsTables {
		p.MarkUnused("column", "where", "splitPk")
		if window := p.Get("incremental"); !window.Blank() {
			window.Fail("it needs a table; with querySql, write the condition into the query")
		}
	}
	return d
}

func (d *Reader) readIncremental(setup *flow.Setup, v script.Value) {
	column, from, to := v.Get("column"), v.Get("from"), v.Get("to")
	d.readWholeWithoutColumn = v.Get("otherTables").Choice("fail", "fail", "full") == "full"
	if v.Blank() {
		return
	}
	if to.Blank() {
		from.Required(`from, to or both, as in "from": "${yyyy-mm-dd}", "to": "$[yyyy-mm-dd]"`)
	}
	d.windowColumns = column.Required("the column that tells when a row changed").Texts()
	d.shared.Window = database.Window{
		From: strings.TrimSpace(from.Text()),
		To:   strings.TrimSpace(to.Text()),
		Zone: setup.Scheduled.Location(),
	}
}

// readInputs reads the entries of "connection". Without any, the step's own parameters are the only entry.
func (d *Reader) readInputs(setup *flow.Setup, step script.Step) {
	p := step.Parameter
	entries := p.Get("connection").Items()
	if len(entries) == 0 {
		entries = []script.Value{p}
	}
	for _, entry := range entries {
		c := connection{entry: entry, step: step}
		table := c.get("table")
		query := c.get("querySql")
		in := input{addresses: c.readAddresses(setup), tables: table.Texts(), queries: readSQLList(query)}
		switch {
		case setup.IsDatabaseSync && (!table.Blank() || !query.Blank() || len(entries) > 1):
			p.Get("tables").Fail("it chooses among the tables of one database, " +
				"so it goes with no table, no querySql and no second connection")
		case !query.Blank():
			in.tables = nil
			entry.MarkUnused("table")
			p.MarkUnused("table")
		case !setup.IsDatabaseSync:
			table.Required("a table's name, or else querySql, or tables for a whole database")
		}
		d.inputs = append(d.inputs, in)
	}
}

// Connect connects to the step's first database, which is the only one of a sync.
func (d *Reader) Connect(ctx context.Context) (*database.Conn, error) {
	return d.inputs[0].connect(ctx)
}

// Identity describes the database and the filters on its rows. It is hashed into the key of a sync's progress record,
// so its format must never change.
func (d *Reader) Identity() string {
	return fmt.Sprintf("%s %q %q %q %q",
		d.inputs[0].addresses[0].Config, d.shared.Where, d.windowColumns, d.shared.Window.From, d.shared.Window.To)
}

// ListsColumns reports whether the step reads only some columns.
func (d *Reader) ListsColumns() bool { return len(d.columns) > 0 }

// FiltersRows reports whether the step has a condition or an incremental window.
func (d *Reader) FiltersRows() bool { return d.shared.Where != "" || len(d.windowColumns) > 0 }

// Select returns what the step reads of an inspected table.
func (d *Reader) Select(t *database.Table, dialect database.Dialect) (selection database.Selection, err error) {
	selection = d.shared
	selection.Table = t
	selection.Where, err = d.where.render(dialect)
	if err != nil {
		return selection, err
	}
	selection.Columns, err = renderAll(d.columns, dialect)
	if err != nil {
		return selection, err
	}
	for _, name := range d.windowColumns {
		if _, found := t.Column(name); found {
			selection.Window.Column = name
			return selection, nil
		}
	}
	if len(d.windowColumns) > 0 && !d.readWholeWithoutColumn {
		return selection, fmt.Errorf(`%s has none of incremental's columns (%s): `+
			`add one of its own to the list, leave the table out, or set "otherTables": "full"`,
			t, strings.Join(d.windowColumns, ", "))
	}
	return selection, nil
}

// Open implements flow.Reader.
func (d *Reader) Open(ctx context.Context, r *flow.Run) (flow.Source, error) {
	connections := 1
	// Sharing a snapshot among connections briefly locks MySQL's tables, which a dry run has no reason to do.
	if d.shared.SplitBy != "" && !r.Previewing {
		connections = min(r.Settings.Threads(), MaxConnections)
	}
	from := NewSource(r)
	for _, in := range d.inputs {
		if err := d.openInput(ctx, from, in, connections); err != nil {
			return nil, err
		}
	}
	return from, nil
}

// openInput takes a snapshot of one database, and adds its tables or queries to the source.
func (d *Reader) openInput(ctx context.Context, from *Source, in input, connections int) error {
	conn, err := in.connect(ctx)
	if err != nil {
		return err
	}
	from.run.OnClose(conn.Close)
	selections, tables, err := d.selectAll(ctx, conn, in)
	if err != nil {
		return err
	}
	if len(in.queries) > 0 {
		connections = 1 // a query cannot be split
	}
	snapshot, err := TakeSnapshot(ctx, from.run, conn, tables, connections)
	if err != nil {
		return err
	}
	from.run.OnClose(snapshot.Close)
	for _, selection := range selections {
		if err := from.Add(ctx, conn.Config(), snapshot, selection); err != nil {
			return err
		}
	}
	return nil
}

// selectAll returns a selection for each of an input's queries or tables, and the tables themselves.
func (d *Reader) selectAll(
	ctx context.Context, conn *database.Conn, in input,
) (selections []database.Selection, tables []*database.Table, err error) {
	dialect, err := conn.Dialect(ctx)
	if err != nil {
		return nil, nil, err
	}
	queries, err := renderAll(in.queries, dialect)
	if err != nil {
		return nil, nil, err
	}
	for _, query := range queries {
		selections = append(selections, database.Selection{Query: query})
	}
	if len(in.tables) > 0 {
		tables, err = conn.Find(ctx, in.tables)
		if err != nil {
			return nil, nil, err
		}
	}
	for _, t := range tables {
		selection, err := d.Select(t, dialect)
		if err != nil {
			return nil, nil, err
		}
		selections = append(selections, selection)
	}
	return selections, tables, nil
}

// TakeSnapshot calls conn.Snapshot, and adds a note to r if several connections were asked for but only one is used.
func TakeSnapshot(
	ctx context.Context, r *flow.Run, conn *database.Conn, tables []*database.Table, connections int,
) (*database.Snapshot, error) {
	snapshot, err := conn.Snapshot(ctx, tables, connections)
	if err == nil && snapshot.Alone != "" {
		r.Notes.Addf("%s is read on one connection: %s", conn.Config(), snapshot.Alone)
	}
	return snapshot, err
}
