package backfill

import (
	"context"
	"crypto/rand"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const cleanupTimeout = 5 * time.Minute

// Job is a running job's announcement. It belongs to one goroutine, and has another for its heartbeat.
type Job struct {
	store  store.Store
	id     jobID
	tables []lake.Name

	stopHeartbeat context.CancelFunc
	heartbeat     sync.WaitGroup
	// lock guards status, and keeps its versions in order in the store.
	lock   sync.Mutex
	status status
}

// Announce must return before the job reads its source, or takes a snapshot of it. Close must follow.
func Announce(ctx context.Context, warehouse store.Store, what Announcement) (*Job, error) {
	if err := sweep(ctx, warehouse); err != nil {
		return nil, err
	}
	j := &Job{store: warehouse, id: jobID(rand.Text()), tables: what.Tables, status: status{header: header{version}}}
	if err := put(ctx, warehouse, j.id.announcementKey(), storedAnnouncement{header{version}, what}); err != nil {
		return nil, err
	}
	// The heartbeat outlasts an interrupt, as a commit that has begun does.
	beating, stop := context.WithCancel(context.WithoutCancel(ctx))
	j.stopHeartbeat = stop
	j.heartbeat.Go(func() {
		for retry.Sleep(beating, heartbeatInterval) == nil {
			_ = j.update(beating, func(*status) {}) // the next beat tries again
		}
	})
	return j, nil
}

// sweep removes what killed jobs left, and what a daemon wrote for a job that had just ended.
func sweep(ctx context.Context, in store.Store) error {
	// The work is listed first: a job announces itself before it has any.
	owners := map[jobID]bool{}
	for object, err := range in.List(ctx, workFolder) {
		if err != nil {
			return err
		}
		id, _, _ := strings.Cut(strings.TrimPrefix(object.Key, workFolder), "-")
		owners[jobID(id)] = true
	}
	living, err := listLiving(ctx, in)
	if err != nil {
		return err
	}
	for id := range owners {
		if _, lives := living[id]; lives {
			continue
		}
		if err := store.DeleteAll(ctx, in, id.workPrefix()); err != nil {
			return err
		}
	}
	return nil
}

// update changes the status and stores it as the next heartbeat.
func (j *Job) update(ctx context.Context, change func(*status)) error {
	j.lock.Lock()
	defer j.lock.Unlock()
	change(&j.status)
	j.status.Beat++
	j.status.Time = time.Now().UTC()
	return put(ctx, j.store, j.id.statusKey(), j.status)
}

// Plan tells the daemon, once, how the job would create its tables. It must come soon after Announce:
// until then, a daemon that has a delete for a table without columns waits.
func (j *Job) Plan(ctx context.Context, plans map[lake.Name]Plan) error {
	stored := storedPlans{header: header{version}, Tables: map[string]Plan{}}
	for name, plan := range plans {
		stored.Tables[name.String()] = plan
	}
	if err := put(ctx, j.store, j.id.plansKey(), stored); err != nil {
		return err
	}
	return j.update(ctx, func(s *status) { s.Planned = true })
}

// Finish ends the journals of a table and of those before it, from the next heartbeat on.
func (j *Job) Finish(table lake.Name) {
	j.lock.Lock()
	defer j.lock.Unlock()
	j.status.Finished = max(j.status.Finished, slices.Index(j.tables, table)+1)
}

// Close removes the job's objects, also after an interrupt. What it cannot remove expires.
func (j *Job) Close() error {
	j.stopHeartbeat()
	j.heartbeat.Wait()
	ctx, cancel := context.WithTimeout(context.Background(), cleanupTimeout)
	defer cancel()
	return revoke(ctx, j.store, j.id)
}

var errRevoked = errors.New("the job gave no sign of life for so long that the daemon stopped keeping its changes " +
	"for it; check that the hosts' clocks agree")

// checkAnnounced must come after the table's state is loaded. A daemon revokes before it commits without a
// journal, so such a commit either shows here or moves the offsets again.
func (j *Job) checkAnnounced(ctx context.Context) error {
	announced, err := isAnnounced(ctx, j.store, j.id)
	if err == nil && !announced {
		return errRevoked
	}
	return err
}
