package kafka

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"math"

	"lakefeed/checkpoint"
)

// The positions of the fields in the header of a record batch, message format v2.
const (
	atBaseOffset      = 0
	atLength          = 8
	atLeaderEpoch     = 12
	atMagic           = 16
	atCRC             = 17
	atAttributes      = 21
	atLastOffsetDelta = 23
	atBaseTimestamp   = 27
	atMaxTimestamp    = 35
	atProducerID      = 43
	atRecordCount     = 57
	batchHeaderSize   = 61
)

// The bits of a batch's attributes.
const (
	codecMask         = 0x07
	flagLogAppendTime = 0x08
	flagTransactional = 0x10
	flagControl       = 0x20
)

var (
	castagnoli = crc32.MakeTable(crc32.Castagnoli)

	errMalformed = errors.New("the record batch is malformed")
	errChecksum  = errors.New("the record batch fails its CRC check")
)

// batch is one whole record batch, as stored in the log.
//
// It is parsed here because kafka-go's decoder hides the last offset of a batch, which is needed to step over one
// that compaction has emptied, and drops an error once an earlier batch has decoded. Parsing in place also lets
// records stay compressed until a worker is free to read them.
type batch []byte

func (b batch) int32At(at int) int32 { return int32(binary.BigEndian.Uint32(b[at:])) }
func (b batch) int64At(at int) int64 { return int64(binary.BigEndian.Uint64(b[at:])) }

func (b batch) baseOffset() int64  { return b.int64At(atBaseOffset) }
func (b batch) lastOffset() int64  { return b.baseOffset() + int64(b.int32At(atLastOffsetDelta)) }
func (b batch) leaderEpoch() int32 { return b.int32At(atLeaderEpoch) }
func (b batch) crc() uint32        { return uint32(b.int32At(atCRC)) }
func (b batch) producerID() int64  { return b.int64At(atProducerID) }
func (b batch) recordCount() int   { return int(b.int32At(atRecordCount)) }
func (b batch) codec() byte        { return b[atAttributes+1] & codecMask }
func (b batch) has(flag byte) bool { return b[atAttributes+1]&flag != 0 }

// firstBatch returns the batch that data begins with, or nil if the broker cut it short to fit the response.
func firstBatch(data []byte) (batch, error) {
	if len(data) <= atMagic {
		return nil, nil
	}
	b := batch(data)
	if magic := data[atMagic]; magic != 2 {
		return nil, fmt.Errorf("the records are in message format v%d, "+
			"and only v2 (Kafka 0.11 and later) can be read: "+
			"raise the topic's message.format.version and start after them", magic)
	}
	// The length counts the bytes after its own field.
	size := atLeaderEpoch + int64(b.int32At(atLength))
	if size < batchHeaderSize {
		return nil, errMalformed
	}
	if size > int64(len(data)) {
		return nil, nil
	}
	if b.baseOffset() < 0 || b.lastOffset() < b.baseOffset() || b.lastOffset() == math.MaxInt64 || b.recordCount() < 0 {
		return nil, errMalformed
	}
	return b[:size:size], nil
}

func (b batch) verify() error {
	if crc32.Checksum(b[atAttributes:], castagnoli) != b.crc() {
		return errChecksum
	}
	return nil
}

type record struct {
	offset, timestamp int64
	key, value        []byte
	// headers are still encoded.
	headers []byte
}

// noOffset as a record's offset means that there is no record.
const noOffset = -1

// visitFunc takes one record. Its timestamp is in Unix milliseconds, and a nil key or value is null.
type visitFunc = func(offset, timestamp int64, key, value []byte)

