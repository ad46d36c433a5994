package events_test

import (
	"maps"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/twmb/avro"

	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
)

var registered = map[uint32]string{
	1: `{"type":"record","name":"Row","namespace":"n","fields":[
		{"name":"id","type":"long"}, {"name":"f","type":"float"}, {"name":"s","type":["null","string"]},
		{"name":"b","type":"bytes"},
		{"name":"p","type":{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}},
		{"name":"at","type":{"type":"long","logicalType":"timestamp-millis"}},
		{"name":"e","type":{"type":"enum","name":"E","symbols":["A","B"]}},
		{"name":"l","type":{"type":"array","items":"E"}},
		{"name":"m","type":{"type":"map","values":"double"}}, {"name":"u","type":["null","boolean","string"]}]}`,
	2: `{"type":"record","name":"Key","fields":[{"name":"id","type":"int"}]}`,
	3: `{"type":"record","name":"Envelope","namespace":"shop.t","fields":[
		{"name":"before","type":["null",{"type":"record","name":"Value","fields":[{"name":"id","type":"int"},
			{"name":"text","type":["null","string"]},
			{"name":"at","type":{"type":"long","connect.name":"io.debezium.time.MicroTimestamp"}}]}]},
		{"name":"after","type":["null","Value"]},
		{"name":"source","type":{"type":"record","name":"Source","fields":[
			{"name":"db","type":"string"},{"name":"table","type":"string"}]}},
		{"name":"op","type":"string"}]}`,
	4: `{"type":"record","name":"Tree","fields":[{"name":"next","type":["null","Tree"]}]}`,
}

func avroSchemas(id uint32) ([]string, error) {
	if registered[id] == "" {
		return nil, envelopes.ErrUnknownSchema
	}
	return list{registered[id]}, nil
}

type object = map[string]any

// encode uses another Avro library.
func encode(t testing.TB, id byte, value object) string {
	encoded, err := avro.MustParse(registered[uint32(id)]).AppendEncode([]byte{0, 0, 0, 0, id}, value)
	if err != nil {
		t.Fatal(err)
	}
	return string(encoded)
}

func avroRow(t testing.TB) string {
	return encode(t, 1, object{
		"id": int64(-7), "f": float32(0.1), "s": "é", "b": []byte{0, 255}, "p": big.NewRat(-1234, 100),
		"at": time.UnixMilli(1700000000123),
		"e":  "B", "l": []string{"A", "B"}, "m": map[string]float64{"k": 0.1}, "u": true,
	})
}

func TestAvro(t *testing.T) {
	row := avroRow(t)
	expectation{
		format: "avro",
		records: list{
			row, row[:len(row)-1], row + "x", `{"id":1}`, "\x00\x00\x00\x00\x09x", "\x00\x00\x00\x00\x04\x00",
		},
		columns: "id long, f float, s string, b binary, p decimal(9,2), at timestamptz, e string, l list<string>, m " +
			"map<string, double>, " +
			"u struct<member0: boolean, member1: string>",
		rows: `-7|0.1|é|AP8=|-12.34|2023-11-14T22:13:20.123000Z|B|["A","B"]|{"k":0.1}|{"member0":true,` +
			`"member1":null}`,
		rejects: list{"ends early", "1 bytes follow", "not Avro", "schema 9", "contains itself"},
	}.check(t, "")
}

func TestPathsReachIntoAnAvroMap(t *testing.T) {
	for want, options := range map[string]events.Options{
		`{}`:        {Drop: list{"m.k"}},
		`{"k":0.1}`: {Keep: list{"m.k"}},
	} {
		m := newMirror(options)
		m.feed(t, newDecoder(t, events.Config{Format: "avro", Schemas: avroSchemas}), avroRow(t))
		if len(m.rows[""]) != 1 || !slices.Contains(slices.Collect(maps.Values(m.rows[""][0])), want) {
			t.Errorf("got %v and the rejects %q, want the map %s", m.rows, m.rejects, want)
		}
	}
}

func TestDebeziumAvro(t *testing.T) {
	event := func(op string, id int32, text any) string {
		var after any
		if op != "d" {
			after = object{"id": id, "text": text, "at": int64(len(op) + int(op[0]))}
		}
		return encode(t, 2, object{"id": id}) + " => " +
			encode(t, 3, object{"before": nil, "after": after, "source": object{"db": "db", "table": "t"}, "op": op})
	}
	expectation{
		format: "debezium-avro",
		records: list{
			event("c", 1, "long"), event("c", 2, nil), event("u", 1, "__debezium_unavailable_value"),
			event("d", 2, nil),
		},
		columns: "id int, text string, at timestamp", rows: "1|long|1970-01-01T00:00:00.000118",
	}.check(t, "t")
}
