//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"lakefeed/test/rig"
)

const (
	strict   = `"errorLimit": {"record": 0}`
	parallel = strict + `, "speed": {"concurrent": 3}`
)

// databaseJobs runs jobs on a server of its own, which is the datasource "db".
type databaseJobs struct {
	*jobs
	*rig.Database
	pyarrow *rig.PyArrow
}

func newDatabaseJobs(t *testing.T, product, name string) *databaseJobs {
	authority := rig.NewAuthority()
	certificate, key := authority.Issue(time.Hour)
	clientCertificate, clientKey := authority.Issue(time.Hour)

	j := newJobs(t)
	server, err := rig.StartDatabase(product, j.dir, name, slices.Concat(certificate, key, authority.PEM))
	check(t, err)
	j.put("client.pem", string(clientCertificate))
	j.put("client.key", string(clientKey))
	d := &databaseJobs{j, server, rig.NewPyArrow(j.dir)}
	t.Cleanup(func() {
		d.pyarrow.Stop()
		check(t, server.Stop())
	})
	trusted := fmt.Sprintf("tls: {caFile: %q}", j.put("ca.pem", string(authority.PEM)))
	d.declare("db", d.Datasource(rig.DatabasePassword))
	d.declare("plain", d.Datasource(rig.DatabasePassword, "tls: false"))
	d.declare("verified", d.Datasource(rig.DatabasePassword, trusted))
	d.declare("untrusted", d.Datasource(rig.DatabasePassword, "tls: true"))
	d.declare("wrong", d.Datasource("hunter2"))
	return d
}

// part runs a subtest on the same server.
func (d *databaseJobs) part(name string, test func(*databaseJobs)) {
	d.t.Run(name, func(t *testing.T) { test(&databaseJobs{&jobs{t, d.dir, d.prefix}, d.Database, d.pyarrow}) })
}

func (d *databaseJobs) exec(script string) {
	d.t.Helper()
	check(d.t, d.Exec(script))
}

// capture starts Debezium, without a snapshot, until the test ends.
func (d *databaseJobs) capture() *rig.Process {
	d.t.Helper()
	debezium, err := d.Capture(d.dir, env.Kafka)
	check(d.t, err)
	d.t.Cleanup(debezium.Kill)
	return debezium
}

func (d *databaseJobs) reader(parameters string) string {
	return step(d.Kind, `"datasource": "db", `+parameters)
}

// finish runs a job to its exit status, and checks that its output has each text.
func (d *databaseJobs) finish(process *rig.Process, status int, texts ...string) {
	d.t.Helper()
	d.expectExit(process, status)
	for _, text := range texts {
		if !strings.Contains(process.Log(), text) {
			d.t.Errorf("want %q, but %s", text, process)
		}
	}
}

func (d *databaseJobs) lakeTable(format string, t syncTable) rig.Table {
	return rig.Table{
		Warehouse: &rig.Warehouse{URL: "s3://" + rig.S3Bucket + "/" + d.prefix + "/" + format},
		Name:      d.Name + "." + t.folder(),
		Format:    format,
	}
}

func lakeWriter(format string) string {
	parameters := fmt.Sprintf(`"datasource": "bucket", "warehouse": %q`, format)
	if format == "hudi" {
		parameters += `, "hudi": {"version": 6}` // hudi-rs reads no older version
	}
	return step(format, parameters)
}

func parquetWriter(datasource, object, more string) string {
	return step("s3", fmt.Sprintf(`"datasource": %q, "object": %q, "fileFormat": "parquet"%s`,
		datasource, object, more))
}

func (d *databaseJobs) readFolder(folder string) rig.Batches {
	return d.pyarrow.Read(filepath.Join(d.dir, folder), "parquet")
}

// download copies a folder of the bucket to the disk.
func (d *databaseJobs) download(folder, to string) {
	d.t.Helper()
	sizes, err := env.S3.List(d.prefix + "/" + folder + "/")
	check(d.t, err)
	check(d.t, os.MkdirAll(filepath.Join(d.dir, to), 0o700))
	for key := range sizes {
		content, err := env.S3.Get(key)
		check(d.t, err)
		d.put(filepath.Join(to, filepath.Base(key)), content)
	}
}

