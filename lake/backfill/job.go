package backfill

import (
	"context"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const cleanupTimeout = 5 * time.Minute

// Job is a batch job's side of the protocol. It is for one goroutine, and runs another for its heartbeat.
type Job struct {
	store  store.Store
	id     jobID
	tables []lake.Name

	stopHeartbeat context.CancelFunc
	heartbeat     sync.WaitGroup
	// storing allows one upload of the status at a time, so that an older one never overwrites a newer.
	storing *semaphore.Weighted

	mu     sync.Mutex // guards status
	status status
}

// Announce tells the daemon which tables a job will load. It must return before the job reads its source, or
// takes a snapshot of it. The caller must Close the job.
func Announce(ctx context.Context, warehouse store.Store, what Announcement) (*Job, error) {
	if err := removeAbandonedWork(ctx, warehouse); err != nil {
		return nil, err
	}
	j := &Job{
		store:   warehouse,
		id:      jobID(rand.Text()),
		tables:  what.Tables,
		storing: semaphore.NewWeighted(1),
		status:  status{header: header{formatVersion}},
	}
	if err := put(ctx, warehouse, j.id.announcementKey(), storedAnnouncement{header{formatVersion}, what}); err != nil {
		return nil, err
	}
	// The heartbeat goes on after an interrupt, because a commit that has begun does too.
	heartbeatCtx, stop := context.WithCancel(context.WithoutCancel(ctx))
	j.stopHeartbeat = stop
	j.heartbeat.Go(func() {
		for retry.Sleep(heartbeatCtx, heartbeatInterval) == nil {
			_ = j.storeStatus(heartbeatCtx) // the next heartbeat makes up for a lost one
		}
	})
	return j, nil
}

// removeAbandonedWork deletes what killed jobs left, and what a daemon wrote for a job that had just ended.
func removeAbandonedWork(ctx context.Context, in store.Store) error {
	// A job announces itself before it stores any work. So if work is listed before announcements, work
	// without an announcement belongs to a job that has ended.
	owners := map[jobID]bool{}
	for object, err := range in.List(ctx, workFolder) {
		if err != nil {
			return err
		}
		id, _, _ := strings.Cut(strings.TrimPrefix(object.Key, workFolder), "-")
		owners[jobID(id)] = true
	}
	running, err := listRunningAndExpire(ctx, in)
	if err != nil {
		return err
	}
	for _, id := range slices.Sorted(maps.Keys(owners)) {
		if _, isRunning := running[id]; isRunning {
			continue
		}
		if err := store.DeleteAll(ctx, in, id.workPrefix()); err != nil {
			return err
		}
	}
	return nil
}

// update changes the status and stores it. If that fails, the change still goes out with the next heartbeat.
func (j *Job) update(ctx context.Context, change func(*status)) error {
	j.mu.Lock()
	change(&j.status)
	j.mu.Unlock()
	return j.storeStatus(ctx)
}

// storeStatus sends a heartbeat.
func (j *Job) storeStatus(ctx context.Context) error {
	if err := j.storing.Acquire(ctx, 1); err != nil {
		return err
	}
	defer j.storing.Release(1)
	j.mu.Lock()
	j.status.Beat++
	j.status.Time = time.Now().UTC()
	current := j.status
	j.mu.Unlock()
	return put(ctx, j.store, j.id.statusKey(), current)
}

// Plan tells the daemon, once, how the job would create its tables. It must come soon after Announce:
// until then, a daemon that has a delete for a table without columns waits.
func (j *Job) Plan(ctx context.Context, plans map[lake.Name]Plan) error {
	stored := storedPlans{header: header{formatVersion}, Tables: map[string]Plan{}}
	for name, plan := range plans {
		stored.Tables[name.String()] = plan
	}
	if err := put(ctx, j.store, j.id.plansKey(), stored); err != nil {
		return err
	}
	return j.update(ctx, func(s *status) { s.Planned = true })
}

// Finish tells the daemon, with the next heartbeat, that this table and those before it need no more journal.
func (j *Job) Finish(table lake.Name) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.status.Finished = max(j.status.Finished, slices.Index(j.tables, table)+1)
}

// Close removes the job's objects, also after an interrupt. If that fails, the job is revoked after heartbeatExpiry,
// and the next Announce removes what is left.
func (j *Job) Close() error {
	j.stopHeartbeat()
	j.heartbeat.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	return revoke(ctx, j.store, j.id)
}

var errRevoked = errors.New("the job gave no sign of life for so long that the daemon stopped keeping its changes " +
	"for it; check that the hosts' clocks agree")

// checkAnnounced fails if the job has been revoked. Call it after loading the table's state. A daemon revokes a job
// before it commits without a journal, so such a commit is either caught here or comes later and fences the job's.
func (j *Job) checkAnnounced(ctx context.Context) error {
	announced, err := isAnnounced(ctx, j.store, j.id)
	if err == nil && !announced {
		return errRevoked
	}
	return err
}
