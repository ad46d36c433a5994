package iceberg

import (
	"cmp"
	"context"
	"strconv"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
	"lakefeed/lake/maintain"
)

// orphanFenceKey is the property that holds the fence of maintain.Sweep, in Unix milliseconds.
const orphanFenceKey = "lakefeed.orphans-removed-before"

// orphanFence returns that fence, or zero. metadata is nil for a table that does not exist.
func orphanFence(metadata table.Metadata) int64 {
	if metadata == nil {
		return 0
	}
	millis, _ := strconv.ParseInt(metadata.Properties()[orphanFenceKey], 10, 64) // absent until there are orphans
	return millis
}

// Sweep implements maintain.Steps. Files are known by their keys.
func (p *pass) Sweep() maintain.Sweep {
	// If a table keeps its old metadata files, some are listed nowhere and yet are no orphans.
	sweepsMetadata := prunesMetadata(p.head.metadata)
	// walked holds the ids of the snapshots whose files are spared already.
	walked := map[int64]bool{}
	return maintain.Sweep{
		Store:      p.store,
		Folder:     p.folder,
		UploadMark: filePrefix,
		Identify: func(key string) (string, bool) {
			return key, p.owns(key) || (sweepsMetadata && p.ownsMetadata(key))
		},
		Spare: func(ctx context.Context, suspects maintain.Suspects) error {
			return p.spareListed(ctx, suspects, walked)
		},
		Fence: p.commitFence,
	}
}

// spareListed takes the files that the head's metadata log or snapshots list out of suspects. It skips the
// snapshots in walked, and adds the others to it.
func (t *Table) spareListed(ctx context.Context, suspects maintain.Suspects, walked map[int64]bool) error {
	spare := fileWalk{table: t, visit: func(key string) { delete(suspects, key) }}
	for url := range t.head.metadataFiles() {
		spare.visitURL(url)
	}
	var snapshots []*table.Snapshot
	for _, s := range t.head.metadata.Snapshots() {
		if !walked[s.SnapshotID] {
			walked[s.SnapshotID] = true
			snapshots = append(snapshots, &s)
		}
	}
	return spare.walk(ctx, snapshots)
}

func (t *Table) commitFence(ctx context.Context, unixMillis int64) error {
	return t.commitMetadata(ctx, nil, func(builder *table.MetadataBuilder, offsets checkpoint.Offsets) error {
		// A catalog that rebases accepts a commit whose writer has not seen the new fence. A new snapshot makes it
		// refuse that commit, so the writer loads the table again and checks the fence.
		if t.catalog.rebases() {
			if err := t.addEmptySnapshot(ctx, builder, offsets); err != nil {
				return err
			}
		}
		fence := max(unixMillis, orphanFence(t.head.metadata))
		return builder.SetProperties(iceberg.Properties{orphanFenceKey: strconv.FormatInt(fence, 10)})
	})
}

// addEmptySnapshot adds a snapshot that has the same files as the head's.
func (t *Table) addEmptySnapshot(
	ctx context.Context, builder *table.MetadataBuilder, offsets checkpoint.Offsets,
) error {
	head := t.head.metadata
	edit := &edit{
		snapshotID:    newSnapshotID(),
		formatVersion: head.Version(),
		schema:        head.CurrentSchema(),
		keepsRows:     true,
		uploads:       datafile.NewUploads(),
	}
	snapshot, err := t.newWriter(lake.Layout{}).writeSnapshot(ctx, edit)
	if err = cmp.Or(edit.uploads.Wait(), err); err != nil {
		return err
	}
	return addSnapshot(builder, head, snapshot, offsets)
}
