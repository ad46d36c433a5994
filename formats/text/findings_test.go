package text

import (
	"fmt"
	"strings"
	"testing"
)

func TestTheDelimiterIsFound(t *testing.T) {
	header := ReadOptions{SkipHeader: true}
	numbers := ReadOptions{Columns: indexed(long, double)}
	runCases(t, CSV, []readCase{
		{name: "semicolons", options: header, file: "id;price\n1;1,5\n2;2,5\n", rows: "1|1,5 / 2|2,5"},
		{name: "quoted", file: "\"a,x\";\"b\"\n\"1,y\";\"2\"\n", rows: "a,x|b / 1,y|2"},
		{name: "tabs", options: ReadOptions{Format: Text, Columns: indexed(long, str)}, file: "1\tx\n", rows: "1|x"},
		{name: "a comma in some values", file: "1;Doe, J\n2;Roe\n3;Poe\n", rows: "1|Doe, J / 2|Roe / 3|Poe"},
		{name: "a semicolon in every value", options: header, file: "id,tags\n1,a;b\n2,c;d\n", rows: "1|a;b / 2|c;d"},
		{name: "the types decide", options: numbers, file: "1;1,5\n2;2,5\n", rows: "1|1.5 / 2|2.5"},
		{
			name: "the names decide", options: ReadOptions{Columns: []Column{named("a,b", str)}},
			file: "a,b;c\n1,2;3\n", rows: "1,2",
		},
		{
			name: "nothing decides", file: "1;1,5\n2;2,5\n",
			err: `could be separated by "," or by ";"; set fieldDelimiter`,
		},
		{name: "one column", options: header, file: "note\na;b\nc\nd\n", rows: "a;b / c / d"},
		{
			name: "one column or a title", options: header, file: "tags\na;b;c\nd;e;f\n",
			err: `otherwise set fieldDelimiter to ","`,
		},
		{
			name: "one column, as told", options: ReadOptions{SkipHeader: true, FieldDelimiter: ","},
			file: "tags\na;b\nc;d\n", rows: "a;b / c;d",
		},
		{
			name: "the first field or the line", options: ReadOptions{Columns: indexed(str)}, file: "a;b\n",
			err: "or read whole lines",
		},
		{
			name: "given and wrong", options: ReadOptions{FieldDelimiter: ","}, file: "a;b\n",
			err: `separated by ";", not ","`,
		},
	})
}

func TestATitleIsFound(t *testing.T) {
	const table, clean = "id,name,city\n1,x,a\n2,y,b\n", "1|x|a / 2|y|b"
	header := ReadOptions{SkipHeader: true}
	byName := ReadOptions{Columns: []Column{named("id", long), named("name", str)}}
	skipping := func(lines int) ReadOptions {
		return ReadOptions{SkipHeader: true, SkipLines: lines, SkipLinesGiven: true}
	}
	const twoWide = "Sales,March\nid,name\n1,x\n2,y\n"
	runCases(t, CSV, []readCase{
		{name: "one cell", options: header, file: "Sales\n" + table, rows: clean},
		{name: "two cells", options: header, file: "Sales,March\n" + table, rows: clean},
		{name: "padded", options: header, file: "Exported,2025-03-30,\nBy,Ann,\n,,\n" + table, rows: clean},
		{name: "groups", options: header, file: "Who,,,Where,\na,b,c,d,e\n1,2,3,4,5\n", rows: "1|2|3|4|5"},
		{
			name: "above semicolons", options: header, file: "Sales, March\n" + strings.ReplaceAll(table, ",", ";"),
			rows: clean,
		},
		{name: "above words", options: header, file: "People\n\nname,city\nAnn,Rome\n", rows: "Ann|Rome"},
		{name: "as wide, by name", options: byName, file: twoWide, rows: "1|x / 2|y"},
		{name: "as wide, set apart", options: header, file: "Sales,March\n\nid,name\n1,x\n2,y\n", rows: "1|x / 2|y"},
		{
			name: "as wide", options: header, file: twoWide,
			err: "if the header is line 2, set skipLines to 1, and otherwise",
		},
		{name: "as wide, with types", options: ReadOptions{SkipHeader: true, Columns: indexed(long, str)},
			file: twoWide,
			rows: "1|x / 2|y", dirty: []string{"2: set skipLines to 1"}},
		{name: "as wide, skipped", options: skipping(1), file: twoWide, rows: "1|x / 2|y"},
		{name: "as wide, kept", options: skipping(0), file: twoWide, rows: "id|name / 1|x / 2|y"},
		{
			name: "too few lines skipped", options: skipping(1), file: "Sales\nMarch\n" + table,
			err: "so set skipLines to 2",
		},
		{name: "no header below", options: header, file: "Sales\n1,x\n2,y\n", err: "could be a title or the header"},
		{
			name: "rows above the names", options: byName, file: "3,z\nid,name\n1,x\n",
			err: "could be a title or the header",
		},
		{
			name: "a footer", options: header, file: "Sales\n" + table + "2 rows\n", rows: clean,
			dirty: []string{"5: may be a footer"},
		},
		{name: "a code fence", options: header, file: "```csv\n" + table + "```\n", rows: clean},
		{
			name: "two tables", options: header, file: "item,n\na,1\nb,2\n\n" + table + "3,z,c\n",
			err: "could be a title",
		},
		{name: "double-spaced", options: header, file: "a,b\n\nc,d\n\n1,2\n\n3,4\n", err: "could be a title"},
		{name: "pandas", options: header, file: ",n\na,NA\nb,1\nc,2\n", rows: "a|NA / b|1 / c|2"},
		{name: "years as names", options: header, file: "name,2024\nAnn,1\nBo,2\n", rows: "Ann|1 / Bo|2"},
	})
}

