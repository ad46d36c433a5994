// Package maintain decides when tables are compacted, expired and searched for orphans.
//
// Start at Scheduler.
package maintain

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

const (
	// A table gets a pass after passCommits commits, or passDelay after the first of them.
	passCommits = 16
	passDelay   = 5 * time.Minute
	// idleInterval is the time between passes over a table without commits, whose snapshots still grow old.
	idleInterval = 30 * time.Minute
	// The search for orphans lists a whole table, so it is rare.
	firstOrphanSearch    = time.Hour
	orphanSearchInterval = 24 * time.Hour
)

// Options configure a Scheduler.
type Options struct {
	// Enabled is false when no table is to be maintained. Run then returns at once.
	Enabled bool
	// Policy governs every pass. Passes run one at a time, so its Memory bounds them all.
	Policy lake.Policy
	Log    *zap.Logger
}

// Scheduler maintains the tables of one warehouse in the background. It is safe for concurrent use.
type Scheduler struct {
	warehouse lake.Warehouse
	options   Options
	started   time.Time
	// wake tells Run that a table may be due earlier than it thought.
	wake chan struct{}

	lock   sync.Mutex
	tables map[lake.Name]*schedule
}

// schedule is what the Scheduler knows about one tracked table.
type schedule struct {
	// commits counts those since the last pass began.
	commits int
	// due is when the next pass should begin.
	due time.Time
	// nextOrphanSearch is the time from which a pass includes the search for orphans.
	nextOrphanSearch time.Time
	// foreign is set once a pass has found that lakefeed may not maintain the table.
	foreign bool
}

// NewScheduler returns a scheduler that tracks no table yet.
func NewScheduler(warehouse lake.Warehouse, options Options) *Scheduler {
	return &Scheduler{
		warehouse: warehouse,
		options:   options,
		started:   time.Now(),
		wake:      make(chan struct{}, 1),
		tables:    map[lake.Name]*schedule{},
	}
}

// Track makes this process maintain a table, also while nothing is committed to it. The table need not exist.
func (s *Scheduler) Track(name lake.Name) {
	s.lock.Lock()
	defer s.lock.Unlock()
	s.track(name)
}

// Committed tracks a table, and counts a commit towards its next pass.
func (s *Scheduler) Committed(name lake.Name) {
	s.lock.Lock()
	defer s.lock.Unlock()
	table := s.track(name)
	table.commits++
	due := time.Now()
	if table.commits < passCommits {
		due = due.Add(passDelay)
	}
	if due.Before(table.due) {
		table.due = due
		s.wakeUp()
	}
}

// Forget leaves a table to another process. A pass that is under way goes on, which is safe.
func (s *Scheduler) Forget(name lake.Name) {
	s.lock.Lock()
	defer s.lock.Unlock()
	delete(s.tables, name)
}

// track returns a table's schedule, which it starts if there is none. The caller holds the lock.
func (s *Scheduler) track(name lake.Name) *schedule {
	table := s.tables[name]
	if table == nil {
		table = &schedule{due: time.Now().Add(passDelay), nextOrphanSearch: s.started.Add(firstOrphanSearch)}
		s.tables[name] = table
		s.wakeUp()
	}
	return table
}

func (s *Scheduler) wakeUp() {
	select {
	case s.wake <- struct{}{}:
	default:
	}
}

// Run makes passes until ctx ends, one table at a time. A failed pass is logged, and the table's next pass tries again.
func (s *Scheduler) Run(ctx context.Context) {
	for s.options.Enabled && ctx.Err() == nil {
		name, table, wait := s.next()
		if table != nil {
			s.maintain(ctx, name, table)
			continue
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(wait):
		}
	}
}

// next takes the table that has been due longest. If none is due, table is nil and wait is the time until one is.
func (s *Scheduler) next() (name lake.Name, table *schedule, wait time.Duration) {
	s.lock.Lock()
	defer s.lock.Unlock()
	for candidateName, candidate := range s.tables {
		if candidate.foreign {
			continue
		}
		// Names break ties, so that the order of passes does not depend on the map's.
		first := table == nil || candidate.due.Before(table.due) ||
			candidate.due.Equal(table.due) && candidateName.String() < name.String()
		if first {
			name, table = candidateName, candidate
		}
	}
	if table == nil {
		return name, nil, idleInterval
	}
	if wait := time.Until(table.due); wait > 0 {
		return name, nil, wait
	}
	table.commits = 0
	table.due = time.Now().Add(idleInterval)
	return name, table, 0
}

// maintain makes one pass, on a handle of its own. Only Run's goroutine uses the fields of table that it touches.
func (s *Scheduler) maintain(ctx context.Context, name lake.Name, table *schedule) {
	policy := s.options.Policy
	policy.BesideWriter = true
	if time.Now().Before(table.nextOrphanSearch) {
		policy.OrphanAge = 0
	}
	handle := s.warehouse.Table(name)
	defer handle.Close()
	report, err := handle.Maintain(ctx, policy)
	if err == nil && policy.OrphanAge > 0 {
		table.nextOrphanSearch = time.Now().Add(orphanSearchInterval)
	}
	table.foreign = errors.Is(err, lake.ErrForeign)

	log := s.options.Log
	switch {
	case ctx.Err() != nil:
	case table.foreign || errors.Is(err, lake.ErrConflict) || errors.Is(err, checkpoint.ErrFenced):
		log.Info("table not maintained", zap.Error(err))
	case err != nil:
		log.Warn("maintenance failed, and will be tried again", zap.Error(err))
	case report != lake.MaintenanceReport{}:
		log.Info("maintained", zap.Stringer("table", name), zap.Any("did", report))
	}
}
