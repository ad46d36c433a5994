package paimon

import (
	"context"
	"errors"
	"path"
	"strings"

	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// Sweep implements maintain.Steps. A file's ID is its base name, which is all that a manifest records.
func (p *pass) Sweep() maintain.Sweep {
	search := &orphanSearch{table: p.Table, read: nameSet{}}
	return maintain.Sweep{
		Store:      p.store,
		Folder:     p.root,
		UploadMark: fileNameMarker,
		Identify: func(key string) (string, bool) {
			name := path.Base(key)
			// Pins have fileNameMarker in their names too, but no snapshot lists them, so they must be left out.
			return name, strings.Contains(name, fileNameMarker) && !strings.HasPrefix(key, p.root+consumerPrefix)
		},
		Spare: search.spareListed,
		Fence: p.commitFence,
	}
}

// commitFence commits a snapshot that changes no files and raises progress.OrphansBefore.
func (p *pass) commitFence(ctx context.Context, unixMillis int64) error {
	w, err := p.newPassWriter(ctx)
	if err != nil {
		return err
	}
	build := func() (*change, error) {
		if p.head == nil || p.latestSchema == nil {
			return nil, lake.ErrDropped
		}
		c := &change{progress: p.progress}
		c.progress.OrphansBefore = max(unixMillis, c.progress.OrphansBefore)
		return c, nil
	}
	return w.commitMaintenance(ctx, build, func(*candidate, error) {})
}

// orphanSearch reads a table's snapshots and tags, to find the files that they list.
type orphanSearch struct {
	table *Table
	// read holds the manifests and manifest lists whose files are all spared.
	read nameSet
}

// spareListed removes from suspects every file that a snapshot or a tag lists. A missing file of the head is an error.
// Any other snapshot may expire while it is read, so its missing files are skipped.
func (o *orphanSearch) spareListed(ctx context.Context, suspects maintain.Suspects) error {
	t := o.table
	if t.head == nil || t.latestSchema == nil {
		return lake.ErrDropped
	}
	// The fence is kept with the offsets, so a table that has none cannot be swept.
	if shared, err := t.sharesFiles(ctx); shared || err != nil || t.progress.Offsets == nil {
		clear(suspects)
		return err
	}
	if err := o.spareSnapshot(ctx, t.head, suspects); err != nil {
		return err
	}
	// Snapshots come first, since one may be tagged and then expire.
	for _, prefix := range []string{snapshotPrefix, tagPrefix} {
		paths, err := t.list(ctx, prefix)
		if err != nil {
			return err
		}
		for _, at := range paths {
			s, err := t.readSnapshot(ctx, at)
			if err == nil {
				err = o.spareSnapshot(ctx, s, suspects)
			}
			if ignoreNotFound(err) != nil {
				return err
			}
		}
	}
	return nil
}

// spareSnapshot removes a snapshot's files from suspects. It reads on past a missing file, and then returns that error.
func (o *orphanSearch) spareSnapshot(ctx context.Context, s *snapshot, suspects maintain.Suspects) (missing error) {
	for _, list := range s.lists() {
		err := o.spareList(ctx, list, suspects)
		if ignoreNotFound(err) != nil {
			return err
		}
		missing = errors.Join(missing, err)
	}
	return missing
}

// spareList is spareSnapshot for one manifest list.
func (o *orphanSearch) spareList(ctx context.Context, list string, suspects maintain.Suspects) (missing error) {
	delete(suspects, list)
	if o.read[list] {
		return nil
	}
	manifests, err := o.table.readLists(ctx, list)
	if err != nil {
		return err
	}
	for _, m := range manifests {
		delete(suspects, m.Name)
		if o.read[m.Name] {
			continue
		}
		entries, err := o.table.readEntries(ctx, []*manifest{m})
		if ignoreNotFound(err) != nil {
			return err
		}
		for _, e := range entries {
			delete(suspects, e.File.Name)
		}
		o.read[m.Name] = err == nil
		missing = errors.Join(missing, err)
	}
	o.read[list] = missing == nil
	return missing
}
