package paimon

import "context"

// closeIndex frees the table's key index. The next writer that needs one reads it from the table again.
func (t *Table) closeIndex() error {
	t.keys = nil
	return nil
}

// applyKeyChanges enters the pending changes in the key index, and writes a delete for each key that left a partition.
func (w *writer) applyKeyChanges(ctx context.Context) (additions, error) {
	if len(w.pending.moves) == 0 {
		return additions{}, nil
	}
	if err := w.followKeys(ctx); err != nil {
		return additions{}, err
	}
	w.pending.applied = true
	deletes, err := w.writeDepartures(ctx, w.table.keys.apply(w.pending.moves))
	w.pending.deletes = deletes
	return deletes, err
}

// rollBackKeyChanges takes the pending changes out of the key index, unless they are confirmed.
func (w *writer) rollBackKeyChanges(mayBeListed bool) {
	if !w.pending.applied {
		return
	}
	w.pending.applied = false
	if w.table.keys != nil {
		w.table.keys.undo(w.pending.moves)
	}
	if !mayBeListed {
		w.table.removeFiles(w.schema, w.pending.deletes.all())
	}
}

// confirmKeyChanges records that the applied changes were committed in these data files.
func (w *writer) confirmKeyChanges(data []*entry) {
	if w.pending.applied {
		w.table.keys.replace(nil, data)
	}
	w.pending.applied = false
}
