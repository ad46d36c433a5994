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
// a flush writes only the changelog file, which holds the same records. Such a file stands in for its data file
// until a join has merged it into one.

const (
	// unjoinedRuns is how many runs a commit adds to a bucket as they are, since a join delays it.
	unjoinedRuns = 2
	// joinedRunBytes is the mean size of runs below which a join would mostly wait for the store.
	joinedRunBytes = 256 << 10
)

// standsIn reports whether a pending run is only a changelog file. No snapshot
// may list that as data, because expiry deletes it with its commit.
func standsIn(e *entry) bool { return strings.HasPrefix(e.File.Name, changelogPrefix) }

// busyBuckets returns the buckets whose next run needs no data file, because it will be joined.
func (w *writer) busyBuckets() map[bucketID]bool {
	busy := map[bucketID]bool{}
	for at, files := range groupByBucket(w.pending.changelog) {
		busy[at] = len(files) >= unjoinedRuns && totalSize(files) >= int64(len(files))*w.table.joinedRunBytes
	}
	return busy
}

// join merges pending runs on a goroutine of its own.
type join struct {
	cancel context.CancelFunc
	done   chan struct{}
	// Each of groups is successive runs of one bucket, and becomes one of outputs.
	groups [][]*entry
	// These two belong to the join's goroutine until done is closed.
	outputs []*entry
	err     error
}

// groupsToJoin returns groups of at least minRuns successive runs, of the buckets where some run stands in.
func (w *writer) groupsToJoin(minRuns int) (groups [][]*entry) {
	buckets := groupByBucket(without(w.pending.data, w.pending.joined))
	for _, at := range sortedBuckets(buckets) {
		if !slices.ContainsFunc(buckets[at], standsIn) {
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
	r, spec, slots := w.reader(), w.spec(bucketID{}, noChangelog), w.table.joining
	go func() {
		defer close(j.done)
		for _, group := range j.groups {
			spec.at = group[0].bucketID()
			j.err = slots.take(ctx, func() error {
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

// joinFullGroups starts the next join if the last one has ended. It does not wait.
func (w *writer) joinFullGroups(ctx context.Context) error {
	// A finished join removes its inputs, which a look-up may be reading.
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

// joinAll returns once no changelog file stands in for a data file.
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
	w.table.removeFiles(w.schema, slices.DeleteFunc(runs, standsIn))
	return nil
}

// stopJoin ends the join, if there is one.
func (w *writer) stopJoin() {
	if j := w.pending.join; j != nil {
		j.cancel()
		<-j.done
	}
}
