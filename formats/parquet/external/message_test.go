package external

import (
	"slices"
	"strings"
	"testing"

	"lakefeed/formats/rows"
)

// nestedExample is the writer's example in the DataWorks page on OSS.
const nestedExample = `message test { required int64 int64_col;
 required binary str_col (UTF8);
required group params (MAP) { repeated group key_value { required binary key (UTF8); required binary value (UTF8); } }
required group params_arr (LIST) { repeated group list { required binary element (UTF8); } }
required group params_struct { required int64 id; required binary name (UTF8); }
required group params_arr_complex (LIST) {
 repeated group list { required group element { required int64 id; required binary name (UTF8); } } }
required group params_complex (MAP) { repeated group key_value { required binary key (UTF8);
 required group value { required int64 id; required binary name (UTF8); } } }
required group params_struct_complex { required int64 id;
 required group detail { required int64 id; required binary name (UTF8); } }
}`

func TestNestedExample(t *testing.T) {
	schema := must(ParseSchema(nestedExample))
	const entry = "struct<id: long, name: string>"
	want := "struct<int64_col: long, str_col: string, params: map<string, string>, params_arr: list<string>" +
		", params_struct: " + entry +
		", params_arr_complex: list<" + entry + ">" +
		", params_complex: map<string, " + entry + ">" +
		", params_struct_complex: struct<id: long, detail: " + entry + ">>"
	if got := (rows.Type{Kind: rows.Struct, Fields: schema.Fields}).String(); got != want {
		t.Fatal(got)
	}
	eachField(t, schema, func(f rows.Field) {
		if !f.Required {
			t.Errorf("%s is not required", f.Name)
		}
	})
}

// eachField also checks that the IDs are those from 1 to LastID.
func eachField(t *testing.T, schema *rows.Schema, visit func(rows.Field)) {
	seen := map[int]bool{}
	for queue := slices.Clone(schema.Fields); len(queue) > 0; {
		f := queue[0]
		queue = append(queue[1:], f.Type.Fields...)
		if seen[f.ID] || f.ID < 1 || f.ID > schema.LastID {
			t.Fatalf("%s has ID %d", f.Name, f.ID)
		}
		seen[f.ID] = true
		visit(f)
	}
	if len(seen) != schema.LastID {
		t.Fatalf("there are %d IDs up to %d", len(seen), schema.LastID)
	}
}

var fieldTypes = map[string]string{
	"optional Int64 a;":                                  "long",
	"OPTIONAL BINARY a (utf8) = 7;":                      "string",
	"optional\u00a0binary 名;":                            "binary",
	"optional Int96 a;":                                  "timestamptz",
	"optional int32 a (INT_8);":                          "int",
	"optional int32 a (INTEGER(32, false));":             "long",
	"optional int32 a (DATE);":                           "date",
	"optional int32 a (TIME_MILLIS);":                    "time",
	"optional int64 a (TIMESTAMP_MILLIS);":               "timestamptz",
	"optional int64 a (TIMESTAMP(MICROS,false));":        "timestamp",
	"optional fixed_len_byte_array(3) a;":                "fixed[3]",
	"optional fixed_len_byte_array(16) a (UUID);":        "uuid",
	"optional fixed_len_byte_array(5) a (DECIMAL(9,2));": "decimal(9,2)",

	// The lists and maps of older writers.
	"repeated int32 a;":                                                        "list<int>",
	"optional group a (LIST) { repeated int32 x; }":                            "list<int>",
	"optional group a (LIST) { repeated group bag { optional int32 x; } }":     "list<int>",
	"optional group a (LIST) { repeated group array { optional int32 x; } }":   "list<struct<x: int>>",
	"optional group a (LIST) { repeated group a_tuple { optional int32 x; } }": "list<struct<x: int>>",

	"optional group a (LIST) { repeated group array (LIST) { repeated int32 array; } }": "list<list<int>>",
	"optional group a (MAP) { repeated group key_value { required int32 key; } }":       "list<int>",

	`optional group a (LIST) {
		repeated group e { optional int32 x; optional float y; } }`: "list<struct<x: int, y: float>>",
	`optional group a (MAP) {
		repeated group map (MAP_KEY_VALUE) { required int32 k; optional boolean v; } }`: "map<int, boolean>",
	`optional group a (MAP_KEY_VALUE) {
		repeated group map { required binary key (UTF8); optional double v; } }`: "map<string, double>",
}

func TestFieldTypes(t *testing.T) {
	for field, want := range fieldTypes {
		schema, err := ParseSchema("message m {" + field + "}")
		required := strings.HasPrefix(field, "repeated")
		if err != nil || schema.Fields[0].Type.String() != want || schema.Fields[0].Required != required {
			t.Errorf("%s gave %v, %v; want %s", field, schema, err, want)
		}
	}
}

func TestSchemaMistakes(t *testing.T) {
	for fields, want := range map[string]string{
		"":                                    "expected required, optional or repeated",
		"optional int32 a":                    `a: expected ";" at "}"`,
		"optional string a;":                  `or group at "string a ;"`,
		"optional int32 a (UTF8);":            "a: UTF8 does not fit this int32",
		"optional binary a (UTF);":            "a: UTF is not an annotation",
		"optional binary a (UTF8;":            `expected ")"`,
		"optional int32 a (DECIMAL(20,2));":   "does not fit",
		"optional binary a (DECIMAL(2,3));":   "needs a precision",
		"optional fixed_len_byte_array a;":    "needs a length",
		"optional int32 a; optional float a;": `"a" is used twice`,
		"optional int32 a; } }":               "expected the end",

		"optional group a (LIST) { optional int32 x; }": "a: a LIST must hold",
		"optional group a (MAP) { optional int32 x; }":  "a: a MAP must hold",
		strings.Repeat("optional group a {", 200):       "nested more than",
	} {
		_, err := ParseSchema("message m {" + fields + "}")
		wantError(t, err, want)
	}
}

func FuzzParseSchema(f *testing.F) {
	f.Add(nestedExample)
	for field := range fieldTypes {
		f.Add("message m {" + field + "}")
	}
	f.Fuzz(func(t *testing.T, text string) {
		if schema, err := ParseSchema(text); err == nil {
			eachField(t, schema, func(f rows.Field) {
				if f.Type.Arrow() == nil || f.Name == "" {
					t.Fatalf("got the field %+v", f)
				}
			})
		}
	})
}
