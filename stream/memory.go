package stream

// This file keeps a session within its memory. Rows wait in the tables' buffers and their writers' queues, become
// open files, and leave something pending until a commit. Each of the three has its limit.

import (
	"cmp"
	"slices"
	"time"

	"lakefeed/formats/rows"
)

// distantRoundTrip is the time of one request from which a store counts as distant.
const distantRoundTrip = 20 * time.Millisecond

// rowLimits returns the buffer size at which one table is flushed, and the limit on all rows that wait.
func (d *dispatcher) rowLimits() (rowGroup, waiting int64) {
	limits := d.limits()
	// A small commit.size lowers both limits, or the waiting rows alone would make a commit much larger than that.
	size := int64(d.Commit.Size)
	return min(limits.rowGroup, size), min(limits.waitingRows, 4*min(size, limits.waitingRows))
}

// hasRoom reports whether the router may accept more rows.
func (d *dispatcher) hasRoom() bool {
	tables := d.router.tables.all
	var buffered, queued int64
	for _, t := range tables {
		buffered += t.pending.rows.Size()
		queued += t.schedule.report.queuedBytes
	}
	rowGroup, limit := d.rowLimits()
	// With one table, reading far ahead helps only to cover the waits for a distant store. With a near one the writer
	// has the processor busy, and more rows would cost memory and gain no speed.
	if len(tables) == 1 {
		report := &tables[0].schedule.report
		switch {
		case d.roundTrip >= distantRoundTrip:
			// No other table needs memory, so the rows may take twice as much, less what the writer holds.
			limit += max(0, limit-report.usage.IndexBytes-report.usage.Pending)
		case report.waitsForStore:
			limit = rowGroup / 2
		case queued > 0:
			return false
		}
	}
	return buffered+queued <= limit && !d.letters.isFull()
}

// flushLargeBuffers hands over each buffer that fills a row group. If all of them together near the limit, it hands
// over the largest too.
func (d *dispatcher) flushLargeBuffers() {
	rowGroup, limit := d.rowLimits()
	var buffered int64
	for _, t := range d.router.tables.all {
		if t.pending.rows.Size() >= rowGroup {
			d.flush(t)
		}
		buffered += t.pending.rows.Size()
	}
	if buffered <= limit*7/8 {
		return
	}
	for _, t := range d.largestFirst(func(t *table) int64 { return t.pending.rows.Size() }) {
		if buffered <= limit*3/4 {
			break
		}
		buffered -= t.pending.rows.Size()
		d.flush(t)
	}
}

// shrinkOpenFiles has the writers with the most memory in unfinished files finish some.
func (d *dispatcher) shrinkOpenFiles() {
	openBytes := func(t *table) int64 { return t.schedule.report.openBytes() }
	excess := -d.limits().openFiles
	for _, t := range d.router.tables.all {
		excess += openBytes(t)
	}
	if excess <= 0 {
		return
	}
	for _, t := range d.largestFirst(openBytes) {
		if excess <= 0 {
			break
		}
		freed := min(excess, openBytes(t))
		t.writer.shrinkTo(openBytes(t) - freed)
		excess -= freed
	}
}

func (d *dispatcher) largestFirst(size func(*table) int64) []*table {
	tables := slices.Clone(d.router.tables.all)
	slices.SortStableFunc(tables, func(a, b *table) int { return cmp.Compare(size(b), size(a)) })
	return tables
}

// mustCommitEarly reports whether the new files have reached commit.size, or only a commit can free enough memory.
func (d *dispatcher) mustCommitEarly() bool {
	var pending, written int64
	for _, t := range d.router.tables.all {
		if t.schedule.uncommitted && !t.schedule.isCommitting() {
			pending += t.schedule.report.usage.Pending
			written += t.schedule.report.usage.Written
		}
	}
	return pending >= d.limits().pendingCommit || written >= int64(d.Commit.Size)
}

// makeWayFor flushes the buffers that would grow too much under a part's schemas, since each of their rows gets a
// null for each new column.
func (d *dispatcher) makeWayFor(part *decodedPart) {
	for decoded, view := range part.views {
		if view.schema == nil || decoded.Schema == view.schema {
			continue
		}
		buffer := &view.table.pending.rows
		nulls := buffer.NullsFor(rows.Width(decoded.Schema.Fields) - rows.Width(view.schema.Fields))
		if nulls > d.maxCells {
			d.flush(view.table)
		} else {
			buffer.Reserve(int64(nulls) * cellBytes)
		}
	}
}
