package external

import (
	"bytes"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/rows"
)

func FuzzFlatRunsGiveTheRowsOfSingleSteps(f *testing.F) {
	for _, file := range samples(f) {
		f.Add(file)
	}
	f.Add(write(f, []arrow.Array{
		arrayOf(arrow.BinaryTypes.String, "["+strings.Repeat(`"ab",null,"",`, 400)+`"é"]`),
		arrayOf(arrow.PrimitiveTypes.Int64, "["+strings.Repeat(`null,1,2,-3,`, 300)+`4]`),
	}, parquet.WithDataPageSize(100), parquet.WithBatchSize(70), parquet.WithDictionaryDefault(false)))
	text := write(f, []arrow.Array{arrayOf(arrow.BinaryTypes.String, "["+strings.Repeat(`"ab","é",`, 20)+`"mark",`+strings.Repeat(`"ab",`, 20)+`""]`)},
		parquet.WithDictionaryDefault(false), parquet.WithStats(false))
	f.Add(text)
	f.Add(bytes.Replace(text, []byte("mark"), []byte("mar\xc3"), 1))
	f.Fuzz(func(t *testing.T, file []byte) {
		r, err := Open(bytes.NewReader(file), int64(len(file)))
		if err != nil {
			return
		}
		firstBatch := func(inRuns bool) string {
			s, err := r.scan(0, nil)
			if err != nil {
				return "an error"
			}
			s.flat = s.flat && inRuns
			batch, err := s.next()
			if err != nil {
				return "an error"
			}
			return jsonLines([]rows.Batch{batch})
		}
		if got, want := firstBatch(true), firstBatch(false); got != want {
			t.Fatalf("got %.500s\nwant %.500s", got, want)
		}
	})
}
