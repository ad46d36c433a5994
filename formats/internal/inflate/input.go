package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

const (
	inputBytes = 64 << 10
	// inputMargin is more than one symbol or block header reads. The buffer has that much padding behind the last
	// byte, so bits are read without a check, and overrun tells afterwards whether they were there.
	inputMargin = 32
)

// input is compressed data, read by bits or by bytes.
type input struct {
	source io.Reader
	// sourceErr is why the source gives no more.
	sourceErr error
	// size counts the bytes in buffer, and bit is the read position among them, in bits.
	bit, size int
	buffer    [inputBytes + inputMargin]byte
}

// fill leaves more than twice the margin to read, unless the source has ended.
func (in *input) fill() {
	at := in.bit >> 3
	if in.size-at > 2*inputMargin || in.sourceErr != nil {
		return
	}
	in.size = copy(in.buffer[:], in.buffer[at:in.size])
	in.bit &= 7
	for in.size <= 2*inputMargin && in.sourceErr == nil {
		var n int
		n, in.sourceErr = in.source.Read(in.buffer[in.size:inputBytes])
		in.size += n
	}
}

// overrun reports whether bits were taken from beyond the end of the input.
func (in *input) overrun() bool { return in.bit > 8*in.size }

// cutOffError returns the error for input that has ended inside a stream.
func (in *input) cutOffError() error {
	if errors.Is(in.sourceErr, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return in.sourceErr
}

// peek returns at least the next 57 bits.
func (in *input) peek() uint64 {
	return binary.LittleEndian.Uint64(in.buffer[in.bit>>3:]) >> (in.bit & 7)
}

func (in *input) take(bits int) int {
	value := in.peek() & (1<<bits - 1)
	in.bit += bits
	return int(value)
}

func (in *input) align() { in.bit = (in.bit + 7) &^ 7 }

// Read reads whole bytes, so the position must be aligned.
func (in *input) Read(p []byte) (int, error) {
	in.fill()
	if in.bit >= 8*in.size {
		return 0, in.sourceErr
	}
	n := copy(p, in.buffer[in.bit>>3:in.size])
	in.bit += 8 * n
	return n, nil
}

// ReadByte is here for gzip.Reader, which would otherwise add a buffer and read beyond the header.
func (in *input) ReadByte() (byte, error) {
	var one [1]byte
	_, err := in.Read(one[:])
	return one[0], err
}
