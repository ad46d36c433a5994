package zstdpage

import (
	"encoding/binary"
	"math/bits"
	"slices"
	"unsafe"
)

const (
	hashLog = 14
	// margin is the end of a block in which no match starts, so that the loops may read whole words past a position.
	margin = 32
)

// sequence is literals, and then a match of length plus 3 bytes. An offset is the distance plus 3, or, after at least
// one literal, 1 for the last distance again.
type sequence struct {
	literals, length, offset uint32
	codes                    [4]uint8
}

// matcher splits one block at a time into literals and sequences.
type matcher struct {
	literals  []byte
	sequences []sequence
	// repeat is the distance of the last match.
	repeat int
	// seen has the last position of each hash in the segment.
	seen [1 << hashLog]uint32
}

// room returns as many sequences as a block can have, since a match has at least 3 bytes.
func (m *matcher) room(size int) []sequence {
	return slices.Grow(m.sequences[:0], size/3+1)[:size/3+1]
}

// load reads 8 bytes without a bounds check. Callers keep margin from the end.
func load(data unsafe.Pointer, at int) uint64 {
	return binary.LittleEndian.Uint64((*[8]byte)(unsafe.Add(data, at))[:])
}

// hash is of a word's first 6 bytes.
func hash(word uint64) uint64 { return (word << 16 * 0x9e3779b97f4a7c15) >> (64 - hashLog) }

// matchBytes covers segment[from:], greedily.
func (m *matcher) matchBytes(segment []byte, from int) {
	sequences := m.room(len(segment) - from)
	data, limit, count := unsafe.Pointer(unsafe.SliceData(segment)), len(segment)-margin, 0
	anchor, repeat := from, m.repeat
	for at := max(from, 1); at < limit; {
		word := load(data, at)
		slot := &m.seen[hash(word)]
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
			length = extend(segment, source, at)
		}
		m.seen[hash(load(data, at+2))] = uint32(at + 2)
		for at > anchor && source > 0 && segment[at-1] == segment[source-1] {
			at, source, length = at-1, source-1, length+1
		}
		offset := at - source + 3
		if at-source == repeat && at > anchor {
			offset = 1
		}
		repeat = at - source
		s := &sequences[count]
		s.literals, s.length, s.offset = uint32(at-anchor), uint32(length-3), uint32(offset)
		count++
		at += length
		anchor = at
	}
	m.sequences, m.repeat = sequences[:count], repeat
	m.collectLiterals(segment, from)
}

// extend returns the length of a match that has at least 16 bytes.
func extend(segment []byte, source, at int) int {
	length := 16
	for ; at+length+8 <= len(segment); length += 8 {
		if diff := binary.LittleEndian.Uint64(segment[at+length:]) ^ binary.LittleEndian.Uint64(segment[source+length:]); diff != 0 {
			return length + bits.TrailingZeros64(diff)>>3
		}
	}
	return length
}

func (m *matcher) collectLiterals(segment []byte, at int) {
	literals, count := slices.Grow(m.literals[:0], len(segment)-at+16)[:len(segment)-at+16], 0
	for i := range m.sequences {
		s := &m.sequences[i]
		if n := int(s.literals); n <= 16 && at+16 <= len(segment) {
			*(*[16]byte)(literals[count:]) = [16]byte(segment[at:])
		} else {
			copy(literals[count:], segment[at:at+n])
		}
		count, at = count+int(s.literals), at+int(s.literals+s.length+3)
	}
	m.literals = append(literals[:count], segment[at:]...)
}

// matchIntegers covers segment[from:] by matching the high bytes of each integer with those of the one before, if
// most have such a match. Integers start at the positions that leave phase when divided by 8.
func (m *matcher) matchIntegers(segment []byte, from, phase int) {
	sequences := m.room(len(segment) - from)
	count, anchor, repeat, unmatched := 0, from, m.repeat, 0
	for at := max(from, 8) + (phase-max(from, 8))&7; at+8 <= len(segment); at += 8 {
		same := bits.LeadingZeros64(binary.LittleEndian.Uint64(segment[at:])^binary.LittleEndian.Uint64(segment[at-8:])) >> 3
		switch {
		case same < 3:
			unmatched += 8
			continue
		case same == 8 && anchor == at && count > 0:
			sequences[count-1].length += 8
		default:
			s := &sequences[count]
			s.literals, s.length, s.offset = uint32(at+8-same-anchor), uint32(same-3), 1
			if count++; repeat != 8 || s.literals == 0 {
				s.offset, repeat = 8+3, 8
			}
		}
		anchor = at + 8
	}
	if 4*unmatched > len(segment)-from {
		m.matchBytes(segment, from)
		return
	}
	m.sequences, m.repeat = sequences[:count], repeat
	m.collectLiterals(segment, from)
}
