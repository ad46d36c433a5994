package stream

import (
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/internal/background"
	"lakefeed/lake"
	"lakefeed/stream/internal/sink"
)

// writerTask is a table's changes up to a cut, with all that a commit at that cut needs.
type writerTask struct {
	changes
	cut    *cut
	schema *rows.Schema
	source checkpoint.Source
	intake checkpoint.Intake
	// commit asks for a commit after the changes. letters then stores the dead letters up to the cut.
	commit  bool
	letters *background.Run
}

// writerReport is what the other stages know of a writer.
type writerReport struct {
	// queuedBytes is the memory of the rows that have not become files yet.
	queuedBytes int64
	usage       lake.Usage
	// shrinkTo is the memory to which the writer has been asked to bring its open files, or nil.
	shrinkTo *int64
	// waitsForStore says that the writer is in a step that takes round trips, and little of the processor.
	waitsForStore bool

	// The table has all of its rows up to the cut numbered committedCut, since committedAt, and these offsets.
	committedCut int64
	committedAt  time.Time
	offsets      checkpoint.Offsets
}

// openBytes returns the memory of unfinished files, once the writer has done as it was asked.
func (r *writerReport) openBytes() int64 {
	if r.shrinkTo != nil {
		return min(r.usage.Open, *r.shrinkTo)
	}
	return r.usage.Open
}

// tableWriter is the third stage, for one table. It turns the tasks in its queue into files and commits, in order.
// The dispatcher bounds the queue.
type tableWriter struct {
	*scope
	stage *stage

	// lock guards what the writer shares with the other stages.
	lock   sync.Mutex
	queue  []*writerTask
	closed bool
	report writerReport

	// The rest belongs to the writer's goroutine.
	sink     *sink.Sink
	unfilled unfilledRows
	letters  *letterQueue
	// last is the newest task whose rows were written.
	last *writerTask
	// rows counts the rows written since the last commit.
	rows int64
}

func newTableWriter(
	s *scope, to *sink.Sink, letters *letterQueue, schemaOf func(lake.Name) *rows.Schema,
) *tableWriter {
	return &tableWriter{
		scope:    s,
		stage:    s.newStage("writer of " + to.Name.String()),
		report:   writerReport{offsets: to.Offsets()},
		sink:     to,
		unfilled: unfilledRows{scope: s, table: to.Name, letters: letters, schemaOf: schemaOf},
		letters:  letters,
	}
}

// add queues a task, and does not wait.
func (w *tableWriter) add(task *writerTask) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.queue = append(w.queue, task)
	w.report.queuedBytes += task.rows.Size()
	w.stage.wake()
}

// shrinkTo asks the writer to finish open files until they hold this much memory, before its next task.
func (w *tableWriter) shrinkTo(memory int64) {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.report.shrinkTo = &memory
	w.stage.wake()
}

// close makes run return after the last commit in the queue.
func (w *tableWriter) close() {
	w.lock.Lock()
	defer w.lock.Unlock()
	w.closed = true
	w.stage.wake()
}

func (w *tableWriter) readReport() writerReport {
	w.lock.Lock()
	defer w.lock.Unlock()
	return w.report
}

// updateReport tells the dispatcher of a change.
func (w *tableWriter) updateReport(change func(*writerReport)) {
	w.lock.Lock()
	change(&w.report)
	w.lock.Unlock()
	w.routing.wake()
}

// run is the writer's goroutine.
func (w *tableWriter) run() {
	defer w.sink.Close()
	w.stage.yield()
	err := w.holding(w.writerSlots, 1, func() error { return w.sink.Open(w.work) })
	for err == nil {
		w.stage.beginTurn()
		task, shrinkTo, done := w.nextInput()
		switch {
		case done:
			return
		case shrinkTo != nil:
			err = w.shrink(shrinkTo)
		case task != nil:
			err = w.perform(task)
		default:
			w.stage.sleep()
		}
	}
	w.fail(err)
}

// nextInput returns a request to shrink, or else the next task, if there is either.
func (w *tableWriter) nextInput() (task *writerTask, shrinkTo *int64, done bool) {
	w.lock.Lock()
	defer w.lock.Unlock()
	if w.closed && !slices.ContainsFunc(w.queue, func(t *writerTask) bool { return t.commit }) {
		return nil, nil, true
	}
	if w.report.shrinkTo != nil || len(w.queue) == 0 {
		return nil, w.report.shrinkTo, false
	}
	task = w.queue[0]
	w.queue = slices.Delete(w.queue, 0, 1)
	return task, nil, false
}

