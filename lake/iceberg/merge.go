package iceberg

import (
	"context"
	"math/bits"
	"slices"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"
	"golang.org/x/sync/errgroup"
)

const (
	// Once fanIn things of like size are there, they are merged. Each byte is thus
	// rewritten a few times in all, and their number grows with the logarithm of the whole.
	fanIn = 8
	// A manifest of fullManifestBytes is merged no further.
	fullManifestBytes = 512 << 10
)

// sizeClass is the same for sizes within a factor of fanIn.
func sizeClass(size int64) int { return (bits.Len64(uint64(size)) + 2) / 3 }

// inheritManifests returns the parent's manifests, rewritten where they list a
// removed file and merged where there are many.
func (w *writer) inheritManifests(ctx context.Context, parent *table.Snapshot, edit *edit) ([]iceberg.ManifestFile, error) {
	old, err := w.table.manifests.of(ctx, w.table, parent)
	if err != nil {
		return nil, err
	}
	touched, removed := map[string]bool{}, map[fileID]bool{}
	for _, f := range edit.removed {
		touched[f.manifest], removed[f.fileID] = true, true
	}
	carry := func(out *iceberg.ManifestWriter, entry iceberg.ManifestEntry) error {
		if removed[idOf(entry.DataFile())] {
			return out.Delete(entry)
		}
		return out.Existing(entry)
	}
	var manifests []iceberg.ManifestFile
	for _, group := range w.groupManifests(old, touched) {
		manifest := group[0]
		if len(group) > 1 || touched[manifest.FilePath()] {
			entries, err := w.table.readManifests(ctx, group)
			if err != nil {
				return nil, err
			}
			if manifest, err = w.writeManifest(ctx, kindOf(manifest), entries, edit, carry); err != nil {
				return nil, err
			}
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

// groupManifests puts together those to be merged, and leaves out those without a live file.
func (w *writer) groupManifests(manifests []iceberg.ManifestFile, touched map[string]bool) (groups [][]iceberg.ManifestFile) {
	type class struct {
		manifestKind
		// size is -1 for those that are rewritten anyway.
		size int
	}
	merge := len(manifests) > 0 && w.table.head.metadata.Properties().GetBool(table.ManifestMergeEnabledKey, true)
	waiting := map[class][]iceberg.ManifestFile{}
	for _, m := range manifests {
		if !m.HasAddedFiles() && !m.HasExistingFiles() {
			continue
		}
		c := class{kindOf(m), sizeClass(int64(m.AddedDataFiles() + m.ExistingDataFiles()))}
		if touched[m.FilePath()] {
			c.size = -1
		}
		if !merge || m.Length() >= fullManifestBytes {
			groups = append(groups, []iceberg.ManifestFile{m})
		} else if waiting[c] = append(waiting[c], m); len(waiting[c]) == fanIn {
			groups, waiting[c] = append(groups, waiting[c]), nil
		}
	}
	for c, rest := range waiting {
		if c.size < 0 && len(rest) > 0 {
			groups = append(groups, rest)
			continue
		}
		for i := range rest {
			groups = append(groups, rest[i:i+1])
		}
	}
	return groups
}
