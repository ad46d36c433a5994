package hudi

import (
	"context"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const (
	// A table without a key fills one group of a partition at a time, up to maxGroupBytes.
	maxGroupBytes = 128 << 20
	// Copy-on-write adds rows to a stored file only below smallFileBytes, while the file is cheap to write again.
	smallFileBytes = 16 << 20
	// maxColumnChunks bounds the Parquet column chunks of a file. A table with thousands of columns, mostly null,
	// reaches it long before maxGroupBytes, and costs as much to write again as if they had values.
	maxColumnChunks = 50_000
	// cellBytes is roughly the memory of one value, null or not.
	cellBytes = 8
)

// write stages the last change of each key, as one piece for each file group that it touches.
func (w *writer) write(ctx context.Context, batches []rows.Batch) error {
	keyed := len(w.schema.Key) > 0
	keysMove := w.spec.keysMove(w.schema)
	isDelete := func(r rows.Ref) bool { return keyed && batches[r.Batch].Op(int(r.Row)) == rows.Delete }
	l := w.locate(batches, lastChanges(batches), func(r rows.Ref) bool { return keysMove && isDelete(r) })
	for i := 1; i < len(l.groups); i++ {
		partition := l.groups[i].Partition
		if err := checkPartitionPath(partition); err != nil {
			return err
		}
		if !keyed {
			l.groups[i] = w.groupWithRoom(partition)
		}
	}
	var previous []int32
	if keysMove {
		var err error
		previous, err = w.moveKeys(ctx, l)
		if err != nil {
			return err
		}
	}
	w.pending.writes++
	for i, changes := range route(l, previous, isDelete) {
		if len(changes.picks) == 0 {
			continue
		}
		if err := w.stagePiece(batches, l, l.groups[i], &changes); err != nil {
			return err
		}
	}
	return nil
}

// lastChanges picks each key's last row, put or delete, and all rows where there is no key.
func lastChanges(batches []rows.Batch) []rows.Ref {
	if len(batches[0].Schema.Key) == 0 {
		return lake.AllRows(batches)
	}
	// Collapse returns row references only for puts, so the operations are dropped to make every row a put.
	puts := slices.Clone(batches)
	for i := range puts {
		puts[i].Ops = nil
	}
	return lake.Collapse(puts).Puts
}

// groupChanges are one Write's changes to one group.
type groupChanges struct {
	// picks are positions among the located rows, and deleted says of each whether it is a tombstone.
	picks   []int32
	deleted []bool
}

func (c *groupChanges) add(pick int, deleted bool) {
	c.picks = append(c.picks, int32(pick))
	c.deleted = append(c.deleted, deleted)
}

// route returns the changes to each of l.groups. previous is nil, or has the position in l.groups of the group that
// each key was in. A key that leaves a group gets a tombstone there.
func route(l *locatedRows, previous []int32, isDelete func(rows.Ref) bool) []groupChanges {
	changes := make([]groupChanges, len(l.groups))
	for i, pick := range l.picks {
		to, deleted := l.groupOf[i], isDelete(pick)
		leaves := previous != nil && previous[i] != 0 && previous[i] != to
		if leaves {
			changes[previous[i]].add(i, true)
		}
		if !leaves || !deleted {
			changes[to].add(i, deleted)
		}
	}
	return changes
}

// locatedRows are rows with their record keys and file groups.
type locatedRows struct {
	picks []rows.Ref
	// recordKeys has a value for each pick, in a table with a key.
	recordKeys stringColumn
	// groups has the distinct file groups, and starts with noGroup. groupOf has a position in groups for each pick.
	groups  []groupID
	groupOf []int32
}

func (l *locatedRows) recordKey(i int) []byte { return l.recordKeys.value(i) }

// addGroup appends a group to l.groups, and returns its position.
func (l *locatedRows) addGroup(id groupID) int32 {
	l.groups = append(l.groups, id)
	return int32(len(l.groups) - 1)
}

// locate computes the record key and the file group of each picked row, from the row's own values. A row for which
// keyOnly returns true has no values from which to tell its partition, and gets noGroup.
func (w *writer) locate(batches []rows.Batch, picks []rows.Ref, keyOnly func(rows.Ref) bool) *locatedRows {
	l := &locatedRows{picks: picks, groupOf: make([]int32, len(picks)), groups: []groupID{noGroup}}
	positions := groupPositions{buckets: w.spec.Buckets, byPartition: map[string][]int32{}}
	var generator keyGenerator
	var partitioner *partitioner
	var path []byte
	current := int32(-1)
	for i, pick := range picks {
		if pick.Batch != current {
			current = pick.Batch
			generator = newKeyGenerator(w.spec, &batches[current], w.schema.Key)
			partitioner = nil
		}
		bucket := 0
		if len(w.schema.Key) > 0 {
			l.recordKeys.data, bucket = generator.append(l.recordKeys.data, int(pick.Row))
			l.recordKeys.endValue()
		}
		if keyOnly(pick) {
			continue
		}
		// A batch of nothing but keys may lack the partition columns.
		if partitioner == nil {
			partitioner = newPartitioner(w.spec, &batches[current])
		}
		path = partitioner.append(path[:0], int(pick.Row))
		if positions.last == nil || string(path) != string(positions.lastPath) {
			positions.selectPartition(path)
		}
		if positions.last[bucket] == 0 {
			positions.last[bucket] = l.addGroup(groupID{string(path), bucket})
		}
		l.groupOf[i] = positions.last[bucket]
	}
	return l
}

// groupPositions has, for each bucket of each partition, its position in locatedRows.groups, or 0 for none yet.
type groupPositions struct {
	buckets     int
	byPartition map[string][]int32
	// last is byPartition[lastPath]. Rows of one partition mostly come together.
	last     []int32
	lastPath []byte
}

// selectPartition sets last and lastPath to a partition, and adds the partition if it is new.
func (g *groupPositions) selectPartition(path []byte) {
	g.last = g.byPartition[string(path)]
	if g.last == nil {
		g.last = make([]int32, g.buckets)
		g.byPartition[string(path)] = g.last
	}
	g.lastPath = append(g.lastPath[:0], path...)
}

// groupWithRoom returns the group that takes a partition's rows, in a table without a key. It starts a new group if the
// newest is full.
func (w *writer) groupWithRoom(partition string) groupID {
	p := &w.pending
	if p.newestGroups == nil {
		p.newestGroups = map[string]int{}
		for id := range w.groups {
			p.newestGroups[id.Partition] = max(p.newestGroups[id.Partition], id.Bucket)
		}
	}
	id := groupID{partition, p.newestGroups[partition]}
	if w.isFull(id) {
		id.Bucket++
		p.newestGroups[partition] = id.Bucket
	}
	return id
}

func (w *writer) isFull(id groupID) bool {
	var storedBytes, stagedBytes, rowCount int64
	if g := w.committedSlice(id); g != nil {
		loggedRows, loggedBytes := g.logSize()
		storedBytes = g.Base.Size + loggedBytes
		rowCount = g.Base.Rows + loggedRows
	}
	if p := w.pending.groups[id]; p != nil {
		stagedBytes = p.size
		rowCount += p.rows
	}
	width := int64(rows.Width(w.schema.Fields))
	rowGroups := rowCount * width * cellBytes / rowGroupBytes
	costlyToRewrite := w.spec.Type == CopyOnWrite && storedBytes >= smallFileBytes
	return storedBytes+stagedBytes >= maxGroupBytes || rowGroups*width >= maxColumnChunks || costlyToRewrite
}