func TestDatabaseJobs(t *testing.T) {
	t.Parallel()
	for _, product := range []string{rig.PostgreSQL, rig.MariaDB, rig.MySQL} {
		t.Run(product, func(t *testing.T) {
			if product == rig.MySQL {
				onlyInFullRun(t)
			}
			d := newDatabaseJobs(t, product, "shop")
			d.part("twenty tables", (*databaseJobs).testTwentyTables)
			d.part("parameters", (*databaseJobs).testParameters)
			d.part("logins", (*databaseJobs).testLogins)
			d.part("client certificate", (*databaseJobs).testClientCertificate)
			d.part("shared session", (*databaseJobs).testSharedSession)
			d.part("bad input", (*databaseJobs).testBadInput)
			d.part("snapshot", (*databaseJobs).testSnapshot)
			d.part("incremental", (*databaseJobs).testIncremental)
			d.part("repeated window", (*databaseJobs).testRepeatedWindow)
			d.part("quoted parameters", (*databaseJobs).testQuotedParameters)
			d.part("periodic", (*databaseJobs).testPeriodic)
			d.part("rerun", (*databaseJobs).testRerun)
			d.part("kill", (*databaseJobs).testKill)
		})
	}
}

func (d *databaseJobs) testTwentyTables() {
	tables := d.twentyTables()
	d.create(tables...)
	d.exec("CREATE VIEW a_view AS SELECT id FROM sparse; CREATE TABLE tmp_1 (id integer)")
	var want [][]textRow
	for _, t := range tables {
		want = append(want, d.sourceRows(t))
	}
	copyAll := func(d *databaseJobs, writer string) {
		reader := d.reader(`"tables": {"exclude": ["tmp_*"]}`)
		process := d.start(reader, writer, parallel, "--timezone", "Asia/Kathmandu")
		d.finish(process, 0, `"../up" cannot name a folder`)
		copied := strings.Count(process.Log(), " copied ")
		if copied != 20 || strings.Contains(process.Log(), "on one connection") {
			d.t.Errorf("want 20 tables, on three connections, but %s", process)
		}
	}
	d.part("parquet", func(d *databaseJobs) {
		// The second run replaces the first's files.
		for range 2 {
			copyAll(d, parquetWriter("bucket", "parquet/{table}/part", `, "compress": "zstd"`))
		}
		for i, t := range tables {
			local := fmt.Sprint("download", i)
			d.download("parquet/"+t.folder(), local)
			t.expect(d.t, "parquet", d.readFolder(local), want[i])
		}
	})
	for _, format := range []string{"iceberg", rig.Paimon, "hudi"} {
		d.part(format, func(d *databaseJobs) {
			if format != "iceberg" {
				onlyInFullRun(d.t)
			}
			copyAll(d, lakeWriter(format))
			reader := tableReaders()[format]
			for i, t := range tables {
				t.expect(d.t, format, reader.Scan(d.lakeTable(format, t), ""), want[i])
			}
			// An upsert replaces each row only if the table has the source's key.
			d.finish(d.start(d.reader(`"tables": ["*_key"]`),
				strings.Replace(lakeWriter(format), `"warehouse"`, `"writeMode": "upsert", "warehouse"`, 1), strict), 0)
			for i, t := range tables {
				if strings.HasSuffix(t.name, "_key") {
					t.expect(d.t, format, reader.Scan(d.lakeTable(format, t), ""), want[i])
				}
			}
		})
	}
}

// expectLines runs a reader into CSV, and compares the lines in any order.
func (d *databaseJobs) expectLines(reader, setting string, want ...string) *rig.Process {
	d.t.Helper()
	writer := step("oss", `"datasource": "disk", "object": "out.csv", "fileFormat": "csv", "header": ["*"],
		 "writeSingleObject": true, "writeMode": "truncate"`)
	process := d.start(reader, writer, setting, "--timezone", "GMT+8")
	d.expectExit(process, 0)
	text, err := os.ReadFile(filepath.Join(d.dir, "out.csv"))
	check(d.t, err)
	got := strings.Split(strings.TrimSuffix(string(text), "\n"), "\n")
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		d.t.Errorf("%s\ngives %d lines %.40q, want %d %.40q",
			reader, len(got), got[:min(9, len(got))], len(want), want[:min(9, len(want))])
	}
	return process
}

