package paimon

import (
	"cmp"
	"encoding/binary"
	"errors"
	"math"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/decimal128"
	"github.com/twmb/murmur3"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/lake"
)

// A BinaryRow is Paimon's encoding of keys, partitions and statistics. Paimon hashes and compares its bytes, so
// every byte must be as Java writes it, padding included:
//
//	arity   the number of fields, 4 bytes, big-endian
//	header  a byte for the row's kind, then a null bit for each field, padded to a multiple of 8 bytes
//	slots   8 bytes for each field, little-endian
//	tail    the values that do not fit a slot
//
// The slot of a value in the tail has the value's offset from the header in its high half. Its low half has
// the length or, for a timestamp, the nanoseconds.
const (
	arityBytes   = 4
	slotBytes    = 8
	firstNullBit = 8
	// A string of up to maxInlineBytes lies in its slot, whose last byte is inlineMark plus the length.
	maxInlineBytes = 7
	inlineMark     = 0x80
	// A decimal of up to maxCompactDigits lies in its slot.
	maxCompactDigits = 18
	// A wide decimal and a timestamp of microseconds take this much of the tail, even when they are null.
	wideDecimalBytes     = 16
	microsTimestampBytes = 8

	bucketHashSeed = 42
)

// headerBytes returns the size of the header of a BinaryRow with this many fields.
func headerBytes(fields int) int { return (firstNullBit + fields + 63) / 64 * 8 }

// nullBit locates a field's null bit in the header.
func nullBit(field int) (offset int, mask byte) {
	bit := firstNullBit + field
	return bit / 8, 1 << (bit % 8)
}

// rowEncoder encodes the rows of some primitive columns as BinaryRows.
type rowEncoder struct {
	fields []fieldEncoder
	// buffer holds the row that is being encoded.
	buffer []byte
}

type fieldEncoder struct {
	column arrow.Array
	// slot returns the slot of a value that is not null. It first appends the value to the tail, if it goes there.
	slot func(row int) uint64
	// nullTailBytes is how much of the tail a null takes.
	nullTailBytes int
}

// encoder returns an encoder of a batch's columns with these IDs.
func (s *schema) encoder(b *rows.Batch, ids []int) *rowEncoder {
	e := &rowEncoder{}
	for _, id := range ids {
		e.add(b.Column(id), b.Schema.Fields[b.Schema.Index(id)].Type, s.forms[id])
	}
	return e
}

// add makes a column the next field of the encoded rows.
func (e *rowEncoder) add(column arrow.Array, t rows.Type, form parquet.Form) {
	integerAt, bytesAt := lake.Integers(column), lake.Bytes(column)
	f := fieldEncoder{column: column}
	switch t.Kind {
	case rows.Boolean:
		booleans := column.(*array.Boolean)
		f.slot = func(row int) uint64 {
			if booleans.Value(row) {
				return 1
			}
			return 0
		}
	case rows.Int, rows.Date:
		// Narrow integers are not sign-extended.
		mask := (uint64(1) << cmp.Or(form.Bits, 32)) - 1
		f.slot = func(row int) uint64 { return uint64(integerAt(row)) & mask }
	case rows.Long:
		f.slot = func(row int) uint64 { return uint64(integerAt(row)) }
	case rows.Float:
		floats := column.(*array.Float32)
		f.slot = func(row int) uint64 { return uint64(math.Float32bits(floats.Value(row))) }
	case rows.Double:
		doubles := column.(*array.Float64)
		f.slot = func(row int) uint64 { return math.Float64bits(doubles.Value(row)) }
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		if form.Millis {
			f.slot = func(row int) uint64 { return uint64(integerAt(row) / 1000) }
		} else {
			f.slot = func(row int) uint64 { return e.microsTimestampSlot(integerAt(row)) }
			f.nullTailBytes = microsTimestampBytes
		}
	case rows.Decimal:
		decimals := column.(*array.Decimal128)
		if t.Precision <= maxCompactDigits {
			f.slot = func(row int) uint64 { return decimals.Value(row).LowBits() }
		} else {
			f.slot = func(row int) uint64 { return e.wideDecimalSlot(decimals.Value(row)) }
			f.nullTailBytes = wideDecimalBytes
		}
	case rows.String, rows.Binary:
		f.slot = func(row int) uint64 { return e.bytesSlot(bytesAt(row)) }
	}
	e.fields = append(e.fields, f)
}

// appendTail appends a value, padded to size, and returns a slot with its offset.
func (e *rowEncoder) appendTail(value []byte, size int) uint64 {
	offset := len(e.buffer) - arityBytes
	e.buffer = append(e.buffer, value...)
	e.buffer = append(e.buffer, make([]byte, size-len(value))...)
	return uint64(offset) << 32
}

// bytesSlot puts a short string or binary value in the slot, and a longer one in the tail.
func (e *rowEncoder) bytesSlot(value []byte) uint64 {
	if len(value) > maxInlineBytes {
		padded := (len(value) + 7) / 8 * 8
		return e.appendTail(value, padded) | uint64(len(value))
	}
	var slot [slotBytes]byte
	copy(slot[:], value)
	slot[slotBytes-1] = inlineMark | byte(len(value))
	return binary.LittleEndian.Uint64(slot[:])
}

