package parquet_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/apache/arrow-go/v18/arrow/memory"
	arrowfile "github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"

	"lakefeed/formats/parquet"
	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

type generator struct {
	*rand.Rand
	lastID int
	// spread is how many distinct values a column has, and nulls how many in 100 are null.
	spread, nulls int
}

func (g *generator) field(name string, depth int) rows.Field {
	g.lastID++
	f := rows.Field{ID: g.lastID, Name: name, Required: g.IntN(4) == 0}
	kinds := int(rows.Map)
	if depth > 2 {
		kinds = int(rows.Fixed)
	}
	f.Type.Kind = rows.Kind(1 + g.IntN(kinds))
	switch f.Type.Kind {
	case rows.Decimal:
		f.Type.Precision, f.Type.Scale = []int{9, 18, 19, 38}[g.IntN(4)], 2
	case rows.Fixed:
		f.Type.Length = 1 + g.IntN(12)
	case rows.Struct:
		f.Type.Fields = []rows.Field{g.field("a", depth+1), g.field("b", depth+1)}
	case rows.List:
		f.Type.Fields = []rows.Field{g.field("element", depth+1)}
	case rows.Map:
		f.Type.Fields = []rows.Field{g.field("key", 3), g.field("value", depth+1)}
		f.Type.Fields[0].Required = true
	}
	return f
}

func (g *generator) value(c *columns.Column, f rows.Field) {
	if !f.Required && g.IntN(100) < g.nulls {
		c.AppendNull()
		return
	}
	n := int64(g.IntN(g.spread) - g.spread/2)
	switch f.Type.Kind {
	case rows.Boolean:
		c.AppendInt(n & 1)
	case rows.Float, rows.Double:
		c.AppendFloat(float64(n) / 4)
	case rows.Decimal:
		c.AppendDecimal(decimal128.FromI64(n).IncreaseScaleBy(int32(f.Type.Precision - 7)))
	case rows.String, rows.Binary:
		c.AppendString(strings.Repeat(fmt.Sprint(n), int(n&3)))
	case rows.UUID:
		c.AppendBytes(fmt.Appendf(nil, "%16d", n))
	case rows.Fixed:
		c.AppendBytes(fmt.Appendf(nil, "%12d", n)[12-f.Type.Length:])
	case rows.Struct, rows.List, rows.Map:
		entries := 1
		if f.Type.Kind != rows.Struct {
			entries = g.IntN(3)
		}
		for range entries {
			for i, member := range f.Type.Fields {
				g.value(&c.Members[i], member)
			}
		}
		c.AppendNested()
	case rows.Int, rows.Long:
		// Multiplying spreads some columns over the whole range, where differences wrap around.
		c.AppendInt(n * []int64{1, 0x1e3779b97f4a7c15, 1 << 35}[f.ID%3])
	default:
		c.AppendInt(max(n, -n))
	}
}

func batchOf(schema *rows.Schema, count int, fill func(c *columns.Column, f rows.Field, row int)) rows.Batch {
	batch, built := rows.Batch{Schema: schema, Len: count}, columns.New(schema.Fields)
	for i, f := range schema.Fields {
		for row := range count {
			fill(&built[i], f, row)
		}
		batch.Columns = append(batch.Columns, built[i].Array(f.Type))
	}
	return batch
}

func lines(batches ...rows.Batch) (out []string) {
	for _, batch := range batches {
		for row := range batch.Len {
			out = append(out, string(rows.AppendJSON(nil, &batch, row)))
		}
	}
	return out
}

func write(
	t testing.TB, options parquet.Options, schema *rows.Schema, groups ...[]rows.Batch,
) ([]byte, parquet.Summary) {
	var file bytes.Buffer
	w := options.NewWriter(&file, schema)
	for _, group := range groups {
		if err := w.WriteRowGroup(group); err != nil {
			t.Fatal(err)
		}
	}
	summary, err := w.Close()
	if err != nil || summary.Size != int64(file.Len()) {
		t.Fatalf("%v, with a size of %d for %d bytes", err, summary.Size, file.Len())
	}
	return file.Bytes(), summary
}

