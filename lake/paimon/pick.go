package paimon

import (
	"cmp"
	"slices"
)

const (
	// fanIn is the most runs that one merge reads, which bounds its memory.
	fanIn = 16
	// mergedRowBytes is how much of that memory one row of each run may take. A reader holds a row about four times.
	mergedRowBytes = 24 << 20
	// smallFiles is how many of an append table's files are worth joining.
	smallFiles = 10
)

// merge is files to be rewritten as one run.
type merge struct {
	files []*entry
	level int32
	mode  deletes
}

// fanInFor returns how many runs to merge at once, which is fewer where rows are very long.
func (f *folder) fanInFor(files []*entry) int {
	rowBytes := max(1, f.longestRows.Load())
	for _, e := range files {
		rowBytes = max(rowBytes, e.File.Size/max(1, e.File.Rows))
	}
	return int(min(max(mergedRowBytes/rowBytes, 2), fanIn))
}

// pickRuns chooses the next merge of a bucket, if it needs one. Older runs have
// higher levels, so the oldest runs of level 0 go to the highest free level,
// with those above that are no larger than they, or that leave no level free.
func (s *settings) pickRuns(files []*entry, most int) merge {
	runs := runsOf(files)
	if int64(len(runs)) < s.compactAt {
		return merge{}
	}
	end := 1
	for end < len(runs) && runs[end].level() == 0 {
		end++
	}
	start := func() int { return max(0, end-most) }
	for ; end < len(runs); end++ {
		crowded := end < 2 || runs[end].level() <= 1 || int64(1+len(runs)-end) >= s.compactAt
		if !crowded && (end >= most || totalSize(slices.Concat(runs[:end]...)) < totalSize(runs[end])) {
			break
		}
	}
	m := merge{files: slices.Concat(runs[start():end]...), level: max(int32(s.topLevel), runs[len(runs)-1].level()), mode: keepDeletes}
	// A delete must stay while any older record of its key may be outside the merge.
	if end < len(runs) {
		m.level = runs[end].level() - 1
	} else if newer := slices.Concat(runs[:start()]...); len(newer) == 0 || firstSequence(newer) > lastSequence(m.files) {
		m.mode = dropDeletes
	}
	return m
}

// pickSmall chooses files of an append table to join. They are of like size, so that no row is rewritten often.
func (s *settings) pickSmall(files []*entry) merge {
	small := slices.DeleteFunc(slices.Clone(files), func(e *entry) bool { return e.File.Size >= s.fileBytes/4 })
	slices.SortFunc(small, func(a, b *entry) int { return cmp.Compare(a.File.Size, b.File.Size) })
	for ; len(small) >= smallFiles; small = small[1:] {
		end, size := smallFiles, totalSize(small[:smallFiles])
		if 3*small[end-1].File.Size > size {
			continue
		}
		for ; end < len(small) && size < s.fileBytes && 2*small[end].File.Size <= size; end++ {
			size += small[end].File.Size
		}
		return merge{files: small[:end]}
	}
	return merge{}
}
