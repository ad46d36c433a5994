package paimon

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// commitsPerExpiry spreads the cost of listing snapshots, tags and consumers.
const commitsPerExpiry = 10

func (w *writer) expireIfDue(ctx context.Context) error {
	if w.untilExpiry--; w.untilExpiry > 0 {
		return nil
	}
	var done lake.MaintenanceReport
	err := w.table.expire(ctx, &w.settings, false, &done)
	if int64(done.SnapshotsExpired) < w.expireAtATime {
		w.untilExpiry = commitsPerExpiry
	}
	return err
}

// expire removes the snapshots that the settings no longer retain, and the
// files that only they use. It can be cut off and run again at any point.
func (t *Table) expire(ctx context.Context, set *settings, dryRun bool, done *lake.MaintenanceReport) error {
	history, err := t.history(ctx)
	if err != nil || t.head == nil || int64(len(history)) <= set.retainMin {
		return err
	}
	snapshots, err := t.due(ctx, history[0], set, dryRun)
	if err != nil || len(snapshots) < 2 {
		return err
	}
	if shared, err := t.sharesFiles(ctx); shared || err != nil {
		return err
	}
	gone, kept := snapshots[:len(snapshots)-1], snapshots[len(snapshots)-1]
	held, err := t.held(ctx, gone[0].ID, kept)
	if err != nil {
		return err
	}
	var files, manifests, lists []string
	for _, s := range snapshots {
		// What a snapshot removed, only those before it use.
		if s != gone[0] {
			if files, err = t.appendFiles(ctx, files, s.DeltaList, deleteFile, held); err != nil {
				return err
			}
		}
		if s == kept {
			break
		}
		if files, err = t.appendFiles(ctx, files, s.ChangelogList, addFile, held); err != nil {
			return err
		}
		for _, list := range []string{s.BaseList, s.DeltaList, s.ChangelogList} {
			listed, err := t.readLists(ctx, list)
			if unlessMissing(err) != nil {
				return err
			}
			for _, m := range listed {
				manifests = held.appendUnused(manifests, m.Name)
			}
			lists = held.appendUnused(lists, list)
		}
	}
	if done.SnapshotsExpired, done.FilesDeleted = len(gone), len(files)+len(manifests)+len(lists); dryRun {
		return nil
	}
	// Each step leaves what is needed to find the files of the steps before it.
	for _, paths := range [][]string{files, manifests, lists} {
		if err := t.remove(ctx, paths); err != nil {
			return err
		}
	}
	for _, s := range gone {
		if err := t.remove(ctx, []string{numberedPath(snapshotPrefix, s.ID)}); err != nil {
			return err
		}
	}
	return t.put(ctx, earliestHint, strconv.AppendInt(nil, kept.ID, 10))
}

// due returns the snapshots to expire, followed by the first to keep.
func (t *Table) due(ctx context.Context, earliest int64, set *settings, dryRun bool) ([]*snapshot, error) {
	needed, spent, err := t.consumers(ctx)
	if err == nil && !dryRun {
		err = t.remove(ctx, spent) // the commit before has announced the head
	}
	if err != nil {
		return nil, err
	}
	var snapshots []*snapshot
	retainedSince := time.Now().UnixMilli() - set.retainMillis
	for id := earliest; id <= min(t.head.ID-set.retainMin+1, needed, earliest+set.expireAtATime); id++ {
		s, err := t.snapshot(ctx, id)
		if err != nil {
			return nil, err
		}
		// A snapshot's age counts from its successor, since a read may have begun just before that.
		if id > earliest && s.TimeMillis >= retainedSince && id > t.head.ID-set.retainMax+1 {
			break
		}
		snapshots = append(snapshots, s)
	}
	return snapshots, nil
}

// sharesFiles reports whether branches or changelogs outlive snapshots. Expiry is then left to Paimon.
func (t *Table) sharesFiles(ctx context.Context) (bool, error) {
	if slices.ContainsFunc(slices.Collect(maps.Keys(t.latest.Options)), func(name string) bool {
		return strings.HasPrefix(name, "changelog.num-retained.") || name == "changelog.time-retained"
	}) {
		return true, nil
	}
	branches, err := t.list(ctx, "branch/")
	return slices.ContainsFunc(branches, isFile), err
}

// isFile tells a file from the marker that Hadoop leaves for an empty folder.
func isFile(path string) bool { return !strings.HasSuffix(path, "/") }

// inUse is a set of names of data files, manifests and lists.
type inUse map[string]bool

// appendUnused appends the path of a manifest or list, once.
func (u inUse) appendUnused(paths []string, name string) []string {
	if name == "" || u[name] {
		return paths
	}
	u[name] = true
	return append(paths, manifestFolder+name)
}

// held returns what must stay: whatever the head, the first kept snapshot and
// the tags use. That covers a file that moved to another level under its name.
func (t *Table) held(ctx context.Context, earliest int64, kept *snapshot) (inUse, error) {
	paths, err := t.list(ctx, "tag/tag-")
	if err != nil {
		return nil, err
	}
	holders := []*snapshot{kept}
	for _, path := range paths {
		tag, err := t.readSnapshot(ctx, path)
		if unlessMissing(err) != nil {
			return nil, err
		} else if err == nil && tag.ID < kept.ID {
			holders = append(holders, tag)
		}
	}
	slices.SortFunc(holders, func(a, b *snapshot) int { return cmp.Compare(a.ID, b.ID) })
	// Whatever an earlier tag shares with these snapshots, the last one before them has too.
	for len(holders) > 1 && holders[1].ID < earliest {
		holders = holders[1:]
	}
	used := inUse{}
	var files fileSet
	for _, s := range holders {
		if err := files.follow(ctx, t.folder, s); err != nil {
			return nil, err
		}
		used[s.BaseList], used[s.DeltaList] = true, true
		used.add(&files)
	}
	used.add(&t.files)
	return used, nil
}

func (u inUse) add(files *fileSet) {
	for _, m := range files.manifests {
		u[m.Name] = true
	}
	for _, e := range files.all() {
		u[e.File.Name] = true
	}
}

// appendFiles appends the paths of a list's entries of one kind. An earlier run may have deleted the list.
func (t *Table) appendFiles(ctx context.Context, paths []string, list string, kind int32, held inUse) ([]string, error) {
	manifests, err := t.readLists(ctx, list)
	var entries []*entry
	if err == nil {
		entries, err = t.readEntries(ctx, manifests)
	}
	if errors.Is(err, store.ErrNotFound) {
		return paths, nil
	} else if err != nil {
		return nil, err
	}
	more, err := t.latest.pathsOf(slices.DeleteFunc(entries, func(e *entry) bool { return e.Kind != kind || held[e.File.Name] })...)
	return append(paths, more...), err
}
