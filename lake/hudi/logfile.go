package hudi

import (
	"encoding/binary"
	"io"
)

const (
	logMagic         = "#HUDI#"
	logFormatVersion = 1
	avroBlockType    = 3
	instantHeader    = 0
	schemaHeader     = 2
)

// frame returns the bytes that go round a block's content in a log file.
func frame(instant, schema string, b block) (before, after []byte) {
	big := binary.BigEndian
	header := big.AppendUint32(big.AppendUint32(big.AppendUint32(nil, logFormatVersion), avroBlockType), 2)
	header = append(big.AppendUint32(big.AppendUint32(header, instantHeader), uint32(len(instant))), instant...)
	header = append(big.AppendUint32(big.AppendUint32(header, schemaHeader), uint32(len(schema))), schema...)
	header = big.AppendUint64(header, uint64(b.Size))
	// After the content come an empty footer and the length again, this time with the magic.
	length := uint64(len(header)) + uint64(b.Size) + 4 + 8
	return append(big.AppendUint64([]byte(logMagic), length), header...), big.AppendUint64(make([]byte, 4), length+uint64(len(logMagic)))
}

// logBlock stages a piece as an Avro block. A Parquet block would be a fifth of the size,
// but Hudi 1.2 leaks an S3 connection for each of those, and hangs when its pool is empty.
func (w *writer) logBlock(id groupID, p piece) (staged block, err error) {
	staged = block{Rows: p.Rows, AvroFields: len(w.shape.file.Fields)}
	staged.span, err = w.pending.stage.add(func(out io.Writer) error { return writeAvroBlock(out, p.Rows, w.pieceSource(id, p)(w.shape.file)) })
	return staged, err
}
