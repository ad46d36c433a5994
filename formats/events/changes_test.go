package events_test

import (
	"testing"
)

func debezium(op, before, after string) string {
	return `{"before":` + before + `,"after":` + after + `,"source":{"db":"db","table":"t"},"op":"` + op + `"}`
}

// typed is an insert with Connect's schema, of one field.
func typed(field, value string) string {
	return `{"schema":{"type":"struct","fields":[{"type":"struct","field":"after","fields":[{"field":"v",` + field +
		`}]}]},"payload":` +
		debezium("c", "null", `{"v":`+value+"}") + "}"
}

func logical(kind, name string) string {
	return `"type":"` + kind + `","name":"io.debezium.` + name + `"`
}

func decimal(precision, scale string) string {
	return `"type":"bytes","name":"org.apache.kafka.connect.data.Decimal",` +
		`"parameters":{"connect.decimal.precision":"` + precision + `","scale":"` + scale + `"}`
}

func TestDebeziumTypes(t *testing.T) {
	for _, c := range [][4]string{
		{logical("int32", "time.Date"), "-1", "date", "1969-12-31"},
		{logical("int32", "time.Time"), "1500", "string", "00:00:01.5"},
		{logical("int64", "time.NanoTime"), "1", "string", "00:00:00.000000001"},
		{logical("int64", "time.Timestamp"), "-1", "timestamp", "1969-12-31T23:59:59.999000"},
		{logical("int64", "time.Timestamp"), "9223372036825200000", "timestamp", "9999-12-31T23:59:59.999999"},
		{logical("int64", "time.NanoTimestamp"), "1700000000123456789", "string", "2023-11-14T22:13:20.123456789"},
		{
			logical("string", "time.ZonedTimestamp"), `"2026-01-31T08:00:00.5+08:00"`, "timestamptz",
			"2026-01-31T00:00:00.500000Z",
		},
		{logical("string", "time.IsoDate"), `"2026-01-31Z"`, "date", "2026-01-31"},
		{logical("string", "data.Json"), `"{\"a\": 1}"`, "string", `{"a": 1}`},
		{logical("struct", "data.VariableScaleDecimal"), `{"scale":3,"value":"+y4="}`, "string", "-1.234"},
		{decimal("20", "0"), `"AP//////////"`, "decimal(20,0)", "18446744073709551615"},
		{decimal("50", "2"), `"BNI="`, "string", "12.34"},
		{decimal("5", "2"), `12.3`, "decimal(5,2)", "12.30"},
		{`"type":"float"`, `3.1400001`, "float", "3.14"},
		{`"type":"double"`, `"-Infinity"`, "double", "-Infinity"},
		{`"type":"bytes"`, `"AP8="`, "binary", "AP8="},
		{`"type":"array","items":{` + decimal("5", "2") + `}`, `["BNI=",null]`, "list<decimal(5,2)>", "[12.34,null]"},
		{
			`"type":"map","keys":{"type":"int32"},"values":{"type":"string"}`, `[[1,"a"]]`, "map<int, string>",
			`{"1":"a"}`,
		},
	} {
		expectation{
			format: "debezium", records: list{typed(c[0], c[1]), typed(c[0], c[1])},
			columns: "v " + c[2] + ", _op string", rows: c[3] + "|insert; " + c[3] + "|insert",
		}.check(t, "t")
	}
}

func canal(kind, rest string) string {
	return `{"database":"db","table":"t","pkNames":["id"],"isDdl":` +
		map[bool]string{true: "true", false: "false"}[kind == "ALTER"] + `,"type":"` + kind + `",` + rest + "}"
}

