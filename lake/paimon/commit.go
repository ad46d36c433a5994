package paimon

import (
	"context"
	"encoding/json"
	"fmt"

	"lakefeed/checkpoint"
	"lakefeed/lake"
	"lakefeed/lake/commit"
	"lakefeed/lake/maintain"
)

// Commit implements lake.Writer.
func (w *writer) Commit(ctx context.Context, move checkpoint.Move) error {
	t := w.table
	if err := w.commit(ctx, move); err != nil {
		return t.explain(ctx, err)
	}
	// Batch jobs carry no offsets and commit once, so their compaction cannot wait for the next commit.
	last := len(move.To) == 0
	if !w.writeOnly {
		w.inline.AfterCommit(ctx, t.maintenance, t.name, inlineSteps{w}, last)
	}
	return nil
}

func (w *writer) commit(ctx context.Context, move checkpoint.Move) error {
	if err := w.inline.Err(); err != nil {
		return err
	}
	if w.schema == nil {
		return lake.ErrNoSchema
	}
	if err := w.Shrink(0); err != nil {
		return err
	}
	if err := w.joinAll(ctx); err != nil {
		return err
	}

	t := w.table
	c := &rowCommit{writer: w, move: move, pin: pinPrefix + move.ID}
	_, err := commit.Run(ctx, move, commit.Steps[*candidate]{Load: c.load, Build: c.build, Publish: c.publish})
	if err != nil {
		if c.pinned && !w.pending.mayBeListed {
			t.removeUnlisted([]string{c.pin})
		}
		return err
	}
	w.pending = pending{}
	if err := t.writeHints(ctx); err != nil {
		return err
	}
	return t.remove(ctx, []string{c.pin})
}

// rowCommit is the commit of a writer's pending changes.
type rowCommit struct {
	*writer
	move checkpoint.Move
	// pin is the path of the commit's pin, and pinned is set once it may be stored.
	pin    string
	pinned bool
}

func (c *rowCommit) load(ctx context.Context) (commit.Head, error) {
	head, err := c.table.loadHead(ctx)
	head.HasCommit = c.table.progress.hasCommit(c.move.ID)
	return head, err
}

// loadHead is the commit loop's Load step, but for recognising a commit.
func (t *Table) loadHead(ctx context.Context) (commit.Head, error) {
	err := t.refresh(ctx)
	return commit.Head{Offsets: t.progress.Offsets, Lost: t.lost}, err
}

func (c *rowCommit) build(ctx context.Context, offsets checkpoint.Offsets) (*candidate, error) {
	t := c.table
	if err := maintain.CheckFence(c.pending.began, t.progress.OrphansBefore); err != nil {
		return nil, err
	}
	if err := c.publishSchemas(ctx); err != nil {
		return nil, err
	}
	if err := t.followFiles(ctx); err != nil {
		return nil, err
	}
	next, err := c.buildChange(ctx, t.progress.after(c.move, offsets))
	if err != nil {
		c.rollBackKeyChanges(false)
		return nil, err
	}
	next.pin = c.pin
	return next, nil
}

// buildChange fits the pending changes to the head's files.
func (w *writer) buildChange(ctx context.Context, after progress) (*candidate, error) {
	c := &change{kind: appendCommit, progress: after}
	if w.pending.truncate {
		c.kind = overwriteCommit
		c.removed = w.table.files.all()
	} else {
		if err := w.removeCleared(c); err != nil {
			return nil, err
		}
		if err := w.raiseSequenceNumbers(ctx, c.removed); err != nil {
			return nil, err
		}
	}
	c.add(w.pending.additions)
	deletes, err := w.applyKeyChanges(ctx)
	if err != nil {
		return nil, err
	}
	c.add(deletes)
	return w.newCandidate(c)
}

func (c *rowCommit) publish(ctx context.Context, next *candidate) error {
	c.pinned = true
	err := c.table.publishCandidate(ctx, next)
	if next.mayBeListed {
		c.pending.mayBeListed = true
	}
	if err != nil {
		c.rollBackKeyChanges(next.mayBeListed)
		return err
	}
	c.confirmKeyChanges(next.data)
	return nil
}

// publishSchemas makes the writer's schema the table's newest, unless another writer has chosen otherwise.
func (w *writer) publishSchemas(ctx context.Context) error {
	t := w.table
	for len(w.unpublished) > 0 {
		if err := t.publishSchema(ctx, w.unpublished[0]); err != nil {
			return err
		}
		w.unpublished = w.unpublished[1:]
	}
	switch {
	case t.latest == nil:
		return lake.ErrDropped
	case t.latest.ID != w.schema.ID || !t.latest.sameAs(&w.schema.schemaFile):
		return fmt.Errorf("%w: it has a new schema or new options", lake.ErrConflict)
	}
	return nil
}

// publishSchema stores a schema under its id, or checks that the same is stored there.
func (t *Table) publishSchema(ctx context.Context, s *schema) error {
	var nextID int64
	if t.latest != nil {
		nextID = t.latest.ID + 1
	}
	if s.ID > nextID {
		return lake.ErrDropped
	}
	if s.ID < nextID {
		stored, err := t.schema(ctx, s.ID)
		if err == nil && !stored.sameAs(&s.schemaFile) {
			return fmt.Errorf("%w: it has a new schema", lake.ErrConflict)
		}
		return err
	}
	text, err := json.MarshalIndent(s.schemaFile, "", "  ")
	if err != nil {
		return err
	}
	if err := t.create(ctx, numberedPath(schemaPrefix, s.ID), text); err != nil {
		return err
	}
	t.latest = s
	return nil
}
