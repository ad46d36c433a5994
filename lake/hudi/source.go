package hudi

import (
	"bytes"
	"context"
	"errors"
	"io"
	"slices"

	"lakefeed/connectors/store"
	"lakefeed/formats/rows"
	"lakefeed/lake/datafile"
)

// wholeBlockBytes is the largest Parquet block that is fetched in one request.
const wholeBlockBytes = 8 << 20

// source reads columns of one block: a base file, a block of a log file, or a staged piece.
type source func(columns *rows.Schema) datafile.Batches

// concatenated yields the rows of sources, one source after another.
func concatenated(sources []source, columns *rows.Schema) datafile.Batches {
	return func(yield func(rows.Batch, error) bool) {
		for _, read := range sources {
			for batch, err := range read(columns) {
				if !yield(batch, err) || err != nil {
					return
				}
			}
		}
	}
}

// blockReader is a block with the means to read it.
type blockReader struct {
	block
	name string
	// content starts at the block's first byte.
	content io.ReaderAt
	// avro has the fields of an Avro block.
	avro []rows.Field
}

// read is a source. It makes no request until its result is ranged over.
func (b blockReader) read(columns *rows.Schema) datafile.Batches {
	return func(yield func(rows.Batch, error) bool) { b.fetch(columns)(yield) }
}

// fetch is read without the delay: it downloads an Avro block or a small Parquet block at once.
func (b blockReader) fetch(columns *rows.Schema) datafile.Batches {
	isAvro := b.AvroFields > 0
	if !isAvro && b.Size > wholeBlockBytes {
		return datafile.Read(b.name, b.content, b.Size, columns)
	}
	whole := make([]byte, b.Size)
	if n, err := b.content.ReadAt(whole, 0); n < len(whole) {
		return datafile.Failed(b.name, err)
	}
	if isAvro {
		return datafile.Named(b.name, readAvroBlock(whole, b.avro, columns))
	}
	return datafile.Read(b.name, bytes.NewReader(whole), b.Size, columns)
}

// view reads the table's files as of one record.
type view struct {
	ctx    context.Context
	table  *Table
	record *record
	// storedSchema is nil for a table that does not exist.
	storedSchema *storedSchema
}

func (t *Table) view(ctx context.Context, r *record) *view {
	v := &view{ctx: ctx, table: t, record: r}
	if r.exists() {
		v.storedSchema = newStoredSchema(r.Schema.Schema, &r.Spec)
	}
	return v
}

// sources returns the blocks of a group's slice, newest first. g may be nil.
func (v *view) sources(g *group) (sources []source) {
	if g == nil {
		return nil
	}
	if g.Base.Rows > 0 {
		sources = append(sources, v.source(g.path(g.baseName()), 0, g.Base))
	}
	for i, log := range g.Logs {
		for part, b := range log {
			sources = append(sources, v.source(g.path(g.logName(i)), part, b))
		}
	}
	slices.Reverse(sources)
	return sources
}

// source returns the source of a block. part is the block's index in the file at path.
func (v *view) source(path string, part int, b block) source {
	fields := v.storedSchema.file.Fields
	return blockReader{
		block:   b,
		name:    path,
		content: &storedBlock{view: v, path: path, part: part, offset: b.Offset},
		avro:    fields[:min(b.AvroFields, len(fields))],
	}.read
}

// storedBlock reads a block from its file, or from the stage while its commit is not published.
type storedBlock struct {
	*view
	path string
	// part is the block's index among those of its file, and offset is where it starts.
	part   int
	offset int64
}

func (b *storedBlock) ReadAt(p []byte, offset int64) (int, error) {
	n, err := b.readFile(p, offset)
	if !errors.Is(err, store.ErrNotFound) {
		return n, err
	}
	publication := &b.record.Publication
	for _, file := range publication.Files {
		if file.Path != b.path || b.part >= len(file.Parts) {
			continue
		}
		n, err = b.table.storedStage(b.ctx, publication).ReadAt(p, file.Parts[b.part].Offset+offset)
		if errors.Is(err, store.ErrNotFound) {
			// The commit has been published since the first read, and its stage removed.
			return b.readFile(p, offset)
		}
	}
	return n, err
}

func (b *storedBlock) readFile(p []byte, offset int64) (int, error) {
	return b.table.store.ReadAt(b.ctx, b.table.root+b.path, p, b.offset+offset)
}

// source reads a staged Parquet block.
func (s *stage) source(b block) source {
	return blockReader{block: b, name: s.prefix + "*", content: io.NewSectionReader(s, b.Offset, b.Size)}.read
}

// sources returns a group's pending pieces and then its committed blocks, newest first. v is the view of w.parent.
func (w *writer) sources(v *view, id groupID) (sources []source) {
	if p := w.pending.groups[id]; p != nil {
		for _, piece := range slices.Backward(p.pieces) {
			sources = append(sources, w.pieceSource(id, piece))
		}
	}
	return append(sources, v.sources(w.committedSlice(id))...)
}