func TestEscapedQuotesAreFound(t *testing.T) {
	const inches = `1,"5\""` + "\n" + `2,"say \"hi\", \\o/"` + "\n3,x\n"
	const paths = `1,"5\""` + "\n" + `2,C:\temp` + "\n" + `3,"\\\temp,"` + "\n"
	filler := strings.Repeat("0,"+strings.Repeat("x", 1000)+"\n", 300)
	runCases(t, CSV, []readCase{
		{name: "early", file: inches, rows: `1|5" / 2|say "hi", \o/ / 3|x`},
		{
			name: "before a delimiter", options: ReadOptions{Columns: indexed(long, str)}, file: `1,"a\",b"` + "\n",
			rows: `1|a",b`,
		},
		{name: "without quotes", file: `1,say \"hi\"` + "\n", rows: `1|say "hi"`},
		{name: "with semicolons", file: `1;"a\";b"` + "\n2;c\n", rows: `1|a";b / 2|c`},
		{name: "late", file: filler + inches,
			rows: strings.Repeat("0|"+strings.Repeat("x", 1000)+" / ", 300) + `1|5" / 2|say "hi", \o/ / 3|x`},
		{
			name: "late, after backslashes", file: `0,a\\b` + "\n" + filler + inches,
			err: "line 302: the file escapes quotes",
		},
		{
			name: "a path that ends a field", file: `"C:\","D:\"` + "\n" + `"{""a"":""\""""}",x` + "\n",
			rows: `C:\|D:\ / {"a":"\""}|x`,
		},
		{
			name: "other backslashes", file: paths, rows: `1|5"`,
			dirty: []string{"2: escapeMode to 2", "3: escapeMode to 2"},
		},
		{
			name: "as Spark writes them", options: config("escapeMode", 3), file: paths,
			rows: `1|5" / 2|C:\temp / 3|\\temp,`,
		},
		{name: "given", options: config("escapeMode", 1), file: `1,"a\"b"` + "\n", dirty: []string{"1: escapeMode 2"}},
	})
}

