package files_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

// putAs saves rows of an id and a name in a file format, and returns the reader's parameters for it.
func putAs(s *Site, format, key string, id int) string {
	s.Helper()
	switch format {
	case "csv", "text":
		s.Put(key, fmt.Sprintf("id,name\n%d,n%d\n", id, id))
		return fmt.Sprintf(`"fileFormat": %q, "skipHeader": true`, format)
	case "json", "jsonl":
		s.Put(key, fmt.Sprintf(`{"id": %d, "name": "n%d"}`+"\n", id, id))
	default:
		putColumnar(s, format, key, `{"name": "id", "type": "long"}, "name"`, fmt.Sprintf("%d|n%d", id, id))
	}
	return fmt.Sprintf(`"fileFormat": %q`, format)
}

func TestASparkFolderInEveryFormat(t *testing.T) {
	for _, format := range FileFormats {
		t.Run(format, func(t *testing.T) {
			s := NewSite(t)
			as := putAs(s, format, "t/dt=2025-01-30/at=08%3A00 %2Fx%/part-0", 1)
			putAs(s, format, "t/dt=2025-01-31/at=__HIVE_DEFAULT_PARTITION__/part-0", 2)
			putAs(s, format, "t/dt=__HIVE_DEFAULT_PARTITION__/part-0", 3)
			for _, key := range []string{"_temporary/0/dt=2025-01-30/part-0", ".hive-staging/part-0", "a._COPYING_"} {
				putAs(s, format, "t/"+key, 9)
			}
			s.Put("t/_SUCCESS", "")
			s.Put("t/dt=2025-01-31/_committed_123", `{"added": ["part-0"], "removed": []}`)
			s.Put("t/dt=2025-01-31/.part-0.crc", "crc\x00\xff\xfe")

			for _, object := range []string{`"t"`, `"t/*"`, `"t/dt=*/"`, `"*part-?"`} {
				s.Prints(Files(as+`, "object": `+object),
					"1|n1|2025-01-30|08:00 /x%", "2|n2|2025-01-31|null", "3|n3|null|null")
			}
			s.Prints(Files(as+`, "object": "t/dt=2025-01-30"`), "1|n1|08:00 /x%")
			s.Prints(Files(as+`, "object": ["t/dt=2025-01-30", "t/dt=2025-01-31"]`),
				"1|n1|2025-01-30|08:00 /x%", "2|n2|2025-01-31|null")
			s.Prints(Files(as+`, "object": "t/_temporary/*"`), "9|n9|2025-01-30")
		})
	}
}

func TestFolderColumnsByName(t *testing.T) {
	for _, format := range FileFormats {
		t.Run(format, func(t *testing.T) {
			s := NewSite(t)
			as := putAs(s, format, "t/dt=30.01.2025/name=other/_hour=07/part-0", 1)
			in := as + `, "object": "t/dt=30.01.2025", "column": `
			s.Prints(Files(in+`[{"name": "DT", "type": "date", "format": "dd.MM.yyyy"}, {"name": "id", "type": "long"},
				{"name": "_hour", "type": "long"}, {"name": "name"}]`), "2025-01-30 00:00:00|1|7|n1")
			s.Prints(Files(in+`[{"name": "_hour"}]`), "07")
			s.Fails(Job(Files(in+`[{"name": "id"}, {"name": "dt", "type": "long"}]`), Printer),
				`the folder of column "dt"`)
		})
	}
}

func TestAFolderColumnByNameNeedsNoHeader(t *testing.T) {
	s := NewSite(t)
	s.Put("t/dt=0/part-0.gz", gzipped(""))
	s.Put("t/dt=1/part-0", "1,a\n2,b\n")
	s.Prints(Files(`"object": "t", "column": [{"index": 0}, {"name": "dt", "type": "long"}]`), "1|1", "2|1")
}

