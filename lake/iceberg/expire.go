package iceberg

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
	"lakefeed/lake/maintain"
)

// expiry divides the snapshots of one version of a table into those that go and those that stay.
type expiry struct {
	metadata table.Metadata
	expired  []*table.Snapshot
	kept     map[int64]*table.Snapshot
}

// Expire implements maintain.Steps. Files are deleted only after the commit that drops their snapshots.
func (p *pass) Expire(ctx context.Context) (report lake.MaintenanceReport, err error) {
	if p.head.metadata == nil {
		return report, lake.ErrDropped
	}
	plan := planExpiry(p.head.metadata, p.policy, time.Now())
	if len(plan.expired) > 0 && !p.policy.DryRun {
		plan, err = p.commitExpiry(ctx)
	}
	if err != nil || len(plan.expired) == 0 {
		return report, err
	}
	report.SnapshotsExpired = len(plan.expired)

	unneeded, err := p.filesOnlyOfExpired(ctx, plan)
	report.FilesDeleted = len(unneeded)
	if err != nil || p.policy.DryRun {
		return report, err
	}
	return report, maintain.DeleteKeys(ctx, p.store, unneeded)
}

// commitExpiry plans again on each attempt's head, and returns the plan that landed.
func (p *pass) commitExpiry(ctx context.Context) (expiry, error) {
	var plan expiry
	hasLanded := func(head table.Metadata) bool {
		listed := func(s *table.Snapshot) bool { return head.SnapshotByID(s.SnapshotID) != nil }
		return len(plan.expired) > 0 && !slices.ContainsFunc(plan.expired, listed)
	}
	err := p.commitMetadata(ctx, hasLanded, func(builder *table.MetadataBuilder, _ checkpoint.Offsets) error {
		plan = planExpiry(p.head.metadata, p.policy, time.Now())
		if len(plan.expired) == 0 {
			return commit.ErrNoChange
		}
		var ids []int64
		for _, s := range plan.expired {
			ids = append(ids, s.SnapshotID)
		}
		return builder.RemoveSnapshots(ids, false)
	})
	if err != nil {
		return expiry{}, err
	}
	// The head decides what is kept. It differs from the plan if another writer's commit has followed, or if a catalog
	// that rebases has meanwhile been given a new branch.
	clear(plan.kept)
	for _, s := range p.head.metadata.Snapshots() {
		plan.kept[s.SnapshotID] = &s
	}
	return plan, nil
}

// planExpiry keeps each tag's snapshot, what each branch retains, and any other snapshot that is young enough.
func planExpiry(metadata table.Metadata, policy lake.Policy, now time.Time) expiry {
	plan := expiry{metadata: metadata, kept: map[int64]*table.Snapshot{}}
	snapshots := metadata.Snapshots()
	byID := map[int64]*table.Snapshot{}
	// childMillis holds the time of each snapshot's newest child.
	childMillis := map[int64]int64{}
	for i, s := range snapshots {
		byID[s.SnapshotID] = &snapshots[i]
		if parent := s.ParentSnapshotID; parent != nil {
			childMillis[*parent] = max(childMillis[*parent], s.TimestampMs)
		}
	}
	replaced := func(s *table.Snapshot) time.Time {
		return time.UnixMilli(max(s.TimestampMs, childMillis[s.SnapshotID]))
	}

	retention := tableRetention(metadata.Properties(), policy)
	for _, ref := range metadata.Refs() {
		branch := refRetention(ref, retention)
		s := byID[ref.SnapshotID]
		// The count is bounded, so that damaged metadata cannot make this a loop.
		for newer := range int64(len(snapshots)) {
			if s == nil || !branch.Keeps(newer, replaced(s), now) {
				break
			}
			plan.kept[s.SnapshotID] = s
			if s.ParentSnapshotID == nil {
				break
			}
			s = byID[*s.ParentSnapshotID]
		}
	}

	byAge := maintain.Retention{Age: retention.Age}
	for i := range snapshots {
		s := &snapshots[i]
		if byAge.Keeps(0, replaced(s), now) {
			plan.kept[s.SnapshotID] = s
		} else if plan.kept[s.SnapshotID] == nil {
			plan.expired = append(plan.expired, s)
		}
	}
	return plan
}

// tableRetention lets the table's own properties overrule the policy.
func tableRetention(properties iceberg.Properties, policy lake.Policy) maintain.Retention {
	retention := maintain.Retention{
		Age:          cmp.Or(policy.Retention, maintain.DefaultRetention),
		MinSnapshots: int64(max(1, properties.GetInt(table.MinSnapshotsToKeepKey, policy.KeepSnapshots))),
	}
	if millis := properties.GetInt(table.MaxSnapshotAgeMsKey, -1); millis >= 0 {
		retention.Age = maintain.Millis(int64(millis))
	}
	return retention
}

