package iceberg

import (
	"context"
	"fmt"
	"io"
	"math"
	"slices"
	"strings"

	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/table/dv"

	"lakefeed/lake/datafile"
)

// deletesPrefetchBytes is the memory in which position delete files are fetched before they are read.
const deletesPrefetchBytes = 8 << 20

// deletedRows holds deleted positions by data file path.
type deletedRows map[string]*dv.RoaringPositionBitmap

// bitmapOf returns a file's set of positions, and adds an empty one if it has none.
func (d deletedRows) bitmapOf(path string) *dv.RoaringPositionBitmap {
	if d[path] == nil {
		d[path] = dv.NewRoaringPositionBitmap()
	}
	return d[path]
}

// positionsIn returns a file's deleted positions in order.
func (d deletedRows) positionsIn(f *file) (positions []uint32) {
	for position := range d.bitmapOf(f.path).Positions() {
		if position < uint64(f.rows) {
			positions = append(positions, uint32(position))
		}
	}
	return positions
}

// readDeletes returns what the delete files remove from the data files.
func (t *Table) readDeletes(ctx context.Context, deletes, data []*file) (deletedRows, error) {
	deleted := deletedRows{}
	// sequences has the sequence number of each data file whose deletes are still to be read.
	sequences := make(map[string]int64, len(data))
	for _, f := range data {
		sequences[f.path] = f.sequence
	}
	// A deletion vector includes every earlier delete of its file.
	for _, f := range deletes {
		if _, wanted := sequences[f.target]; !wanted || f.format != iceberg.PuffinFile {
			continue
		}
		vector, err := t.readVector(ctx, f)
		if err != nil {
			return nil, fmt.Errorf("read the deletion vector in %s: %w", f.path, err)
		}
		deleted[f.target] = vector
		delete(sequences, f.target)
	}
	deletes = positionFilesFor(deletes, sequences)
	if len(deletes) == 0 {
		return deleted, nil
	}
	prefetched, err := t.prefetch(ctx, deletes, deletesPrefetchBytes)
	if err != nil {
		return nil, err
	}
	defer prefetched.Close()
	for i, f := range deletes {
		if err := readPositions(f, prefetched.Object(i), sequences, deleted); err != nil {
			return nil, err
		}
	}
	return deleted, nil
}

// positionFilesFor returns the delete files, other than vectors, that may apply to some data files,
// which are given by path and sequence number.
func positionFilesFor(deletes []*file, sequences map[string]int64) []*file {
	oldest := int64(math.MaxInt64)
	for _, sequence := range sequences {
		oldest = min(oldest, sequence)
	}
	return slices.DeleteFunc(slices.Clone(deletes), func(f *file) bool {
		_, wanted := sequences[f.target]
		forAnotherFile := f.target != "" && !wanted
		return f.format == iceberg.PuffinFile || f.sequence < oldest || forAnotherFile
	})
}

func (t *Table) readVector(ctx context.Context, f *file) (*dv.RoaringPositionBitmap, error) {
	key, err := t.key(f.path)
	if err != nil {
		return nil, err
	}
	if f.length < 0 || f.length > f.size {
		return nil, fmt.Errorf("its length %d does not fit the file", f.length)
	}
	blob := make([]byte, f.length)
	if _, err := t.store.ReadAt(ctx, key, blob, f.offset); err != nil {
		return nil, err
	}
	return dv.DeserializeDV(blob, f.rows)
}

// readPositions adds what a position delete file removes from the data files in sequences.
func readPositions(f *file, content io.ReaderAt, sequences map[string]int64, into deletedRows) error {
	var path string
	var deleted *dv.RoaringPositionBitmap
	for batch, err := range datafile.Read(f.path, content, f.size, positionDeleteSchema) {
		if err != nil {
			return err
		}
		paths := batch.Columns[0].(*array.String)
		for row, position := range batch.Columns[1].(*array.Int64).Int64Values() {
			if paths.Value(row) != path {
				// A copy, so that a map key does not keep the whole batch alive.
				path = strings.Clone(paths.Value(row))
				deleted = nil
				if sequence, wanted := sequences[path]; wanted && sequence <= f.sequence {
					deleted = into.bitmapOf(path)
				}
			}
			if deleted != nil {
				deleted.Set(uint64(position))
			}
		}
	}
	return nil
}
