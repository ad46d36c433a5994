//go:build realsystem && linux

package system

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"lakefeed/connectors/embeddings/embeddingstest"
	"lakefeed/test/rig"
)

func TestVectorsReadBackFromFilesAndTables(t *testing.T) {
	t.Parallel()
	j := newJobs(t)
	model := embeddingstest.Start(t, 3)
	pyarrow := rig.NewPyArrow(j.dir)
	defer pyarrow.Stop()
	var lines, want []string
	for n := range 300 {
		lines = append(lines, fmt.Sprint(n))
		want = append(want, fmt.Sprintf(`{"col0":"%d","v":[%d,0.5,0.5]}`, n, n))
	}
	slices.Sort(want)
	j.put("in.csv", strings.Join(lines, "\n"))
	embedded := step("oss", `"datasource": "disk", "object": "in.csv"`) + "," +
		step("embedding-transformer", fmt.Sprintf(
			`"endpoint": %q, "modelName": %q, "apiKey": %q, "dimension": 3,
				"embeddingColumns": {"sourceColumnNames": ["col0"], "embeddingColumnName": "v"}`,
			model.URL, embeddingstest.Model, embeddingstest.Key))
	expect := func(reader string, batches rig.Batches) {
		if got := canonical(t, decode[any](t, batches)); !slices.Equal(got, want) {
			t.Errorf("%s gave %.300s", reader, fmt.Sprint(got))
		}
	}
	for _, format := range []string{"parquet", "orc"} {
		j.run(embedded,
			step("oss", fmt.Sprintf(`"datasource": "disk", "object": "%s/part", "fileFormat": %[1]q`, format)))
		expect("pyarrow on "+format, pyarrow.Read(filepath.Join(j.dir, format), format))
	}
	for _, c := range []struct {
		format, options string
		reader          rig.Reader
	}{
		{"iceberg", "", env.PyIceberg}, {rig.Paimon, "", env.PyPaimon},
		{"hudi", `"hudi": {"version": 6}`, env.Hudi.Rust},
	} {
		table := rig.Table{Warehouse: env.OnDisk, Name: "tests.vectors_" + c.format, Format: c.format}
		for range 2 {
			j.run(embedded,
				step(c.format, fmt.Sprintf(`"warehouse": %q, "table": %q, "key": ["col0"], "writeMode": "upsert", %s`,
					table.Warehouse.URL, table.Name, c.options)))
		}
		expect(c.reader.Name(), c.reader.Scan(table, ""))
	}
}

// vectorJobs run against a Milvus Lite of their own.
type vectorJobs struct {
	*jobs
	milvus *rig.Milvus
}

func newVectorJobs(t *testing.T) vectorJobs {
	onlyInFullRun(t)
	t.Parallel()
	j := newJobs(t)
	milvus, err := rig.StartMilvus(j.dir)
	check(t, err)
	t.Cleanup(milvus.Stop)
	j.put("config.yaml",
		fmt.Sprintf("datasources:\n  disk: {type: local, root: %q}\n  vectors: {type: milvus, endpoint: %q}\n",
			j.dir, milvus.Endpoint))
	return vectorJobs{j, milvus}
}

// call gives a result of pymilvus as JSON. The arguments are the members of a JSON object.
func (j vectorJobs) call(method, arguments string) string {
	j.t.Helper()
	var named map[string]any
	check(j.t, json.Unmarshal([]byte("{"+arguments+"}"), &named))
	return decode[struct{ Result string }](j.t, j.milvus.Call(method, named))[0].Result
}

// write sends lines of fields between bars to the collection c.
func (j vectorJobs) write(status int, lines, parameters string) {
	j.t.Helper()
	// With bars as the delimiter, a line of one vector would pass for one with commas as the delimiter.
	j.put("in.txt", strings.ReplaceAll(lines, "|", "\x1f"))
	reader := step("oss", `"datasource": "disk", "object": "in.txt", "fileFormat": "text",
		"fieldDelimiter": "\u001f", "nullFormat": "-"`)
	writer := step("milvus", fmt.Sprintf(`"endpoint": %q, "collection": "c", %s`, j.milvus.Endpoint, parameters))
	j.expectExit(j.start(reader, writer, strict), status)
}

