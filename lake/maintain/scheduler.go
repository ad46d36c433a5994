package maintain

import (
	"context"
	"errors"
	"sync"
	"time"

	"lakefeed/lake"
)

const (
	// A table gets a pass after passCommits commits, or passDelay after the first of them.
	passCommits = 16
	passDelay   = 5 * time.Minute
	// idleInterval is the time between passes over a table without commits, whose snapshots still grow old.
	idleInterval = 30 * time.Minute
	// A sweep lists a whole table, so it is rare. The first is delayed, so that not every restart runs one.
	firstSweepDelay = time.Hour
	sweepInterval   = 24 * time.Hour
)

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
	name lake.Name

	// commits counts the commits since the last pass began, and due is when the next pass should begin.
	// The Scheduler's lock guards both.
	commits int
	due     time.Time

	// Only Run uses the rest. nextSweep is the time from which a pass includes a sweep.
	nextSweep time.Time
	// foreign is set once a pass has found that lakefeed may not maintain the table.
	foreign bool
}

// NewScheduler configures the warehouse, and returns a scheduler that tracks no table yet.
func NewScheduler(warehouse lake.Warehouse, options Options) *Scheduler {
	Configure(warehouse, options)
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
		table = &schedule{name: name, due: time.Now().Add(passDelay), nextSweep: s.started.Add(firstSweepDelay)}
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

// Run makes passes until ctx ends, one table at a time. It returns at once if maintenance is not enabled.
// A failed pass is logged, and the table's next pass tries again.
func (s *Scheduler) Run(ctx context.Context) {
	for s.options.Enabled && ctx.Err() == nil {
		pass, wait := s.takeNext()
		if pass != nil {
			s.runPass(ctx, pass)
			continue
		}
		select {
		case <-ctx.Done():
		case <-s.wake:
		case <-time.After(wait):
		}
	}
}

// duePass is a pass that is about to run.
type duePass struct {
	table *schedule
	// idle is set if the table has had no commit since its last pass.
	idle bool
}

// takeNext returns the pass of the table that has been due longest, or else the time until one is due.
func (s *Scheduler) takeNext() (pass *duePass, wait time.Duration) {
	s.lock.Lock()
	defer s.lock.Unlock()
	var first *schedule
	for _, table := range s.tables {
		if !table.foreign && (first == nil || table.before(first)) {
			first = table
		}
	}
	if first == nil {
		return nil, idleInterval
	}
	if wait := time.Until(first.due); wait > 0 {
		return nil, wait
	}
	pass = &duePass{table: first, idle: first.commits == 0}
	first.commits = 0
	first.due = time.Now().Add(idleInterval)
	return pass, 0
}

// before orders tables by when they are due. Names break ties, so that a simulation can be repeated.
func (s *schedule) before(other *schedule) bool {
	if !s.due.Equal(other.due) {
		return s.due.Before(other.due)
	}
	return s.name.String() < other.name.String()
}

func (s *Scheduler) runPass(ctx context.Context, pass *duePass) {
	table := pass.table
	policy := s.options.Policy
	policy.BesideWriter = true
	policy.Idle = pass.idle
	if time.Now().Before(table.nextSweep) {
		policy.OrphanAge = 0
	}

	handle := s.warehouse.Table(table.name)
	defer handle.Close()
	report, err := handle.Maintain(ctx, policy)
	if ctx.Err() != nil {
		return
	}
	s.options.logOutcome(table.name, report, err)
	table.foreign = errors.Is(err, lake.ErrForeign)
	cleaned := err == nil || errors.As(err, new(compactionConflict))
	if cleaned && policy.OrphanAge > 0 {
		table.nextSweep = time.Now().Add(sweepInterval)
	}
}
