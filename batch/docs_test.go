package batch_test

import (
	"os"
	"strings"
	"testing"

	"lakefeed/batch"
	. "lakefeed/batch/internal/batchtest"
)

// manual returns the text of the pages that list the parameters of jobs.
func manual(s *Site) string {
	var text strings.Builder
	for _, name := range []string{"batch", "reading-files", "text-formats", "loading-tables", "databases"} {
		page, err := os.ReadFile("../docs/" + name + ".md")
		s.Must(err)
		text.Write(page)
	}
	return text.String()
}

func TestTheDocsListEveryParameter(t *testing.T) {
	s := NewSite(t)
	docs := manual(s)
	const column = `"column": [{"name": "a"}], `
	scripts := []string{
		Job(Step("stream", column), Printer, `"errorLimit": {}, "speed": {}`),
		Job(Files(column+`"csvReaderConfig": {}`),
			Step("iceberg", column+`"warehouse": "s3://b", "iceberg": {}, "store": {"credentials": {"x": 1}}`)),
	}
	for _, format := range FileFormats {
		both := Files(column + `"fileFormat": "` + format + `"`)
		scripts = append(scripts, Job(both, both))
	}
	count := 0
	for _, text := range scripts {
		known := batch.KnownParameters(text, s.Options)
		for _, name := range known {
			count++
			if !strings.Contains(docs, "`"+name+"`") {
				t.Errorf("the pages on batch jobs lack `%s`", name)
			}
		}
	}
	if count < 100 {
		t.Errorf("only %d names were checked", count)
	}
}

func TestTheDocsListEveryDatabaseParameter(t *testing.T) {
	s := NewSite(t)
	docs := manual(s)
	known := batch.KnownParameters(Job(Step("mysql",
		`"datasource": "db", "connection": [{}], "tables": {"include": "*"}, "incremental": {"column": "a"}`),
		Printer), s.Options)
	for _, name := range known {
		if !strings.Contains(docs, "`"+name+"`") {
			t.Errorf("docs/databases.md lacks `%s`", name)
		}
	}
}

func TestTheVectorDocsListEveryParameter(t *testing.T) {
	s := NewSite(t)
	general := manual(s)
	own, err := os.ReadFile("../docs/vectors.md")
	s.Must(err)
	known := batch.KnownParameters(Job(Extracting(`"type": "long"`)+","+Step("embedding-transformer", EmbedFirstColumn),
		Step("milvus", `"column": [{"name": "a"}], "columnMapping": [{"sourceColName": "a"}]`)), s.Options)
	for _, name := range known {
		if !strings.Contains(general+string(own), "`"+name+"`") {
			t.Errorf("docs/vectors.md lacks `%s`", name)
		}
	}
}
