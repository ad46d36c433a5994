package parquet

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"math"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"

	"lakefeed/formats/internal/zstdpage"
	"lakefeed/formats/rows"
)

const (
	// stripRows is how many rows are shredded at a time.
	stripRows = 2048
	// A page ends once it has pageBytes of values or pageLevels of levels.
	pageBytes  = 768 << 10
	pageLevels = 1 << 16

	encodingPlain      = 0
	encodingRLE        = 3
	encodingDeltas     = 5
	encodingDictionary = 8

	dataPage       = 0
	dictionaryPage = 2
)

// chunk is one leaf of one row group.
type chunk struct {
	// pages begin with dictionaryBytes of dictionary page.
	pages           []byte
	dictionaryBytes int
	uncompressed    int
	levels, present int64
	nans            int64
	bounds          bounds
	err             error
}

// encoder makes chunks, and keeps its buffers from one to the next.
type encoder struct {
	shredder
	dictionary dictionary
	zstd       zstdpage.Encoder
	chunk      chunk
	// The page's values are in numbers if the chunk has a dictionary, else in plain.
	numbers                 []uint32
	plain, page, compressed []byte
	pages                   []byte
}

func (e *encoder) encode(l *leaf, batches []rows.Batch) chunk {
	e.leaf, e.err = l, nil
	defer func() { clear(e.arrays[:cap(e.arrays)]) }()
	var pages []byte
	if l.physical != typeBoolean && e.writePages(batches, true) && e.dictionary.pays() {
		entries := e.dictionary.entries
		e.chunk.bounds.add(l, entries)
		pages = e.appendPage(nil, appendPlain(e.page[:0], entries), dictionaryPage, entries.count, encodingPlain)
		e.chunk.dictionaryBytes = len(pages)
	} else {
		e.writePages(batches, false)
	}
	e.chunk.pages, e.chunk.err = slices.Concat(pages, e.pages), e.err
	e.chunk.bounds.coverZeros(l)
	return e.chunk
}

// writePages writes the data pages. With a dictionary, it gives up where that does not pay.
func (e *encoder) writePages(batches []rows.Batch, withDictionary bool) bool {
	e.chunk, e.pages = chunk{}, e.pages[:0]
	e.def, e.rep, e.numbers, e.plain = e.def[:0], e.rep[:0], e.numbers[:0], e.plain[:0]
	e.dictionary.reset(e.leaf.width)
	for i := range batches {
		e.start(batches[i].Columns[e.leaf.steps[0].index].Data())
		strip := e.stripLength(batches[i].Len)
		for from := 0; from < batches[i].Len; from += strip {
			v := e.shred(from, min(from+strip, batches[i].Len))
			e.chunk.present, e.chunk.nans = e.chunk.present+int64(v.count), e.chunk.nans+countNaNs(e.leaf, v)
			if withDictionary {
				var pays bool
				if e.numbers, pays = e.dictionary.encode(e.numbers, v); !pays {
					return false
				}
			} else {
				e.chunk.bounds.add(e.leaf, v)
				e.plain = appendPlain(e.plain, v)
			}
			if len(e.plain) >= pageBytes || len(e.def) >= pageLevels {
				e.endPage(withDictionary)
			}
		}
	}
	if len(e.def) > 0 {
		e.endPage(withDictionary)
	}
	return true
}

// stripLength is shorter where values are long, because a page ends only with a strip and is held whole by its reader.
func (e *encoder) stripLength(count int) int {
	if e.leaf.width > 0 {
		return stripRows
	}
	size := len(rows.Bytes(e.arrays[len(e.arrays)-1].data, 2))
	return min(max(count*pageBytes/max(size, 1), 1), stripRows)
}

func appendPlain(out []byte, v values) []byte {
	if v.width > 0 {
		return append(out, v.data...)
	}
	if v.count == 0 {
		return out
	}
	// A value of up to wide bytes is moved without a call, and the next one overwrites the excess.
	const wide = 32
	at, start := len(out), int(v.offsets[0])
	size := at + 4*v.count + int(v.offsets[v.count]) - start
	out = slices.Grow(out, size+wide-at)[:size+wide]
	for _, end := range v.offsets[1 : v.count+1] {
		n := int(end) - start
		binary.LittleEndian.PutUint32(out[at:], uint32(n))
		if n <= wide && start+wide <= len(v.data) {
			value := [wide]byte(v.data[start:])
			*(*[wide]byte)(out[at+4:]) = value
		} else {
			copy(out[at+4:], v.data[start:end])
		}
		at, start = at+4+n, int(end)
	}
	return out[:size]
}

func (e *encoder) endPage(withDictionary bool) {
	page, encoding := appendLevels(appendLevels(e.page[:0], e.rep, e.leaf.maxRep), e.def, e.leaf.maxDef), e.leaf.encoding()
	switch {
	case withDictionary:
		width := max(1, bits.Len(uint(max(e.dictionary.entries.count-1, 0))))
		page, encoding = appendHybrid(append(page, byte(width)), e.numbers, width), encodingDictionary
	case e.leaf.physical == typeBoolean:
		page = appendPacked(page, e.plain, 1)
	case encoding == encodingDeltas && e.leaf.physical == typeInt32:
		page = appendDeltas(page, arrow.GetData[int32](e.plain), math.MaxUint32)
	case encoding == encodingDeltas:
		page = appendDeltas(page, arrow.GetData[int64](e.plain), math.MaxUint64)
	default:
		page = append(page, e.plain...)
	}
	e.pages = e.appendPage(e.pages, page, dataPage, len(e.def), encoding)
	e.chunk.levels += int64(len(e.def))
	e.page, e.def, e.rep, e.numbers, e.plain = page, e.def[:0], e.rep[:0], e.numbers[:0], e.plain[:0]
}

func appendLevels(out []byte, levels []uint8, highest uint8) []byte {
	if highest == 0 {
		return out
	}
	start := len(out) + 4
	if out = append(out, 0, 0, 0, 0); bytes.Count(levels, []byte{highest}) == len(levels) {
		out = append(binary.AppendUvarint(out, uint64(len(levels))<<1), highest)
	} else {
		out = appendHybrid(out, levels, bits.Len8(highest))
	}
	binary.LittleEndian.PutUint32(out[start-4:], uint32(len(out)-start))
	return out
}

func (e *encoder) compress(page []byte, encoding int) {
	if e.leaf.codec == Zstd {
		e.compressed = e.zstd.Append(e.compressed[:0], page, encoding == encodingPlain && e.leaf.physical == typeInt64)
		return
	}
	codec, _ := compress.GetCodec(codecs[e.leaf.codec]) // all are built in
	room := int(codec.CompressBound(int64(len(page))))
	e.compressed = codec.Encode(slices.Grow(e.compressed[:0], room)[:room], page)
}

func (e *encoder) appendPage(out, page []byte, kind, count, encoding int) []byte {
	e.compress(page, encoding)
	t := thrift{out: out}
	t.element(func() {
		t.i32(1, kind)
		t.i32(2, len(page))
		t.i32(3, len(e.compressed))
		t.i32(4, int(int32(crc32.ChecksumIEEE(e.compressed))))
		t.member(5+kind, func() {
			t.i32(1, count)
			if t.i32(2, encoding); kind == dataPage {
				t.i32(3, encodingRLE)
				t.i32(4, encodingRLE)
			}
		})
	})
	e.chunk.uncompressed += len(t.out) - len(out) + len(page)
	return append(t.out, e.compressed...)
}
