package iceberg

import (
	"bytes"
	"cmp"
	"context"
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
)

// Field ids that the Iceberg specification reserves.
const (
	deletePathID     = 2147483546
	deletePositionID = 2147483545
	rowPositionID    = 2147483645
)

const (
	deleteBatchRows = 1024
	deleteGroupRows = 64 * deleteBatchRows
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

func sortRemovals(removals []removal) []removal {
	slices.SortFunc(removals, func(a, b removal) int { return cmp.Compare(a.from.path, b.from.path) })
	return removals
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
	groups := byPartition(removals)
	written := make([]iceberg.DataFile, 0, len(groups))
	var group errgroup.Group
	group.SetLimit(requestsAtOnce)
	for _, removals := range groups {
		written = append(written, nil)
		entry, key := &written[len(written)-1], w.newKey("data/", "-deletes.parquet")
		group.Go(func() (err error) {
			*entry, err = w.writePositionFile(ctx, key, removals, edit.uploads)
			return err
		})
	}
	err := group.Wait()
	for _, entry := range written {
		if entry != nil {
			edit.addWritten(entry)
		}
	}
	return err
}

func (w *writer) writePositionFile(ctx context.Context, key string, removals []removal, uploads *errgroup.Group) (iceberg.DataFile, error) {
	in := removals[0].from.partition
	out, err := w.table.createFile(ctx, key, iceberg.EntryContentPosDeletes, positionDeleteSchema, w.specByID(in.spec), in.values)
	if err != nil {
		return nil, err
	}
	return out.finish(writePositions(out, removals), uploads)
}

func writePositions(out *openFile, removals []removal) error {
	var group []rows.Batch
	groupRows := 0
	for _, r := range removals {
		// Every batch of a file shares one column of its path.
		paths := array.NewStringBuilder(memory.DefaultAllocator)
		paths.AppendValues(slices.Repeat([]string{r.from.path}, min(len(r.positions), deleteBatchRows)), nil)
		path := paths.NewArray()
		for some := range slices.Chunk(r.positions, deleteBatchRows) {
			positions := array.NewInt64Builder(memory.DefaultAllocator)
			positions.Reserve(len(some))
			for _, position := range some {
				positions.UnsafeAppend(int64(position))
			}
			columns := []arrow.Array{array.NewSlice(path, 0, int64(len(some))), positions.NewArray()}
			group, groupRows = append(group, rows.Batch{Schema: positionDeleteSchema, Columns: columns, Len: len(some)}), groupRows+len(some)
			if groupRows >= deleteGroupRows {
				if err := out.writeRowGroup(group); err != nil {
					return err
				}
				group, groupRows = nil, 0
			}
		}
	}
	return out.writeRowGroup(group)
}

// mergeDeletes returns each data file's deleted rows, old and new, and marks
// the delete files that apply to it alone for removal: what replaces them holds
// all of its deletes.
func (w *writer) mergeDeletes(ctx context.Context, removals []removal, edit *edit) (deletedRows, error) {
	files, err := w.table.liveFiles(ctx)
	if err != nil {
		return nil, err
	}
	var committed []*file
	for _, r := range removals {
		if r.from.manifest != "" {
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
		all := deleted.of(r.from.path)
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
	var encoded bytes.Buffer
	out, err := puffin.NewWriter(&encoded)
	if err != nil {
		return err
	}
	blobs := make([]puffin.BlobMetadata, len(removals))
	for i, r := range removals {
		vector, err := dv.SerializeDV(deleted[r.from.path])
		if err != nil {
			return err
		}
		blobs[i], err = out.AddBlob(puffin.BlobMetadataInput{
			Type: puffin.BlobTypeDeletionVector, SnapshotID: -1, SequenceNumber: -1, Fields: []int32{rowPositionID},
			Properties: map[string]string{
				"referenced-data-file": r.from.path,
				"cardinality":          strconv.FormatInt(deleted[r.from.path].Cardinality(), 10),
			},
		}, vector)
		if err != nil {
			return err
		}
	}
	if err := out.Finish(); err != nil {
		return err
	}
	url := w.put(ctx, w.newKey("data/", "-deletes.puffin"), encoded.Bytes(), edit)
	for i, r := range removals {
		builder, err := iceberg.NewDataFileBuilder(w.specByID(r.from.partition.spec), iceberg.EntryContentPosDeletes, url, iceberg.PuffinFile,
			r.from.partition.values, nil, nil, deleted[r.from.path].Cardinality(), int64(encoded.Len()))
		if err != nil {
			return err
		}
		edit.added = append(edit.added, builder.ReferencedDataFile(r.from.path).ContentOffset(blobs[i].Offset).ContentSizeInBytes(blobs[i].Length).Build())
	}
	return nil
}

// removalsOf names the files behind the key index's ids, in path order.
func (w *writer) removalsOf(replaced map[uint32][]uint32) []removal {
	fileOf := w.filesByID()
	var removals []removal
	for id, positions := range replaced {
		removals = append(removals, removal{fileOf(id), positions})
	}
	return sortRemovals(removals)
}
