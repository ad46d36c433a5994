package paimon

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"lakefeed/lake"
)

// removeOrphans deletes lakefeed's own old files that no snapshot or tag lists. It first
// records their age in a snapshot, which stops a stalled writer from committing them.
func (w *writer) removeOrphans(ctx context.Context, policy lake.Policy, done *lake.MaintenanceReport) error {
	t := w.table
	if shared, err := t.sharesFiles(ctx); shared || err != nil || t.progress.Offsets == nil {
		return err
	}
	cutoff := time.Now().Add(-policy.OrphanAge)
	search := orphanSearch{Table: t, paths: map[string]string{}, read: map[string]bool{}}
	for object, err := range t.store.List(ctx, t.root) {
		if err != nil {
			return err
		}
		// Our consumers carry the mark too, and are not listed anywhere.
		at := strings.TrimPrefix(object.Key, t.root)
		if name := path.Base(at); strings.Contains(name, ownMark) && !strings.HasPrefix(at, consumerPrefix) && object.Modified.Before(cutoff) {
			search.paths[name] = at
		}
	}
	// Most of the reading is done first, so that the table's writer does not take the number each time.
	if err := search.spareListed(ctx); err != nil {
		return err
	}
	if len(search.paths) == 0 || policy.DryRun {
		done.OrphansDeleted = len(search.paths)
		return nil
	}
	bar := policy.OrphanBar(cutoff).UnixMilli()
	err := t.retry(ctx, func() bool { return false }, func() error {
		if t.lost != nil || t.head == nil || t.latest == nil {
			return lake.ErrConflict
		}
		if err := t.followFiles(ctx); err != nil {
			return err
		}
		c := &change{kind: compactCommit, progress: t.progress}
		c.progress.OrphansBefore = max(bar, c.progress.OrphansBefore)
		return w.publish(ctx, c)
	})
	if err = errors.Join(err, t.announce(ctx)); err == nil {
		err = search.spareListed(ctx)
	}
	if err != nil {
		return err
	}
	done.OrphansDeleted = len(search.paths)
	return t.remove(ctx, slices.Collect(maps.Values(search.paths)))
}

// orphanSearch holds the paths of suspects by their names, and the manifests and lists that it has read.
type orphanSearch struct {
	*Table
	paths map[string]string
	read  map[string]bool
}

// spareListed needs all of the head. Any other snapshot may expire while it is read.
func (o *orphanSearch) spareListed(ctx context.Context) error {
	if len(o.paths) == 0 {
		return nil
	}
	if err := o.spare(ctx, o.head); err != nil {
		return err
	}
	// Snapshots come first, since one may be tagged and then expire.
	for _, prefix := range []string{snapshotPrefix, "tag/tag-"} {
		paths, err := o.list(ctx, prefix)
		if err != nil {
			return err
		}
		for _, at := range paths {
			s, err := o.readSnapshot(ctx, at)
			if err == nil {
				err = o.spare(ctx, s)
			}
			if unlessMissing(err) != nil {
				return err
			}
		}
	}
	return nil
}

// spare reads on past a missing file, and then reports it.
func (o *orphanSearch) spare(ctx context.Context, s *snapshot) (missing error) {
	for _, list := range []string{s.BaseList, s.DeltaList, s.ChangelogList} {
		if delete(o.paths, list); o.read[list] {
			continue
		}
		manifests, failure := o.readLists(ctx, list)
		for _, m := range manifests {
			if delete(o.paths, m.Name); o.read[m.Name] {
				continue
			}
			entries, err := o.readEntries(ctx, []*manifest{m})
			if unlessMissing(err) != nil {
				return err
			}
			for _, e := range entries {
				delete(o.paths, e.File.Name)
			}
			o.read[m.Name], failure = err == nil, errors.Join(failure, err)
		}
		if unlessMissing(failure) != nil {
			return failure
		}
		o.read[list], missing = failure == nil, errors.Join(missing, failure)
	}
	return missing
}

// checkNotOrphaned refuses files written since began, if they may have been removed as orphans.
func (p *progress) checkNotOrphaned(began time.Time) error {
	if !began.IsZero() && began.UnixMilli() <= p.OrphansBefore {
		return fmt.Errorf("%w: files that have waited since %s may have been removed as orphans", lake.ErrConflict, began.UTC().Format(time.RFC3339))
	}
	return nil
}
