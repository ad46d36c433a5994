package parquet

import "encoding/binary"

// minRun is the shortest run worth breaking off bit-packing for.
const minRun = 24

// appendHybrid appends values of at most 24 bits in the RLE/bit-packing hybrid.
func appendHybrid[T uint8 | uint32](out []byte, values []T, width int) []byte {
	// Only the last packed run may end inside a group of 8, so runs are sought at group starts.
	packedFrom := 0
	for i := 0; i < len(values); {
		end := i + 1
		if values[min(i+minRun, len(values))-1] == values[i] {
			for end < len(values) && values[end] == values[i] {
				end++
			}
		}
		if end-i < minRun && end < len(values) {
			i += 8
			continue
		}
		out = appendPackedRun(out, values[packedFrom:i], width)
		out = binary.AppendUvarint(out, uint64(end-i)<<1)
		for shift := 0; shift < width; shift += 8 {
			out = append(out, byte(uint32(values[i])>>shift))
		}
		i, packedFrom = end, end
	}
	return appendPackedRun(out, values[packedFrom:], width)
}

func appendPackedRun[T uint8 | uint32](out []byte, values []T, width int) []byte {
	if len(values) == 0 {
		return out
	}
	groups := (len(values) + 7) / 8
	return appendPacked(binary.AppendUvarint(out, uint64(groups)<<1|1), values, width)
}

// appendPacked appends values from the lowest bit up, padded to a multiple of 8 values.
func appendPacked[T uint8 | uint32](out []byte, values []T, width int) []byte {
	end := len(out) + (len(values)+7)/8*width
	var word uint64
	bits := 0
	for _, v := range values {
		word |= uint64(v) << (bits & 63)
		if bits += width; bits >= 32 {
			out, word, bits = binary.LittleEndian.AppendUint32(out, uint32(word)), word>>32, bits-32
		}
	}
	for out = binary.LittleEndian.AppendUint32(out, uint32(word)); len(out) < end; {
		out = append(out, 0)
	}
	return out[:end]
}
