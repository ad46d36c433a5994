package embed_test

import (
	"fmt"
	"strings"
	"testing"

	. "lakefeed/batch/internal/batchtest"
	"lakefeed/connectors/embeddings/embeddingstest"
)

func TestVectorsKeepTheirRowsAndDirtyRowsTheirLines(t *testing.T) {
	s, server := NewSite(t), embeddingstest.Start(t, 2)
	var in, want strings.Builder
	for n := range 2000 {
		if n == 3 || n == 1500 {
			in.WriteString(embeddingstest.Poison + "\n")
			continue
		}
		fmt.Fprintf(&in, "%d\n", n)
		fmt.Fprintf(&want, "%d\t[%d,0.5]\n", n, n)
	}
	s.Put("in.csv", in.String()+"1,surplus\n\"\"\n")
	summary := s.Run(Job(Files(`"object": "in.csv", "csvReaderConfig": {"skipEmptyRecords": false}`)+","+
		EmbeddingStep(server, `"dimension": 2, "batchSize": 64, `+EmbedFirstColumn), Printer, AnyDirtyRows,
		`"speed": {"concurrent": 4}`))
	s.Equal(strings.ReplaceAll(s.Printed, ".0,", ","), want.String())
	s.Equal(s.DirtyLines(), "[in.csv:1501 in.csv:2001 in.csv:2002 in.csv:4]")
	s.Equal([]int64{summary.RowsRead, summary.RowsWritten}, "[2002 1998]")
	s.Equal(s.Notes, "[a request to text-embedding-v4 has at most 10 texts, not the 64 of batchSize]")
	for _, request := range server.Requests() {
		if len(request.Input) > 10 {
			t.Fatalf("a request has %d texts", len(request.Input))
		}
	}
	s.Equal(strings.Contains(fmt.Sprint(s.Rejects), embeddingstest.Key), false)
}

func TestTextsAreJoined(t *testing.T) {
	s := NewSite(t)
	s.Put("in.csv", "a,b\nx,1\n-,2\n,3\n")
	for _, c := range []struct{ rules, want string }{
		{``, `["x\n1" "\n3"]`},
		{`"nullAsEmptyString": true, "appendDelimiter": "+"`, `["x+1" "+2" "+3"]`},
		{`"skipEmptyValue": true, "appendDelimiter": ""`, `["x1" "2" "3"]`},
		{`"skipEmptyValue": true, "appendFieldNameEnable": true, "appendFieldNameDelimiter": "="`,
			`["a=x\nb=1" "b=2" "b=3"]`},
	} {
		rules, want := c.rules, c.want
		const column = `"embeddingColumns": {"sourceColumnNames": ["a", "b"], "embeddingColumnName": "v", `
		for _, parameters := range []string{column + rules + "}", column + "}, " + rules} {
			server := embeddingstest.Start(t, 2)
			s.Run(Job(Files(`"object": "in.csv", "skipHeader": true, "nullFormat": "-"`)+","+EmbeddingStep(server,
				`"dimension": 2, `+parameters), Printer, AnyDirtyRows))
			s.Equal(fmt.Sprintf("%q", server.Requests()[1].Input), want)
		}
	}
}

func TestWrongModelFailsBeforeAnythingIsWritten(t *testing.T) {
	s, server := NewSite(t), embeddingstest.Start(t, 2)
	s.Put("in.csv", "1\n")
	s.Put("out/old", "old")
	s.Fails(Job(Files(`"object": "in.csv"`)+","+EmbeddingStep(server, EmbedFirstColumn),
		Files(`"object": "out/", "writeMode": "truncate"`)),
		"its vectors have 2 numbers, but dimension is 1024")
	s.Equal(s.Only("out"), "old")
}
