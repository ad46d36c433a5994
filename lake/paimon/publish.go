package paimon

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake/commit"
)

// commitUser names lakefeed in snapshots. Paimon needs a user's commit identifiers to grow, so lakefeed uses the
// snapshot IDs.
const commitUser = "lakefeed"

// change is what one snapshot does.
type change struct {
	kind    string
	removed []*entry
	additions
	// progress is what the snapshot records.
	progress progress
}

// candidate is a change, encoded as the snapshot after the head.
type candidate struct {
	*change
	snapshot *snapshot
	// staged holds the new manifests and manifest lists.
	staged *manifestStage
	// manifests are all that the snapshot has, and entries are the changes that it makes.
	manifests []*manifest
	entries   []*entry
	// pin, if not empty, is the path of a pin to store before the snapshot.
	pin string
	// mayBeListed says that the snapshot has landed or may have, so the files that it lists must not be deleted.
	// publishCandidate sets it.
	mayBeListed bool
}

// newCandidate encodes a change. The caller must have run refreshFiles.
func (w *writer) newCandidate(c *change) (*candidate, error) {
	t := w.table
	next, err := t.nextSnapshot(c)
	if err != nil {
		return nil, err
	}
	staged := &manifestStage{schema: t.latestSchema}
	base := t.files.manifests
	if len(base) >= int(w.mergeManifestsAt)+t.files.count()/entriesPerManifest {
		base = staged.manifests(t.files.all())
	}
	entries := slices.Concat(deletions(c.removed), c.data)
	delta := staged.manifests(entries)
	next.BaseList, next.BaseListSize = staged.list(base)
	next.DeltaList, next.DeltaListSize = staged.list(delta)
	if len(c.changelog) > 0 {
		next.ChangelogList, next.ChangelogListSize = staged.list(staged.manifests(c.changelog))
	}
	manifests := slices.Concat(base, delta)
	return &candidate{change: c, snapshot: next, staged: staged, manifests: manifests, entries: entries}, staged.err
}

// nextSnapshot returns the snapshot of a change, without its manifest lists. It also sets c.progress.Snapshot.
func (t *Table) nextSnapshot(c *change) (next *snapshot, err error) {
	next = &snapshot{
		Version:    3,
		ID:         1,
		SchemaID:   t.latestSchema.ID,
		User:       commitUser,
		Kind:       c.kind,
		TimeMillis: time.Now().UnixMilli(),
	}
	if t.head != nil {
		next.inheritFrom(t.head)
	}
	next.Identifier = next.ID
	c.progress.Snapshot = next.ID
	next.Properties, err = c.progress.properties()
	if err != nil {
		return nil, err
	}
	next.setCounts(c)
	return next, nil
}

// inheritFrom gives s the next ID, and what else a snapshot takes from the one before it.
func (s *snapshot) inheritFrom(previous *snapshot) {
	s.ID = previous.ID + 1
	s.IndexManifest = previous.IndexManifest
	s.Watermark = previous.Watermark
	s.NextRowID = previous.NextRowID
	s.TotalRows = previous.TotalRows
	// Time travel needs times that never decrease, and the previous writer's clock may have been ahead.
	s.TimeMillis = max(s.TimeMillis, previous.TimeMillis)
	if s.SchemaID == previous.SchemaID {
		s.Statistics = previous.Statistics
	}
}

// setCounts fills in a snapshot's record counts, which include delete records, and its summaryProperty.
func (s *snapshot) setCounts(c *change) {
	var added, deletes, removed int64
	for _, e := range c.data {
		added += e.File.Rows
		deletes += *e.File.DeleteRows
	}
	for _, e := range c.removed {
		removed += e.File.Rows
	}
	for _, e := range c.changelog {
		s.ChangelogRows += e.File.Rows
	}
	s.DeltaRows = added - removed
	s.TotalRows += s.DeltaRows
	// The deletes that a compaction carries over remove no row.
	if c.kind == compactCommit {
		deletes = 0
	}
	s.Properties[summaryProperty] = fmt.Sprint(added-deletes, removed+deletes, len(c.data))
}

