package backfill

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"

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
	// stopping is closed when the daemon shuts down, after which it waits for no job's commit.
	stopping <-chan struct{}

	// generation rises with each Invalidate.
	generation atomic.Int64

	// lock guards the fields below, and each job's status and plans. It is held during requests to the store, so
	// that concurrent callers share one listing. Unlike a mutex, it lets a waiting caller be cancelled.
	lock *semaphore.Weighted
	// listedGeneration is the generation in which the listing of jobs began, and 0 before the first.
	listedGeneration int64
	// jobs is in the order of their IDs.
	jobs []*watchedJob
}

// watchedJob is a job as the daemon last saw it.
type watchedJob struct {
	id         jobID
	overwrites bool
	// positions holds each table's position in the announcement. It is empty for a job of another format.
	positions map[lake.Name]int
	status    status
	// plans is nil until they are first needed.
	plans *storedPlans
}

// loader is a job that loads some table, with a copy of its status that needs no lock.
type loader struct {
	job    *watchedJob
	status status
}

// NewWatcher returns a watcher for the tables of one format. It does no I/O.
func NewWatcher(warehouse store.Store, format string, stopping <-chan struct{}) *Watcher {
	w := &Watcher{store: warehouse, format: format, stopping: stopping, lock: semaphore.NewWeighted(1)}
	w.Invalidate()
	return w
}

// Invalidate makes later calls list the jobs again. It must be called after records are read, and before their
// rows are written. It never blocks.
func (w *Watcher) Invalidate() { w.generation.Add(1) }

// Loading reports whether a job is loading the table, or has yet to.
func (w *Watcher) Loading(ctx context.Context, table lake.Name) (bool, error) {
	loaders, err := w.loaders(ctx, table)
	return len(loaders) > 0, err
}

// loaders returns the jobs that have announced the table and not finished it, in the order of their IDs.
// They come from a listing that began after the last Invalidate before the call.
func (w *Watcher) loaders(ctx context.Context, table lake.Name) ([]loader, error) {
	neededGeneration := w.generation.Load()
	if err := w.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.lock.Release(1)
	if w.listedGeneration < neededGeneration {
		if err := w.list(ctx); err != nil {
			return nil, err
		}
	}
	var loaders []loader
	for _, job := range w.jobs {
		if position, announced := job.positions[table]; announced && position >= job.status.Finished {
			loaders = append(loaders, loader{job, job.status})
		}
	}
	return loaders, nil
}

// list brings jobs up to date. The caller holds the lock.
func (w *Watcher) list(ctx context.Context) error {
	generation := w.generation.Load()
	statuses, err := listRunning(ctx, w.store)
	if err != nil {
		return err
	}
	var jobs []*watchedJob
	for _, id := range slices.Sorted(maps.Keys(statuses)) {
		job, err := w.jobByID(ctx, id)
		if err != nil {
			return err
		}
		if job != nil {
			job.status = statuses[id]
			jobs = append(jobs, job)
		}
	}
	w.jobs = jobs
	w.listedGeneration = generation
	return nil
}

// jobByID returns a job from the last listing, or else reads its announcement.
func (w *Watcher) jobByID(ctx context.Context, id jobID) (*watchedJob, error) {
	for _, job := range w.jobs {
		if job.id == id {
			return job, nil
		}
	}
	return w.readAnnouncement(ctx, id)
}

// readAnnouncement returns nil for a job that has ended. It also returns nil for a job whose announcement it
// cannot read, and revokes that job, since no journal can be kept for it.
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
	var plans []Plan
	for _, l := range loaders {
		if !l.status.Planned {
			continue
		}
		stored, err := w.plansOf(ctx, l.job)
		if errors.Is(err, store.ErrNotFound) {
			continue // the job has just ended
		}
		if err != nil {
			return nil, err
		}
		if plan := stored.Tables[table.String()]; plan.Schema.Schema != nil {
			plans = append(plans, plan)
		}
	}
	return plans, nil
}

// plansOf returns a job's plans, which it reads only once.
func (w *Watcher) plansOf(ctx context.Context, job *watchedJob) (*storedPlans, error) {
	if err := w.lock.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer w.lock.Release(1)
	if job.plans == nil {
		stored := new(storedPlans)
		if err := get(ctx, w.store, job.id.plansKey(), stored); err != nil {
			return nil, err
		}
		job.plans = stored
	}
	return job.plans, nil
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
// Returning early is safe: a commit during the hold only makes the job try again.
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

// await polls a job until its status is the wanted one or it has ended. It revokes a job whose heartbeat stops.
func (w *Watcher) await(ctx context.Context, l loader, wanted func(status) bool) error {
	id := l.job.id
	last := l.status
	lastBeatSeen := time.Now()
	for !wanted(last) {
		if time.Since(lastBeatSeen) > silenceLimit {
			return revoke(ctx, w.store, id)
		}
		if err := retry.Sleep(ctx, pollInterval); err != nil {
			return err
		}
		if announced, err := isAnnounced(ctx, w.store, id); err != nil || !announced {
			return err
		}
		var next status
		err := get(ctx, w.store, id.statusKey(), &next)
		if errors.Is(err, store.ErrNotFound) {
			continue // the job has just begun, or just ended
		}
		if err != nil {
			return err
		}
		if next.Beat != last.Beat {
			last = next
			lastBeatSeen = time.Now()
		}
	}
	return nil
}
