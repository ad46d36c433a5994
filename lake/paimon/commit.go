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
	// pin is the path of the consumer file that keeps the commit's snapshot from expiring; see pinPrefix. pinned is set
	// once that file may have been stored.
	pin    string
	pinned bool
}

// load is the commit loop's Load step. Unlike loadHead, it also recognises a landed commit that moved no offsets.
func (c *rowCommit) load(ctx context.Context) (commit.Head, error) {
	head, err := c.table.loadHead(ctx)
	head.HasCommit = c.table.progress.hasCommit(c.move.ID)
	return head, err
}

// loadHead refreshes the table and returns its head for the commit loop. It does not set HasCommit.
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
	if err := t.refreshFiles(ctx); err != nil {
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

// buildChange makes a candidate of the pending changes, on the head's files. It may rewrite pending files with higher
// sequence numbers, and it applies the pending key changes to the index.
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

// publishSchemas stores the writer's unpublished schemas. It fails unless the writer's schema is then the table's
// newest.
func (w *writer) publishSchemas(ctx context.Context) error {
	t := w.table
	for len(w.unpublished) > 0 {
		if err := t.publishSchema(ctx, w.unpublished[0]); err != nil {
			return err
		}
		w.unpublished = w.unpublished[1:]
	}
	switch {
	case t.latestSchema == nil:
		return lake.ErrDropped
	case t.latestSchema.ID != w.schema.ID || !t.latestSchema.sameAs(&w.schema.schemaFile):
		return fmt.Errorf("%w: it has a new schema or new options", lake.ErrConflict)
	}
	return nil
}

// publishSchema stores a schema under its ID. If that ID is taken, it checks that the stored schema is the same.
func (t *Table) publishSchema(ctx context.Context, s *schema) error {
	var nextID int64
	if t.latestSchema != nil {
		nextID = t.latestSchema.ID + 1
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
	t.latestSchema = s
	return nil
}
