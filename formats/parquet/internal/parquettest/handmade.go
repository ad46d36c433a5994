package parquettest

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/apache/arrow-go/v18/parquet"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/thrift"
)

// Handmade is an uncompressed file of one row group and one top-level column. Nothing in it is checked.
type Handmade struct {
	// Elements are the column and its members, depth first.
	Elements []Element
	Chunks   []Chunk
	// Rows is the row group's count, and FileRows the file's.
	Rows, FileRows int64
}

// Element is a group if it has children, and else a leaf.
type Element struct {
	Name       string
	Repetition parquet.Repetition
	Children   int
	Type       parquet.Type
	Length     int
}

// Chunk holds the pages of one leaf.
type Chunk struct {
	Pages   []byte
	Entries int
}

// Bytes encodes the file. The numbers are the field IDs of parquet.thrift.
func (h Handmade) Bytes() []byte {
	file := []byte("PAR1")
	var t thrift.Writer
	t.StructElement(func() {
		t.List(2, thrift.Struct, 1+len(h.Elements))
		Element{Name: "m", Children: 1}.write(&t)
		for _, e := range h.Elements {
			e.write(&t)
		}
		t.I64(3, h.FileRows)
		t.List(4, thrift.Struct, 1)
		t.StructElement(func() {
			t.List(1, thrift.Struct, len(h.Chunks))
			for _, c := range h.Chunks {
				c.write(&t, len(file))
				file = append(file, c.Pages...)
			}
			t.I64(3, h.Rows)
		})
	})
	return AppendFooter(file, t.Out)
}

// AppendFooter ends a file.
func AppendFooter(file, footer []byte) []byte {
	file = append(file, footer...)
	file = binary.LittleEndian.AppendUint32(file, uint32(len(footer)))
	return append(file, "PAR1"...)
}

func (e Element) write(t *thrift.Writer) {
	t.StructElement(func() {
		if e.Children == 0 {
			t.I32(1, int(e.Type))
			t.I32(2, e.Length)
		}
		t.I32(3, int(e.Repetition))
		t.String(4, e.Name)
		t.I32(5, e.Children)
	})
}

func (c Chunk) write(t *thrift.Writer, offset int) {
	t.StructElement(func() {
		t.Struct(3, func() {
			t.I64(5, int64(c.Entries))
			t.I64(7, int64(len(c.Pages)))
			t.I64(9, int64(offset))
		})
	})
}

// DataPage returns a version 1 page with a right checksum.
func DataPage(entries, valueEncoding int, body []byte) []byte {
	const pageType, headerID = 0, 5
	return page(pageType, headerID, entries, valueEncoding, body)
}

// DictionaryPage returns a plain dictionary with a right checksum.
func DictionaryPage(entries int, body []byte) []byte {
	const pageType, headerID = 2, 7
	return page(pageType, headerID, entries, encoding.Plain, body)
}

func page(pageType, headerID, entries, valueEncoding int, body []byte) []byte {
	var t thrift.Writer
	t.StructElement(func() {
		t.I32(1, pageType)
		t.I32(2, len(body))
		t.I32(3, len(body))
		t.I32(4, int(int32(crc32.ChecksumIEEE(body))))
		t.Struct(headerID, func() {
			t.I32(1, entries)
			t.I32(2, valueEncoding)
			if pageType == 0 {
				t.I32(3, encoding.RLE)
				t.I32(4, encoding.RLE)
			}
		})
	})
	return append(t.Out, body...)
}

// Levels encodes levels of width bits as a version 1 page has them.
func Levels(width int, levels ...uint8) []byte {
	runs := encoding.AppendHybrid(nil, levels, width)
	return append(binary.LittleEndian.AppendUint32(nil, uint32(len(runs))), runs...)
}
