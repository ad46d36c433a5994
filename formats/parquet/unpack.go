package parquet

import (
	"encoding/binary"
	"errors"
	"slices"
)

var errDamagedPage = errors.New("a page is damaged")

// unpack fills out with values of up to 64 bits. Bits beyond the end of packed are zeros.
func unpack[T uint8 | uint32 | uint64](out []T, packed []byte, width int) {
	mask, i := uint64(1)<<width-1, 0
	if width <= 56 {
		for ; i < len(out) && i*width/8+8 <= len(packed); i++ {
			at := uint(i * width)
			out[i] = T(binary.LittleEndian.Uint64(packed[at/8:]) >> (at % 8) & mask)
		}
	}
	for ; i < len(out); i++ {
		var window [9]byte
		at := i * width
		copy(window[:], packed[min(at/8, len(packed)):])
		out[i] = T((binary.LittleEndian.Uint64(window[:])>>(at%8) | uint64(window[8])<<(64-at%8)) & mask)
	}
}

// readHybrid is the inverse of appendHybrid.
func readHybrid[T uint8 | uint32](out []T, data []byte, width int) error {
	for len(out) > 0 {
		header, n := binary.Uvarint(data)
		count, size := int(min(header>>1, uint64(len(out)))), (width+7)/8
		if header&1 == 1 {
			count = min(8*count, len(out))
			size = (count + 7) / 8 * width
		}
		if n <= 0 || count == 0 || len(data)-n < size {
			return errDamagedPage
		}
		if data = data[n:]; header&1 == 1 {
			unpack(out[:count], data, width)
		} else {
			unpack(out[:1], data, width)
			for done := 1; done < count; done *= 2 {
				copy(out[done:count], out[:done])
			}
		}
		out, data = out[count:], data[size:]
	}
	return nil
}

// readDeltas is the inverse of appendDeltas.
func readDeltas[T uint32 | uint64](out []T, data []byte) error {
	in := varints{data: data}
	header := []uint64{in.unsigned(), in.unsigned(), in.unsigned()}
	last := T(in.signed())
	if in.failed || !slices.Equal(header, []uint64{miniblockValues * miniblocks, miniblocks, uint64(len(out))}) {
		return errDamagedPage
	}
	if len(out) > 0 {
		out[0], out = last, out[1:]
	}
	for len(out) > 0 {
		least := T(in.signed())
		for _, width := range in.take(miniblocks) {
			values, packed := out[:min(miniblockValues, len(out))], in.data
			if len(values) == 0 {
				break
			}
			if in.take(miniblockValues / 8 * int(width)); width > 64 {
				return errDamagedPage
			}
			unpack(values, packed, int(width))
			for i, above := range values {
				last += least + above
				values[i] = last
			}
			out = out[len(values):]
		}
		if in.failed {
			return errDamagedPage
		}
	}
	return nil
}

// varints reads on after a failure, which its user checks once.
type varints struct {
	data   []byte
	failed bool
}

func (v *varints) unsigned() uint64 {
	value, n := binary.Uvarint(v.data)
	v.data, v.failed = v.data[max(n, 0):], v.failed || n <= 0
	return value
}

func (v *varints) signed() int64 {
	value := v.unsigned()
	return int64(value>>1) ^ -int64(value&1)
}

func (v *varints) take(n int) (taken []byte) {
	if n < 0 || n > len(v.data) {
		v.failed = true
		return nil
	}
	taken, v.data = v.data[:n], v.data[n:]
	return taken
}
