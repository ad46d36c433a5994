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

// commitUser names lakefeed in snapshots. Paimon wants a user's identifiers to grow, so ours are the snapshots' ids.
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
	// mayBeListed is set by publishCandidate, unless the snapshot certainly did not land.
	mayBeListed bool
}

// newCandidate encodes a change. The table's files must be its head's.
func (w *writer) newCandidate(c *change) (*candidate, error) {
	t := w.table
	next, err := t.nextSnapshot(c)
	if err != nil {
		return nil, err
	}
	staged := &manifestStage{schema: t.latest}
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

// nextSnapshot returns the snapshot of a change, without its manifest lists.
func (t *Table) nextSnapshot(c *change) (next *snapshot, err error) {
	next = &snapshot{
		Version:    3,
		ID:         1,
		SchemaID:   t.latest.ID,
		User:       commitUser,
		Kind:       c.kind,
		TimeMillis: time.Now().UnixMilli(),
	}
	if t.head != nil {
		next.follow(t.head)
	}
	next.Identifier = next.ID
	c.progress.Snapshot = next.ID
	next.Properties, err = c.progress.properties()
	if err != nil {
		return nil, err
	}
	next.count(c)
	return next, nil
}

// follow carries over what a snapshot inherits from the one before it.
func (s *snapshot) follow(previous *snapshot) {
	s.ID = previous.ID + 1
	s.IndexManifest = previous.IndexManifest
	s.Watermark = previous.Watermark
	s.NextRowID = previous.NextRowID
	s.TotalRows = previous.TotalRows
	// Time travel searches a history that must not run backwards, as it would after a host whose clock is ahead.
	s.TimeMillis = max(s.TimeMillis, previous.TimeMillis)
	if s.SchemaID == previous.SchemaID {
		s.Statistics = previous.Statistics
	}
}

// count fills in a snapshot's counts. Paimon's own are of stored records, deletes included.
func (s *snapshot) count(c *change) {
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

// publishCandidate is the commit loop's Publish step. On success the handle is at the new snapshot.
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

// publishSnapshot makes next the snapshot after base, which may be nil. After any error
// but commit.ErrTaken it may still be, or become, part of the table.
func (f *folder) publishSnapshot(ctx context.Context, base, next *snapshot) (err error) {
	next.text, err = json.Marshal(next)
	if err != nil {
		return err
	}
	path := numberedPath(snapshotPrefix, next.ID)
	if err := f.create(ctx, path, next.text); err != nil {
		return err
	}
	// The number may have been free only because it had expired, or after a rollback. Then base is gone too.
	if base != nil {
		if stored, err := f.isStored(ctx, base); stored || err != nil {
			return err
		}
	}
	ids, err := f.numbered(ctx, snapshotPrefix)
	switch {
	case err != nil || slices.Equal(ids, []int64{next.ID}):
		return err
	case base == nil && len(ids) > 1 && ids[0] == next.ID && ids[1] == next.ID+1:
		return commit.ErrUnconfirmed // it may be the first of a history that others have added to
	case base != nil && slices.Contains(ids, base.ID) && slices.Contains(ids, next.ID+1):
		return commit.ErrUnconfirmed // others have built on it, so deleting it would cut their history
	}
	// The snapshot is a stray, which must not pass for a part of the history.
	return cmp.Or(f.remove(ctx, []string{path}), commit.ErrUnconfirmed)
}

// commitMaintenance commits a snapshot that changes no rows, as Paimon's compactions do. build returns the
// snapshot's change on each attempt's head, or commit.ErrNoChange. published hears the outcome of each candidate.
func (w *writer) commitMaintenance(
	ctx context.Context, build func() (*change, error), published func(c *candidate, err error),
) error {
	t := w.table
	_, err := commit.Run(ctx, checkpoint.Move{}, commit.Steps[*candidate]{
		Load: t.loadHead,
		Build: func(ctx context.Context, _ checkpoint.Offsets) (*candidate, error) {
			if err := t.followFiles(ctx); err != nil {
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
	// The head has moved even if this commit failed. A failure of the hints comes first,
	// because a pass goes on to expire snapshots after a conflict, which it may only do once they are written.
	return cmp.Or(t.writeHints(ctx), err)
}
