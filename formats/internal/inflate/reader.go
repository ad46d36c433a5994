// Package inflate unpacks DEFLATE (RFC 1951) and gzip (RFC 1952). It is a fast path: a general library takes its input
// a byte at a time, which made unpacking the largest cost of reading a gzip CSV. This one takes a word at a time.
package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	inputBytes = 64 << 10
	// margin is more input than one step reads. Behind the last byte, that much of the buffer is padding.
	margin       = 32
	historyBytes = 32 << 10
	outputBytes  = historyBytes + 128<<10
	// excess is more output than one step writes.
	excess = 320
)

var (
	errBlock    = errors.New("a block has an invalid header")
	errCode     = errors.New("a block has an invalid code")
	errDistance = errors.New("a block refers to data before the start")
)

type block uint8

const (
	between block = iota
	stored
	coded
)

// Reader unpacks one DEFLATE stream. It reads ahead of the stream's end.
type Reader struct {
	input
	// output[taken:made] is yet to be read.
	taken, made int
	err         error

	block       block
	final       bool
	storedLeft  int
	fixedTables bool

	lengths, distances table
	output             [outputBytes + excess]byte
}

// NewReader starts a stream.
func NewReader(source io.Reader) *Reader {
	r := new(Reader)
	r.source = source
	return r
}

func (r *Reader) Read(p []byte) (int, error) {
	if r.taken == r.made && r.made >= outputBytes {
		r.made = copy(r.output[:], r.output[r.made-historyBytes:r.made])
		r.taken = r.made
	}
	for r.taken == r.made && r.err == nil {
		before := r.made
		r.fill()
		// What was made from the padding is no data.
		if r.err = r.step(); r.overrun() {
			r.made, r.err = before, r.cutOff()
		}
	}
	if r.taken == r.made {
		return 0, r.err
	}
	n := copy(p, r.output[r.taken:r.made])
	r.taken += n
	return n, nil
}

func (r *Reader) step() error {
	switch {
	case r.block == coded:
		return r.decode()
	case r.block == stored:
		n, err := r.input.Read(r.output[r.made:min(r.made+r.storedLeft, outputBytes)])
		if r.made, r.storedLeft = r.made+n, r.storedLeft-n; r.storedLeft == 0 {
			r.block = between
		} else if err != nil {
			return r.cutOff()
		}
		return nil
	case r.final:
		return io.EOF
	}
	return r.beginBlock()
}

func (r *Reader) beginBlock() error {
	r.final = r.take(1) == 1
	switch r.take(2) {
	case 0:
		r.align()
		if r.block, r.storedLeft = stored, r.take(16); r.storedLeft^r.take(16) != 0xffff {
			return errBlock
		}
	case 1:
		if r.block = coded; !r.fixedTables {
			r.useFixedCodes()
		}
	case 2:
		if r.block = coded; !r.readCodes() {
			return errBlock
		}
	default:
		return errBlock
	}
	return nil
}

// decode takes at least one symbol, and more until the block, the room or all but the input's margin is used up.
func (r *Reader) decode() error {
	// word has count bits of the input before byte at.
	at, made, lastAt := r.bit>>3+7, r.made, r.size-margin
	word, count := r.peek(), uint(56-r.bit&7)
	var err error
	for {
		e := r.lengths.find(word, lengthBits)
		switch {
		case e&literal != 0:
			r.output[made] = byte(e.base())
			made, word, count = made+1, word>>e.bits(), count-e.bits()
		case e&span != 0:
			length := e.value(word)
			word, count = word>>e.bits(), count-e.bits()
			e = r.distances.find(word, distanceBits)
			from := made - e.value(word)
			word, count = word>>e.bits(), count-e.bits()
			switch {
			case e&span == 0:
				err, lastAt = errCode, 0
			case from < 0:
				err, lastAt = errDistance, 0
			case length <= 32 && made-from >= length:
				value := [32]byte(r.output[from : from+32])
				*(*[32]byte)(r.output[made : made+32]) = value
				made += length
			default:
				made = repeat(r.output[:made+length], from, made)
			}
		case e&endOfBlock != 0:
			r.block, count, lastAt = between, count-e.bits(), 0
		default:
			err, lastAt = errCode, 0
		}
		if at >= lastAt || made >= outputBytes {
			r.bit, r.made = 8*at-int(count), made
			return err
		}
		word |= binary.LittleEndian.Uint64(r.buffer[at:at+8]) << (count & 63)
		at, count = at+int((63-count)>>3), count|56
	}
}

// repeat fills the rest of out, from made on, with what starts at from. The two may overlap.
func repeat(out []byte, from, made int) int {
	for made < len(out) {
		made += copy(out[made:], out[from:made])
	}
	return made
}
