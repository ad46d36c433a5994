package hudi

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// partitionIndex knows the file group of each key, as a Location whose File is the coverage's number for it.
// Hudi keeps a key unique only within a partition, so a row that moves needs a tombstone where it was.
// Only a table whose key does not decide the partition has an index.
type partitionIndex struct{ *keys.Tracker[*coverage] }

// coverage is the file slices that the index reflects. It implements keys.Coverage.
type coverage struct {
	// slices has the covered file slice of each group.
	slices map[groupID]*group
	// groups and numbers are each other's inverse. When another writer replaces a group's slice,
	// the group gets a new number, which makes all its entries stale.
	groups     map[uint32]groupID
	numbers    map[groupID]uint32
	lastNumber uint32
}

func newCoverage() *coverage {
	return &coverage{groups: map[uint32]groupID{}, numbers: map[groupID]uint32{}}
}

// IsStale implements keys.Coverage.
func (c *coverage) IsStale(at keys.Location) bool {
	_, current := c.groups[at.File]
	return !current
}

// number returns a group's number, and gives it one if it has none.
func (c *coverage) number(id groupID) uint32 {
	if c.numbers[id] == 0 {
		c.lastNumber++
		c.numbers[id] = c.lastNumber
		c.groups[c.lastNumber] = id
	}
	return c.numbers[id]
}

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	if t.index == nil {
		return nil
	}
	return t.index.Close()
}

// useIndex makes the table's index reflect w.parent and the pending changes, and returns the coverage. Unlike the other
// formats, Hudi applies changes as they are written, since a moved row's tombstone is staged with the row.
func (w *writer) useIndex(ctx context.Context) (*coverage, error) {
	t := w.table
	if t.index == nil {
		t.index = &partitionIndex{keys.NewTracker(keys.OpenMemory, newCoverage)}
	}
	if w.pending.keyChanges == nil {
		if err := w.updateIndex(ctx); err != nil {
			return nil, err
		}
		w.pending.keyChanges = new(keys.Changes)
	}
	covered, loaded := t.index.Coverage()
	if !loaded {
		return nil, errors.New("it was closed while rows were pending")
	}
	return covered, nil
}

// updateIndex brings the index to w.parent, or empties it if the writer truncates the table.
func (w *writer) updateIndex(ctx context.Context) error {
	index := w.table.index
	if w.pending.truncate {
		return index.Reset(ctx)
	}
	return index.Update(ctx, func(covered *coverage, live *keys.LiveIndex) error {
		return covered.update(ctx, live, w.table.view(ctx, w.parent), w.groups)
	})
}

// rollBackKeyChanges takes the pending changes out of the key index, and forgets them.
func (w *writer) rollBackKeyChanges() {
	if w.pending.keyChanges != nil {
		w.table.index.RollBack(w.pending.keyChanges)
		w.pending.keyChanges = nil
	}
}

// confirmKeyChanges keeps the pending changes in the key index, since the given record has committed them.
func (w *writer) confirmKeyChanges(committed *record) {
	changes, index := w.pending.keyChanges, w.table.index
	w.pending.keyChanges = nil
	if changes == nil {
		return
	}
	// A writer that only looked keys up has nothing to confirm.
	inIndex := index.Confirm(changes) || changes.Empty()
	covered, loaded := index.Coverage()
	switch {
	case len(w.pending.cleared) > 0:
		// The index still has the keys of the cleared partitions, so it is closed, to be built again when needed.
		_ = index.Close() // the commit has landed, and the index is only derived from it
	case inIndex && loaded:
		covered.slices = committed.groupsByID()
	}
}

// update brings the index and the coverage to the groups of a view. Of a covered slice, it reads only the new logs.
func (c *coverage) update(ctx context.Context, index *keys.LiveIndex, v *view, groups map[groupID]*group) error {
	stale := c.dropReplaced(groups)
	if stale > 0 {
		if err := index.MarkStale(ctx, stale); err != nil {
			return err
		}
	}
	for _, id := range slices.SortedFunc(maps.Keys(groups), groupID.compare) {
		// Sources come newest first, so the covered ones are at the end.
		sources := v.sources(groups[id])
		sources = sources[:len(sources)-len(v.sources(c.slices[id]))]
		if err := addKeys(ctx, index, sources, keys.Location{File: c.number(id)}); err != nil {
			return fmt.Errorf("index the keys: %w", err)
		}
	}
	c.slices = groups
	return nil
}

