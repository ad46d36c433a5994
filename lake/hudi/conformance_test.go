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
	return withOptions(hudi.Options{Type: kind, Buckets: 2, Retain: time.Nanosecond}, partitionBy...)
}

func withOptions(options hudi.Options, partitionBy ...lake.PartitionField) laketest.Format {
	return laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return hudi.NewWarehouse(s, options) },
		Layout: lake.Layout{PartitionBy: partitionBy},
	}
}

var withDefaults = withOptions(hudi.Options{})

func TestConformance(t *testing.T) {
	byKey := lake.PartitionField{Column: "id", Transform: lake.Bucket, Width: 2}
	for name, f := range map[string]laketest.Format{
		"merge-on-read":                     format(hudi.MergeOnRead),
		"merge-on-read, partitioned":        format(hudi.MergeOnRead, byRegion...),
		"merge-on-read, partitioned by key": format(hudi.MergeOnRead, byKey),
		"copy-on-write":                     format(hudi.CopyOnWrite),
		"copy-on-write, partitioned":        format(hudi.CopyOnWrite, byRegion...),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, f)
		})
	}
}

func TestOnFakeClock(t *testing.T) { laketest.RunOnFakeClock(t, withDefaults) }

func TestRoundTrips(t *testing.T) {
	laketest.ExpectRoundTrips(t, withDefaults, laketest.RoundTrips{LoadMissing: 1, LoadExisting: 2, Commit: 8})
}

func TestSimulation(t *testing.T) {
	laketest.Simulate(t,
		format(hudi.MergeOnRead),
		format(hudi.MergeOnRead, byRegion...),
		format(hudi.CopyOnWrite, byRegion...),
	)
}
