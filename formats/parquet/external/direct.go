package external

import (
	"encoding/binary"
	"math/bits"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
)

// direct decodes the plain and dictionary pages of a column that does not repeat, several times as
// fast as Arrow, which copies a dictionary again and again. From the first other page, Arrow takes over.
type direct[T any] struct {
	file.ColumnChunkReader
	pages *pages
	// plain fills out, and returns the rest of the data.
	plain     func(out []T, data []byte) (rest []byte, ok bool)
	takenOver bool

	dictionaryPage file.Page
	dictionary     []T

	// The rest of the page is left entries, whose values are in positions if it is indexed, else in data.
	left              int
	indexed           bool
	levels, positions hybrid
	data              []byte
	buffer            []uint32
}

// directly returns a reader that stands in for Arrow's, where there is one.
func directly(reader file.ColumnChunkReader, p *pages) file.ColumnChunkReader {
	if p.column.MaxRepetitionLevel() > 0 || p.width > 0 {
		return reader
	}
	switch p.column.PhysicalType() {
	case parquet.Types.Int32:
		return &direct[int32]{ColumnChunkReader: reader, pages: p, plain: plainNumbers[int32]}
	case parquet.Types.Int64:
		return &direct[int64]{ColumnChunkReader: reader, pages: p, plain: plainNumbers[int64]}
	case parquet.Types.Float:
		return &direct[float32]{ColumnChunkReader: reader, pages: p, plain: plainNumbers[float32]}
	case parquet.Types.Double:
		return &direct[float64]{ColumnChunkReader: reader, pages: p, plain: plainNumbers[float64]}
	case parquet.Types.ByteArray:
		return &direct[parquet.ByteArray]{ColumnChunkReader: reader, pages: p, plain: plainByteArrays}
	default:
		return reader
	}
}

func plainNumbers[T int32 | int64 | float32 | float64](out []T, data []byte) ([]byte, bool) {
	to := arrow.GetBytes(out)
	return data[copy(to, data):], len(data) >= len(to)
}

func plainByteArrays(out []parquet.ByteArray, data []byte) ([]byte, bool) {
	for i := range out {
		if len(data) < 4 {
			return nil, false
		}
		end := 4 + int64(binary.LittleEndian.Uint32(data))
		if end > int64(len(data)) {
			return nil, false
		}
		out[i], data = data[4:end], data[end:]
	}
	return data, true
}

func (d *direct[T]) Err() error {
	if d.takenOver {
		return d.ColumnChunkReader.Err()
	}
	return d.pages.err
}

func (d *direct[T]) HasNext() bool {
	for !d.takenOver && d.left == 0 {
		if !d.pages.Next() {
			return false
		}
		if page := d.pages.page; !d.start(page) {
			if d.dictionaryPage != nil {
				d.pages.again = append(d.pages.again, d.dictionaryPage)
			}
			d.pages.again, d.takenOver, d.dictionary = append(d.pages.again, page), true, nil
		}
	}
	return !d.takenOver || d.ColumnChunkReader.HasNext()
}

// start reports whether it can read the page.
func (d *direct[T]) start(page file.Page) bool {
	encoding, data, defined := parquet.Encoding(page.Encoding()), page.Data(), d.pages.column.MaxDefinitionLevel()
	d.levels = hybrid{width: uint(bits.Len16(uint16(defined)))}
	switch page := page.(type) {
	case *file.DictionaryPage:
		return d.startDictionary(page, encoding)
	case *file.DataPageV1:
		if defined > 0 {
			var levels [1]parquet.ByteArray // they are stored like one
			var ok bool
			if data, ok = plainByteArrays(levels[:], data); !ok || page.DefinitionLevelEncoding() != parquet.Encodings.RLE {
				return false
			}
			d.levels.data = levels[0]
		}
	case *file.DataPageV2:
		end := page.DefinitionLevelByteLen()
		if page.RepetitionLevelByteLen() > 0 {
			return false
		}
		d.levels.data, data = data[:end], data[end:]
	}
	if d.data, d.indexed = data, encoding != parquet.Encodings.Plain; d.indexed {
		if encoding != parquet.Encodings.RLEDict && encoding != parquet.Encodings.PlainDict || d.dictionaryPage == nil || len(data) == 0 || data[0] > 32 {
			return false
		}
		d.positions = hybrid{data: data[1:], width: uint(data[0])}
	}
	d.left = int(page.NumValues())
	return true
}

func (d *direct[T]) startDictionary(page file.Page, encoding parquet.Encoding) bool {
	const leastEntryBytes = 4
	count := int(page.NumValues())
	if encoding != parquet.Encodings.Plain && encoding != parquet.Encodings.PlainDict || d.dictionaryPage != nil || count > len(page.Data())/leastEntryBytes {
		return false
	}
	d.dictionary = make([]T, count)
	_, ok := d.plain(d.dictionary, page.Data())
	if ok {
		d.dictionaryPage = page
	}
	return ok
}

func (d *direct[T]) ReadBatchInPage(n int64, values []T, defs, reps []int16) (int64, int, error) {
	if d.takenOver {
		return d.ColumnChunkReader.(typedReader[T]).ReadBatchInPage(n, values, defs, reps)
	}
	entries := min(int(n), d.left)
	present, ok := entries, true
	if defined := d.pages.column.MaxDefinitionLevel(); defined > 0 {
		ok = readHybrid(&d.levels, defs[:entries])
		present = countLevel(defs[:entries], defined)
	}
	if d.left -= entries; !ok || !d.readValues(values[:present]) {
		return 0, 0, errShortColumn
	}
	return int64(entries), present, nil
}

func (d *direct[T]) readValues(out []T) (ok bool) {
	if !d.indexed {
		d.data, ok = d.plain(out, d.data)
		return ok
	}
	d.buffer = slices.Grow(d.buffer[:0], len(out))
	positions, dictionary := d.buffer[:len(out)], d.dictionary
	if !readHybrid(&d.positions, positions) {
		return false
	}
	for i, at := range positions {
		if uint(at) >= uint(len(dictionary)) {
			return false
		}
		out[i] = dictionary[at]
	}
	return true
}
