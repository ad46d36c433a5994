package batch

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"lakefeed/connectors/embeddings/embeddingstest"
)

var documentLines = files(`"object": "in.jsonl", "fileFormat": "jsonl", "column": [{"name": "doc", "index": 0}]`)

func extracting(columns ...string) string {
	for i, column := range columns {
		columns[i] = fmt.Sprintf(`{"name": "x%d", "fromColumn": "doc", %s}`, i, column)
	}
	return documentLines + "," + step("json-extracting", `"column": [`+strings.Join(columns, ",")+"]")
}

// added returns what the last job printed after each row's first column.
func (s *site) added() (rows []string) {
	for line := range strings.Lines(s.printed) {
		rows = append(rows, strings.Join(strings.Split(strings.TrimSuffix(line, "\n"), "\t")[1:], "|"))
	}
	return rows
}

func TestExtractedValues(t *testing.T) {
	s := newSite(t)
	s.options.Parameters = map[string]string{"key": "n"}
	s.put("in.jsonl", `{"n": 9007199254740993, "d": 12345678901234567890.123456789012345678, "dd": "é\"", "day": "31/01/2025", "o": {"z": 1.50, "a": 1e400}, "l": [{"k": 1}, {"k": 2}]}`)
	for column, want := range map[string]string{
		`"jsonPath": "$.${key}", "type": "LONG"`:                      "9007199254740993",
		`"jsonPath": "$.d", "type": "decimal"`:                        "12345678901234567890.123456789012345678",
		`"jsonPath": "$.d", "type": "STRING"`:                         "12345678901234567890.123456789012345678",
		`"jsonPath": "$['dd']"`:                                       `é"`,
		`"jsonPath": "$.dd", "type": "json"`:                          `"é\""`,
		`"jsonPath": "$.day", "type": "DATE", "format": "dd/MM/yyyy"`: "2025-01-31 00:00:00",
		`"jsonPath": "$.o"`:                                           `{"z": 1.50, "a": 1e400}`,
		`"jsonPath": "$.o.*"`:                                         `[1.50,1e400]`,
		`"jsonPath": "$.l[?@.k > 1].k", "type": "long"`:               "2",
		`"jsonPath": "$.l[?@.k > 1].k", "type": "list<int>"`:          "[2]",
		`"jsonPath": "$.l[?@.k > 1].k", "type": "json"`:               "[2]",
	} {
		s.run(job(extracting(column), printer))
		s.equal(s.added(), []string{want})
	}
}

func TestNullOrInvalidDataActions(t *testing.T) {
	s := newSite(t)
	s.put("in.txt", "{\"n\": 1}\n{\"n\": null}\n{}\n{\"n\": 1.5}\n{\"n\": \"\"}\nnot JSON\n-\n{\"n\": 8}\n")
	withAction := func(action string, setting ...string) string {
		return job(files(`"object": "in.txt", "fileFormat": "text", "nullFormat": "-"`)+","+
			step("json-extracting", `"column": {"name": "n", "fromColumn": "col0", "jsonPath": "$.n", "type": "long", `+action+"}"), printer, setting...)
	}
	summary := s.run(withAction(`"nullOrInvalidDataAction": "DIRTY_DATA"`, anyDirtyRows))
	s.equal(s.added(), "[1 8]")
	s.equal(s.dirtyLines(), "[in.txt:2 in.txt:3 in.txt:4 in.txt:5 in.txt:6 in.txt:7]")
	s.equal(s.rejects[1].Reason, `column "n" from $.n: nothing matches`)
	s.equal([]int64{summary.RowsRead, summary.RowsWritten}, "[8 2]")
	s.fails(withAction("", `"errorLimit": {"record": 5}`), "errorLimit allows 5")
	s.run(withAction(`"nullOrInvalidDataAction": "NULL"`))
	s.equal(s.added(), "[1 null null null null null null 8]")
	s.run(withAction(`"nullOrInvalidDataAction": "DEFAULT_VALUE", "defaultValue": -1`))
	s.equal(s.added(), "[1 -1 -1 -1 -1 -1 -1 8]")
}

func embeddingStep(server *embeddingstest.Server, parameters string) string {
	return step("embedding-transformer", fmt.Sprintf(`"endpoint": %q, "modelName": %q, "apiKey": %q, %s`, server.URL, embeddingstest.Model, embeddingstest.Key, parameters))
}

const embedFirstColumn = `"embeddingColumns": {"sourceColumnNames": ["col0"], "embeddingColumnName": "v"}`

func TestVectorsKeepTheirRowsAndDirtyRowsTheirLines(t *testing.T) {
	s, server := newSite(t), embeddingstest.Start(t, 2)
	var in, want strings.Builder
	for n := range 2000 {
		if n == 3 || n == 1500 {
			in.WriteString(embeddingstest.Poison + "\n")
			continue
		}
		fmt.Fprintf(&in, "%d\n", n)
		fmt.Fprintf(&want, "%d\t[%d,0.5]\n", n, n)
	}
	s.put("in.csv", in.String()+"1,surplus\n\"\"\n")
	summary := s.run(job(files(`"object": "in.csv", "csvReaderConfig": {"skipEmptyRecords": false}`)+","+
		embeddingStep(server, `"dimension": 2, "batchSize": 64, `+embedFirstColumn), printer, anyDirtyRows, `"speed": {"concurrent": 4}`))
	s.equal(strings.ReplaceAll(s.printed, ".0,", ","), want.String())
	s.equal(s.dirtyLines(), "[in.csv:1501 in.csv:2001 in.csv:2002 in.csv:4]")
	s.equal([]int64{summary.RowsRead, summary.RowsWritten}, "[2002 1998]")
	s.equal(s.notes, "[a request to text-embedding-v4 has at most 10 texts, not the 64 of batchSize]")
	for _, request := range server.Requests() {
		if len(request.Input) > 10 {
			t.Fatalf("a request has %d texts", len(request.Input))
		}
	}
	s.equal(strings.Contains(fmt.Sprint(s.rejects), embeddingstest.Key), false)
}

