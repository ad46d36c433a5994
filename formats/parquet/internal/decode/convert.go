package decode

import (
	"encoding/binary"
	"fmt"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/rows"
)

// Converter turns a leaf's values from their physical type into the form that their array holds.
// The result may share memory with stored, and needs to last only until the next call.
// With an error, the result's Count is the index of the value at fault.
type Converter func(stored encoding.Values) (encoding.Values, error)

// decimalBytes is the width of Arrow's decimals, which are little-endian two's complement.
const decimalBytes = 16

// ErrDigits returns the error for a value that a decimal type cannot hold.
func ErrDigits(t rows.Type) error { return fmt.Errorf("a value has too many digits for %v", t) }

// Decimals returns a converter from any physical type of a decimal. It does not check the precision.
func Decimals(physical parquet.Type, t rows.Type) Converter {
	var out encoding.Values
	return func(stored encoding.Values) (encoding.Values, error) {
		out.Reset(decimalBytes)
		words := arrow.GetData[int64](out.Extend(stored.Count))
		switch physical {
		case parquet.Types.Int32:
			signExtend(words, arrow.GetData[int32](stored.Data))
		case parquet.Types.Int64:
			signExtend(words, arrow.GetData[int64](stored.Data))
		default:
			for i := range stored.Count {
				low, high, fits := fromBigEndian(stored.At(i))
				if !fits {
					return out.Head(i), ErrDigits(t)
				}
				words[2*i] = int64(low)
				words[2*i+1] = high
			}
		}
		return out, nil
	}
}

func signExtend[T int32 | int64](words []int64, integers []T) {
	for i, n := range integers {
		words[2*i] = int64(n)
		words[2*i+1] = int64(n) >> 63
	}
}

// fromBigEndian reads two's complement of any length as 128 bits.
func fromBigEndian(value []byte) (low uint64, high int64, fits bool) {
	if len(value) > 0 {
		high = int64(int8(value[0]) >> 7)
	}
	low = uint64(high)
	if len(value) == decimalBytes {
		return binary.BigEndian.Uint64(value[8:]), int64(binary.BigEndian.Uint64(value)), true
	}
	for _, b := range value {
		if (high<<8)>>8 != high { // the shift below would lose bits
			return 0, 0, false
		}
		high = high<<8 | int64(low>>56)
		low = low<<8 | uint64(b)
	}
	return low, high, true
}
