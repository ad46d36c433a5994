package text

import (
	"bytes"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"lakefeed/formats/rows"
)

var (
	long      = rows.Type{Kind: rows.Long}
	integer   = rows.Type{Kind: rows.Int}
	float     = rows.Type{Kind: rows.Float}
	double    = rows.Type{Kind: rows.Double}
	str       = rows.Type{Kind: rows.String}
	boolean   = rows.Type{Kind: rows.Boolean}
	binary    = rows.Type{Kind: rows.Binary}
	date      = rows.Type{Kind: rows.Date}
	clock     = rows.Type{Kind: rows.Time}
	timestamp = rows.Type{Kind: rows.Timestamp}
	instant   = rows.Type{Kind: rows.TimestampTZ}
	uuid      = rows.Type{Kind: rows.UUID}
	money     = rows.Type{Kind: rows.Decimal, Precision: 10, Scale: 2}
)

func listOf(t rows.Type) rows.Type {
	return rows.Type{Kind: rows.List, Fields: []rows.Field{{Name: "element", Type: t}}}
}

func mapOf(key, value rows.Type) rows.Type {
	return rows.Type{Kind: rows.Map, Fields: []rows.Field{{Name: "key", Type: key}, {Name: "value", Type: value}}}
}

func structOf(fields ...rows.Field) rows.Type { return rows.Type{Kind: rows.Struct, Fields: fields} }

func indexed(types ...rows.Type) (columns []Column) {
	for i, t := range types {
		columns = append(columns, Column{Index: i, Type: t})
	}
	return columns
}

func named(name string, t rows.Type) Column { return Column{Name: name, Index: ByName, Type: t} }

func zone(t testing.TB, name string) *time.Location {
	t.Helper()
	return must(time.LoadLocation(name))(t)
}

func must[T any](v T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return v
	}
}

// content is all that a file was read as.
type content struct {
	schema  *rows.Schema
	batches []rows.Batch
	rows    []string // values joined by |
	lines   []int64
	dirty   []Dirty
	blank   int
}

func read(options ReadOptions, file string) (content, error) {
	d, err := NewDecoder(options)
	if err != nil {
		return content{}, err
	}
	if d.NeedsKeys() {
		keys, err := d.ScanKeys(strings.NewReader(file))
		if err == nil {
			d, err = d.WithKeys(keys)
		}
		if err != nil {
			return content{}, err
		}
	}
	return readWith(d, strings.NewReader(file))
}

func readWith(d *Decoder, file io.Reader) (c content, err error) {
	var reopen func() io.ReadCloser
	if text, ok := file.(*strings.Reader); ok {
		reopen = func() io.ReadCloser { return io.NopCloser(io.NewSectionReader(text, 0, text.Size())) }
	}
	r, err := d.OpenRepeatable(file, reopen)
	if err != nil {
		return c, err
	}
	defer r.Close()
	for c.schema = r.Schema(); ; {
		block, err := r.Next()
		if err == io.EOF {
			return c, nil
		} else if err != nil {
			return c, err
		}
		parsed, err := block.Parse()
		if err != nil {
			return c, err
		}
		c.batches, c.rows = append(c.batches, parsed.Batch), append(c.rows, rowsOf(parsed.Batch)...)
		c.lines, c.dirty, c.blank = append(c.lines, parsed.Lines...), append(c.dirty, parsed.Dirty...), c.blank+
			parsed.Blank
	}
}

func rowsOf(b rows.Batch) (lines []string) {
	for row := range b.Len {
		var values []string
		for i, column := range b.Columns {
			if column.IsNull(row) {
				values = append(values, "∅")
			} else {
				values = append(values, string(rows.AppendText(nil, b.Schema.Fields[i].Type, column, row)))
			}
		}
		lines = append(lines, strings.Join(values, "|"))
	}
	return lines
}

// readCase expects rows joined by " / ", and a part of each "line: reason" or of the error.
type readCase struct {
	name    string
	options ReadOptions
	file    string
	rows    string
	dirty   []string
	err     string
}

// runCases reads each file in blocks of several sizes.
func runCases(t *testing.T, format Format, cases []readCase) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			if c.options.Format == "" {
				c.options.Format = format
			}
			for _, c.options.BlockBytes = range []int{0, 1, 7} {
				got, err := read(c.options, c.file)
				if c.err != "" {
					wantError(t, err, c.err)
					continue
				}
				if text := strings.Join(got.rows, " / "); err != nil || text != c.rows ||
					len(got.dirty) != len(c.dirty) {
					t.Fatalf("blocks of %d: got %.200q, dirty %.200v, error %v; want %.200q, dirty %q",
						c.options.BlockBytes, text, got.dirty, err, c.rows, c.dirty)
				}
				for i, d := range got.dirty {
					line, reason, _ := strings.Cut(c.dirty[i], ": ")
					if fmt.Sprint(d.Line) != line || !strings.Contains(d.Reason, reason) {
						t.Fatalf("got line %d: %s; want %s", d.Line, d.Reason, c.dirty[i])
					}
				}
			}
		})
	}
}

func wantError(t testing.TB, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Fatalf("got the error %v, want one with %q", err, part)
	}
}

func write(t testing.TB, options WriteOptions, schema *rows.Schema, batches ...rows.Batch) (string, []Fault) {
	t.Helper()
	e := must(NewEncoder(schema, options))(t)
	var file bytes.Buffer
	w := must(e.NewWriter(&file, "data.txt"))(t)
	var all []Fault
	for _, batch := range batches {
		encoded, faults := e.Encode(batch)
		all = append(all, faults...)
		if encoded.Len()+len(faults) != batch.Len {
			t.Fatalf("%d rows and %d faults from %d rows", encoded.Len(), len(faults), batch.Len)
		}
		if err := w.Write(encoded); err != nil {
			t.Fatal(err)
		}
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	if options.Compression == "" && w.Size() != int64(file.Len()) {
		t.Fatalf("Size is %d for a file of %d bytes", w.Size(), file.Len())
	}
	return file.String(), all
}

// batchOf reads a batch from JSON lines, with bytes in base64.
func batchOf(t testing.TB, lines string, columns ...Column) rows.Batch {
	t.Helper()
	got := must(read(ReadOptions{Format: JSONL, Columns: columns, Base64: true}, lines))(t)
	if len(got.dirty) > 0 || len(got.batches) != 1 {
		t.Fatalf("%d batches, dirty %v", len(got.batches), got.dirty)
	}
	return got.batches[0]
}
