package zstdpage

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The three symbols of a sequence, in the order of their tables: the codes of its literals length, its offset and its
// match length.
const literalsSymbol, offsetSymbol, lengthSymbol = 0, 1, 2

// alphabet turns a length into a code. The code says how many of the length's low bits follow it.
type alphabet struct {
	// extra has the number of extra bits of each code.
	extra [64]uint8
	// short has the codes of short lengths. The code of a longer length is its number of bits plus shift.
	short [128]uint8
	shift int
}

// newAlphabet takes the number of codes without extra bits, and the number of extra bits of each later code.
func newAlphabet(plain int, extra ...uint8) (a alphabet) {
	copy(a.extra[plain:], extra)
	lastCode := plain + len(extra) - 1
	a.shift = lastCode - 17 // the last code is for lengths of 17 bits
	length := 0
	for code := 0; length < len(a.short); code++ {
		end := min(length+(1<<a.extra[code]), len(a.short))
		for ; length < end; length++ {
			a.short[length] = uint8(code)
		}
	}
	return a
}

// These are the codes of literals lengths and of match lengths, from RFC 8878.
var (
	literalCodes = newAlphabet(16, 1, 1, 1, 1, 2, 2, 3, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
	lengthCodes  = newAlphabet(32, 1, 1, 1, 1, 2, 2, 3, 3, 4, 4, 5, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16)
)

func (a *alphabet) code(length uint32) uint8 {
	if length < uint32(len(a.short)) {
		return a.short[length]
	}
	return uint8(bits.Len32(length) + a.shift)
}

// sequence is a number of literals and then a match, as three codes and the bits that complete them.
type sequence struct {
	extra     uint64
	codes     [3]uint8
	extraBits uint8
}

// block is the content of a block before entropy coding. The assembly uses these fields by name.
type block struct {
	literals  []byte
	sequences []sequence
	// counts has how often each code occurs, for each of the three symbols.
	counts [3][64]uint32
	// repeat is the distance of the last match, or 0 if that is not known.
	repeat uint32
}

// split replaces the block's content with the literals and sequences of segment[from:], which has these matches.
func (b *block) split(segment []byte, from int, matches []match) {
	b.literals = slices.Grow(b.literals[:0], len(segment)-from+margin)
	b.sequences = slices.Grow(b.sequences[:0], len(matches))[:len(matches)]
	b.counts = [3][64]uint32{}
	if len(matches) > 0 {
		literalCount := codeMatches(b, segment, from, matches)
		b.literals = b.literals[:literalCount]
		last := matches[len(matches)-1]
		from = origin + int(last.at+last.length)
	}
	b.literals = append(b.literals, segment[from:]...)
}

// codeMatchesPortably makes a sequence of each match, and updates b.counts and b.repeat. It copies the literals before
// each match into the capacity of b.literals, and returns their number. anchor is where the next literals start.
func codeMatchesPortably(b *block, segment []byte, anchor int, matches []match) (count int) {
	out := b.literals[:cap(b.literals)]
	for i, m := range matches {
		at := origin + int(m.at)
		distance := m.at - m.source
		// The search may have stepped over the start of the match, so extend the match backwards by up to 8 bytes.
		// Positions count from origin, so these words are the 8 bytes before the match and before its source.
		before := binary.LittleEndian.Uint64(segment[m.at:]) ^ binary.LittleEndian.Uint64(segment[m.source:])
		back := min(at-anchor, bits.LeadingZeros64(before)>>3)
		literals := uint32(at - anchor - back)
		length := m.length + uint32(back) - 3 // match lengths are coded from the format's minimum of 3
		if literals <= 16 {                   // a copy of fixed size needs no call
			*(*[16]byte)(out[count:]) = [16]byte(segment[anchor:])
		} else {
			copy(out[count:], segment[anchor:at-back])
		}
		count += int(literals)
		anchor = at + int(m.length)

		// Offsets 1 to 3 stand for recent distances. Offset 1 is the last distance, but only after some literals.
		offset := distance + 3
		if distance == b.repeat && literals > 0 {
			offset = 1
		}
		b.repeat = distance
		codes := [3]uint8{
			literalsSymbol: literalCodes.code(literals) & 63,
			offsetSymbol:   uint8(bits.Len32(offset>>1)) & 63,
			lengthSymbol:   lengthCodes.code(length) & 63,
		}
		w := bitWriter{}.add(literals, literalCodes.extra[codes[literalsSymbol]])
		w = w.add(length, lengthCodes.extra[codes[lengthSymbol]])
		w = w.add(offset, codes[offsetSymbol])
		b.sequences[i] = sequence{w.word, codes, w.count}
		b.counts[literalsSymbol][codes[literalsSymbol]]++
		b.counts[offsetSymbol][codes[offsetSymbol]]++
		b.counts[lengthSymbol][codes[lengthSymbol]]++
	}
	return count
}
