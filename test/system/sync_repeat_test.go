//go:build realsystem && linux

package system

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"lakefeed/test/rig"
)

// testPeriodic runs a sync as cron would, with no scheduled time, while one table keeps failing.
func (d *databaseJobs) testPeriodic() {
	good := syncTable{name: "cron_a", rows: 2, columns: []sourceColumn{column("n", "integer", "int32", "1")}}
	d.create(good, syncTable{name: "cron_b", rows: 1})
	// The second table lacks the column that where names.
	sync := func(args ...string) *rig.Process {
		return d.start(d.reader(`"tables": "cron_*", "where": "n > 0"`), lakeWriter("iceberg"),
			strict, append(args, "--json")...)
	}
	d.expectStates(sync(), 1, "copied", "failed")
	d.exec("UPDATE cron_a SET n = 2")
	second := sync()
	d.expectStates(second, 1, "copied", "failed")
	good.expect(d.t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", good), ""), d.sourceRows(good))

	remedy := regexp.MustCompile(`again with (--scheduled) (\S+)`).FindStringSubmatch(second.Log())
	if remedy == nil {
		d.t.Fatalf("no way to resume is named: %s", second)
	}
	d.exec("ALTER TABLE cron_b ADD n integer")
	d.expectStates(sync(remedy[1:]...), 0, "skipped", "copied")
}

func (d *databaseJobs) testRepeatedWindow() {
	// Each row has a twin, which is a row of its own.
	days := []string{"'2025-01-29 12:00:00'", "'2025-01-29 12:00:00'", "'2025-01-30 00:00:00'", "'2025-01-30 00:00:00'"}
	clock := map[string]string{rig.PostgreSQL: "timestamp", rig.MySQL: "DATETIME"}[d.Kind]
	log := syncTable{
		name: "win_log", rows: 4, key: "-", id: func(row int) int64 { return int64(row / 2) },
		columns: []sourceColumn{column("at", clock, "timestamp[us]", days...)},
	}
	d.create(log)
	const window = `"incremental": {"column": "at", "from": "${yyyy-mm-dd}", "to": "$[yyyy-mm-dd]"}`
	writers := map[string]string{
		"parquet": parquetWriter("disk", "windows/{table}/part", ""), "iceberg": lakeWriter("iceberg"),
	}
	if *full {
		writers[rig.Paimon] = lakeWriter(rig.Paimon)
		writers["hudi"] = lakeWriter("hudi")
	}
	load := func(day string) {
		for _, writer := range writers {
			reader := d.reader(`"tables": "win_*", ` + window)
			d.finish(d.start(reader, writer, strict, "--timezone", "GMT+8", "--scheduled", day), 0)
		}
	}
	load("2025-01-30")
	load("2025-01-31")
	d.exec(d.inserts(log, 0, 1) + "INSERT INTO win_log VALUES (7, 'late', '2025-01-29 23:59:59')")
	load("2025-01-30")
	load("2025-01-31")
	for format := range writers {
		if reader, isTable := tableReaders()[format]; isTable {
			log.expect(d.t, format, reader.Scan(d.lakeTable(format, log), ""), d.sourceRows(log))
		} else {
			log.expect(d.t, format, d.readFolder("windows/win_log"), d.sourceRows(log))
		}
	}

	// A job of one table, whose window is on text, overlaps the last one.
	toTable := step("iceberg", `"datasource": "bucket", "warehouse": "iceberg", "table": "shop.win_notes"`)
	for _, from := range []string{"row 1", "a"} {
		reader := d.reader(fmt.Sprintf(`"table": "win_log", "incremental": {"column": "note", "from": %q}`, from))
		d.finish(d.start(reader, toTable, strict), 0)
	}
	log.expect(d.t, "iceberg", env.PyIceberg.Scan(d.lakeTable("iceberg", syncTable{name: "win_notes"}), ""),
		d.sourceRows(log))
	d.finish(d.start(d.reader(`"table": "win_log", "column": ["id"], `+window), toTable, strict),
		1, "add it to the reader's column list")
}

func tableReaders() map[string]rig.Reader {
	return map[string]rig.Reader{"iceberg": env.PyIceberg, rig.Paimon: env.PyPaimon, "hudi": env.Hudi.Rust}
}

func (d *databaseJobs) testQuotedParameters() {
	d.exec("CREATE TABLE quoted (id integer, name varchar(40));" +
		"INSERT INTO quoted VALUES (1, 'O''Brien'), (2, 'other')")
	printed := func(parameters, value string) []string {
		writer := step("stream", fmt.Sprintf(`"path": %q, "fileName": "quoted.txt"`, d.dir))
		d.finish(d.start(d.reader(parameters), writer, strict, "-p", "v="+value, "-p", "all=1 = 1"), 0)
		return slices.Sorted(strings.Lines(d.get("quoted.txt")))
	}
	expect := func(parameters, value string, want ...string) {
		d.t.Helper()
		if got := printed(parameters, value); !slices.Equal(got, want) {
			d.t.Errorf("%s with %s gives %q, want %q", parameters, value, got, want)
		}
	}
	everywhere := func() {
		const where = `"table": "quoted", "column": ["id"], "where": "${all} AND name = '${v}'"`
		expect(where, "O'Brien", "1\n")
		for _, value := range []string{`x' OR 'a' = 'a`, `x\' OR 1 = 1 -- `, `C:\new\`} {
			expect(where, value)
			expect(`"querySql": "SELECT /* it's */ '<${v}>'"`, value, "<"+value+">\n")
			expect(`"table": "quoted", "column": ["'${v}' AS c"], "where": "id = 1"`, value, value+"\n")
		}
	}
	everywhere()
	const awkward = `a\'"b`
	if d.Kind == rig.PostgreSQL {
		expect(`"querySql": "SELECT E'${v}' || $q$ ${v} $q$"`, awkward, awkward+" "+awkward+" \n")
		return
	}
	expect(`"querySql": "SELECT \"${v}\""`, awkward, awkward+"\n")
	d.exec("SET GLOBAL sql_mode = CONCAT(@@global.sql_mode, ',NO_BACKSLASH_ESCAPES')")
	defer d.exec("SET GLOBAL sql_mode = DEFAULT")
	everywhere()
}
