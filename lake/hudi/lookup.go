package hudi

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// asked holds, for each record key, the rows that ask for it.
type asked map[string][]int

// Lookup implements lake.Writer.
func (w *writer) Lookup(ctx context.Context, keys rows.Batch, columns *rows.Schema) (rows.Batch, []bool, error) {
	wanted, err := w.groupsOf(ctx, keys)
	if err != nil {
		return rows.Batch{}, nil, w.table.wrap(err)
	}
	picks, found := slices.Repeat([]rows.Ref{{Batch: -1}}, keys.Len), make([]bool, keys.Len)
	var parts []rows.Batch
	view := w.table.view(ctx, w.base)
	for id, left := range wanted {
		err := search(w.sources(view, id), readSchema(columns), left, func(part rows.Batch, askers [][]int) {
			for row := range askers {
				for _, i := range askers[row] {
					picks[i], found[i] = rows.Ref{Batch: int32(len(parts)), Row: int32(row)}, true
				}
			}
			parts = append(parts, userRows(part, columns))
		})
		if err != nil {
			return rows.Batch{}, nil, w.table.wrap(w.overtaken(ctx, err))
		}
	}
	out := rows.Batch{Schema: columns, Len: keys.Len}
	for c, field := range columns.Fields {
		arrays := make([]arrow.Array, len(parts))
		for i := range parts {
			arrays[i] = parts[i].Columns[c]
		}
		out.Columns = append(out.Columns, rows.GatherColumn(field.Type, arrays, picks))
	}
	return out, found, nil
}

func (w *writer) groupsOf(ctx context.Context, keys rows.Batch) (map[groupID]asked, error) {
	err := w.prepare(ctx, keys.Schema)
	if err != nil {
		return nil, err
	}
	var index *partitionIndex
	if w.spec.keysMove(w.schema) {
		if index, err = w.borrowIndex(ctx); err != nil {
			return nil, err
		}
	}
	picks := make([]rows.Ref, keys.Len)
	for i := range picks {
		picks[i].Row = int32(i)
	}
	l := w.locate([]rows.Batch{keys}, picks, func(rows.Ref) bool { return index != nil })
	wanted := map[groupID]asked{}
	for i := range picks {
		id, key := l.groups[l.group[i]], l.key(i)
		if index != nil {
			number := index.keys.Get(hashKey(key)).File
			if number == 0 {
				continue
			}
			id = index.groups[number-1]
		}
		if wanted[id] == nil {
			wanted[id] = asked{}
		}
		wanted[id][string(key)] = append(wanted[id][string(key)], i)
	}
	return wanted, nil
}

// search reads sources, newest first, until it has met every key. It hands over the live rows with who asked for each.
func search(sources []source, columns *rows.Schema, left asked, take func(rows.Batch, [][]int)) error {
	for i := range sources {
		for batch, err := range sources[i](columns) {
			if err != nil {
				return err
			}
			keys, deleted := lake.Bytes(batch.Column(recordKeyID)), batch.Column(deletedID).(*array.Boolean)
			var picks []rows.Ref
			var askers [][]int
			for row := range batch.Len {
				if by := left[string(keys(row))]; by != nil {
					if delete(left, string(keys(row))); !deleted.Value(row) {
						picks, askers = append(picks, rows.Ref{Row: int32(row)}), append(askers, by)
					}
				}
			}
			if len(picks) > 0 {
				take(rows.Gather([]rows.Batch{batch}, picks), askers)
			}
			if len(left) == 0 {
				return nil
			}
		}
	}
	return nil
}
