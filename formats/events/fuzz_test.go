package events_test

import (
	"encoding/json"
	"strings"
	"testing"

	"lakefeed/formats/events"
	"lakefeed/formats/events/avro"
)

var formats = list{"json", "debezium", "canal", "maxwell", "ogg", "dataworks", "avro", "debezium-avro"}

// FuzzDecode reaches the JSON scanner, Avro, the envelopes, DDL and the conversions.
func FuzzDecode(f *testing.F) {
	f.Add(uint8(0), `{"id":1,"a":[{"b":1.5e3}],"at":"2026-01-31T08:00:00Z"}`, `1 =>`)
	f.Add(uint8(1), `{"id":1} => `+debezium("u", `{"id":2}`, `{"id":1,"t":"__debezium_unavailable_value"}`),
		typed(decimal("5", "2"), `"BNI="`))
	f.Add(uint8(2), canal("INSERT", `"mysqlType":{"id":"int","e":"set('a')"},"data":[{"id":"1","e":"1"}]`),
		canal("ALTER", `"sql":"alter table t change e f int"`))
	f.Add(uint8(3), `["db","t",[{"id":2}]] => {"table":"t","type":"insert","data":{"id":2}}`,
		`{"table":"t","type":"delete","data":{"id":2}}`)
	f.Add(uint8(4), `{"table":"a.t","op_type":"I","primary_keys":["id"],"after":{"id":1,"a":1}}`,
		`{"table":"a.t","op_type":"U","after":{"id":1}}`)
	f.Add(uint8(5), dataWorks("INSERT", "after", "1", "1"), dataWorks("DELETE", "before", "1", "1"))
	f.Add(uint8(6), avroRow(f), "")
	f.Fuzz(func(t *testing.T, choice uint8, first, second string) {
		options := events.Options{
			Mode: []events.Mode{events.Mirror, events.SoftDelete, events.ChangeLog}[choice/8%3], Times: list{"at"},
		}
		if choice >= 128 && options.Mode != events.ChangeLog {
			options.Key = list{"id"}
		}
		m, format := newMirror(options), formats[choice%8]
		d := newDecoder(t, events.Config{Format: format, Schemas: avroSchemas})
		m.feed(t, d, first)
		if format == "json" && len(m.rejects) == 0 && !strings.Contains(first, " =>") &&
			!json.Valid([]byte(strings.TrimPrefix(first, "\ufeff"))) {
			t.Fatal("invalid JSON was accepted")
		}
		m.feed(t, d, second, first, second)
	})
}

func FuzzParseDeclared(f *testing.F) {
	f.Add("struct<a: list<decimal(10,2)>, b: map<string, timestamp(ms) with time zone>>")
	f.Fuzz(func(t *testing.T, text string) {
		if declared, err := events.ParseDeclared(text); err == nil && declared.Type.Arrow() == nil {
			t.Fatal("a type without an Arrow form")
		}
	})
}

func FuzzAvroSchema(f *testing.F) {
	f.Add(registered[1], []byte(avroRow(f)[5:]))
	f.Fuzz(func(t *testing.T, schema string, data []byte) {
		if parsed, err := avro.ParseSchema(schema); err == nil {
			if v, err := new(avro.Decoder).Decode(parsed, data); err == nil && len(v.At(0)) != len(v) {
				t.Fatal("the value does not span its nodes")
			}
		}
	})
}