func TestAFolderFillsOnlyTheNullsOfTheFilesColumn(t *testing.T) {
	s := NewSite(t)
	putColumnar(s, "parquet", "t/dt=1/a", `"id", {"name": "dt", "type": "long"}`, "a|100", "b|")
	putColumnar(s, "parquet", "t/dt=2/a", `"id"`, "c")
	const in = `"object": "t", "fileFormat": "parquet"`
	s.Prints(Files(in), "a|100", "b|1", "c|2")
	s.Prints(Files(in+`, "column": [{"name": "dt", "type": "long"}]`), "100", "1", "2")
}

func TestOurOwnOutputBelowAFolderIsNotHidden(t *testing.T) {
	s := NewSite(t)
	s.Put("out/__0123456789abcdef0123456789abcdef_1.csv", "1\n")
	s.Put("out/__01234567_89ab_cdef_0123_456789abcdef", "2\n")
	s.Put("out/__magic/x", "3\n")
	s.Prints(Files(`"object": "out"`), "1", "2")
}

func TestTheFilesOfATableAreRefused(t *testing.T) {
	for marker, kind := range map[string]string{
		"_delta_log/00000000000000000000.json": "a Delta table",
		".hoodie/hoodie.properties":            "a Hudi table",
		"schema/schema-0":                      "a Paimon table",
		"metadata/v3.metadata.json":            "an Iceberg table",
		"metadata/00001-6f1c3a52-0d1e-4b8f-9c55-0a1b2c3d4e5f.metadata.json": "an Iceberg table",
		"_spark_metadata/0": "the output of a Spark stream",
	} {
		s := NewSite(t)
		s.Put("lake/t/"+marker, "{}")
		putAs(s, "parquet", "lake/t/data/a.parquet", 1)
		as := putAs(s, "parquet", "lake/t2/a.parquet", 2)
		for _, object := range []string{"lake/t", "lake/t/data", "lake/t/data/*.parquet", "lake/t/da*", "*.parquet"} {
			s.Fails(Job(Files(as+`, "object": "`+object+`"`), Printer), "/lake/t/ is "+kind)
		}
		s.Prints(Files(as+`, "object": "lake/t/*.parquet", "rawTableFiles": true`), "1|n1")
		s.Prints(Files(as+`, "object": "lake/t/data/a.parquet"`), "1|n1")
		s.Prints(Files(as+`, "object": "lake/*2/*"`), "2|n2")
	}
}

func TestOurOwnIcebergTableIsRefusedAsFiles(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", "id\n1\n")
	load := Job(Files(`"object": "in.csv", "skipHeader": true`),
		Step("iceberg", fmt.Sprintf(`"warehouse": %q, "table": "db.t", "writeMode": "overwrite"`, s.Root+"/lake")))
	s.Run(load)
	s.Run(load)
	s.Fails(Job(Files(`"object": "lake/*.parquet", "fileFormat": "parquet"`), Printer), "is an Iceberg table")
}

func TestATransactionalHiveTableIsRefused(t *testing.T) {
	s := NewSite(t)
	s.Put("t/dt=1/delta_0000001_0000001_0000/000000_0", "1\n")
	s.Fails(Job(Files(`"object": "t"`), Printer), "is a transactional Hive table")

	putColumnar(s, "orc", "events",
		`"operation", "originalTransaction", "bucket", "rowId", "currentTransaction", "row"`, "2|1|0|0|2|x")
	const events = `"object": "events", "fileFormat": "orc"`
	s.Fails(Job(Files(events), Printer), "transactional Hive table")
	s.Prints(Files(events+`, "rawTableFiles": true`), "2|1|0|0|2|x")
}

func TestAJobNeedsNoRightToListAboveItsFolder(t *testing.T) {
	s := NewSite(t)
	s.Put("team/in/a", "1\n")
	s.Hook = func(op, key string, call func() error) error {
		if !strings.HasPrefix(key, "team/in") {
			return errors.New("access denied")
		}
		return call()
	}
	s.Prints(Files(`"object": "team/in"`), "1")
}
