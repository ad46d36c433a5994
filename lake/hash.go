package lake

import (
	"encoding/binary"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/zeebo/xxh3"

	"lakefeed/formats/rows"
)

// KeyHash stands for a key. At 128 bits, a billion keys collide with a chance
// below one in 10^20, so keys themselves are never compared.
type KeyHash = xxh3.Uint128

// keySeed differs per process, so nobody can prepare colliding keys. Hashes are never
// stored, and nothing may depend on their order.
var keySeed = rand.Uint64()

// HashKeys appends the hash of each row's key, given the key columns' IDs.
func HashKeys(hashes []KeyHash, batch *rows.Batch, key []int) []KeyHash {
	columns := make([]ValueAppender, len(key))
	for i, id := range key {
		columns[i] = NewValueAppender(batch.Column(id))
	}
	hashes = slices.Grow(hashes, batch.Len)
	var encoded []byte
	for row := range batch.Len {
		encoded = encoded[:0]
		for _, appendValue := range columns {
			encoded = appendValue(encoded, row)
		}
		hashes = append(hashes, HashEncodedKey(encoded))
	}
	return hashes
}

// HashEncodedKey returns the hash of a key that a format has already encoded as bytes.
func HashEncodedKey(key []byte) KeyHash { return xxh3.Hash128Seed(key, keySeed) }

// ValueAppender appends bytes that identify a row's value in one column. The bytes of several columns can be
// joined without ambiguity. Widening the column's type does not change the bytes.
type ValueAppender func(dst []byte, row int) []byte

// NewValueAppender returns the ValueAppender of a primitive column. A first byte tells a null from a value.
func NewValueAppender(column arrow.Array) ValueAppender {
	appendValue := nonNullAppender(column)
	if column.NullN() == 0 {
		return func(dst []byte, row int) []byte { return appendValue(append(dst, 1), row) }
	}
	return func(dst []byte, row int) []byte {
		if column.IsNull(row) {
			return append(dst, 0)
		}
		return appendValue(append(dst, 1), row)
	}
}

func nonNullAppender(column arrow.Array) ValueAppender {
	if integer := Integers(column); integer != nil {
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, uint64(integer(row)))
		}
	}
	if bytes := Bytes(column); bytes != nil {
		return func(dst []byte, row int) []byte {
			value := bytes(row)
			dst = binary.AppendUvarint(dst, uint64(len(value)))
			return append(dst, value...)
		}
	}
	switch c := column.(type) {
	case *array.Boolean:
		return func(dst []byte, row int) []byte {
			if c.Value(row) {
				return append(dst, 1)
			}
			return append(dst, 0)
		}
	case *array.Float32:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(float64(c.Value(row))))
		}
	case *array.Float64:
		return func(dst []byte, row int) []byte {
			return binary.LittleEndian.AppendUint64(dst, math.Float64bits(c.Value(row)))
		}
	case *array.Decimal128:
		return func(dst []byte, row int) []byte {
			value := c.Value(row)
			dst = binary.LittleEndian.AppendUint64(dst, value.LowBits())
			return binary.LittleEndian.AppendUint64(dst, uint64(value.HighBits()))
		}
	}
	panic("lake: " + column.DataType().String() + " is not a primitive column")
}

// Integers returns a reader of an integer, date, time or timestamp column, and
// nil for any other.
func Integers(column arrow.Array) func(row int) int64 {
	switch column.DataType().ID() {
	case arrow.INT32, arrow.DATE32:
		values := arrow.GetValues[int32](column.Data(), 1)
		return func(row int) int64 { return int64(values[row]) }
	case arrow.INT64, arrow.TIME64, arrow.TIMESTAMP:
		values := arrow.GetValues[int64](column.Data(), 1)
		return func(row int) int64 { return values[row] }
	default:
		return nil
	}
}

// Bytes returns a reader of a string, binary or fixed column, and nil for any other.
func Bytes(column arrow.Array) func(row int) []byte {
	switch c := column.(type) {
	case *array.String:
		return array.NewBinaryData(c.Data()).Value
	case *array.Binary:
		return c.Value
	case *array.FixedSizeBinary:
		return c.Value
	default:
		return nil
	}
}
