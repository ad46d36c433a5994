package external

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/parquet/internal/decode"
	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/rows"
)

func FuzzBatchesGiveTheRowsOfSingleSteps(f *testing.F) {
	for _, file := range parquettest.Samples(f) {
		f.Add(file)
	}
	f.Add(write(f, []arrow.Array{
		arrayOf(arrow.BinaryTypes.String, "["+strings.Repeat(`"ab",null,"",`, 400)+`"é"]`),
		arrayOf(arrow.PrimitiveTypes.Int64, "["+strings.Repeat(`null,1,2,-3,`, 300)+`4]`),
	}, parquet.WithDataPageSize(100), parquet.WithBatchSize(70), parquet.WithDictionaryDefault(false)))
	texts := "[" + strings.Repeat(`"ab","é",`, 20) + `"mark",` + strings.Repeat(`"ab",`, 20) + `""]`
	text := write(f, []arrow.Array{arrayOf(arrow.BinaryTypes.String, texts)},
		parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	f.Add(text)
	f.Add(bytes.Replace(text, []byte("mark"), []byte("mar\xc3"), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := Open(bytes.NewReader(file), int64(len(file)))
		if err != nil || r.Rows() > decode.BatchRows {
			return
		}
		readInBatchesOf := func(maxRows int) string {
			selection := must(r.selection(nil))
			selection.MaxRows = maxRows
			var batches []rows.Batch
			for batch, err := range r.file.Read(0, selection) {
				if err != nil {
					return "an error"
				}
				batches = append(batches, batch)
			}
			return jsonLines(batches)
		}
		if got, want := readInBatchesOf(decode.BatchRows), readInBatchesOf(1); got != want {
			t.Fatalf("got %.500s\nwant %.500s", got, want)
		}
	})
}

// The columns before the one that turns large have decoded more rows than the batch takes.
func TestRowsThatSuddenlyGrowKeepTheirColumnsInStep(t *testing.T) {
	const count = 3000
	var numbers, lists, texts []string
	for i := range count {
		size := 1
		if i >= 1000 && i < 1060 {
			size = 300_000
		}
		numbers = append(numbers, fmt.Sprint(i))
		lists = append(lists, []string{"null", "[]", fmt.Sprintf(`["%d",null]`, i)}[i%3])
		texts = append(texts, fmt.Sprintf(`"%0*d"`, size, i))
	}
	columns := []arrow.Array{
		arrayOf(arrow.PrimitiveTypes.Int64, "["+strings.Join(numbers, ",")+"]"),
		arrayOf(arrow.ListOf(arrow.BinaryTypes.String), "["+strings.Join(lists, ",")+"]"),
		arrayOf(arrow.BinaryTypes.String, "["+strings.Join(texts, ",")+"]"),
	}
	encodings := parquet.Encodings
	for _, e := range []parquet.Encoding{encodings.Plain, encodings.DeltaLengthByteArray, encodings.DeltaByteArray} {
		r := open(t, write(t, columns, parquet.WithDictionaryDefault(false), parquet.WithEncodingFor("c", e)))
		batches := must(readAll(r))
		for _, batch := range batches {
			if batch.Size() > decode.BatchBytes+400_000 {
				t.Errorf("%v: a batch holds %d bytes", e, batch.Size())
			}
		}
		if jsonLines(batches) != jsonLines([]rows.Batch{{Schema: r.Schema(), Columns: columns, Len: count}}) {
			t.Errorf("%v: the rows differ", e)
		}
	}
}
