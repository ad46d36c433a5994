package events_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/twmb/avro"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// keyedBy is a Debezium event of a table whose only column, v, is its key.
func keyedBy(field, value string) string { return `{"v":` + value + `} => ` + typed(field, value) }

// fromConnector is typed, with the name of the connector in the schema.
func fromConnector(connector, field, value string) string {
	source := `{"type":"struct","field":"source","name":"io.debezium.connector.` + connector + `.Source"},`
	return strings.Replace(typed(field, value), `"fields":[`, `"fields":[`+source, 1)
}

// canalValue inserts a value of a MySQL type into the key column id, or beside the key 1.
func canalValue(column, mysqlType, value string) string {
	if column == "id" {
		return canal("INSERT", fmt.Sprintf(`"mysqlType":{"id":%q},"data":[{"id":%q}]`, mysqlType, value))
	}
	return canal("INSERT", fmt.Sprintf(`"mysqlType":{"id":"int","v":%q},"data":[{"id":"1","v":%q}]`, mysqlType, value))
}

var (
	debeziumDate   = logical("int32", "time.Date")
	debeziumMicros = logical("int64", "time.MicroTimestamp")
	debeziumZoned  = logical("string", "time.ZonedTimestamp")
	debeziumClock  = logical("int64", "time.MicroTime")
	unsignedLong   = `"type":"int64","parameters":{"__debezium.source.column.type":"BIGINT UNSIGNED"}`
)

// The events' values are those that Debezium 3.4 sent, from snapshots and from the log, in its various modes.
func TestDebeziumEdgeValues(t *testing.T) {
	const last, first = "9999-12-31T23:59:59.999999", "0001-01-01T00:00:00.000000"
	connect := func(kind, name string) string {
		return `"type":"` + kind + `","name":"org.apache.kafka.connect.data.` + name + `"`
	}
	isoDate, isoTimestamp := logical("string", "time.IsoDate"), logical("string", "time.IsoTimestamp")
	for _, c := range [][4]string{
		{debeziumDate, "-2147472692", "date", "9999-12-31"},
		{debeziumDate, "-2147472691", "date", "0001-01-01"},
		{debeziumDate, "-622191234", "date", "9999-12-31"},
		{connect("int32", "Date"), "-625821272", "date", "0001-01-01"},
		{debeziumDate, "2145042905", "date", "5874897-12-31"},
		{debeziumDate, "-2440222", "date", "-4712-11-24"},
		{isoDate, `"-5877611-06-21Z"`, "date", "9999-12-31"},
		{isoDate, `"+292269055-12-02Z"`, "date", "0001-01-01"},
		{isoDate, `"+5874897-12-31Z"`, "date", "5874897-12-31"},
		{debeziumMicros, "-9223372036832400000", "timestamp", first},
		{logical("int64", "time.Timestamp"), "9223372036825200", "timestamp", last},
		{connect("int64", "Timestamp"), "-9223372036832400", "timestamp", first},
		{logical("int64", "time.Timestamp"), "9224318015999999", "string", "294276-12-31T23:59:59.999000"},
		{isoTimestamp, `"+294247-01-10T04:00:25.2Z"`, "timestamp", last},
		{isoTimestamp, `"-290308-12-21T19:59:27.6Z"`, "timestamp", first},
		{isoTimestamp, `"+294246-01-01T00:00:00Z"`, "timestamp", "294246-01-01T00:00:00.000000"},
		{logical("int64", "time.NanoTimestamp"), "-29575808000", "string", "infinity"},
		{logical("int64", "time.NanoTimestamp"), "-9223372036854775808", "string", "-infinity"},
		{debeziumZoned, `"+292269055-12-02T23:00:00.000000Z"`, "timestamptz", first + "Z"},
		{debeziumZoned, `"+294276-12-31T23:59:59.999999Z"`, "string", "294276-12-31T23:59:59.999999Z"},
		{debeziumZoned, `"2026-01-31T08:00:00.1234567+08:00"`, "string", "2026-01-31T08:00:00.1234567+08:00"},
		{debeziumClock, "1000", "string", "00:00:00.001"},
		{debeziumClock, "86400000000", "string", "24:00:00"},
		{debeziumClock, "-3020399000000", "string", "-838:59:59"},
		{connect("int32", "Time"), "86400000", "string", "24:00:00"},
		{logical("string", "time.IsoTime"), `"01:02:30Z"`, "string", "01:02:30"},
		{
			`"type":"array","items":{` + debeziumDate + `}`, "[-622191234,0]", "list<date>",
			`["9999-12-31","1970-01-01"]`,
		},
		{`"type":"array","items":{` + debeziumClock + `}`, "[86400000000]", "list<string>", `["24:00:00"]`},
		{decimal("2", "2045"), "99000", "decimal(5,0)", "99000"},
		{unsignedLong, "-1", "decimal(20,0)", "18446744073709551615"},
		{logical("string", "data.Enum") + `,"parameters":{"allowed":"a\\,b,c"}`, `"a\\,b"`, "string", "a,b"},
	} {
		expectation{
			format: "debezium", records: list{typed(c[0], c[1]), typed(c[0], c[1])},
			columns: "v " + c[2] + ", _op string", rows: c[3] + "|insert; " + c[3] + "|insert",
		}.check(t, "t")
	}
}

