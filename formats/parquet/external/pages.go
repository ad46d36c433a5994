package external

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"math/bits"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"
)

// Paths within a page header. The data of both versions and the dictionary have
// a struct each.
const (
	pageType     = 0x01
	pageExpanded = 0x02
	pageStored   = 0x03
	pageChecksum = 0x04

	v1Values           = 0x0501
	v1Encoding         = 0x0502
	v1DefEncoding      = 0x0503
	v1RepEncoding      = 0x0504
	dictionaryValues   = 0x0701
	dictionaryEncoding = 0x0702
	v2Values           = 0x0801
	v2Nulls            = 0x0802
	v2Rows             = 0x0803
	v2Encoding         = 0x0804
	v2DefBytes         = 0x0805
	v2RepBytes         = 0x0806
	v2Compressed       = 0x0807
)

var errPage = errors.New("a page is corrupt")

// pages feeds Arrow's value decoders one column chunk. It replaces Arrow's page
// reader, which checks no checksums, lacks Hadoop's LZ4 and trusts sizes.
type pages struct {
	file.PageReader // nil: the rest of the interface serves seeking, which is not used

	group  *rowGroup
	column *schema.Column
	codec  compress.Compression
	in     *bufio.Reader
	size   int64 // of the chunk
	left   int64 // values
	width  int   // of fixed values that are read as variable ones, or 0

	header   map[uint64]int32
	expanded []byte
	prefixed []byte // expanded, after withLengths
	lengths  int64  // the most that a page has made the decoder hold
	page     file.Page
	// again are pages that are handed out once more, before any other.
	again []file.Page
	err   error
}

func (p *pages) Page() file.Page { return p.page }
func (p *pages) Err() error      { return p.err }

// GetDictionaryPage is asked only when no dictionary came before the data.
func (p *pages) GetDictionaryPage() (*file.DictionaryPage, error) {
	return nil, errors.New("a dictionary is missing: the file is corrupt")
}

func (p *pages) Next() bool {
	if len(p.again) > 0 {
		p.page, p.again = p.again[0], p.again[1:]
		return true
	}
	for p.page = nil; p.page == nil && p.err == nil && p.left > 0; {
		if p.page, p.err = p.read(); errors.Is(p.err, io.EOF) {
			p.err = errShortColumn
		}
	}
	return p.page != nil && p.err == nil
}

// read returns no page for one that holds no values.
func (p *pages) read() (file.Page, error) {
	stored, err := p.fetch()
	if err != nil {
		return nil, err
	}
	h := p.header
	switch file.PageType(h[pageType]) {
	case file.PageTypeDictionaryPage:
		return p.dictionary(stored)
	case file.PageTypeDataPage:
		if h[v1Values] == 0 {
			return nil, nil
		}
		data, err := p.body(stored, 0, p.codec)
		if err != nil {
			return nil, err
		}
		values := skipLevels(data, h[v1Values], p.column.MaxRepetitionLevel(), h[v1RepEncoding])
		values = skipLevels(values, h[v1Values], p.column.MaxDefinitionLevel(), h[v1DefEncoding])
		if data, err = p.withLengths(data, values, h[v1Encoding]); err != nil {
			return nil, err
		}
		return file.NewDataPageV1(memory.NewBufferBytes(data), h[v1Values], parquet.Encoding(h[v1Encoding]),
			parquet.Encoding(h[v1DefEncoding]), parquet.Encoding(h[v1RepEncoding]), h[pageExpanded]), p.admit(values, h[v1Values], h[v1Encoding])
	case file.PageTypeDataPageV2:
		if h[v2Values] == 0 {
			return nil, nil
		}
		codec, levels := p.codec, int(h[v2DefBytes])+int(h[v2RepBytes])
		if compressed, said := h[v2Compressed]; said && compressed == 0 {
			codec = compress.Codecs.Uncompressed
		}
		data, err := p.body(stored, levels, codec)
		if err == nil {
			data, err = p.withLengths(data, data[levels:], h[v2Encoding])
		}
		if err != nil {
			return nil, err
		}
		return file.NewDataPageV2(memory.NewBufferBytes(data), h[v2Values], h[v2Nulls], h[v2Rows], parquet.Encoding(h[v2Encoding]),
			h[v2DefBytes], h[v2RepBytes], h[pageExpanded], false), p.admit(data[levels:], h[v2Values], h[v2Encoding])
	default:
		return nil, nil
	}
}

