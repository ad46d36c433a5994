package datafile

import (
	"fmt"
	"io"
	"iter"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// Batches yields rows in order. An error is the last thing that it yields.
type Batches = iter.Seq2[rows.Batch, error]

// Reader is a Parquet reader whose errors name the file.
type Reader struct {
	*parquet.Reader
	// Name is the file's URL or path.
	Name string
}

// Open reads a file's footer.
func Open(name string, content io.ReaderAt, size int64) (*Reader, error) {
	reader, err := parquet.Open(content, size)
	if err != nil {
		return nil, readError(name, err)
	}
	return &Reader{Reader: reader, Name: name}, nil
}

// Read yields the given columns of some row groups, or of all if rowGroups is nil.
func (r *Reader) Read(columns *rows.Schema, rowGroups []int) Batches {
	return Named(r.Name, r.Reader.Read(columns, rowGroups))
}

// Read opens a file and yields all its rows, as the given columns.
func Read(name string, content io.ReaderAt, size int64, columns *rows.Schema) Batches {
	return func(yield func(rows.Batch, error) bool) {
		reader, err := Open(name, content, size)
		if err != nil {
			yield(rows.Batch{}, err)
			return
		}
		reader.Read(columns, nil)(yield)
	}
}

// Named yields the batches of a file, and puts the file's name in any error.
func Named(name string, batches Batches) Batches {
	return func(yield func(rows.Batch, error) bool) {
		for batch, err := range batches {
			if err != nil {
				yield(rows.Batch{}, readError(name, err))
				return
			}
			if !yield(batch, nil) {
				return
			}
		}
	}
}

// Failed returns Batches that yield only err, with the file's name, for a file that cannot be read.
func Failed(name string, err error) Batches {
	return func(yield func(rows.Batch, error) bool) {
		yield(rows.Batch{}, readError(name, err))
	}
}

func readError(name string, err error) error { return fmt.Errorf("read %s: %w", name, err) }
