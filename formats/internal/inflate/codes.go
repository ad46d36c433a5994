package inflate

import (
	"bytes"
	"math/bits"
	"slices"
)

const (
	maxCodeBits = 15
	// These are the numbers of input bits that index each table. A longer code continues in a subtable.
	lengthIndexBits   = 11
	distanceIndexBits = 8
	headerIndexBits   = 7

	maxLengthCodes   = 286
	maxDistanceCodes = 30
)

// entry describes a symbol:
//
//	bits 0-7    the size of its code together with the extra bits that follow the code
//	bits 8-11   the size of its code alone
//	bits 12-15  flags; an entry without any is an invalid code
//	bits 16-31  its base, to which the extra bits are added
type entry uint32

const (
	isLiteral entry = 1 << (12 + iota)
	// isMatchPart marks a length or a distance.
	isMatchPart
	isEndOfBlock
	// isLink marks an entry whose base is the position of a subtable.
	isLink
)

func (e entry) bits() uint { return uint(e & 63) }

func (e entry) base() int { return int(e >> 16) }

// value returns the length or the distance whose code starts word.
func (e entry) value(word uint64) int {
	codeBits := e >> 8 & 15
	return e.base() + int((word&(1<<e.bits()-1))>>codeBits)
}

// table decodes one Huffman code. A valid code has at least two symbols in each subtable, so all of them fit.
type table [8 << 10]entry

// find returns the symbol whose code starts word.
func (t *table) find(word uint64, indexBits uint) entry {
	e := t[word&(1<<indexBits-1)]
	if e&isLink != 0 {
		rest := int((word & (1<<maxCodeBits - 1)) >> indexBits)
		e = t[(e.base()+rest)%len(t)] // the remainder only saves a bounds check
	}
	return e
}

// lengthSymbols and distanceSymbols are the entries of RFC 1951, section 3.2.5, without the sizes of their codes.
var lengthSymbols, distanceSymbols = func() (lengths [288]entry, distances [32]entry) {
	for i := range 256 {
		lengths[i] = entry(i)<<16 | isLiteral
	}
	lengths[256] = isEndOfBlock
	base := 3
	for i := range 28 {
		extraBits := max(i/4-1, 0)
		lengths[257+i] = entry(base<<16|extraBits) | isMatchPart
		base += 1 << extraBits
	}
	lengths[285] = 258<<16 | isMatchPart
	base = 1
	for i := range maxDistanceCodes {
		extraBits := max(i/2-1, 0)
		distances[i] = entry(base<<16|extraBits) | isMatchPart
		base += 1 << extraBits
	}
	return lengths, distances
}()

// firstCodes returns the lowest code of each size, and whether the sizes make a valid Huffman code.
func firstCodes(sizes []uint8) (first [maxCodeBits + 1]int, isValid bool) {
	var counts [maxCodeBits + 1]int
	for _, size := range sizes {
		counts[size]++
	}
	end := 0
	for size := 1; size <= maxCodeBits; size++ {
		first[size] = 2 * end
		end = first[size] + counts[size]
	}
	// As in zlib, a code may be incomplete only if it has no symbol, or one symbol of one bit.
	used := len(sizes) - counts[0]
	return first, end == 1<<maxCodeBits || used == 0 || (used == 1 && counts[1] == 1)
}

// build fills the table from the size of each symbol's code, which is 0 for an unused symbol.
// It reports whether the sizes are valid.
func (t *table) build(sizes []uint8, symbols []entry, indexBits int) bool {
	nextCode, isValid := firstCodes(sizes)
	if !isValid {
		return false
	}
	primary := t[:1<<indexBits]
	clear(primary)
	subtableSize := 1 << (maxCodeBits - indexBits)
	nextSubtable := len(primary)
	for i, size := range sizes {
		if size == 0 {
			continue
		}
		// The input has a code's first bit lowest. The symbol goes at every index whose low bits are its code.
		index := int(bits.Reverse16(uint16(nextCode[size])) >> (16 - size))
		nextCode[size]++
		stride := 1 << size
		target := primary
		if int(size) > indexBits {
			link := &primary[index%len(primary)]
			if *link == 0 {
				*link = entry(nextSubtable)<<16 | isLink
				nextSubtable += subtableSize
			}
			target = t[link.base():][:subtableSize]
			index >>= indexBits
			stride >>= indexBits
		}
		symbol := symbols[i] + entry(size)<<8 + entry(size)
		for ; index < len(target); index += stride {
			target[index] = symbol
		}
	}
	return true
}

func (r *Reader) useFixedCodes() {
	repeat := func(size uint8, count int) []uint8 { return bytes.Repeat([]uint8{size}, count) }
	lengthSizes := slices.Concat(repeat(8, 144), repeat(9, 112), repeat(7, 24), repeat(8, 8))
	r.lengths.build(lengthSizes, lengthSymbols[:], lengthIndexBits)
	r.distances.build(repeat(5, 32), distanceSymbols[:], distanceIndexBits)
	r.hasFixedCodes = true
}

// headerOrder is the order in which a block gives the sizes of its header code.
var headerOrder = [...]uint8{16, 17, 18, 0, 8, 7, 9, 6, 10, 5, 11, 4, 12, 3, 13, 2, 14, 1, 15}

// readCodes reads a block's own codes. Their sizes are themselves coded, by a header code that comes first.
func (r *Reader) readCodes() error {
	r.hasFixedCodes = false
	lengthCodes := 257 + r.take(5)
	distanceCodes := 1 + r.take(5)
	headerCodes := 4 + r.take(4)
	var headerSizes [len(headerOrder)]uint8
	for _, symbol := range headerOrder[:headerCodes] {
		headerSizes[symbol] = uint8(r.take(3))
	}
	// The header code borrows the table of distances, and the entries of the literals 0 to 18.
	header := &r.distances
	if lengthCodes > maxLengthCodes || distanceCodes > maxDistanceCodes ||
		!header.build(headerSizes[:], lengthSymbols[:], headerIndexBits) {
		return errBlock
	}
	var buffer [maxLengthCodes + maxDistanceCodes]uint8
	sizes := buffer[:lengthCodes+distanceCodes]
	if !r.readCodeSizes(sizes, header) ||
		!r.lengths.build(sizes[:lengthCodes], lengthSymbols[:], lengthIndexBits) ||
		!r.distances.build(sizes[lengthCodes:], distanceSymbols[:], distanceIndexBits) {
		return errBlock
	}
	return nil
}

// readCodeSizes fills sizes, and reports whether the input was valid.
func (r *Reader) readCodeSizes(sizes []uint8, header *table) bool {
	const repeatPrevious, fewZeros, manyZeros = 16, 17, 18
	for done := 0; done < len(sizes); {
		r.fill()
		if r.overrun() {
			return false
		}
		symbol := header.find(r.peek(), headerIndexBits)
		r.bit += int(symbol.bits())
		var size uint8
		count := 1
		switch base := symbol.base(); {
		case symbol == 0, base == repeatPrevious && done == 0:
			return false
		case base == repeatPrevious:
			size = sizes[done-1]
			count = 3 + r.take(2)
		case base == fewZeros:
			count = 3 + r.take(3)
		case base == manyZeros:
			count = 11 + r.take(7)
		default:
			size = uint8(base)
		}
		if done+count > len(sizes) {
			return false
		}
		for range count {
			sizes[done] = size
			done++
		}
	}
	return true
}