// fetch reads the next header, and returns the page as the file stores it.
func (p *pages) fetch() ([]byte, error) {
	clear(p.header)
	sound := true
	err := thriftWalker{p.in, func(path uint64, value int64) {
		if path <= v2Compressed {
			p.header[path] = int32(value)
			sound = sound && (path == pageChecksum || value >= 0 && value <= math.MaxInt32)
		}
	}}.structure(0, 0)
	if err != nil {
		return nil, err
	}
	if size := int64(p.header[pageStored]); !sound || size > p.size || len(p.header) == 0 {
		return nil, errPage
	}
	stored, err := p.group.resize(&p.group.stored, int(p.header[pageStored]))
	if err != nil {
		return nil, err
	}
	if _, err := io.ReadFull(p.in, stored); err != nil {
		return nil, fmt.Errorf("reading a page: %w", err)
	}
	if sum, given := p.header[pageChecksum]; given && uint32(sum) != crc32.ChecksumIEEE(stored) {
		return nil, errors.New("a page fails its checksum: the file is corrupt")
	}
	return stored, nil
}

// body expands a page whose first bytes are never compressed.
func (p *pages) body(stored []byte, plain int, codec compress.Compression) ([]byte, error) {
	size := int(p.header[pageExpanded])
	if ratio, limited := maxRatio[codec]; plain > min(size, len(stored)) || limited && int64(size) > ratio*int64(len(stored)) {
		return nil, errPage
	}
	data, err := p.group.resize(&p.expanded, size)
	if err != nil {
		return nil, err
	}
	copy(data, stored[:plain])
	return data, expand(codec, data[plain:], stored[plain:])
}

func (p *pages) dictionary(stored []byte) (file.Page, error) {
	const entryBytes = 24 // a slice header
	data, err := p.body(stored, 0, p.codec)
	if err == nil {
		data, err = p.withLengths(data, data, int32(parquet.Encodings.Plain))
	}
	if err != nil {
		return nil, err
	}
	p.expanded, p.prefixed = nil, nil // the decoder keeps pointing into them
	count := p.header[dictionaryValues]
	if int64(count) > 8*int64(len(data)) {
		return nil, errPage
	}
	return file.NewDictionaryPage(memory.NewBufferBytes(data), count, parquet.Encoding(p.header[dictionaryEncoding])),
		p.group.spend(entryBytes * int64(count))
}

// admit counts a page's values, and checks the sizes for which the delta decoders allocate.
func (p *pages) admit(values []byte, count, encoding int32) error {
	if p.left -= int64(count); p.left < 0 {
		return errPage
	}
	var streams, lengths int64
	switch parquet.Encoding(encoding) {
	case parquet.Encodings.DeltaBinaryPacked:
		streams = 1
	case parquet.Encodings.DeltaLengthByteArray:
		streams, lengths = 1, 4*int64(count)
	case parquet.Encodings.DeltaByteArray:
		streams, lengths = 2, 8*int64(count)
	}
	for ; streams > 0 && len(values) > 0; streams-- {
		var ok bool
		if values, ok = skipDeltas(values); !ok {
			return errPage
		}
	}
	more := max(0, lengths-p.lengths)
	p.lengths += more
	return p.group.spend(more)
}

// skipLevels returns what follows a version 1 page's levels, or nothing if they
// overrun it, which Arrow's level decoder then reports.
func skipLevels(data []byte, count int32, maxLevel int16, encoding int32) []byte {
	size := (int64(count)*int64(bits.Len16(uint16(maxLevel))) + 7) / 8
	if maxLevel > 0 && parquet.Encoding(encoding) == parquet.Encodings.RLE && len(data) >= 4 {
		size = 4 + int64(binary.LittleEndian.Uint32(data))
	}
	return data[min(size, int64(len(data))):]
}

// skipDeltas returns what follows a run of delta-packed integers.
func skipDeltas(data []byte) (rest []byte, ok bool) {
	const maxBlock = 1 << 16 // writers use 128 to 2,048
	ok = true
	number := func() uint64 {
		v, n := binary.Uvarint(data)
		data, ok = data[max(n, 0):], ok && n > 0
		return v
	}
	block, parts, count, _ := number(), number(), number(), number()
	if block > maxBlock || parts == 0 || parts > block {
		return nil, false
	}
	for done := uint64(1); done < count && ok; {
		if number(); uint64(len(data)) < parts {
			return nil, false
		}
		size := parts
		for _, width := range data[:parts] {
			if done < count {
				size, done = size+uint64(width)*(block/parts)/8, done+block/parts
			}
		}
		data = data[min(size, uint64(len(data))):] // some writers do not pad the last part
	}
	return data, ok
}
