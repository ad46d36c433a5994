package table_test

import (
	"slices"
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

// expectTableRows is expectTable with any number of snapshots.
func expectTableRows(s *Site, want ...string) {
	s.Helper()
	orders, _ := loadTable(s)
	slices.Sort(want)
	expectTable(s, len(orders.Describe().Snapshots), want...)
}

func overwriteBy(partitionBy, more string) string {
	return table(`"writeMode": "overwrite", "partitionBy": [` + partitionBy + `]` + more)
}

func TestOverwritingOneDayKeepsTheOthers(t *testing.T) {
	withValue := func(s *Site, day, id string) string {
		s.Put("in.csv", id+"\n")
		columns := `[{"index": 0, "name": "id"}, {"name": "dt", "value": "` + day + `"}]`
		return Job(Files(`"object": "in.csv", "column": `+columns), overwriteBy(`"dt"`, ""))
	}
	for name, c := range map[string]struct {
		first, second string
		script        func(s *Site, day, id string) string
	}{
		"a value":                {"20250301", "20250302", withValue},
		"a value that is no day": {"east", "west", withValue},
		"a column of one day": {"2025-03-01", "2025-03-02", func(s *Site, day, id string) string {
			return Job(fromCSV(s, "id,dt\n"+id+","+day+"\n"), overwriteBy(`"dt"`, ""))
		}},
		"a folder": {"east", "west", func(s *Site, day, id string) string {
			s.Put("in/dt="+day+"/part.csv", "id\n"+id+"\n")
			reader := Files(`"object": "in/*=` + day + `/*", "skipHeader": true`)
			return Job(reader, overwriteBy(`"dt"`, ""))
		}},
		"partition": {"east", "west", func(s *Site, day, id string) string {
			return Job(fromCSV(s, "id\n"+id+"\n"), table(`"writeMode": "overwrite", "partition": "dt='`+day+`'"`))
		}},
	} {
		t.Run(name, func(t *testing.T) {
			s := NewSite(t)
			s.Run(c.script(s, c.first, "a"))
			s.Run(c.script(s, c.second, "b"))
			s.Run(c.script(s, c.second, "c"))
			expectTableRows(s, "{id:a,dt:"+c.first+"}", "{id:c,dt:"+c.second+"}")
		})
	}
}

func TestAnOverwriteOfSomeDaysMustSayWhatItReplaces(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "id,dt\na,20250301\nb,20250302\nc,20250303\n"), overwriteBy(`"dt"`, "")))
	in := fromCSV(s, "id,dt\nd,20250302\ne,20250303\n")
	s.Fails(Job(in, overwriteBy(`"dt"`, "")), `no rows for 1 of its 3 partitions, such as dt="20250301"`)
	s.Fails(Job(fromCSV(s, "id\nx\n"), overwriteBy(`"dt"`, "")), `"replace": "partitions"`)
	expectTableRows(s, "{id:a,dt:20250301}", "{id:b,dt:20250302}", "{id:c,dt:20250303}")

	in = fromCSV(s, "id,dt\nd,20250302\ne,20250303\n")
	s.Run(Job(in, overwriteBy(`"dt"`, `, "replace": "partitions"`)))
	expectTableRows(s, "{id:a,dt:20250301}", "{id:d,dt:20250302}", "{id:e,dt:20250303}")
	s.Run(Job(in, overwriteBy(`"dt"`, `, "replace": "table"`)))
	expectTableRows(s, "{id:d,dt:20250302}", "{id:e,dt:20250303}")
	// With rows for every partition there is nothing to ask.
	s.Run(Job(fromCSV(s, "id,dt\nf,20250302\ng,20250303\n"), overwriteBy(`"dt"`, "")))
	expectTableRows(s, "{id:f,dt:20250302}", "{id:g,dt:20250303}")
}

func TestAnOverwriteReplacesAllRegions(t *testing.T) {
	s := NewSite(t)
	s.Run(Job(fromCSV(s, "id,region\na,east\nb,west\nc,north\n"), overwriteBy(`"region"`, "")))
	s.Run(Job(fromCSV(s, "id,region\nd,east\n"), overwriteBy(`"region"`, "")))
	s.Equal(s.Notes, "[2 of the table's 3 partitions were removed, since the job has no rows for them]")
	expectTableRows(s, "{id:d,region:east}")
}

func TestADayInSeveralColumnsIsNotErased(t *testing.T) {
	s := NewSite(t)
	writer := overwriteBy(`"year", "Month", "sale_day"`, "")
	s.Run(Job(fromCSV(s, "id,year,Month,sale_day\na,2025,3,1\n"), writer))
	s.Fails(Job(fromCSV(s, "id,year,Month,sale_day\nb,2025,3,2\n"), writer), `"replace": "partitions"`)
	s.Fails(Job(fromCSV(s, "id,year,Month,sale_day\nb,2025,4,1\n"), writer), `"replace": "partitions"`)
	expectTableRows(s, "{id:a,year:2025,Month:3,sale_day:1}")
}

func TestOverwritingADayOfSeveralRegions(t *testing.T) {
	s := NewSite(t)
	load := func(day, text, more string) string {
		return Job(fromCSV(s, text), overwriteBy(`"dt", "region"`, `, "partition": {"dt": "`+day+`"}`+more))
	}
	s.Run(load("1", "id,region\n", ""))
	s.Run(load("1", "id,region\na,east\nb,west\n", ""))
	s.Run(load("2", "id,region\nc,east\nd,west\n", ""))
	s.Run(load("2", "id,region\ne,east\n", `, "replace": "partitions"`))
	s.Run(load("1", "id,region\nf,east\n", ""))
	expectTableRows(s, "{id:f,region:east,dt:1}", "{id:e,region:east,dt:2}", "{id:d,region:west,dt:2}")

	s.Fails(load("1", "id,region,dt\ng,east,1\nh,east,2\n", ""), "the job loads only the partition dt=1")
	s.Run(load("3", "id,region\n", ""))
	s.Fails(load("2", "id,region\n", ""), "gives no rows")
	s.Run(load("2", "id,region\n", `, "allowEmpty": true`))
	expectTableRows(s, "{id:f,region:east,dt:1}")
}

func TestOverwritingADayOfTimes(t *testing.T) {
	s := NewSite(t)
	writer := overwriteBy(`"day(at)"`, `, "column": ["id", {"name": "at", "type": "timestamp"}]`)
	s.Run(Job(fromCSV(s, "id,at\na,2025-03-01 10:00:00\nb,2025-03-02 10:00:00\n"), writer))
	s.Run(Job(fromCSV(s, "id,at\nc,2025-03-02 11:00:00\nd,2025-03-02 12:00:00\n"), writer))
	expectTableRows(s, "{id:a,at:2025-03-01T10:00:00.000000}", "{id:c,at:2025-03-02T11:00:00.000000}",
		"{id:d,at:2025-03-02T12:00:00.000000}")
}

func TestPartitionParametersAreChecked(t *testing.T) {
	s := NewSite(t)
	in := fromCSV(s, "id,n\n1,2\n")
	s.Run(Job(in, table(`"partitionBy": "n", "key": "id", "column": ["id", {"name": "n", "type": "int"}]`)))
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
		s.Fails(Job(in, table(parameters)), want)
	}
}