// microsTimestampSlot puts the milliseconds in the tail, and the remaining nanoseconds in the slot.
func (e *rowEncoder) microsTimestampSlot(micros int64) uint64 {
	millis, restMicros := micros/1000, micros%1000
	if restMicros < 0 {
		millis--
		restMicros += 1000
	}
	var value [microsTimestampBytes]byte
	binary.LittleEndian.PutUint64(value[:], uint64(millis))
	return e.appendTail(value[:], len(value)) | uint64(restMicros*1000)
}

// wideDecimalSlot puts the shortest two's complement in the tail, as Java's BigInteger.toByteArray gives it.
func (e *rowEncoder) wideDecimalSlot(n decimal128.Num) uint64 {
	encoded := lake.DecimalToBytes(n)
	value := encoded[:]
	// A leading byte can go if it only repeats the sign bit of the next.
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return e.appendTail(value, wideDecimalBytes) | uint64(len(value))
}

// encode returns one row. The bytes are valid until the next call.
func (e *rowEncoder) encode(row int) []byte {
	header := headerBytes(len(e.fields))
	e.buffer = binary.BigEndian.AppendUint32(e.buffer[:0], uint32(len(e.fields)))
	e.buffer = append(e.buffer, make([]byte, header+slotBytes*len(e.fields))...)
	for i := range e.fields {
		f := &e.fields[i]
		var slot uint64
		if f.column.IsValid(row) {
			slot = f.slot(row)
		} else {
			offset, mask := nullBit(i)
			e.buffer[arityBytes+offset] |= mask
			if f.nullTailBytes > 0 {
				slot = e.appendTail(nil, f.nullTailBytes)
			}
		}
		binary.LittleEndian.PutUint64(e.buffer[arityBytes+header+slotBytes*i:], slot)
	}
	return e.buffer
}

// bucket returns the bucket of a row. The encoder's columns must be the bucket key.
func (e *rowEncoder) bucket(row int, buckets int32) int32 {
	hash := int32(murmur3.SeedSum32(bucketHashSeed, e.encode(row)[arityBytes:]))
	bucket := hash % buckets
	return max(bucket, -bucket)
}

var errBinaryRow = errors.New("a manifest has a damaged key or partition")

// decodeRows decodes BinaryRows of the columns with these IDs.
func (s *schema) decodeRows(ids []int, encoded ...[]byte) (rows.Batch, error) {
	out := rows.Batch{Schema: s.stored.Project(ids), Len: len(encoded)}
	fields := out.Schema.Fields
	builders := columns.New(fields)
	header := headerBytes(len(ids))
	for _, row := range encoded {
		if len(row) < arityBytes+header+slotBytes*len(ids) || int(binary.BigEndian.Uint32(row)) != len(ids) {
			return out, errBinaryRow
		}
		row = row[arityBytes:]
		for i, f := range fields {
			if offset, mask := nullBit(i); row[offset]&mask != 0 {
				builders[i].AppendNull()
				continue
			}
			slot := row[header+slotBytes*i:][:slotBytes]
			if err := decodeValue(&builders[i], f.Type, s.forms[f.ID], row, slot); err != nil {
				return out, err
			}
		}
	}
	for i, f := range fields {
		out.Columns = append(out.Columns, builders[i].Array(f.Type))
	}
	return out, nil
}

// decodeValue appends the value of one slot. row starts at the header.
func decodeValue(to *columns.Column, t rows.Type, form parquet.Form, row, slot []byte) error {
	word := binary.LittleEndian.Uint64(slot)
	offset, lowHalf := word>>32, word&math.MaxUint32
	tailHas := func(size uint64) bool { return offset+size <= uint64(len(row)) }
	isBytes := t.Kind == rows.String || t.Kind == rows.Binary
	inlineLength := int(slot[slotBytes-1]) - inlineMark
	switch {
	case t.Kind == rows.Boolean:
		to.AppendInt(int64(word & 1))
	case form.Bits == 8:
		to.AppendInt(int64(int8(word)))
	case form.Bits == 16:
		to.AppendInt(int64(int16(word)))
	case form.Millis:
		to.AppendInt(int64(word) * 1000)
	case t.Kind == rows.Int || t.Kind == rows.Date:
		to.AppendInt(int64(int32(word)))
	case t.Kind == rows.Long:
		to.AppendInt(int64(word))
	case t.Kind == rows.Float:
		to.AppendFloat(float64(math.Float32frombits(uint32(word))))
	case t.Kind == rows.Double:
		to.AppendFloat(math.Float64frombits(word))
	case t.Kind == rows.Decimal && t.Precision <= maxCompactDigits:
		to.AppendDecimal(decimal128.FromI64(int64(word)))
	case t.Kind == rows.Decimal && 1 <= lowHalf && lowHalf <= wideDecimalBytes && tailHas(lowHalf):
		to.AppendDecimal(lake.DecimalFromBytes(row[offset : offset+lowHalf]))
	case (t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ) && tailHas(microsTimestampBytes):
		millis := int64(binary.LittleEndian.Uint64(row[offset:]))
		to.AppendInt(millis*1000 + int64(lowHalf/1000))
	case isBytes && 0 <= inlineLength && inlineLength <= maxInlineBytes:
		to.AppendBytes(slot[:inlineLength])
	case isBytes && tailHas(lowHalf):
		to.AppendBytes(row[offset : offset+lowHalf])
	default:
		return errBinaryRow
	}
	return nil
}
