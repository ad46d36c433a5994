package orc

import (
	"errors"
	"fmt"
	"io"
)

// windowBytes is how much of a long stream is fetched at once. Each fetch may be a request to an object store.
const windowBytes = 1 << 20

var (
	errShortStream = errors.New("a stream ends early: the file is corrupt")
	errBomb        = errors.New(
		"the data expands beyond the memory allowed: the file is corrupt or a decompression bomb")
)

// source is what the streams of one stripe share. It keeps the first error, after which
// the streams give zeros, so that decoders need not check every byte.
type source struct {
	file io.ReaderAt
	decompressor
	// memoryLeft is what chunks and dictionaries may still take.
	memoryLeft int64
	err        error
}

func (s *source) fail(err error) {
	if s.err == nil {
		s.err = err
	}
}

// reserve accounts for n more bytes of memory, and reports whether reading can go on.
func (s *source) reserve(n int64) bool {
	if n < 0 || n > s.memoryLeft {
		s.fail(errBomb)
	} else {
		s.memoryLeft -= n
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
	// The part of the file from offset to end has not been fetched. stored has been fetched, and not decompressed.
	offset, end int64
	stored      []byte
	// data is the current chunk, decompressed, and at is the position in it.
	data []byte
	at   int
	// These are the reusable memory behind stored and data.
	storedBuffer, dataBuffer []byte
}

// preload gives the stream all its bytes, out of a part of the file that starts at the given offset.
func (in *input) preload(part []byte, partOffset int64) {
	in.stored = part[in.offset-partOffset : in.end-partOffset]
	in.offset = in.end
}

func (in *input) byte() byte {
	if in.at == len(in.data) && !in.requireChunk() {
		return 0
	}
	in.at++
	return in.data[in.at-1]
}

// next returns n bytes, or fewer after an error. They are valid until the next read. Bytes that span chunks are
// joined in buffer, which grows with the bytes found and never with the length claimed.
func (in *input) next(n int, buffer *[]byte) []byte {
	if n <= len(in.data)-in.at {
		in.at += n
		return in.data[in.at-n : in.at]
	}
	*buffer = in.appendNext((*buffer)[:0], n)
	return *buffer
}

func (in *input) appendNext(to []byte, n int) []byte {
	for n > 0 && (in.at < len(in.data) || in.requireChunk()) {
		part := min(n, len(in.data)-in.at)
		to = append(to, in.data[in.at:in.at+part]...)
		in.at += part
		n -= part
	}
	return to
}

// all returns the whole stream.
func (in *input) all() ([]byte, error) {
	var out []byte
	for in.nextChunk() && in.reserve(int64(len(in.data))) {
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
		v |= uint64(b&0x7f) << shift
		if b < 0x80 {
			return v
		}
	}
	in.fail(errors.New("an integer is longer than 64 bits: the file is corrupt"))
	return 0
}

// requireChunk is like nextChunk, but records the end of the stream as an error.
func (in *input) requireChunk() bool {
	if !in.nextChunk() {
		in.fail(errShortStream)
	}
	return in.err == nil
}

// nextChunk moves to the next chunk that has bytes, and reports whether there is one.
func (in *input) nextChunk() bool {
	in.data = nil
	in.at = 0
	for len(in.data) == 0 && in.err == nil && in.unread() > 0 {
		if in.codec == codecNone { // such a stream has no chunks
			in.data = in.takeStored(int(min(windowBytes, in.unread())))
		} else {
			in.readChunk()
		}
	}
	return len(in.data) > 0
}

func (in *input) readChunk() {
	header := in.takeStored(chunkHeaderBytes)
	if header == nil {
		return
	}
	size, isCompressed := parseChunkHeader(header)
	body := in.takeStored(size)
	if !isCompressed || len(body) == 0 {
		in.data = body
		return
	}
	block, err := in.expand(body)
	if err != nil {
		in.fail(err)
		return
	}
	growth := max(0, len(block)-cap(in.dataBuffer))
	if in.reserve(int64(growth)) {
		in.dataBuffer = append(in.dataBuffer[:0], block...)
		in.data = in.dataBuffer
	}
}

// unread counts the stored bytes after the current chunk.
func (in *input) unread() int64 { return int64(len(in.stored)) + in.end - in.offset }

// takeStored returns the next n bytes as the file stores them, or nil after an error.
func (in *input) takeStored(n int) []byte {
	if int64(n) > in.unread() {
		in.fail(errShortStream)
		return nil
	}
	if n > len(in.stored) {
		size := int(min(in.unread(), int64(max(n, windowBytes))))
		if size > len(in.storedBuffer) {
			in.storedBuffer = make([]byte, size)
		}
		kept := copy(in.storedBuffer, in.stored)
		if err := readAt(in.file, in.storedBuffer[kept:size], in.offset); err != nil {
			in.fail(err)
			return nil
		}
		in.stored = in.storedBuffer[:size]
		in.offset += int64(size - kept)
	}
	out := in.stored[:n]
	in.stored = in.stored[n:]
	return out
}
