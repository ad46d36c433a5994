package hudi_test

import (
	"fmt"
	"testing"
	"time"

	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/hudi"
	"lakefeed/lake/laketest"
	"lakefeed/lake/maintain"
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

func TestRetainComesBeforeThePolicy(t *testing.T) {
	f := withOptions(hudi.Options{Retain: time.Hour})
	f.InBubble(t, func(t *testing.T) {
		d := f.StartDaemon(t, maintain.Options{Enabled: true, Policy: lake.Policy{Retention: time.Second}})
		d.CommitEvery(time.Minute, 20)
		if kept := len(d.Snapshots()); kept != 20 {
			t.Errorf("%d instants are left of 20", kept)
		}
	})
}
