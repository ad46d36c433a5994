//go:build realsystem && linux

package system

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"

	"lakefeed/test/rig"
)

var tableFormats = []string{"iceberg", rig.Paimon, "hudi"}

// lakeWriterWith is lakeWriter with more parameters.
func lakeWriterWith(format, parameters string) string {
	return strings.Replace(lakeWriter(format), `"warehouse"`, parameters+`, "warehouse"`, 1)
}

// expectDays has an outside reader return a table's rows, each as "dt id note".
func (d *databaseJobs) expectDays(format, table string, want ...string) {
	d.t.Helper()
	type dayRow struct {
		DT, Note string
		ID       int64
	}
	var got []string
	batches := tableReaders()[format].Scan(d.lakeTable(format, syncTable{name: table}), "")
	for _, row := range decode[dayRow](d.t, batches) {
		got = append(got, fmt.Sprintf("%s %d %s", row.DT, row.ID, row.Note))
	}
	slices.Sort(got)
	if !slices.Equal(got, want) {
		d.t.Errorf("%s in %s has %q, want %q", table, format, got, want)
	}
}

func TestDailyLoadsKeepEarlierDays(t *testing.T) {
	t.Parallel()
	d := newDatabaseJobs(t, rig.PostgreSQL, "shop")
	const literal = `"table": "orders", "column": ["*", "'${bizdate}' AS dt"]`
	const byDay = `"partitionBy": ["dt"], "writeMode": "overwrite"`
	loads := []struct{ table, reader, writer string }{
		{"appended", literal, `"table": "shop.appended", "partitionBy": ["dt"]`},
		{"replaced", literal, `"table": "shop.replaced", ` + byDay},
		{"keyless", literal, `"table": "shop.keyless", "key": [], ` + byDay},
		{"queried", `"querySql": "SELECT *, '${bizdate}' AS dt FROM orders"`, `"table": "shop.queried", ` + byDay},
		{"orders", `"tables": "orders"`, `"partition": "dt=${bizdate}"`},
	}
	for _, format := range tableFormats {
		for _, load := range loads {
			d.part(format+" "+load.table, func(d *databaseJobs) {
				if format != "iceberg" && load.table != "replaced" {
					onlyInFullRun(d.t)
				}
				loadDay := func(day, rows string) {
					d.exec("DROP TABLE IF EXISTS orders; CREATE TABLE orders (id bigint PRIMARY KEY, note text);" +
						"INSERT INTO orders VALUES " + rows)
					writer := lakeWriterWith(format, load.writer)
					d.expectExit(d.start(d.reader(load.reader), writer, strict, "-p", "bizdate="+day), 0)
				}
				loadDay("20250301", "(1, 'a'), (2, 'a')")
				loadDay("20250302", "(1, 'b'), (2, 'b')")
				loadDay("20250302", "(1, 'c')")
				want := []string{"20250301 1 a", "20250301 2 a", "20250302 1 c"}
				if load.table == "appended" {
					want = append(want, "20250302 2 b")
				}
				d.expectDays(format, load.table, want...)
			})
		}
	}

	d.part("a table whose key lacks the day", func(d *databaseJobs) {
		load := func(day, more string) *rig.Process {
			writer := lakeWriterWith("iceberg", `"table": "shop.moved", "partitionBy": ["dt"]`+more)
			return d.start(d.reader(literal), writer, strict, "-p", "bizdate="+day)
		}
		d.finish(load("20250301", `, "key": ["id"]`), 0)
		d.finish(load("20250302", ""), 1, `give "key": ["id"]`)
		d.expectDays("iceberg", "moved", "20250301 1 c")
		d.finish(load("20250302", `, "key": ["id"]`), 0)
		d.expectDays("iceberg", "moved", "20250302 1 c")
	})
}

// The sync is frozen after its snapshot, while a daemon starts, applies later changes and ends.
func TestTheStreamWinsOverASync(t *testing.T) {
	t.Parallel()
	for _, format := range tableFormats {
		t.Run(format, func(t *testing.T) {
			m := newDatabaseMirror(t, 1)
			d := newDatabaseJobs(t, rig.PostgreSQL, m.Name)
			// The first table's end shows that the snapshot is taken. Only the second is in the lake already.
			first := syncTable{name: "a_first", rows: 1}
			known := syncTable{name: "b_known", rows: 1200}
			fresh := syncTable{name: "c_fresh", rows: 100}
			d.create(first, known, fresh)
			m.Lake["format"] = format
			m.Lake["warehouse"] = d.lakeTable(format, first).Warehouse.URL
			if format == "hudi" {
				m.Lake["hudi"] = rig.Section{"version": 6}
			}
			m.Lake["key"] = []string{"id"}
			var events []string
			change := func(table syncTable, op string, from, to int) {
				for id := from; id <= to; id++ {
					row := fmt.Sprintf(`{"id":%d,"note":"changed"}`, id)
					before, after := "null", row
					if op == "d" {
						before, after = row, "null"
					}
					events = append(events, fmt.Sprintf(`{"before":%s,"after":%s,"source":{%s},"op":%q}`,
						before, after, sourceFields(m.Name, table.name), op))
				}
				statement := map[string]string{"u": "UPDATE %s SET note = 'changed'", "d": "DELETE FROM %s"}[op]
				d.exec(fmt.Sprintf(statement+" WHERE id BETWEEN %d AND %d", table.name, from, to))
			}
			stream := func() {
				m.send(events...)
				m.catchUp()
				events = nil
			}
			change(known, "u", 1, 10)
			stream()

			sync := d.start(d.reader(`"tables": "*"`), lakeWriter(format), strict+`, "speed": {"record": 600}`)
			check(t, rig.Eventually(waitLimit, func() error {
				progress, err := env.S3.List(d.prefix + "/" + format + "/_lakefeed/_sync/")
				if err == nil && len(progress) == 0 {
					err = errors.New("the sync has finished no table")
				}
				return err
			}, sync))
			check(t, sync.Signal(syscall.SIGSTOP))
			change(known, "u", 1, 1000)
			change(known, "d", 5, 5)
			change(known, "d", 1001, 1100)
			change(fresh, "d", 1, 10)
			change(fresh, "u", 11, 20)
			stream()
			check(t, sync.Signal(syscall.SIGCONT))
			d.expectExit(sync, 0)

			for _, table := range []syncTable{known, fresh} {
				batches := tableReaders()[format].Scan(d.lakeTable(format, table), "")
				table.expect(t, format, batches, d.sourceRows(table))
			}
			left, err := env.S3.List(d.prefix + "/" + format + "/_lakefeed/_backfills/")
			if err != nil || len(left) > 0 {
				t.Errorf("the sync left %v (%v)", left, err)
			}
		})
	}
}
