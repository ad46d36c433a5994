package partial

// This file keeps a gap from being filled across a dead letter. The letter may hold the value that a later event leaves
// out as unchanged, so the row's stored values count as stale until an event gives all of them again.

import (
	"context"
	"fmt"
	"math"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream/deadletter"
)

// Losses knows which rows have lost a change to a dead letter. It is not safe for concurrent use.
type Losses struct {
	history    *History
	partitions map[checkpoint.Partition]*partitionLosses
}

// partitionLosses is one partition's dead letters, and what has come since.
type partitionLosses struct {
	byRow map[rowID][]loss
	// lastWhole has the offset of each such row's last event with all its values, among the records in [from, to).
	lastWhole map[rowID]int64
	from, to  int64
}

// loss is one dead letter of a row.
type loss struct {
	offset int64
	// stored says that the letter was read from the dead-letter table. This session may yet apply its record.
	stored bool
}

// NewLosses returns a Losses without any letters.
func NewLosses(history *History) *Losses {
	return &Losses{history: history, partitions: map[checkpoint.Partition]*partitionLosses{}}
}

// Add enters a letter that this session, or this replay, has made.
func (l *Losses) Add(letter deadletter.Letter) { l.add(letter, false) }

// AddStored enters a letter that was read from the dead-letter table.
func (l *Losses) AddStored(letter deadletter.Letter) { l.add(letter, true) }

func (l *Losses) add(letter deadletter.Letter, stored bool) {
	ids, _ := l.history.identify(letter.Topic, letter.AsRecord())
	if len(ids) == 0 {
		return
	}
	p := l.partitions[letter.From()]
	if p == nil {
		p = &partitionLosses{byRow: map[rowID][]loss{}, lastWhole: map[rowID]int64{}, from: math.MaxInt64}
		l.partitions[letter.From()] = p
	}
	p.byRow[ids[0]] = append(p.byRow[ids[0]], loss{offset: letter.Offset, stored: stored})
}

// MarkStale marks the records of a run whose gaps come after a dead letter of their row. Stored letters from the
// offset rereadFrom on do not count, because this session decodes their records again.
func (l *Losses) MarkStale(
	ctx context.Context, p checkpoint.Partition, changes events.Changes, records Records, rereadFrom int64,
) error {
	if l.partitions[p] == nil {
		return nil
	}
	for i, cell := range changes.Unchanged {
		if !isFirstOfRow(changes.Unchanged, i) {
			continue
		}
		record := records[changes.Offsets[cell.Row]]
		// After a key change, the values are those of the row that the record before deleted.
		about := record
		if cell.Moved && cell.Row > 0 && records[changes.Offsets[cell.Row-1]] != nil {
			about = records[changes.Offsets[cell.Row-1]]
		}
		lostAt, lost, err := l.lossBefore(ctx, about, rereadFrom)
		if err != nil {
			return err
		}
		if lost {
			record.stale = fmt.Errorf("the event leaves its value out as unchanged, and the row's change at offset %d "+
				"is a dead letter, which may have set it; apply that with `%s`",
				lostAt, l.history.Survey.Command("dead-letters replay"))
		}
	}
	return nil
}

// lossBefore looks for a dead letter that makes the stored values of a record's row stale.
func (l *Losses) lossBefore(
	ctx context.Context, record *Record, rereadFrom int64,
) (offset int64, lost bool, err error) {
	p := l.partitions[record.From()]
	ids, _ := l.history.identify(record.Topic, record.AsRecord())
	for _, id := range ids {
		latest := int64(-1)
		for _, letter := range p.byRow[id] {
			isReread := letter.stored && letter.offset >= rereadFrom
			if letter.offset < record.Offset && !isReread {
				latest = max(latest, letter.offset)
			}
		}
		if latest < 0 {
			continue
		}
		if err := l.findWholeEvents(ctx, record.From(), latest+1, record.Offset); err != nil {
			return 0, false, err
		}
		if p.lastWhole[id] <= latest {
			return latest, true, nil
		}
	}
	return 0, false, nil
}

// findWholeEvents makes lastWhole cover the offsets [from, to). It reads only what earlier calls have not.
func (l *Losses) findWholeEvents(ctx context.Context, partition checkpoint.Partition, from, to int64) error {
	p := l.partitions[partition]
	if from < p.from || to < p.to {
		clear(p.lastWhole)
		p.from, p.to = from, from
	}
	survey := l.history.Survey
	start := max(p.to, survey.Logs[partition].Start)
	p.to = to
	return survey.Reread(ctx, partition, start, to, func(chunk events.Chunk) error {
		for _, record := range chunk.Records {
			ids, whole := l.history.identify(partition.Topic, record)
			for _, id := range ids {
				if whole && p.byRow[id] != nil {
					p.lastWhole[id] = record.Offset
				}
			}
		}
		return nil
	})
}
