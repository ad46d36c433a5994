package text

import (
	"strings"
	"testing"

	"lakefeed/formats/rows"
)

var idAndName = ReadOptions{Columns: []Column{named("id", long), named("name", str)}}

func TestJSONLines(t *testing.T) {
	whole := ReadOptions{Columns: indexed(str), FieldDelimiter: ","}
	point := structOf(rows.Field{Name: "x", Type: long, Required: true}, rows.Field{Name: "tags", Type: listOf(str)})
	runCases(t, JSONL, []readCase{
		{
			name: "whole records", options: whole, file: "{\"a\": 1,\"b\":2}\r\n\n\"x\"\n[1]",
			rows: `{"a": 1,"b":2} / "x" / [1]`,
		},
		{
			name: "keys", options: idAndName,
			file: "\ufeff" + `{"id":1,"name":"a\u00e9","x":{"id":9}}` + "\n" + `{"name":[1, 2],"id":"2"}` + "\n{}",
			rows: "1|aé / 2|[1, 2] / ∅|∅",
		},
		{
			name: "exact case wins", options: idAndName,
			file: `{"ID":1}` + "\n" + `{"id":2,"ID":3}` + "\n" + `{"ID":3,"id":4}`, rows: "1|∅ / 2|∅ / 4|∅",
		},
		{name: "every key", file: `{"a":1.50}` + "\n" + `{"b":true,"a":null}`, rows: "1.5|∅ / ∅|true"},
		{
			name: "a late key", options: ReadOptions{MaxRecordBytes: 16}, file: "{\"a\":1}\n{\"a\":2}\n{\"b\":3}\n",
			rows: "1|∅ / 2|∅ / ∅|3",
		},
		{name: "a late key by name", options: ReadOptions{MaxRecordBytes: 16, Columns: []Column{named("b", long)}},
			file: "{\"a\":1}\n{\"a\":2}\n{\"b\":3}\n", rows: "∅ / ∅ / 3"},
		{name: "no wanted key in a long file", options: idAndName, file: strings.Repeat("{\"a\":1}\n", 40_000),
			err: `line 1: no record has the key "id"`},
		{name: "as Python and people write it",
			file: "```json\n// a note\n{\"a\":NaN,\"b\":\"NaN,}\",}\n{\"a\":-Infinity}\n{\"a\":1}\n{,}",
			rows: "NaN|NaN,} / -Infinity|∅ / 1|∅", dirty: []string{"6: invalid JSON at byte 1"}},
		{
			name: "a whole record is not repaired", options: whole, file: "{\"a\":1,}\n",
			dirty: []string{"1: invalid JSON"},
		},
		{
			name: "dirty", options: idAndName, file: "{\"id\":1}\n{\"id\":1.5}\n\n{\"id\":\n7\n{\"id\":2}",
			rows: "1|∅ / 2|∅", dirty: []string{"2: has a fraction", "4: invalid JSON", "5: not a JSON object"},
		},
		{name: "nested", options: ReadOptions{Columns: []Column{named("p", point)}},
			file: `{"p":{"X":1,"tags":["a",2]}}` + "\n" + `{"p":{"tags":["b"]}}` + "\n" + `{"p":"{\"x\":3}"}`,
			rows: `{"x":1,"tags":["a","2"]} / {"x":3,"tags":null}`, dirty: []string{"2: x is required"}},
		{name: "numbers as times", options: ReadOptions{Columns: []Column{named("t", instant)}},
			file:  "{\"t\":1704164645678}\n{\"t\":20240102}\n{\"t\":1704164645}",
			rows:  "2024-01-02T03:04:05.678000Z / 2024-01-02T00:00:00.000000Z",
			dirty: []string{"3: looks like seconds"}},
		{name: "line delimiter", options: ReadOptions{LineDelimiter: "~~"}, file: `{"a":1}~~{"a":2}~~`, rows: "1 / 2"},
		{name: "skipHeader", options: ReadOptions{SkipHeader: true}, file: "title\n{\"a\":1}", rows: "1"},
		{
			name: "cut off", options: idAndName, file: "{\"id\":1}\n{\"id\":2,\"na",
			err: "line 2: the record that starts here never ends",
		},
		{name: "no wanted key", options: idAndName, file: `{"data":[{"id":1}]}`, err: `this one's keys are "data"`},
		{name: "an array", options: idAndName, file: `[{"id":1}]`, rows: "1|∅"},
		{name: "indented", options: whole, file: "{\n \"id\": 1\n}\n", rows: `{\n "id": 1\n}`},
		{name: "not JSON", file: "a,b\n", err: "not JSON objects"},
		{name: "index 1", options: ReadOptions{Columns: indexed(str, str)}, err: "there is no index 1"},
	})
}

func TestJSON(t *testing.T) {
	runCases(t, JSON, []readCase{
		{
			name: "array", options: idAndName,
			file: "[\r\n {\"id\": 1,\n  \"name\": \"]}\\\"\\\\\"},\n {\"id\": x},\n 5, {\"id\": 2},\n]\n",
			rows: `1|]}"\ / 2|∅`, dirty: []string{"4: invalid JSON", "5: not a JSON object"},
		},
		{
			name: "objects and arrays in a run", options: idAndName, file: `{"id":1}{"id":2} [{"id":3}] []`,
			rows: "1|∅ / 2|∅ / 3|∅",
		},
		{
			name: "whole records", options: ReadOptions{Columns: indexed(str)}, file: `[{"a": 1}, [2], "x", 4]`,
			rows: `{"a": 1} / [2] / "x" / 4`,
		},
		{name: "every key", file: `[{"a":1},{"b":2}]`, rows: "1|∅ / ∅|2"},
		{
			name: "longer than a record may be", options: ReadOptions{MaxRecordBytes: 16},
			file: "[" + strings.Repeat(`{"a":1},`, 9) + `{"a":1}]`, rows: strings.Repeat("1 / ", 9) + "1",
		},
		{name: "empty array", file: " [ ] "},
		{name: "cut in a record", file: "[{\"a\":1},\n{\"a\":", err: "line 2: the record that starts here never ends"},
		{name: "cut after a record", file: `[{"a":1}`, err: "the array is never closed"},
		{name: "cut after a comma", file: `[{"a":1},`, err: "the array is never closed"},
		{name: "missing comma", file: "[{\"a\":1}\n{\"a\":2}]", err: `line 2: expected ',' or ']', found "{"`},
		{name: "open string", file: "[{\"a\":\"x},\n{\"a\":2}]", err: "line 1: a string is not closed"},
		{name: "CSV", file: "a,b\n", err: "expected a JSON array or object"},
		{name: "skipHeader", options: ReadOptions{SkipHeader: true}, err: "has no header"},
	})
}
