package hudi_test

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/laketest"
)

func TestMaintainCompactsEveryLogAndRemovesStrays(t *testing.T) {
	f, s := format(hudi.MergeOnRead), storetest.NewMemory()
	p := f.Start(t, s, 0)
	for i := range 4 {
		p.Put(laketest.Order(1, "east", fmt.Sprint(i))).CommitAt(int64(i + 1))
	}
	if err := s.Put(t.Context(), "shop/orders/00000000-dead-0_0-0-0_20200101000000.parquet", nil); err != nil {
		t.Fatal(err)
	}
	want := lake.MaintenanceReport{FilesCompacted: 4, FilesWritten: 1, OrphansDeleted: 1}
	for pass, want := range []lake.MaintenanceReport{want, want, {}} {
		if done := f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond, DryRun: pass == 0}); done != want {
			t.Fatalf("pass %d did %+v, want %+v", pass, done, want)
		}
	}
	f.Expect(t, s, []int64{4}, laketest.Order(1, "east", "3"))
}
