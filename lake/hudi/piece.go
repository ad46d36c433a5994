package hudi

import (
	"io"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// writeBits is the width of the low part of the precombine value, by which Hudi orders a key's rows. That part counts a
// commit's Writes, and the high part is the record's number.
const writeBits = 24

// piece is a staged Parquet file with one Write's changes to one group.
type piece struct {
	block
	deletes int64
	// number is the piece's index in its commit, from 0. write is the number of its Write in the commit, from 1.
	number, write int
}

// impliedIDs are Hudi's own columns that a piece leaves out, because they follow from its commit and group.
func impliedIDs(schema *rows.Schema) []int {
	ids := []int{commitTimeID, sequenceID, partitionPathID, fileNameID, orderID}
	if len(schema.Key) == 0 {
		return append(ids, recordKeyID)
	}
	return ids
}

// stagePiece stages one Write's changes to a group, and adds the piece to w.pending.
func (w *writer) stagePiece(batches []rows.Batch, l *locatedRows, to groupID, changes *groupChanges) error {
	p := &w.pending
	batch := w.pieceRows(batches, l, changes)
	where, err := p.stage.add(func(out io.Writer) error { return encodePiece(out, batch) })
	if err != nil {
		return err
	}
	staged := piece{block: block{span: where, Rows: int64(batch.Len)}, number: p.pieces, write: p.writes}
	for _, deleted := range changes.deleted {
		if deleted {
			staged.deletes++
		}
	}
	w.pendingGroup(to).add(staged)
	p.pieces++
	if to != noGroup {
		p.puts += staged.Rows - staged.deletes
		p.deletes += staged.deletes
	}
	return nil
}

func encodePiece(out io.Writer, batch rows.Batch) error {
	// A piece is read once and soon, so speed counts for more than size.
	file := parquet.Options{Codec: parquet.Snappy}.NewWriter(out, batch.Schema)
	if err := file.WriteRowGroup([]rows.Batch{batch}); err != nil {
		return err
	}
	_, err := file.Close()
	return err
}

// pieceRows returns the columns of a piece: the record key if there is one, the tombstone mark,
// the derived partition columns, and the user's.
func (w *writer) pieceRows(batches []rows.Batch, l *locatedRows, changes *groupChanges) rows.Batch {
	picks := make([]rows.Ref, len(changes.picks))
	keyPicks := make([]rows.Ref, len(changes.picks))
	for i, pick := range changes.picks {
		picks[i] = l.picks[pick]
		keyPicks[i].Row = pick
	}
	user := rows.Gather(batches, picks)
	out := rows.Batch{Schema: without(w.storedSchema.change, impliedIDs(w.schema)...), Len: user.Len}
	if len(w.schema.Key) > 0 {
		out.Columns = append(out.Columns, rows.GatherColumn(stringType, []arrow.Array{l.recordKeys.array()}, keyPicks))
	}
	deleted := array.NewBooleanBuilder(memory.DefaultAllocator)
	deleted.AppendValues(changes.deleted, nil)
	out.Columns = append(out.Columns, deleted.NewArray())
	for i := range w.spec.Partitions {
		if f := &w.spec.Partitions[i]; f.Derived {
			out.Columns = append(out.Columns, derivedColumn(f, &user, changes.deleted))
		}
	}
	for _, column := range user.Columns {
		out.Columns = append(out.Columns, relabel(column, out.Schema.Fields[len(out.Columns)].Type))
	}
	return out
}

// derivedColumn repeats the partition value that all of a group's rows have. It takes the value from the first put,
// since a tombstone may lack the source column or belong to a row that has moved.
func derivedColumn(f *partitionField, user *rows.Batch, deleted []bool) arrow.Array {
	if row := slices.Index(deleted, false); row >= 0 {
		if value := f.valueAppender(user)(nil, row); len(value) > 0 {
			return repeatText(string(value), user.Len)
		}
	}
	return rows.Nulls(stringType, user.Len)
}

// pieceSource reads a piece, and fills in the columns that it leaves out.
func (w *writer) pieceSource(id groupID, p piece) source {
	read := w.pending.stage.source(p.block)
	implied := impliedIDs(w.schema)
	return func(columns *rows.Schema) datafile.Batches {
		return func(yield func(rows.Batch, error) bool) {
			firstRow := 0
			for batch, err := range read(without(columns, implied...)) {
				if err != nil {
					yield(rows.Batch{}, err)
					return
				}
				out := rows.Batch{Schema: columns, Len: batch.Len}
				for _, field := range columns.Fields {
					column := batch.Column(field.ID)
					if column == nil {
						column = w.impliedColumn(field.ID, id, p, firstRow, batch.Len)
					}
					out.Columns = append(out.Columns, column)
				}
				firstRow += batch.Len
				if !yield(out, nil) {
					return
				}
			}
		}
	}
}

// impliedColumn makes the column with one of impliedIDs, for count rows of a piece from firstRow on.
func (w *writer) impliedColumn(column int, id groupID, p piece, firstRow, count int) arrow.Array {
	switch column {
	case commitTimeID:
		return repeatText(w.pending.instant, count)
	case partitionPathID:
		return repeatText(id.Partition, count)
	case fileNameID:
		return repeatText(w.pending.groups[id].fileID, count)
	case orderID:
		precombine := ((w.parent.Number + 1) << writeBits) + int64(p.write)
		order := array.NewInt64Builder(memory.DefaultAllocator)
		order.AppendValues(slices.Repeat([]int64{precombine}, count), nil)
		return order.NewArray()
	default:
		// This is the sequence number, which is also the record key in a table without a key.
		return numberedText(w.pending.instant+"_"+strconv.Itoa(p.number)+"_", firstRow, count)
	}
}
