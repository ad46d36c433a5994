package backfill

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const pollInterval = 100 * time.Millisecond

// Watcher is the daemon's view of the running jobs. It is safe for concurrent use. While no job runs, it
// costs one listing of an empty folder each time that rows are written, whatever the number of tables.
type Watcher struct {
	store  store.Store
	format string
	// stopping ends the waits for a job's commit.
	stopping <-chan struct{}

	lock sync.Mutex
	// current says that jobs was listed after the last record was read.
	current bool
	jobs    map[jobID]*watchedJob
}

// watchedJob is a job as the daemon last saw it. The watcher's lock guards status and plans.
type watchedJob struct {
	id         jobID
	overwrites bool
	// positions holds each table's in the announcement. It is empty for a job of another format.
	positions map[lake.Name]int
	status    status
	plans     *storedPlans
}

// loader is a job that loads some table, with its status at the last listing.
type loader struct {
	job    *watchedJob
	status status
}

// NewWatcher returns a watcher for the tables of one format. It does no I/O.
func NewWatcher(warehouse store.Store, format string, stopping <-chan struct{}) *Watcher {
	return &Watcher{store: warehouse, format: format, stopping: stopping}
}

// Invalidate must be called after records are read, and before their rows are written.
func (w *Watcher) Invalidate() {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.current = false
}

// Loading reports whether a job is loading the table, or has yet to.
func (w *Watcher) Loading(ctx context.Context, table lake.Name) (bool, error) {
	loaders, err := w.loaders(ctx, table)
	return len(loaders) > 0, err
}

func (w *Watcher) loaders(ctx context.Context, table lake.Name) ([]loader, error) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if !w.current {
		if err := w.list(ctx); err != nil {
			return nil, err
		}
		w.current = true
	}
	var loaders []loader
	for _, id := range slices.Sorted(maps.Keys(w.jobs)) {
		job := w.jobs[id]
		if position, announced := job.positions[table]; announced && position >= job.status.Finished {
			loaders = append(loaders, loader{job, job.status})
		}
	}
	return loaders, nil
}

func (w *Watcher) list(ctx context.Context) error {
	living, err := listLiving(ctx, w.store)
	if err != nil {
		return err
	}
	jobs := map[jobID]*watchedJob{}
	for id, last := range living {
		job := w.jobs[id]
		if job == nil {
			if job, err = w.readAnnouncement(ctx, id); err != nil {
				return err
			}
		}
		if job != nil {
			job.status = last
			jobs[id] = job
		}
	}
	w.jobs = jobs
	return nil
}

// readAnnouncement returns nil for a job that has ended, or that this version can keep no journal for.
func (w *Watcher) readAnnouncement(ctx context.Context, id jobID) (*watchedJob, error) {
	var stored storedAnnouncement
	err := get(ctx, w.store, id.announcementKey(), &stored)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return nil, nil
	case errors.Is(err, errUnreadable):
		return nil, revoke(ctx, w.store, id)
	case err != nil:
		return nil, err
	}
	job := &watchedJob{id: id, overwrites: stored.Overwrites, positions: map[lake.Name]int{}}
	if stored.Format == w.format {
		for position, table := range stored.Tables {
			job.positions[table] = position
		}
	}
	return job, nil
}

// Plans returns how the running jobs would create a table, as far as they have said.
func (w *Watcher) Plans(ctx context.Context, table lake.Name) ([]Plan, error) {
	loaders, err := w.loaders(ctx, table)
	if err != nil {
		return nil, err
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	var plans []Plan
	for _, l := range loaders {
		if !l.status.Planned {
			continue
		}
		if l.job.plans == nil {
			stored := new(storedPlans)
			if err := get(ctx, w.store, l.job.id.plansKey(), stored); errors.Is(err, store.ErrNotFound) {
				continue // the job has just ended
			} else if err != nil {
				return nil, err
			}
			l.job.plans = stored
		}
		if plan := l.job.plans.Tables[table.String()]; plan.Schema.Schema != nil {
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// AwaitPlans returns once each job that is loading the table has stored its plans, or is gone.
func (w *Watcher) AwaitPlans(ctx context.Context, table lake.Name) error {
	loaders, err := w.loaders(ctx, table)
	if err != nil {
		return err
	}
	for _, l := range loaders {
		if l.status.Planned {
			continue
		}
		if err := w.await(ctx, l, func(s status) bool { return s.Planned }); err != nil {
			return err
		}
		w.Invalidate()
	}
	return nil
}

// awaitRelease returns once no job is committing to the table, or the daemon is told to stop.
// To commit sooner only makes the job try again.
func (w *Watcher) awaitRelease(ctx context.Context, table lake.Name, loaders []loader) error {
	for _, l := range loaders {
		released := func(s status) bool { return s.Holding != table || w.isStopping() }
		if err := w.await(ctx, l, released); err != nil {
			return err
		}
	}
	return nil
}

func (w *Watcher) isStopping() bool {
	select {
	case <-w.stopping:
		return true
	default:
		return false
	}
}

// await polls a job until its status is the wanted one or it has ended. It revokes one that falls silent.
func (w *Watcher) await(ctx context.Context, l loader, wanted func(status) bool) error {
	id := l.job.id
	last, heard := l.status, time.Now()
	for !wanted(last) {
		if time.Since(heard) > silenceLimit {
			return revoke(ctx, w.store, id)
		}
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if announced, err := isAnnounced(ctx, w.store, id); err != nil || !announced {
			return err
		}
		var next status
		if err := get(ctx, w.store, id.statusKey(), &next); errors.Is(err, store.ErrNotFound) {
			continue // the job has just begun, or just ended
		} else if err != nil {
			return err
		}
		if next.Beat != last.Beat {
			last, heard = next, time.Now()
		}
	}
	return nil
}
