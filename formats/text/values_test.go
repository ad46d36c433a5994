package text

import (
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
)

// checkCast wants the value's text, or "!" and a part of the reason that it is dirty.
func checkCast(t *testing.T, value string, from, to rows.Type, options CastOptions, want string) {
	t.Helper()
	source := batchOf(t, `{"v":`+value+"}\n{}", named("v", from))
	column, faults, err := Cast(source.Columns[0], from, to, options)
	if err != nil || !arrow.TypeEqual(column.DataType(), to.Arrow()) {
		t.Fatalf("%v to %v: %v, %v", from, to, column, err)
	}
	got := rowsOf(rows.Batch{
		Schema: &rows.Schema{Fields: []rows.Field{{Type: to}}}, Columns: []arrow.Array{column}, Len: 2,
	})
	ok := got[0] == want && faults == nil
	if reason, dirty := strings.CutPrefix(want, "!"); dirty {
		ok = got[0] == "∅" && len(faults) == 1 && faults[0].Row == 0 && strings.Contains(faults[0].Reason, reason)
	}
	if !ok || got[1] != "∅" {
		t.Errorf("%s from %v to %v: got %q and %v, want %s", value, from, to, got, faults, want)
	}
}

func TestTextAsEachType(t *testing.T) {
	for _, c := range []struct {
		to    rows.Type
		cases map[string]string
	}{
		{long,
			map[string]string{"-12": "-12", "+7": "7", " 007 ": "7", "1.0": "1", "1e3": "1000", "": "∅",
				"-9223372036854775808": "-9223372036854775808",
				"1.9":                  "!fraction", "9223372036854775808": "!out of range", "1,000": "!decimal mark",
				"-":    "!not a number",
				"0x10": "!not a number"}},
		{integer, map[string]string{"2147483647": "2147483647", "2147483648": "!out of range"}},
		{double,
			map[string]string{"1.50": "1.5", "-0.0": "-0", ".5": "0.5", "1e-7": "1e-07",
				"0.30000000000000004": "0.30000000000000004", "NaN": "NaN", "-Infinity": "-Infinity",
				"1,5": "!decimal mark", "1e999": "!out of range", "0x1p2": "!not a number", "1_0": "!not a number"}},
		{float, map[string]string{"0.1": "0.1", "1e39": "!out of range"}},
		{
			money,
			map[string]string{
				"-1.5": "-1.50", "1.500": "1.50", "1e2": "100.00", "1.505": "!too many digits",
				"100000000": "!too many digits",
			},
		},
		{boolean, map[string]string{"TRUE": "true", "False": "false", "1": "true", "0": "false", "yes": "!none of"}},
		{date,
			map[string]string{"2024-02-29": "2024-02-29", "20240229": "2024-02-29", "2024/2/9": "2024-02-09",
				"2024年2月9日": "2024-02-09", "9-Feb-2024": "2024-02-09", "1969-12-31 00:00:00": "1969-12-31",
				"2023-02-29": "!not a real date", "2024-01-02x": "!not a real date", "2024111": "!not a real date",
				"01/02/2024": "!could come first", "30.03.2025": "2025-03-30", "30.03.25": "!order of day",
				"2024-01-02 03:00:00": "!time of day", "45000": "!count of days"}},
		{timestamp,
			map[string]string{"2024-01-02T03:04:05": "2024-01-02T03:04:05.000000",
				"2024-01-0203:04:05": "2024-01-02T03:04:05.000000", "2024/1/2 3:04": "2024-01-02T03:04:00.000000",
				"2024-01-02 03:04:05.123456789": "!below a microsecond",
				"2024-01-02 03:04:05.123456000": "2024-01-02T03:04:05.123456",
				"2024-01-02T03:04:05+08:00":     "2024-01-01T19:04:05.000000",
				"03:04:05":                      "1970-01-01T03:04:05.000000",
				"2024-01-02 24:00:00":           "!not a real date"}},
		{
			clock,
			map[string]string{
				"23:59:59.5": "23:59:59.500000", "3:04 PM": "15:04:00.000000", "24:00:00": "!time of day",
				"2024-01-02 03:04:05": "!has a date",
			},
		},
		{binary, map[string]string{"é": "w6k="}},
		{
			uuid,
			map[string]string{
				"123E4567-e89b-12d3-a456-426614174000": "123e4567-e89b-12d3-a456-426614174000", "123": "!hexadecimal",
			},
		},
		{rows.Type{Kind: rows.Fixed, Length: 2}, map[string]string{"é": "w6k=", "abc": "!3 bytes"}},
		{
			listOf(long),
			map[string]string{
				"[1, null]": "[1,null]", "null": "∅", "[1, 1.5]": "!fraction", "{}": "!not a JSON array",
				"[1": "!not JSON",
			},
		},
	} {
		for text, want := range c.cases {
			checkCast(t, `"`+text+`"`, str, c.to, CastOptions{}, want)
		}
	}
}