func (j vectorJobs) expectRows(arguments string, want ...string) {
	j.t.Helper()
	j.call("load_collection", `"collection_name": "c"`)
	decoder := json.NewDecoder(strings.NewReader(j.call("query", `"collection_name": "c", "limit": 100, `+arguments)))
	decoder.UseNumber()
	var rows []any
	check(j.t, decoder.Decode(&rows))
	if got := canonical(j.t, rows); !slices.Equal(got, want) {
		j.t.Errorf("pymilvus gave\n%s, want\n%s", got, want)
	}
}

// pageScript has the shape and the parameters of the JSONL example in DataWorks' page on OSS, and an endpoint.
const pageScript = `{"type": "job", "version": "2.0", "steps": [
	{"stepType": "oss", "name": "Reader", "category": "reader", "parameter": {
		"datasource": "${OSS data source name}", "column": [{"name": "chunk_text", "index": 0, "type": "string"}],
		"fieldDelimiter": ",", "encoding": "UTF-8", "fileFormat": "jsonl", "object": ["chunks.jsonl"]}},
	{"stepType": "json-extracting", "name": "extract", "category": "flatmap", "parameter": {"column": [
		{"name": "text", "fromColumn": "chunk_text", "jsonPath": "$.text", "type": "STRING",
		"nullOrInvalidDataAction": "DIRTY_DATA"}]}},
	{"stepType": "embedding-transformer", "name": "embedding", "category": "flatmap", "parameter": {
		"modelProvider": "bailian", "endpoint": "%s", "modelName": "${model}", "apiKey": "${key}",
		"embeddingColumns": {"sourceColumnNames": ["text"], "embeddingColumnName": "my_vector"},
		"batchSize": 8, "dimension": ${dimension}}},
	{"stepType": "milvus", "name": "Writer", "category": "writer", "parameter": {
		"schemaCreateMode": "ignore", "enableDynamicSchema": true, "datasource": "${Milvus data source name}",
		"column": [
			{"name": "my_vector", "type": "FloatVector", "dimension": "${dimension}", "elementType": "None",
			"maxLength": "65535"},
			{"name": "text", "type": "VarChar", "elementType": "None", "maxLength": "65535"}],
		"collection": "c", "writeMode": "insert", "batchSize": 1024,
		"columnMapping": [{"sourceColName": "my_vector", "dstColName": "my_vector"},
		{"sourceColName": "text", "dstColName": "text"}]}}
], "setting": {"errorLimit": {"record": "${dirty}"}, "speed": {"concurrent": 1}}}`

