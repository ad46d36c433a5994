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

// useIndex makes the table's index reflect the writer's base and its pending changes, and returns the coverage.
// Unlike the other formats, Hudi applies changes as they are written, since a row's tombstone is staged with it.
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

func (w *writer) updateIndex(ctx context.Context) error {
	index := w.table.index
	if w.pending.truncate {
		return index.Reset(ctx)
	}
	return index.Update(ctx, func(covered *coverage, live *keys.LiveIndex) error {
		return covered.follow(ctx, live, w.table.view(ctx, w.base), w.groups)
	})
}

// rollBackKeyChanges takes the pending changes out of the key index, and forgets them.
func (w *writer) rollBackKeyChanges() {
	if w.pending.keyChanges != nil {
		w.table.index.RollBack(w.pending.keyChanges)
		w.pending.keyChanges = nil
	}
}

// confirmKeyChanges records that the pending changes were committed in this record.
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
		// The index has the keys of the cleared partitions, so it is built again.
		_ = index.Close() // the commit has landed, and the index is only derived from it
	case inIndex && loaded:
		covered.slices = committed.groupsByID()
	}
}

// follow brings the index to the groups of a view. Of a slice that is covered, it reads only the new logs.
func (c *coverage) follow(ctx context.Context, index *keys.LiveIndex, v *view, groups map[groupID]*group) error {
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

// dropReplaced stops covering the slices that are not among the groups' newest.
// It returns how many entries that makes stale, at most.
func (c *coverage) dropReplaced(groups map[groupID]*group) (stale int64) {
	kept := make(map[groupID]*group, len(c.slices))
	for id, old := range c.slices {
		if g := groups[id]; g != nil && g.FileID == old.FileID && g.Instant == old.Instant {
			kept[id] = old
			continue
		}
		delete(c.groups, c.numbers[id])
		delete(c.numbers, id)
		loggedRows, _ := old.logged()
		stale += old.Base.Rows + loggedRows
	}
	c.slices = kept
	return stale
}

// addKeys enters the last change of each key in some blocks of one group.
func addKeys(ctx context.Context, index *keys.LiveIndex, sources []source, here keys.Location) error {
	var puts, deletes []keys.Entry
	for merged, err := range latest(sources, readSchema(&rows.Schema{}), true) {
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

// moveKeys enters the rows' groups in the index. It returns the group that each key was in before,
// as a position in l.groups, to which it adds those that are missing.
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
		if position != l.group[i] {
			moved = append(moved, keys.Entry{Key: e.Key, Location: keys.Location{File: numbers[l.group[i]]}})
		}
	}
	if len(moved) < len(entries) {
		moved = slices.Clone(moved)
	}
	w.pending.keyChanges.Add(moved)
	return previous, w.table.index.Apply(ctx, w.pending.keyChanges)
}
