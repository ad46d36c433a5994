package sqlrows

import (
	"strings"
	"testing"

	"lakefeed/formats/rows"
)

var (
	integers = Column{Type: "int", Array: true}
	texts    = Column{Type: "text", Array: true}
)

// cases give a value as JSON, or after ! a part of its fault.
var cases = []struct {
	column      Column
	value, want string
}{
	{Column{Type: "int", Binary: true}, "\xff\xfe", "-2"},
	{Column{Type: "int", Binary: true}, "\x00\x00\x00\x01\x00\x00\x00\x00", "!out of range"},
	{Column{Type: "long"}, "4294967295", "4294967295"},
	{Column{Type: "boolean", Binary: true}, "\x01", "true"},
	{Column{Type: "float", Binary: true}, "\x3f\xc0\x00\x00", "1.5"},
	{Column{Type: "decimal", Precision: 5, Scale: 2}, "-1.50", "-1.50"},
	{Column{Type: "decimal", Precision: 5, Scale: 2}, "NaN", "!not a finite number"},
	{Column{Type: "decimal", Precision: 5, Scale: 2}, "1.505", "!lose digits"},
	{Column{Type: "decimal", Precision: 2, Scale: -3}, "99000", "99000"},
	{Column{Type: "decimal"}, "100.500", `"100.5"`},
	{Column{Type: "decimal"}, "100", `"100"`},
	{Column{Type: "money", Scale: 2, Binary: true}, "\xff\xff\xff\xff\xff\xff\xff\xff", "-0.01"},
	{Column{Type: "text"}, "\xc3\x28", "!not UTF-8"},
	{Column{Type: "date"}, "0000-00-00", "null"},
	{Column{Type: "date"}, "2024-00-10", "!no day of the calendar"},
	{Column{Type: "date", Binary: true}, "\x00\x00\x00\x00", `"2000-01-01"`},
	{Column{Type: "date", Binary: true}, "\x7f\xff\xff\xff", `"9999-12-31"`},
	{Column{Type: "timestamp"}, "0000-00-00 00:00:00.000", "null"},
	{Column{Type: "timestamp", Binary: true}, "\x7f\xff\xff\xff\xff\xff\xff\xfe", "!out of range"},
	{Column{Type: "timestamptz", Offset: 8 * 3600}, "2025-01-31 08:00:00", `"2025-01-31T00:00:00.000000Z"`},
	{Column{Type: "time"}, "-00:00:01.500", `"-00:00:01.5"`},
	{Column{Type: "time"}, "838:59:50.000000", `"838:59:50"`},
	{Column{Type: "time", Binary: true}, "\x00\x00\x00\x14\x1d\xd7\x60\x00", `"24:00:00"`},
	{Column{Type: "timetz", Array: true}, "{01:02:03.5+05:45,24:00:00+01}", `["19:17:03.5Z","23:00:00Z"]`},
	{
		Column{Type: "date", Array: true}, `{infinity,"0044-03-15 BC",5874897-12-31}`,
		`["9999-12-31","-0043-03-15","5874897-12-31"]`,
	},
	{Column{Type: "timestamptz", Array: true}, `{"0001-12-31 01:00:00+01 BC"}`, `["0000-12-31T00:00:00.000000Z"]`},
	{Column{Type: "date", Precision: Unbounded}, "2024-00-10", `"2024-00-10"`},
	{Column{Type: "timestamp", Precision: Unbounded}, "0044-03-15 01:02:03.5 BC", `"-0043-03-15T01:02:03.500000"`},
	{Column{Type: "timestamptz", Precision: Unbounded}, "-infinity", `"-infinity"`},
	{Column{Type: "timestamptz", Precision: Unbounded}, "0000-00-00 00:00:00", `"0000-00-00T00:00:00.000000Z"`},
	{
		Column{Type: "timestamptz", Precision: Unbounded, Offset: 3600}, "2025-01-31 01:00:00",
		`"2025-01-31T00:00:00.000000Z"`,
	},
	{Column{Type: "decimal"}, "-0." + strings.Repeat("0", 98) + "120", `"-12E-100"`},
	{Column{Type: "bits"}, "0000000000000011", `"Aw=="`},
	{Column{Type: "vector", Binary: true}, "\x00\x00\xc0\x3f", "[1.5]"},
	{Column{Type: "timetz", Binary: true}, "\x00\x00\x00\x00\x00\x00\x00\x00\xff\xff\xf1\xf0", `"23:00:00Z"`},
	{
		Column{Type: "interval", Binary: true}, "\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x00\x7f\xff\xff\xff",
		"!out of range",
	},
	{Column{Type: "bits"}, "100000011", `"AwE="`},
	{Column{Type: "bits", Binary: true}, "\x01\x03", `"AwE="`},
	{Column{Type: "point"}, "(1,x)", "!form"},
	{Column{Type: "point", Binary: true}, "\x00", "!form"},
	{Column{Type: "geometry", Binary: true}, "\xe6\x10\x00\x00a", `{"wkb":"YQ==","srid":4326}`},
	{Column{Type: "bytes", Array: true}, `{"\\x61"}`, `["YQ=="]`},
	{integers, "{1,NULL,-3}", "[1,null,-3]"},
	{integers, "{1,x}", "!invalid syntax"},
	{integers, "{{1},{2}}", "!one dimension"},
	{integers, "[0:0]={1}", "!starts at 1"},
	{texts, `{"NULL",NULL,"","a\"\\,}"}`, `["NULL",null,"","a\"\\,}"]`},
	{texts, `{"a}`, "!form"},
}

// read puts the value between two nulls, and twice, so that what one leaves behind shows in the next.
func read(t *testing.T, column Column, value []byte) string {
	column.Name = "v"
	builder := NewBuilder([]Column{column}, &rows.Schema{Fields: Fields([]Column{column})})
	for _, v := range [][]byte{nil, value, value, nil} {
		builder.Add([][]byte{v})
	}
	batch, faults := builder.Take()
	var got []string
	for row := range batch.Len {
		got = append(got,
			strings.TrimSuffix(strings.TrimPrefix(string(rows.AppendJSON(nil, &batch, row)), `{"v":`), "}"))
	}
	if len(got) != 4 || got[0] != "null" || got[1] != got[2] || got[3] != "null" ||
		len(faults) > 0 && (len(faults) != 2 || faults[0].Row != 1 || got[1] != "null") {
		t.Fatalf("%+v %q gives %v with the faults %v", column, value, got, faults)
	}
	if len(faults) > 0 {
		return "!" + faults[0].Reason
	}
	return got[1]
}

func TestValues(t *testing.T) {
	for _, c := range cases {
		got := read(t, c.column, []byte(c.value))
		if reason, faulty := strings.CutPrefix(c.want, "!"); got != c.want &&
			(!faulty || got[0] != '!' || !strings.Contains(got, reason)) {
			t.Errorf("%+v %q gives %s, want %s", c.column, c.value, got, c.want)
		}
	}
}

func FuzzValues(f *testing.F) {
	for i, c := range cases {
		f.Add(uint8(i), []byte(c.value))
	}
	f.Fuzz(func(t *testing.T, i uint8, value []byte) { read(t, cases[int(i)%len(cases)].column, value) })
}
