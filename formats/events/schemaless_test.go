package events_test

import (
	"encoding/base64"
	"fmt"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	"lakefeed/formats/events"
)

// schemaless inserts each value into the column v, with its place as the key.
func schemaless(values ...string) (records list) {
	for id, value := range values {
		if value != nextChunk {
			value = fmt.Sprintf(`{"id":%d} => `, id) + debezium("c", "null", fmt.Sprintf(`{"id":%d,"v":%s}`, id, value))
		}
		records = append(records, value)
	}
	return records
}

func TestDecimalsWithoutASchema(t *testing.T) {
	const halt = `Set columns.types: {"v": "decimal(10,2)"}`
	for name, c := range map[string]struct {
		declared     string
		values       list
		column, rows string
		halt         string
	}{
		"declared": {
			"decimal(10,2)", list{`"BNI="`, `"+y4="`, `"AA=="`, "1.5"}, "", "0|12.34; 1|-12.34; 2|0.00; 3|1.50", "",
		},
		"in a list": {
			"list<decimal(5,1)>", list{`["BNI=",null]`}, "list<decimal(5,1)>", "0|[123.4,null]", "",
		},
		"with its scale": {"decimal(10,2)", list{`{"scale":1,"value":"BNI="}`}, "", "0|123.40", ""},
		"digits": {
			"decimal(10,2)", list{`"12.34"`, nextChunk, `"1234"`}, "", "0|12.34; 2|1234.00", "",
		},
		"digits, by a later one": {"decimal(10,2)", list{`"1234"`, `"5"`}, "", "0|1234.00; 1|5.00", ""},
		"digits, by their number": {
			"decimal(10,0)", list{`"2024"`, `"2025"`, `"2026"`}, "", "0|2024; 1|2025; 2|2026", "",
		},
		"digits, by the size": {"decimal(4,0)", list{`"1234"`}, "", "0|1234", ""},
		"base64 of only digits": {
			"decimal(10,2)", list{`"BNI="`, nextChunk, `"1234"`}, "", "0|12.34; 2|-26588.24", "",
		},
		"base64, by a later one": {"decimal(10,2)", list{`"1234"`, `"BNI="`}, "", "0|-26588.24; 1|12.34", ""},
		"base64, by its sign":    {"decimal(10,2)", list{`"+123"`}, "", "0|-3036.89", ""},
		"either":                 {"decimal(10,2)", list{`"1234"`}, "", "", `"decimal(10,2,digits)"`},
		"said to be digits":      {"decimal(10,2,digits)", list{`"1234"`}, "decimal(10,2)", "0|1234.00", ""},
		"said to be base64":      {"decimal(10,2,base64)", list{`"1234"`}, "decimal(10,2)", "0|-26588.24", ""},
		"declared as text":       {"string", list{`"BNI="`}, "", "0|BNI=", ""},

		"undeclared":                 {"", list{`"BNI="`}, "", "", halt},
		"undeclared, in a list":      {"", list{`["BNI="]`}, "", "", `{"v": "list<decimal(10,2)>"}`},
		"undeclared, without a =":    {"", list{`"AYag"`, `"AMNQ"`}, "", "", halt},
		"undeclared, like a word":    {"", list{`"AMNQ"`, `"BNI="`}, "", "", halt},
		"undeclared, found later":    {"", list{`"AMNQ"`, nextChunk, `"BNI="`}, "string", "0|AMNQ", halt},
		"undeclared, with its scale": {"", list{`{"scale":3,"value":"+y4="}`}, "string", "0|-1.234", ""},
		"text, by a later one":       {"", list{`"BNI="`, `"hello"`}, "string", "0|BNI=; 1|hello", ""},
		"text, by an earlier one":    {"", list{`"hello"`, nextChunk, `"BNI="`}, "string", "0|hello; 2|BNI=", ""},
		"bytes that are not minimal": {"", list{`"AAE="`}, "string", "0|AAE=", ""},
	} {
		t.Run(name, func(t *testing.T) {
			e := expectation{format: "debezium", records: schemaless(c.values...), rows: c.rows}
			if c.declared != "" {
				e.types = map[string]string{"v": c.declared}
			}
			if c.column == "" {
				c.column = c.declared
			}
			if c.rows != "" {
				e.columns = "id long, v " + c.column
			}
			if c.halt != "" {
				e.halts = list{c.halt}
			}
			e.check(t, "t")
		})
	}
}

func TestADecimalKeyWithoutASchema(t *testing.T) {
	insert := func(id string) string { return `{"id":` + id + `} => ` + debezium("c", "null", `{"id":`+id+`}`) }
	expectation{
		format: "debezium", types: map[string]string{"id": "decimal(10,2)"},
		records: list{
			insert(`"BNI="`), insert(`"1234"`), insert(`"AQ=="`), nextChunk,
			`{"id":"1234"} => ` + debezium("d", "null", "null"), `{"id":"AQ=="} =>`,
		},
		columns: "id decimal(10,2)", rows: "12.34",
	}.check(t, "t")
}

