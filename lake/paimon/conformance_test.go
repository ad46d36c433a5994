package paimon

import (
	"context"
	"testing"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

var (
	byRegion = []lake.PartitionField{{Column: "region", Transform: lake.Identity}}
	// eager compacts, merges manifests and expires whenever it can.
	eager = map[string]string{
		"bucket":                            "2",
		"num-sorted-run.compaction-trigger": "4",
		"num-sorted-run.stop-trigger":       "4",
		"manifest.merge-min-count":          "3",
		"snapshot.num-retained.min":         "2",
		"snapshot.num-retained.max":         "2",
	}
)

func format(layout lake.Layout) laketest.Format {
	return laketest.Format{Open: func(s store.Store) lake.Warehouse { return NewWarehouse(s) }, Layout: layout}
}

// inRuns writes every row as a run of its own, so that most commits join some.
func inRuns(layout lake.Layout) laketest.Format {
	return laketest.Format{
		Open:   func(s store.Store) lake.Warehouse { return runsWarehouse{joiningAll(s)} },
		Layout: layout,
	}
}

type (
	runsWarehouse struct{ lake.Warehouse }
	runsTable     struct{ lake.Table }
	runsWriter    struct{ lake.Writer }
)

func (w runsWarehouse) Table(name lake.Name) lake.Table { return runsTable{w.Warehouse.Table(name)} }

func (t runsTable) NewWriter(ctx context.Context, layout lake.Layout) (lake.Writer, error) {
	w, err := t.Table.NewWriter(ctx, layout)
	if err != nil {
		return nil, err
	}
	return runsWriter{w}, nil
}

func (w runsWriter) Write(ctx context.Context, batches []rows.Batch) error {
	for _, b := range batches {
		for row := range int32(b.Len) {
			one := rows.Gather([]rows.Batch{b}, []rows.Ref{{Row: row}})
			if err := w.Writer.Write(ctx, []rows.Batch{one}); err != nil {
				return err
			}
		}
	}
	return nil
}

func TestConformance(t *testing.T) {
	for name, layout := range map[string]lake.Layout{
		"defaults":                       {},
		"partitioned":                    {PartitionBy: byRegion},
		"eager maintenance":              {Options: eager},
		"eager maintenance, partitioned": {PartitionBy: byRegion, Options: eager},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			laketest.Run(t, format(layout))
		})
	}
}

func TestOnFakeClock(t *testing.T) { laketest.RunOnFakeClock(t, format(lake.Layout{})) }

func TestRoundTrips(t *testing.T) {
	want := laketest.RoundTrips{LoadMissing: 2, LoadExisting: 3, Commit: 10}
	laketest.ExpectRoundTrips(t, format(lake.Layout{}), want)
}

func TestSimulation(t *testing.T) {
	// The simulation runs one process at a time, so none may compact in the background.
	patient := map[string]string{"bucket": "1", "num-sorted-run.stop-trigger": "5"}
	laketest.Simulate(t,
		format(lake.Layout{Options: patient}),
		format(lake.Layout{Options: eager}),
		format(lake.Layout{PartitionBy: byRegion, Options: eager}),
		inRuns(lake.Layout{Options: patient}))
}
