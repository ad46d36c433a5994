package lake_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

func sortKeys(t *testing.T, kind rows.Kind, values string) []lake.SortKey {
	arrowType := rows.Type{Kind: kind, Precision: 38}.Arrow()
	column, _, err := array.FromJSON(memory.DefaultAllocator, arrowType, strings.NewReader(values))
	if err != nil {
		t.Fatal(err)
	}
	return lake.SortKeys(nil, []arrow.Array{column})
}

func TestSortKeysAscend(t *testing.T) {
	for kind, ascending := range map[rows.Kind]string{
		rows.Boolean: `[false, true]`,
		rows.Int:     `[-256, -1, 0, 1, 256]`,
		rows.Double:  `["-Inf", -2, -1, -0.0, 0, 0.5, "Inf", "NaN"]`,
		rows.Decimal: `["-100000000000000000000", "-1", "0", "1", "100000000000000000000"]`,
		rows.String:  `["", "\u0000", "\u0000\u0000", "\u0001", "Z", "abcdefgh", "abcdefgh\u0000", "abcdefghi", "é"]`,
	} {
		keys := sortKeys(t, kind, ascending)
		for i := range keys[1:] {
			if keys[i].Compare(&keys[i+1]) != -1 || keys[i+1].Compare(&keys[i]) != 1 || keys[i].Compare(&keys[i]) != 0 {
				t.Errorf("values %d and %d of %s are out of order", i, i+1, ascending)
			}
		}
	}
}

func TestLastOfEachKey(t *testing.T) {
	keys := [][]lake.SortKey{
		sortKeys(t, rows.String, `["long key b", "long key a", "c"]`),
		sortKeys(t, rows.String, `["long key b"]`),
	}
	got := lake.LastOfEachKey(keys, []rows.Ref{{Row: 0}, {Row: 1}, {Row: 2}, {Batch: 1}})
	if want := []rows.Ref{{Row: 2}, {Row: 1}, {Batch: 1}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
