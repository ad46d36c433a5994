package iceberg

import (
	"cmp"
	"context"
	"maps"
	"math/bits"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

const (
	// Manifests, and data files, are merged once there are fanIn of one size class. So each byte
	// is rewritten only a few times, and the number of files grows with the logarithm of their total size.
	fanIn = 8
	// A manifest of fullManifestBytes is merged no further.
	fullManifestBytes = 512 << 10
)

// sizeClass returns a size's number of digits in base 8, which is fanIn. Sizes of one class differ by less than that
// factor.
func sizeClass(size int64) int { return (bits.Len64(uint64(size)) + 2) / 3 }

// inheritManifests returns the parent's manifests, rewritten where they list a
// removed file and merged where there are many.
func (w *writer) inheritManifests(
	ctx context.Context, parent *table.Snapshot, edit *edit,
) ([]iceberg.ManifestFile, error) {
	old, err := w.table.manifests.read(ctx, w.table, parent)
	if err != nil {
		return nil, err
	}
	removed := map[fileID]bool{}
	// touched holds the URLs of the manifests that list a removed file.
	touched := map[string]bool{}
	for _, f := range edit.removed {
		removed[f.fileID] = true
		touched[f.manifest] = true
	}
	carry := func(out *iceberg.ManifestWriter, entry iceberg.ManifestEntry) error {
		if removed[idOf(entry.DataFile())] {
			return out.Delete(entry)
		}
		return out.Existing(entry)
	}
	var manifests []iceberg.ManifestFile
	for _, group := range w.groupManifests(old, touched) {
		if len(group) == 1 && !touched[group[0].FilePath()] {
			manifests = append(manifests, group[0])
			continue
		}
		entries, err := w.table.readManifests(ctx, group)
		if err != nil {
			return nil, err
		}
		manifest, err := w.writeManifest(ctx, kindOf(group[0]), entries, edit, carry)
		if err != nil {
			return nil, err
		}
		manifests = append(manifests, manifest)
	}
	return manifests, nil
}

func (t *Table) readManifests(ctx context.Context, manifests []iceberg.ManifestFile) ([]iceberg.ManifestEntry, error) {
	entries := make([][]iceberg.ManifestEntry, len(manifests))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(requestsAtOnce)
	for i, manifest := range manifests {
		group.Go(func() (err error) {
			entries[i], err = t.readManifest(ctx, manifest)
			return err
		})
	}
	err := group.Wait()
	return slices.Concat(entries...), err
}

func kindOf(m iceberg.ManifestFile) manifestKind {
	return manifestKind{m.ManifestContent(), int(m.PartitionSpecID())}
}

// manifestClass is what manifests must share to be merged.
type manifestClass struct {
	kind manifestKind
	// size is the sizeClass of the number of live files, or rewrittenSizeClass.
	size int
}

// rewrittenSizeClass is the size class of the manifests that list a removed file. Merging them costs nothing more.
const rewrittenSizeClass = -1

func (c manifestClass) compare(other manifestClass) int {
	return cmp.Or(c.kind.compare(other.kind), cmp.Compare(c.size, other.size))
}

// groupManifests returns groups that each become one manifest. It leaves out manifests without a live file.
func (w *writer) groupManifests(manifests []iceberg.ManifestFile, touched map[string]bool) [][]iceberg.ManifestFile {
	if len(manifests) == 0 {
		return nil
	}
	mergeEnabled := w.table.head.metadata.Properties().GetBool(table.ManifestMergeEnabledKey, true)
	var groups [][]iceberg.ManifestFile
	classes := map[manifestClass][]iceberg.ManifestFile{}
	for _, m := range manifests {
		if !m.HasAddedFiles() && !m.HasExistingFiles() {
			continue
		}
		if !mergeEnabled || m.Length() >= fullManifestBytes {
			groups = append(groups, []iceberg.ManifestFile{m})
			continue
		}
		class := manifestClass{kind: kindOf(m), size: sizeClass(int64(m.AddedDataFiles() + m.ExistingDataFiles()))}
		if touched[m.FilePath()] {
			class.size = rewrittenSizeClass
		}
		classes[class] = append(classes[class], m)
	}
	for _, class := range slices.SortedFunc(maps.Keys(classes), manifestClass.compare) {
		for group := range slices.Chunk(classes[class], fanIn) {
			if len(group) == fanIn || class.size == rewrittenSizeClass {
				groups = append(groups, group)
			} else {
				groups = slices.AppendSeq(groups, slices.Chunk(group, 1))
			}
		}
	}
	return groups
}
