package paimon

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/laketest"
	"lakefeed/lake/maintain"
)

func TestMaintainCompactsAndExpiresAWriteOnlyTable(t *testing.T) {
	f := format(lake.Layout{Options: map[string]string{
		"bucket":                    "1",
		"write-only":                "true",
		"snapshot.num-retained.min": "1",
		"snapshot.num-retained.max": "1",
	}})
	s := storetest.NewMemory()
	p := f.Start(t, s, 0)
	for i := range 12 {
		p.Put(laketest.Order(1, "east", fmt.Sprint(i))).CommitAt(int64(i + 1))
	}
	for _, dryRun := range []bool{true, false} {
		done := f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond, DryRun: dryRun})
		if done.FilesCompacted != 12 || done.FilesWritten != 1 ||
			done.SnapshotsExpired < 11 || done.OrphansDeleted != 0 {
			t.Fatalf("got %+v", done)
		}
	}
	if done := f.Maintain(t, s, lake.Policy{OrphanAge: time.Nanosecond}); done != (lake.MaintenanceReport{}) {
		t.Errorf("a second pass did %+v", done)
	}
	f.Expect(t, s, []int64{12}, laketest.Order(1, "east", "11"))
}

func TestTheTablesOptionsComeBeforeThePolicy(t *testing.T) {
	for option, value := range map[string]string{"snapshot.time-retained": "1d", "write-only": "true"} {
		f := format(lake.Layout{Options: map[string]string{option: value}})
		f.InBubble(t, func(t *testing.T) {
			d := f.StartDaemon(t, maintain.Options{Enabled: true, Policy: lake.Policy{Retention: time.Second}})
			d.CommitEvery(time.Minute, 20)
			time.Sleep(3 * time.Hour)
			equal(t, "the oldest snapshot under "+option, d.Snapshots()[0].ID, 1)
		})
	}
}

func TestAnOutageDuringMaintenanceIsLogged(t *testing.T) {
	for step, fails := range map[string]func(op, key string) bool{
		"compaction": func(op, _ string) bool { return op == "ReadAt" },
		"expiry":     func(op, key string) bool { return op == "Delete" && strings.Contains(key, snapshotPrefix) },
	} {
		s := newSite(t, keepOne)
		s.commit(order(1, "", ""))
		s.commit(order(2, "", ""))

		core, logs := observer.New(zap.WarnLevel)
		logging := s.Format
		logging.Open = func(on store.Store) lake.Warehouse {
			warehouse := NewWarehouse(on)
			maintain.Configure(warehouse, maintain.Options{Enabled: true, Log: zap.New(core)})
			return warehouse
		}
		p := logging.Start(t, storetest.Intercept(s.store, func(op, key string, call func() error) error {
			if fails(op, key) {
				return store.ErrUnavailable
			}
			return call()
		}), 0)
		p.Put(order(3, "", "")).CommitAt(3)

		equal(t, "warnings", logs.Len(), 1)
		fields := logs.All()[0].ContextMap()
		equal(t, "table", fields["table"], laketest.Name)
		logged := fmt.Sprint(fields["error"])
		if !strings.HasPrefix(logged, step) || !strings.HasSuffix(logged, store.ErrUnavailable.Error()) {
			t.Errorf("a failure of %s was logged as %q", step, logged)
		}
		p.Put(order(4, "", "")).CommitAt(4)
	}
}
