package batch

import (
	"errors"
	"io"
	"strings"
	"testing"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/connectors/database"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/paimon"
)

// What needs a database is tested in test/system.

func newDatabaseSite(t *testing.T) *site {
	s := newSite(t)
	s.options.Datasources["db"] = configs.Datasource{Type: "mysql", Host: "127.0.0.1", Database: "shop", Username: "ann"}
	s.options.OpenWarehouse["paimon"] = func(s store.Store, _ configs.Lake) lake.Warehouse { return paimon.NewWarehouse(s) }
	s.options.OpenWarehouse["hudi"] = func(s store.Store, _ configs.Lake) lake.Warehouse { return hudi.NewWarehouse(s, hudi.Options{}) }
	return s
}

func mysql(parameters string) string { return step("mysql", `"datasource": "db", `+parameters) }

var allTables, tableFolders = mysql(`"tables": "*"`), files(`"object": "out/{table}/part"`)

func TestBadDatabaseScripts(t *testing.T) {
	s := newDatabaseSite(t)
	for _, c := range [][3]string{
		{mysql(`"where": "a"`), printer, "table: missing"},
		{mysql(`"table": "a", "password": "hunter2"`), printer, "give either it, or jdbcUrl"},
		{mysql(`"querySql": "SELECT 1", "incremental": {"column": "a", "from": 1}`), printer, "it needs a table"},
		{mysql(`"table": "a", "incremental": {"column": "a"}`), printer, "from, to or both"},
		{step("postgresql", `"datasource": "db", "table": "a"`), printer, "needs one of type postgresql"},
		{step("mysql", `"jdbcUrl": "jdbc:mysql://ann:hunter2@db/a", "table": "a"`), printer, "no login before it"},
		{step("oss", `"datasource": "db", "object": "a"`), printer, "is of type mysql"},
		{mysql(`"tables": "*", "table": "a"`), tableFolders, "goes with no table"},
		{mysql(`"tables": "*", "column": ["a"]`), tableFolders, "all its columns"},
		{allTables, printer, "a writer of objects or of lake tables"},
		{allTables, files(`"object": "out/part"`), "a place of its own"},
		{allTables, files(`"object": "out/{table}"`), "a folder of its own"},
		{allTables, files(`"object": "{tabel}/{table}/part"`), "unknown placeholder"},
		{allTables, step("iceberg", `"datasource": "files", "key": ["id"]`), "its own columns and key"},
	} {
		_, err := Load("job.json", []byte(job(c[0], c[1])), s.options)
		if _, ok := errors.AsType[*script.Error](err); !ok || !strings.Contains(err.Error(), c[2]) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", c, err)
		}
	}
}

func TestTheDocsListEveryDatabaseParameter(t *testing.T) {
	s := newDatabaseSite(t)
	docs := s.manual()
	_, parsed, _ := load("job.json", []byte(job(mysql(`"connection": [{}], "tables": {"include": "*"}, "incremental": {"column": "a"}`), printer)), s.options)
	for _, name := range parsed.Known() {
		if !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("docs/databases.md lacks `%s`", name)
		}
	}
}

func TestPatternsChooseTables(t *testing.T) {
	s := newDatabaseSite(t)
	for patterns, want := range map[string]string{
		`"*"`:                        "[a.order a.Orders a.shop_log b.order]",
		`["ORDER?", "shop*"]`:        "[a.Orders a.shop_log]",
		`["b.*", "shop.a.order"]`:    "[a.order b.order]",
		`{"exclude": ["order"]}`:     "[a.Orders a.shop_log]",
		`["order", "ordres"]`:        `no table "ordres"`,
		`["x*"]`:                     "chooses 0",
		`{"rename": {"ORDER": "x"}}`: "no table of exactly that name",
	} {
		j, err := Load("job.json", []byte(job(mysql(`"tables": `+patterns), tableFolders)), s.options)
		s.must(err)
		all := []*database.Table{{Schema: "a", Name: "order"}, {Schema: "a", Name: "Orders"}, {Schema: "a", Name: "shop_log"}, {Schema: "b", Name: "order"}}
		if chosen, err := j.sync.filter(j.newRun(io.Discard), database.Config{Database: "shop"}, all); err == nil || !strings.Contains(err.Error(), want) {
			s.equal(chosen, want)
		}
	}
}

