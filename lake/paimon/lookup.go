package paimon

import (
	"context"
	"slices"
	"sort"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
	"lakefeed/lake/keys"
)

// LookupEach implements lake.Writer.
func (w *writer) LookupEach(ctx context.Context, asked rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	w.inLookup = true
	defer func() { w.inLookup = false }()
	return w.table.explain(ctx, w.lookup(ctx, asked, columns, visit))
}

func (w *writer) lookup(ctx context.Context, given rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	if err := w.useSchema(given.Schema); err != nil {
		return err
	}
	if err := w.awaitFlush(); err != nil {
		return err
	}
	s, t := w.schema, w.table
	asked, err := convertTypes(given, s.stored)
	if err != nil {
		return err
	}
	partitions, err := w.partitionsOfKeys(ctx, &asked)
	if err != nil {
		return err
	}
	q := &search{
		reader:   w.reader(),
		sortKeys: lake.SortKeys(nil, columnsOf(&asked, s.sortKey)),
		columns:  s.stored.Project(s.storedIDs(columns)),
		visit: func(stored rows.Batch, askers []int) error {
			converted, err := s.toCallerRows(stored, columns)
			if err != nil {
				return err
			}
			return visit(converted, askers)
		},
	}
	// The pending files are listed first, so that what visit writes is not among them.
	pending := groupByBucket(w.pending.data)
	byBucket := t.router.split(s, int32(w.buckets), []rows.Batch{asked}, [][]uint32{partitions})
	for _, at := range sortedBuckets(byBucket) {
		// Pending records win whatever their numbers, since the commit renumbers them if it must.
		unanswered, err := q.answer(ctx, pending[at], q.inKeyOrder(byBucket[at]))
		if err == nil && !w.pending.truncate {
			_, err = q.answer(ctx, t.files.buckets[at], unanswered)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// partitionsOfKeys returns the router's number of the partition in which each key can have a row, or noPartition. It
// first brings the table's head, files and key index up to date.
func (w *writer) partitionsOfKeys(ctx context.Context, asked *rows.Batch) ([]uint32, error) {
	t := w.table
	// The files of an older snapshot may have been compacted and deleted since.
	if err := t.refreshHead(ctx); err != nil {
		return nil, err
	}
	if err := t.refreshFiles(ctx); err != nil {
		return nil, err
	}
	if !w.schema.keysMove() {
		return t.router.route(w.schema, asked), nil
	}
	if err := w.updateIndex(ctx); err != nil {
		return nil, err
	}
	entries := keys.NewEntries(lake.HashKeys(nil, asked, asked.Schema.Key))
	if err := t.keys.Get(ctx, entries); err != nil {
		return nil, err
	}
	w.pending.moves.changes.Overlay(entries)
	partitions := make([]uint32, len(entries))
	for row, e := range entries {
		partitions[row] = e.File
	}
	return partitions, nil
}

// search is one look-up. It finds the positions of the asked records by the files' key columns, and so reads values
// only from the row groups that have an answer. An asker is the index of a row in the asked batch.
type search struct {
	reader
	// sortKeys has the key of each asker.
	sortKeys []lake.SortKey
	columns  *rows.Schema
	visit    lake.Visit
}

// foundRecord is the newest record of a key that a search has met. file is nil while it has met none.
type foundRecord struct {
	file     *entry
	position int64
	sequence int64
	deleted  bool
}

// inKeyOrder returns the askers of some asked rows, in the order of their keys.
func (q *search) inKeyOrder(asked []rows.Ref) []int {
	askers := make([]int, len(asked))
	for i, ref := range asked {
		askers[i] = int(ref.Row)
	}
	slices.SortFunc(askers, func(a, b int) int { return q.sortKeys[a].Compare(&q.sortKeys[b]) })
	return askers
}

// answer visits the newest record of each asker's key, unless that is a delete. The askers are in key order.
// It returns those whose key has no record in the files.
func (q *search) answer(ctx context.Context, files []*entry, askers []int) (unanswered []int, err error) {
	newest := make([]foundRecord, len(askers))
	for _, e := range files {
		if err := q.findInFile(ctx, e, askers, newest); err != nil {
			return nil, err
		}
	}
	wanted := map[*entry][]keys.Wanted{}
	for i, found := range newest {
		switch {
		case found.file == nil:
			unanswered = append(unanswered, askers[i])
		case !found.deleted:
			wanted[found.file] = append(wanted[found.file], keys.Wanted{Position: found.position, Asker: askers[i]})
		}
	}
	for _, e := range files {
		if len(wanted[e]) == 0 {
			continue
		}
		if err := q.readWanted(ctx, e, wanted[e]); err != nil {
			return nil, err
		}
	}
	return unanswered, nil
}

func (q *search) readWanted(ctx context.Context, e *entry, wanted []keys.Wanted) error {
	file, err := q.open(ctx, e)
	if err != nil {
		return err
	}
	groups := keys.RowGroups{
		Rows: file.RowGroups(),
		Read: func(group int) datafile.Batches { return file.readRecords(q.columns, []int{group}) },
	}
	return keys.LookupAt(groups, wanted, q.visit)
}

// findInFile scans a file's keys for those of the askers, which are in key order. It sets newest[i] where the file has
// a newer record for askers[i].
func (q *search) findInFile(ctx context.Context, e *entry, askers []int, newest []foundRecord) error {
	bounds, err := q.current.keyRange(e)
	if err != nil {
		return err
	}
	next, end := q.askersBetween(askers, &bounds[0], &bounds[1])
	if next == end {
		return nil
	}
	file, err := q.open(ctx, e)
	if err != nil {
		return err
	}
	var stored []lake.SortKey
	var firstPosition int64
	for group := range file.RowGroups() {
		for b, err := range file.readRecords(q.current.recordsWithKey(nil), []int{group}) {
			if err != nil {
				return err
			}
			stored = lake.SortKeys(stored[:0], b.Columns[systemColumns:])
			sequences, kinds := sequencesOf(&b), kindsOf(&b)
			for ; next < end; next++ {
				row, found := findKey(stored, &q.sortKeys[askers[next]])
				if row == len(stored) {
					break // the key may be in the next batch
				}
				if found && (newest[next].file == nil || sequences[row] > newest[next].sequence) {
					newest[next] = foundRecord{e, firstPosition + int64(row), sequences[row], removesRow(kinds[row])}
				}
			}
			if next == end {
				return nil
			}
			firstPosition += int64(b.Len)
		}
	}
	return nil
}

// askersBetween returns the range of the askers, which are in key order, whose keys are from first to last.
func (q *search) askersBetween(askers []int, first, last *lake.SortKey) (start, end int) {
	start = sort.Search(len(askers), func(i int) bool { return q.sortKeys[askers[i]].Compare(first) >= 0 })
	end = sort.Search(len(askers), func(i int) bool { return q.sortKeys[askers[i]].Compare(last) > 0 })
	return start, max(start, end)
}

// findKey is a binary search. If the key is missing, position is that of the next greater key, or len(sorted).
func findKey(sorted []lake.SortKey, key *lake.SortKey) (position int, found bool) {
	return sort.Find(len(sorted), func(i int) int { return key.Compare(&sorted[i]) })
}
