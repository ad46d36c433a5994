package text

import (
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"lakefeed/formats/rows"
)

func config(pairs ...any) ReadOptions {
	o := ReadOptions{CSVConfig: map[string]any{}}
	for i := 0; i < len(pairs); i += 2 {
		o.CSVConfig[pairs[i].(string)] = pairs[i+1]
	}
	return o
}

func TestCorpus(t *testing.T) {
	const corpus = "../../../shared/corpus/csv"
	files := must(filepath.Glob(corpus + "/csvs/*.csv"))(t)
	if len(files) == 0 {
		t.Skip("no corpus in ../shared/corpus/csv, beside the repository")
	}
	for _, path := range files {
		name := strings.TrimSuffix(filepath.Base(path), ".csv")
		t.Run(name, func(t *testing.T) {
			var want, got []map[string]string
			if err := json.Unmarshal(must(os.ReadFile(corpus+"/json/"+name+".json"))(t), &want); err != nil {
				t.Fatal(err)
			}
			c := must(read(ReadOptions{Format: CSV, SkipHeader: true}, string(must(os.ReadFile(path))(t))))(t)
			for _, b := range c.batches {
				for row := range b.Len {
					var values map[string]string
					if err := json.Unmarshal(rows.AppendJSON(nil, &b, row), &values); err != nil {
						t.Fatal(err)
					}
					got = append(got, values)
				}
			}
			if !reflect.DeepEqual(got, want) || len(c.dirty) > 0 {
				t.Errorf("got %q and dirty %v, want %q", got, c.dirty, want)
			}
		})
	}
}

func TestDelimiters(t *testing.T) {
	runCases(t, CSV, []readCase{
		{
			name: "part of a long delimiter in a value", options: ReadOptions{FieldDelimiter: "::"}, file: "1::a:b::3",
			rows: "1|a:b|3",
		},
		{
			name: "the same in text", options: ReadOptions{Format: Text, FieldDelimiter: "::"}, file: "1::a:b::3\n",
			rows: "1|a:b|3",
		},
		{
			name: "a long delimiter in quotes", options: ReadOptions{FieldDelimiter: "::"},
			file: "1::\"a::\nb\"::3\n2:::\"::4\n", rows: `1|a::\nb|3 / 2|:"|4`,
		},
		{name: "unicode escape", options: ReadOptions{FieldDelimiter: `\u001b`}, file: "a\x1bb\n", rows: "a|b"},
		{name: "octal escape", options: ReadOptions{FieldDelimiter: `\001`}, file: "a\x01b\n", rows: "a|b"},
		{
			name: "tabs are not trimmed away", options: ReadOptions{FieldDelimiter: `\t`}, file: "\t\ta \t b\t\n",
			rows: "||a|b|",
		},
		{name: "spaces as delimiter", options: ReadOptions{FieldDelimiter: " "}, file: "a  \"b c\"\n", rows: "a||b c"},
		{name: "Chinese comma", options: ReadOptions{FieldDelimiter: "，"}, file: "甲，乙！\n", rows: "甲|乙！"},
		{
			name: "line delimiter", options: ReadOptions{Format: Text, LineDelimiter: `|\x02`},
			file: "a,b\nc|\x02d,e|\x02", rows: `a|b\nc / d|e`,
		},
		{
			name:    "line delimiter that starts with the other",
			options: ReadOptions{FieldDelimiter: "|", LineDelimiter: "||"}, file: "a|b||c|d||", rows: "a|b / c|d",
		},
		{
			name: "LF is data where text ends in CRLF", options: ReadOptions{Format: Text, LineDelimiter: `\r\n`},
			file: "a,b\nc\r\n", rows: `a|b\nc`,
		},
		{
			name: "wrong line delimiter", options: ReadOptions{LineDelimiter: "~"}, file: "a,b\nc,d\n",
			err: "ordinary line ends",
		},
		{
			name: "text has no quotes", options: ReadOptions{Format: Text}, file: "\"a,b\"\n\"c,d\n",
			rows: `"a|b" / "c|d`,
		},
		{name: "equal delimiters", options: ReadOptions{FieldDelimiter: `\n`}, err: "cannot be told from"},
	})
}

