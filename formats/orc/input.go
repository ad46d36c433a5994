package orc

import (
	"errors"
	"fmt"
	"io"
)

// window is how much of a long stream is fetched at once. Each fetch may be a
// request to an object store.
const window = 1 << 20

var (
	errShortStream = errors.New("a stream ends early: the file is corrupt")
	errBomb        = errors.New("the data expands beyond the memory allowed: the file is corrupt or a decompression bomb")
)

// source is what the streams of one stripe share. Its error is sticky and
// streams give zeros after it, so that decoders need not check every byte.
type source struct {
	file io.ReaderAt
	decompressor
	allowance int64 // bytes that chunks and dictionaries may still take
	err       error
}

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// spend reports whether n more bytes may be held.
func (s *source) spend(n int64) bool {
	if n < 0 || n > s.allowance {
		s.fail(errBomb)
	} else {
		s.allowance -= n
	}
	return s.err == nil
}

func readAt(file io.ReaderAt, into []byte, offset int64) error {
	if len(into) == 0 {
		return nil
	}
	n, err := file.ReadAt(into, offset)
	if n == len(into) {
		return nil
	}
	if err == nil || err == io.EOF {
		err = io.ErrUnexpectedEOF
	}
	return fmt.Errorf("reading %d bytes at offset %d: %w", len(into), offset, err)
}

// input is one stream, decompressed a chunk at a time.
type input struct {
	*source
	offset, end int64  // what has not been fetched
	stored      []byte // fetched, not yet decompressed
	fetched     []byte // the memory behind stored
	expanded    []byte // the memory behind data
	data        []byte
	at          int
}

func (in *input) byte() byte {
	if in.at == len(in.data) && !in.need() {
		return 0
	}
	in.at++
	return in.data[in.at-1]
}

// next returns n bytes, or fewer after an error. They last until the next read.
// Memory grows with the bytes found, never with the length claimed.
func (in *input) next(n int, spill *[]byte) []byte {
	if n <= len(in.data)-in.at {
		in.at += n
		return in.data[in.at-n : in.at]
	}
	*spill = in.append((*spill)[:0], n)
	return *spill
}

func (in *input) append(to []byte, n int) []byte {
	for n > 0 && (in.at < len(in.data) || in.need()) {
		part := min(n, len(in.data)-in.at)
		to = append(to, in.data[in.at:in.at+part]...)
		in.at, n = in.at+part, n-part
	}
	return to
}

// all returns the rest of the stream.
func (in *input) all() ([]byte, error) {
	var out []byte
	for in.advance() && in.spend(int64(len(in.data))) {
		out = append(out, in.data...)
	}
	return out, in.err
}

func (in *input) bigEndian(size int) (v uint64) {
	for range size {
		v = v<<8 | uint64(in.byte())
	}
	return v
}

func (in *input) uvarint() (v uint64) {
	for shift := 0; shift < 64; shift += 7 {
		b := in.byte()
		if v |= uint64(b&0x7f) << shift; b < 0x80 {
			return v
		}
	}
	in.fail(errors.New("an integer is longer than 64 bits: the file is corrupt"))
	return 0
}

func (in *input) need() bool {
	if !in.advance() {
		in.fail(errShortStream)
	}
	return in.err == nil
}

// advance moves to the next chunk that has bytes, and reports whether there is one.
func (in *input) advance() bool {
	in.data, in.at = nil, 0
	for len(in.data) == 0 && in.err == nil && in.unread() > 0 {
		if in.codec == codecNone {
			in.data = in.take(int(min(window, in.unread())))
		} else if header := in.take(3); header != nil {
			in.chunk(int(header[0]) | int(header[1])<<8 | int(header[2])<<16)
		}
	}
	return len(in.data) > 0
}

func (in *input) chunk(header int) {
	body := in.take(header >> 1)
	if header&1 == 1 || len(body) == 0 {
		in.data = body
		return
	}
	out, err := in.expand(body)
	if err != nil {
		in.fail(err)
	} else if in.spend(int64(max(0, len(out)-cap(in.expanded)))) {
		in.expanded = append(in.expanded[:0], out...)
		in.data = in.expanded
	}
}

func (in *input) unread() int64 { return int64(len(in.stored)) + in.end - in.offset }

// take returns the next n bytes as the file stores them, or nil after an error.
func (in *input) take(n int) []byte {
	if int64(n) > in.unread() {
		in.fail(errShortStream)
		return nil
	}
	if n > len(in.stored) {
		size := int(min(in.unread(), int64(max(n, window))))
		if size > len(in.fetched) {
			in.fetched = make([]byte, size)
		}
		kept := copy(in.fetched, in.stored)
		if err := readAt(in.file, in.fetched[kept:size], in.offset); err != nil {
			in.fail(err)
			return nil
		}
		in.stored, in.offset = in.fetched[:size], in.offset+int64(size-kept)
	}
	out := in.stored[:n]
	in.stored = in.stored[n:]
	return out
}
