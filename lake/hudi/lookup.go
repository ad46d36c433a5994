package hudi

import (
	"context"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/lake/keys"
)

// LookupEach implements lake.Writer. Blocks are not sorted, so each group is searched from its newest block on.
func (w *writer) LookupEach(ctx context.Context, asked rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	byGroup, err := w.askedByGroup(ctx, asked)
	if err != nil {
		return w.table.wrap(err)
	}
	// The sources are listed first, so that what visit writes is not among them.
	ids := slices.SortedFunc(maps.Keys(byGroup), groupID.compare)
	view := w.table.view(ctx, w.parent)
	sources := make([][]source, len(ids))
	for i, id := range ids {
		sources[i] = w.sources(view, id)
	}
	visitStored := func(stored rows.Batch, askers []int) error {
		return visit(userRows(stored, columns), askers)
	}
	for i, id := range ids {
		candidates := concatenated(sources[i], columnsToRead(columns))
		if err := keys.LookupByKey(candidates, keyColumns, byGroup[id], visitStored); err != nil {
			return w.table.wrap(w.asConflict(ctx, err))
		}
	}
	return nil
}

// keyColumns implements keys.KeyColumns.
func keyColumns(stored *rows.Batch) (recordKey func(int) []byte, isDelete func(int) bool) {
	return lake.Bytes(stored.Column(recordKeyID)), stored.Column(deletedID).(*array.Boolean).Value
}

// askedByGroup returns the asked record keys by the only group in which each can have a row.
func (w *writer) askedByGroup(ctx context.Context, asked rows.Batch) (map[groupID]keys.Asked, error) {
	if err := w.prepare(ctx, asked.Schema); err != nil {
		return nil, err
	}
	batches := []rows.Batch{asked}
	keysMove := w.spec.keysMove(w.schema)
	l := w.locate(batches, lake.AllRows(batches), func(rows.Ref) bool { return keysMove })
	groups := make([]groupID, asked.Len)
	for i := range groups {
		groups[i] = l.groups[l.groupOf[i]]
	}
	if keysMove {
		if err := w.groupsFromIndex(ctx, l, groups); err != nil {
			return nil, err
		}
	}
	byGroup := map[groupID]keys.Asked{}
	for asker, id := range groups {
		if id == noGroup {
			continue
		}
		if byGroup[id] == nil {
			byGroup[id] = keys.Asked{}
		}
		byGroup[id].Add(l.recordKey(asker), asker)
	}
	return byGroup, nil
}

// groupsFromIndex sets groups[i] for each located row whose key is in the index.
func (w *writer) groupsFromIndex(ctx context.Context, l *locatedRows, groups []groupID) error {
	covered, err := w.useIndex(ctx)
	if err != nil {
		return err
	}
	entries, err := w.indexEntries(ctx, l)
	if err != nil {
		return err
	}
	for i, e := range entries {
		if e.File != 0 {
			groups[i] = covered.groups[e.File]
		}
	}
	return nil
}
