package iceberg_test

import (
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/laketest"
)

func format(layout lake.Layout) laketest.Format {
	return laketest.Format{Open: func(s store.Store) lake.Warehouse { return iceberg.NewWarehouse(s) }, Layout: layout}
}

func TestConformance(t *testing.T) {
	byRegion := []lake.PartitionField{{Column: "region", Transform: lake.Identity}}
	for name, layout := range map[string]lake.Layout{
		"position deletes":              {},
		"position deletes, partitioned": {PartitionBy: byRegion},
		"vectors, partitioned":          {PartitionBy: byRegion, Deletes: lake.DeleteVectors},
		"rewrite, in buckets": {
			PartitionBy: []lake.PartitionField{{Column: "id", Transform: lake.Bucket, Width: 2}},
			Deletes:     lake.DeleteRewrite,
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, format(layout))
		})
	}
}

func TestOnFakeClock(t *testing.T) { laketest.RunOnFakeClock(t, format(lake.Layout{})) }

func TestRoundTrips(t *testing.T) {
	laketest.ExpectRoundTrips(t, format(lake.Layout{}), laketest.RoundTrips{LoadMissing: 1, LoadExisting: 2, Commit: 6})
}

func TestSimulation(t *testing.T) {
	byRegion := []lake.PartitionField{{Column: "region", Transform: lake.Identity}}
	laketest.Simulate(t, format(lake.Layout{}), format(lake.Layout{PartitionBy: byRegion}),
		format(lake.Layout{Deletes: lake.DeleteVectors}), format(lake.Layout{Deletes: lake.DeleteRewrite}))
}
