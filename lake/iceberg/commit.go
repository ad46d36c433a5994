package iceberg

import (
	"cmp"
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/apache/iceberg-go/table"
	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/lake/commit"
	"lakefeed/lake/datafile"
	"lakefeed/lake/maintain"
)

// Commit implements lake.Writer. It does not use iceberg-go's retry, which
// replays a commit without checking the offsets again.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.commit(ctx, move, datafile.NewUploads()); err != nil {
		return w.table.wrap(w.table.asConflict(ctx, err))
	}
	w.base = w.offered
	w.pending = newPending()
	w.mayBeListed = false
	return nil
}

// commit builds its first attempt while dataUploads is still storing the pending files.
func (w *writer) commit(ctx context.Context, move checkpoint.Move, dataUploads *errgroup.Group) (err error) {
	defer func() { err = cmp.Or(dataUploads.Wait(), err) }()
	if w.schema == nil {
		return lake.ErrNoSchema
	}
	if err := w.finishOpenFiles(dataUploads); err != nil {
		return err
	}
	c := &snapshotCommit{writer: w, move: move, dataUploads: dataUploads, snapshotID: newSnapshotID()}
	return runCommit(ctx, w.table, move, commit.Steps[*candidate]{Load: c.load, Build: c.build, Publish: c.publish})
}

// runCommit runs the commit loop while no other handle of this process commits to the table.
func runCommit[C any](ctx context.Context, t *Table, move checkpoint.Move, steps commit.Steps[C]) error {
	select {
	case t.committing <- struct{}{}:
		defer func() { <-t.committing }()
	case <-ctx.Done():
		return ctx.Err()
	}
	recovered, err := commit.Run(ctx, move, steps)
	if err != nil || !recovered {
		return err
	}
	return t.catalog.repair(ctx, t.head)
}

// newSnapshotID returns a random number above zero, made from a UUID as Iceberg's Java library does.
func newSnapshotID() int64 {
	id := uuid.New()
	random := binary.BigEndian.Uint64(id[:8]) ^ binary.BigEndian.Uint64(id[8:])
	return max(1, int64(random>>1))
}

// snapshotCommit is the commit of a writer's pending changes as one snapshot.
type snapshotCommit struct {
	*writer
	move checkpoint.Move
	// dataUploads is storing the pending files.
	dataUploads *errgroup.Group
	// snapshotID is the same in every attempt, so whichever of them lands is recognised.
	snapshotID int64
}

// candidate is the table's next version, as one attempt has built it.
type candidate struct {
	edit     *edit
	metadata table.Metadata
}

func (c *snapshotCommit) load(ctx context.Context) (commit.Head, error) {
	head, err := c.table.loadHead(ctx)
	metadata := c.table.head.metadata
	if err != nil || metadata == nil {
		return head, err
	}
	head.HasCommit = metadata.SnapshotByID(c.snapshotID) != nil
	// A commit that moves no offsets leaves no trace but its snapshot.
	inDoubt := !head.HasCommit && len(c.move.To) == 0 && c.mayBeListed
	if inDoubt && mayHaveExpired(metadata, c.offered.LastSequenceNumber()) {
		return head, fmt.Errorf("%w: snapshots have expired since a commit whose outcome is not known",
			lake.ErrConflict)
	}
	return head, nil
}

// loadHead does the commit loop's Load step, except that it leaves HasCommit for the caller to set.
func (t *Table) loadHead(ctx context.Context) (commit.Head, error) {
	err := t.refresh(ctx)
	return commit.Head{Offsets: t.state.Offsets, Lost: t.state.Lost}, err
}

func (c *snapshotCommit) build(ctx context.Context, offsets checkpoint.Offsets) (*candidate, error) {
	head := c.table.head.metadata
	if err := errors.Join(c.checkBase(head), maintain.CheckFence(c.pending.began, orphanFence(head))); err != nil {
		return nil, err
	}
	builder, err := c.nextMetadata()
	if err != nil {
		return nil, err
	}
	next := &candidate{edit: &edit{
		snapshotID:    c.snapshotID,
		formatVersion: c.formatVersion(),
		schema:        builder.CurrentSchema(),
		dataUploads:   c.dataUploads,
		uploads:       datafile.NewUploads(),
	}}
	if len(c.move.To) == 0 {
		next.edit.commitID = c.move.ID
	}
	next.metadata, err = c.buildMetadata(ctx, builder, next.edit, offsets)
	if err != nil {
		c.abandon(next.edit)
		return nil, err
	}
	return next, nil
}

