package text

import (
	"fmt"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"lakefeed/formats/internal/grid/gridtest"
)

func FuzzFastPathReadsAsOneByOne(f *testing.F) {
	for seed := range uint64(1500) {
		f.Add(seed, "null")
	}
	f.Fuzz(func(t *testing.T, seed uint64, extra string) {
		r := rand.New(rand.NewPCG(seed, 1))
		options, lines := likeLines(r, extra)
		options.NullFormat = pick(r, nil, nil, new("null"), new("0"), new(""), new(`\N`))
		if len(options.Columns) > 0 && r.IntN(3) == 0 {
			options.Columns = append(options.Columns[1:], Column{Name: "fixed", Type: long, Constant: new("7")},
				named("PRICE", money))
		}
		file := strings.Join(lines, pick(r, "\n", "\r\n"))
		outcome := func() []any {
			c, err := read(options, file)
			return []any{c.rows, c.lines, c.dirty, c.blank, fmt.Sprint(err)}
		}
		got := outcome()
		gridtest.Without(func() {
			if want := outcome(); !reflect.DeepEqual(got, want) {
				t.Fatalf("%+v\n%q\ngot %v\nwant %v", options, file, got, want)
			}
		})
	})
}

func likeLines(r *rand.Rand, extra string) (options ReadOptions, lines []string) {
	on := func() bool { return r.IntN(2) == 0 }
	if r.IntN(3) == 0 {
		options, lines = ReadOptions{Format: JSONL}, gridtest.Objects(r, extra)
	} else {
		options = config("escapeMode", pick[any](r, nil, 1, 2, 3), "useComments", on(), "trimWhitespace", on(),
			"skipEmptyRecords", on(), "useTextQualifier", on())
		options.Format, options.FieldDelimiter, options.SkipHeader = CSV, pick(r, ",", ",", "\t", "|"), on()
		header := strings.Join(gridtest.Names, options.FieldDelimiter)
		for i, row := range gridtest.Rows(r, extra) {
			if options.SkipHeader && i%100 == 0 {
				lines = append(lines, header)
			}
			if len(row) == len(gridtest.Names) {
				row[4] = strings.Trim(row[4], `"`)
			}
			lines = append(lines, strings.Join(row, options.FieldDelimiter))
		}
	}
	if r.IntN(4) > 0 {
		options.Columns = indexed(pick(r, long, long, double), double, boolean, str, date)
		for i := 0; options.Format == JSONL && i < len(options.Columns); i++ {
			options.Columns[i] = named(gridtest.Names[i], options.Columns[i].Type)
		}
	}
	return options, lines
}
