package dbsync_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"lakefeed/batch"
	"lakefeed/batch/dbsync"
	"lakefeed/batch/flow"
	. "lakefeed/batch/internal/batchtest"
	"lakefeed/batch/schedule"
	"lakefeed/batch/script"
	dbstep "lakefeed/batch/steps/database"
	"lakefeed/batch/steps/files"
	"lakefeed/batch/steps/stream"
	"lakefeed/batch/steps/table"
	"lakefeed/configs"
	"lakefeed/connectors/database"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/paimon"
)

// What needs a database is tested in test/system.

func newDatabaseSite(t *testing.T) *Site {
	s := NewSite(t)
	s.Options.Datasources["db"] = configs.Datasource{Type: "mysql", Host: "127.0.0.1", Database: "shop",
		Username: "ann"}
	s.Options.OpenWarehouse["paimon"] = func(s store.Store, _ configs.Lake) lake.Warehouse {
		return paimon.NewWarehouse(s)
	}
	s.Options.OpenWarehouse["hudi"] = func(s store.Store, _ configs.Lake) lake.Warehouse {
		return hudi.NewWarehouse(s, hudi.Options{})
	}
	return s
}

func mysql(parameters string) string { return Step("mysql", `"datasource": "db", `+parameters) }

var allTables, tableFolders = mysql(`"tables": "*"`), Files(`"object": "out/{table}/part"`)

func TestBadDatabaseScripts(t *testing.T) {
	s := newDatabaseSite(t)
	for _, c := range [][3]string{
		{mysql(`"where": "a"`), Printer, "table: missing"},
		{mysql(`"table": "a", "password": "hunter2"`), Printer, "give either it, or jdbcUrl"},
		{mysql(`"querySql": "SELECT 1", "incremental": {"column": "a", "from": 1}`), Printer, "it needs a table"},
		{mysql(`"table": "a", "incremental": {"column": "a"}`), Printer, "from, to or both"},
		{Step("postgresql", `"datasource": "db", "table": "a"`), Printer, "needs one of type postgresql"},
		{Step("mysql", `"jdbcUrl": "jdbc:mysql://ann:hunter2@db/a", "table": "a"`), Printer, "no login before it"},
		{Step("oss", `"datasource": "db", "object": "a"`), Printer, "is of type mysql"},
		{mysql(`"tables": "*", "table": "a"`), tableFolders, "goes with no table"},
		{mysql(`"tables": "*", "column": ["a"]`), tableFolders, "all its columns"},
		{allTables, Printer, "a writer of objects or of lake tables"},
		{allTables, Files(`"object": "out/part"`), "a place of its own"},
		{allTables, Files(`"object": "out/{table}"`), "a folder of its own"},
		{allTables, Files(`"object": "{tabel}/{table}/part"`), "unknown placeholder"},
		{allTables, Step("iceberg", `"datasource": "files", "key": ["id"]`), "its own columns and key"},
	} {
		_, err := batch.Load("job.json", []byte(Job(c[0], c[1])), s.Options)
		if _, ok := errors.AsType[*script.Error](err); !ok || !strings.Contains(err.Error(), c[2]) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", c, err)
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
		loaded, _ := loadSync(s, mysql(`"tables": `+patterns), tableFolders)
		all := []*database.Table{{Schema: "a", Name: "order"}, {Schema: "a", Name: "Orders"},
			{Schema: "a", Name: "shop_log"}, {Schema: "b", Name: "order"}}
		if chosen, err := loaded.Filter(database.Config{Database: "shop"}, all); err == nil ||
			!strings.Contains(err.Error(), want) {
			s.Equal(chosen, want)
		}
	}
}

// syncOrders copies two generated rows as the table orders of a sync.
func parse(s *Site, reader, writer string) *script.Script {
	s.Helper()
	parsed, err := script.Parse("job.json", []byte(Job(reader, writer)), schedule.Parameters{}.Resolve)
	s.Must(err)
	return parsed
}

