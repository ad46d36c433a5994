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

	// latestSchema is the newest schema, or nil if the table does not exist.
	latestSchema *schema
	// head is the newest snapshot. It is nil until the table's first commit.
	head *snapshot
	// progress has the head's offsets. If those are not known, lost says why.
	progress progress
	lost     error
	// files may be those of an older snapshot than the head. refreshFiles updates them when they are needed.
	files fileSet
	// keys is nil until a writer needs it.
	keys   *keyIndex
	router router
}

// Load implements lake.Table.
func (t *Table) Load(ctx context.Context) (lake.State, error) {
	if err := t.refresh(ctx); err != nil {
		return lake.State{}, t.wrap(err)
	}
	state := lake.State{Offsets: t.progress.Offsets, Lost: t.lost}
	if t.latestSchema != nil {
		state.Schema = t.latestSchema.caller
	}
	return state, nil
}

// refresh updates t.head, t.progress and t.latestSchema from the store. It does not update t.files.
func (t *Table) refresh(ctx context.Context) error {
	before := t.head
	return commit.ReadHead(ctx, func() error {
		var schemaIDs []int64
		var listing errgroup.Group
		listing.Go(func() (err error) {
			schemaIDs, err = t.listIDs(ctx, schemaPrefix)
			return err
		})
		err := t.refreshHead(ctx)
		if err = cmp.Or(listing.Wait(), err); err != nil {
			return err
		}
		// The schema must not be older than the snapshot, as it would be if both were written between the two reads.
		if t.head != nil && !slices.Contains(schemaIDs, t.head.SchemaID) {
			schemaIDs, err = t.listIDs(ctx, schemaPrefix)
		}
		if err != nil {
			return err
		}
		return t.refreshSchema(ctx, schemaIDs, t.head != nil && t.head == before)
	})
}

// refreshSchema sets t.latestSchema to the schema with the last of these IDs. A table that was dropped and made again
// has other schemas under the old IDs, so a known ID is read again unless the head is the same.
func (t *Table) refreshSchema(ctx context.Context, ids []int64, sameHead bool) error {
	if len(ids) == 0 {
		t.latestSchema = nil
		t.schemas.Clear()
		return t.closeIndex()
	}
	id := ids[len(ids)-1]
	known := t.latestSchema != nil && t.latestSchema.ID == id
	if known && sameHead {
		return nil
	}
	latest, err := t.readSchema(ctx, id)
	if err != nil {
		return err
	}
	if !known || t.latestSchema.TimeMillis != latest.TimeMillis {
		t.schemas.Clear()
		t.latestSchema = latest
	}
	return nil
}

// refreshHead is refresh without the schema. It needs no listing if the head is still the newest snapshot.
func (t *Table) refreshHead(ctx context.Context) error {
	if t.head != nil {
		if newest, err := t.isNewest(ctx, t.head); newest || err != nil {
			return err
		}
	}
	return commit.ReadHead(ctx, func() error { return t.readHead(ctx) })
}

// readHead is one attempt of refreshHead. It finds the head by listing, because the LATEST hint may be out of date.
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

// refreshFiles brings t.files to t.head. It does not look for a newer head.
func (t *Table) refreshFiles(ctx context.Context) error { return t.files.moveTo(ctx, t.folder, t.head) }

// Accepts implements lake.Table.
func (t *Table) Accepts(_ context.Context, layout lake.Layout) error {
	err := CheckLayout(layout)
	if err == nil && t.latestSchema != nil {
		err = t.latestSchema.checkLayout(layout)
	}
	return t.wrap(err)
}

// Close implements lake.Table.
func (t *Table) Close() {
	_ = t.closeIndex() // the index is derived from the table, so nothing is lost
}

func (t *Table) wrap(err error) error { return lake.WrapError(t.name, err) }

// explain is wrap for errors from work on the head. It turns a missing file into lake.ErrConflict if there is a newer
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