func TestQuotes(t *testing.T) {
	runCases(t, CSV, []readCase{
		{name: "inside a plain field", file: "5\" disk,a\n6\" disk,b\n", rows: `5" disk|a / 6" disk|b`},
		{name: "spaces", file: ` a , " b " ,c` + "\n", rows: "a| b |c"},
		{
			name: "text after", file: "a,\"b\nb\"\n\"c\"d,e\nf,g\n", rows: `a|b\nb / f|g`,
			dirty: []string{"3: follows a closing quote"},
		},
		{name: "never closed", file: "a,b\nc,\"d\ne,f\n", err: "line 2: a quote is never closed"},
		{name: "never closed in the first field", file: "\"open\n", err: "line 1: a quote is never closed"},
		{
			name: "never closed in the header", options: ReadOptions{SkipHeader: true}, file: "a,\"b\nc,d\n",
			err: "line 1: the header is broken",
		},
		{
			name: "record limit", options: ReadOptions{MaxRecordBytes: 64},
			file: "a,b\n\"" + strings.Repeat("x\n", 99), err: "line 2: the record is longer than maxRecordBytes (64)",
		},
		{
			name: "field limit", options: ReadOptions{Columns: indexed(str)},
			file: "a,b\n" + strings.Repeat(",", 70000), rows: "a", dirty: []string{"2: more than 65536 fields"},
		},
	})
}

func TestCSVConfig(t *testing.T) {
	huge := strings.Repeat("é", safeFieldLength)
	exact := config("caseSensitive", true)
	exact.Columns = []Column{named("id", long)}
	runCases(t, CSV, []readCase{
		{name: "textQualifier", options: config("textQualifier", "'"), file: `'a,''b',"c`, rows: `a,'b|"c`},
		{name: "useTextQualifier", options: config("useTextQualifier", "false"), file: `"a,b"`, rows: `"a|b"`},
		{
			name: "escapeMode", options: config("escapeMode", 2.0),
			file: `"a\"b\\",c\,d\ ,\u4e2d\n,\N` + "\ne\\\nf,g,h,i\n", rows: `a"b\|c,d |中\n|\N / e\nf|g|h|i`,
		},
		{name: "trimWhitespace", options: config("trimWhitespace", false), file: " a , \"b\"\r\n", rows: ` a | "b"`},
		{
			name: "skipEmptyRecords", options: config("skipEmptyRecords", false), file: "a,b\n\n,\n",
			rows: "a|b / |∅ / |",
		},
		{name: "comments are off", file: "#a,b\n", rows: "#a|b"},
		{name: "comment", options: config("useComments", true, "comment", "%"), file: "%\"x\n#a,b\n%y", rows: "#a|b"},
		{
			name: "delimiters", options: config("delimiter", ";", "recordDelimiter", "~"), file: "a;b~c;d",
			rows: "a|b / c|d",
		},
		{
			name: "safetySwitch", options: config("safetySwitch", true), file: huge + "\n" + huge + "x\n", rows: huge,
			dirty: []string{"2: safetySwitch"},
		},
		{name: "no safetySwitch", options: config("trimWhitespace", true), file: huge + "x\n", rows: huge + "x"},
		{name: "caseSensitive", options: exact, file: "ID\n1\n", err: `no column "id"; it has "ID"`},
		{name: "blank values", options: config("comment", "", "escapeMode", nil), file: "a,b", rows: "a|b"},
		{name: "unknown key", options: config("trim", true), err: `no key "trim"`},
		{name: "bad flag", options: config("useComments", "yes"), err: "true or false"},
		{name: "bad mode", options: config("escapeMode", 4), err: "must be 1"},
		{name: "bad quote", options: config("textQualifier", "“"), err: "one ASCII character"},
	})
}

func TestDirtyRowsKeepTheirText(t *testing.T) {
	for raw, o := range map[string]ReadOptions{"\"a\nb\", x": {}, "": config("captureRawRecord", false)} {
		o.Format, o.Columns = CSV, indexed(str, long)
		got := must(read(o, "a,1\r\n\r\n\"a\nb\", x\r\nc,3\r\n"))(t)
		want := []Dirty{{Line: 3, Raw: raw, Reason: `column "col1": cannot read "x" as long: it is not a number`}}
		if !reflect.DeepEqual(got.dirty, want) || strings.Join(got.rows, " ") != "a|1 c|3" {
			t.Errorf("got %q and %+v", got.rows, got.dirty)
		}
	}
}