func TestJSONLinesBecomeSearchableInMilvus(t *testing.T) {
	j := newVectorJobs(t)
	server, endpoint, err := rig.StartEmbeddingServer(j.dir)
	check(t, err)
	t.Cleanup(server.Kill)
	answers := map[string]string{
		"Which pet purrs?":          "Cats sleep for most of the day, and like to be stroked.",
		"how to bake a loaf":        "Knead the dough, let it rise, and put the bread in a hot oven.",
		"a trip to another planet":  "The rocket will carry four astronauts to Mars.",
		"my savings are losing out": "Inflation lowers the value of money in a bank account.",
	}
	var lines strings.Builder
	for n := range 60 {
		fmt.Fprintf(&lines, "{\"text\": \"Parcel %d has left the warehouse.\"}\n", n)
	}
	for _, text := range answers {
		fmt.Fprintf(&lines, "{\"text\": %q}\n", text)
	}
	fmt.Fprintf(&lines, "{\"title\": \"no text\"}\n{\"text\": %q}\n", strings.Repeat("too long ", 600))
	j.put("chunks.jsonl", lines.String())
	j.call("create_collection",
		fmt.Sprintf(`"collection_name": "c", "dimension": %d, "vector_field_name": "my_vector", "auto_id": true`,
			rig.EmbeddingDimension))

	script := j.put("job.json", fmt.Sprintf(pageScript, endpoint))
	run := func(status int, want, command string, args ...string) {
		t.Helper()
		all := []string{command, script, "-c", filepath.Join(j.dir, "config.yaml")}
		for _, parameter := range []string{
			"OSS data source name=disk", "Milvus data source name=vectors", "dirty=2",
			"model=" + rig.EmbeddingModel, "key=" + rig.EmbeddingKey, fmt.Sprint("dimension=", rig.EmbeddingDimension),
		} {
			all = append(all, "-p", parameter)
		}
		process, err := env.Lakefeed(nil, append(all, args...)...)
		check(t, err)
		j.expectExit(process, status)
		if log := process.Log(); !strings.Contains(log, want) || strings.Contains(log, "sk-") {
			t.Errorf("want %q and no key, but %s", want, process)
		}
	}
	run(0, "Parcel 9", "batch", "--dry-run")
	run(0, "can be written", "check")
	run(1, "check apiKey", "batch", "-p", "key=sk-wrong")
	run(1, "check modelName", "batch", "-p", "model=other")
	run(1, "384 numbers, but dimension is 1024", "batch", "-p", "dimension=1024")
	run(1, "errorLimit", "batch", "-p", "dirty=0")
	j.expectRows(`"output_fields": ["text"]`)
	run(0, "more than 512 tokens", "batch")
	if got := j.call("query", `"collection_name": "c", "output_fields": ["count(*)"]`); got != `[{"count(*)": 64}]` {
		t.Errorf("got %s", got)
	}

	for question, want := range answers {
		j.run(step("stream", fmt.Sprintf(`"sliceRecordCount": 1, "column": [{"value": %q}]`, question))+","+
			step("embedding-transformer", fmt.Sprintf(
				`"endpoint": %q, "modelName": %q, "apiKey": %q, "dimension": %d,
					"embeddingColumns": {"sourceColumnNames": "col0", "embeddingColumnName": "v"}`,
				endpoint, rig.EmbeddingModel, rig.EmbeddingKey, rig.EmbeddingDimension)),
			step("stream", fmt.Sprintf(`"path": %q, "fileName": "question"`, j.dir)))
		row, err := os.ReadFile(filepath.Join(j.dir, "question"))
		check(t, err)
		_, vector, _ := strings.Cut(string(row), "\t")
		got := j.call("search", `"collection_name": "c", "limit": 1, "output_fields": ["text"], "data": [`+vector+`]`)
		if !strings.Contains(got, want) {
			t.Errorf("%q found %s", question, got)
		}
	}
}