func (d *databaseJobs) testParameters() {
	ranked := syncTable{
		name:    "Ranked",
		rows:    300,
		columns: []sourceColumn{column("order", "integer", "int32", "-70000", "0", "4", "90000")},
	}
	d.create(ranked, syncTable{name: "shard_0", rows: 1}, syncTable{name: "shard_1", rows: 2})
	expressions := d.reader(`"table": "ranked", "column": ["ID", "order", "id * 2 AS twice", "'x' AS mark"],
		"where": "id = 1 OR id = 5 -- two rows"`)
	d.expectLines(expressions, strict, "id,order,twice,mark", "1,-70000,2,x", "5,,10,x")
	join := d.reader(`"querySql": "SELECT a.id, b.note, count(*) AS n ` +
		`FROM shard_0 a JOIN shard_1 b ON b.id > a.id GROUP BY a.id, b.note;"`)
	d.expectLines(join, strict, "id,note,n", "1,row 2,1")
	shards := step(d.Kind, fmt.Sprintf(`"username": %q, "password": %q, "column": ["id"],
		"connection": [{"table": ["shard_0", "shard_1"], "jdbcUrl": ["jdbc:%s://%s/%s"]}]`,
		rig.DatabaseUser, rig.DatabasePassword, d.Kind, rig.Loopback(d.Port), d.Name))
	d.expectLines(shards, strict, "id", "1", "1", "2")

	all := []string{"id"}
	for id := range ranked.rows {
		all = append(all, fmt.Sprint(id+1))
	}
	d.expectLines(d.reader(`"table": "Ranked", "column": ["id"], "splitPk": "order", "where": "id < 100 OR id >= 100"`),
		parallel, all...)
	d.finish(d.expectLines(d.reader(`"table": "Ranked", "column": ["id"], "splitPk": "note"`), parallel, all...),
		0, "is not an integer")
	d.finish(d.start(d.reader(`"table": "shard_1"`), lakeWriter("iceberg"), strict, "--dry-run"), 2, "table: missing")
	d.finish(d.start(d.reader(`"table": "shard_1"`), parquetWriter("disk", "dry/part", ""), strict, "--dry-run"),
		0, "row 2")
	d.finish(d.start(d.reader(`"tables": "shard_?"`), parquetWriter("disk", "dry/{table}/part", ""),
		strict, "--dry-run"), 0, "shard_1 to dry/shard_1/part")
	d.expectNothingIn("dry")
}

func (d *databaseJobs) expectNothingIn(folder string) {
	d.t.Helper()
	if entries, _ := os.ReadDir(filepath.Join(d.dir, folder)); len(entries) > 0 {
		d.t.Errorf("%s holds %v", folder, entries)
	}
}

func (d *databaseJobs) testLogins() {
	query := "SELECT ssl::int AS encrypted FROM pg_stat_ssl WHERE pid = pg_backend_pid()"
	if d.Kind == rig.MySQL {
		query = "SELECT variable_value <> '' AS encrypted FROM information_schema.session_status WHERE " +
			"variable_name = 'Ssl_cipher'"
		if _, err := d.Query(query); err != nil { // only MariaDB has it there
			query = strings.Replace(query, "information_schema", "performance_schema", 1)
		}
	}
	for datasource, encrypted := range map[string]string{"db": "1", "verified": "1", "plain": "0"} {
		d.expectLines(step(d.Kind, fmt.Sprintf(`"datasource": %q, "querySql": %q`, datasource, query)),
			strict, "encrypted", encrypted)
	}
	for datasource, want := range map[string]string{"untrusted": "certificate", "wrong": "password"} {
		process := d.start(step(d.Kind, fmt.Sprintf(`"datasource": %q, "tables": "*"`, datasource)),
			parquetWriter("disk", "refused/{table}/part", ""), strict)
		d.finish(process, 1, want, rig.Loopback(d.Port))
		if strings.Contains(process.Log(), "hunter2") {
			d.t.Errorf("the password shows: %s", process)
		}
	}
	d.expectNothingIn("refused")
}

