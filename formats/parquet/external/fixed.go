package external

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/schema"

	"lakefeed/formats/rows/columns"
)

// readAsVariable presents a chunk of fixed-length values as one of variable
// length. Arrow decodes DELTA_BYTE_ARRAY only for the latter, yet version 2
// writers use it for wide decimals.
func (p *pages) readAsVariable() {
	node := schema.NewByteArrayNode(p.column.Name(), parquet.Repetitions.Required, -1)
	p.width = p.column.TypeLength()
	p.column = schema.NewColumn(node, p.column.MaxDefinitionLevel(), p.column.MaxRepetitionLevel())
}

// withLengths gives each plain value of such a chunk the length that it then needs.
// The values are the end of the page.
func (p *pages) withLengths(page, values []byte, encoding int32) ([]byte, error) {
	if p.width == 0 || parquet.Encoding(encoding) != parquet.Encodings.Plain {
		return page, nil
	}
	if len(values)%p.width != 0 {
		return nil, errPage
	}
	out, err := p.group.resize(&p.prefixed, len(page)+4*(len(values)/p.width))
	if err != nil {
		return nil, err
	}
	out = append(out[:0], page[:len(page)-len(values)]...)
	for value := range slices.Chunk(values, p.width) {
		out = append(binary.LittleEndian.AppendUint32(out, uint32(p.width)), value...)
	}
	return out, nil
}

// fixedValues reads fixed-length values, whichever way their chunk is presented.
func fixedValues(add appender[parquet.ByteArray], width int) opener {
	checked := func(to *columns.Column, v parquet.ByteArray) error {
		if len(v) != width {
			return errPage
		}
		return add(to, v)
	}
	return func(reader file.ColumnChunkReader) source {
		if reader.Type() == parquet.Types.ByteArray {
			return values(checked)(reader)
		}
		return values(func(to *columns.Column, v parquet.FixedLenByteArray) error { return checked(to, parquet.ByteArray(v)) })(reader)
	}
}
