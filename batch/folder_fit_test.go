package batch

import (
	"fmt"
	"strings"
	"testing"
)

func TestAWriterThatListsTheFilesColumnsLeavesFoldersOut(t *testing.T) {
	for _, list := range []string{`"header": ["id", "n"]`, `"column": ["id", "n"]`} {
		s := newSite(t)
		s.put("in/dt=1/a", "1,a\n")
		s.run(job(files(`"object": "in"`), files(`"object": "out/p", `+list)))
		s.equal(strings.TrimPrefix(s.only("out"), "id,n\n"), "1,a\n")
	}
	for _, format := range []string{"parquet", "orc"} {
		s := newSite(t)
		s.put("in/dt=1/a", "1,a\n")
		out := fmt.Sprintf(`"object": "out/p", "fileFormat": %q, "column": ["id", "n"]`, format)
		s.run(job(files(`"object": "in"`), files(out)))
		s.prints(files(fmt.Sprintf(`"object": "out", "fileFormat": %q`, format)), "1|a")
	}
}

func TestASpeltOutFolderFillsTheTablesColumn(t *testing.T) {
	for _, list := range []string{`["*"]`, `["id"]`} {
		s := newSite(t)
		s.put("in/dt=1/a", "id\n1\n")
		s.put("in/dt=2/a", "id\n2\n")
		table := step("iceberg", fmt.Sprintf(`"warehouse": %q, "table": "db.t", "writeMode": "overwrite",
			"partitionBy": ["dt"], "column": %s`, s.root+"/lake", list))
		s.run(job(files(`"object": "in/dt=1", "skipHeader": true`), table))
		s.run(job(files(`"object": "in/dt=2/*", "skipHeader": true`), table))
		s.equal(s.notes, []string{"1 of the table's 1 partitions were left as they are"})
		s.run(job(files(`"object": "lake/*.parquet", "fileFormat": "parquet", "rawTableFiles": true`), printer))
		s.equal(sortedLines(s.printed), []string{"1\t1\n", "2\t2\n"})
	}
}
