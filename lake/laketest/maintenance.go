package laketest

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
)

// Maintain makes a pass as a new process would.
func (f Format) Maintain(t *testing.T, s store.Store, policy lake.Policy) lake.MaintenanceReport {
	t.Helper()
	done, err := f.Open(s).Table(Name).Maintain(t.Context(), policy)
	must(t, err)
	return done
}

func maintenanceKeepsRows(t *testing.T, f Format) {
	s := storetest.NewMemory()
	p := f.Start(t, s, 0)
	want := make([]string, 5)
	for i := range 14 {
		want[i%5] = Order(i%5, []string{"east", "west"}[i%2], fmt.Sprint(i))
		p.Put(want[i%5]).CommitAt(int64(i + 1))
	}
	policy := lake.Policy{Retention: time.Nanosecond, OrphanAge: time.Nanosecond, DryRun: true}
	f.Maintain(t, storetest.Intercept(s, func(op, key string, call func() error) error {
		if op == "Put" || op == "PutIfAbsent" || op == "Commit" || op == "Delete" {
			t.Errorf("a dry run made a %s of %s", op, key)
		}
		return call()
	}), policy)
	policy.DryRun = false
	f.Maintain(t, s, policy)
	f.Expect(t, s, []int64{14}, want...)

	time.Sleep(2 * time.Millisecond)
	want[0] = Order(0, "north", "after")
	p.Put(want[0]).CommitAt(15)
	f.Expect(t, s, []int64{15}, want...)
}

func stalledWritersOrphans(t *testing.T, f Format) {
	s := storetest.NewMemory()
	first, late := Order(1, "east", "first"), Order(2, "east", "late")
	stalled, other := f.Start(t, s, 0), f.Start(t, s, 1)
	stalled.Put(first).CommitAt(1)
	must(t, stalled.Put(late).Shrink(0))
	other.Put(first).CommitAt(1)
	other.Put(first).CommitAt(2)
	for _, folder := range []string{"shop/orders/", "shop.db/orders/"} {
		must(t, s.Put(t.Context(), folder+"another-engine.parquet", nil))
		_, err := s.Create(t.Context(), folder+"lakefeed-lakefeed-abandoned.parquet")
		must(t, err)
	}
	policy := lake.Policy{Retention: time.Hour, OrphanAge: time.Hour, BesideWriter: true}
	if done := f.Maintain(t, s, policy); done.OrphansDeleted+done.UploadsAborted > 0 {
		t.Fatalf("young files were removed: %+v", done)
	}
	policy.OrphanAge = time.Nanosecond
	if done := f.Maintain(t, s, policy); done.OrphansDeleted == 0 || done.UploadsAborted != 1 {
		t.Fatalf("got %+v, want orphans and one upload", done)
	}
	if err := stalled.TryCommit(2); !errors.Is(err, lake.ErrConflict) {
		t.Fatalf("a commit of removed files gave %v", err)
	}
	time.Sleep(2 * time.Millisecond)
	f.Start(t, s, 0).Put(late).CommitAt(2)
	f.Expect(t, s, []int64{2, 2}, first, late)
	for _, folder := range []string{"shop/orders/", "shop.db/orders/"} {
		_, err := s.Stat(t.Context(), folder+"another-engine.parquet")
		must(t, err)
	}
}
