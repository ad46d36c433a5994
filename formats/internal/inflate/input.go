package inflate

import (
	"encoding/binary"
	"errors"
	"io"
)

// input is packed data, read by bits or by bytes.
type input struct {
	source io.Reader
	// ended is why the source gives no more.
	ended error
	// bit is the position in buffer[:size].
	bit, size int
	buffer    [inputBytes + margin]byte
}

// fill leaves more than the margin to read, unless the source has ended.
func (in *input) fill() {
	if at := in.bit >> 3; in.size-at <= 2*margin && in.ended == nil {
		in.size, in.bit = copy(in.buffer[:], in.buffer[at:in.size]), in.bit&7
		for in.size <= 2*margin && in.ended == nil {
			var n int
			n, in.ended = in.source.Read(in.buffer[in.size:inputBytes])
			in.size += n
		}
	}
}

// overrun reports whether bits were taken from behind the end.
func (in *input) overrun() bool { return in.bit > 8*in.size }

func (in *input) cutOff() error {
	if errors.Is(in.ended, io.EOF) {
		return io.ErrUnexpectedEOF
	}
	return in.ended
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

// Read needs an aligned position.
func (in *input) Read(p []byte) (int, error) {
	if in.fill(); in.bit >= 8*in.size {
		return 0, in.ended
	}
	n := copy(p, in.buffer[in.bit>>3:in.size])
	in.bit += 8 * n
	return n, nil
}

// ReadByte keeps the reader of gzip headers from reading ahead.
func (in *input) ReadByte() (byte, error) {
	var one [1]byte
	_, err := in.Read(one[:])
	return one[0], err
}