func (d *databaseJobs) testBadInput() {
	_, length := d.createWithUnconvertible("shifts", 3)
	process := d.expectLines(d.reader(`"table": "shifts"`), `"errorLimit": {"record": 1}`, "id,note,length",
		"1,row 1,"+length, "3,row 3,"+length)
	d.finish(process, 0, `column "length"`, "cast the column to text")

	d.exec(map[string]string{
		rig.PostgreSQL: "ALTER TABLE shifts OWNER TO reader; CREATE ROLE clerk LOGIN PASSWORD 'x'; " +
			"GRANT SELECT (id) ON shifts TO clerk",
		rig.MySQL: "GRANT ALL ON shop.shifts TO reader@'127.0.0.1'; CREATE USER clerk@'127.0.0.1' IDENTIFIED BY 'x';" +
			"GRANT SELECT (id) ON shop.shifts TO clerk@'127.0.0.1'",
	}[d.Kind])
	clerk := fmt.Sprintf(`"jdbcUrl": "jdbc:%s://%s/shop?user=clerk&password=x", "table": "shifts"`,
		d.Kind, rig.Loopback(d.Port))
	d.expectLines(step(d.Kind, clerk+`, "column": ["id"], "splitPk": "id"`), parallel, "id", "1", "2", "3")
	for reader, want := range map[string]string{
		d.reader(`"table": "shifts"`):                                                  "errorLimit allows 0",
		d.reader(`"table": "shift"`):                                                   `no table "shift"`,
		d.reader(`"table": "shifts", "column": ["lenght"]`):                            "lenght",
		d.reader(`"table": "shifts", "splitPk": "di"`):                                 `no column "di"`,
		d.reader(`"table": "shifts", "incremental": {"column": "id", "from": "1 OR"}`): "expected a number",
		d.reader(`"querySql": "DROP TABLE shifts"`):                                    "query 1",
		d.reader(`"querySql": "DELETE FROM shifts RETURNING id"`):                      "query 1",
		step(d.Kind, clerk):                                                            "denied",
	} {
		d.finish(d.start(reader, parquetWriter("disk", "bad/part", ""), strict), 1, want)
	}
	d.expectNothingIn("bad")
	d.expectLines(d.reader(`"querySql": "SELECT count(*) AS n FROM shifts"`), strict, "n", "3")
}

// Each transaction raises every row of two tables, so one moment shows one number.
func (d *databaseJobs) testSnapshot() {
	counted := []sourceColumn{column("n", "integer NOT NULL", "int32", "0")}
	spread := func(row int) int64 { return int64(row) * 1000 }
	d.create(syncTable{name: "ledger_a", rows: 40, columns: counted, id: spread},
		syncTable{name: "ledger_b", rows: 40, columns: counted, id: spread})
	if d.Kind == rig.MySQL {
		d.exec("SET GLOBAL TRANSACTION ISOLATION LEVEL READ COMMITTED") // in which a transaction has no one moment
	}
	const raise = "BEGIN; UPDATE ledger_a SET n = n + 1; UPDATE ledger_b SET n = n + 1; COMMIT;"
	process := d.start(d.reader(`"tables": "ledger_*"`), parquetWriter("disk", "ledger/{table}/part", ""),
		strict+`, "speed": {"concurrent": 3, "record": 100}`)
	for process.Running() {
		d.exec(raise)
	}
	d.expectExit(process, 0)
	seen := map[int]int{}
	for _, row := range decode[struct{ N int }](d.t, d.readFolder("ledger")) {
		seen[row.N]++
	}
	if counts := slices.Collect(maps.Values(seen)); !slices.Equal(counts, []int{80}) {
		d.t.Errorf("the rows count %v transactions, want all 80 alike", seen)
	}
}

