package script

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"lakefeed/batch/schedule"
)

var resolve = schedule.Parameters{Named: map[string]string{"n": "4", "odd": `a"b\c`, "list": `["x", "y"]`}}.Resolve

const clean = `{
  "steps": [
    {"stepType": "oss", "parameter": {"object": ["x", "y"], "skipHeader": true, "size": 4, "text": "a\"b\\c"}},
    {"stepType": "stream", "parameter": {}}
  ]
}`

type read struct {
	reader, writer, objects, text string
	skip                          bool
	size                          int64
}

func readAll(text string) (read, error) {
	s, err := Parse("job.json", []byte(text), resolve)
	if err != nil {
		return read{}, err
	}
	p := s.Reader.Parameter
	got := read{
		s.Reader.Type, s.Writer.Type, strings.Join(p.Get("object").Required("the objects").Texts(), "+"),
		p.Get("text").Text(),
		p.Get("skipHeader").Bool(false), p.Get("size").Int(0, 1, 9),
	}
	return got, s.Finish()
}

func TestSpellingsOfOneScript(t *testing.T) {
	want := read{"oss", "stream", "x+y", `a"b\c`, true, 4}
	dataX := `{"job": {"content": [{"reader": {"name": "ossreader", "parameter":
		{"object": ["x", "y"], "skipHeader": true, "size": 4, "text": "a\"b\\c"}},
		"writer": {"name": "streamwriter"}}]}}`
	for _, change := range [][2]string{
		{"", ""}, {clean, dataX}, {"\n", "\r\n"},
		{"{\n  \"steps", "\ufeff{ // ${unset} \"\n /* $[yyyyq] */ \"steps"}, {"\n}", ",\n} // end"},
		{"true", `"TRUE"`}, {": 4", `: " 4"`}, {": 4", ": ${n}"}, {": 4", `: "$n"`}, {": 4", `: 4, "size": 4`},
		{`a\"b\\c`, "${odd}"},
		{`["x", "y"]`, "${list}"}, {`"object"`, `"Object"`}, {`"oss"`, `"OSS"`},
	} {
		if got, err := readAll(strings.ReplaceAll(clean, change[0], change[1])); got != want || err != nil {
			t.Errorf("with %q: got %+v, %v", change[1], got, err)
		}
	}
}

func TestFaultsHaveALineAndAColumn(t *testing.T) {
	for _, c := range [][3]string{
		{`true,`, `true`,
			`line 3, column 80: invalid character '"' after object value (expecting ',' or '}'): is a comma missing`},
		{`"skipHeader"`, `"skipHeadr"`, `line 3, column 61: unknown parameter "skipHeadr"; did you mean "skipHeader"?`},
		{`"skipHeader"`, `"zzz"`, `the known ones are object, size, skipHeader, text`},
		{`["x", "y"], "skipHeader": true`, `${list}, "skipHeader": "是"`,
			`line 3, column 72: skipHeader: "是" is not one of true, false`},
		{`["x", "y"]`, `"${day}"`, `line 3, column 50: ${day} has no value`},
		{`["x", "y"]`, `[]`, `object: missing; give the objects`},
		{": 4", ": 4.5", "expected a whole number"},
		{": 4", ": 10", "expected a number from 1 to 9"},
		{": 4", ": [4]", "expected a single value"},
		{": 4", `: 4, "size": 5`, "given twice"},
		{": 4", ": hunter2", "not a JSON value"},
		{`a\"b`, "\xd6\xd0", "not UTF-8"},
		{": 4", ": " + strings.Repeat("[", 1e6), "nested too deeply"},
		{`"steps"`, `"step"`, `expected either "steps"`},
		{`"stepType": "oss"`, `"stepType": "oss", "category": "writer"`, "one reader, which comes first"},
		{clean, "", "unexpected EOF"},
	} {
		_, err := readAll(strings.Replace(clean, c[0], c[1], 1))
		if _, ok := errors.AsType[*Error](err); !ok || !strings.Contains(err.Error(), c[2]) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("with %.40q: got %v, want %s", c[1], err, c[2])
		}
	}
}

func TestUnusedParametersAreListedOnlyWhenSet(t *testing.T) {
	s, err := Parse("job.json", []byte(clean), resolve)
	if err != nil {
		t.Fatal(err)
	}
	s.Reader.Parameter.MarkUnused("size", "absent")
	if !slices.Equal(s.Unused(), []string{"size"}) {
		t.Fatalf("got %v", s.Unused())
	}
}

func FuzzParse(f *testing.F) {
	f.Add(clean)
	f.Add(`{"job": {"content": [{"reader": {"name": "$n"}, "writer": ${list}}]}} /* $[yyyy] */`)
	f.Fuzz(func(t *testing.T, text string) {
		_, err := readAll(text)
		if _, ok := errors.AsType[*Error](err); err != nil &&
			(!ok || !strings.HasPrefix(err.Error(), "job.json, line ")) {
			t.Fatalf("got %v", err)
		}
	})
}