func read(file []byte, schema *rows.Schema) ([]string, error) {
	r, err := parquet.Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return nil, err
	}
	var batches []rows.Batch
	for batch, err := range r.Read(schema, nil) {
		if err != nil {
			return nil, err
		}
		batches = append(batches, batch)
	}
	return lines(batches...), nil
}

func readByArrow(file []byte, schema *rows.Schema) (all []string, err error) {
	opened, err := arrowfile.NewParquetReader(bytes.NewReader(file))
	if err != nil {
		return nil, err
	}
	reader, err := pqarrow.NewFileReader(opened, pqarrow.ArrowReadProperties{BatchSize: 1000}, memory.DefaultAllocator)
	if err != nil {
		return nil, err
	}
	records, err := reader.GetRecordReader(context.Background(), nil, nil)
	if err != nil {
		return nil, err
	}
	for records.Next() {
		record := records.RecordBatch()
		batch := rows.Batch{Schema: schema, Len: int(record.NumRows())}
		for i, column := range record.Columns() {
			data := relabel(column.Data(), schema.Fields[i].Type.Arrow())
			batch.Columns = append(batch.Columns, array.MakeFromData(data))
		}
		all = append(all, lines(batch)...)
	}
	return all, records.Err()
}

// relabel gives an array another type of the same layout.
func relabel(data arrow.ArrayData, to arrow.DataType) arrow.ArrayData {
	var children []arrow.ArrayData
	if nested, ok := to.(arrow.NestedType); ok {
		for i, field := range nested.Fields() {
			children = append(children, relabel(data.Children()[i], field.Type))
		}
	}
	return array.NewData(to, data.Len(), data.Buffers(), children, data.NullN(), 0)
}

var readers = map[string]func([]byte, *rows.Schema) ([]string, error){"ours": read, "Arrow's": readByArrow}

func TestAnyTypeReadsBack(t *testing.T) {
	for seed := range uint64(300) {
		g := &generator{Rand: rand.New(rand.NewPCG(seed, 0))}
		g.spread, g.nulls = []int{1, 3, 700, 1_000_000}[g.IntN(4)], []int{0, 2, 50, 100}[g.IntN(4)]
		schema := &rows.Schema{Fields: []rows.Field{g.field("x", 0), g.field("y", 1), g.field("z", 3)}}
		next := func(most int) rows.Batch {
			return batchOf(schema, g.IntN(most), func(c *columns.Column, f rows.Field, _ int) { g.value(c, f) })
		}
		largest := 3000
		if seed%25 == 0 {
			largest = 150_000
		}
		first, second := []rows.Batch{next(10), next(largest), next(100)}, []rows.Batch{next(30)}
		file, _ := write(t, parquet.Options{Deltas: seed%2 == 1}, schema, first, second)
		want := lines(slices.Concat(first, second)...)
		for name, read := range readers {
			if got, err := read(file, schema); err != nil || !slices.Equal(got, want) {
				t.Fatalf("seed %d, %s: %v: got %d rows, want %d, of %v",
					seed, name, err, len(got), len(want), schema.Fields)
			}
		}
	}
}

func TestSummaryHasExactStatistics(t *testing.T) {
	schema := &rows.Schema{Fields: []rows.Field{
		{ID: 1, Name: "double", Type: rows.Type{Kind: rows.Double}},
		{ID: 2, Name: "text", Type: rows.Type{Kind: rows.String}},
		{ID: 3, Name: "wide", Type: rows.Type{Kind: rows.Decimal, Precision: 30}},
	}}
	group := func(numbers ...float64) []rows.Batch {
		return []rows.Batch{batchOf(schema, len(numbers), func(c *columns.Column, f rows.Field, row int) {
			switch n := numbers[row]; {
			case f.ID == 1:
				c.AppendFloat(n)
			case math.IsNaN(n):
				c.AppendNull()
			case f.ID == 2:
				c.AppendString(fmt.Sprint(n))
			default:
				c.AppendDecimal(decimal128.FromI64(int64(n)))
			}
		})}
	}
	_, summary := write(t, parquet.Options{}, schema,
		group(math.NaN(), 3, -700), group(5, 5, 5, 40, 5), group(math.NaN()))
	for i, want := range []string{
		"9 0 2 -700 40",
		"9 2 0 [45 55 48 48] [53]",
		fmt.Sprint("9 2 0 ", decimal128.FromI64(-700), decimal128.FromI64(40)),
	} {
		c := summary.Columns[i]
		if got := fmt.Sprint(c.Values, c.Nulls, c.NaNs, c.Min, c.Max); got != want {
			t.Errorf("column %d: got %s, want %s", i, got, want)
		}
	}
}

