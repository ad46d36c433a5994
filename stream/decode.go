package stream

// This file decodes chunks, on any number of goroutines, with the result of decoding them one by one in order.
//
// Decoding depends on the tables: on their schemas above all, which earlier records may change. So a worker decodes
// against the tables as it finds them, and notes what it found. The router uses that part only if the tables are
// still the same when its turn comes, and otherwise decodes it again.

import (
	"bytes"
	"errors"
	"math"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/route"
	"lakefeed/stream/source"
)

// noLimit is an offset above all records.
const noLimit = math.MaxInt64

// errTooLargeToQueue is a worker's answer for records so large that the queue must not hold their rows.
var errTooLargeToQueue = errors.New("only the router may decode records this large")

// decodedPart is a run of a chunk's records as rows. A chunk whose rows would take much memory has several parts.
type decodedPart struct {
	events.Result
	chunk *source.Chunk
	// next is the offset up to which the chunk was read, and last is the newest record before that.
	next int64
	last checkpoint.Fingerprint
	// firstTimestamp and lastTimestamp are those of the records, if there are any.
	firstTimestamp, lastTimestamp int64

	letters []deadletter.Letter
	// partial holds the records whose rows need a value or a key from a stored row.
	partial partial.Records
	// heldBack is the first half of a key change at the part's end. It is decoded with the next part.
	heldBack []events.Record

	// views holds a view of each table that the part has records for, by the decoder's copy of the table.
	views map[*events.Table]*tableView
	// topicSources is how many sources the topic was known to carry.
	topicSources int
	// unadmitted lists the destinations that a worker had to skip, because only the router may open a table or let a
	// new source feed it. See tableSet.admit.
	unadmitted []route.Destination

	// stopsPipeline and stopsAt are set by the router if onError asks to stop at the record that follows the part.
	stopsPipeline error
	stopsAt       int64
}

// chunkDecoder is one goroutine's decoder and buffers.
type chunkDecoder struct {
	*scope
	tables   *tableSet
	unpacker source.Unpacker
	// decoder is made on first use.
	decoder *events.Decoder
	records []events.Record
}

func newChunkDecoder(s *scope, tables *tableSet) *chunkDecoder {
	return &chunkDecoder{scope: s, tables: tables, unpacker: s.source.NewUnpacker()}
}

// decodeAhead decodes a chunk's first part, on a worker.
func (d *chunkDecoder) decodeAhead(chunk *source.Chunk) (*decodedPart, error) {
	defer d.forgetRecords()
	unpacked, err := d.unpack(chunk, chunk.From, nil)
	if err != nil {
		return nil, err
	}
	size := 0
	for i := range unpacked.Records {
		size += len(unpacked.Records[i].Value)
	}
	if size > 2*source.PartBytes {
		d.unpacker = d.source.NewUnpacker() // the old one's buffers have grown to that size
		return nil, errTooLargeToQueue
	}
	part := newPart(chunk, unpacked)
	records := d.holdBack(part, unpacked.Records, unpacked.EndsInKeyChange)
	if err := d.decode(part, chunk.From, records, newPartTables(d.tables, part)); err != nil {
		return nil, err
	}
	return part, nil
}

// decodeInOrder decodes the next part of a chunk, on the router's goroutine. It puts the records that the last part
// held back first, and leaves out the records at or past the offset limit.
func (d *chunkDecoder) decodeInOrder(chunk *queuedChunk, heldBack []events.Record, limit int64) (*decodedPart, error) {
	defer d.forgetRecords()
	unpacked, err := d.unpack(chunk.Chunk, chunk.unrouted, heldBack)
	if err != nil {
		return nil, err
	}
	part := newPart(chunk.Chunk, unpacked)
	records := unpacked.Records
	if limit == noLimit {
		nothingNew := len(records) == len(heldBack)
		records = d.holdBack(part, records, unpacked.EndsInKeyChange || nothingNew)
	}
	for len(records) > 0 && records[len(records)-1].Offset >= limit {
		records = records[:len(records)-1]
	}
	tables := newPartTables(d.tables, part)
	tables.mayAdmit = true
	if err := d.decode(part, chunk.unrouted, records, tables); err != nil {
		return nil, err
	}
	return part, nil
}

func (d *chunkDecoder) unpack(chunk *source.Chunk, from int64, before []events.Record) (source.Part, error) {
	unpacked, err := d.unpacker.Unpack(append(d.records[:0], before...), chunk, from, source.PartBytes)
	d.records = unpacked.Records
	return unpacked, err
}

// forgetRecords keeps the reused slice from holding on to a chunk's memory.
func (d *chunkDecoder) forgetRecords() { clear(d.records) }

func newPart(chunk *source.Chunk, unpacked source.Part) *decodedPart {
	return &decodedPart{chunk: chunk, next: unpacked.Next, last: unpacked.Last, views: map[*events.Table]*tableView{}}
}

// holdBack takes the first half of a key change off the end of the records: a delete, and its tombstone if that has
// come. The insert that follows may need long values from the row that the delete removes, so the two must be decoded
// together. Only in a topic of one partition is the insert certain to come next. holdBack copies the first half to
// part.heldBack, and returns the other records.
func (d *chunkDecoder) holdBack(part *decodedPart, records []events.Record, endsInKeyChange bool) []events.Record {
	if !endsInKeyChange || !strings.HasPrefix(d.Format, "debezium") {
		return records
	}
	if !d.survey.HasOnePartition(part.chunk.Partition.Topic) {
		return records
	}
	deleteAt := len(records) - 1
	if deleteAt > 0 && records[deleteAt].Value == nil {
		deleteAt--
	}
	if deleteAt < 0 || records[deleteAt].Value == nil {
		return records
	}
	for _, record := range records[deleteAt:] {
		record.Key = bytes.Clone(record.Key)
		record.Value = bytes.Clone(record.Value)
		part.heldBack = append(part.heldBack, record)
	}
	return records[:deleteAt]
}

// decode fills the part in. It copies what is still needed of the records.
func (d *chunkDecoder) decode(part *decodedPart, from int64, records []events.Record, tables events.Tables) error {
	err := d.makeDecoder()
	if err != nil {
		return err
	}
	p := part.chunk.Partition
	input := events.Chunk{Topic: p.Topic, Partition: p.ID, From: from, Records: records}
	input.Sources, part.topicSources = d.tables.sourcesOf(p.Topic)
	part.Result, err = d.decoder.Decode(input, tables)
	if err != nil {
		return err
	}
	if part.Records < len(records) {
		// The decoder has reached its limit of cells. The rest is another part.
		part.next = records[part.Records].Offset
		part.last = checkpoint.Fingerprint{}
		part.heldBack = nil
		records = records[:part.Records]
	}
	if len(records) > 0 {
		part.firstTimestamp = records[0].Timestamp
		part.lastTimestamp = records[len(records)-1].Timestamp
	}
	for _, reject := range part.Rejects {
		part.letters = append(part.letters, deadletter.New(p, records[reject.Record], reject.Reason))
	}
	part.partial = partial.KeepRecords(p, records, part.Changes)
	return nil
}

func (d *chunkDecoder) makeDecoder() (err error) {
	if d.decoder != nil {
		return nil
	}
	config := d.Decoding(d.work)
	config.MaxCells = d.maxCells
	config.Names = d.Routes.ColumnNames()
	d.decoder, err = events.NewDecoder(config)
	return err
}
