package iceberg

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/iceberg-go"
	"github.com/apache/iceberg-go/puffin"
	"github.com/apache/iceberg-go/table/dv"
	"golang.org/x/sync/errgroup"

	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// Field ids that the Iceberg specification reserves.
const (
	deletePathID     = 2147483546
	deletePositionID = 2147483545
	rowPositionID    = 2147483645
)

// The rows in each batch and in each row group of a position delete file.
const (
	deleteBatchRows    = 1024
	deleteRowGroupRows = 64 * deleteBatchRows
)

var positionDeleteSchema = &rows.Schema{Fields: []rows.Field{
	{ID: deletePathID, Name: "file_path", Type: rows.Type{Kind: rows.String}, Required: true},
	{ID: deletePositionID, Name: "pos", Type: rows.Type{Kind: rows.Long}, Required: true},
}}

// removal is the rows that a commit takes out of one data file.
type removal struct {
	from      *file
	positions []uint32 // ascending
}

// sortRemovals sorts removals in place, in path order, which a position delete file must have.
func sortRemovals(removals []removal) []removal {
	slices.SortFunc(removals, func(a, b removal) int { return cmp.Compare(a.from.path, b.from.path) })
	return removals
}

// inCommitOrder returns a copy of removals, which are in path order, with the oldest files first. Each commit's paths
// have a random part, so in path order one seed of a simulation would not always make its requests in the same order.
func inCommitOrder(removals []removal) []removal {
	return slices.SortedStableFunc(slices.Values(removals), func(a, b removal) int {
		return cmp.Compare(a.from.sequence, b.from.sequence)
	})
}

func byPartition(removals []removal) map[string][]removal {
	groups := map[string][]removal{}
	for _, r := range removals {
		key := r.from.partition.key()
		groups[key] = append(groups[key], r)
	}
	return groups
}

// writePositionDeletes adds one delete file per partition. The removals are in path order.
func (w *writer) writePositionDeletes(ctx context.Context, removals []removal, edit *edit) error {
	partitions := byPartition(removals)
	written := make([]iceberg.DataFile, len(partitions))
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for i, partitionKey := range slices.Sorted(maps.Keys(partitions)) {
		inPartition := partitions[partitionKey]
		spec := fileSpec{
			key:       w.newKey("data/", "-deletes.parquet"),
			content:   iceberg.EntryContentPosDeletes,
			schema:    positionDeleteSchema,
			partition: inPartition[0].from.partition,
		}
		group.Go(func() (err error) {
			written[i], err = w.writeFile(ctx, spec, edit.uploads, func(out *datafile.Writer) error {
				return writePositions(out, inPartition)
			})
			return err
		})
	}
	err := group.Wait()
	// The files are added to the edit after an error too, so that abandon deletes them.
	for _, entry := range written {
		if entry != nil {
			edit.addWritten(entry)
		}
	}
	return err
}

func writePositions(out *datafile.Writer, removals []removal) error {
	var group []rows.Batch
	groupRows := 0
	for _, r := range removals {
		// Every batch of a file shares one column of its path.
		paths := repeatPath(r.from.path, min(len(r.positions), deleteBatchRows))
		for positions := range slices.Chunk(r.positions, deleteBatchRows) {
			group = append(group, positionBatch(paths, positions))
			groupRows += len(positions)
			if groupRows < deleteRowGroupRows {
				continue
			}
			if err := out.WriteRowGroup(group); err != nil {
				return err
			}
			group = nil
			groupRows = 0
		}
	}
	return out.WriteRowGroup(group)
}

func repeatPath(path string, count int) arrow.Array {
	paths := array.NewStringBuilder(memory.DefaultAllocator)
	paths.AppendValues(slices.Repeat([]string{path}, count), nil)
	return paths.NewArray()
}

// positionBatch returns rows of a position delete file. paths has at least as many rows as there are positions.
func positionBatch(paths arrow.Array, positions []uint32) rows.Batch {
	column := array.NewInt64Builder(memory.DefaultAllocator)
	column.Reserve(len(positions))
	for _, position := range positions {
		column.UnsafeAppend(int64(position))
	}
	return rows.Batch{
		Schema:  positionDeleteSchema,
		Columns: []arrow.Array{array.NewSlice(paths, 0, int64(len(positions))), column.NewArray()},
		Len:     len(positions),
	}
}

// mergeDeletes returns the deleted rows, old and new, of each removal's data file. It also has the edit remove the
// delete files that apply only to one of those files, since the new vector or copy takes in all of their deletes.
func (w *writer) mergeDeletes(ctx context.Context, removals []removal, edit *edit) (deletedRows, error) {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return nil, err
	}
	var committed []*file
	for _, r := range removals {
		if r.from.isCommitted() {
			committed = append(committed, r.from)
		}
	}
	deleted, err := w.table.readDeletes(ctx, files.deletes, committed)
	if err != nil {
		return nil, err
	}
	for _, f := range files.deletes {
		if deleted[f.target] != nil {
			edit.removed = append(edit.removed, f)
		}
	}
	for _, r := range removals {
		all := deleted.bitmapOf(r.from.path)
		for _, position := range r.positions {
			all.Set(uint64(position))
		}
	}
	return deleted, nil
}

// writeVectors adds one Puffin file with a deletion vector for each data file.
func (w *writer) writeVectors(ctx context.Context, removals []removal, edit *edit) error {
	deleted, err := w.mergeDeletes(ctx, removals, edit)
	if err != nil {
		return err
	}
	removals = inCommitOrder(removals)
	encoded, blobs, err := encodeVectors(removals, deleted)
	if err != nil {
		return err
	}
	url := w.put(ctx, w.newKey("data/", "-deletes.puffin"), encoded, edit)
	for i, r := range removals {
		in := r.from.partition
		builder, err := iceberg.NewDataFileBuilder(w.specByID(in.spec), iceberg.EntryContentPosDeletes, url,
			iceberg.PuffinFile, in.values, nil, nil, deleted[r.from.path].Cardinality(), int64(len(encoded)))
		if err != nil {
			return err
		}
		builder.ReferencedDataFile(r.from.path).ContentOffset(blobs[i].Offset).ContentSizeInBytes(blobs[i].Length)
		edit.added = append(edit.added, builder.Build())
	}
	return nil
}

// encodeVectors returns a Puffin file, and where in it the deletion vector of each removal's data file is.
func encodeVectors(removals []removal, deleted deletedRows) ([]byte, []puffin.BlobMetadata, error) {
	var encoded bytes.Buffer
	out, err := puffin.NewWriter(&encoded)
	if err != nil {
		return nil, nil, err
	}
	blobs := make([]puffin.BlobMetadata, len(removals))
	for i, r := range removals {
		positions := deleted[r.from.path]
		vector, err := dv.SerializeDV(positions)
		if err != nil {
			return nil, nil, err
		}
		blobs[i], err = out.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector,
			// The specification has -1 for both, which are not known when the file is written.
			SnapshotID:     -1,
			SequenceNumber: -1,
			Fields:         []int32{rowPositionID},
			Properties: map[string]string{
				"referenced-data-file": r.from.path,
				"cardinality":          strconv.FormatInt(positions.Cardinality(), 10),
			},
		}, vector)
		if err != nil {
			return nil, nil, err
		}
	}
	if err := out.Finish(); err != nil {
		return nil, nil, err
	}
	return encoded.Bytes(), blobs, nil
}