func TestDecimalsInPlainRows(t *testing.T) {
	row := func(id, more string) string { return `{"id":` + id + `} => {"id":` + id + more + `}` }
	const unwrapped = `,"__deleted":"false"`
	declared := map[string]string{"id": "decimal(10,2)"}
	for name, e := range map[string]expectation{
		"unwrapped": {
			types: declared, records: list{row(`"BNI="`, unwrapped), row(`"1234"`, unwrapped), `{"id":"1234"} =>`},
			columns: "id decimal(10,2), __deleted string", rows: "12.34|false",
		},
		"unwrapped and undeclared": {records: list{row(`"BNI="`, unwrapped)}, halts: list{"seems to hold decimals"}},
		"of no known producer": {
			types: declared, records: list{row(`"1234"`, "")}, columns: "id decimal(10,2)", rows: "1234.00",
		},
		"said to be base64": {
			types: map[string]string{"id": "decimal(10,2,base64)"}, records: list{row(`"BNI="`, "")},
			columns: "id decimal(10,2)", rows: "12.34",
		},
	} {
		t.Run(name, func(t *testing.T) {
			e.format, e.key = "json", list{"id"}
			e.check(t, "")
		})
	}
}

func quotedEach(words []string) (values list) {
	for _, word := range words {
		values = append(values, `"`+word+`"`)
	}
	return values
}

func haltsAt(t *testing.T, chunks ...list) (halted bool, rowCount int) {
	m, d := newMirror(events.Options{}), newDecoder(t, events.Config{Format: "debezium"})
	for _, chunk := range chunks {
		m.feed(t, d, schemaless(quotedEach(chunk)...)...)
	}
	return len(m.halts) > 0, len(m.rows["t"])
}

func TestOrdinaryTextIsNoDecimal(t *testing.T) {
	const words = "paid open Anna John KJFK AB12 2024 iPad WiFi McDonald userName customer +15551234567 /api/v1/ " +
		"Win7 " +
		"d41d8cd98f00b204e9800998ecf8427e"
	for word := range strings.FieldsSeq(words) {
		if halted, _ := haltsAt(t, list{word}); halted {
			t.Errorf("%q alone halts the table", word)
		}
	}
	if halted, _ := haltsAt(t, append(strings.Fields(words), "iOS9")); halted {
		t.Error("one odd name among words halts the table")
	}
	if halted, _ := haltsAt(t, list{"aB3xK9mQ", "x7PqL0zT", "Qw9eRt2Y"}); halted {
		t.Error("random identifiers halt the table")
	}
}

// Amounts of three bytes have no padding, so only their letters tell them from words.
func TestUnpaddedDecimalsHalt(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	for range 200 {
		var amounts list
		for range 20 {
			cents := big.NewInt(1<<16 + random.Int64N(1<<23-1<<16))
			amounts = append(amounts, base64.StdEncoding.EncodeToString(cents.Bytes()))
		}
		if halted, rowCount := haltsAt(t, amounts); !halted || rowCount > 0 {
			t.Fatalf("%q gives %d rows", amounts, rowCount)
		}
	}
}

func TestADecimalAmidARunOfLikeEventsHalts(t *testing.T) {
	same := strings.Fields(strings.Repeat("AMNQ ", 300))
	halted, rowCount := haltsAt(t, same[:1], append(append(list{}, same...), "BNI=", "AMNQ"))
	if !halted || rowCount != len(same) {
		t.Errorf("halted is %v, with %d rows", halted, rowCount)
	}
}

func FuzzDecimalsWithoutASchema(f *testing.F) {
	f.Add(int64(1234), int64(-2658824))
	f.Fuzz(func(t *testing.T, first, second int64) {
		var values, want list
		for i, unscaled := range []int64{1, first, second} {
			encoded := big.NewInt(0).SetUint64(uint64(unscaled)).FillBytes(make([]byte, 8))
			for len(encoded) > 1 && int8(encoded[0]) == int8(encoded[1])>>7 {
				encoded = encoded[1:]
			}
			values = append(values, base64.StdEncoding.EncodeToString(encoded))
			want = append(want, fmt.Sprintf("%d|%d", i, unscaled))
		}
		expectation{
			format: "debezium", types: map[string]string{"v": "decimal(19,0)"},
			records: schemaless(quotedEach(values)...),
			columns: "id long, v decimal(19,0)", rows: strings.Join(want, "; "),
		}.check(t, "t")
	})
}
