package zstdpage

import (
	"encoding/binary"
	"math/bits"
	"slices"
)

// The three symbols of a sequence, in the order of their tables.
const literalsSymbol, offsetSymbol, lengthSymbol = 0, 1, 2

// alphabet turns a length into a code. The code says how many of the length's low bits follow it.
type alphabet struct {
	extra [64]uint8
	// short has the codes of short lengths. That of a longer one is its number of bits plus shift.
	short [128]uint8
	shift int
}

// newAlphabet takes the number of codes without extra bits, and the extra bits of the rest.
func newAlphabet(plain int, extra ...uint8) (a alphabet) {
	copy(a.extra[plain:], extra)
	a.shift = plain + len(extra) - 1 - 17
	for code, length := 0, 0; length < len(a.short); code++ {
		for end := min(length+1<<a.extra[code], len(a.short)); length < end; length++ {
			a.short[length] = uint8(code)
		}
	}
	return a
}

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

func (e *Encoder) appendSequences(out []byte) []byte {
	switch count := len(e.sequences); {
	case count == 0:
		return append(out, 0)
	case count < 0x80:
		out = append(out, byte(count))
	case count < 0x7f00:
		out = binary.BigEndian.AppendUint16(out, uint16(count)|0x8000)
	default:
		out = binary.LittleEndian.AppendUint16(append(out, 0xff), uint16(count-0x7f00))
	}
	var counts [3][64]uint32
	for i := range e.sequences {
		s := &e.sequences[i]
		literals, offset, length := literalCodes.code(s.literals)&63, uint8(bits.Len32(s.offset>>1))&63, lengthCodes.code(s.length)&63
		s.codes[literalsSymbol], s.codes[offsetSymbol], s.codes[lengthSymbol] = literals, offset, length
		counts[literalsSymbol][literals]++
		counts[offsetSymbol][offset]++
		counts[lengthSymbol][length]++
	}
	modes := len(out)
	out = append(out, 0)
	for i, maxLog := range [...]int{literalsSymbol: 9, offsetSymbol: 8, lengthSymbol: 9} {
		var mode byte
		out, mode = e.tables[i].build(out, &counts[i], len(e.sequences), maxLog)
		out[modes] |= mode << (6 - 2*i)
	}
	return e.appendBitstream(out)
}

// appendBitstream writes everything in the reverse of the order in which it is decoded.
func (e *Encoder) appendBitstream(out []byte) []byte {
	const mostBytesEach = 10
	size := len(out)
	out = slices.Grow(out, mostBytesEach*len(e.sequences)+16)
	out = out[:cap(out)]
	literals, offsets, lengths := &e.tables[literalsSymbol], &e.tables[offsetSymbol], &e.tables[lengthSymbol]

	i := len(e.sequences) - 1
	s := &e.sequences[i]
	literalsState, offsetState, lengthState := literals.last(s.codes[literalsSymbol]), offsets.last(s.codes[offsetSymbol]), lengths.last(s.codes[lengthSymbol])
	var w bitWriter
	for {
		if s.literals >= 16 || s.length >= 32 {
			w, size = w.flush(out, size)
			w = w.add(s.literals, literalCodes.extra[s.codes[literalsSymbol]&63])
			w = w.add(s.length, lengthCodes.extra[s.codes[lengthSymbol]&63])
		}
		w, size = w.add(s.offset, s.codes[offsetSymbol]).flush(out, size)
		if i--; i < 0 {
			break
		}
		s = &e.sequences[i]
		w, offsetState = offsets.step(w, offsetState, s.codes[offsetSymbol])
		w, lengthState = lengths.step(w, lengthState, s.codes[lengthSymbol])
		w, literalsState = literals.step(w, literalsState, s.codes[literalsSymbol])
	}
	w, size = w.add(lengthState, lengths.log).add(offsetState, offsets.log).add(literalsState, literals.log).add(1, 1).flush(out, size)
	return out[:size+int(w.count+7)/8]
}

// bitWriter is passed by value, which keeps it in registers. It takes up to 56 bits between flushes.
type bitWriter struct {
	word  uint64
	count uint8
}

var lowBits = func() (masks [256]uint32) {
	for n := range 32 {
		masks[n] = 1<<n - 1
	}
	return masks
}()

func (w bitWriter) add(value uint32, count uint8) bitWriter {
	return bitWriter{w.word | uint64(value&lowBits[count])<<(w.count&63), w.count + count}
}

// flush stores all bits at out[size:], and moves past the whole bytes.
func (w bitWriter) flush(out []byte, size int) (bitWriter, int) {
	binary.LittleEndian.PutUint64(out[size:size+8], w.word)
	return bitWriter{w.word >> (w.count & 56), w.count & 7}, size + int(w.count>>3)
}
