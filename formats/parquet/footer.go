package parquet

// The functions here write the structs of parquet.thrift. Each names the field IDs of its struct as constants.

import (
	"maps"
	"slices"

	"lakefeed/formats/parquet/internal/encoding"
	"lakefeed/formats/parquet/internal/thrift"
)

const (
	// createdBy must have this form, or parquet-java ignores the bounds of strings.
	createdBy = "lakefeed version 1.0.0"
	// maxStatisticBytes is the most that the two bounds of a chunk take in a footer, as in parquet-java.
	maxStatisticBytes = 4096
)

// writeFooter writes a FileMetaData.
func (w *Writer) writeFooter() {
	const version, schema, rowCount, rowGroups, keyValues, creator, columnOrders = 1, 2, 3, 4, 5, 6, 7
	var t thrift.Writer
	t.StructElement(func() {
		t.I32(version, 1)
		t.List(schema, thrift.Struct, 1+countElements(w.schema.Fields))
		writeSchema(&t, w.schema.Fields, w.options.Forms)
		t.I64(rowCount, w.summary.Rows)
		t.List(rowGroups, thrift.Struct, len(w.rowGroups))
		// The row groups can be large, so they go out without being copied.
		w.write(t.Out)
		t.Out = nil
		for _, group := range w.rowGroups {
			w.write(group)
		}
		if len(w.options.Metadata) > 0 {
			t.List(keyValues, thrift.Struct, len(w.options.Metadata))
			writeKeyValues(&t, w.options.Metadata)
		}
		t.String(creator, createdBy)
		t.List(columnOrders, thrift.Struct, len(w.leaves))
		for range w.leaves {
			const typeDefinedOrder = 1
			t.StructElement(func() { t.EmptyStruct(typeDefinedOrder) })
		}
	})
	w.write(t.Out)
}

func writeKeyValues(t *thrift.Writer, metadata map[string]string) {
	const keyID, valueID = 1, 2
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		t.StructElement(func() {
			t.String(keyID, key)
			t.String(valueID, metadata[key])
		})
	}
}

// rowGroupMetadata encodes the RowGroup of the chunks that have just been written.
func (w *Writer) rowGroupMetadata(chunks []chunk, rowCount, start int64) []byte {
	const columns, expandedSize, rowCountID, offset, storedSize = 1, 2, 3, 5, 6
	var t thrift.Writer
	var expandedBytes int64
	t.StructElement(func() {
		t.List(columns, thrift.Struct, len(chunks))
		for i := range chunks {
			t.StructElement(func() { writeColumnChunk(&t, &w.leaves[i], &chunks[i]) })
			expandedBytes += chunks[i].expandedBytes
		}
		t.I64(expandedSize, expandedBytes)
		t.I64(rowCountID, rowCount)
		t.I64(offset, start)
		t.I64(storedSize, w.Size()-start)
	})
	return slices.Clone(t.Out) // without its spare capacity, since it is kept until Close
}

func writeColumnChunk(t *thrift.Writer, l *leaf, c *chunk) {
	const deprecatedOffset, metadata = 2, 3
	t.I64(deprecatedOffset, 0)
	t.Struct(metadata, func() { writeColumnMetadata(t, l, c) })
}

func writeColumnMetadata(t *thrift.Writer, l *leaf, c *chunk) {
	const physical, encodings, path, codec, entries, expandedSize, storedSize = 1, 2, 3, 4, 5, 6, 7
	const dataOffset, dictionaryOffset, statistics = 9, 11, 12
	used := []int64{int64(l.encoding), encoding.RLE}
	if c.dictionaryBytes > 0 {
		used = []int64{encoding.Plain, encoding.RLE, encoding.RLEDictionary}
	}
	t.I32(physical, l.physical)
	t.List(encodings, thrift.I32, len(used))
	for _, e := range used {
		t.IntElement(e)
	}
	t.List(path, thrift.Binary, len(l.path))
	for _, name := range l.path {
		t.StringElement(name)
	}
	t.I32(codec, int(codecs[l.codec]))
	t.I64(entries, c.entries)
	t.I64(expandedSize, c.expandedBytes)
	t.I64(storedSize, c.storedBytes)
	t.I64(dataOffset, c.offset+c.dictionaryBytes)
	if c.dictionaryBytes > 0 {
		t.I64(dictionaryOffset, c.offset)
	}
	t.Struct(statistics, func() { writeStatistics(t, c) })
}

func writeStatistics(t *thrift.Writer, c *chunk) {
	const nullCount, maxValue, minValue = 3, 5, 6
	t.I64(nullCount, c.nulls())
	// A chunk with a NaN gets no bounds, or an engine that sorts NaN above all numbers would wrongly skip the chunk.
	if c.bounds.known && c.nans == 0 && len(c.bounds.min)+len(c.bounds.max) <= maxStatisticBytes {
		t.String(maxValue, string(c.bounds.max))
		t.String(minValue, string(c.bounds.min))
	}
}