func TestMilvusTypesAndModes(t *testing.T) {
	j := newVectorJobs(t)
	const columns = `"column": [{"name": "id", "type": "VarChar", "primaryKey": true},
		{"name": "v", "type": "FloatVector", "dimension": 2},
		{"name": "b", "type": "Bool"}, {"name": "i", "type": "Int8"},
		{"name": "l", "type": "Int64", "nullable": true}, {"name": "f", "type": "Float"},
		{"name": "d", "type": "Double"}, {"name": "j", "type": "JSON"},
		{"name": "a", "type": "Array", "elementType": "VarChar"},
		{"name": "s", "type": "SparseFloatVector"}`
	j.write(0, "北|[9,9]|false|0|0|0|0|{}|[]|{\"1\":1}\n"+
		`北|[1.5,2.5]|true|-128|9007199254740993|0.5|0.1|{"k":[1]}|["x","y"]|{"9":0.25,"3":0.5}`+"\n"+
		"b|[9,9]|false|0|0|0|0|{}|[]|{\"1\":1}\n", `"enableDynamicSchema": true, "partition": "p", `+columns+"]")
	j.write(0, `b|[0.5,0.5]|false|1|-|1.5|2.5|{}|[]|{"1":0.5}|7`,
		`"schemaCreateMode": "ignore", "partition": "p", `+columns+`, {"name": "extra", "type": "Int32"}]`)
	want := []string{
		`{"a":["x","y"],"b":true,"d":0.1,"f":0.5,"i":-128,"id":"北","j":{"k":[1]},` +
			`"l":9007199254740993,"s":{"3":0.5,"9":0.25},"v":[1.5,2.5]}`,
		`{"a":[],"b":false,"d":2.5,"extra":7,"f":1.5,"i":1,"id":"b","j":{},"l":null,"s":{"1":0.5},"v":[0.5,0.5]}`,
	}
	j.expectRows(`"output_fields": ["*"], "partition_names": ["p"]`, want...)

	const recreate = `"schemaCreateMode": "recreate", "column": [{"name": "id", "type": "Int64",
		"primaryKey": true, "autoId": true}, `
	j.write(1, "[1,2]\n", recreate+`{"name": "v", "type": "Float16Vector", "dimension": 2}]`) // which Milvus Lite lacks
	j.write(1, "[1,2]\n[1]\n", recreate+`{"name": "v", "type": "FloatVector", "dimension": 2}]`)
	j.expectRows(`"output_fields": ["*"]`, want...)
	j.write(0, "[1.5,2.5,3.5]\n", recreate+`{"name": "v", "type": "FloatVector", "dimension": 3}]`)
	j.expectRows(`"output_fields": ["*"]`, `{"id":1,"v":[1.5,2.5,3.5]}`)
	if got := j.call("list_collections", ""); got != `["c"]` {
		t.Errorf("got the collections %s", got)
	}

	j.call("create_database", `"db_name": "other"`)
	j.write(0, "[1,2]\n", `"database": "other", `+recreate+`{"name": "v", "type": "FloatVector", "dimension": 2}]`)
	j.expectRows(`"output_fields": ["*"]`, `{"id":1,"v":[1.5,2.5,3.5]}`)
	j.call("use_database", `"db_name": "other"`)
	j.expectRows(`"output_fields": ["*"]`, `{"id":1,"v":[1.0,2.0]}`)
}

func TestMilvusCollectionThatPymilvusMade(t *testing.T) {
	j := newVectorJobs(t)
	// The types are Int64, VarChar, FloatVector and SparseFloatVector, and the function's is BM25.
	j.call("create_collection", `"collection_name": "c", "schema": {"fields": [
		{"name": "id", "type": 5, "is_primary": true}, {"name": "tenant", "type": 5, "is_partition_key": true},
		{"name": "rank", "type": 5, "default_value": 7}, {"name": "note", "type": 21, "params": {"max_length": 4},
		"nullable": true},
		{"name": "text", "type": 21, "params": {"max_length": 20, "enable_analyzer": true}},
		{"name": "v", "type": 101, "params": {"dim": 2}}, {"name": "words", "type": 104}
	], "functions": [{"name": "bm25", "type": 1, "input_field_names": ["text"], "output_field_names": ["words"],
	"description": "", "params": {}}]}`)
	const required = `"column": ["id", "tenant", "text", "v"`
	j.write(0, "1|10|red fox|[1.5,1.5]\n", required+"]")
	j.write(0, "2|20|blue whale|[2.5,2.5]|-|-\n3|10|grey owl|[3.5,3.5]|1|wise\n", required+`, "rank", "note"]`)
	j.write(1, "4|10|this text is longer than its field|[1,1]\n", required+"]")
	j.write(1, "4|10|cat|[1,1]\n", `"partition": "p", `+required+"]")
	j.write(1, "4|cat|[1,1]\n", `"column": ["id", "text", "v"]`)
	j.expectRows(`"output_fields": ["tenant", "rank", "note", "text", "v"]`,
		`{"id":1,"note":null,"rank":7,"tenant":10,"text":"red fox","v":[1.5,1.5]}`,
		`{"id":2,"note":null,"rank":7,"tenant":20,"text":"blue whale","v":[2.5,2.5]}`,
		`{"id":3,"note":"wise","rank":1,"tenant":10,"text":"grey owl","v":[3.5,3.5]}`)
	got := j.call("search",
		`"collection_name": "c", "anns_field": "words", "data": ["whale"], "limit": 1, "output_fields": ["text"]`)
	if !strings.Contains(got, "blue whale") {
		t.Errorf("a search by words found %s", got)
	}
}
