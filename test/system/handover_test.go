//go:build realsystem && linux

package system

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/test/rig"
)

// This follows the steps in docs/databases.md, with changes before, during and after the backfill.
func TestBackfillHandsOverToTheDaemon(t *testing.T) {
	onlyInFullRun(t)
	for name, c := range map[string]struct {
		product string
		// beside starts the daemon with the backfill, and not after it.
		beside bool
	}{
		"postgresql": {rig.PostgreSQL, false}, "mysql": {rig.MySQL, false},
		"postgresql beside": {rig.PostgreSQL, true}, "mysql beside": {rig.MySQL, true},
	} {
		t.Run(name, func(t *testing.T) {
			m := newDatabaseMirror(t, 1)
			delete(m.Kafka, "topics")
			m.Kafka["topicPattern"] = m.Name + `\..*`
			m.Commit["interval"] = "2s"
			d := newDatabaseJobs(t, c.product, m.Name)
			tables := append(d.typeTables(), syncTable{name: "orders", rows: 200})
			d.create(tables...)
			m.Lake["warehouse"] = d.lakeTable("iceberg", tables[0]).Warehouse.URL
			m.table.Warehouse = d.lakeTable("iceberg", tables[0]).Warehouse

			debezium := d.capture()
			// Rows whose id is a multiple of 11 never change, so only the backfill has them.
			round := 0
			change := func() {
				round++
				for _, table := range tables {
					added := 10_000 * round
					d.exec(d.inserts(table, added, added+12) + fmt.Sprintf(`
						UPDATE %[1]s SET note = 'round %[2]d' WHERE id %% 11 <> 0 AND id %% 3 <> %[2]d %% 3;
						UPDATE %[1]s SET id = -id WHERE id = %[3]d + 1;
						DELETE FROM %[1]s WHERE id %% 11 <> 0 AND id IN (%[2]d, %[3]d + 2, %[3]d - 9997)`,
						table.name, round, added))
				}
			}
			change()
			change()
			backfill := d.start(d.reader(`"tables": "*"`), lakeWriter("iceberg"),
				strict+`, "speed": {"concurrent": 2, "record": 100}`)
			var daemon *rig.Process
			if c.beside {
				m.Commit["interval"] = "300ms"
				daemon = m.start()
			}
			for backfill.Running() && round < 12 {
				change()
				time.Sleep(200 * time.Millisecond)
			}
			d.expectExit(backfill, 0)
			change()

			if daemon == nil {
				daemon = m.start()
			}
			change()
			for _, table := range tables {
				d.exec(fmt.Sprintf("INSERT INTO %s (id, note) VALUES (0, 'last')", table.name))
				check(t, rig.Eventually(waitLimit, func() error {
					time.Sleep(time.Second) // each look is a scan
					if len(decode[struct{}](t, env.PyIceberg.Scan(d.lakeTable("iceberg", table), "id = 0"))) == 0 {
						return fmt.Errorf("%s lacks its last row; %s", table.name, daemon)
					}
					return nil
				}, daemon, debezium))
			}
			m.terminate(daemon)
			m.run("verify", "--backfilled")
			for _, table := range tables {
				table.expect(t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", table), ""), d.sourceRows(table))
			}
			if letters, err := env.S3.List(d.prefix + "/iceberg/dead_letters/"); err != nil || len(letters) > 0 {
				t.Errorf("there are dead letters: %v %v", err, decode[struct{ Reason string }](t,
					env.PyIceberg.Scan(rig.Table{Warehouse: m.table.Warehouse, Name: "dead_letters." + m.Name}, "")))
			}
		})
	}
}
