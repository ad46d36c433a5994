package external

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/rows"
)

func TestTypesWithoutAKindOfTheirOwn(t *testing.T) {
	for _, c := range []struct {
		stored           arrow.DataType
		value, kind, got string
	}{
		{arrow.PrimitiveTypes.Int8, "-128", "int", "-128"},
		{arrow.PrimitiveTypes.Uint16, "65535", "int", "65535"},
		{arrow.PrimitiveTypes.Uint32, "4294967295", "long", "4294967295"},
		{arrow.PrimitiveTypes.Uint64, "18446744073709551615", "decimal(20,0)", "18446744073709551615"},
		{arrow.FixedWidthTypes.Float16, "-1.5", "float", "-1.5"},
		{&arrow.Decimal256Type{Precision: 50, Scale: 3}, `"-0.012"`, "string", `"-0.012"`},
		{arrow.FixedWidthTypes.Time32ms, `"23:59:59.999"`, "time", `"23:59:59.999000"`},
		{arrow.FixedWidthTypes.Time64ns, `"01:02:03.000004"`, "time", `"01:02:03.000004"`},
		{arrow.FixedWidthTypes.Timestamp_ms, `"1969-12-31T23:59:59.999Z"`, "timestamptz", `"1969-12-31T23:59:59.999000Z"`},
		{&arrow.TimestampType{Unit: arrow.Nanosecond}, `"1960-01-01T00:00:00.000001"`, "timestamp", `"1960-01-01T00:00:00.000001"`},
	} {
		r := open(t, write(t, []arrow.Array{arrayOf(c.stored, "["+c.value+",null]")}))
		if kind, got := r.Schema().Fields[0].Type.String(), readText(t, r); kind != c.kind || got != `{"a":`+c.got+"}\n{\"a\":null}\n" {
			t.Errorf("%v gave %s: %s", c.stored, kind, got)
		}
	}
}

func TestNanoseconds(t *testing.T) {
	r := open(t, write(t, []arrow.Array{arrayOf(arrow.FixedWidthTypes.Timestamp_ns, "[0,-1]"), arrayOf(arrow.FixedWidthTypes.Timestamp_ms, "[1,null]")}))
	_, err := readAll(r)
	if wantError(t, err, `row 2, column "a"`); !errors.Is(err, nanos.ErrTooFine) {
		t.Fatal(err)
	}
	for policy, want := range map[nanos.Policy]string{nanos.Truncate: "59.999999Z", nanos.AsText: "59.999999999Z"} {
		first := nanos.Policies{ByPosition: map[int]nanos.Policy{0: policy}}
		got := readText(t, r.WithNanos(first))
		if !strings.Contains(got, want) || !strings.Contains(got, `00.001000Z"`) {
			t.Errorf("policy %d gave %s", policy, got)
		}
	}
}

// Arrow's writer cannot make such a chunk, so one of variable length is relabelled.
func TestDeltaEncodedFixedValues(t *testing.T) {
	column := arrayOf(arrow.BinaryTypes.Binary, `["AAEC",null,"AAED"]`)
	r := open(t, write(t, []arrow.Array{column}, parquet.WithDictionaryDefault(false), parquet.WithEncoding(parquet.Encodings.DeltaByteArray)))
	relabel := func(width int32) *Reader {
		node := schema.NewFixedLenByteArrayNode("a", parquet.Repetitions.Optional, width, -1)
		r.meta.Schema = schema.NewSchema(must(schema.NewGroupNode("m", parquet.Repetitions.Required, schema.FieldList{node}, -1)))
		return r.WithNanos(nanos.Policies{Default: nanos.Refuse})
	}
	if got := readText(t, relabel(3)); got != "{\"a\":\"AAEC\"}\n{\"a\":null}\n{\"a\":\"AAED\"}\n" {
		t.Fatal(got)
	}
	_, err := readAll(relabel(4))
	wantError(t, err, "a page is corrupt")

	p := &pages{group: &rowGroup{allowance: 100}, width: 2}
	page := []byte("LLabcd")
	if got := must(p.withLengths(page, page[2:], int32(parquet.Encodings.Plain))); string(got) != "LL\x02\x00\x00\x00ab\x02\x00\x00\x00cd" {
		t.Fatalf("a plain page of the same chunk became %q", got)
	}
}