func TestColumnsAreMatchedByID(t *testing.T) {
	field := func(id int, name string, kind rows.Kind) rows.Field {
		return rows.Field{ID: id, Name: name, Type: rows.Type{Kind: kind}}
	}
	old := &rows.Schema{Fields: []rows.Field{field(1, "a", rows.Int), field(2, "b", rows.Int)}}
	batch := batchOf(old, 1, func(c *columns.Column, f rows.Field, _ int) { c.AppendInt(int64(f.ID)) })
	file, _ := write(t, parquet.Options{}, old, []rows.Batch{batch})
	for want, fields := range map[string][]rows.Field{
		`{"b":null,"renamed":2}`: {field(3, "b", rows.Long), field(2, "renamed", rows.Long)},
		`{"c":null}`:             {field(3, "c", rows.String)},
	} {
		if got, err := read(file, &rows.Schema{Fields: fields}); err != nil || !slices.Equal(got, []string{want}) {
			t.Errorf("got %v, %v; want %s", got, err, want)
		}
	}
	if _, err := read(file, &rows.Schema{Fields: []rows.Field{field(1, "a", rows.String)}}); err == nil {
		t.Error("an int was read as a string")
	}
}

func TestNullInARequiredColumnIsRefused(t *testing.T) {
	schema := &rows.Schema{Fields: []rows.Field{{ID: 1, Name: "id", Type: rows.Type{Kind: rows.Long}, Required: true}}}
	batch := batchOf(schema, 1, func(c *columns.Column, _ rows.Field, _ int) { c.AppendNull() })
	err := parquet.NewWriter(io.Discard, schema).WriteRowGroup([]rows.Batch{batch})
	if err == nil || !strings.Contains(err.Error(), "id") {
		t.Fatalf("got %v", err)
	}
}

func TestADamagedPageIsNeverMisread(t *testing.T) {
	schema := &rows.Schema{Fields: []rows.Field{{ID: 1, Name: "n", Type: rows.Type{Kind: rows.Long}}}}
	batch := batchOf(schema, 200, func(c *columns.Column, _ rows.Field, row int) { c.AppendInt(int64(row * row % 23)) })
	file, summary := write(t, parquet.Options{}, schema, []rows.Batch{batch})
	for bit := range 8 * summary.Columns[0].Size {
		damaged := bytes.Clone(file)
		damaged[summary.RowGroupOffsets[0]+bit/8] ^= 1 << (bit % 8)
		if got, err := read(damaged, schema); err == nil && !slices.Equal(got, lines(batch)) {
			t.Fatalf("bit %d changed the rows", bit)
		}
	}
}

func TestColumnsAreMatchedByName(t *testing.T) {
	entry := arrow.StructOf(
		arrow.Field{Name: "dropped", Type: arrow.PrimitiveTypes.Int8, Nullable: true},
		arrow.Field{Name: "n", Type: arrow.PrimitiveTypes.Int16, Nullable: true})
	file := parquettest.Write(t, []arrow.Array{
		parquettest.ArrayOf(arrow.PrimitiveTypes.Uint64, "[1,2]"),
		parquettest.ArrayOf(arrow.ListOf(entry), `[[{"dropped":1,"n":2},null],null]`),
	})
	members := []rows.Field{
		{ID: 3, Name: "n", Type: rows.Type{Kind: rows.Long}},
		{ID: 4, Name: "added", Type: rows.Type{Kind: rows.String}},
	}
	element := rows.Field{ID: 2, Name: "element", Type: rows.Type{Kind: rows.Struct, Fields: members}}
	list := rows.Type{Kind: rows.List, Fields: []rows.Field{element}}
	schema := &rows.Schema{Fields: []rows.Field{{ID: 1, Name: "b", Type: list}}}

	_, err := read(file, schema)
	parquettest.WantError(t, err, "has no field ID")

	r := parquettest.Must(parquet.Open(bytes.NewReader(file), int64(len(file))))
	r.MatchByName()
	var got []string
	for batch, err := range r.Read(schema, nil) {
		got = append(got, lines(parquettest.Must(batch, err))...)
	}
	if !slices.Equal(got, []string{`{"b":[{"n":2,"added":null},null]}`, `{"b":null}`}) {
		t.Error(got)
	}
}

