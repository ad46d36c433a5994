package stream

// This file decides when tables commit. memory.go has the dispatcher's other job, which is to keep to the budget.

import (
	"maps"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/internal/background"
)

// cut is how far the router had read at some moment.
type cut struct {
	// number counts the parts that the session had accepted.
	number    int64
	positions checkpoint.Positions
	// jobs is a listing of the running batch jobs that began after these records were read. See package backfill.
	jobs *background.Run
}

// schedule is the dispatcher's state of one table.
type schedule struct {
	// report is the writer's, as of this turn.
	report writerReport
	// uncommitted says that the writer was handed changes after the last commit that it was asked for.
	uncommitted bool
	// asked is the cut number of that commit, and askedAt its time. The time is zero once the commit is done.
	asked   int64
	askedAt time.Time
	// owed is the cut number of the last checkpoint that came while the table could not commit. It is zero if there
	// was none.
	owed int64
	pace pace
}

func (s *schedule) isCommitting() bool { return !s.askedAt.IsZero() }

func (t *table) hasChangesToCommit() bool { return t.schedule.uncommitted || !t.pending.isEmpty() }

// dispatcher hands the tables' changes to their writers, on the router's goroutine.
//
// A checkpoint begins every commit.interval. A table that is still busy with its last commit is left out, and commits
// as soon as it can. Only the low mark waits for that table. So a slow table delays no other, until the rows in its
// queue fill the memory that all tables share.
type dispatcher struct {
	*scope
	router       *router
	letters      *letterQueue
	onCheckpoint func(*pendingCheckpoint)

	// due is when the next checkpoint begins.
	due     time.Time
	backlog backlog
	// lastCut is used again for as long as the router accepts nothing.
	lastCut *cut
}

func newDispatcher(s *scope, router *router, letters *letterQueue, onCheckpoint func(*pendingCheckpoint)) *dispatcher {
	return &dispatcher{
		scope: s, router: router, letters: letters, onCheckpoint: onCheckpoint,
		due: time.Now().Add(s.Commit.Interval), backlog: newBacklog(),
	}
}

// dispatch does whatever time or memory calls for.
func (d *dispatcher) dispatch() {
	now := time.Now()
	d.readReports()
	switch {
	case d.dryRun:
		d.due = now.Add(d.Commit.Interval)
	case d.mustCommitEarly():
		d.beginCheckpoint(now, func(t *table) bool { return !t.schedule.isCommitting() })
	case !now.Before(d.due):
		d.beginCheckpoint(now, func(t *table) bool { return d.mayCommit(t, now) })
	}
	for _, t := range d.router.tables.all {
		if t.schedule.owed > 0 && d.mayCommit(t, now) {
			d.commit(t, now)
		}
	}
	d.flushLargeBuffers()
	d.shrinkOpenFiles()
	if d.letters.isFull() {
		d.letters.commit()
	}
}

// commitEverything begins a checkpoint that leaves no table out.
func (d *dispatcher) commitEverything() {
	d.beginCheckpoint(time.Now(), func(*table) bool { return true })
}

// nextDue returns when dispatch must next be called, unless another stage wakes the router earlier.
func (d *dispatcher) nextDue() time.Time {
	due := d.due
	for _, t := range d.router.tables.all {
		if t.schedule.owed == 0 || t.schedule.isCommitting() {
			continue
		}
		if next := t.schedule.pace.next(d.backlog); next.Before(due) {
			due = next
		}
	}
	return due
}

func (d *dispatcher) readReports() {
	for _, t := range d.router.tables.all {
		s := &t.schedule
		s.report = t.writer.readReport()
		if s.isCommitting() && s.report.committedCut >= s.asked {
			s.pace.committed(s.askedAt, s.report.committedAt)
			s.askedAt = time.Time{}
		}
	}
}

func (d *dispatcher) mayCommit(t *table, now time.Time) bool {
	s := &t.schedule
	return !s.isCommitting() && (!s.pace.isStretched() || !now.Before(s.pace.next(d.backlog)))
}

// beginCheckpoint asks the ready tables to commit. The others owe their commits.
func (d *dispatcher) beginCheckpoint(now time.Time, isReady func(*table) bool) {
	// An early checkpoint starts the interval anew, or a tiny one could follow it.
	d.due = now.Add(d.Commit.Interval)
	read := d.router.sinceCheckpoint
	pending := &pendingCheckpoint{began: now, read: read}
	for _, t := range d.router.tables.all {
		if t.hasChangesToCommit() {
			pending.changedTables++
			if isReady(t) {
				d.commit(t, now)
			} else {
				t.schedule.owed = d.router.parts
			}
		}
		pending.tables = append(pending.tables, awaitedCommit{t.writer, max(t.schedule.asked, t.schedule.owed)})
	}
	if read.parts == 0 {
		return
	}
	pending.low = d.router.lowMark()
	pending.sources = maps.Clone(d.router.tables.topicSources)
	pending.letters = d.letters.commit()
	d.onCheckpoint(pending)

	d.router.sinceCheckpoint = tally{}
	d.board.checkpointBegan()
	d.router.warnOfUnseenColumns()
}

// flush hands a table's changes to its writer, to become files.
func (d *dispatcher) flush(t *table) {
	t.writer.add(d.takeTask(t))
	t.schedule.uncommitted = true
}

// commit is flush, and asks for a commit after it.
func (d *dispatcher) commit(t *table, now time.Time) {
	task := d.takeTask(t)
	task.commit = true
	task.letters = d.letters.commit()
	t.writer.add(task)

	s := &t.schedule
	s.uncommitted = false
	s.asked = task.cut.number
	s.askedAt = now
	s.owed = 0
}

func (d *dispatcher) takeTask(t *table) *writerTask {
	task := &writerTask{changes: t.pending, schema: t.schema, source: t.source, intake: t.intake.Clone(), cut: d.cut()}
	t.schedule.report.queuedBytes += t.pending.rows.Size()
	t.pending = changes{}
	return task
}

// cut returns a cut at the router's present positions. A new cut starts a listing of the running batch jobs.
func (d *dispatcher) cut() *cut {
	if d.lastCut != nil && d.lastCut.number == d.router.parts {
		return d.lastCut
	}
	d.lastCut = &cut{number: d.router.parts, positions: maps.Clone(d.router.positions)}
	if !d.dryRun {
		d.lastCut.jobs = d.sinkLake.Jobs.Refresh(d.work)
	}
	return d.lastCut
}
