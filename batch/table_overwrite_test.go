package batch

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// expectTableRows is expectTable with any number of snapshots.
func (s *site) expectTableRows(want ...string) {
	s.Helper()
	orders, _ := s.loadTable()
	slices.Sort(want)
	s.expectTable(len(orders.Describe().Snapshots), want...)
}

func overwriteBy(partitionBy, more string) string {
	return table(`"writeMode": "overwrite", "partitionBy": [` + partitionBy + `]` + more)
}

func TestOverwritingOneDayKeepsTheOthers(t *testing.T) {
	withValue := func(s *site, day, id string) string {
		s.put("in.csv", id+"\n")
		columns := `[{"index": 0, "name": "id"}, {"name": "dt", "value": "` + day + `"}]`
		return job(files(`"object": "in.csv", "column": `+columns), overwriteBy(`"dt"`, ""))
	}
	for name, c := range map[string]struct {
		first, second string
		script        func(s *site, day, id string) string
	}{
		"a value":                {"20250301", "20250302", withValue},
		"a value that is no day": {"east", "west", withValue},
		"a column of one day": {"2025-03-01", "2025-03-02", func(s *site, day, id string) string {
			return job(s.fromCSV("id,dt\n"+id+","+day+"\n"), overwriteBy(`"dt"`, ""))
		}},
		"a folder": {"east", "west", func(s *site, day, id string) string {
			s.put("in/dt="+day+"/part.csv", "id\n"+id+"\n")
			reader := files(`"object": "in/*=` + day + `/*", "skipHeader": true`)
			return job(reader, overwriteBy(`"dt"`, ""))
		}},
		"partition": {"east", "west", func(s *site, day, id string) string {
			return job(s.fromCSV("id\n"+id+"\n"), table(`"writeMode": "overwrite", "partition": "dt='`+day+`'"`))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			s.run(c.script(s, c.first, "a"))
			s.run(c.script(s, c.second, "b"))
			s.run(c.script(s, c.second, "c"))
			s.expectTableRows("{id:a,dt:"+c.first+"}", "{id:c,dt:"+c.second+"}")
		})
	}
}

func TestAnOverwriteOfSomeDaysMustSayWhatItReplaces(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("id,dt\na,20250301\nb,20250302\nc,20250303\n"), overwriteBy(`"dt"`, "")))
	in := s.fromCSV("id,dt\nd,20250302\ne,20250303\n")
	s.fails(job(in, overwriteBy(`"dt"`, "")), `no rows for 1 of its 3 partitions, such as dt="20250301"`)
	s.fails(job(s.fromCSV("id\nx\n"), overwriteBy(`"dt"`, "")), `"replace": "partitions"`)
	s.expectTableRows("{id:a,dt:20250301}", "{id:b,dt:20250302}", "{id:c,dt:20250303}")

	in = s.fromCSV("id,dt\nd,20250302\ne,20250303\n")
	s.run(job(in, overwriteBy(`"dt"`, `, "replace": "partitions"`)))
	s.expectTableRows("{id:a,dt:20250301}", "{id:d,dt:20250302}", "{id:e,dt:20250303}")
	s.run(job(in, overwriteBy(`"dt"`, `, "replace": "table"`)))
	s.expectTableRows("{id:d,dt:20250302}", "{id:e,dt:20250303}")
	// With rows for every partition there is nothing to ask.
	s.run(job(s.fromCSV("id,dt\nf,20250302\ng,20250303\n"), overwriteBy(`"dt"`, "")))
	s.expectTableRows("{id:f,dt:20250302}", "{id:g,dt:20250303}")
}

func TestAnOverwriteReplacesAllRegions(t *testing.T) {
	s := newSite(t)
	s.run(job(s.fromCSV("id,region\na,east\nb,west\nc,north\n"), overwriteBy(`"region"`, "")))
	s.run(job(s.fromCSV("id,region\nd,east\n"), overwriteBy(`"region"`, "")))
	s.equal(s.notes, "[2 of the table's 3 partitions were removed, since the job has no rows for them]")
	s.expectTableRows("{id:d,region:east}")
}

func TestADayInSeveralColumnsIsNotErased(t *testing.T) {
	s := newSite(t)
	writer := overwriteBy(`"year", "Month", "sale_day"`, "")
	s.run(job(s.fromCSV("id,year,Month,sale_day\na,2025,3,1\n"), writer))
	s.fails(job(s.fromCSV("id,year,Month,sale_day\nb,2025,3,2\n"), writer), `"replace": "partitions"`)
	s.fails(job(s.fromCSV("id,year,Month,sale_day\nb,2025,4,1\n"), writer), `"replace": "partitions"`)
	s.expectTableRows("{id:a,year:2025,Month:3,sale_day:1}")
}

