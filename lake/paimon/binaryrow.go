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

// A BinaryRow is Paimon's form of keys, partitions and statistics: a count of
// fields, then null flags, an 8-byte slot for each field, and a tail for what
// does not fit. Its bytes are hashed and compared, so each must be as Java has it.
const (
	arityBytes = 4
	slotBytes  = 8
	// The first byte of the flags is the row's kind.
	firstFlag = 8
	// Strings of up to maxInline bytes, and decimals of up to maxCompactDigits, fit their slot.
	maxInline        = 7
	inlineMark       = 0x80
	maxCompactDigits = 18
	hashSeed         = 42
)

func flagBytes(fields int) int { return (fields + firstFlag + 63) / 64 * 8 }

// rowEncoder encodes the rows of some primitive columns.
type rowEncoder struct {
	columns []arrow.Array
	// slots return a value's slot, after appending its tail to the buffer.
	slots []func(row int) uint64
	// reserved is the tail that each field takes even when it is null.
	reserved []int
	buffer   []byte
}

// encoder encodes the columns with these IDs.
func (s *schema) encoder(b *rows.Batch, ids []int) *rowEncoder {
	e := &rowEncoder{}
	for _, id := range ids {
		e.add(b.Column(id), b.Schema.Fields[b.Schema.Index(id)].Type, s.forms[id])
	}
	return e
}

func (e *rowEncoder) add(column arrow.Array, t rows.Type, form parquet.Form) {
	integer, text := lake.Integers(column), lake.Bytes(column)
	var slot func(row int) uint64
	reserved := 0
	switch t.Kind {
	case rows.Boolean:
		slot = func(row int) uint64 {
			if column.(*array.Boolean).Value(row) {
				return 1
			}
			return 0
		}
	case rows.Int, rows.Date:
		// Narrow integers are not sign-extended.
		mask := uint64(1)<<cmp.Or(form.Bits, 32) - 1
		slot = func(row int) uint64 { return uint64(integer(row)) & mask }
	case rows.Long:
		slot = func(row int) uint64 { return uint64(integer(row)) }
	case rows.Float:
		slot = func(row int) uint64 { return uint64(math.Float32bits(column.(*array.Float32).Value(row))) }
	case rows.Double:
		slot = func(row int) uint64 { return math.Float64bits(column.(*array.Float64).Value(row)) }
	case rows.Time, rows.Timestamp, rows.TimestampTZ:
		if slot = func(row int) uint64 { return uint64(integer(row) / 1000) }; !form.Millis {
			slot, reserved = func(row int) uint64 { return e.fineTimestamp(integer(row)) }, 8
		}
	case rows.Decimal:
		value := column.(*array.Decimal128).Value
		if slot = func(row int) uint64 { return value(row).LowBits() }; t.Precision > maxCompactDigits {
			slot, reserved = func(row int) uint64 { return e.wideDecimal(value(row)) }, 16
		}
	case rows.String, rows.Binary:
		slot = func(row int) uint64 { return e.text(text(row)) }
	}
	e.columns, e.slots, e.reserved = append(e.columns, column), append(e.slots, slot), append(e.reserved, reserved)
}

// tail appends a value, padded to size, and returns its offset as a slot has it.
func (e *rowEncoder) tail(value []byte, size int) uint64 {
	offset := len(e.buffer) - arityBytes
	e.buffer = append(append(e.buffer, value...), make([]byte, size-len(value))...)
	return uint64(offset) << 32
}

func (e *rowEncoder) text(value []byte) uint64 {
	if len(value) > maxInline {
		return e.tail(value, (len(value)+7)&^7) | uint64(len(value))
	}
	slot := [slotBytes]byte{maxInline: inlineMark | byte(len(value))}
	copy(slot[:], value)
	return binary.LittleEndian.Uint64(slot[:])
}

func (e *rowEncoder) fineTimestamp(micros int64) uint64 {
	millis, rest := micros/1000, micros%1000
	if rest < 0 {
		millis, rest = millis-1, rest+1000
	}
	var value [8]byte
	binary.LittleEndian.PutUint64(value[:], uint64(millis))
	return e.tail(value[:], len(value)) | uint64(rest*1000)
}