func TestNarrowFormsReadBack(t *testing.T) {
	decimal := rows.Type{Kind: rows.Decimal, Precision: 9, Scale: 2}
	schema := &rows.Schema{Fields: []rows.Field{
		{ID: 1, Name: "tiny", Type: rows.Type{Kind: rows.Int}},
		{ID: 2, Name: "time", Type: rows.Type{Kind: rows.Time}},
		{ID: 3, Name: "instant", Type: rows.Type{Kind: rows.TimestampTZ}},
		{ID: 4, Name: "fixed", Type: decimal},
		{ID: 5, Name: "long", Type: decimal},
	}}
	forms := map[int]parquet.Form{
		1: {Bits: 8}, 2: {Millis: true}, 3: {Millis: true}, 4: {DecimalBytes: 5}, 5: {DecimalInt64: true},
	}
	batch := batchOf(schema, 20, func(c *columns.Column, f rows.Field, row int) {
		switch n := int64(row - 10); {
		case row%3 == 0:
			c.AppendNull()
		case f.Type.Kind == rows.Int:
			c.AppendInt(n)
		case f.Type.Kind == rows.Decimal:
			c.AppendDecimal(decimal128.FromI64(n * 12345))
		case f.Type.Kind == rows.Time:
			c.AppendInt(int64(row) * 1000)
		default:
			c.AppendInt(n * 1000)
		}
	})
	file, _ := write(t, parquet.Options{Forms: forms}, schema, []rows.Batch{batch})
	if got, err := read(file, schema); err != nil || !slices.Equal(got, lines(batch)) {
		t.Errorf("got %v, %v", got, err)
	}
}

func TestAFileOfAFewRowsAllocatesLittle(t *testing.T) {
	batch := orders(3)
	roundTrip := func() {
		file, _ := write(t, parquet.Options{}, batch.Schema, []rows.Batch{batch})
		parquettest.Must(read(file, batch.Schema))
	}
	// The shared encoders and decoders make their tables once.
	for range 2 * runtime.GOMAXPROCS(0) {
		roundTrip()
	}
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	const files = 100
	for range files {
		roundTrip()
	}
	runtime.ReadMemStats(&after)
	if perFile := (after.TotalAlloc - before.TotalAlloc) / files; perFile > 100<<10 {
		t.Errorf("writing and reading 12 columns of 3 rows allocates %d bytes", perFile)
	}
}

func FuzzAnyBytesGiveAnErrorOrSoundBatches(f *testing.F) {
	g := &generator{Rand: rand.New(rand.NewPCG(1, 1)), spread: 5, nulls: 20}
	schema := &rows.Schema{}
	for i := range 6 {
		schema.Fields = append(schema.Fields, g.field(fmt.Sprint("c", i), 1))
	}
	batch := batchOf(schema, 10, func(c *columns.Column, f rows.Field, _ int) { g.value(c, f) })
	file, _ := write(f, parquet.Options{Codec: parquet.Uncompressed}, schema, []rows.Batch{batch})
	f.Add(file, false)
	f.Add(file, true)
	f.Fuzz(func(t *testing.T, file []byte, byName bool) {
		r, err := parquet.Open(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		if byName {
			r.MatchByName()
		}
		for batch, err := range r.Read(schema, nil) {
			if err != nil || batch.Len > 1000 { // a few bytes may hold billions of rows
				return
			}
			for _, column := range batch.Columns {
				if column.Len() != batch.Len {
					t.Fatalf("a column has %d of %d rows", column.Len(), batch.Len)
				}
			}
		}
	})
}