// loadSync is batch.Load, but gives the sync itself.
func loadSync(s *Site, reader, writer string) (*dbsync.Sync, *flow.Setup) {
	s.Helper()
	setup := &flow.Setup{
		Zone:          time.UTC,
		Scheduled:     s.Options.Scheduled,
		Datasources:   s.Options.Datasources,
		OpenStore:     s.Options.OpenStore,
		OpenWarehouse: s.Options.OpenWarehouse,
	}
	parsed := parse(s, reader, writer)
	newWriter := table.NewWriter
	if parsed.Writer.Type == "oss" {
		newWriter = files.NewWriter
	}
	steps := flow.Steps{Reader: dbstep.NewReader(setup, parsed.Reader), Writer: newWriter(setup, parsed.Writer)}
	loaded := dbsync.New(steps, parsed, dbsync.Options{HasScheduledTime: true, Restart: s.Options.Restart})
	s.Must(parsed.Finish())
	return loaded, setup
}

// syncOrders copies two generated rows as the table orders of a sync.
func syncOrders(s *Site, writer string) error {
	s.Helper()
	loaded, setup := loadSync(s, allTables, writer)
	generated := stream.NewReader(setup, parse(s, Step("stream", TwoRows), Printer).Reader)
	return loaded.CopyOrders(s.Ctx, setup, generated)
}

func TestRerunAfterAnUnknownOutcomeDoublesNothing(t *testing.T) {
	writers := []string{Files(`"object": "out/{table}/part", "writeMode": "append"`),
		Files(`"object": "out/{table}/all", "writeSingleObject": true, "writeMode": "nonConflict"`)}
	for _, format := range []string{"iceberg", "paimon", "hudi"} {
		writers = append(writers, Step(format, `"datasource": "files", "writeMode": "append"`))
	}
	for _, writer := range writers {
		// The first record is stored, but the rows are not; or the rows are, but the second record is not.
		for failing := 1; failing <= 2; failing++ {
			s, records := newDatabaseSite(t), 0
			s.Hook = func(op, key string, call func() error) error {
				if op != "Put" || !strings.Contains(key, flow.SyncFolder) {
					return call()
				}
				records++
				if records == 1 {
					s.Must(call())
				}
				if records == failing {
					return errors.New("the store broke")
				}
				return nil
			}
			if err := syncOrders(s, writer); err == nil {
				t.Fatalf("%s did not fail", writer)
			}
			s.Hook = nil
			err := syncOrders(s, writer)
			s.Must(err)
			if format := parse(s, allTables, writer).Writer.Type; format != "oss" {
				s.Equal([]any{writer, countRows(s, format)}, []any{writer, 2})
			} else {
				s.Equal(s.Only("out/orders"), "7,北京\n7,北京\n")
			}
		}
	}
}

// openOrders returns the table shop.orders, in the warehouse at the site's root.
func openOrders(s *Site, format string, config configs.Lake) lake.Table {
	s.Helper()
	home, err := s.Options.OpenStore(s.Ctx, s.Options.Datasources["files"])
	s.Must(err)
	return s.Options.OpenWarehouse[format](home, config).Table(lake.Name{Database: "shop", Table: "orders"})
}

func countRows(s *Site, format string) int {
	s.Helper()
	return countRowsOf(s, openOrders(s, format, configs.Lake{}))
}

func countRowsOf(s *Site, orders lake.Table) (count int) {
	s.Helper()
	state, err := orders.Load(s.Ctx)
	s.Must(err)
	for scanned, err := range orders.Scan(s.Ctx, state.Schema) {
		s.Must(err)
		count += scanned.Len
	}
	return count
}

func TestUnreadableProgressStopsTheSyncUntilRestart(t *testing.T) {
	s := newDatabaseSite(t)
	err := syncOrders(s, tableFolders)
	s.Must(err)
	for _, content := range []string{"{", `{"version": 2, "tables": {}}`} {
		s.Put(s.Keys("out/_lakefeed")[0], content)
		s.Options.Restart = false
		if err := syncOrders(s, tableFolders); err == nil || !strings.Contains(err.Error(), "--restart") {
			t.Errorf("%s gives %v", content, err)
		}
		s.Options.Restart = true
		err = syncOrders(s, tableFolders)
		s.Must(err)
	}
}
