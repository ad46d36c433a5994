package admin

// This file reads the records that came after some dead letters, up to where their tables stand.

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/lake"
	"lakefeed/stream/route"
	"lakefeed/stream/source"
)

// laterRanges says which records may have changed the rows of the letters.
type laterRanges struct {
	// firstLetter is the lowest offset of a letter in each partition, and earliest the time of the oldest letter.
	firstLetter source.Offsets
	earliest    time.Time
	// end is how far the letters' tables have applied each partition that feeds them.
	end source.Offsets
}

func (r *replay) readLaterRecords(ctx context.Context) (*laterRecords, error) {
	later := &laterRecords{
		byKey: map[tableKey]*keyChanges{}, truncates: map[*replayTable]newestRecords{}, unknown: newestRecords{},
	}
	ranges := laterRanges{firstLetter: source.Offsets{}, earliest: time.Now(), end: source.Offsets{}}
	for _, table := range r.tables {
		later.truncates[table] = newestRecords{}
		for _, run := range table.runs {
			r.watchRun(table, run, later, &ranges)
		}
	}
	if len(ranges.firstLetter) == 0 {
		return later, nil
	}
	for p := range ranges.firstLetter {
		if _, exists := ranges.end[p]; !exists {
			later.unknown.add(p, math.MaxInt64, 0) // the partition is gone
		}
	}

	partitions := checkpoint.Sorted(ranges.end)
	starts, err := r.survey.Source.OffsetsAt(ctx, partitions, ranges.earliest)
	if err != nil {
		return nil, err
	}
	for _, p := range partitions {
		start := starts[p]
		if first, hasLetters := ranges.firstLetter[p]; hasLetters {
			start = min(start, first)
		}
		if err := r.readPartition(ctx, p, start, ranges.end[p], later); err != nil {
			return nil, fmt.Errorf("reading the later records of %s: %w", p, err)
		}
	}
	return later, nil
}

// watchRun enters the keys of a run of letters, and widens the ranges to all that may have changed them.
func (r *replay) watchRun(table *replayTable, run letterRun, later *laterRecords, ranges *laterRanges) {
	key := run.Batch.Schema.Key
	if run.Batch.Len == 0 || (len(key) == 0 && r.pipeline.HasPlainRows()) {
		return // plain rows that append are never undone
	}
	if len(key) > 0 {
		for _, hash := range lake.HashKeys(nil, &run.Batch, key) {
			later.byKey[tableKey{table, hash}] = newKeyChanges()
		}
	}
	for _, offset := range run.Offsets {
		if at := r.letterAt(run.partition, offset).Timestamp; at.Before(ranges.earliest) {
			ranges.earliest = at
		}
	}
	if first, known := ranges.firstLetter[run.partition]; !known || run.Offsets[0] < first {
		ranges.firstLetter[run.partition] = run.Offsets[0]
	}
	for p := range r.survey.Logs {
		if _, feedsTable := table.loaded.Offsets[p]; feedsTable || p == run.partition {
			ranges.end[p] = max(ranges.end[p], r.appliedUpTo(table, p).Next)
		}
	}
}

func (r *replay) readPartition(ctx context.Context, p checkpoint.Partition, from, to int64, later *laterRecords) error {
	log := r.survey.Logs[p]
	isAnotherLog := !log.Origin.Matches(r.survey.Mark.Offsets[p].Origin) || to > log.End
	if isAnotherLog {
		later.unknown.add(p, math.MaxInt64, math.MaxInt64)
		return nil
	}
	decoder, err := events.NewDecoder(tolerantDecoding(ctx, r.pipeline))
	if err != nil {
		return err
	}
	// What retention has removed is older than the first record that is left, if one is.
	removedBefore := int64(math.MaxInt64)
	err = r.survey.Reread(ctx, p, max(from, log.Start), to, func(chunk events.Chunk) error {
		if removedBefore == math.MaxInt64 && len(chunk.Records) > 0 {
			removedBefore = chunk.Records[0].Timestamp - 1
		}
		chunk.Records = r.withoutLetters(p, chunk.Records, later)
		return r.decodeLater(decoder, chunk, later)
	})
	if log.Start > 0 && from <= log.Start {
		later.unknown.add(p, log.Start-1, removedBefore)
	}
	return err
}

func (r *replay) withoutLetters(p checkpoint.Partition, records []events.Record, later *laterRecords) []events.Record {
	return slices.DeleteFunc(records, func(record events.Record) bool {
		letter := r.letterAt(p, record.Offset)
		if letter != nil && letter.Timestamp.UnixMilli() != record.Timestamp {
			later.unknown.add(p, math.MaxInt64, 0) // the letter is from an earlier topic of this name
		}
		return letter != nil
	})
}

// decodeLater adds to later what some later records do to the letters' tables.
func (r *replay) decodeLater(decoder *events.Decoder, chunk events.Chunk, later *laterRecords) error {
	p := checkpoint.Partition{Topic: chunk.Topic, ID: chunk.Partition}
	result, err := decoder.Decode(chunk, r.copiesOfTables(p.Topic))
	if err != nil {
		return err
	}
	timestamps := make(map[int64]int64, len(chunk.Records))
	for _, record := range chunk.Records {
		timestamps[record.Offset] = record.Timestamp
	}
	markUnknown := func(offset int64) { later.unknown.add(p, offset, timestamps[offset]) }

	for _, reject := range result.Rejects {
		markUnknown(chunk.Records[reject.Record].Offset)
	}
	if len(result.Halts) > 0 {
		markUnknown(chunk.Records[len(chunk.Records)-1].Offset)
	}
	for _, run := range result.Changes {
		table := r.tables[run.Table.Name]
		if run.Truncate && table.rules.Truncates != route.SkipTruncates {
			later.truncates[table].add(p, run.Offset, timestamps[run.Offset])
		}
		for _, row := range run.Unlocated {
			markUnknown(run.Offsets[row])
		}
		later.addRows(table, p, run, timestamps)
	}
	return nil
}

// copiesOfTables leads a decoder to the tables that have letters' rows, and keeps it from changing their schemas.
func (r *replay) copiesOfTables(topic string) events.Tables {
	copies := map[*replayTable]*events.Table{}
	return route.TablesFunc(func(source checkpoint.Source) (*events.Table, error) {
		table := r.tables[r.pipeline.Routes.TableOf(topic, source)]
		if table == nil || len(table.runs) == 0 {
			return nil, nil
		}
		if copies[table] == nil {
			copies[table] = new(table.decoded)
		}
		return copies[table], nil
	})
}
