// Package inflate decompresses DEFLATE (RFC 1951) and gzip (RFC 1952). Start at Reader.Read and Reader.decodeSymbols.
//
// A stream is a series of blocks, each stored as it is or coded. A coded block is a series of Huffman-coded symbols:
// literal bytes, and matches, each of which is a length and a distance back into the output.
//
// klauspost/compress takes its input a byte at a time, and this package a word at a time. That saves over a tenth of
// the CPU time of a whole job from gzip CSV to Parquet, which is why it exists. docs/performance.md has the figures.
package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	// historyBytes is how far back a match may reach.
	historyBytes = 32 << 10
	outputBytes  = historyBytes + 128<<10
	// outputMargin is more than one symbol writes, so the end of the output is checked only between symbols.
	outputMargin = 320
	// A match of up to shortMatch bytes is copied as that many, which needs no call.
	shortMatch = 32
)

var (
	errBlock    = errors.New("a block has an invalid header")
	errCode     = errors.New("a block has an invalid code")
	errDistance = errors.New("a block refers to data before the start")
)

type state uint8

const (
	betweenBlocks state = iota
	inStoredBlock
	inCodedBlock
)

// Reader decompresses one DEFLATE stream. It may read its source beyond the stream's end.
type Reader struct {
	input
	// output[returned:written] has been decompressed, and not yet returned by Read. What precedes it is the history.
	returned, written int
	err               error

	state       state
	isLastBlock bool
	// storedLeft counts the rest of a stored block.
	storedLeft int
	// hasFixedCodes says that the tables hold the format's fixed codes, and need not be built for them again.
	hasFixedCodes bool

	// lengths decodes literals, the lengths of matches and the end of a block.
	lengths, distances table
	output             [outputBytes + outputMargin]byte
}

// NewReader starts a stream.
func NewReader(source io.Reader) *Reader {
	r := new(Reader)
	r.source = source
	return r
}

// restart prepares for another stream, which starts at the input's position.
func (r *Reader) restart() {
	r.returned = 0
	r.written = 0
	r.isLastBlock = false
	r.err = nil
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.returned == r.written && r.written >= outputBytes {
		r.written = copy(r.output[:], r.output[r.written-historyBytes:r.written])
		r.returned = r.written
	}
	for r.returned == r.written && r.err == nil {
		r.fill()
		r.err = r.step()
		if r.overrun() {
			// The step has read the padding behind the input, so its output is not data.
			r.written = r.returned
			r.err = r.cutOffError()
		}
	}
	if r.returned == r.written {
		return 0, r.err
	}
	n := copy(p, r.output[r.returned:r.written])
	r.returned += n
	return n, nil
}

func (r *Reader) step() error {
	switch {
	case r.state == inCodedBlock:
		return r.decodeSymbols()
	case r.state == inStoredBlock:
		return r.copyStored()
	case r.isLastBlock:
		return io.EOF
	default:
		return r.beginBlock()
	}
}

func (r *Reader) beginBlock() error {
	const stored, fixedCodes, ownCodes = 0, 1, 2
	r.isLastBlock = r.take(1) == 1
	switch r.take(2) {
	case stored:
		r.align()
		r.state = inStoredBlock
		r.storedLeft = r.take(16)
		complement := r.take(16)
		if r.storedLeft^complement != 0xffff {
			return errBlock
		}
	case fixedCodes:
		r.state = inCodedBlock
		if !r.hasFixedCodes {
			r.useFixedCodes()
		}
	case ownCodes:
		r.state = inCodedBlock
		return r.readCodes()
	default:
		return errBlock
	}
	return nil
}

func (r *Reader) copyStored() error {
	n, err := r.input.Read(r.output[r.written:min(r.written+r.storedLeft, outputBytes)])
	r.written += n
	r.storedLeft -= n
	if r.storedLeft == 0 {
		r.state = betweenBlocks
	} else if err != nil {
		return r.cutOffError()
	}
	return nil
}

// decodeSymbols decodes at least one symbol. It goes on until the block ends, the output is full,
// or only the input's margin is left.
func (r *Reader) decodeSymbols() (err error) {
	// The low bitCount bits of word are the input just before byte next. bitCount is at least 48, enough for a match.
	word := r.peek()
	bitCount := uint(56 - (r.bit & 7))
	next := (r.bit >> 3) + 7
	written := r.written
	// The loop ends once next reaches stop. Setting stop to 0 ends it without another test for each symbol.
	stop := r.size - inputMargin
	for {
		symbol := r.lengths.find(word, lengthIndexBits)
		switch {
		case symbol&isLiteral != 0:
			r.output[written] = byte(symbol.base())
			written++
			word >>= symbol.bits()
			bitCount -= symbol.bits()
		case symbol&isMatchPart != 0:
			length := symbol.value(word)
			word >>= symbol.bits()
			bitCount -= symbol.bits()
			symbol = r.distances.find(word, distanceIndexBits)
			from := written - symbol.value(word)
			word >>= symbol.bits()
			bitCount -= symbol.bits()
			switch {
			case symbol&isMatchPart == 0:
				err = errCode
				stop = 0
			case from < 0:
				err = errDistance
				stop = 0
			case length <= shortMatch && written-from >= length:
				match := [shortMatch]byte(r.output[from : from+shortMatch])
				*(*[shortMatch]byte)(r.output[written : written+shortMatch]) = match
				written += length
			default:
				written = copyMatch(r.output[:written+length], from, written)
			}
		case symbol&isEndOfBlock != 0:
			r.state = betweenBlocks
			bitCount -= symbol.bits()
			stop = 0
		default:
			err = errCode
			stop = 0
		}
		if next >= stop || written >= outputBytes {
			r.bit = 8*next - int(bitCount)
			r.written = written
			return err
		}
		// Refill word with as many whole bytes as fit.
		word |= binary.LittleEndian.Uint64(r.buffer[next:next+8]) << (bitCount & 63)
		next += int((63 - bitCount) >> 3)
		bitCount |= 56
	}
}

// copyMatch fills out[written:] with the bytes that start at from. The match may overlap what it writes.
func copyMatch(out []byte, from, written int) int {
	for written < len(out) {
		written += copy(out[written:], out[from:written])
	}
	return written
}
