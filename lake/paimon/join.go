package paimon

import (
	"context"
	"math"
	"slices"
	"strings"
)

// A busy commit flushes many runs to each bucket, which compaction would replace at once. Their changelog
// files hold the same records, so those stand in for them until they are joined into the commit's data files.

const (
	// unjoinedRuns is how many runs a commit adds to a bucket as they are, since a join delays it.
	unjoinedRuns = 2
	// joinedRunBytes is the mean size of runs below which a join would mostly wait for the store.
	joinedRunBytes = 256 << 10
)

// standsIn reports whether a pending run is only a changelog file. No snapshot
// may list that as data, because expiry deletes it with its commit.
func standsIn(e *entry) bool { return strings.HasPrefix(e.File.Name, changelogPrefix) }

// busyPlaces returns those whose next run needs no data file.
func (w *writer) busyPlaces() map[place]bool {
	busy := map[place]bool{}
	for at, files := range byPlace(w.pending.changelog) {
		busy[at] = len(files) >= unjoinedRuns && totalSize(files) >= int64(len(files))*w.table.joinedRunBytes
	}
	return busy
}

// join merges pending runs beside the writer.
type join struct {
	cancel context.CancelFunc
	done   chan struct{}
	// Each of groups is successive runs of one place, and becomes one of outputs.
	groups [][]*entry
	// These two belong to the join's goroutine until done is closed.
	outputs []*entry
	err     error
}

// startJoin starts one for the groups of at least so many runs.
func (w *writer) startJoin(ctx context.Context, least int) {
	j, places := &join{done: make(chan struct{})}, byPlace(without(w.pending.data, w.pending.joined))
	for _, at := range sortedPlaces(places) {
		if !slices.ContainsFunc(places[at], standsIn) {
			continue
		}
		for group := range slices.Chunk(places[at], w.table.fanInFor(w.pending.data)) {
			if len(group) >= least {
				j.groups = append(j.groups, group)
			}
		}
	}
	if len(j.groups) == 0 {
		return
	}
	ctx, j.cancel = context.WithCancel(context.WithoutCancel(ctx))
	w.pending.join = j
	r, spec, turn := w.reader(), w.spec(place{}, noChangelog), w.table.joining
	go func() {
		defer close(j.done)
		for i := 0; i < len(j.groups) && j.err == nil; i++ {
			spec.at = j.groups[i][0].place()
			j.err = turn.take(ctx, func() error {
				// A run of level 0 is one file, whatever its size.
				outputs, err := r.writeMerged(ctx, j.groups[i], keepDeletes, spec, math.MaxInt64)
				j.outputs = append(j.outputs, outputs...)
				return err
			})
		}
	}()
}

// joinFullGroups keeps a join going, without waiting for it.
func (w *writer) joinFullGroups(ctx context.Context) error {
	// A finished join removes its inputs, which a look-up may be reading.
	if w.searching {
		return nil
	}
	if j := w.pending.join; j != nil {
		select {
		case <-j.done:
		default:
			return nil
		}
	}
	err := w.awaitJoin(ctx)
	if err == nil {
		w.startJoin(ctx, w.table.fanInFor(w.pending.data))
	}
	return err
}

// joinAll leaves no changelog file standing in.
func (w *writer) joinAll(ctx context.Context) error {
	if err := w.awaitJoin(ctx); err != nil {
		return err
	}
	w.startJoin(ctx, 1)
	return w.awaitJoin(ctx)
}

// awaitJoin puts each output in the position of its runs, so that a place's files stay oldest first.
func (w *writer) awaitJoin(ctx context.Context) error {
	p, j := &w.pending, w.pending.join
	if j == nil {
		return nil
	}
	defer context.AfterFunc(ctx, j.cancel)()
	if <-j.done; j.err != nil {
		return j.err
	}
	j.cancel()
	for i, group := range j.groups {
		p.data[slices.Index(p.data, group[0])] = j.outputs[i]
	}
	runs := slices.Concat(j.groups...)
	p.data, p.joined, p.join = without(p.data, runs), append(p.joined, j.outputs...), nil
	w.table.removeFiles(w.schema, slices.DeleteFunc(runs, standsIn))
	return nil
}

// stopJoin ends the join, if there is one, and removes what it wrote.
func (w *writer) stopJoin() {
	if j := w.pending.join; j != nil {
		j.cancel()
		<-j.done
		w.table.removeFiles(w.schema, j.outputs)
	}
}
