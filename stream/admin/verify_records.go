package admin

// This file decodes the applied records again, and enters the changes that they should have made.

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/formats/rows"
	"lakefeed/stream"
	"lakefeed/stream/internal/ledger"
	"lakefeed/stream/route"
)

// undoRenames gives the columns the names that they had at the first record.
func (v *verification) undoRenames(ctx context.Context) error {
	reader := v.pipeline.NewEventReader(ctx)
	if !reader.Traits().Changes {
		return nil
	}
	statements := map[string][][]envelopes.Rename{} // by table
	err := v.eachChunk(ctx, func(p checkpoint.Partition, chunk events.Chunk) error {
		defer reader.Release()
		for _, record := range chunk.Records {
			var event envelopes.Event
			parsed := mayAlterTable(record) && reader.Read(record.Value, &event) == nil
			if !parsed || event.Op != envelopes.RenameColumns {
				continue
			}
			name := v.pipeline.Routes.TableOf(p.Topic, events.SourceOf(&event))
			if v.entered[name] != nil && record.Offset < v.survey.AppliedUpTo(name, p).Next {
				statements[name] = append(statements[name], event.Renames)
			}
		}
		return nil
	})
	for name, all := range statements {
		table := v.scratch.get(name)
		for _, renames := range slices.Backward(all) {
			table.Schema = beforeRenames(table.Schema, renames)
		}
	}
	return err
}

// mayAlterTable reports whether a record may hold an ALTER statement. It saves parsing the others, and leaves out the
// A so that "Alter" matches too.
func mayAlterTable(record events.Record) bool {
	return bytes.Contains(record.Value, []byte("LTER")) || bytes.Contains(record.Value, []byte("lter"))
}

func beforeRenames(schema *rows.Schema, renames []envelopes.Rename) *rows.Schema {
	earlier := *schema
	earlier.Fields = slices.Clone(schema.Fields)
	for i, field := range earlier.Fields {
		madeField := func(rename envelopes.Rename) bool { return strings.EqualFold(rename.To, field.Name) }
		if at := slices.IndexFunc(renames, madeField); at >= 0 {
			earlier.Fields[i].Name = renames[at].From
		}
	}
	return &earlier
}

func (v *verification) enterRecords(ctx context.Context, memory int64) error {
	config := tolerantDecoding(ctx, v.pipeline)
	config.MaxCells = stream.CellLimit(memory)
	decoder, err := events.NewDecoder(config)
	if err != nil {
		return err
	}
	return v.eachChunk(ctx, func(p checkpoint.Partition, chunk events.Chunk) error {
		all := len(chunk.Records)
		chunk.Records = slices.DeleteFunc(chunk.Records, func(record events.Record) bool {
			timestamp, hasLetter := v.letterTimes[p][record.Offset]
			return hasLetter && timestamp == record.Timestamp
		})
		v.verdict.DeadLetters += int64(all - len(chunk.Records))
		tables := v.scratch.forTopic(p.Topic)
		return decoder.DecodeAll(chunk, tables, func(part events.Chunk, result events.Result) error {
			return v.enterResult(p, part.Records, result)
		})
	})
}

func (v *verification) enterResult(p checkpoint.Partition, records []events.Record, result events.Result) error {
	// A record counts as filtered unless it is rejected or has a row.
	v.verdict.Filtered += int64(len(records) - len(result.Rejects))
	for _, reject := range result.Rejects {
		// Past the low mark, its dead letter may be still to come.
		if offset := records[reject.Record].Offset; offset < v.survey.Mark.Offsets[p].Next {
			v.ledger.Differ("offset %d of %s is not a dead letter, and cannot be applied: %s", offset, p, reject.Reason)
		}
	}
	for _, run := range result.Changes {
		recordsWithRows := slices.Compact(slices.Clone(run.Offsets))
		v.verdict.Filtered -= int64(len(recordsWithRows))
		v.enterRun(p, run)
	}
	for _, halt := range result.Halts {
		name := halt.Table.Name
		if halt.Offset < v.survey.AppliedUpTo(name, p).Next {
			return fmt.Errorf("table %s cannot be verified past offset %d of %s: %w", name, halt.Offset, p, halt.Err)
		}
	}
	return nil
}

// enterRun enters the rows of a run that its table has applied.
func (v *verification) enterRun(p checkpoint.Partition, run events.Changes) {
	name := run.Table.Name
	applied := v.survey.AppliedUpTo(name, p).Next
	table := v.entered[name]
	if run.Offset >= applied {
		return
	}
	if table == nil {
		v.ledger.Differ("table %s is missing, and offset %d of %s belongs in it", name, run.Offset, p)
		return
	}
	if run.Truncate && v.scratch.rules[name].Truncates != route.SkipTruncates {
		table.Truncated(p, run.Offset)
	}
	v.checkColumns(p, run, applied)

	cells := run.Unchanged
	for row, offset := range run.Offsets {
		if offset >= applied {
			break
		}
		change := ledger.Change{
			Partition: p, Offset: offset, SourceKey: run.SourceKey,
			First:    row == 0 || run.Offsets[row-1] != offset,
			Deletes:  run.Batch.Op(row) == rows.Delete,
			Optional: events.IsSoftDelete(&run.Batch, row),
		}
		_, change.Unlocated = slices.BinarySearch(run.Unlocated, int32(row))
		var unchanged []events.Cell
		unchanged, cells = unchangedCells(cells, row)
		for _, cell := range unchanged {
			change.Unchanged = append(change.Unchanged, cell.Field)
			change.Moved = cell.Moved
		}
		table.Expect(&run.Batch, row, change)
	}
}

// checkColumns reports the columns that an applied row fills, and that its table lacks.
func (v *verification) checkColumns(p checkpoint.Partition, run events.Changes, applied int64) {
	name := run.Table.Name
	for _, field := range run.Batch.Schema.Fields {
		if v.survey.Loaded[name].Schema.Index(field.ID) >= 0 {
			continue
		}
		column := run.Batch.Column(field.ID)
		for row, offset := range run.Offsets {
			if offset < applied && column.IsValid(row) {
				v.ledger.Differ("table %s has no column %s, which offset %d of %s fills", name, field.Name, offset, p)
				break
			}
		}
	}
}