func TestAColumnProvesItsDates(t *testing.T) {
	dates := ReadOptions{Columns: indexed(date), FieldDelimiter: "~"}
	runCases(t, CSV, []readCase{
		{name: "day first", options: dates, file: "01.02.2024\n30.03.2025\n", rows: "2024-02-01 / 2025-03-30"},
		{name: "month first", options: dates, file: "1/2/2024\n3/30/2025\n", rows: "2024-01-02 / 2025-03-30"},
		{name: "with a clock", options: ReadOptions{Columns: indexed(timestamp), FieldDelimiter: "~"},
			file: "1/2/2024, 3:04 PM\n3/30/2025 14:05:06\n",
			rows: "2024-01-02T15:04:00.000000 / 2025-03-30T14:05:06.000000"},
		{name: "no proof", options: dates, file: "01/02/2024\n03/03/2024\n", rows: "2024-03-03",
			dirty: []string{"1: dd/MM/yyyy or MM/dd/yyyy"}},
		{name: "an impossible date is no proof", options: dates, file: "01/02/2024\n31/02/2024\n",
			dirty: []string{"1: could come first", "2: not a real date"}},
		{name: "both", options: dates, file: "13/02/2024\n01/02/2024\n02/13/2024\n", rows: "2024-02-13 / 2024-02-13",
			dirty: []string{"2: day first and dates with the month first"}},
		{name: "each column for itself", options: ReadOptions{Columns: indexed(date, date)},
			file:  "30/03/2025,01/02/2024\n",
			dirty: []string{"1: could come first"}},
		{name: "each entry for itself", options: dates,
			file: zipped(t, "a", "1/2/2024\n30/3/2025", "b", "1/2/2024\n3/30/2025"),
			rows: "2024-02-01 / 2025-03-30 / 2024-01-02 / 2025-03-30"},
		{name: "JSON", options: ReadOptions{Format: JSONL, Columns: []Column{named("d", date)}},
			file: `{"d":"01.02.2024"}` + "\n" + `{"D":"30.03.2025"}`, rows: "2024-02-01 / 2025-03-30"},
	})
}

func TestAColumnProvesItsNumbers(t *testing.T) {
	one := ReadOptions{Columns: indexed(double), FieldDelimiter: "~"}
	marked := func(mark byte) ReadOptions {
		return ReadOptions{Columns: indexed(double), FieldDelimiter: "~", DecimalMark: mark}
	}
	two := ReadOptions{Columns: indexed(double, double)}
	runCases(t, CSV, []readCase{
		{name: "decimal comma", options: one, file: strings.Repeat("1.234\n", 9) + "7,25\n1 234,5\n1,234\n1,5E+03\n",
			rows: strings.Repeat("1234 / ", 9) + "7.25 / 1234.5 / 1.234 / 1500"},
		{name: "thousands", options: one, file: "1,234\n1.234\n1,234.5\n1'000\n", rows: "1234 / 1.234 / 1234.5 / 1000"},
		{
			name: "signs and widths", options: one, file: "(1.5)\n1.5-\n\u22121.5\n１２．５\n",
			rows: "-1.5 / -1.5 / -1.5 / 12.5",
		},
		{name: "one currency", options: one, file: "$1.50\n$-2\n-$1,000\n", rows: "1.5 / -2 / -1000"},
		{
			name: "two currencies", options: one, file: "$1\n2 €\n3\n", rows: "3",
			dirty: []string{"1: currency", "2: currency"},
		},
		{name: "a unit", options: one, file: "12%\n5 k\n", dirty: []string{"1: unit", "2: unit"}},
		{name: "no proof", options: one, file: "1,234\n", dirty: []string{"1: could be 1234 or 1.234"}},
		{name: "both", options: one, file: "1.5\n1,5\n", rows: "1.5", dirty: []string{"2: both decimal points and"}},
		{name: "a point is the default", options: one, file: "1.234\n", rows: "1.234"},
		{
			name: "but not among semicolons", options: two, file: "1;1.234\n",
			dirty: []string{"1: could be 1.234 or 1234"},
		},
		{name: "unless the file has points", options: two, file: "0.5;1.234\n", rows: "0.5|1.234"},
		{
			name: "nor beside decimal commas", options: two, file: "\"0,5\",1.234\n",
			dirty: []string{"1: set decimalMark"},
		},
		{
			name: "a comma far down", options: one, file: strings.Repeat("1.234\n", 60) + "7,25\n",
			err: "set decimalMark",
		},
		{
			name: "given as a comma", options: marked(','), file: "1.234\n1.5\n", rows: "1234",
			dirty: []string{`2: decimalMark is ","`},
		},
		{
			name: "given as a point", options: marked('.'), file: "1,234\n1,5\n", rows: "1234",
			dirty: []string{`2: decimalMark is "."`},
		},
		{name: "JSON's own numbers", options: ReadOptions{Format: JSONL, Columns: []Column{named("n", money)}},
			file: `{"n":"1.230"}` + "\n" + `{"n":1.230}` + "\n" + `{"n":"7,25"}`, rows: "1230.00 / 1.23 / 7.25"},
	})
}

