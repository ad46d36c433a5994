package keys

import "context"

// An index is purged of its stale entries once more than one entry in purgeDivisor is stale.
const purgeDivisor = 8

// LiveIndex is an Index that hides its stale entries.
//
// When files are compacted, their keys come back in new files and overwrite their own stale entries, so nothing has
// to be searched for. Only the keys that another writer deleted stay behind. A purge visits the whole index, and so
// waits until a fixed share of it is stale. The work therefore stays in proportion to the rows moved or deleted.
type LiveIndex struct {
	index    Index
	coverage Coverage
	// mayHaveStale is false while no entry can be stale, which spares asking coverage about each.
	mayHaveStale bool
	// stale estimates the stale entries. It decides only when to purge.
	stale int64
}

// Get is Index.Get, but a key whose entry is stale gets the zero Location.
func (x *LiveIndex) Get(ctx context.Context, entries []Entry) error {
	if err := x.index.Get(ctx, entries); err != nil {
		return err
	}
	x.hideStale(entries)
	return nil
}

// Exchange is Index.Exchange, but a replaced entry that was stale is reported as the zero Location.
func (x *LiveIndex) Exchange(ctx context.Context, entries []Entry) error {
	if err := x.index.Exchange(ctx, entries); err != nil {
		return err
	}
	overwritten := x.hideStale(entries)
	x.stale = max(0, x.stale-overwritten)
	return nil
}

// RemoveIfAt removes those of the entries' keys that are at this location, and overwrites the entries. It is for the
// tombstones of one partition: a key that moved away may already be in the index with its new partition.
func (x *LiveIndex) RemoveIfAt(ctx context.Context, entries []Entry, at Location) error {
	if err := x.Get(ctx, entries); err != nil {
		return err
	}
	removals := entries[:0]
	for _, e := range entries {
		if e.Location == at {
			removals = append(removals, Entry{Key: e.Key})
		}
	}
	return x.Exchange(ctx, removals)
}

// MarkStale notes roughly how many more entries have become stale. The coverage must already report them as such.
// Call it before adding the keys of new files, so that replacing a whole table does not double the index.
func (x *LiveIndex) MarkStale(ctx context.Context, entries int64) error {
	x.mayHaveStale = true
	x.stale += entries
	if x.stale*purgeDivisor <= x.index.Size().Keys {
		return nil
	}
	x.mayHaveStale = false
	x.stale = 0
	return x.index.RemoveFunc(ctx, x.coverage.IsStale)
}

// hideStale clears the stale locations, and counts them.
func (x *LiveIndex) hideStale(entries []Entry) (hidden int64) {
	if !x.mayHaveStale {
		return 0
	}
	for i := range entries {
		if entries[i].File != 0 && x.coverage.IsStale(entries[i].Location) {
			entries[i].Location = Location{}
			hidden++
		}
	}
	return hidden
}