func TestEdgeValuesAndKeys(t *testing.T) {
	const sevenDigits = `"2026-01-31T08:00:00.1234567Z"`
	for name, e := range map[string]expectation{
		"infinite dates stay apart from the last day": {
			records: list{
				keyedBy(debeziumDate, "2932896"),
				keyedBy(debeziumDate, "-622191234"),
				keyedBy(debeziumDate, "-2147472692"),
			},
			columns: "v string", rows: "9999-12-31; infinity",
		},
		"so do infinite timestamps": {
			records: list{
				keyedBy(debeziumMicros, "-62135596800000000"),
				keyedBy(debeziumMicros, "-9223372036832400000"),
			},
			columns: "v string", rows: "-infinity; 0001-01-01T00:00:00.000000",
		},
		"ordinary dates in a key stay dates": {
			records: list{keyedBy(debeziumDate, "2932896"), keyedBy(debeziumDate, "0")},
			columns: "v date", rows: "1970-01-01; 9999-12-31",
		},
		"a snapshot and the log spell one key differently": {
			types: map[string]string{"v": "string"},
			records: list{
				keyedBy(debeziumZoned, `"2024-01-01T01:02:03.5Z"`),
				keyedBy(debeziumZoned, `"2024-01-01T01:02:03.500Z"`),
			},
			columns: "v string", rows: "2024-01-01T01:02:03.500000Z",
		},
		"keys that differ in the seventh digit": {
			records: list{keyedBy(debeziumZoned, `"2026-01-31T08:00:00.123456Z"`), keyedBy(debeziumZoned, sevenDigits)},
			columns: "v string", rows: "2026-01-31T08:00:00.1234567Z; 2026-01-31T08:00:00.123456Z",
		},
		"SQL Server's seventh digit may come at any time": {
			records: list{
				fromConnector("sqlserver", debeziumZoned, `"2026-01-31T08:00:00Z"`), nextChunk,
				fromConnector("sqlserver", debeziumZoned, sevenDigits),
			},
			columns: "v string, _op string",
			rows:    "2026-01-31T08:00:00.000000Z|insert; 2026-01-31T08:00:00.1234567Z|insert",
		},
		"a declared type cuts it off": {
			types: map[string]string{"v": "timestamptz"}, records: list{typed(debeziumZoned, sevenDigits)},
			columns: "v timestamptz, _op string", rows: "2026-01-31T08:00:00.123456Z|insert",
		},
		"MySQL's zero TIMESTAMP": {
			records: list{fromConnector("mysql", debeziumZoned, `"1970-01-01T00:00:00.000Z"`)},
			columns: "v timestamptz, _op string", rows: "-|insert",
		},
		"a BOOLEAN that a snapshot sent as a number": {
			records: list{typed(`"type":"int16"`, "5"), typed(`"type":"boolean"`, "true")},
			columns: "v int, _op string", rows: "1|insert; 5|insert",
		},
		"a declared unsigned integer": {
			types: map[string]string{"v": "uint64"}, records: list{typed(`"type":"int64"`, "-1")},
			columns: "v decimal(20,0), _op string", rows: "18446744073709551615|insert",
		},
		"bytes as hexadecimal digits": {
			types: map[string]string{"v": "binary(hex)"}, records: list{typed(`"type":"string"`, `"fbff"`)},
			columns: "v binary, _op string", rows: "+/8=|insert",
		},
		"bytes as URL-safe base64": {
			types: map[string]string{"v": "binary"}, records: list{typed(`"type":"string"`, `"-_8="`)},
			columns: "v binary, _op string", rows: "+/8=|insert",
		},
		"Canal's times": {
			format: "canal",
			records: list{
				canalValue("id", "time", "30:00:00"),
				nextChunk, canalValue("id", "time(3)", "-01:00:00.500"),
			},
			columns: "id string", rows: "-01:00:00.5; 30:00:00",
		},
		"Canal's zero date as a key": {
			format: "canal",
			records: list{
				canalValue("id", "datetime", "1970-01-01 00:00:00"),
				canalValue("id", "datetime", "0000-00-00 00:00:00"),
			},
			columns: "id string", rows: "0000-00-00T00:00:00.000000; 1970-01-01T00:00:00.000000",
		},
		"Canal's date without a month": {
			format:  "canal",
			records: list{canalValue("v", "date", "2024-01-10"), canalValue("v", "date", "2024-00-10")},
			columns: "id int, v string", rows: "1|2024-00-10",
		},
		"Maxwell's empty set, and JSON of several kinds": {
			format: "maxwell",
			records: list{
				`{"table":"t","type":"insert","primary_key_columns":["id"],"data":{"id":1,"s":[],"j":{"a":1},"e":{}}}`,
				`{"table":"t","type":"insert","primary_key_columns":["id"],"data":{"id":2,"j":[1]}}`, nextChunk,
				`{"table":"t","type":"insert","primary_key_columns":["id"],"data":{"id":3,"s":["a"],"e":{"b":2}}}`,
			},
			columns: "id long, s list<string>, j string, e string",
			rows:    `1|[]|{"a":1}|{}; 2|-|[1]|-; 3|["a"]|-|{"b":2}`,
		},
		"a double that starts with NaN": {
			records: list{debezium("c", "null", `{"v":"NaN"}`), debezium("c", "null", `{"v":1}`)},
			columns: "v double, _op string", rows: "1|insert; NaN|insert",
		},
	} {
		t.Run(name, func(t *testing.T) {
			if e.format == "" {
				e.format = "debezium"
			}
			e.check(t, "t")
		})
	}
}

