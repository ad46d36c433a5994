package events_test

import (
	"fmt"
	"strings"
	"testing"
)

func TestPlainJSON(t *testing.T) {
	var manyKeys []string
	for i := range 5001 {
		manyKeys = append(manyKeys, fmt.Sprintf(`"k%d":1`, i))
	}
	for name, e := range map[string]expectation{
		"scalars, however they are spaced and escaped": {
			records: list{
				`{"a":1,"b":"é\n","c":true,"d":1.5}`,
				"\ufeff{ \"D\" : 15e-1 ,\r\n\"c\":true, \"\\u0062\":\"\\u00e9\\n\", \"a\":1 }\n",
			},
			columns: "a long, b string, c boolean, d double", rows: `1|é\n|true|1.5; 1|é\n|true|1.5`,
		},
		"a later fraction makes a double": {
			records: list{`{"a":10}`, `{"a":10.5}`}, columns: "a double", rows: "10; 10.5",
		},
		"a fraction for a stored long": {
			records: list{`{"a":10}`, nextChunk, `{"a":10.5}`}, columns: "a long", rows: "10",
			rejects: list{"10.5 does not fit the type long: it would lose digits"},
		},
		"no digit is lost": {
			records: list{`{"a":18446744073709551615,"b":0.12345678901234567891,"c":1e400,"d":9007199254740993}`},
			columns: "a decimal(38,0), b decimal(38,20), c string, d long",
			rows:    "18446744073709551615|0.12345678901234567891|1e400|9007199254740993",
		},
		"a stored double takes only what it holds": {
			records: list{`{"a":0.5}`, nextChunk, `{"a":9007199254740993}`, `{"a":0.30000000000000004}`, `{"a":"NaN"}`},
			columns: "a double", rows: "0.30000000000000004; 0.5; NaN", rejects: list{"lose digits"},
		},
		"quoted numbers": {
			records: list{`{"a":1}`, `{"a":"2"}`, `{"a":"007"}`}, columns: "a long", rows: "1; 2",
			rejects: list{`"007"`},
		},
		"text takes anything": {
			records: list{`{"a":"x"}`, `{"a":1.50}`, `{"a":{"b": 1}}`}, columns: "a string", rows: `1.50; x; {"b": 1}`,
		},
		"nested values grow": {
			records: list{
				`{"a":{"x":1},"l":[]}`, `{"l":[{"p":1},null]}`, nextChunk,
				`{"a":{"y":"z"},"l":[{"q":[true]}],"m":[1,"x"]}`,
			},
			columns: "a struct<x: long, y: string>, l list<struct<p: long, q: list<boolean>>>, m list<string>",
			rows:    `-|[{"p":1},null]|-; {"x":1}|[]|-; {"x":null,"y":"z"}|[{"p":null,"q":[true]}]|["1","x"]`,
		},
		"a rejected record leaves no column": {
			records: list{`{"a":1}`, `{"new":1,"a":"x"}`, `{"a":2}`}, columns: "a long", rows: "1; 2",
			rejects: list{"column a"},
		},
		"bad records": {
			records: list{
				`{"a":1`, `[1]`, ``, `{"a":1}{"a":2}`, "{\"a\":\"\xff\"}", `{"a":1,"a":2}`, `{"":1}`, `{}`,
				`{"a":{"b":1},"a.b":2}`,
				`{"a":` + strings.Repeat("[", 100), strings.Repeat(" ", 2<<20),
				"{" + strings.Join(manyKeys, ",") + "}", "\x00\x00\x00\x00\x01x",
			},
			rejects: list{
				"at byte 6", "not an object", "the text ends", "end of the document", "UTF-8", "twice", "empty name",
				"no value", "both be known as a.b",
				"64 deep", "maxRecordSize", "over 5000 columns", "formats avro",
			},
		},
		"declared types": {
			types: map[string]string{
				"P": "decimal(6,2)", "at": "timestamptz(ms)", "on": "date", "j": "json", "m": "map<string, int>",
				"b": "binary", "f": "float",
			},
			records: list{
				`{"p":"1.5","at":1700000000123,"on":"2026-01-31","j":"x","m":{"k":1},"b":"AQI=","f":0.1}`,
				`{"at":"2023-11-15 06:13:20+08:00","on":"0000-00-00"}`,
				`{"p":1.005}`, `{"on":"2026-02-30"}`, `{"on":20000}`, `{"m":{"k":3000000000}}`,
			},
			columns: "p decimal(6,2), at timestamptz, on date, j string, m map<string, int>, b binary, f float",
			rows: `-|2023-11-14T22:13:20.000000Z|-|-|-|-|-; 1.50|2023-11-14T22:13:20.123000Z|2026-01-31|"x"|{"k":` +
				`1}|AQI=|0.1`,
			rejects: list{"lose digits", "2026-02-30", "needs its unit", "column m.value"},
		},
		"keys": {
			key: list{"ID"},
			records: list{
				`{"v":0}`, `{"id":"a","v":1}`, `{"id":"b","v":1}`, `{"id":"a","v":2}`, `{"id":null}`, `b =>`,
				`{"other":1} =>`,
			},
			columns: "id string, v long", rows: "a|2",
			rejects: list{"key column ID is missing", "key column id is missing", "does not give key column id"},
		},
		"Connect's envelope": {
			records: list{
				`{"schema":{"type":"struct","fields":[{"field":"d","type":"int32",` +
					`"name":"org.apache.kafka.connect.data.Date"}]},"payload":{"d":1}}`,
			},
			columns: "d date", rows: "1970-01-02",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e.format = "json"
			e.check(t, "")
		})
	}
}
