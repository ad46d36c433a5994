//go:build realsystem && linux

package system

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// liveTables returns a table of every edge value, and one that leaves out the arrays, as the fast path needs.
// Each has a column that PostgreSQL stores out of line.
func liveTables() []edgeTable {
	long := edges("text", "utf8", "@")
	for i := range 6 {
		long.values = append(long.values,
			fmt.Sprintf("(SELECT string_agg(md5(n || '-%d'), '') FROM generate_series(1, 400) n)", i))
	}
	all := append(postgresEdgeValues(), long)
	flat := slices.DeleteFunc(slices.Clone(all), func(c edgeColumn) bool {
		return strings.Contains(c.definition, "[]") || c.definition == "numeric"
	})
	return []edgeTable{{"live_all", "id", all}, {"live_flat", "id", flat}}
}

// multiply copies a table's first rows under new ids, from the given hundred on.
func (t edgeTable) multiply(fromHundred, hundreds int) string {
	columns := "note"
	for i := range t.columns {
		columns += fmt.Sprint(", c", i)
	}
	return fmt.Sprintf(`INSERT INTO %[1]s SELECT id + 100 * n, %[2]s
		FROM %[1]s, generate_series(%[3]d, %[4]d) n WHERE id BETWEEN 0 AND 99;`,
		t.name, columns, fromHundred, fromHundred+hundreds-1)
}

// Debezium takes no snapshot, so the older rows come only from a backfill.
// The backfill runs beside the daemon while those rows change.
func TestLiveDatabaseEqualsItsMirror(t *testing.T) {
	t.Parallel()
	d := newDatabaseJobs(t, rig.PostgreSQL, "live")
	tables := liveTables()
	for _, table := range tables {
		d.exec(table.create() + table.insert(0, table.rowCount()) + table.multiply(1, 30))
	}
	debezium := d.capture()

	// The updates leave the long value alone. Rows whose id ends in 00 never change.
	round := 0
	change := func() {
		round++
		for _, table := range tables {
			d.exec(table.multiply(100*round, 3) + fmt.Sprintf(`
				UPDATE %[1]s SET note = 'round %[2]d' WHERE id %% 100 <> 0 AND id / 100 %% 3 = %[2]d %% 3;
				UPDATE %[1]s SET id = -id WHERE id = 100 * %[2]d + 1;
				DELETE FROM %[1]s WHERE id IN (100 * %[2]d + 2, 10000 * %[2]d + 3)`, table.name, round))
		}
	}
	change()
	readers := tableReaders()
	if *full {
		readers[rig.Paimon], readers["hudi"] = env.PaimonJava, env.Hudi.Spark
	} else {
		// The readers without a JVM cannot merge all of these values.
		delete(readers, rig.Paimon)
		delete(readers, "hudi")
	}
	mirrors := map[string]*mirror{}
	daemons := map[string]*rig.Process{}
	var backfills []*rig.Process
	for format := range readers {
		m := d.edgePipeline(d.Name, format, d.lakeTable(format, syncTable{}).Warehouse)
		delete(m.Commit, "interval")
		mirrors[format] = m
		daemons[format] = m.start()
		backfills = append(backfills,
			d.start(d.reader(`"tables": "*"`), lakeWriter(format), strict+`, "speed": {"record": 30}`))
	}
	for slices.ContainsFunc(backfills, (*rig.Process).Running) && round < 20 {
		change()
		time.Sleep(time.Second)
	}
	for _, backfill := range backfills {
		d.expectExit(backfill, 0)
	}
	change()
	for _, table := range tables {
		d.exec(fmt.Sprintf("INSERT INTO %s (id, note) VALUES (99, 'last')", table.name))
	}

	for format, reader := range readers {
		m := mirrors[format]
		for _, table := range tables {
			check(t, rig.Eventually(waitLimit, func() error {
				if !strings.Contains(m.run("table", "cat", d.Name+"."+table.name, "--json", "-n", "100000"), `"last"`) {
					time.Sleep(time.Second)
					return fmt.Errorf("%s lacks its last row; %s", table.name, daemons[format])
				}
				return nil
			}, daemons[format], debezium))
		}
		m.terminate(daemons[format])
		m.run("verify", "--backfilled")
		if letters := m.run("dead-letters", "ls", "--json"); letters != "" {
			t.Errorf("%s has dead letters: %.500s", format, letters)
		}
		d.part(format, func(d *databaseJobs) {
			for _, table := range tables {
				d.expectEdges(reader, table, d.lakeTable(format, syncTable{name: table.name}))
			}
		})
	}
}
