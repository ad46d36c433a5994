package stream

import (
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// Status is a pipeline's progress since it connected.
type Status struct {
	// Started is set once the run has reached its warehouse and its source.
	Started bool
	// LastError is the failure that the run is waiting out, if any.
	LastError error
	// Restarts counts the sessions that a failure ended.
	Restarts int64
	// Read counts records as they are decoded; some may be read again after a failure.
	Read int64
	// Records, Rows and DeadLetters count what has been committed.
	Records, Rows, DeadLetters int64
	// Commits counts the moves of the low mark, each of which follows the commits of all changed tables.
	Commits     int64
	LastCommit  time.Time
	CommitTimes CommitTimes
	// Lag is the total lag of this process's partitions, and Freshness is the age of their oldest uncommitted record.
	Lag       int64
	Freshness time.Duration
	// IndexKeys and IndexBytes measure the key indexes of all tables.
	IndexKeys, IndexBytes int64
	// Halted says which tables have stopped, and why.
	Halted []error
}

// commitBounds are the histogram's upper bounds, in seconds.
var commitBounds = [...]float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120}

// CommitTimes is a histogram of how long commits took.
type CommitTimes struct {
	Last, Total time.Duration
	within      [len(commitBounds)]uint64
}

func (t *CommitTimes) add(took time.Duration) {
	t.Last = took
	t.Total += took
	for i, bound := range commitBounds {
		if took.Seconds() <= bound {
			t.within[i]++
		}
	}
}

// Within returns the cumulative buckets: for each bound in seconds, how many commits took no longer.
func (t CommitTimes) Within() map[float64]uint64 {
	counts := map[float64]uint64{}
	for i, bound := range commitBounds {
		counts[bound] = t.within[i]
	}
	return counts
}

// PartitionStatus is how current the lake is with one partition.
type PartitionStatus struct {
	checkpoint.Partition
	// Committed is the next offset that some table lacks, and End the last stable offset that was seen.
	Committed, End int64
	// oldest is the time of the first uncommitted record. It is an estimate until that record has been read.
	oldest time.Time
}

// Lag counts the offsets that are in the source and not in the lake.
func (p PartitionStatus) Lag() int64 { return max(0, p.End-p.Committed) }

// Freshness is the age of the oldest uncommitted record. An idle topic is fresh.
func (p PartitionStatus) Freshness() time.Duration {
	if p.Lag() == 0 || p.oldest.IsZero() {
		return 0
	}
	return max(0, time.Since(p.oldest))
}

// TableStatus is what the pipeline has committed to one table since it connected.
type TableStatus struct {
	Name          lake.Name
	Rows, Commits int64
	LastCommit    time.Time
	Halt          error
}

// Status returns the pipeline's progress. It may be called while the pipeline runs.
func (p *Pipeline) Status() Status { return p.board.snapshot() }

// PartitionStatuses covers the partitions that this process reads, in order.
func (p *Pipeline) PartitionStatuses() []PartitionStatus { return p.board.partitionStatuses() }

// TableStatuses covers the tables that this process has fed, or found in the low mark, in name order.
func (p *Pipeline) TableStatuses() []TableStatus { return p.board.tableStatuses() }
