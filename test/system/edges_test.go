//go:build realsystem && linux

package system

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

// snapshotRows is how many rows of each table are there before Debezium starts.
const snapshotRows = 2

// Every table must equal its source after a backfill, after a stream, and after a stream on top of the backfill.
func TestEdgeValuesEqualTheSource(t *testing.T) {
	t.Parallel()
	for _, product := range []string{rig.PostgreSQL, rig.MySQL} {
		t.Run(product, func(t *testing.T) {
			if product == rig.MySQL {
				onlyInFullRun(t)
			}
			d := newDatabaseJobs(t, product, "edges_"+product)
			tables := edgeTables(d.Kind)
			d.captureEdges(tables)
			for _, format := range []string{"iceberg", rig.Paimon, "hudi"} {
				d.part(format, func(d *databaseJobs) { d.testEdges(format, tables) })
			}
			d.part("keys that Debezium merges", (*databaseJobs).testKeysOfTheReader)
			d.part("a time column", (*databaseJobs).testStoredTimeColumn)
			d.part("without schemas", (*databaseJobs).testSchemalessDecimals)
		})
	}
}

// execLax lets MySQL take zero dates.
func (d *databaseJobs) execLax(script string) {
	d.t.Helper()
	if d.Kind == rig.MySQL {
		script = "SET sql_mode = '';\n" + script
	}
	d.exec(script)
}

// captureEdges fills and changes the tables under Debezium, and stops that once Kafka has every change.
// A second connector sends the table prices without schemas.
func (d *databaseJobs) captureEdges(tables []edgeTable) {
	prices := edgeTable{"prices", "c0", []edgeColumn{
		edges("decimal(10,2)", "", "@", "12.34", "-26588.24", "0", "1000", "-99999999.99"),
	}}
	var before, during string
	for _, t := range append([]edgeTable{prices}, tables...) {
		before += t.create() + t.insert(0, snapshotRows)
		during += t.insert(snapshotRows, t.rowCount())
		during += fmt.Sprintf("UPDATE %[1]s SET note = 'updated'; DELETE FROM %[1]s WHERE id = 1;", t.name)
		if t.name != prices.name {
			during += t.insert(1, 2) // the delete must not have taken a row with a similar key
		}
		during += fmt.Sprintf("UPDATE %s SET note = '%s' WHERE id = 0;", t.name, lastNote)
	}
	d.execLax(before)
	debezium, err := d.StartConnectors(d.dir, env.Kafka,
		rig.Connector{Name: d.Name, Settings: []string{`table.include.list=.*\\.edge_.*`}},
		rig.Connector{Name: d.Name + "_bare", Settings: []string{
			`table.include.list=.*\\.prices`,
			"key.converter=org.apache.kafka.connect.json.JsonConverter", "key.converter.schemas.enable=false",
			"value.converter=org.apache.kafka.connect.json.JsonConverter", "value.converter.schemas.enable=false",
		}})
	check(d.t, err)
	defer debezium.Kill()
	d.execLax(during)

	client, err := env.Kafka.Client(kgo.ConsumeRegex(), kgo.ConsumeTopics("^"+d.Name),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second))
	check(d.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	for ended := 0; ended < len(tables)+1; {
		client.PollFetches(ctx).EachRecord(func(r *kgo.Record) { ended += bytes.Count(r.Value, []byte(lastNote)) })
		if ctx.Err() != nil {
			d.t.Fatalf("Debezium finished %d tables; %s", ended, debezium)
		}
	}
}

// edgePipeline mirrors a connector's topics with default settings, but for a Hudi version that hudi-rs reads.
func (d *databaseJobs) edgePipeline(connector, format string, warehouse *rig.Warehouse) *mirror {
	m := newDatabaseMirror(d.t, 1)
	delete(m.Kafka, "topics")
	m.Kafka["topicPattern"] = connector + `\..*`
	m.Lake["format"], m.Lake["warehouse"] = format, warehouse.URL
	if format == "hudi" {
		m.Lake["hudi"] = rig.Section{"version": 6}
	}
	return m
}

func (d *databaseJobs) testEdges(format string, tables []edgeTable) {
	backfilled := d.lakeTable(format, syncTable{}).Warehouse
	streamed := &rig.Warehouse{URL: backfilled.URL + "-streamed"}
	reader := tableReaders()[format]
	expect := func(name string, warehouse *rig.Warehouse) {
		d.part(name, func(d *databaseJobs) {
			for _, t := range tables {
				d.expectEdges(reader, t, rig.Table{Warehouse: warehouse, Name: d.Name + "." + t.name, Format: format})
			}
		})
	}
	d.finish(d.start(d.reader(`"tables": "edge_*"`), lakeWriter(format), strict, "--timezone", "Asia/Kathmandu"), 0)
	expect("backfill", backfilled)
	d.edgePipeline(d.Name, format, streamed).catchUp()
	expect("stream", streamed)

	// Where they merge two commits, pypaimon fails on years beyond 9999, and hudi-rs on lists of timestamps.
	if format != "iceberg" {
		if !*full {
			return
		}
		reader = map[string]rig.Reader{rig.Paimon: env.PaimonJava, "hudi": env.Hudi.Spark}[format]
	}
	d.edgePipeline(d.Name, format, backfilled).catchUp()
	expect("both", backfilled)
}

