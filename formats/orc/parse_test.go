package orc

import (
	"reflect"
	"strings"
	"testing"
)

var spellings = []struct{ text, canonical, rows string }{
	{"TINYINT", "tinyint", "int"},
	{"SMALLINT", "smallint", "int"},
	{"Integer", "int", "int"},
	{"BIGINT", "bigint", "long"},
	{"FLOAT", "float", "float"},
	{"DOUBLE", "double", "double"},
	{"TIMESTAMP", "timestamp", "timestamp"},
	{"timestamp WITH local  time zone", "timestamp with local time zone", "timestamptz"},
	{"DATE", "date", "date"},
	{"VARCHAR", "string", "string"},
	{" varchar ( 10 ) ", "varchar(10)", "string"},
	{"STRING", "string", "string"},
	{"CHAR", "string", "string"},
	{"char(3)", "char(3)", "string"},
	{"BOOLEAN", "boolean", "boolean"},
	{"DECIMAL", "decimal(38,18)", "decimal(38,18)"},
	{"decimal(5)", "decimal(5,0)", "decimal(5,0)"},
	{"decimal(10, 2)", "decimal(10,2)", "decimal(10,2)"},
	{"BINARY", "binary", "binary"},
	{"map<string, array<timestamp>>", "map<string,array<timestamp>>", "map<string, list<timestamp>>"},
	{"struct<Id: int, `a``b c`:date>", "struct<Id:int,`a``b c`:date>", "struct<Id: int, a`b c: date>"},
}

func TestParseType(t *testing.T) {
	for _, c := range spellings {
		if got, err := ParseType(c.text); err != nil || got.String() != c.canonical || got.Rows().String() != c.rows {
			t.Errorf("%q gave %v as %v, %v", c.text, got, got.Rows(), err)
		}
	}
}

func TestTypeMistakes(t *testing.T) {
	for text, want := range map[string]string{
		"":                    "expected a type",
		"text":                `"text" is not one of`,
		"int(11)":             `expected the end at "(11)"`,
		"decimal(39,2)":       "precision of 1 to 38",
		"decimal(2,3)":        "precision of 1 to 38",
		"varchar(x)":          "expected a number",
		"char(256)":           "length of 1 to 255",
		"array<int":           `expected ">" at the end`,
		"map<int>":            "cannot have 1 member",
		"struct<a int>":       `expected ":"`,
		"struct<a:int,a:int>": "used twice",
		"struct<`a:int>":      "not closed",
		"uniontype<int>":      "cannot be written",

		strings.Repeat("array<", 1000): "nested more than",
	} {
		_, err := ParseType(text)
		wantError(t, err, want)
	}
}

func FuzzParseType(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		parsed, err := ParseType(text)
		if err != nil {
			return
		}
		again, err := ParseType(parsed.String())
		if err != nil || !reflect.DeepEqual(again, parsed) || !parsed.accepts(parsed.Rows()) {
			t.Fatalf("%v came back as %v, %v", parsed, again, err)
		}
	})
}