// storedColumn is a table that exists, with the one column v. It is keyed, and so holds no _op.
func storedColumn(t *testing.T, columnType string, types map[string]string) *mirror {
	parse := func(text string) events.Declared {
		declared, err := events.ParseDeclared(text)
		if err != nil {
			t.Fatal(err)
		}
		return declared
	}
	m := newMirror(events.Options{Types: map[string]events.Declared{}})
	for name, text := range types {
		m.options.Types[name] = parse(text)
	}
	field := rows.Field{ID: 1, Name: "v", Type: parse(columnType).Type, Required: true}
	schema := &rows.Schema{Fields: []rows.Field{field}, Key: []int{1}, LastID: 1}
	m.tables["t"] = &events.Table{Name: "t", Options: &m.options, Schema: schema}
	return m
}

// A column keeps its type whatever a new one would get, and refuses what it cannot hold or tell apart.
func TestEdgeKeysInColumnsThatExist(t *testing.T) {
	untyped := func(value string) string { return `{"v":` + value + `} => ` + debezium("c", "null", `{"v":`+value+`}`) }
	for _, c := range []struct{ column, declared, record, row, refusal string }{
		{column: "time", record: keyedBy(debeziumClock, "1000"), row: "00:00:00.001000"},
		{column: "time", record: keyedBy(debeziumClock, "86400000000"), refusal: `columns.types: {"v": "string"}`},
		{column: "long", record: keyedBy(unsignedLong, "7"), row: "7"},
		{column: "long", record: keyedBy(unsignedLong, "-1"), refusal: "lose digits"},
		{column: "date", record: keyedBy(debeziumDate, "2932897"), row: "10000-01-01"},
		{column: "date", record: keyedBy(debeziumDate, "-2147472692"), refusal: "another row may have that date"},
		{column: "timestamp", record: keyedBy(debeziumMicros, "-9223372036853775810"), refusal: "columns.drop"},
		{
			column: "timestamptz", declared: "timestamptz",
			record:  keyedBy(debeziumZoned, `"2026-01-31T08:00:00.1234567Z"`),
			refusal: "two keys may differ",
		},
		{column: "decimal(20,0)", record: keyedBy(`"type":"int64"`, "-1"), refusal: `{"v": "uint64"}`},
		{column: "decimal(20,0)", declared: "decimal(20,0)", record: keyedBy(`"type":"int64"`, "-1"), row: "-1"},
		{column: "decimal(9,2)", record: untyped(`"BNI="`), refusal: `{"v": "decimal(9,2)"}`},
		{column: "string", record: untyped(`"BNI="`), refusal: "remove the table"},
		{column: "string", record: untyped(`"iOS9"`), row: "iOS9"},
		{column: "string", record: untyped("108000000000"), refusal: `{"v": "timespan(us)"}`},
		{column: "string", declared: "timespan(us)", record: untyped("108000000000"), row: "30:00:00"},
		{column: "string", declared: "string", record: untyped("108000000000"), row: "108000000000"},
	} {
		types := map[string]string{}
		if c.declared != "" {
			types["v"] = c.declared
		}
		m := storedColumn(t, c.column, types)
		m.feed(t, newDecoder(t, events.Config{Format: "debezium"}), c.record)
		refusal := strings.Join(append(m.rejects, m.halts...), "")
		if m.shown("t") != c.row || !strings.Contains(refusal, c.refusal) || c.refusal == "" && refusal != "" {
			t.Errorf("%+v gives the row %q and the refusal %q", c, m.shown("t"), refusal)
		}
	}
}

