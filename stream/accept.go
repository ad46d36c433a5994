package stream

import (
	"fmt"
	"math"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
)

// accept moves a decoded chunk into the sinks. It returns ended when the
// pipeline must stop at a record; all before that record is accepted.
func (s *session) accept(j *job) (ended, err error) {
	chunk, out := j.chunk, j.outcome
	defer chunk.Release()
	p := chunk.Partition
	if j.err != nil || out.stale() || s.carried[p].records != nil {
		if out, err = s.redo.decode(s, chunk, math.MaxInt64, true); err != nil {
			return nil, err
		}
	}
	before := s.positions[p]
	after := checkpoint.Position{Origin: before.Origin, Next: chunk.Next, Last: out.last}
	if out.carried != nil {
		after.Next, after.Last = out.carried[0].Offset, checkpoint.Fingerprint{}
	}
	if s.stopOnError && len(out.letters) > 0 {
		bad := out.letters[0]
		ended, after.Next, after.Last = stoppedAt(bad), bad.Offset, checkpoint.Fingerprint{}
		if out, err = s.redo.decode(s, chunk, bad.Offset, true); err != nil {
			return nil, err
		}
	}
	if after.Last.Sum == 0 {
		after.Last = before.Last
	}

	// A halted table stays at the first record that it missed in each partition.
	holdAt := func(sink *sink, offset int64) {
		if _, held := sink.held[p]; !held {
			sink.held[p] = checkpoint.Position{Origin: before.Origin, Next: offset, Last: before.Last}
		}
	}
	for table, t := range out.touched {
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
				s.haltSink(sink, p, changes.Offset, err)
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
			s.haltSink(sink, p, halt.Offset, halt.Err)
			holdAt(sink, halt.Offset)
		}
	}
	s.dead.add(out.letters)

	s.positions[p], s.carried[p] = after, carry{out.carried, chunk.Next}
	s.uncommitted.moved = true
	s.uncommitted.records += int64(out.records)
	s.reportAccepted(chunk, out)
	if fixed, ok := s.routes.fixed(); ok && s.sinks[fixed].halt != nil {
		ended = errHalted
	}
	return ended, nil
}

func stoppedAt(bad DeadLetter) error {
	return fmt.Errorf("stopped at offset %d of partition %s/%d, as onError asks: %s. Mend the cause, or set onError: deadLetter to go past it",
		bad.Offset, bad.Topic, bad.Partition, bad.Reason)
}

// truncate empties a table if that is certainly what the source did. Kafka
// orders a truncate only against its own partition, and a table with several
// sources would lose the others' rows.
func (s *session) truncate(sink *sink, p checkpoint.Partition) error {
	alone := s.survey.topics[p.Topic].Partitions == 1 && s.sources[sink.name.String()] != manySources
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

// haltSink stops one table. The others go on, and the low mark waits for it.
func (s *session) haltSink(sink *sink, p checkpoint.Partition, offset int64, cause error) {
	err := fmt.Errorf("table %s stopped at offset %d of partition %s: %w", sink.name, offset, p, cause)
	s.lock.Lock()
	sink.halt = err
	s.lock.Unlock()
	s.status.update(func(status *Status) { status.Halted = append(status.Halted, err) })
	if _, fixed := s.routes.fixed(); !fixed {
		s.log.Error("a table has stopped; the others go on", zap.Error(err))
	}
}