// publishCandidate is the commit loop's Publish step. On success, t's head, progress and files are the new snapshot's.
func (t *Table) publishCandidate(ctx context.Context, c *candidate) error {
	err := t.upload(ctx, c)
	if err == nil {
		err = t.publishSnapshot(ctx, t.head, c.snapshot)
		c.mayBeListed = !errors.Is(err, commit.ErrTaken)
	}
	if err != nil {
		if !c.mayBeListed {
			t.removeUnlisted(c.staged.paths)
		}
		return err
	}
	t.head = c.snapshot
	t.progress = c.progress
	t.lost = nil
	t.files.advance(c.snapshot.DeltaList, c.manifests, c.entries)
	return nil
}

// upload stores all that must be there before a candidate's snapshot.
func (t *Table) upload(ctx context.Context, c *candidate) error {
	var pinning errgroup.Group
	if c.pin != "" {
		pinning.Go(func() error { return t.writePin(ctx, c.pin, c.snapshot.ID) })
	}
	err := inParallel(len(c.staged.paths), func(i int) error {
		return t.put(ctx, c.staged.paths[i], c.staged.contents[i])
	})
	return cmp.Or(err, pinning.Wait())
}

// create stores a snapshot or a schema, or returns commit.ErrTaken if another writer has taken its number.
func (f *folder) create(ctx context.Context, path string, content []byte) error {
	err := f.store.PutIfAbsent(ctx, f.root+path, content)
	if errors.Is(err, store.ErrExists) {
		return commit.ErrTaken
	}
	return err
}

// publishSnapshot makes next the snapshot after base, which may be nil. After any error but commit.ErrTaken, next may
// still be, or become, part of the table.
func (f *folder) publishSnapshot(ctx context.Context, base, next *snapshot) (err error) {
	next.text, err = json.Marshal(next)
	if err != nil {
		return err
	}
	path := numberedPath(snapshotPrefix, next.ID)
	if err := f.create(ctx, path, next.text); err != nil {
		return err
	}
	// The ID may have been free only because its snapshot had expired or was rolled back. Then base is gone too.
	if base != nil {
		if stored, err := f.isStored(ctx, base); stored || err != nil {
			return err
		}
	}
	ids, err := f.listIDs(ctx, snapshotPrefix)
	switch {
	case err != nil || slices.Equal(ids, []int64{next.ID}):
		return err
	case base == nil && len(ids) > 1 && ids[0] == next.ID && ids[1] == next.ID+1:
		return commit.ErrUnconfirmed // next may be the first of a history that others have added to
	case base != nil && slices.Contains(ids, base.ID) && slices.Contains(ids, next.ID+1):
		return commit.ErrUnconfirmed // others have built on next, so deleting it would cut their history
	}
	// next is a stray (see folder.history), which must not be taken for a part of the history.
	return cmp.Or(f.remove(ctx, []string{path}), commit.ErrUnconfirmed)
}

// commitMaintenance commits a snapshot that changes no rows, as Paimon's compactions do. build returns the snapshot's
// change on each attempt's head, or commit.ErrNoChange. published is called with the outcome of each candidate.
func (w *writer) commitMaintenance(
	ctx context.Context, build func() (*change, error), published func(c *candidate, err error),
) error {
	t := w.table
	_, err := commit.Run(ctx, checkpoint.Move{}, commit.Steps[*candidate]{
		Load: t.loadHead,
		Build: func(ctx context.Context, _ checkpoint.Offsets) (*candidate, error) {
			if err := t.refreshFiles(ctx); err != nil {
				return nil, err
			}
			c, err := build()
			if err != nil {
				return nil, err
			}
			c.kind = compactCommit
			return w.newCandidate(c)
		},
		Publish: func(ctx context.Context, c *candidate) error {
			err := t.publishCandidate(ctx, c)
			published(c, err)
			return err
		},
	})
	// The head may have moved even if this commit failed. An error from writeHints takes precedence, because after a
	// conflict a pass goes on to expire snapshots, which is safe only once the hints are written.
	return cmp.Or(t.writeHints(ctx), err)
}
