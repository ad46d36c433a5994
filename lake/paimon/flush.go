package paimon

import (
	"context"
	"slices"
	"sync"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// backgroundBytes is the size of rows from which the caller goes on while they are written.
const backgroundBytes = 4 << 20

// flush writes rows of a primary-key table as one sorted file for each place.
type flush struct {
	folder *folder
	spec   fileSpec
	// busy are the places that get only a changelog file.
	busy map[place]bool
	// sequence is that of every record, since a file has one for each key.
	sequence int64
	memory   int64
	done     chan error

	lock sync.Mutex
	// additions are what may have been stored, also after an error.
	additions
}

func (w *writer) newFlush(changelog bool) *flush {
	w.sequence++
	f := &flush{folder: w.table.folder, spec: w.spec(place{}, noChangelog), sequence: w.sequence, done: make(chan error, 1)}
	if changelog {
		f.spec.changelog = alsoChangelog
	}
	return f
}

func (w *writer) startFlush(ctx context.Context, batches []rows.Batch, groups map[place][]rows.Ref) error {
	if err := w.awaitFlush(); err != nil {
		return err
	}
	if err := w.joinFullGroups(ctx); err != nil {
		return err
	}
	f := w.newFlush(w.changelog)
	f.busy = w.busyPlaces()
	for i := range batches {
		size := batches[i].Size()
		f.memory += size
		if batches[i].Len > 0 && size/int64(batches[i].Len) > f.folder.longestRows.Load() {
			f.folder.longestRows.Store(size / int64(batches[i].Len))
		}
	}
	w.pending.flush = f
	go func() { f.done <- f.write(ctx, batches, groups) }()
	if f.memory < backgroundBytes {
		return w.awaitFlush()
	}
	return nil
}

func (w *writer) awaitFlush() error {
	f := w.pending.flush
	if f == nil {
		return nil
	}
	err := <-f.done
	w.pending.flush = nil
	w.pending.add(f.additions)
	return err
}

func (f *flush) write(ctx context.Context, batches []rows.Batch, groups map[place][]rows.Ref) error {
	s, places := f.spec.schema, sortedPlaces(groups)
	keys := make([][]lake.SortKey, len(batches))
	for i := range batches {
		keys[i] = lake.SortKeys(make([]lake.SortKey, 0, batches[i].Len), columnsOf(&batches[i], s.sortKey))
	}
	return inParallel(len(places), func(i int) error {
		spec := f.spec
		if spec.at = places[i]; f.busy[spec.at] {
			spec.changelog = onlyChangelog
		}
		file, err := f.folder.createFile(ctx, spec)
		if err != nil {
			return err
		}
		defer file.abort()
		for picks := range slices.Chunk(lake.LastOfEachKey(keys, groups[spec.at]), rowGroupRows) {
			if err := file.write(s.toRecords(rows.Gather(batches, picks), f.sequence)); err != nil {
				return err
			}
		}
		err = file.finish()
		f.lock.Lock()
		defer f.lock.Unlock()
		f.add(additions{[]*entry{file.entry}, file.changelogEntry()})
		return err
	})
}
