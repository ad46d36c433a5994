package backfill

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/iceberg"
	"lakefeed/lake/laketest"
)

var format = laketest.Format{Open: func(s store.Store) lake.Warehouse { return iceberg.NewWarehouse(s) }}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func order(id int, note string) string { return laketest.Order(id, "east", note) }

// startDaemon returns a new process that keeps journals.
func startDaemon(t *testing.T, s store.Store) *laketest.Process {
	p := format.Start(t, s, 0)
	p.Writer = NewWatcher(s, "iceberg", nil).Wrap(laketest.Name, p.Writer)
	return p
}

// testJob has announced itself and written row 1.
type testJob struct {
	*Job
	load Load
	// frozen cuts the job off from the store.
	frozen atomic.Bool
}

func startJob(t *testing.T, s store.Store) *testJob {
	j := &testJob{}
	s = storetest.Intercept(s, func(_, _ string, call func() error) error {
		if j.frozen.Load() {
			return store.ErrUnavailable
		}
		return call()
	})
	var err error
	j.Job, err = Announce(t.Context(), s, Announcement{Format: "iceberg", Tables: []lake.Name{laketest.Name}})
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	table := format.Open(s).Table(laketest.Name)
	_, err = table.Load(t.Context())
	must(t, err)
	writer, err := table.NewWriter(t.Context(), lake.Layout{})
	must(t, err)
	t.Cleanup(writer.Discard)
	must(t, writer.Write(t.Context(), []rows.Batch{laketest.Batch(t, laketest.Orders, order(1, "job"))}))
	anyState := func(lake.State) error { return nil }
	j.load = Load{Name: laketest.Name, Table: table, Writer: writer, Schema: laketest.Orders, Check: anyState}
	return j
}

func (j *testJob) expectRefusal(t *testing.T, want error) {
	t.Helper()
	j.frozen.Store(false)
	if _, err := j.Commit(t.Context(), j.load); !errors.Is(err, want) {
		t.Fatalf("got %v, want %v", err, want)
	}
}

func expectNoObjects(t *testing.T, s store.Store) {
	t.Helper()
	for object := range s.List(t.Context(), "_lakefeed/") {
		t.Errorf("%s is left", object.Key)
	}
}

func seeded(t *testing.T) store.Store {
	s := laketest.NewStore(t)
	startDaemon(t, s).Put(order(1, "seed")).CommitAt(1)
	return s
}

func TestWithoutAJobACommitCostsOneListing(t *testing.T) {
	s := seeded(t)
	var requests atomic.Int32
	counted := storetest.Intercept(s, func(_, _ string, call func() error) error {
		requests.Add(1)
		return call()
	})
	p := format.Start(t, s, 0)
	p.Writer = NewWatcher(counted, "iceberg", nil).Wrap(laketest.Name, p.Writer)
	p.Put(order(1, "a")).Put(order(2, "b")).CommitAt(2)
	if requests.Load() != 1 {
		t.Fatalf("the watcher made %d requests", requests.Load())
	}
}

func TestAJobThatDiesWhileCommittingLetsTheDaemonGoOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := seeded(t)
		job := startJob(t, s)
		must(t, job.update(t.Context(), func(s *status) { s.Holding = laketest.Name }))
		time.AfterFunc(time.Minute, func() { job.frozen.Store(true) })
		began := time.Now()
		startDaemon(t, s).Put(order(1, "stream")).CommitAt(2)
		if waited := time.Since(began); waited < time.Minute || waited > time.Minute+silenceLimit+time.Second {
			t.Errorf("the daemon waited %v", waited)
		}
		expectNoObjects(t, s)
		job.expectRefusal(t, errRevoked)
		format.Expect(t, s, []int64{2}, order(1, "stream"))
	})
}

