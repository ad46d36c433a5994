package inflate

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
)

// gzipReader reads a gzip file, which is a series of members: a header, a DEFLATE stream and a trailer.
type gzipReader struct {
	stream *Reader
	// headers is used only to read the headers.
	headers gzip.Reader
	// checksum and size are those of the current member so far.
	checksum, size uint32
	err            error
}

// NewGzipReader starts a gzip file.
func NewGzipReader(source io.Reader) (io.Reader, error) {
	g := &gzipReader{stream: NewReader(source)}
	return g, g.headers.Reset(&g.stream.input)
}

func (g *gzipReader) Read(p []byte) (int, error) {
	for g.err == nil {
		n, err := g.stream.Read(p)
		if !errors.Is(err, io.EOF) {
			g.checksum = crc32.Update(g.checksum, crc32.IEEETable, p[:n])
			g.size += uint32(n)
			return n, err
		}
		g.err = g.nextMember()
	}
	return 0, g.err
}

// nextMember checks the member that has ended, and starts another or returns io.EOF.
func (g *gzipReader) nextMember() error {
	in := &g.stream.input
	in.align()
	var trailer [8]byte
	if _, err := io.ReadFull(in, trailer[:]); err != nil {
		return in.cutOffError()
	}
	if binary.LittleEndian.Uint32(trailer[:]) != g.checksum || binary.LittleEndian.Uint32(trailer[4:]) != g.size {
		return gzip.ErrChecksum
	}
	g.checksum = 0
	g.size = 0
	g.stream.restart()
	return g.headers.Reset(in)
}
