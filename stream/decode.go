package stream

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// errNotOpen is a worker's answer for a source that only the session can admit.
var errNotOpen = errors.New("the source has no open table yet")

// job is a chunk on its way through the decode workers.
type job struct {
	chunk   *kafka.Chunk
	decoded chan struct{}
	outcome *outcome
	err     error
}

// outcome is a decoded chunk. It holds only if the tables that it touched are
// still as it found them; otherwise the session decodes the chunk again. The
// result is thus that of decoding every chunk in order, whatever the cores.
type outcome struct {
	events.Result
	touched map[*events.Table]touch
	records int
	last    checkpoint.Fingerprint
	letters []DeadLetter
	// firstTimestamp and lastTimestamp are those of the records, if there are any.
	firstTimestamp, lastTimestamp int64
	// partial holds, by offset, the records that left cells unchanged. They
	// become dead letters if the stored row turns out to be missing.
	partial map[int64]DeadLetter
	// carried is the chunk's tail that was left undecoded, to go before the next one.
	carried []events.Record
}

// touch is a sink as a chunk found it.
type touch struct {
	sink   *sink
	schema *rows.Schema
	halted bool
}

func (o *outcome) stale() bool {
	for _, t := range o.touched {
		if t.schema != t.sink.schema || t.halted != (t.sink.halt != nil) {
			return true
		}
	}
	return false
}

// startDecoding fetches and decodes in the background. The queue it returns
// has each partition's chunks in order, and its length is the back-pressure.
func (s *session) startDecoding(ctx context.Context, tasks *sync.WaitGroup, fail func(error)) <-chan *job {
	s.reportOpened()
	limits := s.currentLimits()
	queue, work := make(chan *job, limits.queued), make(chan *job, limits.queued)
	for range limits.workers {
		tasks.Go(func() {
			var d chunkDecoder
			for {
				select {
				case <-ctx.Done():
					return
				case j := <-work:
					j.outcome, j.err = d.decode(s, j.chunk, math.MaxInt64, false)
					close(j.decoded)
				}
			}
		})
	}
	from := map[checkpoint.Partition]kafka.Start{}
	for p, at := range s.started {
		from[p] = kafka.Start{Offset: at.Next, Origin: at.Origin}
	}
	if len(from) == 0 {
		return queue
	}
	tasks.Go(func() {
		fail(s.kafka.Fetch(ctx, from, limits.fetchBytes, func(chunk *kafka.Chunk) error {
			if s.goal != nil && chunk.From >= s.goal[chunk.Partition] {
				chunk.Release()
				return nil
			}
			j := &job{chunk: chunk, decoded: make(chan struct{})}
			for _, to := range []chan *job{queue, work} {
				select {
				case <-ctx.Done():
					return ctx.Err()
				case to <- j:
				}
			}
			return nil
		}))
	})
	return queue
}

// chunkDecoder is one goroutine's reusable buffers. The zero value is ready.
type chunkDecoder struct {
	decoder *events.Decoder
	scratch kafka.Scratch
	records []events.Record
}

// decode decodes a chunk's records below an offset. Only the session's own
// goroutine may pass admit, which opens tables and puts carried records first.
func (d *chunkDecoder) decode(s *session, chunk *kafka.Chunk, below int64, admit bool) (out *outcome, err error) {
	if d.decoder == nil {
		if d.decoder, err = events.NewDecoder(s.decoding(s.work)); err != nil {
			return nil, err
		}
	}
	out = &outcome{touched: map[*events.Table]touch{}}
	p := chunk.Partition
	if d.records = d.records[:0]; admit {
		d.records = append(d.records, s.carried[p].records...)
	}
	carriedIn := len(d.records)
	out.last, err = chunk.Read(&d.scratch, func(offset, timestamp int64, key, value []byte) {
		d.records = append(d.records, events.Record{Offset: offset, Timestamp: timestamp, Key: key, Value: value})
	})
	if err != nil {
		return nil, err
	}
	halfChange := len(d.records) == carriedIn || d.scratch.LastHasHeader(newKeyHeader)
	if halfChange && below == math.MaxInt64 && s.survey.topics[p.Topic].Partitions == 1 && strings.HasPrefix(s.Format, "debezium") {
		d.records, out.carried = cutLastDelete(d.records)
	}
	d.records = slices.DeleteFunc(d.records, func(r events.Record) bool { return r.Offset >= below })
	view := &view{session: s, partition: p, admit: admit, outcome: out, tables: map[*sink]*events.Table{}}
	if out.Result, err = d.decoder.Decode(events.Chunk{Topic: p.Topic, Partition: p.ID, Records: d.records}, view); err != nil {
		return nil, err
	}

	if out.records = len(d.records); out.records > 0 {
		out.firstTimestamp, out.lastTimestamp = d.records[0].Timestamp, d.records[out.records-1].Timestamp
	}
	for _, reject := range out.Rejects {
		out.letters = append(out.letters, newDeadLetter(p, d.records[reject.Record], reject.Reason))
	}
	for _, changes := range out.Changes {
		for _, cell := range changes.Unchanged {
			offset := changes.Offsets[cell.Row]
			if _, kept := out.partial[offset]; !kept {
				if out.partial == nil {
					out.partial = map[int64]DeadLetter{}
				}
				i, _ := slices.BinarySearchFunc(d.records, offset, func(r events.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
				out.partial[offset] = newDeadLetter(p, d.records[i], "")
			}
		}
	}
	return out, nil
}

// view implements events.Tables for one chunk. Schemas evolve in its own copies
// of the tables, and reach the sinks only when the chunk is accepted.
type view struct {
	session   *session
	partition checkpoint.Partition
	admit     bool
	outcome   *outcome
	tables    map[*sink]*events.Table
}

func (v *view) Route(source events.Source) (*events.Table, error) {
	s := v.session
	to, err := s.routes.route(v.partition.Topic, source)
	if err != nil || to.rules == nil {
		return nil, err
	}
	if v.admit {
		if err := s.admit(to); err != nil {
			return nil, err
		}
	}
	s.lock.RLock()
	defer s.lock.RUnlock()
	sink := s.sinks[to.name]
	if sink == nil || !sink.sources[to.source] {
		return nil, errNotOpen
	}
	if v.tables[sink] == nil {
		table := &events.Table{Name: to.name.String(), Schema: sink.schema, Options: &sink.rules.options, Applied: sink.applied[v.partition].Next}
		if sink.halt != nil {
			table.Applied = math.MaxInt64
		}
		v.tables[sink], v.outcome.touched[table] = table, touch{sink, sink.schema, sink.halt != nil}
	}
	return v.tables[sink], nil
}
