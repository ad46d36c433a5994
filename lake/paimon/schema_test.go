package paimon

import (
	"encoding/json"
	"slices"
	"testing"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

func TestTypesThatPaimonLacksComeBack(t *testing.T) {
	s := newSite(t, map[string]string{"num-sorted-run.compaction-trigger": "2"})
	schema := keyedBy(rows.Type{Kind: rows.UUID}, rows.Type{Kind: rows.Int},
		rows.Type{Kind: rows.Time}, rows.Type{Kind: rows.Fixed, Length: 2})
	schema.LastID = 7
	times := rows.Type{Kind: rows.Map, Fields: []rows.Field{
		{ID: 6, Name: "key", Type: rows.Type{Kind: rows.String}, Required: true},
		{ID: 7, Name: "value", Type: rows.Type{Kind: rows.Time}},
	}}
	schema.Fields = append(schema.Fields, rows.Field{ID: 5, Name: "e", Type: times})
	const key = `"b":-5,"c":"23:59:59.000001","d":"AP8="`
	s.commitAs(schema, `{"a":"AAAAAAAAAAAAAAAAAAAAAQ==",`+key+`}`)
	s.commitAs(s.load().latestSchema.caller,
		`{"a":"AAAAAAAAAAAAAAAAAAAAAQ==",`+key+`,"e":[{"key":"k","value":"01:02:03"}]}`)
	s.expect(`{"a":"00000000-0000-0000-0000-000000000001",` + key + `,"e":{"k":"01:02:03.000000"}}`)
	equal(t, "schemas", len(s.paths(schemaPrefix)), 1)
}

func TestChangesThatPaimonForbidsAreRefused(t *testing.T) {
	decimal := rows.Type{Kind: rows.Decimal, Precision: 18}
	base := keyedBy(decimal, rows.Type{Kind: rows.String})
	byB := lake.Layout{PartitionBy: []lake.PartitionField{{Column: "b", Transform: lake.Identity}}}
	last, err := evolve(nil, base, byB)
	must(t, err)
	for want, edit := range map[string]func(*rows.Schema){
		"cannot change the type": func(s *rows.Schema) { s.Fields[0].Type.Precision++ },
		"cannot rename":          func(s *rows.Schema) { s.Fields[1].Name = "c" },
		"keeps the key":          func(s *rows.Schema) { s.Key = nil },
		"reserved": func(s *rows.Schema) {
			s.Fields = append(s.Fields, rows.Field{ID: 3, Name: "_KEY_a", Type: decimal})
		},
	} {
		wanted := &rows.Schema{Fields: slices.Clone(base.Fields), Key: base.Key, LastID: 3}
		edit(wanted)
		_, err := evolve(last, wanted, byB)
		expectError(t, err, want)
	}
	_, err = evolve(nil, keyedBy(decimal, decimal), byB)
	expectError(t, err, "partitionBy takes")
	_, err = evolve(nil, &rows.Schema{Fields: base.Fields, Key: []int{2}}, byB)
	expectError(t, err, "every key column")
}

func TestLayoutsAreChecked(t *testing.T) {
	s := newSite(t, nil)
	s.commit(order(1, "", ""))
	for want, layout := range map[string]lake.Layout{
		"own value":          {PartitionBy: []lake.PartitionField{{Column: "at", Transform: lake.Day}}},
		"deletes":            {Deletes: lake.DeleteVectors},
		"does not set":       {Options: map[string]string{"file.compression": "lz4"}},
		"producer=lookup":    {Options: map[string]string{"changelog-producer": "lookup"}},
		"known unit":         {Options: map[string]string{"snapshot.time-retained": "1 week"}},
		"at least 1":         {Options: map[string]string{"bucket": "-1"}},
		"option bucket is 1": {Options: map[string]string{"bucket": "2"}},
	} {
		expectError(t, s.load().Accepts(t.Context(), layout), want)
	}
	must(t, s.load().Accepts(t.Context(), lake.Layout{Options: map[string]string{"snapshot.time-retained": "60 min"}}))
}

// narrowSchema has the types that only a table made by Paimon has.
const narrowSchema = `{"version":3,"id":0,"highestFieldId":5,"primaryKeys":["a"],
	"options":{"bucket":"1","num-sorted-run.stop-trigger":"1"},"fields":[
	{"id":0,"name":"a","type":"TINYINT NOT NULL"},
	{"id":1,"name":"b","type":"TIMESTAMP(3) WITH LOCAL TIME ZONE NOT NULL"},
	{"id":2,"name":"c","type":"TIME(0)"},
	{"id":3,"name":"d","type":{"type":"ROW NOT NULL","fields":[
		{"id":4,"name":"e","type":{"type":"ARRAY NOT NULL","element":"SMALLINT"}}]}}]}`

func TestNarrowColumnsTakeOnlyWhatFits(t *testing.T) {
	s := newSite(t, nil)
	s.put(numberedPath(schemaPrefix, 0), []byte(narrowSchema))
	schema := s.load().latestSchema.caller
	row := `{"a":-128,"b":"1969-12-31T23:59:59.999000Z","c":"01:02:03.004000","d":{"e":[-300,null]}}`
	s.commitAs(schema, row, `-{"a":1}`)
	s.expect(row)
	for want, object := range map[string]string{
		"8 bits":      `{"a":128,"b":"2000-01-01T00:00:00Z","d":{"e":[]}}`,
		"millisecond": `{"a":1,"b":"2000-01-01T00:00:00.000001Z","d":{"e":[]}}`,
		"required":    `{"a":1,"d":{"e":[]}}`,
	} {
		expectError(t, s.start().Write(t.Context(), []rows.Batch{laketest.Batch(t, schema, object)}), want)
	}
}

func FuzzSchema(f *testing.F) {
	f.Add([]byte(narrowSchema))
	f.Add([]byte(`{"fields":[{"id":0,"name":"a","type":{"type":"MAP","key":"STRING","value":"DECIMAL(3, 1)"}}],` +
		`"options":{"lakefeed.types":"0=fixed[2]","target-file-size":"1 mb"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		s, err := parseSchema(text)
		if err != nil {
			return
		}
		_, _ = s.settings()
		written, err := json.Marshal(s.schemaFile)
		must(t, err)
		again, err := parseSchema(written)
		must(t, err)
		if !again.caller.Equal(s.caller) {
			t.Fatalf("%s is read differently once written as %s", text, written)
		}
	})
}

func FuzzSnapshot(f *testing.F) {
	f.Add([]byte(`{"id":1,"baseManifestList":"a","deltaManifestList":"b","properties":{"k":"v"}}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		if s, err := parseSnapshot(text); err == nil && s.ID < 1 {
			t.Fatalf("%s has no id", text)
		}
	})
}

func FuzzManifest(f *testing.F) {
	seed, _ := encodeAvro(manifestSchema(), []*entry{{File: fileMeta{Name: "data"}}})
	list, _ := encodeAvro(listSchema(), []*manifest{{Name: "manifest"}})
	f.Add(seed)
	f.Add(list)
	f.Fuzz(func(t *testing.T, content []byte) {
		_, _ = decodeAvro[manifest](listSchema(), content)
		if entries, err := decodeAvro[entry](manifestSchema(), content); err == nil {
			_, err = encodeAvro(manifestSchema(), entries)
			must(t, err)
		}
	})
}

func FuzzBinaryRow(f *testing.F) {
	keys := keyedBy(rows.Type{Kind: rows.String}, rows.Type{Kind: rows.Decimal, Precision: 38},
		rows.Type{Kind: rows.Timestamp}, rows.Type{Kind: rows.Date})
	s, err := evolve(nil, keys, lake.Layout{})
	if err != nil {
		f.Fatal(err)
	}
	f.Add(append([]byte{0, 0, 0, 4, 0, 0x0f}, make([]byte, 38)...))
	f.Add(append([]byte{0, 0, 0, 4, 0, 0, 0, 0, 0, 0, 0, 0, 'a', 0, 0, 0, 0, 0, 0, 0x81, 2, 0, 0, 0, 8},
		make([]byte, 19)...))
	f.Fuzz(func(t *testing.T, encoded []byte) {
		b, err := s.decodeRows(s.sortKey, encoded)
		if err != nil {
			return
		}
		again, err := s.decodeRows(s.sortKey, s.encoder(&b, s.sortKey).encode(0))
		must(t, err)
		equal(t, "row", string(rows.AppendJSON(nil, &again, 0)), string(rows.AppendJSON(nil, &b, 0)))
	})
}
