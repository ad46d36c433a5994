package paimon

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
)

// A merge yields a batch once it has picked mergeBatchRows records, or holds mergeBatchBytes of consumed input.
const (
	mergeBatchRows  = 16 << 10
	mergeBatchBytes = 8 << 20
)

// deleteMode says what a merge does with a key whose newest record is a delete.
type deleteMode bool

const (
	keepDeletes deleteMode = true
	dropDeletes deleteMode = false
)

// run is files whose key ranges do not overlap: one file of level 0, or all of a bucket's files of a higher level.
type run []*entry

func (r run) level() int32 { return r[0].File.Level }

// runsOf returns a bucket's runs, newest first.
func runsOf(files []*entry) (runs []run) {
	newestFirst := slices.SortedFunc(slices.Values(files), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.File.Level, b.File.Level), cmp.Compare(b.File.MaxSequence, a.File.MaxSequence))
	})
	for _, e := range newestFirst {
		if last := len(runs) - 1; last >= 0 && e.File.Level > 0 && e.File.Level == runs[last].level() {
			runs[last] = append(runs[last], e)
		} else {
			runs = append(runs, run{e})
		}
	}
	return runs
}

// keyRange returns the first and the last key of a file.
func (s *schema) keyRange(e *entry) ([]lake.SortKey, error) {
	bounds, err := s.decodeRows(s.sortKey, e.File.MinKey, e.File.MaxKey)
	if err != nil {
		return nil, err
	}
	return lake.SortKeys(nil, bounds.Columns), nil
}

// sortByKey puts the files of a run in the order of their keys.
func (s *schema) sortByKey(files run) error {
	first := map[*entry]*lake.SortKey{}
	for _, e := range files {
		bounds, err := s.keyRange(e)
		if err != nil {
			return err
		}
		first[e] = &bounds[0]
	}
	slices.SortFunc(files, func(a, b *entry) int { return first[a].Compare(first[b]) })
	return nil
}

// merged yields the newest record of each key in a bucket's files, in key
// order. For an append table it yields all rows, oldest first.
func (r reader) merged(ctx context.Context, files []*entry, records *rows.Schema, mode deleteMode) datafile.Batches {
	if !r.current.keyed() {
		oldestFirst := func(a, b *entry) int { return cmp.Compare(a.File.MinSequence, b.File.MinSequence) }
		return r.concatenated(ctx, slices.SortedFunc(slices.Values(files), oldestFirst), records)
	}
	return func(yield func(rows.Batch, error) bool) {
		m := &merger{sortKey: r.current.sortKey}
		runs := runsOf(files)
		for _, files := range runs {
			next, stop := iter.Pull2(r.concatenated(ctx, files, records))
			defer stop()
			m.heap = append(m.heap, &cursor{next: next})
		}
		// Opening a run is mostly waiting for the store, so the runs open in parallel. The iterators above are lazy, so
		// they see the order that sortByKey gives their files.
		err := inParallel(len(runs), func(i int) error {
			if err := r.current.sortByKey(runs[i]); err != nil {
				return err
			}
			return m.heap[i].load(m.sortKey)
		})
		if err == nil {
			err = m.drain(mode, func(b rows.Batch) bool { return yield(b, nil) })
		}
		if err != nil {
			yield(rows.Batch{}, err)
		}
	}
}

// cursor is the position of a merge in one run.
type cursor struct {
	next  func() (rows.Batch, error, bool)
	batch rows.Batch
	// keys, sequences and kinds are those of the batch's records.
	keys      []lake.SortKey
	sequences []int64
	kinds     []int32
	row       int
	// held is the batch's index in merger.held.
	held int32
}

// before orders cursors by key, and those at one key newest first.
func (c *cursor) before(other *cursor) bool {
	order := c.keys[c.row].Compare(&other.keys[other.row])
	return order < 0 || (order == 0 && c.sequences[c.row] > other.sequences[other.row])
}

// load moves to the run's next batch.
func (c *cursor) load(sortKey []int) error {
	batch, err, more := c.next()
	c.batch = batch
	c.keys = c.keys[:0]
	c.row = 0
	if err != nil || !more {
		return err
	}
	c.keys = lake.SortKeys(c.keys, columnsOf(&c.batch, sortKey))
	c.sequences = sequencesOf(&c.batch)
	c.kinds = kindsOf(&c.batch)
	return nil
}

// ended reports whether load has reached the end of the run.
func (c *cursor) ended() bool { return len(c.keys) == 0 }

// merger is a k-way merge of runs. It picks records without copying them, and copies many at once when it yields.
type merger struct {
	sortKey []int
	// heap is a binary heap in the order of cursor.before.
	heap []*cursor
	// held are the batches that picks may refer to.
	held  []rows.Batch
	picks []rows.Ref
	// passedBytes is the size of the held batches that no cursor is in any more.
	passedBytes int64
}

// drain merges the loaded cursors to their ends, or until yield returns false.
func (m *merger) drain(mode deleteMode, yield func(rows.Batch) bool) error {
	m.heap = slices.DeleteFunc(m.heap, (*cursor).ended)
	for i := len(m.heap) - 1; i >= 0; i-- {
		m.hold(m.heap[i])
		m.siftDown(i)
	}
	var lastKey lake.SortKey
	for first := true; len(m.heap) > 0; first = false {
		c := m.heap[0]
		// The first record of each key is its newest.
		if key := &c.keys[c.row]; first || key.Compare(&lastKey) != 0 {
			lastKey = *key
			if mode == keepDeletes || !removesRow(c.kinds[c.row]) {
				m.picks = append(m.picks, rows.Ref{Batch: c.held, Row: int32(c.row)})
			}
		}
		c.row++
		if c.row == len(c.keys) {
			if err := m.loadTop(); err != nil {
				return err
			}
		}
		m.siftDown(0)
		due := len(m.picks) == mergeBatchRows || m.passedBytes >= mergeBatchBytes || len(m.heap) == 0
		if due && !m.flush(yield) {
			break
		}
	}
	return nil
}

// loadTop moves the first cursor to its next batch, or takes it off the heap at the end of its run.
func (m *merger) loadTop() error {
	c := m.heap[0]
	m.passedBytes += c.batch.Size()
	if err := c.load(m.sortKey); err != nil {
		return err
	}
	if !c.ended() {
		m.hold(c)
		return nil
	}
	last := len(m.heap) - 1
	m.heap[0] = m.heap[last]
	m.heap = m.heap[:last]
	return nil
}

// hold adds a cursor's batch to m.held, and sets c.held to its index there.
func (m *merger) hold(c *cursor) {
	c.held = int32(len(m.held))
	m.held = append(m.held, c.batch)
}

// flush yields the picked records, and lets go of the batches that the cursors have passed.
func (m *merger) flush(yield func(rows.Batch) bool) bool {
	if len(m.picks) > 0 && !yield(rows.Gather(m.held, m.picks)) {
		return false
	}
	m.held = nil
	m.picks = m.picks[:0]
	m.passedBytes = 0
	for _, c := range m.heap {
		m.hold(c)
	}
	return true
}

// siftDown restores the heap below a position. container/heap would cost two interface calls for each step.
func (m *merger) siftDown(at int) {
	heap := m.heap
	for {
		child := 2*at + 1
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if child >= len(heap) || !heap[child].before(heap[at]) {
			return
		}
		heap[at], heap[child] = heap[child], heap[at]
		at = child
	}
}