func (w *tableWriter) shrink(request *int64) error {
	err := w.holding(w.writerSlots, 1, func() error { return w.sink.Shrink(*request) })
	if err != nil {
		return err
	}
	usage := w.sink.Usage()
	w.updateReport(func(report *writerReport) {
		report.usage = usage
		if report.shrinkTo == request {
			report.shrinkTo = nil
		}
	})
	return nil
}

func (w *tableWriter) perform(task *writerTask) error {
	if err := w.waitingForStore(task.cut.jobs.Wait); err != nil {
		return err
	}
	w.stage.yield()
	memory := task.rows.Size() + w.sink.Usage().Pending
	slots := clamp(memory/mebibyte, 1, maxTaskSlots)
	return w.holding(w.writerSlots, slots, func() error { return w.writeAndCommit(task) })
}

func (w *tableWriter) writeAndCommit(task *writerTask) error {
	if task.skipped {
		w.sink.NoteSkipped()
	}
	if task.truncate {
		w.sink.Truncate()
	}
	// A scan sees only what is committed.
	mustCommitFirst := task.rows.NeedsScan() && w.sink.HasUncommittedRows()
	if task.commit || mustCommitFirst {
		if err := w.sink.CheckStillNew(w.work); err != nil {
			return err
		}
	}
	if mustCommitFirst {
		if err := w.commit(w.last, w.letters.commit()); err != nil {
			return err
		}
	}
	if err := w.write(task); err != nil || !task.commit {
		return err
	}
	return w.commit(task, task.letters)
}

// write turns a task's rows into files, and frees them.
func (w *tableWriter) write(task *writerTask) error {
	var gapSlots int64
	if task.rows.HasGaps() {
		gapSlots = 1 // filling gaps takes memory beyond the buffer's, so one table does it at a time
	}
	size := task.rows.Size()
	limits := w.limits()
	err := w.holding(w.gapSlot, gapSlots, func() error {
		memory := sink.Memory{Piece: limits.rowGroup, OpenFiles: limits.openFiles}
		unfilled, err := w.sink.Write(w.work, &task.rows, task.schema, memory)
		if err != nil {
			return err
		}
		return w.unfilled.settle(unfilled)
	})
	if err != nil {
		return err
	}
	w.rows += task.count
	task.changes = changes{}
	w.last = task

	usage := w.sink.Usage()
	w.updateReport(func(report *writerReport) {
		report.queuedBytes -= size
		report.usage = usage
	})
	return nil
}

// commit publishes what was written, which must be the table's rows up to the task's cut. The dead letters come
// first, because a table that has gone past a record never rejects it again.
func (w *tableWriter) commit(task *writerTask, letters *background.Run) error {
	if w.dryRun {
		return nil
	}
	if w.sink.HasUncommittedRows() {
		if err := w.waitingForStore(func() error { return w.publish(task, letters) }); err != nil {
			return err
		}
	}
	usage := w.sink.Usage()
	w.updateReport(func(report *writerReport) {
		report.usage = usage
		report.committedCut = task.cut.number
		report.committedAt = time.Now()
		report.offsets = w.sink.Offsets()
	})
	w.committing.wake()
	return nil
}

func (w *tableWriter) publish(task *writerTask, letters *background.Run) error {
	if w.unfilled.takeMadeLetters() {
		letters = w.letters.commit()
	}
	if err := letters.Wait(); err != nil {
		return err
	}
	w.stage.yield()
	targets := task.intake.Targets(w.sink.Offsets(), task.cut.positions)
	if err := w.sink.Commit(w.work, targets, task.source); err != nil {
		return err
	}
	w.board.tableCommitted(w.sink.Name, w.rows, w.sink.Usage())
	w.rows = 0
	if w.maintains(checkpoint.Sorted(w.sink.Offsets())) {
		w.maintenance.Committed(w.sink.Name)
	}
	return nil
}

func (w *tableWriter) waitingForStore(step func() error) error {
	w.updateReport(func(report *writerReport) { report.waitsForStore = true })
	defer w.updateReport(func(report *writerReport) { report.waitsForStore = false })
	return step()
}

// holding runs a step while it holds count of the slots that all writers share.
func (w *tableWriter) holding(slots *semaphore.Weighted, count int64, step func() error) error {
	if count > 0 && !slots.TryAcquire(count) {
		if err := slots.Acquire(w.work, count); err != nil {
			return err
		}
		w.stage.yield()
	}
	defer slots.Release(count)
	return step()
}
