package encoding

// DELTA_BINARY_PACKED stores a first integer and then blocks of differences. A block has its least difference, a width
// for each of its miniblocks, and then the miniblocks: how far each difference is above the least, bit-packed.
// Differences wrap around in the integers' own width.

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

const (
	// The blocks that AppendDeltas writes have this shape.
	miniblockValues = 32
	miniblocks      = 4
	blockValues     = miniblockValues * miniblocks

	// maxBlockValues bounds the blocks that are read. Writers use 128 to 2,048.
	maxBlockValues = 1 << 16
)

// AppendDeltas appends integers of 4 or 8 bytes as DELTA_BINARY_PACKED.
func AppendDeltas(out, integers []byte, width int) []byte {
	if width == 4 {
		return appendDeltas(out, arrow.GetData[int32](integers), math.MaxUint32)
	}
	return appendDeltas(out, arrow.GetData[int64](integers), math.MaxUint64)
}

// appendDeltas takes a mask that covers the width of T.
func appendDeltas[T int32 | int64](out []byte, values []T, mask uint64) []byte {
	out = binary.AppendUvarint(out, blockValues)
	out = binary.AppendUvarint(out, miniblocks)
	out = binary.AppendUvarint(out, uint64(len(values)))
	if len(values) == 0 {
		return append(out, 0)
	}
	previous := values[0]
	out = binary.AppendVarint(out, int64(previous))
	var deltas [blockValues]T
	for block := range slices.Chunk(values[1:], blockValues) {
		least := block[0] - previous
		for i, v := range block {
			deltas[i] = v - previous
			least = min(least, deltas[i])
			previous = v
		}
		out = appendBlock(out, deltas[:len(block)], least, mask)
	}
	return out
}

func appendBlock[T int32 | int64](out []byte, deltas []T, least T, mask uint64) []byte {
	out = binary.AppendVarint(out, int64(least))
	widthsAt := len(out)
	out = append(out, make([]byte, miniblocks)...)
	for i := 0; i*miniblockValues < len(deltas); i++ {
		var above [miniblockValues]uint64
		var allBits uint64
		for j, delta := range deltas[i*miniblockValues : min((i+1)*miniblockValues, len(deltas))] {
			above[j] = uint64(delta-least) & mask
			allBits |= above[j]
		}
		width := bits.Len64(allBits)
		out[widthsAt+i] = byte(width)
		out = appendMiniblock(out, &above, width)
	}
	return out
}

func appendMiniblock(out []byte, numbers *[miniblockValues]uint64, width int) []byte {
	var word uint64
	used := 0
	for _, n := range numbers {
		word |= n << (used & 63)
		used += width
		if used >= 64 {
			used -= 64
			out = binary.LittleEndian.AppendUint64(out, word)
			word = n >> (width - used)
		}
	}
	// 32 numbers fill whole words, or leave exactly half of one.
	if used > 0 {
		out = binary.LittleEndian.AppendUint32(out, uint32(word))
	}
	return out
}

// deltaIntegers decodes DELTA_BINARY_PACKED.
type deltaIntegers struct {
	fixedWidth
	// data starts behind the current miniblock.
	data                        []byte
	miniblocks, miniblockValues int
	// left counts the integers that have not been read.
	left int
	// last is the integer that was read last. Until started, it is the first one, from the header.
	last    uint64
	started bool

	// leastDelta and widths are of the current block. widths has the miniblocks that have not been started.
	leastDelta uint64
	widths     []byte

	miniblock       bitReader
	leftInMiniblock int
}

func newDeltaIntegers(data []byte) (*deltaIntegers, error) {
	var header [3]uint64
	for i := range header {
		number, size := binary.Uvarint(data)
		if size <= 0 || number > math.MaxInt32 {
			return nil, ErrCorrupt
		}
		header[i] = number
		data = data[size:]
	}
	perBlock, parts, count := int(header[0]), int(header[1]), int(header[2])
	first, size := binary.Varint(data)
	if size <= 0 || perBlock == 0 || perBlock > maxBlockValues || parts == 0 || perBlock%(8*parts) != 0 {
		return nil, ErrCorrupt
	}
	return &deltaIntegers{
		data: data[size:], miniblocks: parts, miniblockValues: perBlock / parts, left: count, last: uint64(first),
	}, nil
}

func (d *deltaIntegers) Decode(to *Values, count int) error {
	if to.Width == 4 {
		return readDeltas(d, arrow.GetData[uint32](to.Extend(count)))
	}
	return readDeltas(d, arrow.GetData[uint64](to.Extend(count)))
}

func readDeltas[T uint32 | uint64](d *deltaIntegers, out []T) error {
	if len(out) > d.left {
		return ErrCorrupt
	}
	d.left -= len(out)
	last := T(d.last)
	if !d.started && len(out) > 0 {
		d.started = true
		out[0] = last
		out = out[1:]
	}
	for len(out) > 0 {
		if d.leftInMiniblock == 0 {
			if err := d.nextMiniblock(); err != nil {
				return err
			}
		}
		part := out[:min(d.leftInMiniblock, len(out))]
		if !d.miniblock.has(len(part)) {
			return ErrCorrupt
		}
		unpack(&d.miniblock, part)
		least := T(d.leastDelta)
		for i, above := range part {
			last += least + above
			part[i] = last
		}
		d.leftInMiniblock -= len(part)
		out = out[len(part):]
	}
	d.last = uint64(last)
	return nil
}

func (d *deltaIntegers) nextMiniblock() error {
	if len(d.widths) == 0 {
		least, size := binary.Varint(d.data)
		if size <= 0 || size+d.miniblocks > len(d.data) {
			return ErrCorrupt
		}
		d.leastDelta = uint64(least)
		d.widths = d.data[size : size+d.miniblocks]
		d.data = d.data[size+d.miniblocks:]
	}
	width := int(d.widths[0])
	if width > 64 {
		return ErrCorrupt
	}
	d.widths = d.widths[1:]
	d.miniblock = bitReader{data: d.data, width: uint(width)}
	d.leftInMiniblock = d.miniblockValues
	d.data = d.data[min(d.miniblockValues/8*width, len(d.data)):]
	return nil
}