// read checks the batch, decompresses it into scratch, and visits its records at or above from. It returns the last
// one visited, or a record with noOffset.
func (b batch) read(scratch *Scratch, from int64, visit visitFunc) (record, error) {
	last := record{offset: noOffset}
	if err := b.verify(); err != nil || b.recordCount() == 0 {
		return last, err
	}
	data, err := scratch.decompress(b.codec(), b[batchHeaderSize:])
	if err != nil {
		return last, err
	}
	baseOffset, baseTimestamp := b.baseOffset(), b.int64At(atBaseTimestamp)
	usesAppendTime := b.has(flagLogAppendTime)
	lastDelta := b.lastOffset() - baseOffset
	previousDelta := int64(-1)
	for range b.recordCount() {
		body, end := bytesAt(data, 0)
		if len(body) == 0 {
			return last, errMalformed
		}
		data = data[end:]
		// The first byte holds unused attributes.
		timestampDelta, at := varintAt(body, 1)
		offsetDelta, at := varintAt(body, at)
		key, at := bytesAt(body, at)
		value, at := bytesAt(body, at)
		// At least the count of headers must follow.
		if at >= len(body) || offsetDelta <= previousDelta || offsetDelta > lastDelta {
			return last, errMalformed
		}
		previousDelta = offsetDelta
		offset := baseOffset + offsetDelta
		if offset < from {
			continue
		}
		timestamp := baseTimestamp + timestampDelta
		if usesAppendTime {
			timestamp = b.int64At(atMaxTimestamp)
		}
		last = record{offset: offset, timestamp: timestamp, key: key, value: value, headers: body[at:]}
		visit(offset, timestamp, key, value)
	}
	if len(data) != 0 {
		return last, errMalformed
	}
	return last, nil
}

// overrun is the position that varintAt and bytesAt return for a bad field. Reading at it gives overrun again,
// so a whole record needs only one check.
const overrun = math.MaxInt

// varintAt reads a zigzag varint, and returns the position after it. Unlike binary.Varint, it is inlined.
func varintAt(data []byte, at int) (value int64, next int) {
	var zigzag uint64
	for shift := uint(0); at < len(data) && shift < 64; shift += 7 {
		b := data[at]
		at++
		zigzag |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return int64(zigzag>>1) ^ -int64(zigzag&1), at
		}
	}
	return 0, overrun
}

// bytesAt reads a length and that many bytes, and returns the position after them. A length of -1 means null.
// The value keeps the capacity of data, which lets vectorised decoders read past its end.
func bytesAt(data []byte, at int) (value []byte, next int) {
	size, at := varintAt(data, at)
	switch {
	case size == -1:
		return nil, at
	case size < 0 || size > int64(len(data)-at):
		return nil, overrun
	}
	next = at + int(size)
	return data[at:next], next
}

// abortsTransaction reports whether a control batch holds an abort marker. Compaction may have emptied it.
func (b batch) abortsTransaction() (aborts bool, err error) {
	const markerAbort = 0
	_, err = b.read(new(Scratch), 0, func(_, _ int64, key, _ []byte) {
		aborts = len(key) >= 4 && binary.BigEndian.Uint16(key[2:]) == markerAbort // after a 16-bit version
	})
	return aborts, err
}

// LastHasHeader reports whether the last record that a Read with this scratch visited has the named header.
func (s *Scratch) LastHasHeader(name string) bool {
	count, at := varintAt(s.lastHeaders, 0)
	for ; count > 0 && at < len(s.lastHeaders); count-- {
		var key []byte
		key, at = bytesAt(s.lastHeaders, at)
		if string(key) == name {
			return true
		}
		_, at = bytesAt(s.lastHeaders, at) // the value
	}
	return false
}

// fingerprint covers only the fields that compaction and recompression do not change. Tables store fingerprints, so
// this computation must never change.
func (r record) fingerprint() checkpoint.Fingerprint {
	if r.offset == noOffset {
		return checkpoint.Fingerprint{}
	}
	head := binary.BigEndian.AppendUint64(make([]byte, 0, 12), uint64(r.timestamp))
	head = binary.BigEndian.AppendUint32(head, uint32(len(r.key)))
	sum := crc32.Checksum(head, castagnoli)
	sum = crc32.Update(sum, castagnoli, r.key)
	sum = crc32.Update(sum, castagnoli, r.value)
	// The sum is never 0, so that no record has the zero fingerprint.
	return checkpoint.Fingerprint{Offset: r.offset, Sum: max(sum, 1)}
}
