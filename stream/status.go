package stream

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// Status is a pipeline's progress since it connected.
type Status struct {
	// Started is set once the run has reached its warehouse and its brokers.
	Started bool
	// LastError is the failure that the run is waiting out, if any.
	LastError error
	// Restarts counts the sessions that a failure ended.
	Restarts int64
	// Read counts records as they are decoded; some may be read again after a failure.
	Read int64
	// Records, Rows and DeadLetters count what has been committed.
	Records, Rows, DeadLetters int64
	Commits                    int64
	LastCommit                 time.Time
	CommitTimes                CommitTimes
	// Lag sums that of this process's partitions, and Freshness is the age of their oldest uncommitted record.
	Lag       int64
	Freshness time.Duration
	// IndexKeys and IndexBytes measure the key indexes of all tables.
	IndexKeys, IndexBytes int64
	// Halted says which tables have stopped, and why.
	Halted []error
}

var commitBounds = [...]float64{0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120}

// CommitTimes is a histogram of how long commits took.
type CommitTimes struct {
	Last, Total time.Duration
	within      [len(commitBounds)]uint64
}

func (t *CommitTimes) add(took time.Duration) {
	t.Last, t.Total = took, t.Total+took
	for i, bound := range commitBounds {
		if took.Seconds() <= bound {
			t.within[i]++
		}
	}
}

// Within gives, by a number of seconds, how many commits took no longer.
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

	// oldest is the time of the first uncommitted record, or zero if there is none.
	// It is an estimate until that record has been read.
	oldest time.Time
	read   bool
	// newest is the time of the last record read.
	newest time.Time
}

// Lag counts the offsets that are in Kafka and not in the lake.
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

type statusBoard struct {
	lock       sync.Mutex
	status     Status
	partitions map[checkpoint.Partition]*PartitionStatus
	tables     map[lake.Name]TableStatus
	// unreachable is why the brokers last gave no end offsets.
	unreachable error
}

func (b *statusBoard) update(change func(*Status)) {
	b.lock.Lock()
	defer b.lock.Unlock()
	change(&b.status)
}

// Status may be called while the pipeline runs.
func (p *Pipeline) Status() (status Status) {
	p.status.update(func(s *Status) {
		status = *s
		status.Halted, status.LastError = slices.Clone(s.Halted), cmp.Or(s.LastError, p.status.unreachable)
		for _, partition := range p.status.partitions {
			status.Lag, status.Freshness = status.Lag+partition.Lag(), max(status.Freshness, partition.Freshness())
		}
	})
	return status
}

// PartitionStatuses covers the partitions that this process reads, in order.
func (p *Pipeline) PartitionStatuses() (all []PartitionStatus) {
	p.status.update(func(*Status) {
		for _, partition := range p.status.partitions {
			all = append(all, *partition)
		}
	})
	slices.SortFunc(all, func(a, b PartitionStatus) int { return a.Compare(b.Partition) })
	return all
}

// TableStatuses covers the tables that this process has fed, or found in the low mark, in name order.
func (p *Pipeline) TableStatuses() (all []TableStatus) {
	p.status.update(func(*Status) { all = slices.Collect(maps.Values(p.status.tables)) })
	slices.SortFunc(all, func(a, b TableStatus) int {
		return cmp.Or(cmp.Compare(a.Name.Database, b.Name.Database), cmp.Compare(a.Name.Table, b.Name.Table))
	})
	return all
}

// Destination returns where the pipeline writes.
func (p *Pipeline) Destination() Lake { return p.lake }
