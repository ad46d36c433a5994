package paimon

import (
	"cmp"
	"context"
	"iter"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// A merge yields its records at mergedRows of them, or when spent batches of mergedBytes wait for that.
const (
	mergedRows  = 16 << 10
	mergedBytes = 8 << 20
)

// deletes says what a merge does with a key whose newest record is a delete.
type deletes bool

const (
	keepDeletes deletes = true
	dropDeletes deletes = false
)

// run is files whose keys ascend from first to last: one of level 0, or all of a higher level.
type run []*entry

func (r run) level() int32 { return r[0].File.Level }

// runsOf returns a bucket's runs, newest first.
func runsOf(files []*entry) (runs []run) {
	for _, e := range slices.SortedFunc(slices.Values(files), func(a, b *entry) int {
		return cmp.Or(cmp.Compare(a.File.Level, b.File.Level), cmp.Compare(b.File.MaxSequence, a.File.MaxSequence))
	}) {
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

// cursor is a place in a run.
type cursor struct {
	next      func() (rows.Batch, error, bool)
	batch     rows.Batch
	keys      []lake.SortKey
	sequences []int64
	kinds     []int32
	row       int
	// held is the batch's index among the merger's.
	held int32
}

func (c *cursor) before(other *cursor) bool {
	order := c.keys[c.row].Compare(&other.keys[other.row])
	return order < 0 || order == 0 && c.sequences[c.row] > other.sequences[other.row]
}

// merger holds a batch of each run, and the picks that are not yet copied out.
type merger struct {
	sortKey []int
	heap    []*cursor
	held    []rows.Batch
	picks   []rows.Ref
	spent   int64
}

// merged yields the newest record of each key in a bucket's files, in key
// order. For an append table it yields all rows, oldest first.
func (r reader) merged(ctx context.Context, files []*entry, records *rows.Schema, mode deletes) iter.Seq2[rows.Batch, error] {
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
		// Opening a run is mostly waiting for the store.
		err := inParallel(len(runs), func(i int) error {
			if err := r.current.sortByKey(runs[i]); err != nil {
				return err
			}
			return m.heap[i].load(m.sortKey)
		})
		if err == nil {
			m.heap = slices.DeleteFunc(m.heap, func(c *cursor) bool { return len(c.keys) == 0 })
			err = m.drain(mode, func(b rows.Batch) bool { return yield(b, nil) })
		}
		if err != nil {
			yield(rows.Batch{}, err)
		}
	}
}

// load moves to the next batch. At the end of the run it leaves no keys.
func (c *cursor) load(sortKey []int) error {
	batch, err, more := c.next()
	if c.batch, c.keys, c.row = batch, c.keys[:0], 0; err != nil || !more {
		return err
	}
	c.keys = lake.SortKeys(c.keys, columnsOf(&c.batch, sortKey))
	c.sequences, c.kinds = sequencesOf(&c.batch), kindsOf(&c.batch)
	return nil
}

func (m *merger) hold(c *cursor) { c.held, m.held = int32(len(m.held)), append(m.held, c.batch) }

func (m *merger) drain(mode deletes, yield func(rows.Batch) bool) error {
	for i := len(m.heap) - 1; i >= 0; i-- {
		m.hold(m.heap[i])
		m.sink(i)
	}
	var last lake.SortKey
	for first := true; len(m.heap) > 0; first = false {
		c := m.heap[0]
		if key := &c.keys[c.row]; first || key.Compare(&last) != 0 {
			if last = *key; mode == keepDeletes || !removes(c.kinds[c.row]) {
				m.picks = append(m.picks, rows.Ref{Batch: c.held, Row: int32(c.row)})
			}
		}
		if c.row++; c.row == len(c.keys) {
			m.spent += c.batch.Size()
			if err := c.load(m.sortKey); err != nil {
				return err
			}
			if len(c.keys) > 0 {
				m.hold(c)
			} else {
				m.heap = slices.Replace(m.heap, 0, 1, m.heap[len(m.heap)-1])[:len(m.heap)-1]
			}
		}
		m.sink(0)
		if (len(m.picks) == mergedRows || m.spent >= mergedBytes || len(m.heap) == 0) && !m.flush(yield) {
			break
		}
	}
	return nil
}

func (m *merger) flush(yield func(rows.Batch) bool) bool {
	if len(m.picks) > 0 && !yield(rows.Gather(m.held, m.picks)) {
		return false
	}
	m.held, m.picks, m.spent = nil, m.picks[:0], 0
	for _, c := range m.heap {
		m.hold(c)
	}
	return true
}

func (m *merger) sink(at int) {
	for heap := m.heap; ; {
		child := 2*at + 1
		if child+1 < len(heap) && heap[child+1].before(heap[child]) {
			child++
		}
		if child >= len(heap) || !heap[child].before(heap[at]) {
			return
		}
		heap[at], heap[child], at = heap[child], heap[at], child
	}
}
