//go:build realsystem && linux

package system

import (
	"bytes"
	"context"
	"maps"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"lakefeed/test/rig"
)

// keptFax is the value of a column that is dropped later, in a row that nothing changes.
const keptFax = "555-0100"

// migrations are the steps of the PostgreSQL test. Each runs amid other changes, and ends with a kill of the daemon.
var migrations = []func(*sourceDatabase){
	func(d *sourceDatabase) {
		d.alter("accounts", "ADD COLUMN joined date", "joined", column("joined", "date", "date32", "'2024-02-29'"))
		d.alter("visits", "ADD COLUMN seconds real", "seconds", column("seconds", "real", "float32", "0.5"))
	},
	func(d *sourceDatabase) {
		d.alter("accounts", "ALTER visits TYPE bigint",
			"visits", column("visits", "bigint", "int64", "random(0, 99999999999)"))
		d.create(&sourceTable{name: "coupons", key: "id", movesKeys: true, columns: []sourceColumn{
			column("code", "text", "utf8", "md5(random()::text)"),
		}})
	},
	func(d *sourceDatabase) { d.truncate("stock") },
	func(d *sourceDatabase) {
		d.alter("accounts", "ALTER balance TYPE numeric(20,2)", "balance",
			column("balance", "numeric(20,2)", "decimal(20, 2)", "random(0.01, 1e17)"))
		d.alter("accounts", "ALTER owner DROP NOT NULL",
			"owner", column("owner", "text", "utf8", "md5(random()::text)"))
	},
	func(d *sourceDatabase) { d.alter("accounts", "DROP COLUMN fax", "fax") },
	func(d *sourceDatabase) {
		d.add("ALTER TABLE coupons ALTER id TYPE bigint")
		d.table("coupons").lastID += 1 << 32
	},
}

func TestPostgresMirror(t *testing.T) {
	m := newDatabaseMirror(t, 1)
	delete(m.Kafka, "topics")
	m.Kafka["topicPattern"] = m.Name + `\.public\..*`
	m.table = m.tableOf("every_type")

	postgres, err := rig.StartPostgres(env.Dir, m.Name)
	check(t, err)
	t.Cleanup(func() { check(t, postgres.Stop()) })
	source := newSourceDatabase(*seed)
	source.add("INSERT INTO accounts (id, owner, fax) VALUES (-1, 'ada', '%s')", keptFax)
	source.change(150) // these rows arrive through Debezium's snapshot
	check(t, postgres.Exec(source.take()))
	debezium, err := rig.StartDebezium(env.Dir, postgres, env.Kafka)
	check(t, err)
	t.Cleanup(debezium.Kill)

	random := rand.New(rand.NewPCG(*seed, 4))
	for _, migrate := range migrations {
		before := snapshotOf(m.table)
		daemon := m.start()
		source.change(100)
		check(t, postgres.Exec(source.take()))
		m.awaitNewSnapshot(daemon, before)
		source.change(50)
		migrate(source)
		source.change(100)
		check(t, postgres.Exec(source.take()))
		// A table created just now has a new topic, which the running daemon must find.
		check(t, rig.Eventually(waitLimit, func() error {
			_, err := m.tableOf(source.tables[len(source.tables)-1].name).CurrentSnapshot()
			return err
		}, daemon, debezium))
		time.Sleep(time.Duration(random.Int64N(int64(1500 * time.Millisecond))))
		killRunning(t, daemon)
	}
	for _, table := range source.tables {
		source.insert(table, -2, lastNote)
	}
	check(t, postgres.Exec(source.take()))
	m.awaitCaptured(debezium, len(source.tables))
	debezium.Kill()

	m.catchUp()
	m.expectNoDeadLetters()
	for _, table := range source.tables {
		t.Run(table.name, func(t *testing.T) { expectMirrored(t, postgres, table, m.tableOf(table.name)) })
	}
}

// lastNote marks the last change of each table.
const lastNote = "the last row"

// awaitCaptured reads Debezium's topics up to each table's last change, and checks that they hold the hard cases.
func (m *mirror) awaitCaptured(debezium *rig.Process, tables int) {
	m.t.Helper()
	client, err := env.Kafka.Client(kgo.ConsumeRegex(), kgo.ConsumeTopics(m.Kafka["topicPattern"].(string)),
		kgo.MetadataMinAge(100*time.Millisecond), kgo.MetadataMaxAge(time.Second))
	check(m.t, err)
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), waitLimit)
	defer cancel()
	cases := []string{`"op":"r"`, `"op":"c"`, `"op":"u"`, `"op":"d"`, `"op":"t"`, `"note":"moved"`,
		`"body":"__debezium_unavailable_value"`, `"scan":"X19kZWJleml1bV91bmF2YWlsYWJsZV92YWx1ZQ=="`}
	counts := map[string]int{}
	for ended := 0; ended < tables; {
		fetches := client.PollFetches(ctx)
		if ctx.Err() != nil {
			m.t.Fatalf("Debezium finished %d of %d tables; %s", ended, tables, debezium)
		}
		fetches.EachRecord(func(record *kgo.Record) {
			ended += bytes.Count(record.Value, []byte(lastNote))
			for _, text := range cases {
				counts[text] += bytes.Count(record.Value, []byte(text))
			}
		})
	}
	m.t.Logf("seed %d: Debezium wrote %v", *seed, counts)
	for _, text := range cases {
		if counts[text] == 0 {
			m.t.Errorf("no record has %s, so that case is not tested", text)
		}
	}
}

func expectMirrored(t *testing.T, postgres *rig.Postgres, table *sourceTable, lake rig.Table) {
	want, err := postgres.Query("SELECT * FROM " + table.name)
	check(t, err)
	wantTypes := map[string]string{"id": "int32", "note": "utf8"}
	for _, c := range table.columns {
		wantTypes[c.name] = c.lakeType
		for _, row := range want {
			row[c.name] = c.normalize(row[c.name])
		}
	}
	got, types := scanAsText(t, lake)
	switch table.name {
	case "coupons":
		wantTypes["id"] = "int64"
	case "accounts":
		wantTypes["fax"] = "utf8"
		for _, row := range got {
			if row["id"] == "-1" && row["fax"] != keptFax {
				t.Errorf("the dropped column has %q, want %q as before", row["fax"], keptFax)
			}
			delete(row, "fax")
		}
	case "visits":
		wantTypes["_op"] = "utf8"
		for _, row := range want {
			row["_op"] = "insert"
		}
	}
	if !maps.Equal(types, wantTypes) {
		t.Errorf("the columns are\n%v, want\n%v", types, wantTypes)
	}
	t.Logf("%d rows at the source", len(want))
	expectSameRows(t, got, want)
}
