package encoding

import "encoding/binary"

// AppendPacked appends numbers of width bits each, from the lowest bit up, padded to a multiple of 8 numbers.
func AppendPacked[T uint8 | uint32](out []byte, numbers []T, width int) []byte {
	end := len(out) + (len(numbers)+7)/8*width
	var word uint64
	used := 0
	for _, n := range numbers {
		word |= uint64(n) << (used & 63)
		used += width
		if used >= 32 {
			out = binary.LittleEndian.AppendUint32(out, uint32(word))
			word >>= 32
			used -= 32
		}
	}
	out = binary.LittleEndian.AppendUint32(out, uint32(word))
	for len(out) < end {
		out = append(out, 0)
	}
	return out[:end]
}

// bitReader is a position among numbers that are packed from the lowest bit up.
type bitReader struct {
	data []byte
	// bit is where the next number starts, and width is the size of each, at most 64.
	bit, width uint
}

// has reports whether count more numbers are there. Some writers do not pad their last group of numbers,
// so callers ask only for the numbers that they will read.
func (r *bitReader) has(count int) bool {
	return r.bit+uint(count)*r.width <= 8*uint(len(r.data))
}

// unpack fills out with the next numbers, which the reader must have.
func unpack[T uint8 | uint32 | uint64](r *bitReader, out []T) {
	data, bit, width := r.data, r.bit, r.width
	r.bit += uint(len(out)) * width
	mask := uint64(1)<<width - 1
	i := 0
	// One load of 8 bytes covers a number of up to 56 bits, wherever in a byte it starts.
	if width <= 56 {
		for ; i < len(out) && bit/8+8 <= uint(len(data)); i++ {
			out[i] = T((binary.LittleEndian.Uint64(data[bit/8:]) >> (bit % 8)) & mask)
			bit += width
		}
	}
	for ; i < len(out); i++ {
		var window [9]byte
		copy(window[:], data[bit/8:])
		low := binary.LittleEndian.Uint64(window[:]) >> (bit % 8)
		high := uint64(window[8]) << (64 - bit%8)
		out[i] = T((low | high) & mask)
		bit += width
	}
}
