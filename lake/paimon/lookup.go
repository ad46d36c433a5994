package paimon

import (
	"context"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// LookupEach implements lake.Writer.
func (w *writer) LookupEach(ctx context.Context, keys rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	w.searching = true
	defer func() { w.searching = false }()
	return w.table.explain(ctx, w.lookup(ctx, keys, columns, visit))
}

// search is one look-up.
type search struct {
	reader
	keys    []lake.SortKey
	records *rows.Schema
	visit   lake.Visit
}

func (w *writer) lookup(ctx context.Context, given rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	if err := w.useSchema(given.Schema); err != nil {
		return err
	}
	if err := w.awaitFlush(); err != nil {
		return err
	}
	s, t := w.schema, w.table
	keys, err := recast(given, s.stored)
	if err != nil {
		return err
	}
	partitions, err := w.partitionsOf(ctx, &keys)
	if err != nil {
		return err
	}
	q := &search{reader: w.reader(), keys: lake.SortKeys(nil, columnsOf(&keys, s.sortKey)), records: s.stored.Project(s.storedIDs(columns))}
	q.visit = func(records rows.Batch, askers []int) error {
		shown, err := s.show(records, columns)
		if err != nil {
			return err
		}
		return visit(shown, askers)
	}
	pending := byPlace(w.pending.data)
	for at, asked := range t.router.split(s, int32(w.buckets), []rows.Batch{keys}, [][]uint32{partitions}) {
		slices.SortFunc(asked, func(a, b rows.Ref) int { return q.keys[a.Row].Compare(&q.keys[b.Row]) })
		// Pending records win whatever their numbers, since the commit renumbers them if it must.
		if asked, err = q.answer(ctx, pending[at], asked); err == nil && !w.pending.truncate {
			_, err = q.answer(ctx, t.files.places[at], asked)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// partitionsOf returns the partition in which each key can have a row, or 0.
func (w *writer) partitionsOf(ctx context.Context, keys *rows.Batch) ([]uint32, error) {
	t := w.table
	// The files of an older snapshot may have been compacted and deleted since.
	if err := t.refreshHead(ctx); err != nil {
		return nil, err
	}
	if err := t.followFiles(ctx); err != nil {
		return nil, err
	}
	if !w.schema.keysMove() {
		return t.router.route(w.schema, keys), nil
	}
	if err := w.followKeys(ctx); err != nil {
		return nil, err
	}
	hashes, latest := lake.HashKeys(nil, keys, keys.Schema.Key), map[lake.KeyHash]uint32{}
	for _, key := range hashes {
		latest[key] = t.keys.index.Get(key).File
	}
	for i := range w.pending.moves {
		for _, change := range w.pending.moves[i].changes {
			if _, asked := latest[change.Key]; asked {
				latest[change.Key] = change.File
			}
		}
	}
	partitions := make([]uint32, len(hashes))
	for row, key := range hashes {
		partitions[row] = latest[key]
	}
	return partitions, nil
}

// sighting is a record of a key.
type sighting struct {
	file       *entry
	group, row int
	sequence   int64
	deleted    bool
}

// answer finds the newest records of the asked keys, which are in order, and
// returns the keys that have none. It reads values only where it has found one.
func (q *search) answer(ctx context.Context, files []*entry, asked []rows.Ref) (unseen []rows.Ref, err error) {
	newest := make([]sighting, len(asked))
	for _, e := range files {
		if err := q.sight(ctx, e, asked, newest); err != nil {
			return nil, err
		}
	}
	wanted := map[*entry]map[int][]int{}
	for i, s := range newest {
		if s.file == nil {
			unseen = append(unseen, asked[i])
		} else if !s.deleted {
			if wanted[s.file] == nil {
				wanted[s.file] = map[int][]int{}
			}
			wanted[s.file][s.group] = append(wanted[s.file][s.group], i)
		}
	}
	for e, groups := range wanted {
		file, err := q.open(ctx, e)
		if err != nil {
			return nil, err
		}
		for group, indexes := range groups {
			first := 0
			for b, err := range file.read(q.records, []int{group}) {
				if err != nil {
					return nil, err
				}
				var picks []rows.Ref
				var askers []int
				for ; len(indexes) > 0 && newest[indexes[0]].row < first+b.Len; indexes = indexes[1:] {
					askers = append(askers, int(asked[indexes[0]].Row))
					picks = append(picks, rows.Ref{Row: int32(newest[indexes[0]].row - first)})
				}
				if len(picks) > 0 {
					if err := q.visit(rows.Gather([]rows.Batch{b}, picks), askers); err != nil {
						return nil, err
					}
				}
				first += b.Len
				if len(indexes) == 0 {
					break
				}
			}
		}
	}
	return unseen, nil
}

// sight walks a file's keys beside the asked ones.
func (q *search) sight(ctx context.Context, e *entry, asked []rows.Ref, newest []sighting) error {
	bounds, err := q.current.keyRange(e)
	if err != nil {
		return err
	}
	next, _ := slices.BinarySearchFunc(asked, &bounds[0], func(a rows.Ref, key *lake.SortKey) int { return q.keys[a.Row].Compare(key) })
	done := func() bool { return next == len(asked) || q.keys[asked[next].Row].Compare(&bounds[1]) > 0 }
	if done() {
		return nil
	}
	file, err := q.open(ctx, e)
	if err != nil {
		return err
	}
	var keys []lake.SortKey
	for group := range file.RowGroups() {
		first := 0
		for b, err := range file.read(q.current.withKey(nil), []int{group}) {
			if err != nil {
				return err
			}
			keys = lake.SortKeys(keys[:0], b.Columns[2:])
			sequences, kinds := sequencesOf(&b), kindsOf(&b)
			for ; !done(); next++ {
				row, found := slices.BinarySearchFunc(keys, &q.keys[asked[next].Row], func(a lake.SortKey, key *lake.SortKey) int { return a.Compare(key) })
				if row == len(keys) {
					break
				}
				if found && (newest[next].file == nil || sequences[row] > newest[next].sequence) {
					newest[next] = sighting{e, group, first + row, sequences[row], removes(kinds[row])}
				}
			}
			if first += b.Len; done() {
				return nil
			}
		}
	}
	return nil
}