// buildMetadata fills in the edit, starts storing its files, and returns the metadata that has it as a snapshot.
func (w *writer) buildMetadata(
	ctx context.Context, builder *table.MetadataBuilder, edit *edit, offsets checkpoint.Offsets,
) (table.Metadata, error) {
	for _, f := range w.pending.finished {
		edit.added = append(edit.added, f.entry)
	}
	if err := w.removeFiles(ctx, edit); err != nil {
		return nil, err
	}
	removals, err := w.applyKeyChanges(ctx)
	if err != nil {
		return nil, err
	}
	if err := w.removeRows(ctx, removals, edit); err != nil {
		return nil, err
	}
	snapshot, err := w.writeSnapshot(ctx, edit)
	if err != nil {
		return nil, err
	}
	if err := addSnapshot(builder, w.table.head.metadata, snapshot, offsets); err != nil {
		return nil, err
	}
	return builder.Build()
}

func (c *snapshotCommit) publish(ctx context.Context, next *candidate) error {
	t := c.table
	// A failed upload of a pending file is permanent, since another attempt writes only its own files again.
	if err := cmp.Or(commit.Permanent(c.dataUploads.Wait()), next.edit.uploads.Wait()); err != nil {
		c.abandon(next.edit)
		return err
	}

	c.offered = next.metadata
	err := t.publish(ctx, next.metadata)
	switch {
	case errors.Is(err, commit.ErrTaken):
		c.abandon(next.edit)
		return err
	case err != nil:
		c.mayBeListed = true
		c.rollBackKeyChanges()
		return err
	}
	c.mayBeListed = true
	c.confirmKeyChanges(next.edit, next.metadata.LastSequenceNumber())
	t.removeUnlisted(next.edit.superseded)
	return nil
}

// publish makes metadata the version after the head.
func (t *Table) publish(ctx context.Context, metadata table.Metadata) error {
	head, err := t.catalog.publish(ctx, t.head, t.place, metadata)
	if err != nil {
		return err
	}
	return t.setHead(ctx, head)
}

// abandon undoes an attempt that certainly did not land.
func (w *writer) abandon(edit *edit) {
	w.rollBackKeyChanges()
	_ = edit.uploads.Wait() // the files are deleted, whether or not they were stored
	w.table.removeUnlisted(edit.written)
}

// removeFiles adds to the edit the whole files that the commit removes.
func (w *writer) removeFiles(ctx context.Context, edit *edit) error {
	switch {
	case w.pending.compaction != nil:
		return w.finishCompaction(ctx, w.pending.compaction, edit)
	case w.pending.truncate:
		return w.removeAllFiles(ctx, edit)
	case len(w.pending.cleared) > 0:
		return w.removeCleared(ctx, edit)
	}
	return nil
}

func (w *writer) removeAllFiles(ctx context.Context, edit *edit) error {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return err
	}
	edit.removed = append(edit.removed, files.data...)
	edit.removed = append(edit.removed, files.deletes...)
	return nil
}

// removeRows removes single rows, in the way that the layout and the format version ask for.
func (w *writer) removeRows(ctx context.Context, removals []removal, edit *edit) error {
	switch {
	case len(removals) == 0:
		return nil
	case w.layout.Deletes == lake.DeleteRewrite:
		return w.rewriteFiles(ctx, removals, edit)
	case edit.formatVersion >= 3: // version 3 forbids new position delete files
		return w.writeVectors(ctx, removals, edit)
	default:
		return w.writePositionDeletes(ctx, removals, edit)
	}
}

// commitMetadata commits a change that adds no rows. change is called for each attempt, with a builder that holds the
// head, and may return commit.ErrNoChange. hasLanded, if not nil, recognises an earlier attempt in a head.
func (t *Table) commitMetadata(
	ctx context.Context,
	hasLanded func(head table.Metadata) bool,
	change func(builder *table.MetadataBuilder, offsets checkpoint.Offsets) error,
) error {
	load := func(ctx context.Context) (commit.Head, error) {
		head, err := t.loadHead(ctx)
		if err != nil {
			return head, err
		}
		if t.head.metadata == nil {
			return head, lake.ErrDropped
		}
		head.HasCommit = hasLanded != nil && hasLanded(t.head.metadata)
		return head, nil
	}
	build := func(_ context.Context, offsets checkpoint.Offsets) (table.Metadata, error) {
		builder, err := table.MetadataBuilderFromBase(t.head.metadata, t.head.url)
		if err != nil {
			return nil, err
		}
		if err := change(builder, offsets); err != nil {
			return nil, err
		}
		return builder.Build()
	}
	steps := commit.Steps[table.Metadata]{Load: load, Build: build, Publish: t.publish}
	return runCommit(ctx, t, checkpoint.Move{}, steps)
}
