package paimon

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

const tagPrefix = "tag/tag-"

// expiry is a plan to delete the oldest snapshots.
type expiry struct {
	// expired is oldest first, and firstKept is the snapshot after the last of them.
	expired   []*snapshot
	firstKept *snapshot
	// These hold the paths of what only the expired snapshots use.
	dataFiles, manifests, lists []string
}

// expire deletes up to limit snapshots that are no longer retained, and the files that only they use. It can be
// interrupted and run again at any point. The caller must have run writeHints and refreshFiles for the head.
func (w *writer) expire(ctx context.Context, policy lake.Policy, limit int64) (lake.MaintenanceReport, error) {
	t := w.table
	plan, err := t.chooseExpired(ctx, w.retention(policy), limit, policy.DryRun)
	if err != nil || len(plan.expired) == 0 {
		return lake.MaintenanceReport{}, err
	}
	if shared, err := t.sharesFiles(ctx); shared || err != nil {
		return lake.MaintenanceReport{}, err
	}
	if err := t.findUnusedFiles(ctx, &plan); err != nil {
		return lake.MaintenanceReport{}, err
	}
	report := lake.MaintenanceReport{
		SnapshotsExpired: len(plan.expired),
		FilesDeleted:     len(plan.dataFiles) + len(plan.manifests) + len(plan.lists),
	}
	if policy.DryRun {
		return report, nil
	}
	return report, t.deleteExpired(ctx, plan)
}

// retention lets the table's own options overrule the policy.
func (w *writer) retention(policy lake.Policy) maintain.Retention {
	age := cmp.Or(policy.Retention, maintain.DefaultRetention)
	if _, set := w.schema.Options[timeRetainedOption]; set {
		age = maintain.Millis(w.retainMillis)
	}
	return maintain.Retention{Age: age, MinSnapshots: w.retainMin, MaxSnapshots: w.retainMax}
}

// chooseExpired returns a plan that has its snapshots, but no paths yet. Unless dryRun is set, it also deletes the pins
// that are no longer needed.
func (t *Table) chooseExpired(
	ctx context.Context, retention maintain.Retention, limit int64, dryRun bool,
) (expiry, error) {
	history, err := t.history(ctx)
	if err != nil || t.head == nil || int64(len(history)) <= retention.MinSnapshots {
		return expiry{}, err
	}
	found, err := t.readConsumers(ctx)
	if err == nil && !dryRun {
		err = t.remove(ctx, found.spentPins)
	}
	if err != nil {
		return expiry{}, err
	}
	// Snapshots from this ID on stay whatever their age.
	mustKeep := min(t.head.ID-retention.MinSnapshots+1, found.oldestNeeded, history[0]+limit)
	ids := slices.DeleteFunc(history, func(id int64) bool { return id > mustKeep })

	var plan expiry
	now := time.Now()
	for len(ids) > 0 {
		// The first two snapshots often show that nothing is due, so the reads start small and double.
		count := min(len(ids), len(plan.expired)+2)
		snapshots, err := t.readSnapshots(ctx, ids[:count])
		if err != nil {
			return expiry{}, err
		}
		ids = ids[count:]
		for _, successor := range snapshots {
			if s := plan.firstKept; s != nil {
				if retention.Keeps(t.head.ID-s.ID, time.UnixMilli(successor.TimeMillis), now) {
					return plan, nil
				}
				plan.expired = append(plan.expired, s)
			}
			plan.firstKept = successor
		}
	}
	return plan, nil
}

// sharesFiles reports whether the table has branches or changelog retention, which may need files that no snapshot
// lists. Deleting files is then left to Paimon.
func (t *Table) sharesFiles(ctx context.Context) (bool, error) {
	for name := range t.latestSchema.Options {
		if strings.HasPrefix(name, "changelog.num-retained.") || name == "changelog.time-retained" {
			return true, nil
		}
	}
	branches, err := t.list(ctx, "branch/")
	return slices.ContainsFunc(branches, isFile), err
}

// isFile tells a file from the marker that Hadoop leaves for an empty folder.
func isFile(path string) bool { return !strings.HasSuffix(path, "/") }

