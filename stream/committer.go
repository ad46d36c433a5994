package stream

import (
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/internal/background"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// pendingCheckpoint is a checkpoint that has begun, and that the low mark does not show yet.
type pendingCheckpoint struct {
	began time.Time
	// letters and tables are what must be durable before the low mark may move to low.
	letters *background.Run
	tables  []awaitedCommit
	low     checkpoint.Positions
	// sources gives the source tables that each topic has carried.
	sources map[string][]checkpoint.Source

	read          tally
	changedTables int
}

// awaitedCommit is the number of the cut up to which a table must have committed.
type awaitedCommit struct {
	writer *tableWriter
	cut    int64
}

// committer is the last stage. It waits until a checkpoint's dead letters and tables are committed, and then moves
// the low mark and tells the source.
type committer struct {
	*scope
	done chan struct{}

	// lock guards what the committer shares with the router's goroutine.
	lock sync.Mutex
	// next is the checkpoint that follows the one being completed. A newer checkpoint includes it, and so replaces it.
	next *pendingCheckpoint
	// writersDone says that no table will commit any more.
	writersDone bool

	// The rest belongs to the committer's goroutine while that runs.
	firstMark checkpoint.Positions
	covers    checkpoint.Covers
	// marked is the low mark's offsets as this session last saw them, on which its next move builds.
	marked  checkpoint.Offsets
	letters *letterQueue
}

// newCommitter takes the plan for all the partitions that the first mark is to cover.
func newCommitter(s *scope, plan survey.Plan) *committer {
	return &committer{
		scope: s, done: make(chan struct{}),
		firstMark: plan.Positions, covers: plan.Covers.Clone(), marked: s.survey.Mark.Offsets,
	}
}

// saveFirstMark makes durable where the session begins. It must come before any table commits.
func (c *committer) saveFirstMark() error {
	if err := c.saveMark(c.firstMark, nil); err != nil {
		return err
	}
	c.acknowledge(c.plan.Positions)
	return nil
}

// add gives the committer a checkpoint, and does not wait. If that replaces a waiting checkpoint, add merges the
// older one's start time and counts into pending.
func (c *committer) add(pending *pendingCheckpoint) {
	c.lock.Lock()
	defer c.lock.Unlock()
	if earlier := c.next; earlier != nil {
		pending.began = earlier.began
		pending.read.add(earlier.read)
		pending.changedTables = max(pending.changedTables, earlier.changedTables)
	}
	c.next = pending
	c.committing.wake()
}

func (c *committer) start(letters *letterQueue) {
	c.letters = letters
	go func() {
		defer close(c.done)
		if err := c.run(); err != nil {
			c.fail(err)
		}
	}()
}

// finish must follow the end of all writers. It returns once the checkpoints that they completed are in the low mark.
func (c *committer) finish() {
	c.lock.Lock()
	c.writersDone = true
	c.lock.Unlock()
	c.committing.wake()
	<-c.done
}

func (c *committer) run() error {
	var inHand *pendingCheckpoint
	for {
		c.committing.beginTurn()
		c.lock.Lock()
		if inHand == nil {
			inHand, c.next = c.next, nil
		}
		writersDone := c.writersDone
		c.lock.Unlock()

		switch {
		case inHand != nil && inHand.tablesHaveCommitted():
			if err := c.complete(inHand); err != nil {
				return err
			}
			inHand = nil
		case writersDone:
			return nil
		default:
			c.committing.sleep()
		}
	}
}

// tablesHaveCommitted reports whether every table has committed up to the checkpoint.
func (p *pendingCheckpoint) tablesHaveCommitted() bool {
	for _, table := range p.tables {
		if table.writer.readReport().committedCut < table.cut {
			return false
		}
	}
	return true
}

func (c *committer) complete(pending *pendingCheckpoint) error {
	if err := pending.letters.Wait(); err != nil {
		return err
	}
	c.committing.yield()
	for _, table := range pending.tables {
		c.covers.Record(table.writer.sink.Name.String(), table.writer.readReport().offsets)
	}
	if err := c.saveMark(pending.low, pending.sources); err != nil {
		return err
	}
	c.acknowledge(pending.low)

	took := time.Since(pending.began)
	letters := c.letters.takeStoredCount()
	c.board.checkpointCompleted(pending.low, pending.read, letters, took)
	c.log.Info("committed",
		zap.Int64("records", pending.read.records), zap.Int64("rows", pending.read.rows),
		zap.Int64("deadLetters", letters), zap.Int("tables", pending.changedTables),
		zap.Duration("took", took.Round(time.Millisecond)))
	return nil
}

// recordRollback enters a table in the low mark as rolled back in some partitions, and leaves the mark where it is.
// It may be called after finish.
func (c *committer) recordRollback(table string, partitions []checkpoint.Partition) error {
	unmoved := checkpoint.Positions{}
	for _, p := range partitions {
		c.covers[p].Tables[table] = checkpoint.RolledBack
		unmoved[p] = c.marked[p].Position
	}
	return c.saveMark(unmoved, nil)
}

// saveMark moves the low mark of the partitions whose position or cover has changed.
func (c *committer) saveMark(low checkpoint.Positions, sources map[string][]checkpoint.Source) error {
	marks := c.survey.Marks
	seen := checkpoint.Mark{Offsets: c.marked, Covers: marks.Mark().Covers}
	changed := checkpoint.Positions{}
	for p, at := range low {
		if seen.Differs(p, at, c.covers[p]) {
			changed[p] = at
		}
	}
	move := checkpoint.NewMove(c.marked, changed)
	if err := marks.Save(c.work, move, c.covers.Clone(), sources); err != nil {
		return err
	}
	c.marked = move.Seen()
	return nil
}

func (c *committer) acknowledge(low checkpoint.Positions) {
	offsets := source.Offsets{}
	for p, at := range low {
		offsets[p] = at.Next
	}
	if err := c.source.Acknowledge(c.work, offsets); err != nil {
		c.log.Warn("the consumer group's offsets lag behind the tables'", zap.Error(err))
	}
}
