package hudi

import (
	"encoding/binary"
	"io"
)

const (
	logMagic         = "#HUDI#"
	logFormatVersion = 1
	avroBlockType    = 3
	// The keys of the entries in a block's header.
	instantHeader = 0
	schemaHeader  = 2
)

// logBlockFrame returns the bytes that come before and after a block's content in a log file. A whole block is:
//
//	magic, length of the rest
//	format version, block type, header entries, length of the content
//	content
//	footer entries (none), length again with the magic added
func logBlockFrame(instant, schema string, b block) (before, after []byte) {
	const headerEntries, footerEntries = 2, 0
	const footerBytes = 4 + 8

	header := binary.BigEndian.AppendUint32(nil, logFormatVersion)
	header = binary.BigEndian.AppendUint32(header, avroBlockType)
	header = binary.BigEndian.AppendUint32(header, headerEntries)
	header = appendHeaderEntry(header, instantHeader, instant)
	header = appendHeaderEntry(header, schemaHeader, schema)
	header = binary.BigEndian.AppendUint64(header, uint64(b.Size))
	length := uint64(len(header)) + uint64(b.Size) + footerBytes

	before = binary.BigEndian.AppendUint64([]byte(logMagic), length)
	before = append(before, header...)
	after = binary.BigEndian.AppendUint32(nil, footerEntries)
	after = binary.BigEndian.AppendUint64(after, length+uint64(len(logMagic)))
	return before, after
}

func appendHeaderEntry(dst []byte, key uint32, value string) []byte {
	dst = binary.BigEndian.AppendUint32(dst, key)
	dst = binary.BigEndian.AppendUint32(dst, uint32(len(value)))
	return append(dst, value...)
}

// stageLogBlock stages a piece again, as the content of an Avro block. A Parquet block would be a fifth of the size,
// but Hudi 1.2 leaks an S3 connection for each of those, and hangs when its pool is empty.
func (w *writer) stageLogBlock(id groupID, p piece) (block, error) {
	staged, err := w.pending.stage.add(func(out io.Writer) error {
		batches := w.pieceSource(id, p)(w.storedSchema.file)
		return writeAvroBlock(out, p.Rows, batches)
	})
	return block{span: staged, Rows: p.Rows, AvroFields: len(w.storedSchema.file.Fields)}, err
}
