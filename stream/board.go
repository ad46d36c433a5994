package stream

// This file keeps the status current. The stages report once for each decoded part or commit, never for each row.

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/stream/internal/survey"
)

// maxSpans bounds what a partition remembers while a halted table holds its low mark back.
const maxSpans = 64

// statusBoard is where all stages report. It is safe for concurrent use.
type statusBoard struct {
	lock       sync.Mutex
	status     Status
	partitions map[checkpoint.Partition]*partitionProgress
	tables     map[lake.Name]TableStatus
	// usages holds each table's usage as of its last commit, for the size of its key index.
	usages map[lake.Name]lake.Usage
	// unreachable is why the source last gave no end offsets.
	unreachable error
}

// partitionProgress follows the age of a partition's oldest uncommitted record.
type partitionProgress struct {
	PartitionStatus
	// spans holds the records that were read and not committed, with a span for each checkpoint that they belong to.
	spans []span
	// extendsSpan says that no checkpoint has begun since the last span did.
	extendsSpan bool
	// newest is the time of the last record read.
	newest time.Time
}

// span is a run of records that ends below next. began is the time of the first.
type span struct {
	began time.Time
	next  int64
}

func newStatusBoard() *statusBoard {
	return &statusBoard{tables: map[lake.Name]TableStatus{}, usages: map[lake.Name]lake.Usage{}}
}

func (b *statusBoard) update(change func()) {
	b.lock.Lock()
	defer b.lock.Unlock()
	change()
}

func (b *statusBoard) started() { b.update(func() { b.status.Started = true }) }

func (b *statusBoard) restarting(cause error) {
	b.update(func() {
		b.status.LastError = cause
		b.status.Restarts++
	})
}

// idle shows a pipeline that waits for its topics.
func (b *statusBoard) idle() {
	b.update(func() {
		b.status.LastError = nil
		b.unreachable = nil
		b.partitions = nil
	})
}

// beginSession replaces the partitions with those of a session. A record that an earlier session failed to commit
// keeps its age.
func (b *statusBoard) beginSession(surveyed *survey.Survey, positions checkpoint.Positions) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.status.LastError = nil
	b.unreachable = nil
	earlier := b.partitions
	b.partitions = map[checkpoint.Partition]*partitionProgress{}
	for p, at := range positions {
		partition := &partitionProgress{PartitionStatus: PartitionStatus{Partition: p, Committed: at.Next}}
		if old := earlier[p]; old != nil && old.Committed == at.Next {
			partition.oldest = old.oldest
		}
		partition.sawEnd(surveyed.Logs[p].Stable)
		b.partitions[p] = partition
	}
	for _, table := range surveyed.Loaded {
		if table.Schema != nil {
			b.changeTable(table.Name, func(*TableStatus) {})
		}
	}
}

// changeTable changes a table's status, which it adds if there is none. The caller must hold the lock.
func (b *statusBoard) changeTable(name lake.Name, change func(*TableStatus)) {
	table := b.tables[name]
	table.Name = name
	change(&table)
	b.tables[name] = table
}

// clearHalts forgets the halts of an earlier session. The new session reports again each halt whose cause remains.
func (b *statusBoard) clearHalts() {
	b.update(func() {
		b.status.Halted = nil
		for name := range b.tables {
			b.changeTable(name, func(table *TableStatus) { table.Halt = nil })
		}
	})
}

func (b *statusBoard) addHalt(err error) {
	b.update(func() { b.status.Halted = append(b.status.Halted, err) })
}

func (b *statusBoard) tableHalted(name lake.Name, err error) {
	b.update(func() {
		b.changeTable(name, func(table *TableStatus) { table.Halt = err })
	})
}

// accepted records that the router has accepted a part, and that its partition is now at the offset next.
func (b *statusBoard) accepted(part *decodedPart, next int64) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.status.Read += int64(part.Records)
	partition := b.partitions[part.chunk.Partition]
	partition.sawEnd(max(part.chunk.Stable, part.chunk.Next))
	if part.Records > 0 {
		partition.read(recordTime(part.firstTimestamp), recordTime(part.lastTimestamp), next)
	}
}

