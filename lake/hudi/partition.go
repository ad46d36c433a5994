package hudi

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	defaultPartition = "__HIVE_DEFAULT_PARTITION__"
	// A decided commit must be publishable, so paths stay within every store's limits.
	maxFolderBytes, maxPartitionBytes = 255, 600
)

// partitionField is one level of folders.
type partitionField struct {
	// Column is the source's name when the table was made.
	Column    string         `json:"column"`
	Source    int            `json:"source"`
	Transform lake.Transform `json:"transform"`
	Width     int            `json:"width,omitempty"`
	// Name is the column that Hudi partitions by. Hudi has no transforms, and its readers take
	// that column's values from the folders, so it may have to be a Derived string column.
	Name    string `json:"name"`
	Derived bool   `json:"derived,omitempty"`
}

var timeLayouts = map[lake.Transform]string{lake.Year: "2006", lake.Month: "2006-01", lake.Day: "2006-01-02", lake.Hour: "2006-01-02-15"}

// newSpec settles what is fixed about a new table.
func newSpec(options Options, layout lake.Layout, schema *rows.Schema) (*spec, error) {
	s := &spec{
		Type: cmp.Or(options.Type, MergeOnRead), Version: cmp.Or(options.Version, defaultVersion), Buckets: cmp.Or(options.Buckets, defaultBuckets),
	}
	stored, pinned, taken := newShape(schema, s).change, map[int]string{}, nameSet{}
	for _, f := range stored.Fields {
		if taken.claim(f.Name); slices.Contains(schema.Key, f.ID) {
			pinned[f.ID] = f.Name
		}
	}
	for _, wanted := range layout.PartitionBy {
		steps := findField(schema.Fields, "", func(name string, _ rows.Field) bool { return strings.EqualFold(name, wanted.Column) })
		if steps == nil {
			return nil, fmt.Errorf("partitionBy has %s, but the rows have no column %s with a value; correct the name, or declare the column in columns.types",
				wanted, wanted.Column)
		}
		source := steps[len(steps)-1]
		f := partitionField{Column: wanted.Column, Source: source.ID, Transform: wanted.Transform, Width: wanted.Width}
		if !f.takes(source.Type) {
			return nil, fmt.Errorf("partitionBy has %s, but %s is of type %s; declare its type in columns.types, such as timestamptz or timestamptz(ms), or change the transform",
				wanted, wanted.Column, source.Type)
		}
		plain := slices.Contains([]rows.Kind{rows.String, rows.Int, rows.Long, rows.Date, rows.Boolean}, source.Type.Kind)
		if f.Derived = !plain || f.Transform != lake.Identity || len(steps) > 1; f.Derived {
			f.Name = taken.claim(strings.ReplaceAll(source.path, ".", "_") + "_" + string(f.Transform))
		} else {
			f.Name = stored.Fields[stored.Index(source.ID)].Name
			pinned[source.ID] = f.Name
		}
		if slices.ContainsFunc(s.Partitions, func(other partitionField) bool { return other.Name == f.Name }) {
			return nil, fmt.Errorf("partitionBy has %s twice", wanted)
		}
		s.Partitions = append(s.Partitions, f)
	}
	s.Pinned = pinned
	return s, nil
}

// step is a field on the way down through structs.
type step struct {
	rows.Field
	path  string
	index int
}

func findField(fields []rows.Field, above string, matches func(path string, f rows.Field) bool) []step {
	for i, f := range fields {
		here := step{f, above + f.Name, i}
		if matches(here.path, f) {
			return []step{here}
		}
		if f.Type.Kind == rows.Struct {
			if below := findField(f.Type.Fields, here.path+".", matches); below != nil {
				return append([]step{here}, below...)
			}
		}
	}
	return nil
}

func (f *partitionField) steps(schema *rows.Schema) []step {
	return findField(schema.Fields, "", func(_ string, field rows.Field) bool { return field.ID == f.Source })
}

func (f *partitionField) takes(t rows.Type) bool {
	switch {
	case f.Transform.OfTime():
		return t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ || t.Kind == rows.Date && f.Transform != lake.Hour
	case f.Transform == lake.Truncate:
		return f.Width > 0 && (t.Kind == rows.Int || t.Kind == rows.Long || t.Kind == rows.String)
	default:
		return !t.Nested() && (f.Transform == lake.Identity || f.Transform == lake.Bucket && f.Width > 0)
	}
}

func (f *partitionField) sound(schema *rows.Schema) bool {
	steps := f.steps(schema)
	return steps != nil && f.takes(steps[len(steps)-1].Type)
}