func TestColumns(t *testing.T) {
	runCases(t, CSV, []readCase{
		{
			name: "pruned, repeated and constant",
			options: ReadOptions{
				Columns: []Column{
					{Index: 2, Type: long}, {Index: 2, Type: str}, {Type: date, Constant: new("20240102")},
				},
			}, file: "a,b,07,d\n", rows: "7|07|2024-01-02",
		},
		{
			name: "short record", options: ReadOptions{Columns: indexed(str, str)}, file: "a,b\nc\nd,e,f\n",
			rows: "a|b / d|e", dirty: []string{"2: no field at index 1"},
		},
		{
			name: "wider than the header", options: ReadOptions{Columns: indexed(str, str), SkipHeader: true},
			file: "x,y\na,b,\nc,d,e\n", rows: "a|b", dirty: []string{"3: the header has 2"},
		},
		{
			name: "all, ragged", file: "a\nb,c,d\ne,f\ng", rows: "a|∅|∅ / b|c|d / e|f|∅",
			dirty: []string{"4: may be cut off"},
		},
		{
			name: "all, wider later", file: strings.Repeat("a\n", 50) + "b,c\n",
			rows: strings.Repeat("a / ", 49) + "a", dirty: []string{"51: at most 1"},
		},
		{
			name: "empty fields", options: ReadOptions{Columns: indexed(str, long, boolean, date, binary)},
			file: `"",,,,`, rows: "|∅|∅|∅|",
		},
		{
			name: "nullFormat",
			options: ReadOptions{
				Columns:    append(indexed(str, long, str), Column{Type: long, Constant: new(`\N`)}),
				NullFormat: new(`\N`),
			}, file: `"\N",\N,`, rows: "∅|∅||∅",
		},
		{name: "empty nullFormat", options: ReadOptions{NullFormat: new("")}, file: "a,", rows: "a|∅"},
		{
			name: "two of a name", options: ReadOptions{Columns: []Column{named("a", str)}}, file: "a,a\n",
			err: "two columns",
		},
		{
			name: "bad constant", options: ReadOptions{Columns: []Column{{Type: long, Constant: new("x")}}},
			err: `column 0: cannot read "x"`,
		},
		{
			name: "bad pattern", options: ReadOptions{Columns: []Column{{Type: date, Pattern: "yyyy-mm-dd"}}},
			err: "mm is the minute",
		},
		{name: "no type", options: ReadOptions{Columns: []Column{{}}}, err: "no type"},
		{name: "empty file", options: ReadOptions{Columns: []Column{named("a", str)}}},
		{name: "header alone", options: ReadOptions{SkipHeader: true}, file: "a,b"},
	})
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "1|x / 2|y"
	byName := ReadOptions{Columns: []Column{named("id", long), named("name", str)}}
	header, below := ReadOptions{SkipHeader: true}, ReadOptions{SkipHeader: true, SkipLines: 2}
	runCases(t, CSV, []readCase{
		{
			name: "byte-order mark", options: ReadOptions{Columns: indexed(long, str)}, file: "\ufeff1,x\n2,y\n",
			rows: clean,
		},
		{name: "byte-order mark and quote", options: byName, file: "\ufeff\"id\",name\n1,x\n2,y\n", rows: clean},
		{name: "CRLF", options: byName, file: "id,name\r\n1,x\r\n2,\"y\"\r\n", rows: clean},
		{name: "CR", options: byName, file: "id,name\r1,x\r2,y\r", rows: clean},
		{name: "CR CR LF", options: byName, file: "id,name\r\r\n1,x\r\r\n2,y\r\r\n", rows: clean},
		{name: "DOS end of file", options: byName, file: "id,name\n1,x\n2,y\n\x1a", rows: clean},
		{name: "other case and order", options: byName, file: "Name , ID\nx,1\ny,2", rows: clean},
		{name: "empty rows", options: header, file: "\n,\nid,name\n1,x\n , \n\n2,y\n,\n", rows: clean},
		{name: "sep=", options: byName, file: "sep=;\r\nid;name\r\n1;x\r\n2;y\r\n", rows: clean},
		{name: "whole lines", options: ReadOptions{Format: Text, Columns: indexed(str)}, file: "1;x\n", rows: "1;x"},
		{name: "title skipped", options: below, file: "\"Sales\n\nid,name\n1,x\n2,y\n", rows: clean},
		{
			name: "files joined", options: header, file: "id,name\n1,x\n\ufeffid,name\n2,y\n", rows: clean,
			dirty: []string{"3: repeats the header"},
		},
		{name: "Parquet", file: "PAR1\x15\x04\x15", err: "set fileFormat to parquet"},
		{name: "old Excel", file: "\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", err: "save it as CSV"},
	})
	if got := must(read(ReadOptions{Format: CSV}, "a,b\n,\n\n,\n\"\",\n"))(t); got.blank != 2 || len(got.rows) != 2 {
		t.Errorf("%d blank records beside %q", got.blank, got.rows)
	}
}
