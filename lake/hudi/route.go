package hudi

import (
	"context"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

const (
	// A table without a key fills one group of a partition at a time, up to groupBytes.
	groupBytes = 128 << 20
	// Copy-on-write adds to a stored file only while it is cheap to write again.
	smallFileBytes = 16 << 20
	// groupChunks bounds the columns of all row groups in a file. A table with thousands of columns, mostly null,
	// reaches it long before groupBytes, and costs as much to write again as if they had values.
	groupChunks = 50_000
)

// located is rows with their record keys and file groups.
type located struct {
	picks  []rows.Ref
	keys   texts
	groups []groupID
	// group holds a position in groups for each pick.
	group []int32
}

func (l *located) key(i int) []byte { return l.keys.data[l.keys.offsets[i]:l.keys.offsets[i+1]] }

// locate finds the group that each row's own values name. Rows that are blind have only their key, which does not tell.
func (w *writer) locate(batches []rows.Batch, picks []rows.Ref, blind func(rows.Ref) bool) *located {
	l := &located{picks: picks, group: make([]int32, len(picks)), groups: []groupID{nowhere}}
	// A partition's buckets hold positions in groups, of which 0 stands for none yet.
	byPartition := map[string][]int32{}
	var keyer keyer
	var partitioner *partitioner
	var path, lastPath []byte
	var buckets []int32
	current := int32(-1)
	for i, pick := range picks {
		if pick.Batch != current {
			current = pick.Batch
			keyer, partitioner = newKeyer(w.spec, &batches[current], w.schema.Key), nil
		}
		bucket := 0
		if len(w.schema.Key) > 0 {
			l.keys.data, bucket = keyer.append(l.keys.data, int(pick.Row))
			l.keys.end()
		}
		if blind(pick) {
			continue
		}
		if partitioner == nil {
			partitioner = newPartitioner(w.spec, &batches[current])
		}
		if path = partitioner.append(path[:0], int(pick.Row)); buckets == nil || string(path) != string(lastPath) {
			if buckets = byPartition[string(path)]; buckets == nil {
				buckets = make([]int32, w.spec.Buckets)
				byPartition[string(path)] = buckets
			}
			lastPath = append(lastPath[:0], path...)
		}
		if buckets[bucket] == 0 {
			buckets[bucket], l.groups = int32(len(l.groups)), append(l.groups, groupID{string(path), bucket})
		}
		l.group[i] = buckets[bucket]
	}
	return l
}

// route is one Write's changes to one group.
type route struct {
	// picks are positions among the located rows.
	picks   []int32
	deleted []bool
}

func (r *route) add(pick int, deleted bool) {
	r.picks, r.deleted = append(r.picks, int32(pick)), append(r.deleted, deleted)
}

func (w *writer) write(ctx context.Context, batches []rows.Batch) error {
	keyed, keysMove := len(w.schema.Key) > 0, w.spec.keysMove(w.schema)
	isDelete := func(r rows.Ref) bool { return keyed && batches[r.Batch].Op(int(r.Row)) == rows.Delete }
	l := w.locate(batches, lastChanges(batches), func(r rows.Ref) bool { return keysMove && isDelete(r) })
	for i, id := range l.groups[1:] {
		if err := checkPartitionPath(id.Partition); err != nil {
			return err
		}
		if !keyed {
			l.groups[i+1] = w.groupWithRoom(id.Partition)
		}
	}
	var from []int32
	if keysMove {
		var err error
		if from, err = w.moveKeys(ctx, l); err != nil {
			return err
		}
	}
	routes := make([]route, len(l.groups))
	for i, pick := range l.picks {
		to, deleted := l.group[i], isDelete(pick)
		if keysMove && from[i] != to && from[i] != 0 {
			if routes[from[i]].add(i, true); deleted {
				continue
			}
		}
		routes[to].add(i, deleted)
	}
	w.pending.steps++
	for i := range routes {
		if len(routes[i].picks) > 0 {
			if err := w.stagePiece(batches, l, l.groups[i], &routes[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// lastChanges picks each key's last row, put or delete, and all rows where there is no key.
func lastChanges(batches []rows.Batch) (picks []rows.Ref) {
	if len(batches[0].Schema.Key) > 0 {
		puts := slices.Clone(batches)
		for i := range puts {
			puts[i].Ops = nil
		}
		return lake.Collapse(puts).Puts
	}
	for b := range batches {
		for row := range batches[b].Len {
			picks = append(picks, rows.Ref{Batch: int32(b), Row: int32(row)})
		}
	}
	return picks
}

// moveKeys enters the rows in the index, and returns the groups that their keys were in, as positions in l.groups.
func (w *writer) moveKeys(ctx context.Context, l *located) ([]int32, error) {
	index, err := w.borrowIndex(ctx)
	if err != nil {
		return nil, err
	}
	numbers, positions := make([]uint32, len(l.groups)), map[uint32]int32{0: 0}
	for i := 1; i < len(l.groups); i++ {
		numbers[i] = index.number(l.groups[i])
		positions[numbers[i]] = int32(i)
	}
	entries := make([]keys.Entry, len(l.picks))
	for i := range entries {
		entries[i] = keys.Entry{Key: hashKey(l.key(i)), Location: keys.Location{File: numbers[l.group[i]]}}
	}
	index.keys.Exchange(entries)
	from, changed := make([]int32, len(entries)), entries[:0]
	for i, e := range entries {
		position, known := positions[e.File]
		if !known {
			position, l.groups = int32(len(l.groups)), append(l.groups, index.groups[e.File-1])
			positions[e.File] = position
		}
		if from[i] = position; position != l.group[i] {
			changed = append(changed, e)
		}
	}
	w.pending.undo = append(w.pending.undo, slices.Clone(changed))
	return from, nil
}

// groupWithRoom returns the group that takes a partition's rows, in a table without a key.
func (w *writer) groupWithRoom(partition string) groupID {
	if w.pending.newest == nil {
		w.pending.newest = map[string]int{}
		for id := range w.groups {
			w.pending.newest[id.Partition] = max(w.pending.newest[id.Partition], id.Bucket)
		}
	}
	id := groupID{partition, w.pending.newest[partition]}
	var stored, staged, count int64
	if g := w.committed(id); g != nil {
		loggedRows, logged := g.logged()
		stored, count = g.Base.Size+logged, g.Base.Rows+loggedRows
	}
	if p := w.pending.groups[id]; p != nil {
		staged, count = p.size, count+p.rows
	}
	const cellBytes = 8
	width := int64(rows.Width(w.schema.Fields))
	chunks := count * width * cellBytes / rowGroupBytes * width
	if stored+staged >= groupBytes || chunks >= groupChunks || w.spec.Type == CopyOnWrite && stored >= smallFileBytes {
		id.Bucket++
		w.pending.newest[partition] = id.Bucket
	}
	return id
}
