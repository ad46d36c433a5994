package paimon

import (
	"cmp"
	"slices"
)

const (
	// fanIn is the most runs that one merge reads, which bounds its memory.
	fanIn = 16
	// mergedRowBytes is what one row of each run may take together, and a merge holds each row about rowCopies times.
	mergedRowBytes = 24 << 20
	rowCopies      = 4
	// smallFiles is how many of an append table's files are worth merging.
	smallFiles = 10
)

// merge is files to be rewritten as one run.
type merge struct {
	files []*entry
	// level is that of the new run.
	level int32
	mode  deletes
}

// fanInFor returns how many runs of these files to merge at once, which is fewer where rows are very long.
func (f *folder) fanInFor(files []*entry) int { return f.fanInWithin(files, mergedRowBytes) }

// fanInWithin is fanInFor with another limit than mergedRowBytes.
func (f *folder) fanInWithin(files []*entry, limit int64) int {
	rowBytes := max(1, f.maxMeanRowBytes.Load())
	for _, e := range files {
		rowBytes = max(rowBytes, e.File.Size/max(1, e.File.Rows))
	}
	return int(min(max(limit/rowBytes, 2), fanIn))
}

// isBacklog reports whether a bucket has so many files that writing must wait for compaction.
func (s *settings) isBacklog(files []*entry, keyed bool) bool {
	if keyed {
		return int64(len(runsOf(files))) > s.waitAt
	}
	return len(s.pickSmall(files).files) >= 2*smallFiles
}

// pickRuns chooses the next merge of a keyed table's bucket, of at most maxRuns runs.
//
// Runs are ordered newest first, and older ones have higher levels. A merge takes neighbours, so that this stays true:
// the oldest runs of level 0, and perhaps some after them. The result goes to the highest level below the next run's.
func (s *settings) pickRuns(files []*entry, maxRuns int) merge {
	runs := runsOf(files)
	if int64(len(runs)) < s.compactAt {
		return merge{}
	}
	end := 1
	for end < len(runs) && runs[end].level() == 0 {
		end++
	}
	for end < len(runs) {
		// The next run must be taken if there is only one so far, if no level
		// is free below it, or if the bucket would be due again at once.
		needed := end < 2 || runs[end].level() <= 1 || int64(1+len(runs)-end) >= s.compactAt
		cheap := end < maxRuns && totalSize(runs[end]) <= totalSize(slices.Concat(runs[:end]...))
		if !needed && !cheap {
			break
		}
		end++
	}
	start := max(0, end-maxRuns)

	// A delete must stay while any older record of its key may be outside the merge.
	m := merge{files: slices.Concat(runs[start:end]...), mode: keepDeletes}
	if end < len(runs) {
		m.level = runs[end].level() - 1
		return m
	}
	m.level = max(int32(s.topLevel), runs[end-1].level())
	newer := slices.Concat(runs[:start]...)
	if len(newer) == 0 || firstSequence(newer) > lastSequence(m.files) {
		m.mode = dropDeletes
	}
	return m
}

// pickSmall chooses files of an append table to merge. They are of like size, so that no row is rewritten often.
func (s *settings) pickSmall(files []*entry) merge {
	small := slices.DeleteFunc(slices.Clone(files), func(e *entry) bool { return e.File.Size >= s.fileBytes/4 })
	slices.SortFunc(small, func(a, b *entry) int { return cmp.Compare(a.File.Size, b.File.Size) })
	for ; len(small) >= smallFiles; small = small[1:] {
		end := smallFiles
		size := totalSize(small[:end])
		// The largest must be at most a third of the whole. Otherwise the smallest is left out.
		if 3*small[end-1].File.Size > size {
			continue
		}
		for end < len(small) && size < s.fileBytes && 2*small[end].File.Size <= size {
			size += small[end].File.Size
			end++
		}
		return merge{files: small[:end]}
	}
	return merge{}
}