// refRetention lets a branch's settings overrule the table's. A tag keeps one snapshot.
func refRetention(ref table.SnapshotRef, retention maintain.Retention) maintain.Retention {
	if ref.SnapshotRefType == table.TagRef {
		return maintain.Retention{MinSnapshots: 1, MaxSnapshots: 1}
	}
	if ref.MinSnapshotsToKeep != nil {
		retention.MinSnapshots = int64(max(1, *ref.MinSnapshotsToKeep))
	}
	if ref.MaxSnapshotAgeMs != nil {
		retention.Age = maintain.Millis(*ref.MaxSnapshotAgeMs)
	}
	return retention
}

// filesOnlyOfExpired returns the keys of the files in the table's folder that no kept snapshot uses.
func (t *Table) filesOnlyOfExpired(ctx context.Context, plan expiry) ([]string, error) {
	// keys stay in the order in which they are found. Sorted by their random names, they would be deleted in
	// another order in each run of a simulation's seed.
	var keys []string
	unneeded := map[string]bool{}
	add := func(key string) {
		if strings.HasPrefix(key, t.folder) && !unneeded[key] {
			unneeded[key] = true
			keys = append(keys, key)
		}
	}
	for statistics := range plan.metadata.Statistics() {
		if key, inside := t.store.Key(statistics.StatisticsPath); inside && plan.kept[statistics.SnapshotID] == nil {
			add(key)
		}
	}
	// An expired snapshot's files may be gone already, if another engine expired it too.
	expired := fileWalk{table: t, skipMissing: true, visit: add}
	if err := expired.walk(ctx, plan.expired); err != nil {
		return nil, err
	}
	kept := fileWalk{table: t, visit: func(key string) { delete(unneeded, key) }}
	if err := kept.walk(ctx, plan.keptToRead()); err != nil {
		return nil, err
	}
	return slices.DeleteFunc(keys, func(key string) bool { return !unneeded[key] }), nil
}

// keptToRead returns kept snapshots that between them list every file which an expired and a kept one share.
//
// In a history without branches the oldest kept snapshot is enough, because a file that leaves a table does not
// come back. The current snapshot is read too, in case another engine has brought a file back all the same.
func (e expiry) keptToRead() []*table.Snapshot {
	ancestors := ancestry(e.metadata, e.metadata.CurrentSnapshot())
	isExpired := func(s *table.Snapshot) bool { return e.kept[s.SnapshotID] == nil }
	linear := len(ancestors) == len(e.expired)+len(e.kept)
	if linear && !slices.ContainsFunc(ancestors[:len(e.kept)], isExpired) {
		return []*table.Snapshot{ancestors[0], ancestors[len(e.kept)-1]}
	}
	return slices.SortedFunc(maps.Values(e.kept), func(a, b *table.Snapshot) int {
		return cmp.Compare(a.SequenceNumber, b.SequenceNumber)
	})
}

// fileWalk visits the keys of snapshots' manifest lists, manifests and live files.
type fileWalk struct {
	table *Table
	visit func(key string)
	// skipMissing passes over a manifest list or manifest that is gone.
	skipMissing bool
}

func (w fileWalk) walk(ctx context.Context, snapshots []*table.Snapshot) error {
	seen := map[string]bool{}
	for _, s := range snapshots {
		w.visitURL(s.ManifestList)
		manifests, err := new(manifestList).read(ctx, w.table, s)
		if w.isFailure(err) {
			return err
		}
		for _, manifest := range manifests {
			if seen[manifest.FilePath()] {
				continue
			}
			seen[manifest.FilePath()] = true
			if err := w.walkManifest(ctx, manifest); w.isFailure(err) {
				return err
			}
		}
	}
	return nil
}

func (w fileWalk) walkManifest(ctx context.Context, manifest iceberg.ManifestFile) error {
	w.visitURL(manifest.FilePath())
	if known, ok := w.table.files.byManifest[manifest.FilePath()]; ok {
		for _, f := range known {
			w.visitURL(f.path)
		}
		return nil
	}
	entries, err := w.table.readManifest(ctx, manifest)
	for _, entry := range entries {
		w.visitURL(entry.DataFile().FilePath())
	}
	return err
}

func (w fileWalk) visitURL(url string) {
	if key, inside := w.table.store.Key(url); inside {
		w.visit(key)
	}
}

func (w fileWalk) isFailure(err error) bool {
	if w.skipMissing && errors.Is(err, store.ErrNotFound) {
		return false
	}
	return err != nil
}