func TestLargeValuesMakeShortBatches(t *testing.T) {
	var out bytes.Buffer
	node := schema.NewByteArrayNode("a", parquet.Repetitions.Required, -1)
	w := file.NewParquetWriter(&out, must(schema.NewGroupNode("m", parquet.Repetitions.Required, schema.FieldList{node}, -1)))
	column := must(must(w.AppendRowGroupChecked()).NextColumn()).(*file.ByteArrayColumnChunkWriter)
	for value := make(parquet.ByteArray, 500_000); column.RowsWritten() < 100; {
		must(column.WriteBatch([]parquet.ByteArray{value}, nil, nil))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	count := 0
	for batch, err := range open(t, out.Bytes()).Read(0, nil) {
		if count += must(batch, err).Len; batch.Size() > batchBytes+600_000 {
			t.Fatalf("a batch holds %d bytes", batch.Size())
		}
	}
	if count != 100 {
		t.Fatalf("read %d rows", count)
	}
}

func TestBadPositions(t *testing.T) {
	r := open(t, write(t, []arrow.Array{arrayOf(arrow.PrimitiveTypes.Int32, "[1]")}))
	_, err := readAll(r, 1)
	wantError(t, err, "there is no column 1")
	_, err = readAll(r, 0, 0)
	wantError(t, err, "twice")
	for _, err = range r.Read(1, nil) {
	}
	wantError(t, err, "there are 1 row groups")
}

func TestRoundTrip(t *testing.T) {
	for seed := range uint64(120) {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			g := generator{rand.New(rand.NewPCG(seed, 0))}
			want := g.batch([]int{1, 30, 1500, 1500}[g.IntN(4)])
			r := open(t, g.write(t, want))

			// Row groups are read at once, and with the columns in another order.
			positions := g.Perm(len(want.Columns))[:1+g.IntN(len(want.Columns))]
			parts := make([]string, r.RowGroups())
			var readers sync.WaitGroup
			for group := range parts {
				readers.Go(func() {
					for batch, err := range r.Read(group, positions) {
						parts[group] += jsonLines([]rows.Batch{must(batch, err)})
					}
				})
			}
			readers.Wait()
			picked := rows.Batch{Schema: &rows.Schema{}, Len: want.Len}
			for _, at := range positions {
				picked.Schema.Fields, picked.Columns = append(picked.Schema.Fields, want.Schema.Fields[at]), append(picked.Columns, want.Columns[at])
				if got, want := r.Schema().Fields[at].Type, want.Schema.Fields[at].Type; got.String() != want.String() {
					t.Fatalf("got type %v, want %v", got, want)
				}
			}
			if got, want := strings.Join(parts, ""), jsonLines([]rows.Batch{picked}); got != want {
				t.Fatalf("got\n%.800s\nwant\n%.800s", got, want)
			}
		})
	}
}

type generator struct{ *rand.Rand }

func (g generator) write(t testing.TB, batch rows.Batch) []byte {
	codecs := []compress.Compression{
		compress.Codecs.Uncompressed, compress.Codecs.Snappy, compress.Codecs.Gzip, compress.Codecs.Zstd, compress.Codecs.Lz4Raw,
	}
	return write(t, batch.Columns, parquet.WithCompression(codecs[g.IntN(len(codecs))]), parquet.WithDictionaryDefault(g.IntN(2) == 0),
		parquet.WithDataPageVersion(parquet.DataPageVersion(g.IntN(2))), parquet.WithStoreDecimalAsInteger(g.IntN(2) == 0),
		parquet.WithDataPageSize(100<<g.IntN(10)), parquet.WithBatchSize(50), parquet.WithMaxRowGroupLength(1000))
}

func (g generator) batch(n int) rows.Batch {
	batch := rows.Batch{Schema: &rows.Schema{Fields: g.fields(1+g.IntN(5), 0)}, Len: n}
	for _, f := range batch.Schema.Fields {
		builder := array.NewBuilder(memory.DefaultAllocator, f.Type.Arrow())
		for range n {
			g.value(builder, true)
		}
		batch.Columns = append(batch.Columns, builder.NewArray())
	}
	return batch
}

func (g generator) fields(n, depth int) []rows.Field {
	fields := make([]rows.Field, n)
	for i := range fields {
		t := rows.Type{Kind: rows.Kind(1 + g.IntN(int(rows.Binary)))}
		if depth < 3 && g.IntN(2) == 0 {
			t.Kind = rows.Struct + rows.Kind(g.IntN(3))
			t.Fields = g.fields(map[rows.Kind]int{rows.Struct: 1 + g.IntN(3), rows.List: 1, rows.Map: 2}[t.Kind], depth+1)
		}
		if t.Kind == rows.Decimal {
			t.Precision, t.Scale = 7+g.IntN(32), 2
		}
		fields[i] = rows.Field{Name: string(rune('a' + i)), Type: t}
	}
	return fields
}

func (g generator) value(to array.Builder, nullable bool) {
	if nullable && g.IntN(5) == 0 {
		to.AppendNull()
		return
	}
	text := fmt.Sprint(g.IntN(20000) - 10000)
	switch to := to.(type) {
	case *array.StructBuilder:
		to.Append(true)
		for i := range to.NumField() {
			g.value(to.FieldBuilder(i), true)
		}
	case *array.MapBuilder:
		to.Append(true)
		for range g.IntN(3) {
			g.value(to.KeyBuilder(), false)
			g.value(to.ItemBuilder(), true)
		}
	case *array.ListBuilder:
		to.Append(true)
		for range g.IntN(4) {
			g.value(to.ValueBuilder(), true)
		}
	case *array.BooleanBuilder:
		to.Append(g.IntN(2) == 0)
	case *array.Date32Builder:
		to.Append(arrow.Date32(g.IntN(40000) - 20000))
	case *array.Time64Builder:
		to.Append(arrow.Time64(g.Int64N(86400e6)))
	case *array.TimestampBuilder:
		to.Append(arrow.Timestamp(g.Int64N(1e17) - 5e16))
	case *array.BinaryBuilder:
		to.AppendString(text)
	default:
		must(0, to.AppendValueFromString(text))
	}
}
