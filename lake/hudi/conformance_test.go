package hudi_test

import (
	"testing"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/laketest"
)

var byRegion = []lake.PartitionField{{Column: "region", Transform: lake.Identity}}

// format cleans as early as it may, so that every test meets cleaning.
func format(kind hudi.Type, partitionBy ...lake.PartitionField) laketest.Format {
	options := hudi.Options{Type: kind, Buckets: 2, Retain: time.Nanosecond}
	return laketest.Format{Open: func(s store.Store) lake.Warehouse { return hudi.NewWarehouse(s, options) }, Layout: lake.Layout{PartitionBy: partitionBy}}
}

func TestConformance(t *testing.T) {
	for name, f := range map[string]laketest.Format{
		"merge-on-read":                     format(hudi.MergeOnRead),
		"merge-on-read, partitioned":        format(hudi.MergeOnRead, byRegion...),
		"merge-on-read, partitioned by key": format(hudi.MergeOnRead, lake.PartitionField{Column: "id", Transform: lake.Bucket, Width: 2}),
		"copy-on-write":                     format(hudi.CopyOnWrite),
		"copy-on-write, partitioned":        format(hudi.CopyOnWrite, byRegion...),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, f)
		})
	}
}

func TestSimulation(t *testing.T) {
	laketest.Simulate(t, format(hudi.MergeOnRead), format(hudi.MergeOnRead, byRegion...), format(hudi.CopyOnWrite, byRegion...))
}
