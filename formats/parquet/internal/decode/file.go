// Package decode turns Parquet files into Arrow arrays. It is the one decoder under both the reader of table files
// and the reader of users' files, which decide what the columns mean. Start at Open and File.Read.
//
// The terms are Parquet's. A leaf is a primitive column. A chunk is one leaf of one row group, stored as pages.
// An entry of a leaf is a value, a null or an empty list. Its definition level counts the optional and repeated fields
// above it that are present, and its repetition level says which list it continues, or is 0 at the start of a row.
//
// Data flows through the files in this order: footer.go, chunks.go, pages.go, column.go, scan.go, assemble.go.
//
// Arrow's reader, with which the tests compare this one, checks no checksums, lacks Hadoop's LZ4, allocates whatever
// a file claims, and cannot bound a batch by its bytes. It is also slower, by several times on sparse nested columns.
package decode

import (
	"errors"
	"fmt"
	"io"
)

// Options bound what a file may demand, and say how it is fetched.
type Options struct {
	MaxFooterBytes int64
	// MaxFields bounds the elements of the schema, and MaxDepth its nested groups. Levels are bytes, so MaxDepth must
	// be below 255.
	MaxFields, MaxDepth int
	// MaxRowBytes bounds the memory of one decoded row. Arrow's offsets have 32 bits, so it must be well below 2 GiB.
	MaxRowBytes int
	// BaseMemoryBytes bounds the buffers of one Read, together with a multiple of the row group's size in the file.
	BaseMemoryBytes int64

	// A file of up to WholeFileBytes is fetched by Open, in one request.
	WholeFileBytes int64
	// The wanted chunks of a row group of up to WholeGroupBytes are fetched whole, neighbours in one request.
	WholeGroupBytes int64
	// Any other chunk is fetched WindowBytes at a time.
	WindowBytes int
}

// File is an open file. It never changes, so goroutines may share it.
type File struct {
	// SchemaName is the name of the schema's root.
	SchemaName string
	// Fields are the top-level columns.
	Fields []*Field
	// Leaves are the primitive fields at any depth, in the order of their chunks.
	Leaves    []*Field
	RowGroups []RowGroup
	Rows      int64
	CreatedBy string
	// Metadata holds the footer's keys and values.
	Metadata map[string]string

	options Options
	source  source
	// footer gives the bytes of the footer, at their offsets in the file.
	footer source
}

// RowGroup is a part of a file that can be read by itself.
type RowGroup struct {
	Rows int64
	// chunks counts the row group's chunks.
	chunks int
	// metadata is where the footer describes the row group. A wide table's footer is too large to keep parsed.
	metadata span
}

// Open reads the footer of a file of the given size.
func Open(content io.ReaderAt, size int64, options Options) (*File, error) {
	if size < int64(len(magic))+trailerBytes {
		return nil, fmt.Errorf("%d bytes are too few for a Parquet file", size)
	}
	f := &File{options: options, source: source{content: content, size: size}}
	if size <= options.WholeFileBytes {
		var err error
		f.source, err = f.source.fetchRange(span{0, size})
		if err != nil {
			return nil, err
		}
	}
	footer, err := f.findFooter()
	if err != nil {
		return nil, err
	}
	if err := f.readFooter(footer); errors.Is(err, errEncrypted) {
		return nil, err
	} else if err != nil {
		return nil, fmt.Errorf("the Parquet footer: %w", err)
	}
	if err := f.checkRowGroups(); err != nil {
		return nil, err
	}
	return f, nil
}

// checkRowGroups compares the row groups with the schema and with the file's count of rows.
func (f *File) checkRowGroups() error {
	var total int64
	for i, group := range f.RowGroups {
		total += group.Rows
		if group.Rows < 0 || total < 0 || group.chunks != len(f.Leaves) {
			return fmt.Errorf("the Parquet footer is corrupt at row group %d", i)
		}
	}
	// Some early writers left the file's count at 0.
	if f.Rows != 0 && f.Rows != total {
		return fmt.Errorf("the Parquet footer counts %d rows but its row groups hold %d", f.Rows, total)
	}
	f.Rows = total
	return nil
}