// dropReplaced stops covering each slice that is no longer its group's newest. It returns an upper bound on the index
// entries that become stale.
func (c *coverage) dropReplaced(groups map[groupID]*group) (stale int64) {
	kept := make(map[groupID]*group, len(c.slices))
	for id, old := range c.slices {
		if g := groups[id]; g != nil && g.FileID == old.FileID && g.Instant == old.Instant {
			kept[id] = old
			continue
		}
		delete(c.groups, c.numbers[id])
		delete(c.numbers, id)
		loggedRows, _ := old.logSize()
		stale += old.Base.Rows + loggedRows
	}
	c.slices = kept
	return stale
}

// addKeys updates the index from the last change of each key in some blocks of one group. A tombstone removes its key
// only if the index has it in this group, since the key may have moved to another.
func addKeys(ctx context.Context, index *keys.LiveIndex, sources []source, here keys.Location) error {
	var puts, deletes []keys.Entry
	for merged, err := range mergeSources(sources, columnsToRead(&rows.Schema{}), true) {
		if err != nil {
			return err
		}
		recordKey := lake.Bytes(merged.Column(recordKeyID))
		puts, deletes = puts[:0], deletes[:0]
		for _, ref := range merged.live {
			puts = append(puts, keys.Entry{Key: lake.HashEncodedKey(recordKey(int(ref.Row))), Location: here})
		}
		for _, ref := range merged.dead {
			deletes = append(deletes, keys.Entry{Key: lake.HashEncodedKey(recordKey(int(ref.Row)))})
		}
		if err := index.Exchange(ctx, puts); err != nil {
			return err
		}
		if err := index.RemoveIfAt(ctx, deletes, here); err != nil {
			return err
		}
	}
	return nil
}

// indexEntries returns the key of each row with the location that the index has for it.
func (w *writer) indexEntries(ctx context.Context, l *locatedRows) ([]keys.Entry, error) {
	entries := make([]keys.Entry, len(l.picks))
	for i := range entries {
		entries[i].Key = lake.HashEncodedKey(l.recordKey(i))
	}
	return entries, w.table.index.Get(ctx, entries)
}

// moveKeys enters the rows' groups in the index. For each row it returns the group that the key was in before, as a
// position in l.groups. It appends to l.groups any such group that is missing.
func (w *writer) moveKeys(ctx context.Context, l *locatedRows) ([]int32, error) {
	covered, err := w.useIndex(ctx)
	if err != nil {
		return nil, err
	}
	entries, err := w.indexEntries(ctx, l)
	if err != nil {
		return nil, err
	}
	// numbers and positions translate between positions in l.groups and the index's numbers. In both, 0 is no group.
	numbers := make([]uint32, len(l.groups))
	positions := map[uint32]int32{0: 0}
	for i := 1; i < len(l.groups); i++ {
		numbers[i] = covered.number(l.groups[i])
		positions[numbers[i]] = int32(i)
	}
	previous := make([]int32, len(entries))
	// Only the keys that change their group are kept until the commit.
	moved := entries[:0]
	for i, e := range entries {
		position, known := positions[e.File]
		if !known {
			position = l.addGroup(covered.groups[e.File])
			positions[e.File] = position
		}
		previous[i] = position
		if position != l.groupOf[i] {
			moved = append(moved, keys.Entry{Key: e.Key, Location: keys.Location{File: numbers[l.groupOf[i]]}})
		}
	}
	if len(moved) < len(entries) {
		moved = slices.Clone(moved)
	}
	w.pending.keyChanges.Add(moved)
	return previous, w.table.index.Apply(ctx, w.pending.keyChanges)
}
