package stream

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

const gapBytes = 128

// gap is a buffered cell that keeps the value of the key's previous row, as
// Postgres's long values do when an update leaves them alone.
type gap struct {
	at    rows.Ref
	field int
	// moved says that the previous row had the key of the row before this one.
	moved  bool
	record *DeadLetter
}

// noRow is the origin of a value whose key has no previous row.
var noRow = rows.Ref{Batch: -1}

type cell struct {
	at    rows.Ref
	field int
}

// fillGaps returns the batches with each gap filled from an earlier buffered
// row, or else from the table. A row with nothing to be filled from is left out
// and its record refused, since any value put there would be made up.
func fillGaps(ctx context.Context, table lake.Writer, batches []rows.Batch, gaps []gap) ([]rows.Batch, []DeadLetter, error) {
	schema := batches[0].Schema
	origins, asked := traceGaps(batches, gaps)

	fields := map[int]bool{}
	for _, g := range gaps {
		fields[g.field] = true
	}
	var stored rows.Batch
	var found []bool
	if len(asked) > 0 {
		var err error
		stored, found, err = table.Lookup(ctx, rows.Gather(batches, asked), schema.Project(slices.Sorted(maps.Keys(fields))))
		if err != nil {
			return nil, nil, err
		}
	}

	var refused []DeadLetter
	dropped := map[rows.Ref]bool{}
	for _, g := range gaps {
		origin := origins[cell{g.at, g.field}]
		if missing := origin == noRow || int(origin.Batch) == len(batches) && !found[origin.Row]; !missing || dropped[g.at] {
			continue
		}
		dropped[g.at] = true
		// Marking a row deleted that is not there is nothing to do.
		if !events.IsSoftDelete(&batches[g.at.Batch], int(g.at.Row)) {
			letter := *g.record
			letter.Reason = fmt.Sprintf("column %s: the event leaves its value out as unchanged, and the table has no row with this key to take it from; snapshot the source table, or set REPLICA IDENTITY FULL on it",
				schema.Fields[schema.Index(g.field)].Name)
			refused = append(refused, letter)
		}
	}

	filled := rows.Batch{Schema: schema}
	var kept []rows.Ref
	for b := range batches {
		for row := range batches[b].Len {
			if at := (rows.Ref{Batch: int32(b), Row: int32(row)}); !dropped[at] {
				kept, filled.Ops = append(kept, at), append(filled.Ops, batches[b].Op(row))
			}
		}
	}
	if filled.Len = len(kept); filled.Len == 0 {
		return nil, refused, nil
	}
	for c, field := range schema.Fields {
		arrays, picks := make([]arrow.Array, len(batches)), kept
		for b := range batches {
			arrays[b] = batches[b].Columns[c]
		}
		if fields[field.ID] {
			picks = slices.Clone(kept)
			for i, at := range kept {
				if origin, isGap := origins[cell{at, field.ID}]; isGap {
					picks[i] = origin
				}
			}
			if len(asked) > 0 {
				arrays = append(arrays, stored.Column(field.ID))
			}
		}
		filled.Columns = append(filled.Columns, rows.GatherColumn(field.Type, arrays, picks))
	}
	return []rows.Batch{filled}, refused, nil
}

// traceGaps finds the row that each gap's value comes from. One that comes from
// the table has the batch number len(batches), and a row that counts in asked,
// the rows whose keys must be looked up.
func traceGaps(batches []rows.Batch, gaps []gap) (origins map[cell]rows.Ref, asked []rows.Ref) {
	origins = make(map[cell]rows.Ref, len(gaps))
	latest := map[lake.KeyHash]rows.Ref{}
	var keys []lake.KeyHash
	// previous is the row that a key had before some row of the buffer replaced it.
	type previous struct {
		keyAt, row rows.Ref
		known      bool
	}
	var before previous
	for b := range batches {
		keys = lake.HashKeys(keys[:0], &batches[b], batches[b].Schema.Key)
		for row, key := range keys {
			at := rows.Ref{Batch: int32(b), Row: int32(row)}
			own := previous{keyAt: at}
			own.row, own.known = latest[key]
			for ; len(gaps) > 0 && gaps[0].at == at; gaps = gaps[1:] {
				from := &own
				if gaps[0].moved {
					from = &before
				}
				if !from.known {
					from.row, from.known = rows.Ref{Batch: int32(len(batches)), Row: int32(len(asked))}, true
					asked = append(asked, from.keyAt)
				}
				origin, chained := origins[cell{from.row, gaps[0].field}]
				if !chained {
					origin = from.row
				}
				origins[cell{at, gaps[0].field}] = origin
			}
			if before, latest[key] = own, at; batches[b].Op(row) == rows.Delete {
				latest[key] = noRow
			}
		}
	}
	return origins, asked
}