func TestDebeziumEdgeValuesInAvro(t *testing.T) {
	const schema = `{"type":"record","name":"Envelope","fields":[
		{"name":"after","type":["null",{"type":"record","name":"Value","fields":[
			{"name":"day","type":{"type":"int","connect.name":"io.debezium.time.Date"}},
			{"name":"span","type":{"type":"long","connect.name":"io.debezium.time.MicroTime"}},
			{"name":"at","type":["null",{"type":"string","connect.name":"io.debezium.time.ZonedTimestamp"}]}]}]},
		{"name":"source","type":{"type":"record","name":"Source",
			"connect.name":"io.debezium.connector.sqlserver.Source",
			"fields":[{"name":"table","type":"string"}]}},
		{"name":"op","type":"string"}]}`
	record, err := avro.MustParse(schema).AppendEncode([]byte{0, 0, 0, 0, 1}, object{
		"after":  object{"day": int32(-2147472692), "span": int64(-3600_000_000), "at": "2026-01-31T08:00:00Z"},
		"source": object{"table": "t"}, "op": "c",
	})
	if err != nil {
		t.Fatal(err)
	}
	schemas := func(uint32) ([]string, error) { return list{schema}, nil }
	m := newMirror(events.Options{})
	m.feed(t, newDecoder(t, events.Config{Format: "debezium-avro", Schemas: schemas}), string(record))
	got := m.columns("t") + ": " + m.shown("t")
	const want = "day date, span string, at string, _op string: 9999-12-31|-01:00:00|2026-01-31T08:00:00.000000Z|insert"
	if got != want {
		t.Errorf("got %s\nwant %s", got, want)
	}
}
