package maintain_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"lakefeed/connectors/store"
	"lakefeed/connectors/store/storetest"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// recorder is a warehouse that notes each pass, and does nothing in it.
type recorder struct {
	lake.Warehouse
	began  time.Time
	passes []string
}

type recordedTable struct {
	lake.Table
	name lake.Name
	to   *recorder
}

func (r *recorder) Table(name lake.Name) lake.Table { return recordedTable{name: name, to: r} }

func (recordedTable) Close() {}

func (t recordedTable) Maintain(_ context.Context, policy lake.Policy) (report lake.MaintenanceReport, err error) {
	pass := fmt.Sprint(t.name.Table, " at ", time.Since(t.to.began).Minutes())
	if policy.Idle {
		pass += " idle"
	}
	if policy.OrphanAge > 0 {
		pass += " sweeping"
	}
	t.to.passes = append(t.to.passes, pass)
	if t.name.Table == "foreign" {
		err = lake.ErrForeign
	}
	return report, err
}

func TestTheSchedule(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		warehouse := &recorder{began: time.Now()}
		options := maintain.Options{Enabled: true, Policy: lake.Policy{OrphanAge: time.Hour}}
		scheduler := maintain.NewScheduler(warehouse, options)
		named := func(table string) lake.Name { return lake.Name{Database: "shop", Table: table} }
		for range 16 {
			scheduler.Committed(named("busy"))
		}
		scheduler.Committed(named("slow"))
		scheduler.Track(named("quiet"))
		scheduler.Track(named("foreign"))

		ctx, cancel := context.WithTimeout(t.Context(), 100*time.Minute)
		defer cancel()
		time.AfterFunc(10*time.Minute, func() {
			scheduler.Forget(named("busy"))
			scheduler.Forget(named("slow"))
		})
		scheduler.Run(ctx)

		want := []string{
			"busy at 0", "foreign at 5 idle", "quiet at 5 idle", "slow at 5",
			"quiet at 35 idle", "quiet at 65 idle sweeping", "quiet at 95 idle",
		}
		if !slices.Equal(warehouse.passes, want) {
			t.Errorf("got %q, want %q", warehouse.passes, want)
		}
	})
}

// contendedTable is a table whose compactions all conflict with a writer.
type contendedTable struct {
	lake.Table
	// expireErr is what each expiry returns.
	expireErr error
	// sweepsAsked counts the passes that were asked to sweep.
	sweepsAsked int
}

type contendedWarehouse struct {
	lake.Warehouse
	table *contendedTable
}

func (w contendedWarehouse) Table(lake.Name) lake.Table { return w.table }

func (c *contendedTable) Maintain(ctx context.Context, policy lake.Policy) (lake.MaintenanceReport, error) {
	if policy.OrphanAge > 0 {
		c.sweepsAsked++
	}
	return maintain.Pass(ctx, policy, c)
}

func (*contendedTable) Close()                                     {}
func (*contendedTable) Inline() bool                               { return false }
func (*contendedTable) Accepts(context.Context, lake.Layout) error { return nil }
func (*contendedTable) Repair(context.Context) error               { return nil }
func (*contendedTable) Explain(_ context.Context, err error) error { return err }

func (*contendedTable) Sweep() maintain.Sweep { return maintain.Sweep{Store: storetest.NewMemory()} }

func (*contendedTable) Status(context.Context) (maintain.Status, error) {
	return maintain.Status{Exists: true}, nil
}

func (*contendedTable) PlanCompaction(context.Context) (maintain.Compaction, error) {
	return maintain.Compaction{}, lake.ErrConflict
}

func (c *contendedTable) Expire(context.Context) (lake.MaintenanceReport, error) {
	return lake.MaintenanceReport{}, c.expireErr
}

