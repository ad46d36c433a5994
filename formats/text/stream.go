package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"

	"lakefeed/formats/text/charset"
)

// stream is the UTF-8 text of a file that is not yet in a block.
type stream struct {
	source  io.Reader
	buffer  []byte
	text    []byte // the end of buffer's content
	ended   bool   // text is all that is left
	line    int64  // of text[0]
	lineEnd []byte
}

// window returns the next size bytes, and whether they are the last.
func (s *stream) window(size int) (text []byte, final bool, err error) {
	// One byte more shows whether the file ends here.
	if len(s.text) <= size && !s.ended {
		s.buffer = slices.Grow(append(s.buffer[:0], s.text...), size+1-len(s.text))
		for len(s.buffer) <= size && err == nil {
			var n int
			n, err = s.source.Read(s.buffer[len(s.buffer) : size+1])
			s.buffer = s.buffer[:len(s.buffer)+n]
		}
		// Only the bare value is the end: a failed download may wrap io.EOF.
		if s.text, s.ended = s.buffer, err == io.EOF; err != nil && !s.ended {
			if wrong := (*charset.Error)(nil); errors.As(err, &wrong) {
				err = s.errorAt(len(s.text), err)
			}
			return nil, false, err
		}
	}
	return s.text[:min(size, len(s.text))], s.ended && len(s.text) <= size, nil
}

func (s *stream) skip(size int) {
	s.line += int64(bytes.Count(s.text[:size], s.lineEnd))
	s.text = s.text[size:]
}

// take is skip that returns the text, in exchange for a spare buffer. It copies the smaller part.
func (s *stream) take(size int, spare []byte) []byte {
	text := s.text[:size]
	if s.skip(size); size < len(s.text) || cap(text) < cap(s.buffer) {
		return append(spare[:0], text...)
	}
	s.buffer = append(spare[:0], s.text...)
	s.text = s.buffer
	return text
}

func (s *stream) errorAt(offset int, err error) error {
	return atLine(s.line+int64(bytes.Count(s.text[:offset], s.lineEnd)), err)
}

func atLine(line int64, err error) error { return fmt.Errorf("line %d: %w", line, err) }

func inEntry(name string, err error) error {
	if name == "" || err == nil {
		return err
	}
	return fmt.Errorf("entry %q: %w", name, err)
}
