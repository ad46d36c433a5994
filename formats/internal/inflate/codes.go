package inflate

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	maxCodeBits = 15
	// A table is indexed by so many bits. Longer codes go on in a second part.
	lengthBits, distanceBits, headerBits = 11, 8, 7
	maxLengthCodes, maxDistanceCodes     = 286, 30
)

// entry is a symbol. From the lowest, its bits are 8 for the size of the code with its extra bits, 4 for that of the
// code alone, 4 flags and 16 for the least value. Without a flag, the symbol is invalid.
type entry uint32

const (
	literal entry = 1 << (12 + iota)
	// span is a length or a distance.
	span
	endOfBlock
	// link has the position of a second part as its value.
	link
)

func (e entry) bits() uint { return uint(e & 63) }

func (e entry) base() int { return int(e >> 16) }

func (e entry) value(word uint64) int { return e.base() + int(word&(1<<e.bits()-1)>>(e>>8&15)) }

// table has room for a second part for every two symbols, since a code is complete.
type table [8 << 10]entry

func (t *table) find(word uint64, first uint) entry {
	e := t[word&(1<<first-1)]
	if e&link != 0 {
		e = t[(e.base()+int(word&(1<<maxCodeBits-1)>>first))%len(t)]
	}
	return e
}

var lengthSymbols, distanceSymbols = func() (lengths [288]entry, distances [32]entry) {
	for i := range 256 {
		lengths[i] = entry(i)<<16 | literal
	}
	lengths[256], lengths[285] = endOfBlock, 258<<16|span
	for i, base := 0, 3; i < 28; i++ {
		extra := max(i/4-1, 0)
		lengths[257+i], base = entry(base<<16|extra)|span, base+1<<extra
	}
	for i, base := 0, 1; i < maxDistanceCodes; i++ {
		extra := max(i/2-1, 0)
		distances[i], base = entry(base<<16|extra)|span, base+1<<extra
	}
	return lengths, distances
}()

// build makes the table of the code whose symbols have these sizes, and reports whether there is such a code.
func (t *table) build(sizes []uint8, symbols []entry, first int) bool {
	var counts, next [maxCodeBits + 1]int
	for _, size := range sizes {
		counts[size]++
	}
	end := 0
	for size := 1; size <= maxCodeBits; size++ {
		next[size] = 2 * end
		end = next[size] + counts[size]
	}
	// As in zlib, only a code of no symbol, or of one with one bit, may be incomplete.
	if end != 1<<maxCodeBits && len(sizes)-counts[0] > min(counts[1], 1) {
		return false
	}
	used := 1 << first
	clear(t[:used])
	for i, size := range sizes {
		if size == 0 {
			continue
		}
		code, stride, part := int(bits.Reverse16(uint16(next[size]))>>(16-size)), 1<<size, t[:1<<first]
		if next[size]++; int(size) > first {
			lead, room := &part[code%len(part)], 1<<(maxCodeBits-first)
			if *lead == 0 {
				*lead, used = entry(used)<<16|link, used+room
			}
			code, stride, part = code>>first, stride>>first, t[lead.base():][:room]
		}
		for e := symbols[i] + entry(size)<<8 + entry(size); code < len(part); code += stride {
			part[code] = e
		}
	}
	return true
}

func (r *Reader) useFixedCodes() {
	run := func(size uint8, count int) []uint8 { return bytes.Repeat([]uint8{size}, count) }
	r.lengths.build(slices.Concat(run(8, 144), run(9, 112), run(7, 24), run(8, 8)), lengthSymbols[:], lengthBits)
	r.distances.build(run(5, 32), distanceSymbols[:], distanceBits)
	r.fixedTables = true
}

var headerOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// readCodes reads a block's own codes, and reports whether they are valid.
func (r *Reader) readCodes() bool {
	r.fixedTables = false
	lengths, distances := 257+r.take(5), 1+r.take(5)
	var header [len(headerOrder)]uint8
	for _, symbol := range headerOrder[:4+r.take(4)] {
		header[symbol] = uint8(r.take(3))
	}
	if lengths > maxLengthCodes || distances > maxDistanceCodes || !r.distances.build(header[:], lengthSymbols[:], headerBits) {
		return false
	}
	sizes := make([]uint8, 0, maxLengthCodes+maxDistanceCodes)
	for len(sizes) < lengths+distances {
		if r.fill(); r.overrun() {
			return false
		}
		e := r.distances.find(r.peek(), headerBits)
		r.bit += int(e.bits())
		size, count := uint8(e.base()), 1
		switch {
		case e == 0, size == 16 && len(sizes) == 0:
			return false
		case size == 16:
			size, count = sizes[len(sizes)-1], 3+r.take(2)
		case size == 17:
			size, count = 0, 3+r.take(3)
		case size == 18:
			size, count = 0, 11+r.take(7)
		}
		for range count {
			sizes = append(sizes, size)
		}
	}
	return len(sizes) == lengths+distances && r.lengths.build(sizes[:lengths], lengthSymbols[:], lengthBits) &&
		r.distances.build(sizes[lengths:], distanceSymbols[:], distanceBits)
}