func TestChangeEvents(t *testing.T) {
	const twoInts = `"mysqlType":{"id":"int","a":"int","b":"int"},`
	for name, e := range map[string]expectation{
		"Debezium's other records": {
			format: "debezium",
			records: list{
				`{"ts_ms":1}`, `{"status":"BEGIN","id":"1","ts_ms":1}`, `{"op":"m","source":{"db":"db"},"message":{}}`,
				`{"source":{"db":"db","table":"t"},"ddl":"CREATE TABLE t (a int)"}`, `{"id":1}`,
				debezium("x", "null", "{}"), debezium("c", "null", "null"),
			},
			rejects: list{"use the format json", "unknown op", "no object as its new row"},
		},
		"a tombstone that compaction left alone": {
			format: "debezium",
			records: list{
				`{"id":1} => ` + debezium("c", "null", `{"id":1}`), `{"id":2} => ` + debezium("c", "null", `{"id":2}`),
				nextChunk, `{"id":1} =>`,
			},
			columns: "id long", rows: "2",
		},
		"a Kafka key that names no columns": {
			format: "debezium", records: list{`Struct{id=1} => ` + debezium("c", "null", `{"id":1}`)},
			rejects: list{"lake.key"},
		},
		"the source's key changes": {
			format: "debezium",
			records: list{
				`{"a":1} => ` + debezium("c", "null", `{"a":1,"b":1}`), nextChunk,
				`{"b":2} => ` + debezium("c", "null", `{"a":1,"b":2}`),
			},
			columns: "a long, b long", rows: "1|1", halts: list{"the source's key is now [b]"},
		},
		"types widen, also inside others": {
			format: "debezium",
			records: list{
				typed(`"type":"array","items":{`+decimal("5", "2")+`}`, `[1]`),
				typed(`"type":"array","items":{`+decimal("9", "1")+`}`, `[12345678.9]`),
				typed(`"type":"array","items":{`+decimal("9", "3")+`}`, `[1]`), typed(`"type":"int32"`, "1"),
			},
			columns: "v list<decimal(10,2)>, _op string", rows: "[1.00]|insert; [12345678.90]|insert",
			halts: list{"now sends list<decimal(9,3)>"},
		},
		"a MySQL time beyond a day": {
			format: "debezium", records: list{typed(logical("int64", "time.MicroTime"), "-1000000")},
			columns: "v string, _op string", rows: "-00:00:01|insert",
		},
		"the same as text": {
			format: "debezium", types: map[string]string{"v": "string"},
			records: list{typed(logical("int64", "time.MicroTime"), "-1000000")},
			columns: "v string, _op string", rows: "-00:00:01.000000|insert",
		},
		"Canal's rows stand or fall together": {
			format: "canal",
			records: list{
				canal("INSERT", twoInts+`"data":[{"id":"1","a":"1"},{"id":"2","a":"2"}]`),
				canal("INSERT", twoInts+`"data":[{"id":"3"},{"id":"x"}]`),
				canal("UPDATE", twoInts+`"data":[{"id":"1","a":"5"},{"id":"9","a":"2"}],"old":[{"a":"1"},{"id":"2"}]`),
			},
			columns: "id int, a int, b int", rows: "1|5|-; 9|2|-", rejects: list{`column id: "x"`},
		},
		"Canal's spellings": {
			format: "canal",
			records: list{canal("INSERT",
				`"mysqlType":{"id":"int(10) unsigned","e":"enum('a,b','it''s')","s":"set('x','y','z')",`+
					`"d":"datetime","b":"bit(1)"},`+
					`"data":[{"id":"4294967295","e":"2","s":"5","d":"0000-00-00 00:00:00","b":"1"}]`)},
			columns: "id long, e string, s string, d timestamp, b boolean", rows: "4294967295|it's|x,z|-|true",
		},
		"renames": {
			format: "canal",
			records: list{
				canal("INSERT", twoInts+`"data":[{"id":"1","a":"1","b":"2"}]`),
				canal("ALTER",
					"\"sql\":\"/* , change id x int */ alter table db.t change a b int comment ', change id y', "+
						"rename column `b` to a, rename index id to z\""),
				canal("ALTER", `"sql":"ALTER TABLE t RENAME COLUMN a TO id"`),
			},
			columns: "id int, b int, a int", rows: "1|1|2", halts: list{"the table has both"},
		},
		"Maxwell's Kafka keys": {
			format: "maxwell",
			records: list{
				`{"database":"db","table":"t","pk.id":1} => {"database":"db","table":"t","type":"insert",` +
					`"data":{"id":1,"a":1}}`,
				`{"database":"db","table":"t","type":"bootstrap-start","data":{}}`, nextChunk,
				`["db","t",[{"id":2}]] => {"database":"db","table":"t","type":"update","data":{"id":2,"a":1},` +
					`"old":{"id":1}}`,
				`{"database":"db","table":"t","type":"table-alter","sql":"alter table t change a b int"}`,
			},
			columns: "id long, b long", rows: "2|1",
		},
		"DataWorks' update in two messages": {
			format: "dataworks",
			records: list{
				dataWorks("INSERT", "after", "1", "1.5"), dataWorks("UPDATE_BEFOR", "before", "1", "1.5"),
				dataWorks("UPDATE_AFTER", "after", "2", "2.5"), `{"payload":{"op":"MHEARTBEAT"}}`,
				dataWorks("INSERT", "after", "3", "0.12345678901234567891"),
			},
			columns: "id long, v double", rows: "2|2.5", rejects: list{"lose digits"},
		},
	} {
		t.Run(name, func(t *testing.T) { e.check(t, "t") })
	}
}

func dataWorks(op, image, id, value string) string {
	return `{"schema":{"dataColumn":[{"name":"id","type":"LONG"},{"name":"v","type":"DOUBLE"}],"primaryKey":["id"],` +
		`"source":{"dbName":"db","tableName":"t"}},` +
		`"payload":{"op":"` + op + `","` + image + `":{"dataColumn":{"id":` + id + `,"v":"` + value + `"}}}}`
}

func TestAnotherToolsEventsAreRejected(t *testing.T) {
	samples := map[string]string{
		"debezium": debezium("c", "null", `{"id":1}`), "canal": canal("INSERT", `"data":[{"id":"1"}]`),
		"dataworks": dataWorks("INSERT", "after", "1", "1"),
		"maxwell":   `{"database":"db","table":"t","type":"insert","data":{"id":1}}`,
		"ogg":       `{"table":"db.t","op_type":"I","after":{"id":1}}`,
	}
	for format := range samples {
		for other, sample := range samples {
			if other != format {
				expectation{format: format, records: list{sample}, rejects: list{"format"}}.check(t, "t")
			}
		}
	}
}
