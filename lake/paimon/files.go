package paimon

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// fileSet is the live files of a snapshot.
type fileSet struct {
	// list is the name of the snapshot's delta manifest list. The name is unique, so it identifies the snapshot.
	list      string
	manifests []*manifest
	// buckets has the files of each bucket. A slice is never changed in place, so a compaction can keep it.
	buckets map[bucketID][]*entry
}

// moveTo changes the set to the files of a snapshot, which may be nil. If it can, it reads only the new manifests.
func (set *fileSet) moveTo(ctx context.Context, from *folder, to *snapshot) error {
	if to == nil {
		*set = fileSet{}
		return nil
	}
	if to.DeltaList == set.list {
		return nil
	}
	manifests, err := from.readLists(ctx, to.BaseList, to.DeltaList)
	if err != nil {
		return err
	}
	known := set.knownManifests(manifests)
	entries, err := from.readEntries(ctx, manifests[known:])
	if err != nil {
		return err
	}
	if known == 0 {
		set.buckets = nil
	}
	set.advance(to.DeltaList, manifests, entries)
	return nil
}

// knownManifests returns how many of a snapshot's manifests the set reflects already. That is 0 unless they start with
// all of the set's manifests.
func (set *fileSet) knownManifests(manifests []*manifest) int {
	known := len(set.manifests)
	sameName := func(a, b *manifest) bool { return a.Name == b.Name }
	if known > len(manifests) || !slices.EqualFunc(set.manifests, manifests[:known], sameName) {
		return 0
	}
	return known
}

// advance applies the entries that lead to the next snapshot.
func (set *fileSet) advance(list string, manifests []*manifest, entries []*entry) {
	set.list = list
	set.manifests = manifests
	if set.buckets == nil {
		set.buckets = map[bucketID][]*entry{}
	}
	for at, changes := range groupByBucket(entries) {
		files := afterChanges(set.buckets[at], changes)
		if len(files) == 0 {
			delete(set.buckets, at)
		} else {
			set.buckets[at] = files
		}
	}
}

// afterChanges returns a new slice of a bucket's files, with the additions and without the deletions.
func afterChanges(files, changes []*entry) []*entry {
	files = slices.Clone(files)
	// A name is not enough to tell files apart, since one can move to another level.
	deleted := map[string][]*entry{}
	for _, e := range changes {
		if e.Kind == addFile {
			files = append(files, e)
		} else {
			deleted[e.File.Name] = append(deleted[e.File.Name], e)
		}
	}
	return slices.DeleteFunc(files, func(e *entry) bool {
		return slices.ContainsFunc(deleted[e.File.Name], e.sameFile)
	})
}

func groupByBucket(entries []*entry) map[bucketID][]*entry {
	buckets := map[bucketID][]*entry{}
	for _, e := range entries {
		buckets[e.bucketID()] = append(buckets[e.bucketID()], e)
	}
	return buckets
}

// sortedBuckets returns the map's keys, by partition and then by bucket.
func sortedBuckets[V any](buckets map[bucketID]V) []bucketID {
	return slices.SortedFunc(maps.Keys(buckets), func(a, b bucketID) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.bucket, b.bucket))
	})
}

// all returns every file, ordered by partition, so that readers can skip merged manifests by their partition bounds.
func (set *fileSet) all() (entries []*entry) {
	for _, at := range sortedBuckets(set.buckets) {
		entries = append(entries, set.buckets[at]...)
	}
	return entries
}

func (set *fileSet) count() (files int) {
	for _, entries := range set.buckets {
		files += len(entries)
	}
	return files
}

// maxSequence returns the highest sequence number of some files, or -1.
func maxSequence(files []*entry) int64 {
	last := int64(-1)
	for _, e := range files {
		last = max(last, e.File.MaxSequence)
	}
	return last
}

// minSequence returns the lowest sequence number of some files, of which there is at least one.
func minSequence(files []*entry) int64 {
	first := files[0].File.MinSequence
	for _, e := range files {
		first = min(first, e.File.MinSequence)
	}
	return first
}

func totalSize(files []*entry) (size int64) {
	for _, e := range files {
		size += e.File.Size
	}
	return size
}
