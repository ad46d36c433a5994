package admin

import (
	"context"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/sink"
)

// replayMemory is what filling the letters' gaps may hold.
var replayMemory = sink.Memory{Piece: 12 << 20, OpenFiles: 24 << 20}

// apply commits the rows of a table's letters that no later record supersedes. The commit names the table's
// offsets, so it fails if the daemon has applied more since the later records were read.
func (r *replay) apply(ctx context.Context, table *replayTable, later *laterRecords) error {
	stored, err := countStoredRows(ctx, table)
	if err != nil {
		return err
	}
	var buffer partial.Buffer
	fed := map[checkpoint.Partition]bool{}
	for _, run := range table.runs {
		picked, records := r.pickRows(table, run, later, stored)
		if len(picked.Offsets) == 0 {
			continue
		}
		if err := r.losses.MarkStale(ctx, run.partition, picked, records, 0); err != nil {
			return err
		}
		buffer.Add(picked, records)
		fed[run.partition] = true
	}
	if buffer.IsEmpty() {
		return nil
	}

	if err := r.sinks.Jobs.Refresh(ctx).Wait(); err != nil {
		return err
	}
	unfilled, err := table.sink.Write(ctx, &buffer, table.decoded.Schema, replayMemory)
	if err != nil {
		return err
	}
	for _, row := range unfilled {
		if !row.DeletesNothing {
			r.letterAt(row.Record.From(), row.Record.Offset).keep(row.Cause.Error())
		}
	}
	unmoved := checkpoint.Positions{}
	for p := range r.survey.Mark.Offsets {
		if _, hasOffset := table.loaded.Offsets[p]; hasOffset || fed[p] {
			unmoved[p] = r.appliedUpTo(table, p)
		}
	}
	return table.sink.Commit(ctx, unmoved, checkpoint.Source{})
}

// pickRows sets the outcome of a run's letters, and returns the rows that are to be applied, with their records.
func (r *replay) pickRows(
	table *replayTable, run letterRun, later *laterRecords, stored storedRows,
) (events.Changes, partial.Records) {
	var picked events.Changes
	if len(run.Unlocated) > 0 {
		for _, offset := range run.Offsets {
			r.letterAt(run.partition, offset).keep("the table's key is not the source's, so later changes of the row " +
				"cannot be told; have the source send the row again")
		}
		return picked, nil
	}

	batch := rows.Conform(run.Batch, table.decoded.Schema)
	keys := lake.HashKeys(nil, &batch, batch.Schema.Key)
	records := partial.Records{}
	var picks []rows.Ref
	cells := run.Unchanged
	for row, offset := range run.Offsets {
		var unchanged []events.Cell
		unchanged, cells = unchangedCells(cells, row)
		letter := r.letterAt(run.partition, offset)
		outcome, overwritten := later.judge(table, keys[row], letter, batch.Op(row), unchanged)
		if outcome == Applied && stored.take(&batch, row) {
			outcome = Present
		}
		if outcome == Kept {
			r.losses.Add(letter.Letter)
		}
		// A record with several rows counts as applied if any of them is.
		if letter.Outcome != Applied {
			letter.Outcome = outcome
		}
		if outcome != Applied {
			continue
		}

		// A moved value is under the key of the row before, which must have been picked too.
		followsItsDelete := len(picks) > 0 && int(picks[len(picks)-1].Row) == row-1
		for _, cell := range append(unchanged, overwritten...) {
			cell.Row = int32(len(picks))
			cell.Moved = cell.Moved && followsItsDelete && len(overwritten) == 0
			picked.Unchanged = append(picked.Unchanged, cell)
		}
		picks = append(picks, rows.Ref{Row: int32(row)})
		picked.Offsets = append(picked.Offsets, offset)
		records[offset] = &partial.Record{Letter: letter.Letter}
	}
	if len(picks) > 0 {
		picked.Batch = rows.Gather([]rows.Batch{batch}, picks)
	}
	return picked, records
}

// storedRows counts, by their JSON, the table's rows that equal a letter's. It is nil for a table with a key.
type storedRows map[string]int

// countStoredRows scans a table without a key for the letters' rows. Nothing else shows there that a record was
// applied: by a replay that then failed, or when the table was built again.
func countStoredRows(ctx context.Context, table *replayTable) (storedRows, error) {
	schema := table.decoded.Schema
	if len(table.runs) == 0 || table.loaded.Schema == nil || len(schema.Key) > 0 {
		return nil, nil
	}
	counts := storedRows{}
	for _, run := range table.runs {
		batch := rows.Conform(run.Batch, schema)
		for row := range batch.Len {
			counts[string(rows.AppendJSON(nil, &batch, row))] = 0
		}
	}
	var text []byte
	for batch, err := range table.loaded.Handle.Scan(ctx, schema) {
		if err != nil {
			return nil, err
		}
		for row := range batch.Len {
			text = rows.AppendJSON(text[:0], &batch, row)
			if _, wanted := counts[string(text)]; wanted {
				counts[string(text)]++
			}
		}
	}
	return counts, nil
}

// take reports whether the table has an equal row that no earlier letter has accounted for, and counts it as used.
func (s storedRows) take(batch *rows.Batch, row int) bool {
	if s == nil {
		return false
	}
	text := string(rows.AppendJSON(nil, batch, row))
	s[text]--
	return s[text] >= 0
}