func TestOnlyASweepThatDidNotRunIsRepeated(t *testing.T) {
	// The passes at 65, 95 and 125 minutes are late enough to sweep. A failed expiry skips the sweep.
	for expireErr, want := range map[error]int{nil: 1, lake.ErrConflict: 3} {
		synctest.Test(t, func(t *testing.T) {
			table := &contendedTable{expireErr: expireErr}
			options := maintain.Options{Enabled: true, Policy: lake.Policy{OrphanAge: time.Hour}}
			scheduler := maintain.NewScheduler(contendedWarehouse{table: table}, options)
			scheduler.Track(lake.Name{Database: "shop", Table: "orders"})
			ctx, cancel := context.WithTimeout(t.Context(), 130*time.Minute)
			defer cancel()
			scheduler.Run(ctx)
			if table.sweepsAsked != want {
				t.Errorf("with an expiry that returns %v, got %d sweeps, want %d", expireErr, table.sweepsAsked, want)
			}
		})
	}
}

// failingWriter fails to commit a compaction.
type failingWriter struct {
	maintain.Writer
	err error
}

func (failingWriter) Backlogged() bool                               { return false }
func (w failingWriter) CommitCompaction(context.Context, bool) error { return w.err }

// controlledWarehouse has only a controller.
type controlledWarehouse struct {
	lake.Warehouse
	controller *maintain.Controller
}

func (w controlledWarehouse) Maintenance() *maintain.Controller { return w.controller }

func TestTheLogPromisesARetryOnlyForATemporaryFailure(t *testing.T) {
	for failure, retried := range map[error]bool{store.ErrUnavailable: true, errors.New("access denied"): false} {
		core, logs := observer.New(zap.WarnLevel)
		warehouse := controlledWarehouse{controller: maintain.NewController()}
		maintain.Configure(warehouse, maintain.Options{Enabled: true, Log: zap.New(core)})
		var inline maintain.Inline
		inline.AfterCommit(t.Context(), warehouse.controller, lake.Name{}, failingWriter{err: failure}, false)

		promised := logs.FilterMessageSnippet("tried again").Len() > 0
		if logs.Len() != 1 || promised != retried || (inline.Err() == nil) != retried {
			t.Errorf("after %v, the log has %v and the next commit gets %v", failure, logs.All(), inline.Err())
		}
	}
}

func TestRewritesShareOneBudget(t *testing.T) {
	const megabyte = 1 << 20
	// Eight rewrites of a minute each have the default budget of 64 MiB.
	for memory, want := range map[int64]time.Duration{
		megabyte:        time.Minute,
		16 * megabyte:   2 * time.Minute,
		1000 * megabyte: 4 * time.Minute,
	} {
		synctest.Test(t, func(t *testing.T) {
			controller := maintain.NewController()
			began := time.Now()
			var rewrites sync.WaitGroup
			for range 8 {
				rewrites.Go(func() {
					_ = controller.WithShare(t.Context(), memory, func() error {
						time.Sleep(time.Minute)
						return nil
					})
				})
			}
			rewrites.Wait()
			if got := time.Since(began); got != want {
				t.Errorf("rewrites of %d bytes took %v, want %v", memory, got, want)
			}
		})
	}
}

func TestGroupsThatFallDueTogetherTakeTurns(t *testing.T) {
	for urgency, want := range map[float64]string{0.9: "", 1: "a", 2: "abc"} {
		var candidates []maintain.Candidate[string]
		for _, id := range []string{"c", "a", "b"} {
			candidates = append(candidates, maintain.Candidate[string]{ID: id, Urgency: urgency, Rows: 100_000})
		}
		chosen := maintain.Choose(maintain.NewController(), maintain.Commit{Rows: 10}, candidates, strings.Compare)
		if got := strings.Join(chosen, ""); got != want {
			t.Errorf("at an urgency of %v, got %q, want %q", urgency, got, want)
		}
	}
}

func TestAHugeAgeKeepsEverything(t *testing.T) {
	retention := maintain.Retention{Age: maintain.Millis(math.MaxInt64)}
	if !retention.Keeps(1000, time.Unix(0, 0), time.Now()) {
		t.Error("the age has overflowed")
	}
}
