package hudi

import (
	"io"
	"iter"
	"slices"
	"strconv"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"

	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
)

// stepBits is the part of the precombine value that counts a commit's Writes.
const stepBits = 24

// piece is a staged Parquet file with one Write's changes to one group.
type piece struct {
	block
	deletes int64
	// number counts the commit's pieces, and step its Writes.
	number, step int
}

// stampedIDs are the columns that a piece leaves out, because they follow from its place.
func stampedIDs(schema *rows.Schema) []int {
	ids := []int{commitTimeID, sequenceID, partitionPathID, fileNameID, orderID}
	if len(schema.Key) == 0 {
		return append(ids, recordKeyID)
	}
	return ids
}

func (w *writer) stagePiece(batches []rows.Batch, l *located, to groupID, r *route) (err error) {
	p, g, batch := &w.pending, w.pendingGroup(to), w.pieceRows(batches, l, r)
	staged := piece{block: block{Rows: int64(batch.Len)}, number: p.pieces, step: p.steps}
	staged.span, err = p.stage.add(func(out io.Writer) error {
		// It is read once and soon, so speed counts for more than size.
		file := parquet.Options{Codec: parquet.Snappy}.NewWriter(out, batch.Schema)
		if err := file.WriteRowGroup([]rows.Batch{batch}); err != nil {
			return err
		}
		_, err := file.Close()
		return err
	})
	for _, deleted := range r.deleted {
		if deleted {
			staged.deletes++
		}
	}
	g.pieces, g.rows, g.size = append(g.pieces, staged), g.rows+staged.Rows, g.size+staged.Size
	if p.pieces++; to != nowhere {
		p.puts, p.deletes = p.puts+staged.Rows-staged.deletes, p.deletes+staged.deletes
	}
	return err
}

func (w *writer) pieceRows(batches []rows.Batch, l *located, r *route) rows.Batch {
	picks, keyPicks := make([]rows.Ref, len(r.picks)), make([]rows.Ref, len(r.picks))
	for i, pick := range r.picks {
		picks[i], keyPicks[i].Row = l.picks[pick], pick
	}
	user := rows.Gather(batches, picks)
	out := rows.Batch{Schema: without(w.shape.change, stampedIDs(w.schema)...), Len: user.Len}
	if len(w.schema.Key) > 0 {
		out.Columns = append(out.Columns, rows.GatherColumn(stringType, []arrow.Array{l.keys.array()}, keyPicks))
	}
	deleted := array.NewBooleanBuilder(memory.DefaultAllocator)
	deleted.AppendValues(r.deleted, nil)
	out.Columns = append(out.Columns, deleted.NewArray())
	for i := range w.spec.Partitions {
		if f := &w.spec.Partitions[i]; f.Derived {
			out.Columns = append(out.Columns, derivedColumn(f, &user, r.deleted))
		}
	}
	for _, column := range user.Columns {
		out.Columns = append(out.Columns, relabel(column, out.Schema.Fields[len(out.Columns)].Type))
	}
	return out
}

// derivedColumn repeats the value that all of a group's rows have.
func derivedColumn(f *partitionField, user *rows.Batch, deleted []bool) arrow.Array {
	if row := slices.Index(deleted, false); row >= 0 {
		if value := f.speller(user)(nil, row); len(value) > 0 {
			return repeatText(string(value), user.Len)
		}
	}
	return rows.Nulls(stringType, user.Len)
}

// pieceSource reads a piece with the columns that it leaves out.
func (w *writer) pieceSource(id groupID, p piece) source {
	stored, stamped := w.pending.stage.source(p.block), stampedIDs(w.schema)
	return func(columns *rows.Schema) iter.Seq2[rows.Batch, error] {
		return func(yield func(rows.Batch, error) bool) {
			first := 0
			for batch, err := range stored(without(columns, stamped...)) {
				out := rows.Batch{Schema: columns, Len: batch.Len}
				for i := 0; err == nil && i < len(columns.Fields); i++ {
					column := batch.Column(columns.Fields[i].ID)
					if column == nil {
						column = w.stamp(columns.Fields[i].ID, id, p, first, batch.Len)
					}
					out.Columns = append(out.Columns, column)
				}
				if first += batch.Len; !yield(out, err) {
					return
				}
			}
		}
	}
}

func (w *writer) stamp(column int, id groupID, p piece, first, count int) arrow.Array {
	switch column {
	case commitTimeID:
		return repeatText(w.pending.instant, count)
	case partitionPathID:
		return repeatText(id.Partition, count)
	case fileNameID:
		return repeatText(w.pending.groups[id].fileID, count)
	case orderID:
		order := array.NewInt64Builder(memory.DefaultAllocator)
		order.AppendValues(slices.Repeat([]int64{(w.base.Number+1)<<stepBits + int64(p.step)}, count), nil)
		return order.NewArray()
	}
	// The sequence number serves as the record key where there is no other.
	prefix := w.pending.instant + "_" + strconv.Itoa(p.number) + "_"
	sequence := texts{make([]byte, 0, count*(len(prefix)+len(strconv.Itoa(first+count)))), make([]int32, 0, count+1)}
	for i := range count {
		sequence.data = strconv.AppendInt(append(sequence.data, prefix...), int64(first+i), 10)
		sequence.end()
	}
	return sequence.array()
}
