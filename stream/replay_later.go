package stream

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// laterRecords is what Kafka shows of the changes since some dead letters. A
// table keeps no trace of a deleted row, so only the log can say what is newest.
type laterRecords struct {
	// newest has an entry for each key of a letter.
	newest    map[tableKey]*laterChanges
	truncated map[*sink]marks
	// unseen marks records that are gone or cannot be read, and so may have changed any row.
	unseen marks
}

// laterChanges is the records that changed one key.
type laterChanges struct {
	// whole marks those that gave every column, or deleted the row. columns marks, by ID, those that gave only some.
	whole   marks
	columns map[int]marks
	// moved marks those that took the row's values to another key.
	moved marks
}

type tableKey struct {
	table *sink
	key   lake.KeyHash
}

// marks holds the newest record of some kind in each partition.
type marks map[checkpoint.Partition]events.Record

func (m marks) note(p checkpoint.Partition, offset, timestamp int64) {
	m[p] = events.Record{Offset: max(m[p].Offset, offset), Timestamp: max(m[p].Timestamp, timestamp)}
}

// after orders by offset within the letter's partition, and by time across partitions.
func (m marks) after(l *Replayed) bool {
	for p, record := range m {
		if p == l.source() && record.Offset > l.Offset || p != l.source() && record.Timestamp >= l.Timestamp.UnixMilli() {
			return true
		}
	}
	return false
}

// judge says what becomes of a letter's row, which leaves out the unchanged cells. If later records have changed only
// some of its columns, it is applied, and judge returns cells for those, which are to keep their stored values.
func (later *laterRecords) judge(k *sink, key lake.KeyHash, l *Replayed, op rows.Op, unchanged []events.Cell) (Outcome, []events.Cell) {
	changes := cmp.Or(later.newest[tableKey{k, key}], &laterChanges{})
	switch {
	case later.truncated[k].after(l):
		return Superseded, nil
	case changes.moved.after(l):
		l.keep("the row has another key since, under which it may lack this record's values; have the source send the row again")
		return Kept, nil
	case changes.whole.after(l):
		return Superseded, nil
	}
	var newer []events.Cell
	touched, contributes := false, false
	for _, f := range k.schema.Fields {
		given := !slices.ContainsFunc(unchanged, func(cell events.Cell) bool { return cell.Field == f.ID })
		switch overwritten := changes.columns[f.ID].after(l); {
		case overwritten && given && !slices.Contains(k.schema.Key, f.ID):
			touched, newer = true, append(newer, events.Cell{Field: f.ID})
		case overwritten:
			touched = true
		case given:
			contributes = true
		}
	}
	switch {
	case touched && (!contributes || op == rows.Delete):
		return Superseded, nil
	case len(k.schema.Key) > 0 && later.unseen.after(l):
		l.keep("some later records are gone from Kafka or cannot be read, so the row may have a newer version; have the source send the row again")
		return Kept, nil
	}
	return Applied, newer
}

func (r *replay) readLaterRecords() (*laterRecords, error) {
	later := &laterRecords{newest: map[tableKey]*laterChanges{}, truncated: map[*sink]marks{}, unseen: marks{}}
	from, to, earliest := map[checkpoint.Partition]int64{}, map[checkpoint.Partition]int64{}, time.Now()
	for k, runs := range r.runs {
		later.truncated[k] = marks{}
		for _, run := range runs {
			if run.Batch.Len == 0 || len(run.Batch.Schema.Key) == 0 && (r.Format == "json" || r.Format == "avro") {
				continue // plain rows that append are never undone
			}
			if len(run.Batch.Schema.Key) > 0 {
				for _, key := range lake.HashKeys(nil, &run.Batch, run.Batch.Schema.Key) {
					later.newest[tableKey{k, key}] = &laterChanges{whole: marks{}, columns: map[int]marks{}, moved: marks{}}
				}
			}
			for _, offset := range run.Offsets {
				if at := r.letter(run.partition, offset).Timestamp; at.Before(earliest) {
					earliest = at
				}
			}
			if known, has := from[run.partition]; !has || run.Offsets[0] < known {
				from[run.partition] = run.Offsets[0]
			}
			for p := range r.survey.logs {
				if _, has := k.stored[p]; has || p == run.partition {
					to[p] = max(to[p], r.survey.appliedUpTo(k.name.String(), p).Next)
				}
			}
		}
	}
	if len(from) == 0 {
		return later, nil
	}
	byTime, err := r.kafka.OffsetsAt(r.work, checkpoint.Sorted(to), earliest)
	if err != nil {
		return nil, err
	}
	for p := range from {
		if _, exists := to[p]; !exists {
			later.unseen.note(p, math.MaxInt64, 0)
		}
	}
	for _, p := range checkpoint.Sorted(to) {
		start := byTime[p]
		if first, has := from[p]; has {
			start = min(start, first)
		}
		if err := r.readPartition(p, start, to[p], later); err != nil {
			return nil, fmt.Errorf("reading the later records of %s: %w", p, err)
		}
	}
	return later, nil
}