// recordTime counts a record as new if it has no timestamp, or one from the future.
func recordTime(milliseconds int64) time.Time {
	if at := time.UnixMilli(milliseconds); milliseconds > 0 && time.Until(at) < 0 {
		return at
	}
	return time.Now()
}

func (b *statusBoard) checkpointBegan() {
	b.update(func() {
		for _, partition := range b.partitions {
			partition.extendsSpan = len(partition.spans) == maxSpans
		}
	})
}

func (b *statusBoard) tableCommitted(name lake.Name, rows int64, usage lake.Usage) {
	b.update(func() {
		b.usages[name] = usage
		b.changeTable(name, func(table *TableStatus) {
			table.Rows += rows
			table.Commits++
			table.LastCommit = time.Now()
		})
	})
}

func (b *statusBoard) indexFreed(name lake.Name) { b.update(func() { delete(b.usages, name) }) }

func (b *statusBoard) checkpointCompleted(low checkpoint.Positions, read tally, letters int64, took time.Duration) {
	b.lock.Lock()
	defer b.lock.Unlock()
	b.status.Records += read.records
	b.status.Rows += read.rows
	b.status.DeadLetters += letters
	b.status.Commits++
	b.status.LastCommit = time.Now()
	b.status.CommitTimes.add(took)
	for p, at := range low {
		b.partitions[p].committed(at.Next)
	}
}

func (b *statusBoard) ownPartitions() []checkpoint.Partition {
	b.lock.Lock()
	defer b.lock.Unlock()
	return checkpoint.Sorted(b.partitions)
}

// sawLogs records the source's answer to a request for its end offsets.
func (b *statusBoard) sawLogs(logs map[checkpoint.Partition]checkpoint.Log, err error) {
	b.update(func() {
		b.unreachable = err
		for p, log := range logs {
			if partition := b.partitions[p]; partition != nil {
				partition.sawEnd(log.Stable)
			}
		}
	})
}

func (b *statusBoard) snapshot() Status {
	b.lock.Lock()
	defer b.lock.Unlock()
	status := b.status
	status.Halted = slices.Clone(status.Halted)
	status.LastError = cmp.Or(status.LastError, b.unreachable)
	for _, partition := range b.partitions {
		status.Lag += partition.Lag()
		status.Freshness = max(status.Freshness, partition.Freshness())
	}
	for _, usage := range b.usages {
		status.IndexKeys += usage.IndexKeys
		status.IndexBytes += usage.IndexBytes
	}
	return status
}

func (b *statusBoard) partitionStatuses() []PartitionStatus {
	b.lock.Lock()
	defer b.lock.Unlock()
	var all []PartitionStatus
	for _, p := range checkpoint.Sorted(b.partitions) {
		all = append(all, b.partitions[p].PartitionStatus)
	}
	return all
}

func (b *statusBoard) tableStatuses() []TableStatus {
	b.lock.Lock()
	defer b.lock.Unlock()
	return slices.SortedFunc(maps.Values(b.tables), func(x, y TableStatus) int { return x.Name.Compare(y.Name) })
}

// sawEnd records that the log reaches at least this far.
func (p *partitionProgress) sawEnd(end int64) {
	p.End = max(p.End, end)
	if p.Lag() > 0 && p.oldest.IsZero() {
		p.oldest = time.Now()
	}
}

// read notes the times of the first and last of some records, which end below next.
func (p *partitionProgress) read(first, last time.Time, next int64) {
	if !p.extendsSpan || len(p.spans) == 0 {
		p.spans = append(p.spans, span{began: first})
		p.extendsSpan = true
	}
	p.spans[len(p.spans)-1].next = next
	p.oldest = p.spans[0].began
	p.newest = last
}

// committed records that the low mark has moved to next.
func (p *partitionProgress) committed(next int64) {
	if next == p.Committed {
		return
	}
	p.Committed = next
	p.spans = slices.DeleteFunc(p.spans, func(s span) bool { return s.next <= next })
	switch {
	case len(p.spans) > 0:
		p.oldest = p.spans[0].began
	case p.Lag() > 0:
		p.oldest = p.newest // the next record has not been read, and is no older than this
	default:
		p.oldest = time.Time{}
	}
}
