package paimon

import (
	"cmp"
	"slices"
)

const (
	// maxFanIn is the most runs that one merge reads, which bounds its memory.
	maxFanIn = 16
	// maxMergeRowBytes bounds the total size of one row from each run of a merge. A merge holds each row about
	// rowCopies times.
	maxMergeRowBytes = 24 << 20
	rowCopies        = 4
	// minSmallFiles is the fewest files of an append table that are worth merging.
	minSmallFiles = 10
)

// merge is files to be rewritten as one run.
type merge struct {
	files []*entry
	// level is the level of the new run.
	level int32
	mode  deleteMode
}

// fanInFor returns how many runs of these files to merge at once, which is fewer where rows are very long.
func (f *folder) fanInFor(files []*entry) int { return f.fanInWithin(files, maxMergeRowBytes) }

// fanInWithin is fanInFor with another limit than maxMergeRowBytes.
func (f *folder) fanInWithin(files []*entry, limit int64) int {
	rowBytes := max(1, f.maxMeanRowBytes.Load())
	for _, e := range files {
		rowBytes = max(rowBytes, e.File.Size/max(1, e.File.Rows))
	}
	return int(min(max(limit/rowBytes, 2), maxFanIn))
}

// isBacklog reports whether a bucket has so many files that writing must wait for compaction.
func (s *settings) isBacklog(files []*entry, keyed bool) bool {
	if keyed {
		return int64(len(runsOf(files))) > s.stopTrigger
	}
	return len(s.pickSmall(files).files) >= 2*minSmallFiles
}

// pickRuns chooses the next merge of a keyed table's bucket, of at most maxRuns runs.
//
// Runs are ordered newest first, and older ones have higher levels. To keep that order, a merge takes adjacent runs:
// the oldest of level 0, and perhaps some after them. The result goes one level below the next older run, or to the top
// level if there is none.
func (s *settings) pickRuns(files []*entry, maxRuns int) merge {
	runs := runsOf(files)
	if int64(len(runs)) < s.compactionTrigger {
		return merge{}
	}
	end := 1
	for end < len(runs) && runs[end].level() == 0 {
		end++
	}
	for end < len(runs) {
		// runs[end] must be taken if the merge has only one run so far, if no level is free between 0 and its own, or
		// if the bucket would be due again at once.
		needed := end < 2 || runs[end].level() <= 1 || int64(1+len(runs)-end) >= s.compactionTrigger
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
	if len(newer) == 0 || minSequence(newer) > maxSequence(m.files) {
		m.mode = dropDeletes
	}
	return m
}

// pickSmall chooses files of an append table to merge. They are of like size, so that no row is rewritten often.
func (s *settings) pickSmall(files []*entry) merge {
	small := slices.DeleteFunc(slices.Clone(files), func(e *entry) bool { return e.File.Size >= s.fileBytes/4 })
	slices.SortFunc(small, func(a, b *entry) int { return cmp.Compare(a.File.Size, b.File.Size) })
	for ; len(small) >= minSmallFiles; small = small[1:] {
		end := minSmallFiles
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
