package stream

// This file keeps a gap from being filled across a dead letter. The letter may hold the value that a later event leaves
// out as unchanged, so the row's stored values count as stale until an event gives all of them again.

import (
	"context"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/zeebo/xxh3"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
)

// rowID stands for one row of a source.
type rowID = xxh3.Uint128

// loss is a dead letter of some row.
type loss struct {
	offset int64
	// earlier says that it was stored before this session, which may yet apply its record.
	earlier bool
}

// partitionLosses is one partition's dead letters, and what has come since.
type partitionLosses struct {
	byRow map[rowID][]loss
	// whole has the offset of each such row's last event with all its values, among the records in [from, to).
	whole    map[rowID]int64
	from, to int64
}

// losses belongs to a session's own goroutine. The zero value is ready.
type losses struct {
	loaded     bool
	partitions map[checkpoint.Partition]*partitionLosses
}

// reader returns the session's own.
func (s *session) reader() envelopes.Reader {
	if s.envelopes == nil {
		s.envelopes, _ = envelopes.NewReader(s.Format, s.decoding(s.work).Schemas) // the configuration knows the formats
	}
	return s.envelopes
}

// identify returns the row that a record is about, first by its source and key, then by its Kafka key alone, which is
// all that garbage has. It also reports whether the record gives the whole row, or deletes it.
func (s *session) identify(topic string, record events.Record) (ids []rowID, whole bool) {
	reader := s.reader()
	defer reader.Release()
	var e envelopes.Event
	if record.Value != nil && reader.Read(record.Value, &e) == nil && len(e.Rows) > 0 {
		source, key := events.SourceOf(&e), record.Key
		if len(key) == 0 {
			key = events.KeyText(&e, s.keyNames(topic, &e))
		}
		if len(key) > 0 {
			ids = append(ids, xxh3.Hash128(fmt.Appendf(nil, "%q %s", source, key)))
		}
		whole = events.IsWhole(&e, reader.Traits())
	}
	if len(record.Key) > 0 {
		ids = append(ids, xxh3.Hash128(record.Key))
	}
	return ids, whole
}

func (s *session) keyNames(topic string, e *envelopes.Event) []string {
	names := e.KeyColumns()
	to, _ := s.routes.route(topic, events.SourceOf(e))
	switch schema := s.survey.states[to.name.String()].Schema; {
	case names != nil || to.rules == nil:
		return names
	case len(to.rules.options.Key) > 0:
		return to.rules.options.Key
	case s.sinks[to.name] != nil && s.sinks[to.name].schema != nil:
		return events.KeyNames(s.sinks[to.name].schema)
	case schema != nil:
		return events.KeyNames(schema)
	}
	return nil
}

// noteLoss records a dead letter.
func (s *session) noteLoss(letter DeadLetter, earlier bool) {
	ids, _ := s.identify(letter.Topic, letter.record())
	if len(ids) == 0 {
		return
	}
	if s.losses.partitions == nil {
		s.losses.partitions = map[checkpoint.Partition]*partitionLosses{}
	}
	p := s.losses.partitions[letter.source()]
	if p == nil {
		p = &partitionLosses{byRow: map[rowID][]loss{}, whole: map[rowID]int64{}, from: math.MaxInt64}
		s.losses.partitions[letter.source()] = p
	}
	p.byRow[ids[0]] = append(p.byRow[ids[0]], loss{letter.Offset, earlier})
}

// mayHaveGaps reports whether any of the session's tables can take values from stored rows.
func (s *session) mayHaveGaps() bool {
	if s.reader().Traits().Changes {
		return true
	}
	return slices.ContainsFunc(slices.Collect(maps.Values(s.sinks)), func(k *sink) bool {
		return len(k.rules.options.Key) > 0 || k.schema != nil && len(k.schema.Key) > 0
	})
}

// markLosses notes a part's dead letters, and marks its partial records that come after one of their row.
func (s *session) markLosses(ctx context.Context, p checkpoint.Partition, out *outcome) error {
	if len(out.letters) > 0 && s.mayHaveGaps() {
		for _, letter := range out.letters {
			s.noteLoss(letter, false)
		}
	}
	if len(out.partial) == 0 {
		return nil
	}
	if !s.losses.loaded {
		for letter, err := range DeadLetters(s.work, s.lake.Warehouse, s.Name, "") {
			if err != nil {
				return err
			}
			s.noteLoss(letter, true)
		}
		s.losses.loaded = true
	}
	for _, changes := range out.Changes {
		// Earlier letters from here on are records that this session decodes again.
		unread := max(s.started[p].Next, out.touched[changes.Table].sink.applied[p].Next)
		if err := s.markRun(ctx, p, changes, out.partial, unread); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) markRun(
	ctx context.Context, p checkpoint.Partition, changes events.Changes, records map[int64]*partialRecord, unread int64,
) (err error) {
	if s.losses.partitions[p] == nil {
		return nil
	}
	for i, cell := range changes.Unchanged {
		if i > 0 && changes.Unchanged[i-1].Row == cell.Row {
			continue
		}
		record := records[changes.Offsets[cell.Row]]
		// After a key change, the values are those of the row that the record before deleted.
		about := record
		if cell.Moved && cell.Row > 0 && records[changes.Offsets[cell.Row-1]] != nil {
			about = records[changes.Offsets[cell.Row-1]]
		}
		lost, err := s.lossBefore(ctx, about.DeadLetter, unread)
		if err != nil {
			return err
		}
		if lost >= 0 {
			record.afterLoss = fmt.Errorf("the event leaves its value out as unchanged, and the row's change at offset %d "+
				"is a dead letter, which may have set it; apply that with `%s`", lost, s.command("dead-letters replay"))
		}
	}
	return nil
}

// lossBefore returns the offset of a dead letter that makes the stored values of a record's row stale, or -1.
func (s *session) lossBefore(ctx context.Context, record DeadLetter, unread int64) (int64, error) {
	p := s.losses.partitions[record.source()]
	ids, _ := s.identify(record.Topic, record.record())
	for _, id := range ids {
		latest := int64(-1)
		for _, l := range p.byRow[id] {
			if l.offset < record.Offset && (!l.earlier || l.offset < unread) {
				latest = max(latest, l.offset)
			}
		}
		if latest < 0 {
			continue
		}
		if err := s.findWholeRows(ctx, record.source(), latest+1, record.Offset); err != nil {
			return 0, err
		}
		if p.whole[id] <= latest {
			return latest, nil
		}
	}
	return -1, nil
}

// findWholeRows reads a partition again, to know the last whole event of each row with a loss in [from, to).
func (s *session) findWholeRows(ctx context.Context, partition checkpoint.Partition, from, to int64) error {
	p := s.losses.partitions[partition]
	if from < p.from || to < p.to {
		clear(p.whole)
		p.from, p.to = from, from
	}
	start := max(p.to, s.survey.logs[partition].Start)
	err := s.survey.reread(ctx, partition, start, to, func(chunk events.Chunk) error {
		for _, record := range chunk.Records {
			ids, whole := s.identify(partition.Topic, record)
			for _, id := range ids {
				if whole && p.byRow[id] != nil {
					p.whole[id] = record.Offset
				}
			}
		}
		return nil
	})
	p.to = to
	return err
}