// Debezium sends these keys alike, so only a backfill can keep them apart.
func (d *databaseJobs) testKeysOfTheReader() {
	keys := []edgeColumn{
		edges("interval", "utf8", "@", "'1 mon'", "'30 days 10:30'"),
		edges("interval", "int64", postgresInterval, "'1 year'", "'1 day'"),
		edges("timetz", "utf8", "@", "'10:00+01'", "'09:00+00'"),
		edges("varbit", "utf8", "@", "B'01'", "B'1'"),
	}
	if d.Kind == rig.MySQL {
		keys = []edgeColumn{edges("DATE", "utf8", "@", "'0000-00-00'", "'2024-00-10'", "'1970-01-01'")}
	}
	var tables []edgeTable
	for i, key := range keys {
		t := edgeTable{fmt.Sprint("apart", i), "c0", []edgeColumn{key}}
		d.execLax(t.create() + t.insert(0, t.rowCount()))
		tables = append(tables, t)
	}
	d.finish(d.start(d.reader(`"tables": "apart*"`), lakeWriter("iceberg"), strict), 0)
	for _, t := range tables {
		d.expectEdges(env.PyIceberg, t, d.lakeTable("iceberg", syncTable{name: t.name}))
	}
}

// A table that has a time column takes the times within a day, and fails the job at any other.
func (d *databaseJobs) testStoredTimeColumn() {
	times := edges("time", "time64[us]", "@", "'08:00:00'", "'23:59:59'", "'24:00:00'")
	t := edgeTable{"shifts", "id", []edgeColumn{times}}
	load := func(writerKeys string) *rig.Process {
		keys := fmt.Sprintf(`"datasource": "bucket", "warehouse": "iceberg", "table": "%s.shifts"`, d.Name)
		return d.start(d.reader(`"table": "shifts"`), step("iceberg", keys+writerKeys), strict)
	}
	d.exec(t.create() + t.insert(0, 1))
	d.finish(load(`, "column": ["id", "note", {"name": "c0", "type": "time"}]`), 0)
	d.exec(t.insert(1, 2))
	d.finish(load(""), 0)
	d.expectEdges(env.PyIceberg, t, d.lakeTable("iceberg", syncTable{name: t.name}))
	d.exec(t.insert(2, 3))
	d.finish(load(""), 1, "24:00:00")
}

func (d *databaseJobs) testSchemalessDecimals() {
	warehouse := &rig.Warehouse{URL: d.lakeTable("bare", syncTable{}).Warehouse.URL}
	m := d.edgePipeline(d.Name+"_bare", "iceberg", warehouse)
	m.expectFailure(m.launch(nil, "stream", "--until-caught-up"), "column c0 seems to hold decimals", "columns.types")
	m.Columns = rig.Section{"types": rig.Section{"c0": "decimal(10,2)"}}
	m.catchUp()
	prices := edgeTable{"prices", "c0", []edgeColumn{edges("", "decimal(10, 2)", "@")}}
	d.expectEdges(env.PyIceberg, prices, rig.Table{Warehouse: warehouse, Name: d.Name + ".prices", Format: "iceberg"})
}

// expectEdges compares a lake table, as an outside reader gives it, with the source. Iceberg must have the very types.
func (d *databaseJobs) expectEdges(reader rig.Reader, t edgeTable, lake rig.Table) {
	d.t.Helper()
	want, err := d.Query(t.query())
	check(d.t, err)
	columns := map[string]sourceColumn{}
	for i, c := range t.columns {
		name := fmt.Sprint("c", i)
		columns[name] = sourceColumn{lakeType: c.lakeType}
		for _, row := range want {
			row[name] = columns[name].plainNumber(row[name])
		}
	}
	var got []textRow
	for batch, err := range reader.Scan(lake, "") {
		check(d.t, err)
		for _, field := range batch.Schema().Fields() {
			gotType := typeName(field.Type)
			wantType := columns[field.Name].lakeType
			if lake.Format == "iceberg" && wantType != "" && gotType != wantType {
				d.t.Errorf("%s.%s is of type %s, want %s", t.name, field.Name, gotType, wantType)
			}
		}
		for n := range int(batch.NumRows()) {
			row := textRow{}
			for i, values := range batch.Columns() {
				row[batch.ColumnName(i)] = countText(values, n)
			}
			got = append(got, row)
		}
	}
	d.t.Run(t.name, func(t *testing.T) { expectSameRows(t, got, want) })
}

// plainNumber formats a float as Go does.
func (c sourceColumn) plainNumber(text string) string {
	if strings.HasPrefix(c.lakeType, "float") {
		return c.plain(text)
	}
	return text
}

// countText is postgresText with dates and timestamps as the numbers that are stored.
func countText(values arrow.Array, i int) string {
	if values.IsNull(i) {
		return rig.PostgresNull
	}
	switch values := values.(type) {
	case *array.Date32:
		return fmt.Sprint(int32(values.Value(i)))
	case *array.Timestamp:
		return fmt.Sprint(int64(values.Value(i)))
	case array.ListLike:
		var elements []string
		for from, to := values.ValueOffsets(i); from < to; from++ {
			elements = append(elements, arrayElement(countText(values.ListValues(), int(from))))
		}
		return "{" + strings.Join(elements, ",") + "}"
	}
	return postgresText(values, i)
}

// createWithUnconvertible makes a table with the column length, whose value in row 2 no lake column of its type holds.
// It returns the table, and the value in the other rows.
func (d *databaseJobs) createWithUnconvertible(name string, rows int) (syncTable, string) {
	definition := "numeric(5,2)"
	lakeType := "decimal(5, 2)"
	fit := "8.00"
	unconvertible := "NaN"
	if d.Kind == rig.MySQL {
		definition = "date"
		lakeType = "date32"
		fit = "2024-01-10"
		unconvertible = "2024-00-10"
	}
	length := sourceColumn{"length", definition, lakeType, []string{"'" + fit + "'"}}
	t := syncTable{name: name, rows: rows, columns: []sourceColumn{length}}
	d.create(t)
	d.execLax(fmt.Sprintf("UPDATE %s SET length = '%s' WHERE id = 2", name, unconvertible))
	return t, fit
}
