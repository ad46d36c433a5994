package iceberg

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// orphansKey holds a time in milliseconds. Files from before it that no snapshot listed may be gone.
const orphansKey = "lakefeed.orphans-removed-before"

func (t *Table) expire(ctx context.Context, policy lake.Policy, done *lake.MaintenanceReport) error {
	before := t.head.metadata
	expired, kept := splitSnapshots(before, policy, time.Now())
	if len(expired) == 0 {
		return nil
	}
	if err := t.alter(ctx, func(builder *table.MetadataBuilder) (bool, error) {
		before = t.head.metadata
		expired, kept = splitSnapshots(before, policy, time.Now())
		var ids []int64
		for _, s := range expired {
			ids = append(ids, s.SnapshotID)
		}
		return len(ids) > 0 && !policy.DryRun, builder.RemoveSnapshots(ids, false)
	}); err != nil || len(expired) == 0 {
		return err
	}
	done.SnapshotsExpired = len(expired)
	// A catalog that rebases may have taken in a new branch meanwhile.
	for _, s := range t.head.metadata.Snapshots() {
		if kept[s.SnapshotID] == nil && !policy.DryRun {
			kept[s.SnapshotID] = &s
		}
	}

	unneeded := map[string]bool{}
	for statistics := range before.Statistics() {
		if key, inside := t.store.Key(statistics.StatisticsPath); inside && kept[statistics.SnapshotID] == nil {
			unneeded[key] = true
		}
	}
	// An expired snapshot's files may be gone already, if another engine expired it too.
	if err := t.eachReference(ctx, expired, true, func(key string) { unneeded[key] = true }); err != nil {
		return err
	}
	if err := t.eachReference(ctx, witnesses(before, expired, kept), false, func(key string) { delete(unneeded, key) }); err != nil {
		return err
	}
	for key := range unneeded {
		if !strings.HasPrefix(key, t.folder) {
			delete(unneeded, key)
		}
	}
	if done.FilesDeleted = len(unneeded); policy.DryRun {
		return nil
	}
	return t.deleteKeys(ctx, unneeded)
}

// splitSnapshots keeps what a tag or a branch needs. The table's own properties, and a branch's, overrule the policy.
func splitSnapshots(metadata table.Metadata, policy lake.Policy, now time.Time) (expired []*table.Snapshot, kept map[int64]*table.Snapshot) {
	properties, snapshots := metadata.Properties(), metadata.Snapshots()
	count := max(1, properties.GetInt(table.MinSnapshotsToKeepKey, policy.KeepSnapshots))
	age := int64(properties.GetInt(table.MaxSnapshotAgeMsKey, int(policy.Retention.Milliseconds())))
	byID, kept := map[int64]*table.Snapshot{}, map[int64]*table.Snapshot{}
	// replaced is when a snapshot stopped being current, until when a reader may have picked it.
	replaced := map[int64]int64{}
	for i := range snapshots {
		byID[snapshots[i].SnapshotID] = &snapshots[i]
		if parent := snapshots[i].ParentSnapshotID; parent != nil {
			replaced[*parent] = max(replaced[*parent], snapshots[i].TimestampMs)
		}
	}
	within := func(s *table.Snapshot, age int64) bool {
		return max(s.TimestampMs, replaced[s.SnapshotID]) > now.UnixMilli()-age
	}
	for _, ref := range metadata.Refs() {
		count, age := count, age
		if ref.MinSnapshotsToKeep != nil {
			count = max(1, *ref.MinSnapshotsToKeep)
		}
		if ref.MaxSnapshotAgeMs != nil {
			age = *ref.MaxSnapshotAgeMs
		}
		for s, n := byID[ref.SnapshotID], 0; s != nil && n < len(snapshots) && (n < count || within(s, age)); n++ {
			if kept[s.SnapshotID] = s; s.ParentSnapshotID == nil || ref.SnapshotRefType == table.TagRef {
				break
			}
			s = byID[*s.ParentSnapshotID]
		}
	}
	for i := range snapshots {
		if s := &snapshots[i]; within(s, age) {
			kept[s.SnapshotID] = s
		} else if kept[s.SnapshotID] == nil {
			expired = append(expired, s)
		}
	}
	return expired, kept
}

