package batchtest

import (
	"fmt"
	"slices"
	"strings"

	"lakefeed/connectors/embeddings/embeddingstest"
)

// Step returns a step of a script. parameters are the members of a JSON object, without its braces.
func Step(kind, parameters string) string {
	return fmt.Sprintf(`{"stepType": %q, "parameter": {%s}}`, kind, parameters)
}

// Files returns a reader or a writer on the site's folder.
func Files(parameters string) string { return Step("oss", `"datasource": "files", `+parameters) }

// Printer is the writer that prints rows.
var Printer = Step("stream", "")

// AnyDirtyRows is the setting of a job that leaves its dirty rows out.
const AnyDirtyRows = `"errorLimit": {"strategy": "Ignore"}`

// Job returns a script. reader may be followed by transformers, with commas between the steps.
func Job(reader, writer string, setting ...string) string {
	return fmt.Sprintf("{\"steps\": [\n%s,\n%s\n], \"setting\": {%s}}", reader, writer, strings.Join(setting, ", "))
}

// NumberedRows returns lines of CSV, which are about 100 bytes each.
func NumberedRows(from, to int) string {
	var text strings.Builder
	for id := from; id < to; id++ {
		fmt.Fprintf(&text, "%d,%090d\n", id, id)
	}
	return text.String()
}

// SortedLines is for comparing output whose order does not matter.
func SortedLines(text string) []string { return slices.Sorted(strings.Lines(text)) }

// DocumentLines reads each line of in.jsonl as the column doc.
var DocumentLines = Files(`"object": "in.jsonl", "fileFormat": "jsonl", "column": [{"name": "doc", "index": 0}]`)

// Extracting returns DocumentLines and a step that extracts these columns from it, as x0, x1 and so on. It overwrites
// the elements of columns.
func Extracting(columns ...string) string {
	for i, column := range columns {
		columns[i] = fmt.Sprintf(`{"name": "x%d", "fromColumn": "doc", %s}`, i, column)
	}
	return DocumentLines + "," + Step("json-extracting", `"column": [`+strings.Join(columns, ",")+"]")
}

// EmbeddingStep returns a transformer that uses a stand-in for a model's service.
func EmbeddingStep(server *embeddingstest.Server, parameters string) string {
	return Step("embedding-transformer", fmt.Sprintf(`"endpoint": %q, "modelName": %q, "apiKey": %q, %s`,
		server.URL, embeddingstest.Model, embeddingstest.Key, parameters))
}

// EmbedFirstColumn holds the parameters that make an EmbeddingStep embed col0 into the column v.
const EmbedFirstColumn = `"embeddingColumns": {"sourceColumnNames": ["col0"], "embeddingColumnName": "v"}`

// Throttled is a setting as DataWorks exports it, and TwoRows are the parameters of a stream reader.
const (
	Throttled = `"errorLimit": {"record": ""}, "speed": {"throttle": true, "concurrent": 1, "mbps": "12",}`
	TwoRows   = `"sliceRecordCount": 2, "column": [{"type": "long", "value": 7}, {"type": "string", "value": "北京"}]`
)

// NestedSchema is a parquetSchema with every kind of nesting.
const NestedSchema = `message nested { required int64 n;\n required binary s (UTF8);\n` +
	`required group tags (MAP) { repeated group key_value { required binary key (UTF8); ` +
	`required binary value (UTF8); } }\n` +
	`required group words (LIST) { repeated group list { required binary element (UTF8); } }\n` +
	`required group owner { required int64 id; required binary name (UTF8); }\n` +
	`required group owners (LIST) { repeated group list { required group element { required int64 id; ` +
	`required binary name (UTF8); } } }\n` +
	`required group roles (MAP) { repeated group key_value { required binary key (UTF8); ` +
	`required group value { required int64 id; required binary name (UTF8); } } }\n` +
	`required group deep { required int64 id; required group detail { required int64 id; ` +
	`required binary name (UTF8); } } }`

// FileFormats are the values of fileFormat.
var FileFormats = []string{"csv", "text", "json", "jsonl", "parquet", "orc"}
