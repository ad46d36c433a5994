package paimon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
)

// Table implements lake.Table.
type Table struct {
	name lake.Name
	*folder
	shared

	// latest is the newest schema, or nil if the table does not exist.
	latest *schema
	// head is the newest snapshot. It is nil until the table's first commit.
	head *snapshot
	// progress has the head's offsets, unless lost says why it cannot.
	progress progress
	lost     error
	// files are those of some snapshot, and followFiles brings them up to the head's when they are needed.
	files  fileSet
	keys   *keyIndex
	router router
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	state := lake.State{Offsets: t.progress.Offsets, Lost: t.lost}
	if t.latest != nil {
		state.Schema = t.latest.caller
	}
	return state, nil
}

// refresh brings the handle to the newest snapshot and the newest schema.
func (t *Table) refresh(ctx context.Context) error {
	before := t.head
	return commit.ReadHead(ctx, func() error {
		var schemaIDs []int64
		var listing errgroup.Group
		listing.Go(func() (err error) {
			schemaIDs, err = t.numbered(ctx, schemaPrefix)
			return err
		})
		err := t.refreshHead(ctx)
		if err = cmp.Or(listing.Wait(), err); err != nil {
			return err
		}
		// The schema must not be older than the snapshot, as it would be if both were written between the two reads.
		if t.head != nil && !slices.Contains(schemaIDs, t.head.SchemaID) {
			schemaIDs, err = t.numbered(ctx, schemaPrefix)
		}
		if err != nil {
			return err
		}
		return t.refreshSchema(ctx, schemaIDs, t.head != nil && t.head == before)
	})
}

// refreshSchema reads the last of the schemas. A table that was dropped and made again has other schemas under the
// old ids, so an id alone is believed only if the table still has the same head.
func (t *Table) refreshSchema(ctx context.Context, ids []int64, sameHead bool) error {
	if len(ids) == 0 {
		t.latest = nil
		t.schemas.Clear()
		return t.closeIndex()
	}
	id := ids[len(ids)-1]
	known := t.latest != nil && t.latest.ID == id
	if known && sameHead {
		return nil
	}
	latest, err := t.readSchema(ctx, id)
	if err != nil {
		return err
	}
	if !known || t.latest.TimeMillis != latest.TimeMillis {
		t.schemas.Clear()
		t.latest = latest
	}
	return nil
}

func (t *Table) refreshHead(ctx context.Context) error {
	if t.head != nil {
		if newest, err := t.isNewest(ctx, t.head); newest || err != nil {
			return err
		}
	}
	return commit.ReadHead(ctx, func() error { return t.readHead(ctx) })
}

// readHead goes by a listing. The hints are only for other engines.
func (t *Table) readHead(ctx context.Context) error {
	history, err := t.history(ctx)
	if err != nil {
		return err
	}
	var head *snapshot
	if len(history) > 0 {
		head, err = t.snapshot(ctx, history[len(history)-1])
	}
	if err != nil {
		return err
	}
	progress, lost, err := t.readProgress(ctx, history, head)
	if err != nil {
		return err
	}
	if lost != nil {
		// A copy of the offsets looks like a rollback if its commit came after the listing.
		again, err := t.history(ctx)
		if err != nil || !slices.Equal(again, history) {
			return cmp.Or(err, commit.ErrHeadMoved)
		}
	}
	t.head = head
	t.progress = progress
	t.lost = lost
	return nil
}

// followFiles brings t.files to the head.
func (t *Table) followFiles(ctx context.Context) error { return t.files.follow(ctx, t.folder, t.head) }

// Accepts implements lake.Table.
func (t *Table) Accepts(_ context.Context, layout lake.Layout) error {
	err := CheckLayout(layout)
	if err == nil && t.latest != nil {
		err = t.latest.checkLayout(layout)
	}
	return t.wrap(err)
}

// Close implements lake.Table.
func (t *Table) Close() {
	_ = t.closeIndex() // the index is derived from the table, so nothing is lost
}

func (t *Table) wrap(err error) error { return lake.WrapError(t.name, err) }

// explain is wrap for work on the head. It turns a missing file into lake.ErrConflict if there is a newer
// snapshot, since the head may have expired, or pending files may have been removed as orphans.
func (t *Table) explain(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return t.wrap(err)
	}
	newest, loadErr := t.isNewest(ctx, t.head)
	switch {
	case loadErr != nil:
		return t.wrap(loadErr)
	case !newest:
		return t.wrap(fmt.Errorf("%w while it was being read", lake.ErrConflict))
	}
	return t.wrap(err)
}
