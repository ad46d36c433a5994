package sink

import (
	"testing"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/events"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/laketest"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The job may bring the very row that the delete did not find.
func TestADeleteIsNotDroppedWhenAJobEndsDuringTheWrite(t *testing.T) {
	ctx := t.Context()
	objects := storetest.NewMemory()
	job, err := backfill.Announce(ctx, objects, backfill.Announcement{
		Format: "iceberg", Tables: []lake.Name{laketest.Name},
	})
	must(t, err)
	jobs := backfill.NewWatcher(objects, "iceberg", nil)
	endsJob := false
	in := Lake{Jobs: jobs, Warehouse: iceberg.NewWarehouse(storetest.Intercept(objects,
		func(_, _ string, call func() error) error {
			if endsJob {
				endsJob = false
				must(t, job.Close())
				must(t, jobs.Refresh(ctx).Wait())
			}
			return call()
		}))}
	table := survey.Table{Name: laketest.Name, Handle: in.Warehouse.Table(laketest.Name)}
	table.State, err = table.Handle.Load(ctx)
	must(t, err)
	s, err := New(ctx, in, table, &route.Rules{})
	must(t, err)
	must(t, s.Open(ctx))
	defer s.Close()

	deleteByRegion := func() []partial.Unfilled {
		run := events.Changes{
			Batch:   laketest.Batch(t, laketest.Orders, `-{"id":0,"region":"east"}`),
			Offsets: []int64{0}, Unlocated: []int32{0}, SourceKey: []int{2},
		}
		var buffer partial.Buffer
		buffer.Add(run, partial.KeepRecords(checkpoint.Partition{}, []events.Record{{}}, []events.Changes{run}))
		unfilled, err := s.Write(ctx, &buffer, laketest.Orders, Memory{})
		must(t, err)
		return unfilled
	}
	endsJob = true
	if during, after := deleteByRegion(), deleteByRegion(); len(during) != 1 || len(after) != 0 {
		t.Errorf("left out: %v while the job ends, and %v after it", during, after)
	}
}
