package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/database"
)

// maxConnections to one database is about as many splits as readMemory holds.
const maxConnections = 8

var databaseSteps = []string{database.MySQL, database.PostgreSQL}

// databaseReader is a mysql or postgresql reader step.
type databaseReader struct {
	inputs []databaseInput
	// selection holds what all tables share. Its Window has no column.
	selection database.Selection
	// where and columns are the same SQL, with its parameters told apart.
	where   userSQL
	columns []userSQL
	// windowColumns are the names of which a table's first is its Window's.
	windowColumns []string
	// wholeWithout reads all of a table that has none of them.
	wholeWithout bool
}

// databaseInput is one database, and what to read in it.
type databaseInput struct {
	// addresses are tried in turn.
	addresses []databaseAddress
	tables    []string
	queries   []userSQL
}

type databaseAddress struct {
	database.Config
	// tls is nil for none. Its files are read on connecting, because loading a job does no I/O.
	tls *configs.TLS
}

func (j *Job) newDatabaseReader(step script.Step) reader {
	p := step.Parameter
	p.Unused("envType", "fetchSize", "encoding", "mandatoryEncoding", "splitFactor", "useSpecialSecret", "tableComment", "guid", "socketTimeout")
	if j.options.Shard.Partial() {
		step.At.Fail("shards cannot share a snapshot of a database: leave --shard out, and use splitPk or several jobs")
	}
	j.fromDatabase = true
	d := &databaseReader{selection: database.Selection{Where: strings.TrimSpace(p.Get("where").Text()), SplitBy: strings.TrimSpace(p.Get("splitPk").Text())}}
	if list := p.Get("column"); !isAll(list) {
		d.selection.Columns, d.columns = list.Texts(), readSQLList(list)
	}
	d.where = readSQL(p.Get("where"))
	d.readIncremental(j, p.Get("incremental"))

	entries, whole := p.Get("connection").Items(), p.Get("tables")
	if len(entries) == 0 {
		entries = []script.Value{p}
	}
	readsTables := !whole.Blank()
	for _, entry := range entries {
		// What an entry of connection leaves out, it takes from the step.
		get := func(name string) script.Value {
			if own, shared := entry.Get(name), p.Get(name); own.Blank() && !shared.Blank() {
				return shared
			}
			return entry.Get(name)
		}
		table, query := get("table"), get("querySql")
		input := databaseInput{
			addresses: j.readAddresses(step, get), tables: table.Texts(), queries: readSQLList(query),
		}
		switch {
		case !whole.Blank() && (!table.Blank() || !query.Blank() || len(entries) > 1):
			whole.Fail("it chooses among the tables of one database, so it goes with no table, no querySql and no second connection")
		case !query.Blank():
			input.tables = nil
			entry.Unused("table")
			p.Unused("table")
		case whole.Blank():
			table.Required("a table's name, or else querySql, or tables for a whole database")
			readsTables = true
		}
		d.inputs = append(d.inputs, input)
	}
	if !readsTables {
		p.Unused("column", "where", "splitPk")
		if window := p.Get("incremental"); !window.Blank() {
			window.Fail("it needs a table; with querySql, write the condition into the query")
		}
	}
	if !whole.Blank() {
		j.sync = newDatabaseSync(d, p)
	}
	return d
}

func (d *databaseReader) readIncremental(j *Job, v script.Value) {
	column, from, to := v.Get("column"), v.Get("from"), v.Get("to")
	d.wholeWithout = v.Get("otherTables").Choice("fail", "fail", "full") == "full"
	if v.Blank() {
		return
	}
	if to.Blank() {
		from.Required(`from, to or both, as in "from": "${yyyy-mm-dd}", "to": "$[yyyy-mm-dd]"`)
	}
	d.windowColumns = column.Required("the column that tells when a row changed").Texts()
	d.selection.Window = database.Window{
		From: strings.TrimSpace(from.Text()), To: strings.TrimSpace(to.Text()), Zone: j.scheduled.Location(),
	}
}

