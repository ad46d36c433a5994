package hudi

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/commit"
)

// Commit implements lake.Writer.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	return w.table.wrap(w.commit(ctx, move))
}

// commit decides the commit with its record, and then publishes it for Hudi's readers.
func (w *writer) commit(ctx context.Context, move checkpoint.Move) error {
	if w.schema == nil {
		return lake.ErrNoSchema
	}
	c := &recordCommit{writer: w, move: move}
	_, err := commit.Run(ctx, move, commit.Steps[*record]{Load: c.load, Build: c.build, Publish: c.offer})
	if err != nil {
		return err
	}
	decided := c.offered
	if decided == nil {
		w.Discard() // the table had this move before this writer offered it
		return nil
	}

	stage := w.pending.stage
	w.confirmKeyChanges(decided)
	w.pending = pending{}
	w.buildOn(decided)
	if w.table.head.id() != decided.id() {
		return nil // the writer of the next record has published this one
	}
	stage.decided = true
	return w.table.publish(ctx, decided, stage)
}

// recordCommit is the commit of a writer's pending changes as the table's next record.
type recordCommit struct {
	*writer
	move checkpoint.Move
	// offered is the record that offer has tried to store, and that has landed or still may. It is nil before the first
	// offer, and once another writer has taken the record's number.
	offered *record
	// stored is set if the last put-if-absent of offered succeeded.
	stored bool
}

// load is the commit loop's Load step. Before a new record is built, it publishes the head if its writer has not.
func (c *recordCommit) load(ctx context.Context) (commit.Head, error) {
	t := c.table
	if err := t.refresh(ctx); err != nil {
		return commit.Head{}, err
	}
	if c.offered != nil {
		landed, err := c.checkOffer(ctx)
		// A record that may still land is offered again as it is, since its stage is for that record alone.
		if landed || err != nil || c.offered != nil {
			return commit.Head{Offsets: t.head.Offsets, HasCommit: landed}, err
		}
	}
	err := t.publishHead(ctx)
	return commit.Head{Offsets: t.head.Offsets}, err
}

// checkOffer reports whether the offered record has landed. If another record has taken its number, it clears
// c.offered, so that the next attempt builds a new one.
func (c *recordCommit) checkOffer(ctx context.Context) (landed bool, err error) {
	head := c.table.head
	later := head.Number - c.offered.Number
	switch {
	case slices.Contains(head.Lineage, c.offered.id()) || c.move.LandedIn(head.Offsets):
		return true, nil
	case later >= lineageLength && len(c.move.To) == 0:
		return false, fmt.Errorf("%d commits have passed this one, and it is no longer known whether it landed", later)
	case later >= 0:
		c.offered = nil
		c.pending.offered = false
		// The losing record may still have been stored, under a number that pruning had freed. Pruning again deletes
		// it.
		return false, c.table.pruneRecords(ctx)
	case c.stored:
		// The record was stored, and yet the head is older.
		return false, lake.ErrDropped
	}
	return false, nil
}

func (c *recordCommit) build(ctx context.Context, offsets checkpoint.Offsets) (*record, error) {
	if c.offered != nil {
		return c.offered, nil
	}
	var next *record
	err := c.rebase(ctx)
	if err == nil {
		next, err = c.writer.build(ctx, offsets)
	}
	if err != nil {
		// A stage that has failed may lack some of the pending rows, so no other attempt may use it.
		return nil, commit.Permanent(c.asConflict(ctx, err))
	}
	if len(c.move.To) == 0 {
		next.Timeline[len(next.Timeline)-1].CommitID = c.move.ID
	}
	return next, nil
}

// offer is the commit loop's Publish step: it stores the record, and leaves the copying of files to Table.publish. A
// successful put does not prove that the record has landed, because a pruned number can be taken a second time. So
// offer also checks that the record is the newest.
func (c *recordCommit) offer(ctx context.Context, next *record) error {
	t := c.table
	content, err := next.encode()
	if err != nil {
		return err
	}
	c.offered = next
	c.pending.offered = true
	err = t.store.PutIfAbsent(ctx, t.recordKey(next.Number), content)
	c.stored = err == nil
	if errors.Is(err, store.ErrExists) {
		return commit.ErrTaken
	}
	if err != nil {
		return err
	}
	newest, err := t.listRecords(ctx)
	if err != nil {
		return err
	}
	if newest != next.Number {
		return commit.ErrUnconfirmed
	}
	t.head = next
	return nil
}

// asConflict turns a missing file into lake.ErrConflict, if later commits may have deleted it. To find out, it
// refreshes the table's head.
func (w *writer) asConflict(ctx context.Context, err error) error {
	if !errors.Is(err, store.ErrNotFound) {
		return err
	}
	if loadErr := w.table.refreshHead(ctx); loadErr != nil {
		return loadErr
	}
	if w.table.head.id() != w.parent.id() {
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	}
	return err
}