func (f *partitionField) describe(schema *rows.Schema) lake.PartitionField {
	steps := f.steps(schema)
	return lake.PartitionField{Column: steps[len(steps)-1].path, Transform: f.Transform, Width: f.Width}
}

// is takes the column's first name as well as its present one.
func (f *partitionField) is(wanted lake.PartitionField, schema *rows.Schema) bool {
	return f.Transform == wanted.Transform && f.Width == wanted.Width &&
		(strings.EqualFold(wanted.Column, f.Column) || strings.EqualFold(wanted.Column, f.describe(schema).Column))
}

// speller gives the field's values in a batch, and nothing for a null.
func (f *partitionField) speller(batch *rows.Batch) speller {
	steps := f.steps(batch.Schema)
	columns := []arrow.Array{batch.Columns[steps[0].index]}
	for i, s := range steps[1:] {
		columns = append(columns, columns[i].(*array.Struct).Field(s.index))
	}
	spell := f.transform(steps[len(steps)-1].Type, columns[len(columns)-1])
	return func(dst []byte, row int) []byte {
		for _, column := range columns {
			if column.IsNull(row) {
				return dst
			}
		}
		return spell(dst, row)
	}
}

func (f *partitionField) transform(t rows.Type, column arrow.Array) speller {
	spell, integer, width := newSpeller(t, column), lake.Integers(column), int64(f.Width)
	switch layout := timeLayouts[f.Transform]; {
	case layout != "" && t.Kind == rows.Date:
		return func(dst []byte, row int) []byte {
			return time.Unix(integer(row)*86400, 0).UTC().AppendFormat(dst, layout)
		}
	case layout != "":
		return func(dst []byte, row int) []byte { return time.UnixMicro(integer(row)).UTC().AppendFormat(dst, layout) }
	case f.Transform == lake.Bucket:
		return func(dst []byte, row int) []byte {
			// Hudi's own hash would put all of a partition's keys in few of its buckets.
			text := spell(dst, row)
			mixed := uint32(javaHash(text[len(dst):])) * 0x9e3779b1
			return strconv.AppendInt(text[:len(dst)], int64(mixed)*width/(math.MaxUint32+1), 10)
		}
	case f.Transform == lake.Truncate && integer != nil:
		return func(dst []byte, row int) []byte {
			return strconv.AppendInt(dst, integer(row)-(integer(row)%width+width)%width, 10)
		}
	case f.Transform == lake.Truncate:
		return func(dst []byte, row int) []byte {
			end, text := len(dst), spell(dst, row)
			for left := width; left > 0 && end < len(text); left-- {
				_, size := utf8.DecodeRune(text[end:])
				end += size
			}
			return text[:end]
		}
	}
	return spell
}

// partitioner gives the partition paths of one batch.
type partitioner struct {
	fields   []partitionField
	spellers []speller
	value    []byte
}

func newPartitioner(s *spec, batch *rows.Batch) *partitioner {
	p := &partitioner{fields: s.Partitions}
	for i := range s.Partitions {
		p.spellers = append(p.spellers, s.Partitions[i].speller(batch))
	}
	return p
}

func (p *partitioner) append(dst []byte, row int) []byte {
	for i, spell := range p.spellers {
		dst = append(append(append(dst, "/"[:min(i, 1)]...), p.fields[i].Name...), '=')
		if p.value = spell(p.value[:0], row); len(p.value) == 0 {
			dst = append(dst, defaultPartition...)
		}
		valid := utf8.Valid(p.value)
		for _, c := range p.value {
			if c < ' ' || c == 0x7f || c > 0x7f && !valid || strings.IndexByte(`"#%'*/:=?\{[]^`, c) >= 0 {
				dst = append(dst, '%', "0123456789ABCDEF"[c>>4], "0123456789ABCDEF"[c&15])
			} else {
				dst = append(dst, c)
			}
		}
	}
	return dst
}

func checkPartitionPath(path string) error {
	if len(path) > maxPartitionBytes || slices.ContainsFunc(strings.Split(path, "/"), func(folder string) bool { return len(folder) > maxFolderBytes }) {
		return fmt.Errorf("the partition %.60s… is too long for a folder's name; partition a new table by truncate(n, column) or bucket(n, column)", path)
	}
	return nil
}

// keysMove reports whether a key alone does not tell its partition.
func (s *spec) keysMove(schema *rows.Schema) bool {
	return len(schema.Key) > 0 && slices.ContainsFunc(s.Partitions, func(f partitionField) bool { return !slices.Contains(schema.Key, f.Source) })
}