func (r *replay) readPartition(p checkpoint.Partition, from, to int64, later *laterRecords) error {
	log := r.survey.logs[p]
	if !log.Origin.Matches(r.survey.mark.Offsets[p].Origin) || to > log.End {
		later.unseen.note(p, math.MaxInt64, math.MaxInt64)
		return nil
	}
	// What retention has removed is no newer than the first record that is left.
	lostHead := log.Start > 0 && from <= log.Start
	decoder, err := r.newDecoder()
	if err != nil {
		return err
	}
	err = r.survey.reread(r.work, p, max(from, log.Start), to, func(chunk events.Chunk) error {
		if lostHead && len(chunk.Records) > 0 {
			later.unseen.note(p, log.Start-1, chunk.Records[0].Timestamp-1)
			lostHead = false
		}
		chunk.Records = slices.DeleteFunc(chunk.Records, func(record events.Record) bool {
			l := r.letter(p, record.Offset)
			if l != nil && l.Timestamp.UnixMilli() != record.Timestamp {
				later.unseen.note(p, math.MaxInt64, 0) // the letter is from an earlier topic of this name
			}
			return l != nil
		})
		return r.noteChanges(decoder, chunk, later)
	})
	if lostHead {
		later.unseen.note(p, log.Start-1, math.MaxInt64)
	}
	return err
}

func (r *replay) noteChanges(decoder *events.Decoder, chunk events.Chunk, later *laterRecords) error {
	p := checkpoint.Partition{Topic: chunk.Topic, ID: chunk.Partition}
	copies, sinks := map[*sink]*events.Table{}, map[*events.Table]*sink{}
	result, err := decoder.Decode(chunk, routeFunc(func(source events.Source) (*events.Table, error) {
		to, _ := r.routes.route(p.Topic, source)
		k := r.sinks[to.name]
		if r.runs[k] == nil {
			return nil, nil
		}
		if copies[k] == nil {
			copies[k] = new(*r.views[k])
			sinks[copies[k]] = k
		}
		return copies[k], nil
	}))
	if err != nil {
		return err
	}
	times := make(map[int64]int64, len(chunk.Records))
	for _, record := range chunk.Records {
		times[record.Offset] = record.Timestamp
	}
	for _, reject := range result.Rejects {
		later.unseen.note(p, chunk.Records[reject.Record].Offset, chunk.Records[reject.Record].Timestamp)
	}
	if last := len(chunk.Records) - 1; len(result.Halts) > 0 {
		later.unseen.note(p, chunk.Records[last].Offset, chunk.Records[last].Timestamp)
	}
	for _, changes := range result.Changes {
		k := sinks[changes.Table]
		if changes.Truncate && k.rules.truncates != "skip" {
			later.truncated[k].note(p, changes.Offset, times[changes.Offset])
		}
		for _, row := range changes.Unlocated {
			later.unseen.note(p, changes.Offsets[row], times[changes.Offsets[row]])
		}
		later.noteRows(k, p, changes, times)
	}
	return nil
}

func (later *laterRecords) noteRows(k *sink, p checkpoint.Partition, changes events.Changes, times map[int64]int64) {
	keys, cells := lake.HashKeys(nil, &changes.Batch, changes.Batch.Schema.Key), changes.Unchanged
	for row, key := range keys {
		offset := changes.Offsets[row]
		var unchanged []int
		for ; len(cells) > 0 && int(cells[0].Row) == row; cells = cells[1:] {
			if !cells[0].Moved {
				unchanged = append(unchanged, cells[0].Field)
			} else if old := later.newest[tableKey{k, keys[row-1]}]; old != nil {
				old.moved.note(p, offset, times[offset])
			}
		}
		touched := later.newest[tableKey{k, key}]
		if touched == nil {
			continue
		}
		if unchanged == nil {
			touched.whole.note(p, offset, times[offset])
			continue
		}
		for _, f := range changes.Batch.Schema.Fields {
			if slices.Contains(unchanged, f.ID) {
				continue
			}
			if touched.columns[f.ID] == nil {
				touched.columns[f.ID] = marks{}
			}
			touched.columns[f.ID].note(p, offset, times[offset])
		}
	}
}
