package zstdpage

import (
	"encoding/binary"
	"slices"
)

// appendSequences appends a block's sequences section (RFC 8878): the number of sequences, a byte
// with the modes of the three tables, the tables' descriptions, and the bitstream.
func (e *Encoder) appendSequences(out []byte) []byte {
	switch count := len(e.sequences); {
	case count == 0:
		return append(out, 0)
	case count < 0x80:
		out = append(out, byte(count))
	case count < 0x7f00:
		out = binary.BigEndian.AppendUint16(out, uint16(count)|0x8000)
	default:
		out = append(out, 0xff)
		out = binary.LittleEndian.AppendUint16(out, uint16(count-0x7f00))
	}
	modesAt := len(out)
	out = append(out, 0)
	for i, maxLog := range [...]int{literalsSymbol: 9, offsetSymbol: 8, lengthSymbol: 9} {
		var mode byte
		out, mode = e.tables[i].build(out, &e.counts[i], len(e.sequences), maxLog)
		out[modesAt] |= mode << (6 - 2*i)
	}
	return e.appendBitstream(out)
}

// appendBitstream appends the coded sequences. A decoder reads the bitstream from its end, so the last sequence is
// written first, and the states that the decoder starts from are written last.
func (e *Encoder) appendBitstream(out []byte) []byte {
	const maxSequenceBytes = 10
	out = slices.Grow(out, maxSequenceBytes*len(e.sequences)+16)
	last := e.sequences[len(e.sequences)-1]
	c := coder{size: len(out)}
	for i := range c.states {
		c.states[i] = e.tables[i].initialState(last.codes[i])
	}
	out = out[:cap(out)]
	c.bits, c.size = bitWriter{last.extra, last.extraBits}.flush(out, c.size)
	writeSequences(&c, &e.tables, e.sequences[:len(e.sequences)-1], out)
	for _, i := range [...]int{lengthSymbol, offsetSymbol, literalsSymbol} {
		c.bits = c.bits.add(c.states[i], e.tables[i].log)
	}
	w := c.bits.add(1, 1) // this bit marks the end of the bitstream
	w, size := w.flush(out, c.size)
	return out[:size+int(w.count+7)/8]
}

// coder is the state of a bitstream that is being written. size counts the finished bytes of the output, bits holds
// what follows them, and states has the current state of each table. The assembly uses these fields by name.
type coder struct {
	bits   bitWriter
	size   int
	states [3]uint32
}

// maxUnflushedExtraBits is the most extra bits that fit in a bitWriter after the bits of three states.
const maxUnflushedExtraBits = 56 - 9 - 8 - 9

// writeSequencesPortably encodes sequences from the last to the first into out, and advances c.
func writeSequencesPortably(c *coder, tables *[3]table, sequences []sequence, out []byte) {
	w, size := c.bits, c.size
	literals, offset, length := c.states[literalsSymbol], c.states[offsetSymbol], c.states[lengthSymbol]
	for i := len(sequences) - 1; i >= 0; i-- {
		s := &sequences[i]
		w, offset = tables[offsetSymbol].step(w, offset, s.codes[offsetSymbol])
		w, length = tables[lengthSymbol].step(w, length, s.codes[lengthSymbol])
		w, literals = tables[literalsSymbol].step(w, literals, s.codes[literalsSymbol])
		if s.extraBits > maxUnflushedExtraBits {
			w, size = w.flush(out, size)
		}
		// The extra bits may be too many for add.
		w.word |= s.extra << (w.count & 63)
		w.count += s.extraBits
		w, size = w.flush(out, size)
	}
	*c = coder{w, size, [3]uint32{literalsSymbol: literals, offsetSymbol: offset, lengthSymbol: length}}
}

// bitWriter collects bits from the lowest up, and takes up to 56 between flushes. It is passed by value, which keeps
// it in registers.
type bitWriter struct {
	word  uint64
	count uint8
}

// lowBits[n] masks the low n bits, for n below 32. It has 256 entries so that a uint8 index needs no bounds check.
var lowBits = func() (masks [256]uint32) {
	for n := range 32 {
		masks[n] = 1<<n - 1
	}
	return masks
}()

// add returns the writer with the low count bits of value added. count must be below 32.
func (w bitWriter) add(value uint32, count uint8) bitWriter {
	return bitWriter{w.word | uint64(value&lowBits[count])<<(w.count&63), w.count + count}
}

// flush stores all bits at out[size:], which must have 8 bytes. It returns a writer with the bits of the unfinished
// byte, and the size after the whole bytes.
func (w bitWriter) flush(out []byte, size int) (bitWriter, int) {
	binary.LittleEndian.PutUint64(out[size:size+8], w.word)
	return bitWriter{w.word >> (w.count & 56), w.count & 7}, size + int(w.count>>3)
}