func TestLaterHeadersAreMatchedByName(t *testing.T) {
	const refused = "but the first file's has"
	for _, c := range []struct {
		columns            []Column
		first, later, want string
	}{
		{nil, "id,name", "Name,id\nx,1", "1|x"},
		{nil, "id,name,,name", "id\n1", "1|∅|∅|∅"},
		{nil, "id,name,age", "age,id\n5,1", "1|∅|5"},
		{nil, "id,name", "name,age\nx,1", refused},
		{nil, "id,name", "id,name,age\n1,x,5", refused},
		{nil, "a,b", "c,d\n1,2", refused},
		{indexed(str, str), "id,name", "age,name,id\n5,x,1", "1|x"},
		{indexed(str), "id,name", "id,other\n1,x", "1"},
		{indexed(str, str), "id,name", "id,other\n1,x", refused},
		{indexed(str, str), "a,a,b", "b,a,a\n1,2,3", refused},
	} {
		d := must(NewDecoder(ReadOptions{Format: CSV, SkipHeader: true, Columns: c.columns}))(t)
		r := must(d.Open(strings.NewReader(c.first + "\n")))(t)
		got, err := readWith(r.Pinned(), strings.NewReader(c.later+"\n"))
		if c.want == refused {
			wantError(t, err, refused)
		} else if err != nil || got.schema != r.Schema() || strings.Join(got.rows, " / ") != c.want {
			t.Errorf("%q after %q: got %q, %v, %v", c.later, c.first, got.rows, got.dirty, err)
		}
	}
}

func TestKeysGetTypesThatHoldTheirValues(t *testing.T) {
	var manyNames []string
	for i := range 100 {
		manyNames = append(manyNames, fmt.Sprintf(`{"k%d":1}`, i))
	}
	for values, want := range map[string]string{
		`1 null -9223372036854775808`: "long",
		`1 1.5 1e300 "NaN"`:           "double",
		`1 9223372036854775808`:       "decimal(38,0)",
		`0.5 9007199254740993`:        "decimal(38,1)",
		`0.10000000000000001`:         "decimal(38,17)",
		`1e400`:                       "string",
		`1 "1"`:                       "string",
		`true false`:                  "boolean",
		`null`:                        "string",
		`[] [1] [0.5,null]`:           "list<double>",
		`[1,"1"]`:                     "string",
		`{"a":1} {} {"b":["x"]}`:      "struct<a:long,b:list<string>>",
		`{"a":1} {"A":1}`:             "string",
		`{"a":1} 1`:                   "string",
		strings.Join(manyNames, " "):  "string",
	} {
		// Each value is in a file of its own, and all are in one.
		d := must(NewDecoder(ReadOptions{Format: JSONL}))(t)
		var merged Keys
		var file string
		for value := range strings.FieldsSeq(values) {
			line := `{"v":` + value + "}\n"
			file += line
			if err := merged.Merge(must(d.ScanKeys(strings.NewReader(line)))(t)); err != nil {
				t.Fatal(err)
			}
		}
		for _, got := range []content{
			must(readWith(must(d.WithKeys(&merged))(t), strings.NewReader(file)))(t),
			must(read(ReadOptions{Format: JSONL}, file))(t),
		} {
			if name := strings.ReplaceAll(got.schema.Fields[0].Type.String(), " ", ""); name != want ||
				got.dirty != nil {
				t.Errorf("%.80s: got %s and %v, want %s", values, name, got.dirty, want)
			}
		}
	}
}

func TestTooManyKeys(t *testing.T) {
	var file strings.Builder
	for i := range maxKeys + 1 {
		fmt.Fprintf(&file, "{\"k%d\":1}\n", i)
	}
	_, err := read(ReadOptions{Format: JSONL}, file.String())
	wantError(t, err, "more than 10000 different keys")
}
