package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math/bits"
	"slices"

	"lakefeed/formats/internal/zstdpage"
	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/thrift"
	"lakefeed/formats/rows"
)

const (
	// maxShredRows is how many rows are shredded at a time.
	maxShredRows = 2048
	// A page ends once it has pageBytes of values or pageEntries of values and nulls.
	pageBytes   = 768 << 10
	pageEntries = 1 << 16

	// The values of PageType.
	dataPage       = 0
	dictionaryPage = 2
)

// chunk is one leaf of one row group, encoded. An entry of a chunk is a value, a null or an empty list.
type chunk struct {
	// pages begin with dictionaryBytes of dictionary page.
	pages           []byte
	dictionaryBytes int64
	// storedBytes and expandedBytes are the size of all pages, after and before compression.
	storedBytes, expandedBytes int64
	// offset is where the file has the pages.
	offset int64

	// entries counts values, nulls and empty lists. values includes nans.
	entries, values, nans int64
	bounds                bounds
	err                   error
}

func (c *chunk) nulls() int64 { return c.entries - c.values }

// encoder makes chunks, and keeps its buffers from one to the next.
type encoder struct {
	shredder
	dictionary dictionary
	zstd       zstdpage.Encoder
	chunk      chunk

	// The values of the open page are in indexes if the chunk has a dictionary, else in plain.
	indexes []uint32
	plain   []byte
	// page and compressed hold the page that is being finished, and pages the chunk's finished data pages.
	page, compressed, pages []byte
}

// encode tries a dictionary first, and starts again without one if it saves too little.
func (e *encoder) encode(l *leaf, batches []rows.Batch) chunk {
	e.leaf = l
	e.err = nil
	// An idle encoder must not keep the batches alive.
	defer func() { clear(e.arrays[:cap(e.arrays)]) }()

	var dictionary []byte
	if l.physical != typeBoolean && e.encodeDataPages(batches, true) && e.dictionary.savesSpace() {
		entries := e.dictionary.entries
		e.chunk.bounds.add(l, entries)
		e.page = encoding.AppendPlain(e.page[:0], entries)
		dictionary = e.appendPage(nil, dictionaryPage, entries.Count, encoding.Plain)
	} else {
		e.encodeDataPages(batches, false)
	}
	c := e.chunk
	c.pages = slices.Concat(dictionary, e.pages)
	c.dictionaryBytes = int64(len(dictionary))
	c.storedBytes = int64(len(c.pages))
	c.bounds.signZeroBounds(l)
	c.err = e.err
	return c
}

// encodeDataPages starts the chunk afresh. It reports false if it gave up because the dictionary saves too little.
func (e *encoder) encodeDataPages(batches []rows.Batch, withDictionary bool) bool {
	e.chunk = chunk{}
	e.pages = e.pages[:0]
	e.clearPage()
	if withDictionary {
		e.dictionary.reset(e.leaf.width)
	}
	for _, batch := range batches {
		e.start(batch)
		step := e.rowsPerShred(batch.Len)
		for from := 0; from < batch.Len; from += step {
			if !e.addValues(e.shred(from, min(from+step, batch.Len)), withDictionary) {
				return false
			}
			if len(e.plain) >= pageBytes || len(e.defs) >= pageEntries {
				e.finishPage(withDictionary)
			}
		}
	}
	if len(e.defs) > 0 {
		e.finishPage(withDictionary)
	}
	return true
}

// rowsPerShred returns how many of a batch's rows to shred at a time. It returns fewer where values are long, because
// a page can end only between two calls of shred, and a reader holds a whole page in memory.
func (e *encoder) rowsPerShred(batchRows int) int {
	if e.leaf.width > 0 {
		return maxShredRows
	}
	textBytes := len(rows.Bytes(e.leafArray(), 2))
	return min(max(batchRows*pageBytes/max(textBytes, 1), 1), maxShredRows)
}

// addValues adds values to the open page. It reports false if the dictionary saves too little.
func (e *encoder) addValues(v encoding.Values, withDictionary bool) bool {
	e.chunk.values += int64(v.Count)
	e.chunk.nans += countNaNs(e.leaf, v)
	if withDictionary {
		return e.dictionary.encode(encoding.Extend(&e.indexes, v.Count), v)
	}
	e.chunk.bounds.add(e.leaf, v)
	e.plain = encoding.AppendPlain(e.plain, v)
	return true
}

func (e *encoder) finishPage(withDictionary bool) {
	page := appendLevels(e.page[:0], e.reps, e.leaf.maxRep)
	page = appendLevels(page, e.defs, e.leaf.maxDef)
	valueEncoding := e.leaf.encoding
	switch {
	case withDictionary:
		valueEncoding = encoding.RLEDictionary
		highestIndex := max(e.dictionary.entries.Count-1, 1)
		width := bits.Len(uint(highestIndex))
		page = encoding.AppendHybrid(append(page, byte(width)), e.indexes, width)
	case e.leaf.physical == typeBoolean:
		page = encoding.AppendPacked(page, e.plain, 1)
	case valueEncoding == encoding.DeltaBinaryPacked:
		page = encoding.AppendDeltas(page, e.plain, e.leaf.width)
	default:
		page = append(page, e.plain...)
	}
	e.page = page
	e.pages = e.appendPage(e.pages, dataPage, len(e.defs), valueEncoding)
	e.chunk.entries += int64(len(e.defs))
	e.clearPage()
}

func (e *encoder) clearPage() {
	e.clearLevels()
	e.indexes = e.indexes[:0]
	e.plain = e.plain[:0]
}

// appendLevels appends levels as a version 1 page has them: their size in 4 bytes, and then their runs.
func appendLevels(out []byte, levels []uint8, highest uint8) []byte {
	if highest == 0 {
		return out
	}
	out = append(out, 0, 0, 0, 0)
	start := len(out)
	width := bits.Len8(highest)
	if bytes.Count(levels, []byte{highest}) == len(levels) {
		out = encoding.AppendRepeatedRun(out, uint32(highest), len(levels), width)
	} else {
		out = encoding.AppendHybrid(out, levels, width)
	}
	binary.LittleEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}

// appendPage compresses e.page, and appends it behind its PageHeader.
func (e *encoder) appendPage(out []byte, pageType, entries, valueEncoding int) []byte {
	const typeID, expandedSize, storedSize, checksum, dataHeader, dictionaryHeader = 1, 2, 3, 4, 5, 7
	const entriesID, encodingID, defEncoding, repEncoding = 1, 2, 3, 4
	e.compressed = e.compress(e.compressed, e.page, valueEncoding)
	header := dataHeader
	if pageType == dictionaryPage {
		header = dictionaryHeader
	}
	t := thrift.Writer{Out: out}
	t.StructElement(func() {
		t.I32(typeID, pageType)
		t.I32(expandedSize, len(e.page))
		t.I32(storedSize, len(e.compressed))
		t.I32(checksum, int(int32(crc32.ChecksumIEEE(e.compressed))))
		t.Struct(header, func() {
			t.I32(entriesID, entries)
			t.I32(encodingID, valueEncoding)
			if pageType == dataPage {
				t.I32(defEncoding, encoding.RLE)
				t.I32(repEncoding, encoding.RLE)
			}
		})
	})
	headerBytes := len(t.Out) - len(out)
	e.chunk.expandedBytes += int64(headerBytes + len(e.page))
	return append(t.Out, e.compressed...)
}
