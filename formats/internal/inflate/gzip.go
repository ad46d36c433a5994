package inflate

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// members reads the streams of a gzip file, one after the other.
type members struct {
	stream *Reader
	// header only ever reads headers.
	header    gzip.Reader
	sum, size uint32
	err       error
}

// NewGzipReader starts a gzip file.
func NewGzipReader(source io.Reader) (io.Reader, error) {
	m := &members{stream: NewReader(source)}
	return m, m.header.Reset(&m.stream.input)
}

func (m *members) Read(p []byte) (int, error) {
	for m.err == nil {
		n, err := m.stream.Read(p)
		if !errors.Is(err, io.EOF) {
			m.sum, m.size = crc32.Update(m.sum, crc32.IEEETable, p[:n]), m.size+uint32(n)
			return n, err
		}
		m.err = m.next()
	}
	return 0, m.err
}

// next checks the stream that has ended, and starts another or returns io.EOF.
func (m *members) next() error {
	r := m.stream
	r.align()
	var trailer [8]byte
	if _, err := io.ReadFull(&r.input, trailer[:]); err != nil {
		return r.cutOff()
	}
	if binary.LittleEndian.Uint32(trailer[:]) != m.sum || binary.LittleEndian.Uint32(trailer[4:]) != m.size {
		return gzip.ErrChecksum
	}
	m.sum, m.size, r.taken, r.made, r.final, r.err = 0, 0, 0, 0, false, nil
	return m.header.Reset(&r.input)
}
