package paimon

import (
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

var (
	byRegion = []lake.PartitionField{{Column: "region", Transform: lake.Identity}}
	// eager compacts, merges manifests and expires whenever it can.
	eager = map[string]string{
		"bucket": "2", "num-sorted-run.compaction-trigger": "4", "num-sorted-run.stop-trigger": "4", "manifest.merge-min-count": "3",
		"snapshot.num-retained.min": "2", "snapshot.num-retained.max": "2",
	}
)

func format(layout lake.Layout) laketest.Format {
	return laketest.Format{Open: func(s store.Store) lake.Warehouse { return NewWarehouse(s) }, Layout: layout}
}

func TestConformance(t *testing.T) {
	for name, layout := range map[string]lake.Layout{
		"defaults":                  {},
		"partitioned":               {PartitionBy: byRegion},
		"eager upkeep":              {Options: eager},
		"eager upkeep, partitioned": {PartitionBy: byRegion, Options: eager},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, format(layout))
		})
	}
}

func TestSimulation(t *testing.T) {
	// The simulation runs one process at a time, so none may compact in the background.
	patient := map[string]string{"bucket": "1", "num-sorted-run.stop-trigger": "5"}
	laketest.Simulate(t, format(lake.Layout{Options: patient}), format(lake.Layout{Options: eager}), format(lake.Layout{PartitionBy: byRegion, Options: eager}))
}
