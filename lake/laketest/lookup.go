package laketest

import (
	"context"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// Lookup collects what LookupEach finds. It returns a row for each key, and which keys have one.
func Lookup(ctx context.Context, w lake.Writer, keys rows.Batch, columns *rows.Schema) (rows.Batch, []bool, error) {
	picks := slices.Repeat([]rows.Ref{{Batch: -1}}, keys.Len)
	found := make([]bool, keys.Len)
	var parts []rows.Batch
	err := w.LookupEach(ctx, keys, columns, func(part rows.Batch, keyRows []int) error {
		for row, keyRow := range keyRows {
			picks[keyRow] = rows.Ref{Batch: int32(len(parts)), Row: int32(row)}
			found[keyRow] = true
		}
		parts = append(parts, part)
		return nil
	})
	if err != nil {
		return rows.Batch{}, nil, err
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
