package decode

import (
	"errors"
	"fmt"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/parquet/internal/thrift"
)

const (
	// headerSlackBytes cover a dictionary's header, which early writers left out of a chunk's size.
	headerSlackBytes = 100
	// maxGapBytes is the largest gap between two chunks that is fetched with them, to save a request.
	maxGapBytes = 256 << 10
)

// chunk is what the footer says about one leaf of one row group.
type chunk struct {
	codec   compress.Compression
	entries int64
	// start is the offset of the first page, and size is that of all pages as they are stored.
	start, size   int64
	isInOtherFile bool
}

// readChunks returns a row group's chunk for each leaf.
func (f *File) readChunks(group RowGroup) ([]chunk, error) {
	chunks := make([]chunk, 0, len(f.Leaves))
	r := thrift.NewReader(f.footerStream(group.metadata))
	for id := range r.Fields() {
		if id == rowGroupChunks {
			for range r.Elements() {
				chunks = append(chunks, readChunk(r))
			}
		}
	}
	if len(chunks) != len(f.Leaves) {
		r.Fail(thrift.ErrCorrupt)
	}
	return chunks, r.Err()
}

// readChunk reads a ColumnChunk.
func readChunk(r *thrift.Reader) (c chunk) {
	const filePath, metadata = 1, 3
	for id := range r.Fields() {
		switch id {
		case filePath:
			c.isInOtherFile = r.String() != ""
		case metadata:
			c.readMetadata(r)
		}
	}
	return c
}

// readMetadata reads a ColumnMetaData.
func (c *chunk) readMetadata(r *thrift.Reader) {
	const codec, entries, storedSize, dataOffset, dictionaryOffset = 4, 5, 7, 9, 11
	var dictionaryStart int64
	for id := range r.Fields() {
		switch id {
		case codec:
			c.codec = compress.Compression(r.I32())
		case entries:
			c.entries = r.I64()
		case storedSize:
			c.size = r.I64()
		case dataOffset:
			c.start = r.I64()
		case dictionaryOffset:
			dictionaryStart = r.I64()
		}
	}
	// Some writers give an offset of 0 for a dictionary that they lack, or for data pages that they lack.
	if dictionaryStart > 0 && (dictionaryStart < c.start || c.start == 0) {
		c.start = dictionaryStart
	}
}

func (c chunk) check(fileSize int64) error {
	switch {
	case c.isInOtherFile:
		return errors.New("its data is in another file: this one is only a summary")
	case c.start < 0 || c.size < 0 || c.start > fileSize || c.size > fileSize-c.start || c.entries < 0:
		return errors.New("its data does not fit the file, which is corrupt or has lost bytes")
	case c.codec == compress.Codecs.Lzo || c.codec < 0 || c.codec > compress.Codecs.Lz4Raw:
		return fmt.Errorf("compression %v is not supported, only snappy, gzip, brotli, lz4 and zstd", c.codec)
	default:
		return nil
	}
}

// span returns the bytes in which a checked chunk's pages lie.
func (c chunk) span(fileSize int64) span {
	return span{c.start, min(c.start+c.size+headerSlackBytes, fileSize)}
}

// storedBytes adds up the sizes of chunks that have not been checked.
func storedBytes(chunks []chunk, fileSize int64) (total int64) {
	for _, c := range chunks {
		total += min(max(c.size, 0), fileSize-total)
	}
	return total
}

// fetchWhole returns, for each of some checked chunks, a source that holds it. Neighbours share a request.
func (f *File) fetchWhole(chunks []chunk) ([]source, error) {
	sources := make([]source, 0, len(chunks))
	for len(chunks) > 0 {
		n := 1
		for n < len(chunks) && areNeighbours(chunks[n-1], chunks[n]) {
			n++
		}
		held, err := f.source.fetchRange(span{chunks[0].start, chunks[n-1].span(f.source.size).end})
		if err != nil {
			return nil, err
		}
		for range n {
			sources = append(sources, held)
		}
		chunks = chunks[n:]
	}
	return sources, nil
}

func areNeighbours(first, second chunk) bool {
	gap := second.start - (first.start + first.size)
	return 0 <= gap && gap <= maxGapBytes
}