// syncOrders copies two generated rows as the table orders of a sync.
func (s *site) syncOrders(writer string) (syncTarget, error) {
	j, err := Load("job.json", []byte(job(allTables, writer)), s.options)
	s.must(err)
	generated, err := Load("job.json", []byte(job(step("stream", twoRows), printer)), s.options)
	s.must(err)
	target, err := j.sync.target.forTable(strings.NewReplacer("{database}", "shop", "{table}", "orders"), true)
	s.must(err)
	record, err := j.sync.loadRecord(s.ctx, j)
	if j.reader = generated.reader; err != nil {
		return nil, err
	}
	r, state := j.newRun(io.Discard), &TableSummary{Table: "orders", Destination: target.destination()}
	defer r.end()
	if table, isTable := target.(*tableWriter); isTable {
		table.announced, err = table.announce(s.ctx, r, []lake.Name{table.name}, false)
		s.must(err)
	}
	return target, (&syncRun{run: r, record: record}).copyTable(s.ctx, r, syncedTable{writer: target}, &rejects{}, &Summary{}, state)
}

func TestRerunAfterAnUnknownOutcomeDoublesNothing(t *testing.T) {
	writers := []string{files(`"object": "out/{table}/part", "writeMode": "append"`), files(`"object": "out/{table}/all", "writeSingleObject": true, "writeMode": "nonConflict"`)}
	for _, format := range []string{"iceberg", "paimon", "hudi"} {
		writers = append(writers, step(format, `"datasource": "files", "writeMode": "append"`))
	}
	for _, writer := range writers {
		// The first record is stored, but the rows are not; or the rows are, but the second record is not.
		for failing := 1; failing <= 2; failing++ {
			s, records := newDatabaseSite(t), 0
			s.hook = func(op, key string, call func() error) error {
				if op != "Put" || !strings.Contains(key, syncRecordFolder) {
					return call()
				}
				if records++; records == 1 {
					s.must(call())
				}
				if records == failing {
					return errors.New("the store broke")
				}
				return nil
			}
			if _, err := s.syncOrders(writer); err == nil {
				t.Fatalf("%s did not fail", writer)
			}
			s.hook = nil
			target, err := s.syncOrders(writer)
			s.must(err)
			if table, isTable := target.(*tableWriter); isTable {
				s.equal([]any{writer, s.countRows(table)}, []any{writer, 2})
			} else {
				s.equal(s.only("out/orders"), "7,北京\n7,北京\n")
			}
		}
	}
}

func (s *site) countRows(w *tableWriter) (count int) {
	home, err := s.options.OpenStore(s.ctx, w.warehouse)
	s.must(err)
	table := s.options.OpenWarehouse[w.format](home, configs.Lake{}).Table(w.name)
	state, err := table.Load(s.ctx)
	s.must(err)
	for batch, err := range table.Scan(s.ctx, state.Schema) {
		s.must(err)
		count += batch.Len
	}
	return count
}

func TestUnreadableProgressStopsTheSyncUntilRestart(t *testing.T) {
	s := newDatabaseSite(t)
	_, err := s.syncOrders(tableFolders)
	s.must(err)
	for _, content := range []string{"{", `{"version": 2, "tables": {}}`} {
		s.put(s.keys("out/_lakefeed")[0], content)
		s.options.Restart = false
		if _, err := s.syncOrders(tableFolders); err == nil || !strings.Contains(err.Error(), "--restart") {
			t.Errorf("%s gives %v", content, err)
		}
		s.options.Restart = true
		_, err = s.syncOrders(tableFolders)
		s.must(err)
	}
}
