package paimon

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"
)

// commitUser names lakefeed in snapshots. Their identifier is their id, which always grows.
const commitUser = "lakefeed"

// change is what one snapshot does.
type change struct {
	kind    string
	removed []*entry
	additions
	progress progress
	// mayBeListed is set unless the snapshot was certainly not published.
	mayBeListed bool
}

func (t *Table) nextID() int64 {
	if t.head == nil {
		return 1
	}
	return t.head.ID + 1
}

// publish makes a change the table's next snapshot. The table's files must be its head's.
func (w *writer) publish(ctx context.Context, c *change) (err error) {
	t := w.table
	next := &snapshot{
		Version: 3, ID: t.nextID(), SchemaID: t.latest.ID, User: commitUser, Identifier: t.nextID(), Kind: c.kind, TimeMillis: time.Now().UnixMilli(),
	}
	if head := t.head; head != nil {
		next.IndexManifest, next.Watermark, next.NextRowID = head.IndexManifest, head.Watermark, head.NextRowID
		// Time travel searches a history that must not run backwards, as it would after another host's clock.
		if next.TimeMillis = max(next.TimeMillis, head.TimeMillis); head.SchemaID == next.SchemaID {
			next.Statistics = head.Statistics
		}
		next.TotalRows = head.TotalRows
	}
	c.progress.Snapshot = next.ID
	if next.Properties, err = c.progress.properties(); err != nil {
		return err
	}
	c.count(next)

	stage := &staging{schema: t.latest}
	base, entries := t.files.manifests, slices.Concat(deletions(c.removed), c.data)
	if len(base) >= int(w.mergeManifestsAt)+t.files.count()/entriesPerManifest {
		base = stage.manifests(t.files.all())
	}
	delta := stage.manifests(entries)
	next.BaseList, next.BaseListSize = stage.list(base)
	next.DeltaList, next.DeltaListSize = stage.list(delta)
	if len(c.changelog) > 0 {
		next.ChangelogList, next.ChangelogListSize = stage.list(stage.manifests(c.changelog))
	}
	if stage.err != nil {
		return stage.err
	}
	if err = inParallel(len(stage.paths), func(i int) error { return t.put(ctx, stage.paths[i], stage.contents[i]) }); err == nil {
		err = t.publish(ctx, t.head, next)
		c.mayBeListed = !errors.Is(err, errTaken)
	}
	if err != nil {
		if !c.mayBeListed {
			t.removeUnlisted(stage.paths)
		}
		return err
	}
	t.head, t.progress, t.lost = next, c.progress, nil
	t.files.advance(next.DeltaList, slices.Concat(base, delta), entries)
	return nil
}

// count fills in a snapshot's counts. Paimon's own are of stored records, deletes included.
func (c *change) count(s *snapshot) {
	var added, deletes, removed int64
	for _, e := range c.data {
		added, deletes = added+e.File.Rows, deletes+*e.File.DeleteRows
	}
	for _, e := range c.removed {
		removed += e.File.Rows
	}
	for _, e := range c.changelog {
		s.ChangelogRows += e.File.Rows
	}
	s.DeltaRows, s.TotalRows = added-removed, s.TotalRows+added-removed
	if c.kind == compactCommit {
		deletes = 0
	}
	s.Properties[summaryProperty] = fmt.Sprint(added-deletes, removed+deletes, len(c.data))
}
