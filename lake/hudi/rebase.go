package hudi

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// rebase makes the pending changes build on the table's head, and calls begin if there is no stage yet.
//
// A stage is for one record only, and after another writer's commit the pending rows may need other file groups and
// tombstones. So if the head has moved, the rows are staged again.
func (w *writer) rebase(ctx context.Context) error {
	head := w.table.head
	moved := head.id() != w.parent.id()
	old := w.pending
	if old.stage != nil {
		old.stage.ctx = ctx
		if !moved {
			return nil
		}
	}
	if moved {
		if err := w.checkHead(); err != nil {
			return err
		}
		w.rollBackKeyChanges()
		w.buildOn(head)
	}
	w.begin(ctx)
	if old.stage == nil {
		return nil
	}
	defer old.stage.remove()
	return w.replay(ctx, &old)
}

// checkHead refuses a head whose schema or spec the pending changes cannot build on.
func (w *writer) checkHead() error {
	theirs := w.table.head.Schema.Schema
	if !theirs.Equal(w.parent.Schema.Schema) && !theirs.Equal(w.schema) {
		return fmt.Errorf("%w: it has another schema", lake.ErrConflict)
	}
	if err := w.table.checkSpec(w.layout); err != nil {
		return fmt.Errorf("%w: %w", lake.ErrConflict, err)
	}
	return nil
}

// replay repeats each Write of the old pending changes, from the pieces that it staged.
func (w *writer) replay(ctx context.Context, old *pending) error {
	writes := make([][]source, old.writes+1)
	for _, id := range slices.SortedFunc(maps.Keys(old.groups), groupID.compare) {
		for _, p := range old.groups[id].pieces {
			writes[p.write] = append(writes[p.write], old.stage.source(p.block))
		}
	}
	for _, sources := range writes {
		if len(sources) == 0 {
			continue
		}
		batches, err := w.readBack(sources)
		if err != nil {
			return err
		}
		if err := w.write(ctx, batches); err != nil {
			return err
		}
	}
	return nil
}

// readBack returns the changes in the pieces of one Write. The deletes come
// first, because a key that moved has a tombstone as well as its row.
func (w *writer) readBack(sources []source) ([]rows.Batch, error) {
	var deletes, puts []rows.Batch
	for merged, err := range mergeSources(sources, columnsToRead(w.schema), false) {
		if err != nil {
			return nil, err
		}
		if len(merged.dead) > 0 {
			dead := userRows(rows.Gather([]rows.Batch{merged.Batch}, merged.dead), w.schema)
			dead.Ops = slices.Repeat([]rows.Op{rows.Delete}, dead.Len)
			deletes = append(deletes, dead)
		}
		if len(merged.live) > 0 {
			puts = append(puts, userRows(merged.liveRows(), w.schema))
		}
	}
	return append(deletes, puts...), nil
}