func TestCast(t *testing.T) {
	china, york := CastOptions{Zone: zone(t, "Asia/Shanghai")}, CastOptions{Zone: zone(t, "America/New_York")}
	field := func(name string, t rows.Type) rows.Field { return rows.Field{Name: name, Type: t} }
	for _, c := range []struct {
		value    string
		from, to rows.Type
		options  CastOptions
		want     string
	}{
		{value: "3000000000", from: long, to: integer, want: "!out of range"},
		{value: "-3", from: integer, to: long, want: "-3"},
		{value: "4611686018427387904", from: double, to: long, want: "4611686018427387904"},
		{value: "1.9", from: double, to: long, want: "!fraction"},
		{value: `"NaN"`, from: double, to: long, want: "!not a number"},
		{value: "0.1", from: float, to: double, want: "0.1"},
		{value: "19.99", from: double, to: money, want: "19.99"},
		{value: "19.99", from: money, to: double, want: "19.99"},
		{value: "2", from: double, to: str, want: "2.0"},
		{value: "-5", from: long, to: boolean, want: "true"},
		{value: "0", from: money, to: boolean, want: "false"},
		{value: "true", from: boolean, to: double, want: "1"},
		{value: `"/w=="`, from: binary, to: str, want: "!not UTF-8"},
		{value: `"/w=="`, from: binary, to: str, options: CastOptions{Base64: true}, want: "/w=="},
		{value: `"MTI="`, from: binary, to: long, want: "12"},
		{value: `"NULL"`, from: str, to: str, options: CastOptions{NullFormat: new("NULL")}, want: "∅"},
		{value: "1000", from: long, to: instant, want: "1970-01-01T00:00:01.000000Z"},
		{value: "9223372036854775807", from: long, to: instant, want: "!out of range"},
		{value: "20240102", from: long, to: date, options: CastOptions{Pattern: "yyyyMMdd"}, want: "2024-01-02"},
		{value: `"1970-01-02"`, from: date, to: long, options: china, want: "57600000"},
		{value: `"2024-01-01T16:00:00Z"`, from: instant, to: date, options: china, want: "2024-01-02"},
		{value: `"1949-04-30T16:00:00Z"`, from: instant, to: date, options: china, want: "1949-05-01"},
		{value: `"1949-05-01T16:00:00Z"`, from: instant, to: date, options: china, want: "!time of day"},
		{
			value: `"2011-12-30"`, from: str, to: instant, options: CastOptions{Zone: zone(t, "Pacific/Apia")},
			want: "!skipped that whole day",
		},
		{value: `"2024-01-01T16:00:00Z"`, from: instant, to: date, want: "!time of day in the zone UTC"},
		{value: `"2024-01-01T16:00:00.25Z"`, from: instant, to: str, options: china, want: "2024-01-02 00:00:00.250"},
		{
			value: `"2024-01-02 08:00:00"`, from: timestamp, to: instant, options: china,
			want: "2024-01-02T00:00:00.000000Z",
		},
		{
			value: `"2024-01-02 08:00:00"`, from: timestamp, to: str,
			options: CastOptions{Zone: china.Zone, Pattern: "HH:mmXXX"}, want: "08:00+08:00",
		},
		{value: `"2024-03-10 02:30:00"`, from: str, to: instant, options: york, want: "2024-03-10T07:30:00.000000Z"},
		{value: `"2024-11-03 01:30:00"`, from: str, to: instant, options: york, want: "2024-11-03T06:30:00.000000Z"},
		{value: `"2024-11-03 00:30:00"`, from: str, to: instant, options: york, want: "2024-11-03T04:30:00.000000Z"},
		{value: `"02/01/2024"`, from: str, to: date, options: CastOptions{Pattern: "dd/MM/yyyy"}, want: "2024-01-02"},
		{
			value: `"2024-01-02"`, from: str, to: date, options: CastOptions{Pattern: "dd/MM/yyyy"},
			want: `!format "dd/MM/yyyy"`,
		},
		{value: `["1","2"]`, from: listOf(str), to: listOf(long), want: "[1,2]"},
		{value: `["1","x"]`, from: listOf(str), to: listOf(long), want: "!element: cannot read"},
		{value: `{"1":2}`, from: mapOf(str, long), to: mapOf(long, str), want: `{"1":"2"}`},
		{value: `{"":2}`, from: mapOf(str, long), to: mapOf(long, str), want: "!key is required"},
		{value: `{"a":1}`, from: mapOf(str, long), to: structOf(field("a", str)), want: `{"a":"1"}`},
		{
			value: `{"a":1}`, from: structOf(field("a", long)), to: structOf(field("b", str), field("A", double)),
			want: `{"b":null,"A":1}`,
		},
		{
			value: `{"a":1,"b":2}`, from: structOf(field("a", long), field("b", long)), to: structOf(field("a", long)),
			want: `!under "b"`,
		},
		{
			value: `{"a":1}`, from: structOf(field("a", long), field("b", long)), to: structOf(field("a", long)),
			want: `{"a":1}`,
		},
		{value: `{"a":1,"b":2}`, from: str, to: structOf(field("a", long)), want: `!under "b"`},
		{
			value: `{"a":1,"b":2}`, from: str, to: structOf(field("a", long)), options: CastOptions{DropMembers: true},
			want: `{"a":1}`,
		},
		{
			value: `{}`, from: structOf(field("a", long)),
			to: structOf(rows.Field{Name: "a", Type: long, Required: true}), want: "!a is required",
		},
		{value: `{"a":[1]}`, from: structOf(field("a", listOf(long))), to: str, want: `{"a":[1]}`},
	} {
		checkCast(t, c.value, c.from, c.to, c.options, c.want)
	}
}

func TestCastSharesOrRefuses(t *testing.T) {
	b := batchOf(t, `{"v":[true]}`, named("v", listOf(boolean)))
	from := b.Schema.Fields[0].Type
	if same, _, err := Cast(b.Columns[0], from, listOf(boolean), CastOptions{}); err != nil || same != b.Columns[0] {
		t.Errorf("a column of the same type was copied: %v", err)
	}
	_, _, err := Cast(b.Columns[0], from, listOf(date), CastOptions{})
	wantError(t, err, "element: boolean cannot be converted to date")
	_, _, err = Cast(b.Columns[0], from, str, CastOptions{Pattern: "q"})
	wantError(t, err, "not a pattern letter")
}
