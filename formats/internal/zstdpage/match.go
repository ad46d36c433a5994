package zstdpage

import (
	"encoding/binary"
	"math/bits"
	"unsafe"
)

const (
	hashLog = 15
	// hashFactor spreads a word's first 6 bytes over the high bits.
	hashFactor = 0x79b97f4a7c150000
	minMatch   = 4
	// No match starts in the last margin bytes of a block, and none starts or has its source in the first origin bytes
	// of a segment. So the loops may read whole words and vectors around a position without a bounds check.
	margin = 32
	origin = 8
	// repeatLead is how far ahead the last match's distance is tried. In rows of one layout, that finds the match
	// which follows a field that differs, and such a match is the cheapest to code.
	repeatLead = 2
)

// match says that the bytes at one position are those at an earlier one. Positions count from the segment's origin.
type match struct{ at, source, length uint32 }

// matcher finds the matches in a segment, a block at a time.
type matcher struct {
	// seen has the last position of each hash.
	seen    [1 << hashLog]uint32
	matches [blockBytes/minMatch + 1]match
}

func (m *matcher) beginSegment(size int) {
	// A shorter segment has no room for a match, so the table is never looked at.
	if size > origin+margin {
		clear(m.seen[:])
	}
}

// findMatches returns the matches of the block segment[from:to], in order. They are valid until the next call.
func (m *matcher) findMatches(segment []byte, from, to int, integers bool) []match {
	data := unsafe.Pointer(unsafe.SliceData(segment))
	start := from - origin
	limit := to - origin - margin
	if integers {
		if count, found := m.matchIntegers(data, start, limit, len(segment)%8); found {
			return m.matches[:count]
		}
	}
	return m.matches[:m.matchBytes(data, start, limit)]
}

// load reads the 8 bytes at a position.
func load(segment unsafe.Pointer, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(segment, origin+at))[:])
}

func hash(word uint64) uint64 { return (word * hashFactor) >> (64 - hashLog) }

// matchBytes greedily finds matches that start in [start, limit), and returns how many.
func (m *matcher) matchBytes(data unsafe.Pointer, start, limit int) (count int) {
	// anchor is the end of the last match, and distance is how far back its source was.
	anchor := start
	distance := 1
	for at := max(start, 1); at < limit-repeatLead; {
		word := load(data, at)
		slot := &m.seen[hash(word)]
		source := int(*slot)
		*slot = uint32(at)
		diff := word ^ load(data, source)

		repeatDiff := load(data, at+repeatLead) ^ load(data, at+repeatLead-distance)
		if uint32(repeatDiff) == 0 {
			at += repeatLead
			source = at - distance
			diff = repeatDiff
		}
		if uint32(diff) != 0 {
			// The longer nothing has matched, the larger the steps.
			at += 1 + ((at - anchor) >> 5)
			continue
		}

		// The second word counts only if all of the first is equal. A mask is quicker than a branch on that.
		length := bits.TrailingZeros64(diff) >> 3
		secondDiff := load(data, at+8) ^ load(data, source+8)
		length += (bits.TrailingZeros64(secondDiff) >> 3) & -(length >> 3)
		if length == 16 {
			length = extend(data, source, at, (limit-at+margin-1)&^(margin-1))
		}
		m.matches[count] = match{uint32(at), uint32(source), uint32(length)}
		count++

		// Two positions inside the match may be the sources of later ones.
		m.seen[hash(load(data, at+2))] = uint32(at + 2)
		distance = at - source
		at += length
		anchor = at
		if at < limit {
			m.seen[hash(load(data, at-2))] = uint32(at - 2)
		}
	}
	return count
}

// extend returns the length of a match that has at least 16 bytes, up to most, which is a multiple of 8.
func extend(data unsafe.Pointer, source, at, most int) int {
	for length := 16; length < most; length += 8 {
		if diff := load(data, at+length) ^ load(data, source+length); diff != 0 {
			return length + (bits.TrailingZeros64(diff) >> 3)
		}
	}
	return most
}

// matchIntegers matches the high bytes of each 64-bit integer with those of the one before. It gives up if over a
// quarter have no such match. Integers start at the positions that leave phase when divided by 8.
func (m *matcher) matchIntegers(data unsafe.Pointer, start, limit, phase int) (count int, found bool) {
	first := max(start, 8)
	first += (phase - first) & 7
	limit -= 8
	missesLeft := (limit - first) / 8 / 4
	anchor := 0
	for at := first; at < limit; at += 8 {
		sameBytes := bits.LeadingZeros64(load(data, at)^load(data, at-8)) >> 3
		switch {
		case sameBytes < 3:
			missesLeft--
			if missesLeft < 0 {
				return 0, false
			}
			continue
		case sameBytes == 8 && anchor == at:
			m.matches[count-1].length += 8
		default:
			m.matches[count] = match{uint32(at + 8 - sameBytes), uint32(at - sameBytes), uint32(sameBytes)}
			count++
		}
		anchor = at + 8
	}
	return count, true
}
