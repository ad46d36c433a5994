package backfill

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/internal/background"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const pollInterval = 100 * time.Millisecond

// Watcher is the daemon's view of the running jobs. It is safe for concurrent use. While no job runs, it
// costs one listing of an empty folder for each Refresh, whatever the number of tables.
type Watcher struct {
	store  store.Store
	format string
	// stopping is closed when the daemon shuts down, after which it waits for no job's commit.
	stopping <-chan struct{}
	// listing runs list, one call at a time, so that an older listing never replaces a newer one.
	listing *background.Task
	listed  atomic.Bool

	// lock guards jobs, and each job's status. It is not held during a request.
	lock sync.Mutex
	// jobs is the result of the last listing, in the order of their IDs.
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
	plans atomic.Pointer[storedPlans]
}

// loader is a job that loads some table, with a copy of its status that needs no lock.
type loader struct {
	job    *watchedJob
	status status
}

// NewWatcher returns a watcher for the tables of one format. It does no I/O.
func NewWatcher(warehouse store.Store, format string, stopping <-chan struct{}) *Watcher {
	w := &Watcher{store: warehouse, format: format, stopping: stopping}
	w.listing = background.NewTask(w.list)
	return w
}

// Refresh starts to list the jobs. Call it after reading records, and wait for the returned Run to succeed before
// writing their rows.
func (w *Watcher) Refresh(ctx context.Context) *background.Run { return w.listing.Trigger(ctx) }

// WaitIdle returns once the listings that were started have ended.
func (w *Watcher) WaitIdle() { w.listing.WaitIdle() }

// Loading reports whether, by the last listing, a job is loading the table or has yet to.
func (w *Watcher) Loading(ctx context.Context, table lake.Name) (bool, error) {
	loaders, err := w.loaders(ctx, table)
	return len(loaders) > 0, err
}

// loaders returns the jobs of the last listing that have announced the table and not finished it.
// It makes the first listing, if there has been none.
func (w *Watcher) loaders(ctx context.Context, table lake.Name) ([]loader, error) {
	if !w.listed.Load() {
		if err := w.Refresh(ctx).Wait(); err != nil {
			return nil, err
		}
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	var loaders []loader
	for _, job := range w.jobs {
		if position, announced := job.positions[table]; announced && position >= job.status.Finished {
			loaders = append(loaders, loader{job, job.status})
		}
	}
	return loaders, nil
}

// list brings w.jobs up to date.
func (w *Watcher) list(ctx context.Context) error {
	statuses, err := listRunningAndExpire(ctx, w.store)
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
			jobs = append(jobs, job)
		}
	}
	w.lock.Lock()
	defer w.lock.Unlock()
	for _, job := range jobs {
		job.status = statuses[job.id]
	}
	w.jobs = jobs
	w.listed.Store(true)
	return nil
}

// jobByID returns a job from the last listing, or else reads its announcement. It takes no lock, so only list
// may call it: nothing else changes w.jobs.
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

// Plans returns how the running jobs would create a table. It skips jobs that have stored no plans yet.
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

// plansOf returns a job's plans, which it keeps once it has read them.
func (w *Watcher) plansOf(ctx context.Context, job *watchedJob) (*storedPlans, error) {
	if plans := job.plans.Load(); plans != nil {
		return plans, nil
	}
	plans := new(storedPlans)
	if err := get(ctx, w.store, job.id.plansKey(), plans); err != nil {
		return nil, err
	}
	job.plans.Store(plans)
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
		if err := w.Refresh(ctx).Wait(); err != nil {
			return err
		}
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
