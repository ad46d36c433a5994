package parquet

import (
	"testing"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
)

// The pages get a right checksum, so that their content is decoded.
func FuzzFlatColumn(f *testing.F) {
	f.Add(uint8(0), uint8(encodingDictionary), uint8(3), uint8(1), []byte("\x01\x00\x00\x00a"), []byte("\x02\x00\x00\x00\x03\x05\x01\x04\x00"))
	f.Add(uint8(7), uint8(encodingDeltas), uint8(3), uint8(0), []byte{}, appendDeltas(nil, []int64{1, 5, -9}, 1<<64-1))
	f.Add(uint8(5), uint8(encodingPlain), uint8(5), uint8(0), []byte{}, []byte{0x15})
	types := []arrow.DataType{arrow.BinaryTypes.Binary, arrow.FixedWidthTypes.Boolean, arrow.PrimitiveTypes.Int32, arrow.PrimitiveTypes.Int64}
	e := new(encoder)
	e.leaf = &leaf{}
	f.Fuzz(func(t *testing.T, kind, encoding, count, entries uint8, dictionary, content []byte) {
		var chunk []byte
		if entries > 0 {
			chunk = e.appendPage(nil, dictionary, dictionaryPage, int(entries), encodingPlain)
		}
		chunk = e.appendPage(chunk, content, dataPage, int(count), int(encoding))
		of := types[kind%4]
		for _, pages := range [][]byte{chunk, content} {
			c := flatColumn{chunk: varints{data: pages}, width: flatWidths[of.ID()], optional: kind&4 == 0}
			for _, n := range []int{int(count) / 2, int(count+1) / 2} {
				data, err := c.next(of, n)
				if err != nil {
					break
				}
				if column := array.MakeFromData(data); column.Len() != n || column.String() == "" {
					t.Fatalf("got %v for %d rows", column, n)
				}
			}
		}
	})
}
