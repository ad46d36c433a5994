package paimon

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
)

func TestMaintainCompactsAndExpiresAWriteOnlyTable(t *testing.T) {
	f := format(lake.Layout{Options: map[string]string{"bucket": "1", "write-only": "true", "snapshot.num-retained.min": "1", "snapshot.num-retained.max": "1"}})
	s := storetest.NewMemory()
	p := f.Start(t, s, 0)
	for i := range 12 {
		p.Put(laketest.Order(1, "east", fmt.Sprint(i))).CommitAt(int64(i + 1))
	}
	for _, dryRun := range []bool{true, false} {
		if done := f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond, DryRun: dryRun}); done.FilesCompacted != 12 || done.FilesWritten != 1 || done.SnapshotsExpired < 11 || done.OrphansDeleted != 0 {
			t.Fatalf("got %+v", done)
		}
	}
	if done := f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond}); done != (lake.MaintenanceReport{}) {
		t.Errorf("a second pass did %+v", done)
	}
	f.Expect(t, s, []int64{12}, laketest.Order(1, "east", "11"))
}
