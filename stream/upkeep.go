package stream

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/lake"
)

const (
	// A table gets a pass after passCommits commits, or passDelay after its first.
	passCommits = 16
	passDelay   = 5 * time.Minute
	// The search for orphans lists a whole table, so it is rare.
	firstOrphanSearch, orphanSearchInterval = time.Hour, 24 * time.Hour
)

// upkeep knows which tables are due for maintenance.
type upkeep struct {
	lock    sync.Mutex
	waiting map[lake.Name]backlog
	wake    chan struct{}
}

type backlog struct {
	commits int
	since   time.Time
}

func newUpkeep() *upkeep {
	return &upkeep{waiting: map[lake.Name]backlog{}, wake: make(chan struct{}, 1)}
}

func (u *upkeep) committed(name lake.Name) {
	u.lock.Lock()
	defer u.lock.Unlock()
	b := u.waiting[name]
	if b.commits++; b.commits == 1 {
		b.since = time.Now()
	}
	u.waiting[name] = b
	select {
	case u.wake <- struct{}{}:
	default:
	}
}

// next takes the due table that has waited longest.
func (u *upkeep) next() (name lake.Name, found bool) {
	u.lock.Lock()
	defer u.lock.Unlock()
	for candidate, b := range u.waiting {
		if due := b.commits >= passCommits || time.Since(b.since) >= passDelay; due && (!found || b.since.Before(u.waiting[name].since)) {
			name, found = candidate, true
		}
	}
	delete(u.waiting, name)
	return name, found
}

// maintainTables works on one table at a time, on a handle of its own. A failure
// never stops the pipeline: the table's next commits bring another pass.
func (r *run) maintainTables(ctx context.Context) {
	began, searched, foreign := time.Now(), map[lake.Name]time.Time{}, map[lake.Name]bool{}
	for ctx.Err() == nil {
		name, found := r.upkeep.next()
		if !found {
			select {
			case <-ctx.Done():
			case <-r.upkeep.wake:
			case <-time.After(passDelay / 5):
			}
			continue
		}
		if foreign[name] {
			continue
		}
		policy := r.policy(r.limits.upkeep)
		policy.BesideWriter = true
		if time.Since(began) < firstOrphanSearch || time.Since(searched[name]) < orphanSearchInterval {
			policy.OrphanAge = 0
		}
		done, err := r.lake.Warehouse.Table(name).Maintain(ctx, policy)
		if err == nil && policy.OrphanAge > 0 {
			searched[name] = time.Now()
		}
		switch foreign[name] = errors.Is(err, lake.ErrForeign); {
		case ctx.Err() != nil:
		case foreign[name] || outdone(err):
			r.log.Info("table not maintained", zap.Error(err))
		case err != nil:
			r.log.Warn("maintenance failed, and will be tried again", zap.Error(err))
		case done != lake.MaintenanceReport{}:
			r.log.Info("maintained", zap.Stringer("table", name), zap.Any("did", done))
		}
	}
}
