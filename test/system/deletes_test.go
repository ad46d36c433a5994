//go:build realsystem && linux

package system

import (
	"slices"
	"testing"

	"lakefeed/test/rig"
)

func TestReadersReadEveryDeleteMode(t *testing.T) {
	t.Parallel()
	// The files that each mode must leave, as Iceberg's content code and file format: 0 is data, 1 position deletes.
	for mode, want := range map[string][]string{
		"position": {"0 PARQUET", "1 PARQUET"},
		"vectors":  {"0 PARQUET", "1 PUFFIN"},
		"rewrite":  {"0 PARQUET"},
	} {
		for layout, partitionBy := range map[string][]string{"plain": nil, "partitioned": {"region"}} {
			t.Run(mode+"/"+layout, func(t *testing.T) {
				m := newMirror(t, setup{format: "debezium", partitions: 2})
				m.Lake["iceberg"] = rig.Section{"deletes": mode}
				if partitionBy != nil {
					m.Lake["partitionBy"] = partitionBy // most updates change the region
				}
				// Each run deletes from files that already have deletes, which it must first read back. The last runs
				// are small, so that they give no cause to compact.
				for _, events := range []int{6000, 1500, 100, 100} {
					m.generate(events)
					m.catchUp()
				}
				m.expectModel(bothReaders()...)

				var got []string
				const kinds = "SELECT DISTINCT concat(content, ' ', file_format) AS kind FROM %s.files ORDER BY kind"
				for _, row := range sparkSQL(t, kinds, m.table.SQLName()) {
					got = append(got, row["kind"].(string))
				}
				if !slices.Equal(got, want) {
					t.Errorf("the table has files of kinds %q, want %q", got, want)
				}
			})
		}
	}
}
