package hudi

import (
	"context"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// asked holds, for each record key, the rows that ask for it.
type asked map[string][]int

// LookupEach implements lake.Writer.
func (w *writer) LookupEach(ctx context.Context, keys rows.Batch, columns *rows.Schema, visit lake.Visit) error {
	wanted, err := w.groupsOf(ctx, keys)
	if err != nil {
		return w.table.wrap(err)
	}
	// The sources are listed first, so that what visit writes is not among them.
	view := w.table.view(ctx, w.base)
	sources := make(map[groupID][]source, len(wanted))
	for id := range wanted {
		sources[id] = w.sources(view, id)
	}
	for id, left := range wanted {
		err := search(sources[id], readSchema(columns), left, func(part rows.Batch, askers []int) error {
			return visit(userRows(part, columns), askers)
		})
		if err != nil {
			return w.table.wrap(w.overtaken(ctx, err))
		}
	}
	return nil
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
func search(sources []source, columns *rows.Schema, left asked, visit lake.Visit) error {
	for i := range sources {
		for batch, err := range sources[i](columns) {
			if err != nil {
				return err
			}
			keys, deleted := lake.Bytes(batch.Column(recordKeyID)), batch.Column(deletedID).(*array.Boolean)
			var picks []rows.Ref
			var askers []int
			for row := range batch.Len {
				by := left[string(keys(row))]
				if by == nil {
					continue
				}
				delete(left, string(keys(row)))
				if deleted.Value(row) {
					continue
				}
				for _, asker := range by {
					picks, askers = append(picks, rows.Ref{Row: int32(row)}), append(askers, asker)
				}
			}
			if len(picks) > 0 {
				if err := visit(rows.Gather([]rows.Batch{batch}, picks), askers); err != nil {
					return err
				}
			}
			if len(left) == 0 {
				return nil
			}
		}
	}
	return nil
}
