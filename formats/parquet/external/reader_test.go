package external

import (
	"bytes"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/convert/nanos"
	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/parquettest"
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
		{
			arrow.FixedWidthTypes.Timestamp_ms, `"1969-12-31T23:59:59.999Z"`,
			"timestamptz", `"1969-12-31T23:59:59.999000Z"`,
		},
		{
			&arrow.TimestampType{Unit: arrow.Nanosecond}, `"1960-01-01T00:00:00.000001"`,
			"timestamp", `"1960-01-01T00:00:00.000001"`,
		},
	} {
		r := open(t, write(t, []arrow.Array{arrayOf(c.stored, "["+c.value+",null]")}))
		kind := r.Schema().Fields[0].Type.String()
		if got := readText(t, r); kind != c.kind || got != `{"a":`+c.got+"}\n{\"a\":null}\n" {
			t.Errorf("%v gave %s: %s", c.stored, kind, got)
		}
	}
}

func TestNanoseconds(t *testing.T) {
	r := open(t, write(t, []arrow.Array{
		arrayOf(arrow.FixedWidthTypes.Timestamp_ns, "[0,-1]"),
		arrayOf(arrow.FixedWidthTypes.Timestamp_ms, "[1,null]"),
	}))
	_, err := readAll(r)
	wantError(t, err, `row 2, column "a"`)
	if !errors.Is(err, nanos.ErrTooFine) {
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

func TestABadValueInAListIsReportedByItsRow(t *testing.T) {
	lists := arrayOf(arrow.ListOf(arrow.FixedWidthTypes.Timestamp_ns), "[[0,null,0],[],null,[0,1],[0]]")
	_, err := readAll(open(t, write(t, []arrow.Array{lists})))
	wantError(t, err, `row 4, column "a"`)
}

func TestAStringThatEndsInsideACharacterIsRefused(t *testing.T) {
	texts := arrayOf(arrow.BinaryTypes.String, `["x",null,"é",""]`)
	content := write(t, []arrow.Array{texts}, parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	// Together the two halves are still valid text.
	content = bytes.Replace(content, []byte("\x02\x00\x00\x00é\x00\x00\x00\x00"),
		[]byte("\x01\x00\x00\x00\xc3\x01\x00\x00\x00\xa9"), 1)
	_, err := readAll(open(t, content))
	wantError(t, err, `row 3, column "a": a string is not valid UTF-8`)
}

// Arrow's writer cannot make such a chunk. Version 2 writers use it for wide decimals.
func TestDeltaEncodedFixedValues(t *testing.T) {
	deltas := func(lengths ...int32) []byte { return encoding.AppendDeltas(nil, arrow.GetBytes(lengths), 4) }
	body := slices.Concat(parquettest.Levels(1, 1, 0, 1), deltas(0, 2), deltas(3, 1), []byte{0, 1, 2, 3})
	deltaPage := parquettest.DataPage(3, encoding.DeltaByteArray, body)
	withWidth := func(width int, pages []byte, rows int) *Reader {
		file := int32File(pages, rows)
		file.Elements[0].Type = parquet.Types.FixedLenByteArray
		file.Elements[0].Length = width
		return open(t, file.Bytes())
	}
	const want = "{\"a\":\"AAEC\"}\n{\"a\":null}\n{\"a\":\"AAED\"}\n"
	if got := readText(t, withWidth(3, deltaPage, 3)); got != want {
		t.Fatal(got)
	}
	_, err := readAll(withWidth(4, deltaPage, 3))
	wantError(t, err, "a page is corrupt")

	plainPage := parquettest.DataPage(1, encoding.Plain, append(parquettest.Levels(1, 1), 0, 1, 4))
	if got := readText(t, withWidth(3, append(deltaPage, plainPage...), 4)); got != want+"{\"a\":\"AAEE\"}\n" {
		t.Fatalf("with a plain page in the same chunk, got %s", got)
	}
}

func TestLargeValuesMakeShortBatches(t *testing.T) {
	var out bytes.Buffer
	node := schema.NewByteArrayNode("a", parquet.Repetitions.Required, -1)
	root := must(schema.NewGroupNode("m", parquet.Repetitions.Required, schema.FieldList{node}, -1))
	w := file.NewParquetWriter(&out, root)
	column := must(must(w.AppendRowGroupChecked()).NextColumn()).(*file.ByteArrayColumnChunkWriter)
	for value := make(parquet.ByteArray, 500_000); column.RowsWritten() < 100; {
		must(column.WriteBatch([]parquet.ByteArray{value}, nil, nil))
	}
	if err := w.Close(); err != nil {
		t.Fatal(err)
	}
	count := 0
	for batch, err := range open(t, out.Bytes()).Read(0, nil) {
		count += must(batch, err).Len
		if batch.Size() > decode.BatchBytes+600_000 {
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
			g := parquettest.Generator{Rand: rand.New(rand.NewPCG(seed, 0))}
			want := g.Batch([]int{1, 30, 1500, 1500}[g.IntN(4)])
			r := open(t, g.Write(t, want))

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
				field := want.Schema.Fields[at]
				picked.Schema.Fields = append(picked.Schema.Fields, field)
				picked.Columns = append(picked.Columns, want.Columns[at])
				if got := r.Schema().Fields[at].Type; got.String() != field.Type.String() {
					t.Fatalf("got type %v, want %v", got, field.Type)
				}
			}
			if got, want := strings.Join(parts, ""), jsonLines([]rows.Batch{picked}); got != want {
				t.Fatalf("got\n%.800s\nwant\n%.800s", got, want)
			}
		})
	}
}
