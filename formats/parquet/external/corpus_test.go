package external

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/parquet/internal/parquettest"
	"lakefeed/formats/rows"
)

// digests start the SHA-256 of each file's rows as JSON lines. Those rows were
// compared, value by value, with what pyarrow 26 reads.
var digests = map[string]string{
	"alltypes_dictionary.parquet":            "5d5f648c0e33904f",
	"alltypes_plain.parquet":                 "8e3328c7ff4454f1",
	"alltypes_plain.snappy.parquet":          "c12eb462662ac2a1",
	"byte_array_decimal.parquet":             "2e2cb1f340f7468e",
	"byte_stream_split.zstd.parquet":         "389f9177ebf496de",
	"concatenated_gzip_members.parquet":      "dec04320ba54092e",
	"datapage_v2.snappy.parquet":             "b0952bf69fa3c97a",
	"delta_binary_packed.parquet":            "afbd9be711eed32f",
	"delta_byte_array.parquet":               "ece7a362da1dc9b5",
	"delta_encoding_optional_column.parquet": "c672656e4a0df554",
	"delta_length_byte_array.parquet":        "ef330bcb1e4f7429",
	"fixed_length_decimal.parquet":           "2e2cb1f340f7468e",
	"hadoop_lz4_compressed.parquet":          "0eb6195d096108b9",
	"int32_decimal.parquet":                  "2e2cb1f340f7468e",
	"int32_with_null_pages.parquet":          "e4cf923777891bea",
	"int64_decimal.parquet":                  "2e2cb1f340f7468e",
	"list_columns.parquet":                   "ddef690637b83eaa",
	"lz4_raw_compressed.parquet":             "0eb6195d096108b9",
	"nested_lists.snappy.parquet":            "70ccd157702e0146",
	"nested_maps.snappy.parquet":             "76c12e6368ff9272",
	"nullable.impala.parquet":                "ce164e4e0d877a6b",
	"old_list_structure.parquet":             "590f05a6b7d9e867",
	"repeated_no_annotation.parquet":         "32a37c8838624e79",
	"rle_boolean_encoding.parquet":           "6025e9540ea30db2",
}

func corpusFiles(t testing.TB) []string {
	paths := parquettest.CorpusPaths()
	if len(paths) == 0 {
		t.Skip("the Parquet corpus is not at ../shared/corpus beside the repository")
	}
	return paths
}

func TestCorpus(t *testing.T) {
	for _, path := range corpusFiles(t) {
		name := filepath.Base(path)
		t.Run(name, func(t *testing.T) {
			batches, err := readAll(open(t, must(os.ReadFile(path))))
			if err != nil {
				t.Fatal(err)
			}
			if name == "int96_from_spark.parquet" {
				checkSparkMicros(t, batches[0].Columns[0].(*array.Timestamp))
				return
			}
			text := jsonLines(batches)
			if got := fmt.Sprintf("%.16x", sha256.Sum256([]byte(text)))[:16]; got != digests[name] {
				t.Errorf("the digest is %s, not %s, for rows that start\n%.500s", got, digests[name], text)
			}
			if expected, err := os.ReadFile(strings.TrimSuffix(path, ".parquet") + "_expect.csv"); err == nil {
				checkCSV(t, batches, string(expected))
			}
		})
	}
}

func checkSparkMicros(t *testing.T, column *array.Timestamp) {
	const want = "[1704141296123456 1704070800000000 253402225200000000 1735599600000000 0 9089380393200000000]"
	if got := fmt.Sprint(column.TimestampValues()); got != want || column.NullN() != 1 || column.IsValid(4) {
		t.Fatalf("got %s with %d nulls", got, column.NullN())
	}
}

// checkCSV compares by position. The files quote some values, and leave nulls empty.
func checkCSV(t *testing.T, batches []rows.Batch, expected string) {
	var got []byte
	for _, batch := range batches {
		for row := range batch.Len {
			for i, column := range batch.Columns {
				if column.IsValid(row) {
					got = rows.AppendText(got, batch.Schema.Fields[i].Type, column, row)
				}
				got = append(got, ',')
			}
			got[len(got)-1] = '\n'
		}
	}
	_, want, _ := strings.Cut(strings.NewReplacer(`"`, "", "\r", "").Replace(expected), "\n")
	if strings.TrimSpace(string(got)) != strings.TrimSpace(want) {
		t.Fatalf("got\n%.500s\nwant\n%.500s", got, want)
	}
}
