package hudi

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/array"

	"lakefeed/connectors/store"
	"lakefeed/formats/parquet"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	keyindex "lakefeed/lake/keys"
)

// wholeBlockBytes is the largest Parquet block that is fetched in one request.
const wholeBlockBytes = 8 << 20

// source reads columns of a block.
type source func(columns *rows.Schema) iter.Seq2[rows.Batch, error]

// encoded is a block with its bytes.
type encoded struct {
	block
	name string
	// content starts at the block's first byte.
	content io.ReaderAt
	// avro is the fields of an Avro block.
	avro []rows.Field
}

func (s encoded) read(columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	return func(yield func(rows.Batch, error) bool) {
		batches, err := s.open(columns)
		if err == nil {
			var batch rows.Batch
			for batch, err = range batches {
				if err != nil || !yield(batch, nil) {
					break
				}
			}
		}
		if err != nil {
			yield(rows.Batch{}, fmt.Errorf("read %s: %w", s.name, err))
		}
	}
}

func (s encoded) open(columns *rows.Schema) (iter.Seq2[rows.Batch, error], error) {
	content := s.content
	if s.Size <= wholeBlockBytes || s.AvroFields > 0 {
		whole := make([]byte, s.Size)
		if n, err := content.ReadAt(whole, 0); n < len(whole) {
			return nil, err
		}
		if s.AvroFields > 0 {
			return readAvroBlock(whole, s.avro, columns), nil
		}
		content = bytes.NewReader(whole)
	}
	reader, err := parquet.Open(content, s.Size)
	if err != nil {
		return nil, err
	}
	return reader.Read(columns, nil), nil
}

// view reads the files of one record.
type view struct {
	ctx    context.Context
	table  *Table
	record *record
	shape  *shape
}

func (t *Table) view(ctx context.Context, r *record) *view {
	v := &view{ctx: ctx, table: t, record: r}
	if r.exists() {
		v.shape = newShape(r.Schema.Schema, &r.Spec)
	}
	return v
}

// sources returns a slice's blocks, newest first.
func (v *view) sources(g *group) (sources []source) {
	if g == nil {
		return nil
	}
	add := func(name string, part int, b block) {
		fields := v.shape.file.Fields
		sources = append(sources, encoded{b, g.path(name), &storedBlock{v, g.path(name), part, b.Offset}, fields[:min(b.AvroFields, len(fields))]}.read)
	}
	if g.Base.Rows > 0 {
		add(g.baseName(), 0, g.Base)
	}
	for i, log := range g.Logs {
		for part, b := range log {
			add(g.logName(i), part, b)
		}
	}
	slices.Reverse(sources)
	return sources
}

// storedBlock reads a block from its file, or from the stage while its commit is not published.
type storedBlock struct {
	*view
	path   string
	part   int
	offset int64
}

func (b *storedBlock) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.table.store.ReadAt(b.ctx, b.table.root+b.path, p, b.offset+offset)
	if !errors.Is(err, store.ErrNotFound) {
		return n, err
	}
	publication := &b.record.Publication
	for _, file := range publication.Files {
		if file.Path == b.path && b.part < len(file.Parts) {
			n, err = b.table.storedStage(b.ctx, publication).ReadAt(p, file.Parts[b.part].Offset+offset)
			if errors.Is(err, store.ErrNotFound) { // published meanwhile
				return b.table.store.ReadAt(b.ctx, b.table.root+b.path, p, b.offset+offset)
			}
		}
	}
	return n, err
}

func (s *stage) source(b block) source {
	return encoded{block: b, name: s.prefix + "*", content: io.NewSectionReader(s, b.Offset, b.Size)}.read
}

// sources returns a group's blocks with its pending changes, newest first.
func (w *writer) sources(v *view, id groupID) (sources []source) {
	if p := w.pending.groups[id]; p != nil {
		for _, piece := range slices.Backward(p.pieces) {
			sources = append(sources, w.pieceSource(id, piece))
		}
	}
	return append(sources, v.sources(w.committed(id))...)
}

// sighting is stored rows, with those that are the last change of their key. The lists hold until the next sighting.
type sighting struct {
	rows.Batch
	live, dead []rows.Ref
}

func (s *sighting) liveRows() rows.Batch {
	if len(s.live) == s.Len {
		return s.Batch
	}
	return rows.Gather([]rows.Batch{s.Batch}, s.live)
}

// latest merges sources, newest first, in columns that include readSchema's own. Rows
// stream through; only a hash of each key outside the oldest source is remembered.
func latest(sources []source, columns *rows.Schema, keyed bool) iter.Seq2[*sighting, error] {
	return func(yield func(*sighting, error) bool) {
		var seen keyindex.Index
		var entries []keyindex.Entry
		s := &sighting{}
		for i := range sources {
			for batch, err := range sources[i](columns) {
				if err != nil {
					yield(nil, err)
					return
				}
				entries = slices.Grow(entries[:0], batch.Len)[:batch.Len]
				if clear(entries); keyed && len(sources) > 1 {
					markSeen(&seen, entries, lake.Bytes(batch.Column(recordKeyID)), i < len(sources)-1)
				}
				s.Batch, s.live, s.dead = batch, s.live[:0], s.dead[:0]
				deleted := batch.Column(deletedID).(*array.Boolean)
				for row := range entries {
					switch {
					case entries[row].File != 0:
					case deleted.Value(row):
						s.dead = append(s.dead, rows.Ref{Row: int32(row)})
					default:
						s.live = append(s.live, rows.Ref{Row: int32(row)})
					}
				}
				if !yield(s, nil) {
					return
				}
			}
		}
	}
}

// markSeen gives a File to the entries of the rows whose keys were seen before.
func markSeen(seen *keyindex.Index, entries []keyindex.Entry, keys func(int) []byte, remember bool) {
	for row := range entries {
		entries[row] = keyindex.Entry{Key: hashKey(keys(row)), Location: keyindex.Location{File: 1}}
	}
	if remember {
		seen.Exchange(entries)
		return
	}
	for row := range entries {
		entries[row].Location = seen.Get(entries[row].Key)
	}
}

// Scan implements lake.Table.
func (t *Table) Scan(ctx context.Context, columns *rows.Schema) iter.Seq2[rows.Batch, error] {
	v := t.view(ctx, t.head)
	return func(yield func(rows.Batch, error) bool) {
		for i := range v.record.Groups {
			for seen, err := range latest(v.sources(&v.record.Groups[i]), readSchema(columns), len(v.shape.user.Key) > 0) {
				if err != nil {
					yield(rows.Batch{}, t.wrap(err))
					return
				}
				if len(seen.live) > 0 && !yield(userRows(seen.liveRows(), columns), nil) {
					return
				}
			}
		}
	}
}