func TestTextsAreJoined(t *testing.T) {
	s := newSite(t)
	s.put("in.csv", "a,b\nx,1\n-,2\n,3\n")
	for rules, want := range map[string]string{
		``: `["x\n1" "\n3"]`,
		`"nullAsEmptyString": true, "appendDelimiter": "+"`:                                      `["x+1" "+2" "+3"]`,
		`"skipEmptyValue": true, "appendDelimiter": ""`:                                          `["x1" "2" "3"]`,
		`"skipEmptyValue": true, "appendFieldNameEnable": true, "appendFieldNameDelimiter": "="`: `["a=x\nb=1" "b=2" "b=3"]`,
	} {
		const column = `"embeddingColumns": {"sourceColumnNames": ["a", "b"], "embeddingColumnName": "v", `
		for _, parameters := range []string{column + rules + "}", column + "}, " + rules} {
			server := embeddingstest.Start(t, 2)
			s.run(job(files(`"object": "in.csv", "skipHeader": true, "nullFormat": "-"`)+","+embeddingStep(server, `"dimension": 2, `+parameters), printer, anyDirtyRows))
			s.equal(fmt.Sprintf("%q", server.Requests()[1].Input), want)
		}
	}
}

func TestWrongModelFailsBeforeAnythingIsWritten(t *testing.T) {
	s, server := newSite(t), embeddingstest.Start(t, 2)
	s.put("in.csv", "1\n")
	s.put("out/old", "old")
	s.fails(job(files(`"object": "in.csv"`)+","+embeddingStep(server, embedFirstColumn), files(`"object": "out/", "writeMode": "truncate"`)),
		"its vectors have 2 numbers, but dimension is 1024")
	s.equal(s.only("out"), "old")
}

func TestDryRunEmbedsFewRows(t *testing.T) {
	s, server := newSite(t), embeddingstest.Start(t, 2)
	s.put("in.csv", numberedRows(0, 5000))
	j, err := Load("job.json", []byte(job(files(`"object": "in.csv"`)+","+embeddingStep(server, `"dimension": 2, `+embedFirstColumn), printer)), s.options)
	s.must(err)
	preview, err := j.Preview(s.ctx)
	s.must(err)
	s.equal(preview.Columns[2], "{v list<float>}")
	if requests := len(server.Requests()); len(preview.Rows) != previewRows || requests > 16 {
		t.Errorf("%d rows took %d requests", len(preview.Rows), requests)
	}
}

func TestBadTransformers(t *testing.T) {
	s, server := newSite(t), embeddingstest.Start(t, 2)
	s.put("in.jsonl", "{}\n")
	for reader, want := range map[string]string{
		extracting(`"jsonPath": "text"`): "RFC 9535",
		extracting(`"jsonPath": "$.a", "type": "long", "nullOrInvalidDataAction": "DEFAULT_VALUE", "defaultValue": "x"`): "not a number",
		strings.Replace(extracting(`"jsonPath": "$.a"`), `"x0"`, `"Doc"`, 1):                                             `there is a column "Doc" already`,
		documentLines + "," + embeddingStep(server, embedFirstColumn):                                                    `sourceColumnNames names "col0", which is not among the columns "doc"`,
		documentLines + "," + step("json-extractin", ""):                                                                 `did you mean "json-extracting"?`,
	} {
		s.fails(job(reader, printer), want)
	}
	// These are only loaded, as they name no endpoint.
	t.Setenv(bailianKeyVariable, "")
	for parameters, want := range map[string]string{
		`"modelName": "m"`: "apiKey: missing",
		`"modelName": "m", "modelProvider": "paiModelGallery"`: "endpoint: missing",
		`"modelName": "m", "apiKey": "hunter2\nx"`:             "printable ASCII",
	} {
		_, err := Load("job.json", []byte(job(documentLines+","+step("embedding-transformer", parameters+", "+embedFirstColumn), printer)), s.options)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestTheEnvironmentsKeyIsForBailianAlone(t *testing.T) {
	s := newSite(t)
	t.Setenv(bailianKeyVariable, "outer")
	for parameters, want := range map[string]string{``: "outer", `"apiKey": "own"`: "own", `"endpoint": "http://127.0.0.1"`: ""} {
		j, err := Load("job.json", []byte(job(documentLines+","+step("embedding-transformer", `"modelName": "m", `+embedFirstColumn+", "+parameters), printer)), s.options)
		s.must(err)
		s.equal(j.reader.(transformedReader).step.(*embedder).options.Key, want)
	}
}

func TestTheVectorDocsListEveryParameter(t *testing.T) {
	s := newSite(t)
	general := s.manual()
	own, err := os.ReadFile("../docs/vectors.md")
	s.must(err)
	_, parsed, _ := load("job.json", []byte(job(extracting(`"type": "long"`)+","+step("embedding-transformer", embedFirstColumn),
		step("milvus", `"column": [{"name": "a"}], "columnMapping": [{"sourceColName": "a"}]`))), s.options)
	for _, name := range parsed.Known() {
		if !strings.Contains(general+string(own), "`"+name+"`") {
			t.Errorf("docs/vectors.md lacks `%s`", name)
		}
	}
}
