package decode

import (
	"errors"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/thrift"
)

// The types of pages that hold data.
const (
	dataPageV1     = 0
	dictionaryPage = 2
	dataPageV2     = 3
)

var errShortColumn = errors.New("the column ends early: the file is corrupt")

// pageHeader is a PageHeader, together with the header of its type of page.
type pageHeader struct {
	pageType                 int
	storedSize, expandedSize int
	checksum                 uint32
	hasChecksum              bool
	entries, encoding        int

	// Version 1 names the encodings of its levels.
	defEncoding, repEncoding int
	// Version 2 gives their sizes. It never compresses them, and need not compress its values.
	defBytes, repBytes int
	isUncompressed     bool
}

func readPageHeader(in *stream) (h pageHeader, err error) {
	const pageType, expandedSize, storedSize, checksum, v1Header, dictionaryHeader, v2Header = 1, 2, 3, 4, 5, 7, 8
	r := thrift.NewReader(in)
	hasSize := false
	for id := range r.Fields() {
		switch id {
		case pageType:
			h.pageType = r.Size()
		case expandedSize:
			h.expandedSize = r.Size()
		case storedSize:
			h.storedSize = r.Size()
			hasSize = true
		case checksum:
			h.checksum = uint32(r.I32())
			h.hasChecksum = true
		case v1Header:
			h.readV1(r)
		case dictionaryHeader:
			h.readDictionary(r)
		case v2Header:
			h.readV2(r)
		}
	}
	if !hasSize || int64(h.storedSize) > in.remaining() {
		r.Fail(encoding.ErrCorrupt)
	}
	return h, r.Err()
}

func (h *pageHeader) readV1(r *thrift.Reader) {
	const entries, valueEncoding, defEncoding, repEncoding = 1, 2, 3, 4
	for id := range r.Fields() {
		switch id {
		case entries:
			h.entries = r.Size()
		case valueEncoding:
			h.encoding = r.Size()
		case defEncoding:
			h.defEncoding = r.Size()
		case repEncoding:
			h.repEncoding = r.Size()
		}
	}
}

func (h *pageHeader) readDictionary(r *thrift.Reader) {
	const entries, valueEncoding = 1, 2
	for id := range r.Fields() {
		switch id {
		case entries:
			h.entries = r.Size()
		case valueEncoding:
			h.encoding = r.Size()
		}
	}
}

func (h *pageHeader) readV2(r *thrift.Reader) {
	const entries, valueEncoding, defBytes, repBytes, isCompressed = 1, 4, 5, 6, 7
	for id := range r.Fields() {
		switch id {
		case entries:
			h.entries = r.Size()
		case valueEncoding:
			h.encoding = r.Size()
		case defBytes:
			h.defBytes = r.Size()
		case repBytes:
			h.repBytes = r.Size()
		case isCompressed:
			h.isUncompressed = !r.Bool()
		}
	}
}

// dataPage is the part of a page that has not been decoded.
type dataPage struct {
	entries    int
	defs, reps encoding.Levels
	values     encoding.Decoder
}

// pageReader reads the pages of one chunk.
type pageReader struct {
	leaf   *Field
	codec  compress.Compression
	in     *stream
	memory *memory
	// entries counts the entries in the pages that have not been read.
	entries    int64
	dictionary *encoding.Dictionary
	// buffer holds the current page, decompressed.
	buffer []byte
	// decoderPeak is the most memory that the decoder of a page has taken.
	decoderPeak int
}

// next returns the next page that has entries. The previous page is then no longer valid.
func (p *pageReader) next() (dataPage, error) {
	for p.entries > 0 {
		h, err := readPageHeader(p.in)
		if err != nil {
			return dataPage{}, err
		}
		stored, err := p.in.Next(h.storedSize)
		if err != nil {
			return dataPage{}, err
		}
		if h.hasChecksum && h.checksum != crc32.ChecksumIEEE(stored) {
			return dataPage{}, errors.New("a page fails its checksum: the file is corrupt")
		}
		if (h.pageType == dataPageV1 || h.pageType == dataPageV2) && h.entries > 0 {
			return p.startDataPage(h, stored)
		}
		if h.pageType == dictionaryPage {
			if err := p.readDictionary(h, stored); err != nil {
				return dataPage{}, err
			}
		}
	}
	return dataPage{}, errShortColumn
}

// expand decompresses a page into the buffer.
func (p *pageReader) expand(h pageHeader, stored []byte) ([]byte, error) {
	codec := p.codec
	if h.isUncompressed {
		codec = compress.Codecs.Uncompressed
	}
	levelBytes := h.repBytes + h.defBytes
	if levelBytes > min(h.expandedSize, len(stored)) || !canExpand(codec, len(stored), h.expandedSize) {
		return nil, encoding.ErrCorrupt
	}
	data, err := p.memory.resize(&p.buffer, h.expandedSize)
	if err != nil {
		return nil, err
	}
	copy(data, stored[:levelBytes])
	return data, decompress(codec, data[levelBytes:], stored[levelBytes:])
}

func (p *pageReader) valuesOf(h pageHeader, data []byte) encoding.Page {
	return encoding.Page{
		Data: data, Encoding: h.encoding, MaxValues: h.entries,
		Type: p.leaf.Primitive.PhysicalType(), Width: p.leaf.width(), Dictionary: p.dictionary,
	}
}

func (p *pageReader) readDictionary(h pageHeader, stored []byte) error {
	if p.dictionary != nil {
		return encoding.ErrCorrupt
	}
	data, err := p.expand(h, stored)
	if err != nil {
		return err
	}
	if err := p.memory.spend(len(data) + h.entries); err != nil {
		return err
	}
	p.dictionary, err = encoding.NewDictionary(p.valuesOf(h, data))
	// The dictionary is a copy, and the data pages that follow it are usually much smaller than its page.
	p.memory.left += int64(len(p.buffer))
	p.buffer = nil
	return err
}

func (p *pageReader) startDataPage(h pageHeader, stored []byte) (dataPage, error) {
	page := dataPage{entries: h.entries}
	p.entries -= int64(h.entries)
	if p.entries < 0 {
		return page, encoding.ErrCorrupt
	}
	data, err := p.expand(h, stored)
	if err != nil {
		return page, err
	}
	data, err = page.cutLevels(h, data, p.leaf.levels)
	if err != nil {
		return page, err
	}
	values := p.valuesOf(h, data)
	if err := p.memory.reserve(&p.decoderPeak, encoding.DecoderBytes(values)); err != nil {
		return page, err
	}
	page.values, err = encoding.NewDecoder(values)
	return page, err
}

// cutLevels takes the levels off the front of a page's data, and returns the values.
func (page *dataPage) cutLevels(h pageHeader, data []byte, leaf levels) (values []byte, err error) {
	if h.pageType == dataPageV2 {
		end := h.repBytes + h.defBytes
		page.reps = encoding.NewLevels(data[:h.repBytes], leaf.lists)
		page.defs = encoding.NewLevels(data[h.repBytes:end], leaf.defined)
		return data[end:], nil
	}
	page.reps, data, err = encoding.CutLevels(data, h.repEncoding, h.entries, leaf.lists)
	if err != nil {
		return nil, err
	}
	page.defs, values, err = encoding.CutLevels(data, h.defEncoding, h.entries, leaf.defined)
	return values, err
}
