package hudi

import (
	"bytes"
	"compress/gzip"
	"io"
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

func field(id int, name string, kind rows.Kind, members ...rows.Field) rows.Field {
	return rows.Field{ID: id, Name: name, Type: rows.Type{Kind: kind, Fields: members}}
}

var (
	flatTypes = []rows.Field{
		field(1, "id", rows.Long), field(2, "_hoodie_record_key", rows.Boolean), field(3, "9 é", rows.Int),
		field(4, "f", rows.Float), field(5, "F", rows.Double),
		{ID: 6, Name: "small", Type: rows.Type{Kind: rows.Decimal, Precision: 5, Scale: 2}},
		{ID: 7, Name: "large", Type: rows.Type{Kind: rows.Decimal, Precision: 38}},
		field(8, "day", rows.Date), field(9, "clock", rows.Time),
		field(10, "local", rows.Timestamp), field(11, "at", rows.TimestampTZ),
		field(12, "text", rows.String), field(13, "raw", rows.Binary), field(14, "uuid", rows.UUID),
		{ID: 15, Name: "fixed", Type: rows.Type{Kind: rows.Fixed, Length: 2}},
		field(16, "struct", rows.Struct, field(17, "a-b", rows.Time)),
	}
	allTypes = append(slices.Clone(flatTypes),
		field(18, "lists", rows.List, field(19, "element", rows.List, field(20, "element", rows.Timestamp))),
		field(21, "named", rows.Map, field(22, "key", rows.String), field(23, "value", rows.Double)),
		field(24, "numbered", rows.Map, field(25, "key", rows.Int), field(26, "value", rows.String)))
)

const allValues = `"_hoodie_record_key":true,"9 é":-7,"f":1.5,"F":-0.25,"small":"-1.25",` +
	`"large":"-99999999999999999999999999999999999999","day":"1969-12-31",` +
	`"clock":"00:00:01","local":"2024-02-29T01:02:03.000004","at":"1969-12-31T23:59:59Z",` +
	`"text":"Zoë","raw":"AP8=","uuid":"AAECAwQFBgcICQoLDA0ODw==","fixed":"AP8=",` +
	`"struct":{"a-b":"12:00:00"},"lists":[[],null,["2024-02-29T00:00:00",null]],` +
	`"named":[{"key":"k","value":null}],"numbered":[{"key":1,"value":"one"}]}`

func printed(t *testing.T, schema *rows.Schema, objects ...string) (lines []string) {
	batch := laketest.Batch(t, schema, objects...)
	for row := range batch.Len {
		lines = append(lines, string(rows.AppendJSON(nil, &batch, row)))
	}
	return lines
}

func TestEveryTypeSurvivesLogsAndCompaction(t *testing.T) {
	f, schema := newFixture(t, MergeOnRead), &rows.Schema{Fields: allTypes, Key: []int{1}, LastID: 26}
	objects := []string{`{"id":1,` + allValues, `{"id":2,` + allValues, `{"id":3}`}
	must(t, f.write(schema, objects[0]))
	for range minLogs + 1 {
		must(t, f.write(schema, objects[1:]...))
		f.expect(printed(t, schema, objects...)...)
	}
}

func TestEveryPrimitiveTypeMakesAKeyAndAPartition(t *testing.T) {
	for _, column := range flatTypes[1:15] {
		f := newFixture(t, MergeOnRead, lake.PartitionField{Column: column.Name, Transform: lake.Identity})
		schema := &rows.Schema{Fields: flatTypes, Key: []int{column.ID}, LastID: 26}
		must(t, f.write(schema, `{"id":1,`+allValues))
		must(t, f.write(schema, `{"id":2,`+allValues, `{"id":3}`))
		f.expect(printed(t, schema, `{"id":2,`+allValues, `{"id":3}`)...)
	}
}

func TestPartitionFolders(t *testing.T) {
	for text, want := range map[string]string{
		"year(at)":          "at_year=1969",
		"month(day)":        "day_month=1969-12",
		"day(local)":        "local_day=2024-02-29",
		"hour(at)":          "at_hour=1969-12-31-23",
		"truncate(5, 9 é)":  "_x39_x20_xE9_truncate=-10",
		"truncate(2, text)": "text_truncate=Zo",
		"day":               "day=1969-12-31",
		"small":             "small_identity=-1.25",
		"struct.a-b":        "struct_a_x2Db_identity=43200000000",
	} {
		by, err := lake.ParsePartitionField(text)
		must(t, err)
		f := newFixture(t, CopyOnWrite, by)
		must(t, f.write(&rows.Schema{Fields: flatTypes, LastID: 26}, `{"id":1,`+allValues))
		if got := f.files(partitionMetadataName)[0]; got != want+"/"+partitionMetadataName {
			t.Errorf("%s gave %s, want %s", text, got, want)
		}
	}
}

func TestRenamedKeysAndPartitionsKeepTheirStoredNames(t *testing.T) {
	f := newFixture(t, MergeOnRead, byRegion)
	schema := &rows.Schema{Fields: slices.Clone(laketest.Orders.Fields), Key: []int{1, 3}, LastID: 3}
	must(t, f.write(schema, order(1, "east", "a")))
	schema = &rows.Schema{Key: schema.Key, LastID: 4, Fields: []rows.Field{
		field(1, "number", rows.Long), field(2, "area", rows.String), schema.Fields[2], field(4, "id", rows.Int),
	}}
	const row = `{"number":1,"area":"west","note":"a","id":5}`
	must(t, f.write(schema, row))
	must(t, f.open())
	f.expect(row)
	stored := f.newestCommit().ExtraMetadata["schema"]
	if strings.Contains(stored, "area") || !strings.Contains(stored, `"id_"`) {
		t.Errorf("the stored schema is %s", stored)
	}
}

func TestBucketsAreHudis(t *testing.T) {
	schema := &rows.Schema{Fields: []rows.Field{field(1, "a", rows.String), field(2, "b", rows.Long)}}
	batch := laketest.Batch(t, schema, `{"a":"abc","b":1}`, `{"a":"😀","b":1}`)
	s := &spec{Buckets: 1 << 30, Pinned: map[int]string{1: "a", 2: "b"}}
	for _, c := range []struct {
		key    []int
		row    int
		text   string
		bucket int
	}{
		{[]int{1}, 0, "abc", 96385},
		{[]int{1}, 1, "😀", 31 + 31*0xD83D + 0xDE00},
		{[]int{1, 2}, 0, "a:abc,b:1", 31*96385 + '1'},
	} {
		generator := newKeyGenerator(s, &batch, c.key)
		if text, bucket := generator.append(nil, c.row); string(text) != c.text || bucket != c.bucket {
			t.Errorf("got %s in bucket %d, want %s in %d", text, bucket, c.text, c.bucket)
		}
	}
}

func FuzzAvroBlock(f *testing.F) {
	schema := newStoredSchema(&rows.Schema{Fields: allTypes}, &spec{}).file
	nulls := rows.Conform(rows.Batch{Schema: &rows.Schema{}, Len: 2}, schema)
	var seed bytes.Buffer
	must(f, writeAvroBlock(&seed, 2, func(yield func(rows.Batch, error) bool) { yield(nulls, nil) }))
	f.Add(seed.Bytes())
	f.Fuzz(func(t *testing.T, content []byte) {
		for batch, err := range readAvroBlock(content, schema.Fields, schema) {
			for _, column := range batch.Columns {
				if err == nil && column.Len() != batch.Len {
					t.Fatalf("a column has %d of %d rows", column.Len(), batch.Len)
				}
			}
		}
	})
}

func FuzzRecord(f *testing.F) {
	seed, err := (&record{
		Format: recordFormat, Number: 1, Lineage: []string{"a"},
		Schema: lake.SchemaJSON{Schema: &rows.Schema{Fields: allTypes, Key: []int{1}}},
		Spec: spec{Buckets: 1, Partitions: []partitionField{
			{Source: 11, Transform: lake.Day, Name: "at_day", Derived: true},
		}},
		Groups: []group{{Logs: [][]block{{{AvroFields: 3}}}}}, Timeline: []instant{{Time: "20260101000000000"}},
	}).encode()
	must(f, err)
	unzipped, err := gzip.NewReader(bytes.NewReader(seed))
	must(f, err)
	text, err := io.ReadAll(unzipped)
	must(f, err)
	f.Add(text)
	f.Fuzz(func(t *testing.T, text []byte) {
		r, err := parseRecord(text)
		if err != nil {
			return
		}
		table := newFixture(t, MergeOnRead).Open(nil).Table(laketest.Name).(*Table)
		for i := range r.Groups {
			table.view(t.Context(), r).sources(&r.Groups[i])
		}
		again, err := r.encode()
		must(t, err)
		if same, err := decodeRecord(again); err != nil || !same.Schema.Equal(r.Schema.Schema) {
			t.Fatalf("it does not survive being stored: %v", err)
		}
	})
}

func FuzzTimelineFolder(f *testing.F) {
	f.Add("20250331030642808.deltacommit.inflight")
	f.Add("#saved\nhoodie.table.name = a\\:b\n")
	f.Fuzz(func(t *testing.T, text string) {
		if at, _, ok := splitInstantName(text); ok && !strings.HasPrefix(text, at+".") {
			t.Fatalf("got the instant %q", at)
		}
		for key := range parseProperties(text) {
			if !strings.Contains(text, key) {
				t.Fatalf("got the key %q", key)
			}
		}
	})
}
