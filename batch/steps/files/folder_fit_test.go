package files_test

import (
	"fmt"
	"strings"
	"testing"

	. "lakefeed/batch/internal/batchtest"
)

func TestAWriterThatListsTheFilesColumnsLeavesFoldersOut(t *testing.T) {
	for _, list := range []string{`"header": ["id", "n"]`, `"column": ["id", "n"]`} {
		s := NewSite(t)
		s.Put("in/dt=1/a", "1,a\n")
		s.Run(Job(Files(`"object": "in"`), Files(`"object": "out/p", `+list)))
		s.Equal(strings.TrimPrefix(s.Only("out"), "id,n\n"), "1,a\n")
	}
	for _, format := range []string{"parquet", "orc"} {
		s := NewSite(t)
		s.Put("in/dt=1/a", "1,a\n")
		out := fmt.Sprintf(`"object": "out/p", "fileFormat": %q, "column": ["id", "n"]`, format)
		s.Run(Job(Files(`"object": "in"`), Files(out)))
		s.Prints(Files(fmt.Sprintf(`"object": "out", "fileFormat": %q`, format)), "1|a")
	}
}

func TestASpeltOutFolderFillsTheTablesColumn(t *testing.T) {
	for _, list := range []string{`["*"]`, `["id"]`} {
		s := NewSite(t)
		s.Put("in/dt=1/a", "id\n1\n")
		s.Put("in/dt=2/a", "id\n2\n")
		table := Step("iceberg", fmt.Sprintf(`"warehouse": %q, "table": "db.t", "writeMode": "overwrite",
			"partitionBy": ["dt"], "column": %s`, s.Root+"/lake", list))
		s.Run(Job(Files(`"object": "in/dt=1", "skipHeader": true`), table))
		s.Run(Job(Files(`"object": "in/dt=2/*", "skipHeader": true`), table))
		s.Equal(s.Notes, []string{"1 of the table's 1 partitions were left as they are"})
		s.Run(Job(Files(`"object": "lake/*.parquet", "fileFormat": "parquet", "rawTableFiles": true`), Printer))
		s.Equal(SortedLines(s.Printed), []string{"1\t1\n", "2\t2\n"})
	}
}