// witnesses returns kept snapshots that list every file which both an expired
// and a kept one has. In a straight history that is the oldest, because a file
// that leaves does not come back.
func witnesses(metadata table.Metadata, expired []*table.Snapshot, kept map[int64]*table.Snapshot) []*table.Snapshot {
	line := ancestry(metadata, metadata.CurrentSnapshot())
	straight := len(line) == len(expired)+len(kept) &&
		!slices.ContainsFunc(line[:len(kept)], func(s *table.Snapshot) bool { return kept[s.SnapshotID] == nil })
	if straight {
		return []*table.Snapshot{line[0], line[len(kept)-1]}
	}
	var all []*table.Snapshot
	for _, s := range kept {
		all = append(all, s)
	}
	return all
}

// eachReference visits the keys of the snapshots' manifest lists, manifests and live files.
func (t *Table) eachReference(ctx context.Context, snapshots []*table.Snapshot, mayBeGone bool, visit func(key string)) error {
	visitURL := func(url string) {
		if key, inside := t.store.Key(url); inside {
			visit(key)
		}
	}
	excused := func(err error) bool { return err == nil || mayBeGone && errors.Is(err, store.ErrNotFound) }
	seen := map[string]bool{}
	for _, s := range snapshots {
		visitURL(s.ManifestList)
		manifests, err := new(manifestList).of(ctx, t, s)
		if !excused(err) {
			return err
		}
		for _, manifest := range manifests {
			if seen[manifest.FilePath()] {
				continue
			}
			seen[manifest.FilePath()] = true
			visitURL(manifest.FilePath())
			if known, ok := t.files.byManifest[manifest.FilePath()]; ok {
				for _, f := range known {
					visitURL(f.path)
				}
				continue
			}
			entries, err := t.readManifest(ctx, manifest)
			if !excused(err) {
				return err
			}
			for _, entry := range entries {
				visitURL(entry.DataFile().FilePath())
			}
		}
	}
	return nil
}

// removeOrphans deletes lakefeed's own old files that no snapshot lists. It first
// records their age in the table, which stops a stalled writer from committing them.
func (t *Table) removeOrphans(ctx context.Context, policy lake.Policy, done *lake.MaintenanceReport) error {
	cutoff, orphans := time.Now().Add(-policy.OrphanAge), map[string]bool{}
	for object, err := range t.store.List(ctx, t.folder) {
		if err != nil {
			return err
		}
		if (t.owns(object.Key) || t.ownsMetadata(object.Key) && prunes(t.head.metadata)) && object.Modified.Before(cutoff) {
			orphans[object.Key] = true
		}
	}
	checked := map[int64]bool{}
	spare := func() error {
		for url := range logOf(t.head) {
			if key, inside := t.store.Key(url); inside {
				delete(orphans, key)
			}
		}
		var unchecked []*table.Snapshot
		for _, s := range t.head.metadata.Snapshots() {
			if !checked[s.SnapshotID] && len(orphans) > 0 {
				unchecked, checked[s.SnapshotID] = append(unchecked, &s), true
			}
		}
		return t.eachReference(ctx, unchecked, false, func(key string) { delete(orphans, key) })
	}
	// Most of the reading is done before the writer has to wait.
	if err := spare(); err != nil || len(orphans) == 0 {
		return err
	}
	if err := t.alter(ctx, func(builder *table.MetadataBuilder) (bool, error) {
		if err := spare(); err != nil || len(orphans) == 0 || policy.DryRun {
			return false, err
		}
		if t.catalog.rebases() {
			if err := t.fence(ctx, builder); err != nil {
				return false, err
			}
		}
		bar := max(policy.OrphanBar(cutoff).UnixMilli(), orphansRemovedBefore(t.head.metadata))
		return true, builder.SetProperties(iceberg.Properties{orphansKey: strconv.FormatInt(bar, 10)})
	}); err != nil {
		return err
	}
	if done.OrphansDeleted = len(orphans); policy.DryRun {
		return nil
	}
	return t.deleteKeys(ctx, orphans)
}

func orphansRemovedBefore(metadata table.Metadata) int64 {
	millis, _ := strconv.ParseInt(metadata.Properties()[orphansKey], 10, 64)
	return millis
}

// checkNotOrphaned refuses pending files that may have been removed as orphans.
func (w *writer) checkNotOrphaned(head table.Metadata) error {
	if began := w.pending.began; head != nil && !began.IsZero() && began.UnixMilli() <= orphansRemovedBefore(head) {
		return fmt.Errorf("%w: files that have waited since %s may have been removed as orphans", lake.ErrConflict, began.UTC().Format(time.RFC3339))
	}
	return nil
}
