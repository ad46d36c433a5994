package parquet

import (
	"fmt"
	"io"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/metadata"
	"github.com/apache/arrow-go/v18/parquet/pqarrow"
)

// skippedBytes is the most that is fetched in vain, to save a request.
const skippedBytes = 256 << 10

var flatWidths = map[arrow.Type]int{
	arrow.BOOL: 1, arrow.INT32: 4, arrow.DATE32: 4, arrow.FLOAT32: 4, arrow.INT64: 8, arrow.FLOAT64: 8, arrow.TIME64: 8, arrow.TIMESTAMP: 8,
	arrow.STRING: 0, arrow.BINARY: 0,
}

// flatColumns fetches the chunks that a flatColumn can read. The others' entries are nil.
func (r *Reader) flatColumns(writer string, group *metadata.RowGroupMetaData, columns []pqarrow.SchemaField) ([]*flatColumn, error) {
	flat := make([]*flatColumn, len(columns))
	if writer != createdBy || group.TotalCompressedSize() > streamedBytes {
		return flat, nil
	}
	var spans []chunkSpan
	for i, column := range columns {
		width, simple := flatWidths[column.Field.Type.ID()]
		if !simple || narrowKind(column.Field.Type) != 0 {
			continue
		}
		chunk, err := group.ColumnChunk(column.ColIndex)
		if err != nil {
			return nil, err
		}
		if chunk.Compression() != compress.Codecs.Zstd || chunk.TotalUncompressedSize() > maxFlatBytes || int(chunk.Type()) == typeInt96 {
			continue
		}
		start, size := chunk.DataPageOffset(), chunk.TotalCompressedSize()
		if chunk.HasDictionaryPage() {
			start = chunk.DictionaryPageOffset()
		}
		if start < 0 || size < 0 || size > r.size-start {
			return nil, fmt.Errorf("column %s lies outside the file", column.Field.Name)
		}
		flat[i] = &flatColumn{width: width, optional: column.Field.Nullable}
		spans = append(spans, chunkSpan{flat[i], start, start + size})
	}
	return flat, r.fetch(spans)
}

type chunkSpan struct {
	column     *flatColumn
	start, end int64
}

// fetch makes one request for chunks that follow each other.
func (r *Reader) fetch(spans []chunkSpan) error {
	for len(spans) > 0 {
		n := 1
		for n < len(spans) && spans[n].start >= spans[n-1].end && spans[n].start-spans[n-1].end <= skippedBytes {
			n++
		}
		start := spans[0].start
		content := make([]byte, spans[n-1].end-start)
		if _, err := io.ReadFull(io.NewSectionReader(r.source, start, int64(len(content))), content); err != nil {
			return err
		}
		for _, s := range spans[:n] {
			s.column.chunk.data = content[s.start-start : s.end-start]
		}
		spans = spans[n:]
	}
	return nil
}