// wideDecimal stores the shortest two's complement, as BigInteger does.
func (e *rowEncoder) wideDecimal(n decimal128.Num) uint64 {
	var whole [16]byte
	binary.BigEndian.PutUint64(whole[:], uint64(n.HighBits()))
	binary.BigEndian.PutUint64(whole[8:], n.LowBits())
	value := whole[:]
	for len(value) > 1 && value[0] == byte(int8(value[1])>>7) {
		value = value[1:]
	}
	return e.tail(value, len(whole)) | uint64(len(value))
}

// encode returns a row, which holds until the next call.
func (e *rowEncoder) encode(row int) []byte {
	flags := flagBytes(len(e.slots))
	e.buffer = binary.BigEndian.AppendUint32(e.buffer[:0], uint32(len(e.slots)))
	e.buffer = append(e.buffer, make([]byte, flags+slotBytes*len(e.slots))...)
	for i, column := range e.columns {
		var slot uint64
		if column.IsValid(row) {
			slot = e.slots[i](row)
		} else if e.buffer[arityBytes+(firstFlag+i)/8] |= 1 << (i % 8); e.reserved[i] > 0 {
			slot = e.tail(nil, e.reserved[i])
		}
		binary.LittleEndian.PutUint64(e.buffer[arityBytes+flags+slotBytes*i:], slot)
	}
	return e.buffer
}

// bucket returns the bucket of a row of the bucket key.
func (e *rowEncoder) bucket(row int, buckets int32) int32 {
	bucket := int32(murmur3.SeedSum32(hashSeed, e.encode(row)[arityBytes:])) % buckets
	return max(bucket, -bucket)
}

var errBinaryRow = errors.New("a manifest has a damaged key or partition")

// decodeRows is the reverse of encode, for the columns with these IDs.
func (s *schema) decodeRows(ids []int, encoded ...[]byte) (rows.Batch, error) {
	out := rows.Batch{Schema: s.stored.Project(ids), Len: len(encoded)}
	fields := out.Schema.Fields
	built, flags := columns.New(fields), flagBytes(len(ids))
	for _, row := range encoded {
		if len(row) < arityBytes+flags+slotBytes*len(ids) || int(binary.BigEndian.Uint32(row)) != len(ids) {
			return out, errBinaryRow
		}
		row = row[arityBytes:]
		for i, f := range fields {
			if row[(firstFlag+i)/8]>>(i%8)&1 != 0 {
				built[i].AppendNull()
			} else if !decodeValue(&built[i], f.Type, s.forms[f.ID], row, row[flags+slotBytes*i:][:slotBytes]) {
				return out, errBinaryRow
			}
		}
	}
	for i, f := range fields {
		out.Columns = append(out.Columns, built[i].Array(f.Type))
	}
	return out, nil
}

func decodeValue(to *columns.Column, t rows.Type, form parquet.Form, row, slot []byte) (ok bool) {
	word := binary.LittleEndian.Uint64(slot)
	offset, low := word>>32, word&math.MaxUint32
	inTail := func(size uint64) bool { return offset+size <= uint64(len(row)) }
	isText := t.Kind == rows.String || t.Kind == rows.Binary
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
	case t.Kind == rows.Decimal && low >= 1 && low <= 16 && inTail(low):
		high, rest := int64(int8(row[offset])>>7), uint64(int8(row[offset])>>7)
		for _, b := range row[offset : offset+low] {
			high, rest = high<<8|int64(rest>>56), rest<<8|uint64(b)
		}
		to.AppendDecimal(decimal128.New(high, rest))
	case (t.Kind == rows.Timestamp || t.Kind == rows.TimestampTZ) && inTail(8):
		to.AppendInt(int64(binary.LittleEndian.Uint64(row[offset:]))*1000 + int64(low/1000))
	case isText && slot[maxInline]&^maxInline == inlineMark:
		to.AppendBytes(slot[:slot[maxInline]&maxInline])
	case isText && inTail(low):
		to.AppendBytes(row[offset : offset+low])
	default:
		return false
	}
	return true
}
