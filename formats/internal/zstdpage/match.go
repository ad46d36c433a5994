package zstdpage

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	hashLog = 14
	// hashFactor spreads a word's first 6 bytes over the high bits.
	hashFactor = 0x79b97f4a7c150000
	minMatch   = 4
	// No match starts in the last margin bytes of a block, and none starts or has its source in the first origin bytes
	// of a segment. So the loops may read whole words and vectors around a position.
	margin, origin = 32, 8
)

// match says that the bytes at one position are those at an earlier one. Positions count from the segment's origin.
type match struct{ at, source, length uint32 }

// lane finds the matches in one part of a segment, a block at a time.
type lane struct {
	// at is the position to try next, up to limit. anchor is the end of the last match.
	at, anchor, limit int32
	count             int32
	// seen has the last position of each hash, and then a place for stores that are not wanted.
	seen    [1<<hashLog + 1]uint32
	matches [blockBytes/minMatch + 1]match
}

// begin turns to the block segment[from:to].
func (l *lane) begin(from, to int) {
	l.at, l.anchor, l.limit, l.count = int32(max(from-origin, 1)), int32(from-origin), int32(to-origin-margin), 0
}

// load reads 8 bytes without a bounds check.
func load(segment unsafe.Pointer, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(segment, origin+at))[:])
}

func hash(word uint64) uint64 { return word * hashFactor >> (64 - hashLog) }

// matchBytes covers the rest of the block, greedily.
func (l *lane) matchBytes(segment []byte) {
	data, anchor, limit := unsafe.Pointer(unsafe.SliceData(segment)), int(l.anchor), int(l.limit)
	for at := int(l.at); at < limit; {
		word := load(data, at)
		slot := &l.seen[hash(word)]
		source := int(*slot)
		*slot = uint32(at)
		diff := word ^ load(data, source)
		if uint32(diff) != 0 {
			at += 1 + (at-anchor)>>5
			continue
		}
		length := bits.TrailingZeros64(diff) >> 3
		more := load(data, at+8) ^ load(data, source+8)
		length += bits.TrailingZeros64(more) >> 3 & -(length >> 3)
		if length == 16 {
			length = extend(data, source, at, (limit-at+margin-1)&^(margin-1))
		}
		l.seen[hash(load(data, at+2))] = uint32(at + 2)
		l.matches[l.count] = match{uint32(at), uint32(source), uint32(length)}
		l.count++
		at += length
		anchor = at
	}
}

// extend returns the length of a match that has at least 16 bytes, up to a multiple of 8.
func extend(data unsafe.Pointer, source, at, most int) int {
	for length := 16; length < most; length += 8 {
		if diff := load(data, at+length) ^ load(data, source+length); diff != 0 {
			return length + bits.TrailingZeros64(diff)>>3
		}
	}
	return most
}

// matchIntegers covers the block by matching the high bytes of each integer with those of the one before, unless
// many have no such match. Integers start at the positions that leave phase when divided by 8.
func (l *lane) matchIntegers(segment []byte, phase int) {
	data, first, limit := unsafe.Pointer(unsafe.SliceData(segment)), max(int(l.at), 8), int(l.limit)-8
	count, anchor, misses := 0, 0, (limit-first)/8/4
	for at := first + (phase-first)&7; at < limit; at += 8 {
		switch same := bits.LeadingZeros64(load(data, at)^load(data, at-8)) >> 3; {
		case same < 3:
			misses--
			if misses < 0 {
				return
			}
			continue
		case same == 8 && anchor == at:
			l.matches[count-1].length += 8
		default:
			l.matches[count] = match{uint32(at + 8 - same), uint32(at - same), uint32(same)}
			count++
		}
		anchor = at + 8
	}
	l.at, l.count = l.limit, int32(count)
}