func TestAKilledJobExpires(t *testing.T) {
	for name, next := range map[string]func(*testing.T, store.Store){
		"for the daemon":  func(t *testing.T, s store.Store) { startDaemon(t, s).Put(order(1, "stream")).CommitAt(3) },
		"for a later job": func(t *testing.T, s store.Store) { must(t, startJob(t, s).Close()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s := seeded(t)
				job := startJob(t, s)
				must(t, job.Plan(t.Context(), nil))
				job.frozen.Store(true)
				startDaemon(t, s).Put(order(1, "stream")).CommitAt(2)
				time.Sleep(heartbeatExpiry + time.Second)
				next(t, s)
				expectNoObjects(t, s)
				job.expectRefusal(t, errRevoked)
			})
		})
	}
}

func TestAFailedReadOfItsStatusRevokesNoJob(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := seeded(t)
		job := startJob(t, s)
		time.Sleep(2 * heartbeatExpiry)
		failing := storetest.Intercept(s, func(op, _ string, call func() error) error {
			if op == "Get" {
				return store.ErrUnavailable
			}
			return call()
		})
		if NewWatcher(failing, "iceberg", nil).Refresh(t.Context()).Wait() == nil {
			t.Error("the listing has not failed")
		}
		must(t, job.checkAnnounced(t.Context()))
	})
}

func TestACommitWithoutAnEntryFailsTheJob(t *testing.T) {
	s := seeded(t)
	job := startJob(t, s)
	startDaemon(t, s).Put(order(1, "journaled")).CommitAt(2)
	format.Start(t, s, 0).Put(order(1, "not journaled")).CommitAt(3)
	job.expectRefusal(t, errJournalBroken)
}

func TestAJobMissesATruncateFromBeforeItBegan(t *testing.T) {
	s := seeded(t)
	watcher, p := NewWatcher(s, "iceberg", nil), format.Start(t, s, 0)
	p.Writer = watcher.Wrap(laketest.Name, p.Writer)
	p.Truncate()
	p.Put(order(2, "before"))
	job := startJob(t, s)
	must(t, watcher.Refresh(t.Context()).Wait())
	p.Put(order(3, "during")).CommitAt(2)
	_, err := job.Commit(t.Context(), job.load)
	must(t, err)
	format.Expect(t, s, []int64{2}, order(1, "job"), order(2, "before"), order(3, "during"))
}

func TestEntriesFollowTheOffsetsAcrossDaemons(t *testing.T) {
	at := func(commits ...string) checkpoint.Offsets {
		offsets := checkpoint.Offsets{}
		for partition, commit := range commits {
			if commit != "" {
				offsets[checkpoint.Partition{ID: int32(partition)}] = checkpoint.Entry{Commit: commit}
			}
		}
		return offsets
	}
	// One daemon has both partitions, then two have one each, and one of their commits fails.
	j := journal{entries: map[string]*entry{
		"both": {Previous: at("old", "old")}, "left": {Previous: at("both")},
		"failed": {Previous: at("", "both")}, "right": {Previous: at("", "both")},
	}}
	got, err := j.landed(at("left", "right"))
	must(t, err)
	if len(got) != 3 || got[0] != j.entries["both"] || got[1] != j.entries["left"] || got[2] != j.entries["right"] {
		t.Fatalf("got %v", got)
	}
}

func TestTablesShareAListingThatBeganAfterTheirRecordsWereRead(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := laketest.NewStore(t)
		var listings atomic.Int32
		slow := storetest.Intercept(s, func(_, key string, call func() error) error {
			if key == announcementFolder {
				listings.Add(1)
			}
			defer time.Sleep(time.Second)
			return call()
		})
		watcher := NewWatcher(slow, "iceberg", nil)
		var tables sync.WaitGroup
		expectLoading := func(want bool) {
			must(t, watcher.Refresh(t.Context()).Wait())
			if got, err := watcher.Loading(t.Context(), laketest.Name); err != nil || got != want {
				t.Errorf("loading is %v, %v; want %v", got, err, want)
			}
		}
		tables.Go(func() { expectLoading(false) })
		synctest.Wait() // the first listing is under way

		startJob(t, s)
		for range 5 {
			tables.Go(func() { expectLoading(true) })
		}
		tables.Wait()
		if listings.Load() != 2 {
			t.Errorf("the watcher made %d listings", listings.Load())
		}
	})
}
