package external

import (
	"bytes"
	"fmt"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/rows"
)

// overflowingDictionaries go on in each of the encodings that follow a full dictionary.
func overflowingDictionaries(t testing.TB) (files [][]byte) {
	var numbers, texts []string
	for i := range 700 {
		number := fmt.Sprint(i / 9 * (i % 3))
		numbers, texts = append(numbers, number), append(texts, `"é`+number+`"`)
		if i%50 > 44 {
			numbers[i], texts[i] = "null", "null"
		}
	}
	column := func(t arrow.DataType, values []string) arrow.Array {
		return arrayOf(t, "["+strings.Join(values, ",")+"]")
	}
	for _, version := range []parquet.DataPageVersion{parquet.DataPageV1, parquet.DataPageV2} {
		for _, encodings := range [][2]parquet.Encoding{
			{parquet.Encodings.Plain, parquet.Encodings.Plain}, {parquet.Encodings.DeltaBinaryPacked, parquet.Encodings.DeltaByteArray},
		} {
			files = append(files, write(t, []arrow.Array{
				column(arrow.PrimitiveTypes.Int64, numbers), column(arrow.BinaryTypes.String, texts), column(arrow.PrimitiveTypes.Float32, numbers),
			}, parquet.WithDataPageVersion(version), parquet.WithDataPageSize(40), parquet.WithBatchSize(30), parquet.WithDictionaryPageSizeLimit(200),
				parquet.WithEncodingFor("a", encodings[0]), parquet.WithEncodingFor("b", encodings[1])))
		}
	}
	return files
}

func firstRows(file []byte, onlyArrow bool) (string, error) {
	r, err := Open(bytes.NewReader(file), int64(len(file)))
	if err != nil {
		return "", err
	}
	r.onlyArrow = onlyArrow
	for batch, err := range r.Read(0, nil) {
		if err != nil {
			return "", err
		}
		return jsonLines([]rows.Batch{batch}), nil
	}
	return "", nil
}

func TestDirectReadsWhatArrowReads(t *testing.T) {
	for i, file := range append(samples(t), overflowingDictionaries(t)...) {
		got, err := firstRows(file, false)
		if want, wantErr := firstRows(file, true); got != want || (err == nil) != (wantErr == nil) {
			t.Errorf("file %d: got %.200s, %v\nwant %.200s, %v", i, got, err, want, wantErr)
		}
	}
}

// The two notice different damage, so only what both accept is compared.
func FuzzDirectGivesArrowsRows(f *testing.F) {
	for _, file := range append(samples(f), overflowingDictionaries(f)...) {
		f.Add(file)
	}
	f.Fuzz(func(t *testing.T, file []byte) {
		got, err := firstRows(file, false)
		if want, wantErr := firstRows(file, true); err == nil && wantErr == nil && got != want {
			t.Fatalf("got %.500s\nwant %.500s", got, want)
		}
	})
}
