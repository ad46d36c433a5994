package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"lakefeed/formats/text/charset"
)

// inputBuffer holds the UTF-8 text of a file that has been read, but is not in a block yet.
type inputBuffer struct {
	source  io.Reader
	buffer  []byte
	text    []byte // the part of buffer that has not been consumed
	ended   bool   // the source has nothing more
	line    int64  // the number of the line that text starts on
	lineEnd []byte
}

// window returns the next size bytes without consuming them, and whether they are the last.
func (s *inputBuffer) window(size int) (text []byte, final bool, err error) {
	// One byte more shows whether the file ends here.
	if len(s.text) <= size && !s.ended {
		if err := s.fill(size + 1); err != nil {
			return nil, false, err
		}
	}
	return s.text[:min(size, len(s.text))], s.ended && len(s.text) <= size, nil
}

// fill reads until text has that size, or the source ends.
func (s *inputBuffer) fill(size int) (err error) {
	s.buffer = append(s.buffer[:0], s.text...)
	s.buffer = slices.Grow(s.buffer, size-len(s.buffer))
	for len(s.buffer) < size && err == nil {
		var n int
		n, err = s.source.Read(s.buffer[len(s.buffer):size])
		s.buffer = s.buffer[:len(s.buffer)+n]
	}
	s.text = s.buffer
	// Only io.EOF itself is the end: a failed download may wrap it.
	if err == io.EOF {
		s.ended = true
		return nil
	}
	if _, isEncoding := errors.AsType[*charset.Error](err); isEncoding {
		return s.errorAt(len(s.text), err)
	}
	return err
}

func (s *inputBuffer) skip(size int) {
	s.line += int64(bytes.Count(s.text[:size], s.lineEnd))
	s.text = s.text[size:]
}

// take consumes size bytes and returns them in a buffer that the caller owns. The caller gives up spare. If it can,
// take copies only the smaller part: either those bytes go into spare, or the text after them does and spare becomes
// s.buffer.
func (s *inputBuffer) take(size int, spare []byte) []byte {
	text := s.text[:size]
	s.skip(size)
	if size < len(s.text) || cap(text) < cap(s.buffer) {
		return append(spare[:0], text...)
	}
	s.buffer = append(spare[:0], s.text...)
	s.text = s.buffer
	return text
}

func (s *inputBuffer) errorAt(offset int, err error) error {
	return atLine(s.line+int64(bytes.Count(s.text[:offset], s.lineEnd)), err)
}

func atLine(line int64, err error) error { return fmt.Errorf("line %d: %w", line, err) }

func inEntry(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("entry %q: %w", name, err)
}