func (d *databaseJobs) testIncremental() {
	instant, zone := "timestamptz", "+00"
	if d.Kind == rig.MySQL {
		instant, zone = "TIMESTAMP(6) NULL", ""
	}
	at := func(utc string) string { return "'" + utc + zone + "'" }
	// Midnight in Shanghai is 16:00 UTC.
	changed := syncTable{
		name: "inc_orders", rows: 4, columns: []sourceColumn{column("changed", instant, "timestamp[us, tz=UTC]",
			at("2025-01-30 15:59:59.999999"), at("2025-01-30 16:00:00"), at("2025-01-31 16:00:00"))},
	}
	lookup := syncTable{name: "inc_lookup", rows: 2}
	d.create(changed, lookup)
	const window = `"tables": "inc_*", "incremental": {"column": ["updated", "changed"], "to": "$[yyyy-mm-dd]"`
	sync := func(more, day string) *rig.Process {
		return d.start(d.reader(window+more+"}"), lakeWriter("iceberg"), strict, "--timezone", "Asia/Shanghai",
			"--scheduled", day)
	}
	expectIDs := func(want ...string) {
		d.t.Helper()
		rows := slices.DeleteFunc(d.sourceRows(changed), func(row textRow) bool {
			return !slices.Contains(want, row["id"])
		})
		changed.expect(d.t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", changed), ""), rows)
		lookup.expect(d.t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", lookup), ""), d.sourceRows(lookup))
	}
	d.finish(sync("", "2025-01-31"), 1, "inc_lookup has none of incremental's columns")
	d.finish(sync(`, "otherTables": "full"`, "2025-01-31"), 0)
	expectIDs("1", "4")
	d.exec("UPDATE inc_orders SET note = 'new', changed = " + at("2025-01-31 03:00:00") +
		" WHERE id = 1; DELETE FROM inc_lookup WHERE id = 1")
	d.finish(sync(`, "otherTables": "full", "from": "${yyyy-mm-dd}"`, "2025-02-01"), 0)
	expectIDs("1", "2", "4")
}

func (d *databaseJobs) expectStates(process *rig.Process, status int, want ...string) {
	d.t.Helper()
	d.expectExit(process, status)
	_, summary, _ := strings.Cut("\n"+process.Log(), "\n{")
	var got struct{ Tables []struct{ State string } }
	err := json.NewDecoder(strings.NewReader("{" + summary)).Decode(&got)
	if err != nil || fmt.Sprint(got.Tables) != "[{"+strings.Join(want, "} {")+"}]" {
		d.t.Errorf("want the tables %v, but %s", want, process)
	}
}

func (d *databaseJobs) testRerun() {
	first := syncTable{name: "re_a", rows: 2}
	last := syncTable{name: "re_c", rows: 2, key: "-"}
	faulty, _ := d.createWithUnconvertible("re_b", 2)
	d.create(first, last)
	sync := func(args ...string) *rig.Process {
		return d.start(d.reader(`"tables": "re_*"`), lakeWriter("iceberg"),
			parallel, append(args, "--json", "--scheduled", "2025-01-31")...)
	}
	expect := func(t syncTable, want []textRow) {
		d.t.Helper()
		t.expect(d.t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", t), ""), want)
	}
	d.expectStates(sync(), 1, "copied", "failed", "copied")
	d.expectStates(sync("--restart"), 1, "copied", "failed", "copied")
	before := d.sourceRows(first)
	d.exec("UPDATE re_b SET length = NULL; DELETE FROM re_a WHERE id = 1")
	d.expectStates(sync(), 0, "skipped", "copied", "skipped")
	expect(first, before)
	expect(faulty, d.sourceRows(faulty))
	d.expectStates(sync(), 0, "copied", "copied", "copied")
	expect(first, d.sourceRows(first))
	expect(last, d.sourceRows(last))
}

func (d *databaseJobs) testKill() {
	small := syncTable{name: "kill_a", rows: 1}
	large := syncTable{name: "kill_b", rows: 5000}
	d.create(small, large)
	reader := d.reader(`"tables": "kill_*"`)
	writer := parquetWriter("disk", "killed/{table}/part", `, "writeMode": "append"`)
	slow := d.start(reader, writer, `"speed": {"record": 10}`, "--scheduled", "2025-01-31")
	check(d.t, rig.Eventually(waitLimit, func() error {
		records, _ := filepath.Glob(filepath.Join(d.dir, "killed", "_lakefeed", "_sync", "*.json"))
		for _, path := range records {
			if text, _ := os.ReadFile(path); strings.Contains(string(text), large.name) {
				return nil
			}
		}
		return fmt.Errorf("%s is not begun", large.name)
	}, slow))
	killRunning(d.t, slow)
	d.expectStates(d.start(reader, writer, strict, "--json", "--scheduled", "2025-01-31"), 0, "skipped", "copied")
	for _, t := range []syncTable{small, large} {
		t.expect(d.t, "parquet", d.readFolder("killed/"+t.name), d.sourceRows(t))
	}
}
