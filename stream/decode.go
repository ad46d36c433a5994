package stream

import (
	"cmp"
	"context"
	"errors"
	"math"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// partBytes is how much of a chunk is decompressed at a time, unless one batch has more.
const partBytes = 4 * mebibyte

// errLeftToSession is a worker's answer for a source that only the session can admit, and for records so
// large that the queue must not hold their rows.
var errLeftToSession = errors.New("only the session can decode the chunk")

// job is a chunk on its way through the decode workers.
type job struct {
	chunk   *kafka.Chunk
	decoded chan struct{}
	outcome *outcome
	err     error
	// leaveQueue makes room for later chunks.
	leaveQueue func()
}

// outcome is a decoded chunk. It holds only if the tables that it touched are
// still as it found them; otherwise the session decodes the chunk again. The
// result is thus that of decoding every chunk in order, whatever the cores.
type outcome struct {
	events.Result
	touched map[*events.Table]touch
	// sources is how many the topic was known to carry.
	sources int
	// next is the offset up to which the chunk was decoded.
	next    int64
	last    checkpoint.Fingerprint
	letters []DeadLetter
	// firstTimestamp and lastTimestamp are those of the records, if there are any.
	firstTimestamp, lastTimestamp int64
	// partial holds, by offset, the records whose rows need a stored one, and the deletes with which their key changes begin.
	partial map[int64]*partialRecord
	// carried is the chunk's tail that was left undecoded, to go before the next one.
	carried []events.Record
}

// touch is a sink as a chunk found it.
type touch struct {
	sink           *sink
	schema         *rows.Schema
	halted, shared bool
}

func (o *outcome) stale(s *session, topic string) bool {
	if o.sources != len(s.sources[topic]) {
		return true
	}
	for _, t := range o.touched {
		if t.schema != t.sink.schema || t.halted != (t.sink.halt != nil) || t.shared != (t.sink.source == checkpoint.ManySources) {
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
	room := semaphore.NewWeighted(limits.queuedBytes)
	for range limits.workers {
		tasks.Go(func() {
			var d chunkDecoder
			for {
				select {
				case <-ctx.Done():
					return
				case j := <-work:
					j.outcome, j.err = d.decode(s, j.chunk, j.chunk.From, math.MaxInt64, false)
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
			size := min(int64(chunk.Size()), limits.queuedBytes)
			if err := room.Acquire(ctx, size); err != nil {
				return err
			}
			j := &job{chunk: chunk, decoded: make(chan struct{}), leaveQueue: func() { room.Release(size) }}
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

// decode decodes a chunk's records in [from, below), or the first part of them. Only the session's
// own goroutine may pass admit, which opens tables and puts carried records first.
func (d *chunkDecoder) decode(s *session, chunk *kafka.Chunk, from, below int64, admit bool) (out *outcome, err error) {
	if d.decoder == nil {
		config := s.decoding(s.work)
		config.MaxCells, config.Names = s.currentLimits().cells, s.routes.columnNames()
		if d.decoder, err = events.NewDecoder(config); err != nil {
			return nil, err
		}
	}
	p := chunk.Partition
	out = &outcome{touched: map[*events.Table]touch{}}
	d.records = d.records[:0]
	defer func() { clear(d.records) }()
	if admit {
		d.records = append(d.records, s.carried[p].records...)
	}
	carriedIn, size := len(d.records), 0
	out.last, out.next, err = chunk.ReadPart(&d.scratch, from, partBytes, func(offset, timestamp int64, key, value []byte) {
		d.records = append(d.records, events.Record{Offset: offset, Timestamp: timestamp, Key: key, Value: value})
		size += len(value)
	})
	if err != nil {
		return nil, err
	}
	if !admit && size > 2*partBytes {
		d.scratch = kafka.Scratch{}
		return nil, errLeftToSession
	}
	halfChange := len(d.records) == carriedIn || d.scratch.LastHasHeader(newKeyHeader)
	records := d.records
	if halfChange && below == math.MaxInt64 && s.survey.topics[p.Topic].Partitions == 1 && strings.HasPrefix(s.Format, "debezium") {
		records, out.carried = cutLastDelete(records)
	}
	for len(records) > 0 && records[len(records)-1].Offset >= below {
		records = records[:len(records)-1]
	}

	input := events.Chunk{Topic: p.Topic, Partition: p.ID, Records: records, From: from}
	input.Sources, out.sources = s.knownSources(p.Topic)
	view := &view{session: s, partition: p, admit: admit, outcome: out, tables: map[*sink]*events.Table{}}
	if out.Result, err = d.decoder.Decode(input, view); err != nil {
		return nil, err
	}
	if out.Records < len(records) {
		out.next, out.last, out.carried = records[out.Records].Offset, checkpoint.Fingerprint{}, nil
	}
	out.keepRecords(p, records[:out.Records])
	return out, nil
}

// keepRecords copies what is still needed of the decoded records.
func (o *outcome) keepRecords(p checkpoint.Partition, records []events.Record) {
	if len(records) > 0 {
		o.firstTimestamp, o.lastTimestamp = records[0].Timestamp, records[len(records)-1].Timestamp
	}
	for _, reject := range o.Rejects {
		o.letters = append(o.letters, newDeadLetter(p, records[reject.Record], reject.Reason))
	}
	keep := func(offset int64) *partialRecord {
		if o.partial == nil {
			o.partial = map[int64]*partialRecord{}
		}
		if o.partial[offset] == nil {
			i, _ := slices.BinarySearchFunc(records, offset, func(r events.Record, offset int64) int { return cmp.Compare(r.Offset, offset) })
			o.partial[offset] = &partialRecord{DeadLetter: newDeadLetter(p, records[i], ""), stopAt: offset}
		}
		return o.partial[offset]
	}
	for _, changes := range o.Changes {
		for _, row := range changes.Unlocated {
			keep(changes.Offsets[row]).relocated = true
		}
		for _, cell := range changes.Unchanged {
			record := keep(changes.Offsets[cell.Row])
			if cell.Moved && cell.Row > 0 {
				record.stopAt = keep(changes.Offsets[cell.Row-1]).Offset
			}
		}
	}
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
	if sink == nil {
		return nil, errLeftToSession
	}
	refusal, settled := sink.admitted[to.source]
	if !settled {
		return nil, errLeftToSession
	}
	table := v.tables[sink]
	if table == nil {
		table = &events.Table{
			Name: to.name.String(), Schema: sink.schema, Options: &sink.rules.options,
			Applied: sink.applied[v.partition].Next, Stop: sink.stops[v.partition],
		}
		if sink.halt != nil {
			table.Applied = math.MaxInt64
		}
		v.tables[sink] = table
		v.outcome.touched[table] = touch{sink, sink.schema, sink.halt != nil, sink.source == checkpoint.ManySources}
	}
	table.Shared = sink.source == checkpoint.ManySources
	if refusal != nil {
		return nil, &events.Blocked{Table: table, Err: refusal}
	}
	return table, nil
}
