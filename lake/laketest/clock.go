package laketest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// keptSnapshots is how many snapshots every format keeps by default, whatever their age.
const keptSnapshots = 10

// RunOnFakeClock checks what takes minutes or hours. The format must have its default options.
func RunOnFakeClock(t *testing.T, f Format) {
	for name, test := range map[string]func(*testing.T, Format){
		"a long retention is followed":              longRetention,
		"a short retention is followed":             shortRetention,
		"maintenance can be switched off":           maintenanceDisabled,
		"an idle table is expired and swept":        idleTable,
		"a pass outlasts a lost reply":              lostReplyInPass,
		"a listing of deleted objects is an outage": staleListing,
	} {
		t.Run(name, func(t *testing.T) {
			f.InBubble(t, func(t *testing.T) { test(t, f) })
		})
	}
}

// InBubble runs a test in a synctest bubble, which has a fake clock.
func (f Format) InBubble(t *testing.T, test func(*testing.T)) {
	// Codecs make process-wide channels when they are first used, and those must not belong to a bubble.
	f.Expect(t, seeded(t, f), []int64{2}, first, second)
	synctest.Test(t, test)
}

// Daemon is a process that writes one row again and again, with a scheduler beside it.
type Daemon struct {
	*Process
	// Store holds the table.
	Store     store.Store
	format    Format
	scheduler *maintain.Scheduler
	commits   int
}

// StartDaemon starts a Daemon on an empty store. Call it from InBubble.
func (f Format) StartDaemon(t *testing.T, options maintain.Options) *Daemon {
	s := storetest.NewMemory()
	warehouse := f.Open(s)
	options.Policy.KeepSnapshots = keptSnapshots
	scheduler := maintain.NewScheduler(warehouse, options)

	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { scheduler.Run(ctx) })
	t.Cleanup(running.Wait)
	t.Cleanup(stop)

	sharedWarehouse := Format{Open: func(store.Store) lake.Warehouse { return warehouse }, Layout: f.Layout}
	return &Daemon{Process: sharedWarehouse.Start(t, s, 0), Store: s, format: f, scheduler: scheduler}
}

// CommitEvery makes some commits, with a pause after each.
func (d *Daemon) CommitEvery(pause time.Duration, commits int) {
	d.t.Helper()
	for range commits {
		d.commits++
		d.Put(d.row()).CommitAt(int64(d.commits))
		d.scheduler.Committed(Name)
		time.Sleep(pause)
	}
}

func (d *Daemon) row() string { return Order(1, "east", fmt.Sprint(d.commits)) }

// Snapshots checks the table's rows, and returns its snapshots.
func (d *Daemon) Snapshots() []lake.Snapshot {
	d.t.Helper()
	synctest.Wait()
	d.format.Expect(d.t, d.Store, []int64{int64(d.commits)}, d.row())
	return d.format.load(d.t, d.Store).Describe().Snapshots
}

func longRetention(t *testing.T, f Format) {
	d := f.StartDaemon(t, maintain.Options{Enabled: true, Policy: lake.Policy{Retention: 24 * time.Hour}})
	d.CommitEvery(10*time.Minute, 30)
	time.Sleep(12 * time.Hour)
	if kept := len(d.Snapshots()); kept < 30 {
		t.Errorf("%d snapshots are left of 30 young ones", kept)
	}
}

func shortRetention(t *testing.T, f Format) {
	d := f.StartDaemon(t, maintain.Options{Enabled: true, Policy: lake.Policy{Retention: time.Second}})
	d.CommitEvery(time.Second, 33)
	if kept := len(d.Snapshots()); kept > 2*keptSnapshots {
		t.Errorf("%d snapshots are left", kept)
	}
}

func maintenanceDisabled(t *testing.T, f Format) {
	policy := lake.Policy{Retention: time.Minute}
	d := f.StartDaemon(t, maintain.Options{Enabled: false, Policy: policy})
	d.CommitEvery(10*time.Minute, 30)
	if kept := len(d.Snapshots()); kept != 30 {
		t.Errorf("30 commits left %d snapshots", kept)
	}

	// A pass that is asked for is made all the same, and finds all the work undone.
	warehouse := f.Open(d.Store)
	maintain.Configure(warehouse, maintain.Options{Enabled: false})
	done, err := warehouse.Table(Name).Maintain(t.Context(), policy)
	must(t, err)
	if kept := len(d.Snapshots()); done.FilesCompacted < 30 || done.SnapshotsExpired < 20 || kept > keptSnapshots {
		t.Errorf("a pass did %+v, and left %d snapshots", done, kept)
	}
}

func idleTable(t *testing.T, f Format) {
	d := f.StartDaemon(t, maintain.Options{Enabled: true, Policy: lake.Policy{OrphanAge: 30 * time.Minute}})
	d.CommitEvery(time.Second, 1)
	before := listKeys(t, d.Store)
	must(t, f.Start(t, d.Store, 1).Put(Order(2, "east", "never committed")).Shrink(0))
	orphans := keysSince(t, d.Store, before)
	d.CommitEvery(time.Second, 24)
	if kept := len(d.Snapshots()); kept < 25 || len(orphans) == 0 {
		t.Fatalf("there are %d snapshots, and the orphans %v", kept, orphans)
	}

	time.Sleep(3 * time.Hour)
	snapshots := d.Snapshots()
	if len(snapshots) > keptSnapshots {
		t.Errorf("%d snapshots are left", len(snapshots))
	}
	for _, key := range orphans {
		if _, err := d.Store.Stat(t.Context(), key); !errors.Is(err, store.ErrNotFound) {
			t.Errorf("the orphan %s is left: %v", key, err)
		}
	}

	time.Sleep(25 * time.Hour)
	if later := d.Snapshots(); later[len(later)-1].ID != snapshots[len(snapshots)-1].ID {
		t.Error("passes go on committing to a table that needs nothing")
	}
	d.CommitEvery(time.Second, 1)
	d.Snapshots()
}

func lostReplyInPass(t *testing.T, f Format) {
	d := f.StartDaemon(t, maintain.Options{Enabled: false})
	d.CommitEvery(time.Minute, 20)
	losesReplies := storetest.Intercept(d.Store, func(op, _ string, call func() error) error {
		if op != "PutIfAbsent" {
			return call()
		}
		return errors.Join(call(), store.ErrUnavailable)
	})
	policy := lake.Policy{Retention: time.Nanosecond, KeepSnapshots: keptSnapshots}
	if done := f.Maintain(t, losesReplies, policy); done.SnapshotsExpired < 10 {
		t.Errorf("the pass did %+v", done)
	}
	d.Snapshots()
	policy.OrphanAge = time.Nanosecond
	time.Sleep(time.Second)
	if done := f.Maintain(t, d.Store, policy); done != (lake.MaintenanceReport{}) {
		t.Errorf("the pass left work for the next: %+v", done)
	}
}
