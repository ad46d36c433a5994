package hudi

import (
	"context"
	"fmt"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	keyindex "lakefeed/lake/keys"
)

// partitionIndex maps each key to its file group. Hudi keeps a key unique only within
// a partition, so a row that moves needs a tombstone where it was.
type partitionIndex struct {
	// keys holds a position in groups, plus one, as each key's File.
	keys    keyindex.Index
	groups  []groupID
	numbers map[groupID]uint32
	// followed is the slices that keys reflects.
	followed map[groupID]*group
}

func (x *partitionIndex) number(id groupID) uint32 {
	if x.numbers[id] == 0 {
		x.groups = append(x.groups, id)
		x.numbers[id] = uint32(len(x.groups))
	}
	return x.numbers[id]
}

// borrowIndex takes the index from the table, so that one with changes that never landed cannot pass on.
func (w *writer) borrowIndex(ctx context.Context) (*partitionIndex, error) {
	if w.pending.index != nil {
		return w.pending.index, nil
	}
	index := w.table.index
	if w.table.index = nil; index == nil || w.pending.truncate {
		index = &partitionIndex{numbers: map[groupID]uint32{}}
	}
	if !w.pending.truncate {
		if err := index.follow(ctx, w.table, w.base, w.groups); err != nil {
			return nil, err
		}
	}
	w.pending.index = index
	return index, nil
}

// returnIndex gives the index back without the pending changes.
func (w *writer) returnIndex() {
	p := &w.pending
	if p.index != nil && !p.truncate {
		for _, entries := range slices.Backward(p.undo) {
			p.index.keys.Undo(entries)
		}
		w.table.index = p.index
	}
	p.index, p.undo = nil, nil
}

// follow brings the index up to a record. Of a slice that it knows, it reads only the new logs.
func (x *partitionIndex) follow(ctx context.Context, t *Table, r *record, groups map[groupID]*group) error {
	replaced := map[uint32]bool{}
	for id, old := range x.followed {
		if g := groups[id]; g == nil || g.FileID != old.FileID || g.Instant != old.Instant {
			replaced[x.number(id)] = true
		}
	}
	if len(replaced) > 0 {
		x.keys.RemoveFunc(func(at keyindex.Location) bool { return replaced[at.File] })
	}
	view, columns := t.view(ctx, r), readSchema(&rows.Schema{})
	for id, g := range groups {
		here, sources := keyindex.Location{File: x.number(id)}, view.sources(g)
		if old := x.followed[id]; old != nil && !replaced[here.File] {
			sources = sources[:len(sources)-len(view.sources(old))]
		}
		var entries []keyindex.Entry
		for seen, err := range latest(sources, columns, true) {
			if err != nil {
				return fmt.Errorf("index the keys: %w", err)
			}
			keys := lake.Bytes(seen.Column(recordKeyID))
			entries = entries[:0]
			for _, row := range seen.live {
				entries = append(entries, keyindex.Entry{Key: hashKey(keys(int(row.Row))), Location: here})
			}
			for _, row := range seen.dead {
				// The key may have moved to a group that was read before this one.
				if key := hashKey(keys(int(row.Row))); x.keys.Get(key) == here {
					entries = append(entries, keyindex.Entry{Key: key})
				}
			}
			x.keys.Exchange(entries)
		}
	}
	x.followed = groups
	return nil
}

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	t.index = nil
	return nil
}

// rollBackKeyChanges takes the pending changes out of the key index.
func (w *writer) rollBackKeyChanges() { w.returnIndex() }

// confirmKeyChanges records that the pending changes were committed in this record.
func (w *writer) confirmKeyChanges(committed *record) {
	p := &w.pending
	// After cleared partitions the index has keys that are gone, so it is built again.
	if p.index != nil && len(p.cleared) == 0 {
		p.index.followed = committed.groupsByID()
		w.table.index = p.index
	}
	p.index, p.undo = nil, nil
}
