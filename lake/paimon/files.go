package paimon

import (
	"cmp"
	"context"
	"maps"
	"slices"
)

// fileSet is the live files of a snapshot.
type fileSet struct {
	// list names the snapshot's delta manifest list, which no other has.
	list      string
	manifests []*manifest
	// places' slices are never changed, so a compaction can keep them.
	places map[place][]*entry
}

// follow brings the set to a snapshot, which may be nil. It reads only the manifests added since, if it can.
func (set *fileSet) follow(ctx context.Context, from *folder, to *snapshot) error {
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
	known := len(set.manifests)
	if known > len(manifests) || !slices.EqualFunc(set.manifests, manifests[:known], func(a, b *manifest) bool { return a.Name == b.Name }) {
		known = 0
	}
	entries, err := from.readEntries(ctx, manifests[known:])
	if err != nil {
		return err
	}
	if known == 0 {
		set.places = nil
	}
	set.advance(to.DeltaList, manifests, entries)
	return nil
}

// advance applies the entries that lead to the next snapshot.
func (set *fileSet) advance(list string, manifests []*manifest, entries []*entry) {
	if set.list, set.manifests = list, manifests; set.places == nil {
		set.places = map[place][]*entry{}
	}
	for at, changes := range byPlace(entries) {
		deleted := map[string][]*entry{}
		files := slices.Clone(set.places[at])
		for _, e := range changes {
			if e.Kind == addFile {
				files = append(files, e)
			} else {
				deleted[e.File.Name] = append(deleted[e.File.Name], e)
			}
		}
		files = slices.DeleteFunc(files, func(e *entry) bool { return slices.ContainsFunc(deleted[e.File.Name], e.sameFile) })
		if set.places[at] = files; len(files) == 0 {
			delete(set.places, at)
		}
	}
}

func byPlace(entries []*entry) map[place][]*entry {
	places := map[place][]*entry{}
	for _, e := range entries {
		places[e.place()] = append(places[e.place()], e)
	}
	return places
}

func sortedPlaces[V any](places map[place]V) []place {
	return slices.SortedFunc(maps.Keys(places), func(a, b place) int {
		return cmp.Or(cmp.Compare(a.partition, b.partition), cmp.Compare(a.bucket, b.bucket))
	})
}

// all returns the files with those of a partition together, so that merged manifests can be pruned.
func (set *fileSet) all() (entries []*entry) {
	for _, at := range sortedPlaces(set.places) {
		entries = append(entries, set.places[at]...)
	}
	return entries
}

func (set *fileSet) count() (files int) {
	for _, entries := range set.places {
		files += len(entries)
	}
	return files
}

// lastSequence returns the highest sequence number of some files, or -1.
func lastSequence(files []*entry) int64 {
	last := int64(-1)
	for _, e := range files {
		last = max(last, e.File.MaxSequence)
	}
	return last
}

func firstSequence(files []*entry) int64 {
	return slices.MinFunc(files, func(a, b *entry) int { return cmp.Compare(a.File.MinSequence, b.File.MinSequence) }).File.MinSequence
}

func totalSize(files []*entry) (size int64) {
	for _, e := range files {
		size += e.File.Size
	}
	return size
}
