package backfill

import (
	"context"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
)

const maxParallelRequests = 8

var errJournalBroken = errors.New("the table's offsets were changed while the job ran, by a reset or by a daemon " +
	"that keeps no journal, so the stream's changes are not known")

// journal is the entries of one table, as the job has read them.
type journal struct {
	store  store.Store
	prefix string
	// entries is keyed by the ID of each commit's checkpoint.Move.
	entries map[string]*entry
}

// load reads the entries that are new. The daemon stores an entry before its commit, so the journal then has
// every commit in a table state that was loaded before the call.
func (j *journal) load(ctx context.Context) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(maxParallelRequests)
	for object, err := range j.store.List(ctx, j.prefix) {
		if err != nil {
			return errors.Join(group.Wait(), err)
		}
		id := strings.TrimPrefix(object.Key, j.prefix)
		if j.entries[id] != nil {
			continue
		}
		found := new(entry)
		j.entries[id] = found
		group.Go(func() error { return get(ctx, j.store, object.Key, found) })
	}
	return group.Wait()
}

// landed returns the entries of the commits that led to a table's offsets, oldest first. It walks backwards:
// each offset names the commit that wrote it, and each entry has the offsets before it. So the entries of failed
// commits are never reached.
func (j *journal) landed(offsets checkpoint.Offsets) ([]*entry, error) {
	var ordered []*entry
	reached := map[*entry]bool{}
	// start holds, for each partition, the offset at which the walk met a commit without an entry.
	start := map[checkpoint.Partition]int64{}
	var visit func(checkpoint.Offsets)
	visit = func(offsets checkpoint.Offsets) {
		for _, p := range checkpoint.Sorted(offsets) {
			e := j.entries[offsets[p].Commit]
			if e == nil {
				start[p] = offsets[p].Next
			} else if !reached[e] {
				reached[e] = true
				visit(e.Previous)
				ordered = append(ordered, e)
			}
		}
	}
	visit(offsets)

	// The walk stops at a commit without an entry, which should be older than the job. If an entry that the walk did
	// not reach starts at a lower offset, the journal had already begun by then, so that commit's changes are missing.
	for _, e := range j.entries {
		for p, previous := range e.Previous {
			if !reached[e] && previous.Next < start[p] {
				return nil, errJournalBroken
			}
		}
	}
	return ordered, nil
}