func (j *Job) readAddresses(step script.Step, get func(name string) script.Value) (addresses []databaseAddress) {
	name, urls, username, password := get("datasource"), get("jdbcUrl"), get("username"), get("password")
	if !name.Blank() || urls.Blank() {
		for _, v := range []script.Value{urls, username, password} {
			if !v.Blank() && !name.Blank() {
				v.Fail("the datasource has the address and the login: give either it, or jdbcUrl, username and password")
			}
		}
		d := j.namedDatasource(name, step.Type)
		a := databaseAddress{tls: d.TLS, Config: database.Config{
			Kind: step.Type, Host: d.Host, Port: d.Port, Database: d.Database,
			Username: d.Username, Password: string(d.Password), Now: j.scheduled,
		}}
		if d.TLS == nil && !d.NoTLS {
			a.tls = &configs.TLS{InsecureSkipVerify: true}
			a.OptionalTLS, a.VerifyIfPublic = true, true
		}
		return []databaseAddress{a}
	}
	for _, item := range urls.Items() {
		a, err := database.ParseJDBC(step.Type, item.Text())
		if err != nil {
			item.Fail("%v", err)
		} else if a.Username == "" {
			username.Required("the database's user")
		}
		if a.Ignored {
			j.notef("the options in the jdbcUrl of %s have no effect, other than those for the login, the schema and TLS", a.Config)
		}
		a.Username, a.Password = cmp.Or(username.Text(), a.Username), cmp.Or(password.Text(), a.Password)
		a.Now = j.scheduled
		address := databaseAddress{Config: a.Config}
		if a.TLS != nil {
			address.tls = &configs.TLS{
				CAFile: a.CAFile, CertFile: a.CertFile, KeyFile: a.KeyFile,
				InsecureSkipVerify: a.TLS.InsecureSkipVerify,
			}
		}
		addresses = append(addresses, address)
	}
	return addresses
}

func (in databaseInput) connect(ctx context.Context) (*database.Conn, error) {
	var failures []error
	for _, a := range in.addresses {
		var err error
		if a.TLS, err = a.tls.Load(); err != nil {
			return nil, fmt.Errorf("TLS for %s: %w", a.Config, err)
		}
		conn, err := database.Connect(ctx, a.Config)
		if err == nil {
			return conn, nil
		}
		failures = append(failures, err)
	}
	return nil, errors.Join(failures...)
}

// selectionOf fits the step to an inspected table.
func (d *databaseReader) selectionOf(t *database.Table, dialect database.Dialect) (database.Selection, error) {
	var err error
	wanted := d.selection
	wanted.Table = t
	if wanted.Where, err = d.where.spell(dialect); err != nil {
		return wanted, err
	}
	if wanted.Columns, err = spellSQLList(d.columns, dialect); err != nil {
		return wanted, err
	}
	for _, name := range d.windowColumns {
		if _, found := t.Column(name); found {
			wanted.Window.Column = name
			return wanted, nil
		}
	}
	if len(d.windowColumns) > 0 && !d.wholeWithout {
		return wanted, fmt.Errorf(`%s has none of incremental's columns (%s): add one of its own to the list, leave the table out, or set "otherTables": "full"`,
			t, strings.Join(d.windowColumns, ", "))
	}
	return wanted, nil
}

func (d *databaseReader) open(ctx context.Context, r *run) (source, error) {
	if r.syncing != nil {
		return r.syncing, nil
	}
	from, connections := &databaseSource{run: r}, 1
	// A dry run reads ten rows, which is no reason to lock a table.
	if d.selection.SplitBy != "" && !r.previewing {
		connections = min(r.settings.threads(), maxConnections)
	}
	for _, input := range d.inputs {
		if err := d.openInput(ctx, from, input, connections); err != nil {
			return nil, err
		}
	}
	return from, nil
}

func (d *databaseReader) openInput(ctx context.Context, from *databaseSource, input databaseInput, connections int) error {
	conn, err := input.connect(ctx)
	if err != nil {
		return err
	}
	from.run.atEnd(conn.Close)
	dialect, err := conn.Dialect(ctx)
	if err != nil {
		return err
	}
	queries, err := spellSQLList(input.queries, dialect)
	if err != nil {
		return err
	}
	var tables []*database.Table
	var selections []database.Selection
	for _, query := range queries {
		selections, connections = append(selections, database.Selection{Query: query}), 1
	}
	if len(input.tables) > 0 {
		if tables, err = conn.Find(ctx, input.tables); err != nil {
			return err
		}
	}
	for _, t := range tables {
		wanted, err := d.selectionOf(t, dialect)
		if err != nil {
			return err
		}
		selections = append(selections, wanted)
	}
	snapshot, err := from.run.takeSnapshot(ctx, conn, tables, connections)
	if err != nil {
		return err
	}
	from.run.atEnd(snapshot.Close)
	for _, wanted := range selections {
		if err := from.add(ctx, conn.Config(), snapshot, wanted); err != nil {
			return err
		}
	}
	return nil
}

func (r *run) takeSnapshot(ctx context.Context, conn *database.Conn, tables []*database.Table, connections int) (*database.Snapshot, error) {
	snapshot, err := conn.Snapshot(ctx, tables, connections)
	if err == nil && snapshot.Alone != "" {
		r.notes = append(r.notes, fmt.Sprintf("%s is read on one connection: %s", conn.Config(), snapshot.Alone))
	}
	return snapshot, err
}
