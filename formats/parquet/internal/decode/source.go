package decode

import (
	"errors"
	"fmt"
	"io"

	"lakefeed/formats/parquet/internal/encoding"
)

// span is a range of a file's bytes.
type span struct{ start, end int64 }

func (s span) size() int64 { return s.end - s.start }

// source gives a file's bytes. Each read of content may be a request to an object store.
type source struct {
	content io.ReaderAt
	size    int64
	// held is a part of the file that is in memory. It starts at heldStart.
	held      []byte
	heldStart int64
}

// inMemory returns a range if all of it is held.
func (s source) inMemory(at span) ([]byte, bool) {
	if at.start < s.heldStart || at.end > s.heldStart+int64(len(s.held)) {
		return nil, false
	}
	return s.held[at.start-s.heldStart : at.end-s.heldStart], true
}

// fetchRange returns a source of the same file that holds a range, which it fetches if it must.
func (s source) fetchRange(at span) (source, error) {
	data, isHeld := s.inMemory(at)
	if !isHeld {
		data = make([]byte, at.size())
		if err := s.fetch(data, at.start); err != nil {
			return source{}, err
		}
	}
	s.held = data
	s.heldStart = at.start
	return s, nil
}

func (s source) fetch(out []byte, offset int64) error {
	size := int64(len(out))
	if _, err := io.ReadFull(io.NewSectionReader(s.content, offset, size), out); err != nil {
		return fmt.Errorf("reading %d bytes at offset %d: %w", size, offset, err)
	}
	return nil
}

// stream reads a range of a file from start to end. It is a thrift.Input.
type stream struct {
	source source
	// data has been fetched and not read, and unfetched follows it.
	data      []byte
	unfetched span
	// errEnd is the error for a read beyond the range.
	errEnd error

	// window is the buffer that data lies in, unless the source holds the range.
	window      []byte
	windowBytes int
	memory      *memory
}

func (s source) stream(at span, windowBytes int, m *memory, errEnd error) *stream {
	data, _ := s.inMemory(at)
	at.start += int64(len(data))
	windowBytes = int(min(int64(windowBytes), at.size()))
	return &stream{source: s, data: data, unfetched: at, errEnd: errEnd, windowBytes: windowBytes, memory: m}
}

// offset returns the position in the file of the next byte.
func (s *stream) offset() int64 { return s.unfetched.start - int64(len(s.data)) }

func (s *stream) remaining() int64 { return s.unfetched.end - s.offset() }

func (s *stream) ReadByte() (byte, error) {
	if len(s.data) == 0 {
		if err := s.refill(1); err != nil {
			return 0, err
		}
	}
	b := s.data[0]
	s.data = s.data[1:]
	return b, nil
}

// Next returns the next n bytes. They are valid until the next read of any stream that shares the memory.
func (s *stream) Next(n int) ([]byte, error) {
	if n > len(s.data) {
		if err := s.refill(n); err != nil {
			return nil, err
		}
	}
	next := s.data[:n]
	s.data = s.data[n:]
	return next, nil
}

// refill makes data at least n bytes long.
func (s *stream) refill(n int) error {
	if int64(n) > s.remaining() {
		return s.errEnd
	}
	// What exceeds the window goes into a shared buffer. Nothing is fetched ahead then, so the caller takes all of it.
	buffer := &s.memory.oversize
	size := n
	if n <= s.windowBytes {
		buffer = &s.window
		size = int(min(int64(s.windowBytes), s.remaining()))
	}
	filled, err := s.memory.resize(buffer, size)
	if err != nil {
		return err
	}
	kept := copy(filled, s.data)
	if err := s.source.fetch(filled[kept:], s.unfetched.start); err != nil {
		return err
	}
	s.unfetched.start += int64(size - kept)
	s.data = filled
	return nil
}

var errBomb = errors.New("the data expands beyond the memory allowed: the file is corrupt or a decompression bomb")

// memory accounts for the buffers of one Read, whose sizes the file dictates.
type memory struct {
	// left is what may still be allocated.
	left int64
	// oversize holds a page that is larger than its stream's window, until it is decompressed.
	oversize []byte
}

func (m *memory) spend(n int) error {
	m.left -= int64(n)
	if m.left < 0 {
		return errBomb
	}
	return nil
}

// reserve accounts for a buffer that has reached size. It spends only the growth beyond *peak, and raises *peak.
func (m *memory) reserve(peak *int, size int) error {
	growth := max(size-*peak, 0)
	*peak += growth
	return m.spend(growth)
}

// resize returns n bytes of a reusable buffer, with encoding.Slack behind them. The old content may be lost.
func (m *memory) resize(buffer *[]byte, n int) ([]byte, error) {
	if n+encoding.Slack > len(*buffer) {
		// A chunk's pages are of about one size, so a little more saves growing for each.
		const maxSpareBytes = 128 << 10
		size := n + encoding.Slack + min(n/8, maxSpareBytes)
		if err := m.spend(size - len(*buffer)); err != nil {
			return nil, err
		}
		*buffer = make([]byte, size)
	}
	return (*buffer)[: n : n+encoding.Slack], nil
}
