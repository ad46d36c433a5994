package stream

import (
	"context"
	"fmt"
	"math"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// accept moves a decoded chunk into the sinks. It returns ended when the
// pipeline must stop at a record; all before that record is accepted.
func (s *session) accept(ctx context.Context, j *job) (ended, err error) {
	chunk, out := j.chunk, j.outcome
	defer chunk.Release()
	s.backfills.recordsRead()
	if j.err != nil || out.stale(s, chunk.Partition.Topic) || s.carried[chunk.Partition].records != nil {
		out = nil
	}
	// A chunk whose rows would take much memory comes in parts.
	for from := chunk.From; ; from, out = out.next, nil {
		if out == nil {
			if out, err = s.redo.decode(s, chunk, from, math.MaxInt64, true); err != nil {
				return nil, err
			}
		}
		ended, err = s.acceptPart(ctx, chunk, from, out)
		if ended != nil || err != nil || out.next >= chunk.Next {
			return ended, err
		}
		if ctx.Err() != nil {
			return context.Cause(ctx), nil
		}
		if err := s.relieve(); err != nil {
			return nil, err
		}
	}
}

func (s *session) acceptPart(ctx context.Context, chunk *kafka.Chunk, from int64, out *outcome) (ended, err error) {
	p := chunk.Partition
	before := s.positions[p]
	after := checkpoint.Position{Origin: before.Origin, Next: out.next, Last: out.last}
	if out.carried != nil {
		after.Next, after.Last = out.carried[0].Offset, checkpoint.Fingerprint{}
	}
	if s.stopOnError && len(out.letters) > 0 {
		bad := out.letters[0]
		ended, after.Next, after.Last = stoppedAt(bad), bad.Offset, checkpoint.Fingerprint{}
		if out, err = s.redo.decode(s, chunk, from, bad.Offset, true); err != nil {
			return nil, err
		}
	}
	if after.Last.Sum == 0 {
		after.Last = before.Last
	}
	if err := s.markLosses(ctx, p, out); ctx.Err() != nil && err != nil {
		return context.Cause(ctx), nil
	} else if err != nil {
		return nil, err
	}
	if err := s.makeWayFor(out); err != nil {
		return nil, err
	}

	s.addChanges(p, out)
	s.keepLetters(out.letters)
	s.noteSources(p.Topic, out.Sources)
	s.noteMatched(out.Matched)
	s.positions[p], s.carried[p] = after, carry{out.carried, out.next}
	s.uncommitted.moved = true
	s.uncommitted.records += int64(out.Records)
	s.reportAccepted(chunk, out)
	if s.onlyTableHalted() {
		ended = errHalted
	}
	return ended, nil
}

// makeWayFor writes out, or commits, the earlier rows that cannot stay where they are beside an outcome's.
func (s *session) makeWayFor(out *outcome) error {
	for _, changes := range out.Changes {
		// Rows are located by a scan, which sees only what is committed.
		if len(changes.Unlocated) > 0 && out.touched[changes.Table].sink.flushed {
			return s.commit()
		}
	}
	var narrow []*sink
	for table, t := range out.touched {
		if t.schema == nil || table.Schema == t.schema {
			continue
		}
		// Each buffered row would get a null for each new column.
		added, nulls := rows.Width(table.Schema.Fields)-rows.Width(t.schema.Fields), 0
		for i := range t.sink.buffer.batches {
			nulls += added * t.sink.buffer.batches[i].LongestColumn()
		}
		if nulls > s.currentLimits().cells {
			narrow = append(narrow, t.sink)
		} else {
			t.sink.buffered += int64(nulls) * cellBytes
			s.uncommitted.buffered += int64(nulls) * cellBytes
		}
	}
	if len(narrow) == 0 {
		return nil
	}
	if err := s.flush(narrow); err != nil {
		return err
	}
	return s.makeWayFor(out)
}

// addChanges gives the sinks an outcome's schemas, rows and halts.
func (s *session) addChanges(p checkpoint.Partition, out *outcome) {
	// A halted table stays at the first record that it missed in each partition.
	before := s.positions[p]
	holdAt := func(sink *sink, offset int64) {
		if _, held := sink.held[p]; !held {
			sink.held[p] = checkpoint.Position{Origin: before.Origin, Next: offset, Last: before.Last}
		}
	}
	for table, t := range out.touched {
		if table.Skipped {
			s.backfills.noteSkipped(t.sink.name)
		}
		if t.halted {
			holdAt(t.sink, before.Next)
		} else if table.Schema != t.schema {
			s.lock.Lock()
			t.sink.schema = table.Schema
			s.lock.Unlock()
		}
	}
	for _, changes := range out.Changes {
		sink := out.touched[changes.Table].sink
		if changes.Truncate && sink.halt == nil {
			if err := s.truncate(sink, p); err != nil {
				s.haltSink(sink, p, events.Halt{Offset: changes.Offset, Err: err})
				holdAt(sink, changes.Offset)
			}
		}
		if sink.halt == nil {
			s.uncommitted.buffered += sink.add(p, changes, out.partial)
			s.uncommitted.rows += int64(changes.Batch.Len)
		}
	}
	for _, halt := range out.Halts {
		if sink := out.touched[halt.Table].sink; sink.halt == nil {
			s.haltSink(sink, p, halt)
			holdAt(sink, halt.Offset)
		}
	}
}

func stoppedAt(bad DeadLetter) error {
	return fmt.Errorf("stopped at offset %d of partition %s/%d, as onError asks: %s. Repair the cause, or set onError: deadLetter to go past it",
		bad.Offset, bad.Topic, bad.Partition, bad.Reason)
}

// truncate empties a table if that is certainly what the source did. Kafka
// orders a truncate only against its own partition, and a table with several
// sources would lose the others' rows.
func (s *session) truncate(sink *sink, p checkpoint.Partition) error {
	alone := s.survey.topics[p.Topic].Partitions == 1 && sink.source != checkpoint.ManySources
	for other := range sink.fed {
		alone = alone && other == p
	}
	for other := range sink.stored {
		alone = alone && other == p
	}
	const remedy = "set truncates: apply to empty the table in the order that events are read, or truncates: skip to keep its rows"
	switch policy := sink.rules.truncates; {
	case policy == "skip":
		return nil
	case policy == "stop", policy == "" && sink.rules.options.Mode == events.SoftDelete:
		return fmt.Errorf("the source table was truncated; %s", remedy)
	case policy != "apply" && !alone:
		return fmt.Errorf("the source table was truncated, and the table is fed by several partitions or sources, so it is not known which rows came first; %s", remedy)
	}
	s.uncommitted.buffered -= sink.truncate()
	return nil
}