func TestOverwritingADayOfSeveralRegions(t *testing.T) {
	s := newSite(t)
	load := func(day, text, more string) string {
		return job(s.fromCSV(text), overwriteBy(`"dt", "region"`, `, "partition": {"dt": "`+day+`"}`+more))
	}
	s.run(load("1", "id,region\n", ""))
	s.run(load("1", "id,region\na,east\nb,west\n", ""))
	s.run(load("2", "id,region\nc,east\nd,west\n", ""))
	s.run(load("2", "id,region\ne,east\n", `, "replace": "partitions"`))
	s.run(load("1", "id,region\nf,east\n", ""))
	s.expectTableRows("{id:f,region:east,dt:1}", "{id:e,region:east,dt:2}", "{id:d,region:west,dt:2}")

	s.fails(load("1", "id,region,dt\ng,east,1\nh,east,2\n", ""), "the job loads only the partition dt=1")
	s.run(load("3", "id,region\n", ""))
	s.fails(load("2", "id,region\n", ""), "gives no rows")
	s.run(load("2", "id,region\n", `, "allowEmpty": true`))
	s.expectTableRows("{id:f,region:east,dt:1}")
}

func TestOverwritingADayOfTimes(t *testing.T) {
	s := newSite(t)
	writer := overwriteBy(`"day(at)"`, `, "column": ["id", {"name": "at", "type": "timestamp"}]`)
	s.run(job(s.fromCSV("id,at\na,2025-03-01 10:00:00\nb,2025-03-02 10:00:00\n"), writer))
	s.run(job(s.fromCSV("id,at\nc,2025-03-02 11:00:00\nd,2025-03-02 12:00:00\n"), writer))
	s.expectTableRows("{id:a,at:2025-03-01T10:00:00.000000}", "{id:c,at:2025-03-02T11:00:00.000000}",
		"{id:d,at:2025-03-02T12:00:00.000000}")
}

func TestPartitionParametersAreChecked(t *testing.T) {
	s := newSite(t)
	in := s.fromCSV("id,n\n1,2\n")
	s.run(job(in, table(`"partitionBy": "n", "key": "id", "column": ["id", {"name": "n", "type": "int"}]`)))
	for parameters, want := range map[string]string{
		`"partition": "n="`:      "each column once with a value",
		`"partition": "n=1/m=2"`: "each column once with a value",
		`"partition": "n=1,N=2"`: "each column once with a value",
		`"partition": ""`:        "it is blank",
		`"partition": "id=1"`:    "the table is partitioned by [n]",
		`"partition": "n=x"`:     `partition: column "n"`,
		`"replace": "table"`:     `it needs "writeMode": "overwrite"`,
		`"key": []`:              "asks for none",

		`"writeMode": "overwrite", "replace": "table", "partition": "n=1"`: "leave one of the two out",
		`"writeMode": "overwrite", "streamedRows": "keep"`:                 "would remove those rows",
	} {
		s.fails(job(in, table(parameters)), want)
	}
}

func TestSelectedConstants(t *testing.T) {
	for _, c := range []struct {
		mysql           bool
		statement, want string
	}{
		{false, `SELECT "id", '20250301' AS dt FROM "t"`, "-c"},
		{false, `select *, 'a,''b' dt, 20250301 n from t`, "---cc"},
		{false, `SELECT 'x'::date AS dt, CAST('1' AS double precision), DATE 'x', t.* FROM t`, "ccc--"},
		{false, `SELECT to_char(now() - interval '1 day', 'YYYYMMDD') AS dt, current_date dt FROM t`, "cc"},
		{false, `SELECT date(created) AS dt, day AS dt, "date", day, extract(day from at) FROM t`, "-----"},
		{false, `SELECT created::date, 'x' || id AS dt, 1 + day FROM t`, "---"},
		{false, `WITH a AS (SELECT 1, 2) SELECT id /* , 3 */, E'\'' AS dt -- , 4` + "\nFROM a", "-c"},
		{true, "SELECT `id`, \"20250301\" AS `dt`, date_sub(curdate(), INTERVAL 1 DAY) FROM `t`", "-cc"},
		{true, "SELECT `id` 'alias', 'a\\', b' AS dt, _utf8mb4'x' FROM t", "-cc"},
		{false, `TABLE t`, "--"},
	} {
		var got strings.Builder
		for _, constant := range selectedConstants(c.statement, len(c.want), c.mysql) {
			fmt.Fprint(&got, map[bool]string{true: "c", false: "-"}[constant])
		}
		if got.String() != c.want {
			t.Errorf("%s: got %s, want %s", c.statement, &got, c.want)
		}
	}
}

func FuzzSelectedConstants(f *testing.F) {
	f.Add("SELECT *, 'a' AS dt, f(x) FROM t", uint8(4), false)
	f.Fuzz(func(t *testing.T, statement string, count uint8, mysql bool) {
		if got := selectedConstants(statement, int(count), mysql); len(got) != int(count) {
			t.Fatalf("got %d columns, want %d", len(got), count)
		}
	})
}