// findUnusedFiles fills in a plan's paths.
func (t *Table) findUnusedFiles(ctx context.Context, plan *expiry) error {
	kept, err := t.namesToKeep(ctx, *plan)
	if err != nil {
		return err
	}
	successors := append(slices.Clone(plan.expired[1:]), plan.firstKept)
	dataFiles := make([][]string, len(plan.expired))
	manifests := make([][]*manifest, len(plan.expired))
	err = inParallel(len(plan.expired), func(i int) (err error) {
		dataFiles[i], err = t.lastUsedBy(ctx, plan.expired[i], successors[i], kept)
		if err == nil {
			manifests[i], err = t.manifestsOf(ctx, plan.expired[i])
		}
		return err
	})
	if err != nil {
		return err
	}

	plan.dataFiles = slices.Concat(dataFiles...)
	// Snapshots share manifests, so each name is marked once it is in the plan.
	appendOnce := func(paths []string, name string) []string {
		if kept[name] {
			return paths
		}
		kept[name] = true
		return append(paths, manifestFolder+name)
	}
	for i, s := range plan.expired {
		for _, m := range manifests[i] {
			plan.manifests = appendOnce(plan.manifests, m.Name)
		}
		for _, list := range s.lists() {
			plan.lists = appendOnce(plan.lists, list)
		}
	}
	return nil
}

// lastUsedBy returns the paths of the files that no snapshot after s uses: the changelog files of s, and the data files
// that its successor removed. It leaves out the names in kept.
func (t *Table) lastUsedBy(ctx context.Context, s, successor *snapshot, kept nameSet) ([]string, error) {
	removed, err := t.pathsInList(ctx, successor.DeltaList, deleteFile, kept)
	if err != nil {
		return nil, err
	}
	changelog, err := t.pathsInList(ctx, s.ChangelogList, addFile, kept)
	return append(removed, changelog...), err
}

// pathsInList returns the paths of a manifest list's entries of one kind, except for the names in kept.
func (t *Table) pathsInList(ctx context.Context, list string, kind int32, kept nameSet) ([]string, error) {
	manifests, err := t.readLists(ctx, list)
	var entries []*entry
	if err == nil {
		entries, err = t.readEntries(ctx, manifests)
	}
	if err != nil {
		// An interrupted expiry may have deleted the list or its manifests. It has then deleted their files already.
		return nil, ignoreNotFound(err)
	}
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return e.Kind != kind || kept[e.File.Name] })
	return t.latestSchema.pathsOf(entries...)
}

// manifestsOf returns the manifests in a snapshot's lists. It skips a list that has been deleted.
func (t *Table) manifestsOf(ctx context.Context, s *snapshot) (all []*manifest, err error) {
	for _, list := range s.lists() {
		manifests, err := t.readLists(ctx, list)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		all = append(all, manifests...)
	}
	return all, nil
}

// nameSet holds names of data files, manifests and manifest lists.
type nameSet map[string]bool

func (names nameSet) add(files *fileSet) {
	for _, m := range files.manifests {
		names[m.Name] = true
	}
	for _, e := range files.all() {
		names[e.File.Name] = true
	}
}

// namesToKeep returns whatever the head, the first kept snapshot and the older tags use. It goes by names,
// because a file that moves to another level is removed and added again under the same one.
func (t *Table) namesToKeep(ctx context.Context, plan expiry) (nameSet, error) {
	tags, err := t.tagsBefore(ctx, plan.firstKept.ID)
	if err != nil {
		return nil, err
	}
	// Whatever an earlier tag shares with the expired snapshots, the last tag before them has too.
	for len(tags) > 1 && tags[1].ID < plan.expired[0].ID {
		tags = tags[1:]
	}
	kept := nameSet{}
	var files fileSet
	for _, s := range append(tags, plan.firstKept) {
		if err := files.moveTo(ctx, t.folder, s); err != nil {
			return nil, err
		}
		kept[s.BaseList] = true
		kept[s.DeltaList] = true
		kept.add(&files)
	}
	kept.add(&t.files)
	return kept, nil
}

// tagsBefore returns the tagged snapshots below an id, oldest first.
func (t *Table) tagsBefore(ctx context.Context, id int64) (tags []*snapshot, err error) {
	paths, err := t.list(ctx, tagPrefix)
	if err != nil {
		return nil, err
	}
	for _, path := range paths {
		tag, err := t.readSnapshot(ctx, path)
		if ignoreNotFound(err) != nil {
			return nil, err
		}
		if err == nil && tag.ID < id {
			tags = append(tags, tag)
		}
	}
	slices.SortFunc(tags, func(a, b *snapshot) int { return cmp.Compare(a.ID, b.ID) })
	return tags, nil
}

// deleteExpired deletes each file before the file that names it, so that whatever a crash leaves can still be found.
func (t *Table) deleteExpired(ctx context.Context, plan expiry) error {
	for _, paths := range [][]string{plan.dataFiles, plan.manifests, plan.lists} {
		if err := t.remove(ctx, paths); err != nil {
			return err
		}
	}
	// Snapshots go one at a time, oldest first, because the history must have no gap.
	for _, s := range plan.expired {
		if err := t.remove(ctx, []string{numberedPath(snapshotPrefix, s.ID)}); err != nil {
			return err
		}
	}
	return t.put(ctx, earliestHint, strconv.AppendInt(nil, plan.firstKept.ID, 10))
}
