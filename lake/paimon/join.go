package paimon

import (
	"context"
	"math"
	"slices"
	"strings"
)

// A join merges runs that are still pending, before their commit.
//
// A large commit flushes many runs to each bucket, which compaction would replace at once. So after the first few,
// a flush writes only the changelog file, which holds the same records. That file is among the pending data files
// until a join has merged it into a real data file.

const (
	// maxUnjoinedRuns is how many runs a commit adds to a bucket without a join, since a join delays the commit.
	maxUnjoinedRuns = 2
	// minJoinedRunBytes is the mean size of runs below which a join would mostly wait for the store.
	minJoinedRunBytes = 256 << 10
)

// isChangelogOnly reports whether a pending run has only a changelog file. No snapshot may list that file as data,
// because expiry deletes it together with its snapshot.
func isChangelogOnly(e *entry) bool { return strings.HasPrefix(e.File.Name, changelogPrefix) }

// changelogOnlyBuckets returns the buckets whose next run needs no data file, because it will be joined.
func (w *writer) changelogOnlyBuckets() map[bucketID]bool {
	busy := map[bucketID]bool{}
	for at, files := range groupByBucket(w.pending.changelog) {
		busy[at] = len(files) >= maxUnjoinedRuns && totalSize(files) >= int64(len(files))*w.table.minJoinedRunBytes
	}
	return busy
}

// join merges pending runs on a goroutine of its own.
type join struct {
	cancel context.CancelFunc
	done   chan struct{}
	// Each group is successive runs of one bucket. groups[i] is merged into the file outputs[i].
	groups [][]*entry
	// These two belong to the join's goroutine until done is closed.
	outputs []*entry
	err     error
}

// groupsToJoin divides the runs that are not joined yet into groups that one merge can read, and returns those of at
// least minRuns runs. It skips the buckets that have no changelog-only run.
func (w *writer) groupsToJoin(minRuns int) (groups [][]*entry) {
	buckets := groupByBucket(without(w.pending.data, w.pending.joined))
	for _, at := range sortedBuckets(buckets) {
		if !slices.ContainsFunc(buckets[at], isChangelogOnly) {
			continue
		}
		for group := range slices.Chunk(buckets[at], w.table.fanInFor(w.pending.data)) {
			if len(group) >= minRuns {
				groups = append(groups, group)
			}
		}
	}
	return groups
}

// startJoin starts a join, if there are groups of at least minRuns runs.
func (w *writer) startJoin(ctx context.Context, minRuns int) {
	groups := w.groupsToJoin(minRuns)
	if len(groups) == 0 {
		return
	}
	// The join outlives the call that starts it.
	ctx, cancel := context.WithCancel(context.WithoutCancel(ctx))
	j := &join{cancel: cancel, done: make(chan struct{}), groups: groups}
	w.pending.join = j
	r, spec, lock := w.reader(), w.spec(bucketID{}, noChangelog), w.table.joinLock
	go func() {
		defer close(j.done)
		for _, group := range j.groups {
			spec.at = group[0].bucketID()
			j.err = lock.with(ctx, func() error {
				// A run of level 0 is one file, whatever its size.
				outputs, err := r.writeMerged(ctx, group, keepDeletes, spec, math.MaxInt64)
				j.outputs = append(j.outputs, outputs...)
				return err
			})
			if j.err != nil {
				return
			}
		}
	}()
}

// joinFullGroups starts a join of the groups that have as many runs as one merge can read. It does nothing while a join
// is still running.
func (w *writer) joinFullGroups(ctx context.Context) error {
	// awaitJoin deletes a finished join's inputs, which a look-up may be reading.
	if w.inLookup {
		return nil
	}
	if j := w.pending.join; j != nil {
		select {
		case <-j.done:
		default:
			return nil
		}
	}
	if err := w.awaitJoin(ctx); err != nil {
		return err
	}
	w.startJoin(ctx, w.table.fanInFor(w.pending.data))
	return nil
}

// joinAll joins the remaining runs, and returns once no pending run is changelog-only.
func (w *writer) joinAll(ctx context.Context) error {
	if err := w.awaitJoin(ctx); err != nil {
		return err
	}
	w.startJoin(ctx, 1)
	return w.awaitJoin(ctx)
}

// awaitJoin waits for the join that is under way, if any, and replaces its runs by its outputs.
func (w *writer) awaitJoin(ctx context.Context) error {
	p, j := &w.pending, w.pending.join
	if j == nil {
		return nil
	}
	stopWatching := context.AfterFunc(ctx, j.cancel)
	defer stopWatching()
	<-j.done
	if j.err != nil {
		return j.err
	}
	j.cancel()
	// Each output takes the position of its first run, so that a bucket's files stay oldest first.
	for i, group := range j.groups {
		p.data[slices.Index(p.data, group[0])] = j.outputs[i]
	}
	runs := slices.Concat(j.groups...)
	p.data = without(p.data, runs)
	p.joined = append(p.joined, j.outputs...)
	p.join = nil
	w.table.removeFiles(w.schema, slices.DeleteFunc(runs, isChangelogOnly))
	return nil
}

// stopJoin cancels the join, if there is one, and waits for its goroutine. Unlike awaitJoin, it ignores the outputs.
func (w *writer) stopJoin() {
	if j := w.pending.join; j != nil {
		j.cancel()
		<-j.done
	}
}
