package parquet

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

const (
	miniblockValues = 32
	miniblocks      = 4
)

// appendDeltas appends integers as DELTA_BINARY_PACKED. Differences wrap around
// in the integers' own width, which mask covers.
func appendDeltas[T int32 | int64](out []byte, values []T, mask uint64) []byte {
	out = binary.AppendUvarint(append(binary.AppendUvarint(out, miniblockValues*miniblocks), miniblocks), uint64(len(values)))
	if len(values) == 0 {
		return append(out, 0)
	}
	previous := values[0]
	out = binary.AppendVarint(out, int64(previous))
	var deltas [miniblockValues * miniblocks]T
	for block := range slices.Chunk(values[1:], len(deltas)) {
		least := block[0] - previous
		for i, v := range block {
			deltas[i], previous = v-previous, v
			least = min(least, deltas[i])
		}
		out = append(binary.AppendVarint(out, int64(least)), make([]byte, miniblocks)...)
		for i, widths := 0, len(out)-miniblocks; i*miniblockValues < len(block); i++ {
			var above [miniblockValues]uint64
			var all uint64
			for j, delta := range deltas[i*miniblockValues : min((i+1)*miniblockValues, len(block))] {
				above[j] = uint64(delta-least) & mask
				all |= above[j]
			}
			out[widths+i] = byte(bits.Len64(all))
			out = appendMiniblock(out, &above, bits.Len64(all))
		}
	}
	return out
}

func appendMiniblock(out []byte, values *[miniblockValues]uint64, width int) []byte {
	var word uint64
	used := 0
	for _, v := range values {
		word |= v << (used & 63)
		if used += width; used >= 64 {
			used -= 64
			out, word = binary.LittleEndian.AppendUint64(out, word), v>>(width-used)
		}
	}
	if used > 0 {
		out = binary.LittleEndian.AppendUint32(out, uint32(word))
	}
	return out
}
