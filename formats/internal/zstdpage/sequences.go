package zstdpage

import (
	"encoding/binary"
	"slices"
)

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
	modes := len(out)
	out = append(out, 0)
	for i, maxLog := range [...]int{literalsSymbol: 9, offsetSymbol: 8, lengthSymbol: 9} {
		var mode byte
		out, mode = e.tables[i].build(out, &e.counts[i], len(e.sequences), maxLog)
		out[modes] |= mode << (6 - 2*i)
	}
	return e.appendBitstream(out)
}

// appendBitstream writes everything in the reverse of the order in which it is decoded.
func (e *Encoder) appendBitstream(out []byte) []byte {
	const mostBytesEach = 10
	out = slices.Grow(out, mostBytesEach*len(e.sequences)+16)
	last := e.sequences[len(e.sequences)-1]
	c := coder{size: len(out)}
	for i := range c.states {
		c.states[i] = e.tables[i].last(last.codes[i])
	}
	out = out[:cap(out)]
	c.bits, c.size = bitWriter{last.extra, last.extraBits}.flush(out, c.size)
	writeSequences(&c, &e.tables, e.sequences[:len(e.sequences)-1], out)
	for _, i := range [...]int{lengthSymbol, offsetSymbol, literalsSymbol} {
		c.bits = c.bits.add(c.states[i], e.tables[i].log)
	}
	w, size := c.bits.add(1, 1).flush(out, c.size)
	return out[:size+int(w.count+7)/8]
}

// coder is the place in a bitstream.
type coder struct {
	bits   bitWriter
	size   int
	states [3]uint32
}

// roomyBits can follow the bits of three states without a flush.
const roomyBits = 56 - 9 - 8 - 9

func writeSequencesPortably(c *coder, tables *[3]table, sequences []sequence, out []byte) {
	w, size := c.bits, c.size
	literals, offset, length := c.states[literalsSymbol], c.states[offsetSymbol], c.states[lengthSymbol]
	for i := len(sequences) - 1; i >= 0; i-- {
		s := &sequences[i]
		w, offset = tables[offsetSymbol].step(w, offset, s.codes[offsetSymbol])
		w, length = tables[lengthSymbol].step(w, length, s.codes[lengthSymbol])
		w, literals = tables[literalsSymbol].step(w, literals, s.codes[literalsSymbol])
		if s.extraBits > roomyBits {
			w, size = w.flush(out, size)
		}
		w, size = bitWriter{w.word | s.extra<<(w.count&63), w.count + s.extraBits}.flush(out, size)
	}
	*c = coder{w, size, [3]uint32{literalsSymbol: literals, offsetSymbol: offset, lengthSymbol: length}}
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
