package external

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/apache/arrow-go/v18/arrow/memory"
	"github.com/apache/arrow-go/v18/parquet"
	"github.com/apache/arrow-go/v18/parquet/compress"
	"github.com/apache/arrow-go/v18/parquet/file"
	"github.com/apache/arrow-go/v18/parquet/metadata"

	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
)

const (
	// window is how much of a column is fetched at once. Each fetch may be a
	// request to an object store.
	window = 1 << 20
	// A row group's pages may take this much memory, plus a multiple of its size in
	// the file. Some writers make pages of 100 MB that compress to little.
	baseAllowance     = 512 << 20
	allowancePerStore = 16
	// headerSlack covers a dictionary's header, which early writers left out of a chunk's size.
	headerSlack = 100
	// slotBytes is what any value takes in a builder, besides its text.
	slotBytes = 8
)

var (
	errBomb    = errors.New("the data expands beyond the memory allowed: the file is corrupt or a decompression bomb")
	errHugeRow = fmt.Errorf("the row is larger than %d MiB: the file is corrupt or a decompression bomb", maxRowBytes>>20)
	errLevels  = errors.New("the levels of nested values do not agree: the file is corrupt")
)

// rowGroup puts rows together from the levels of their columns. It goes row by
// row, so that a batch can end as soon as it is large enough.
type rowGroup struct {
	file      io.ReaderAt
	size      int64
	meta      *metadata.RowGroupMetaData
	cursors   []*cursor // by primitive column, nil unless wanted
	allowance int64
	stored    []byte // a page before decompression
	rowBytes  int64
	onlyArrow bool
}

func (r *Reader) rowGroup(index int) *rowGroup {
	var stored int64
	for _, chunk := range r.meta.RowGroups[index].Columns {
		if chunk.MetaData != nil {
			stored = min(r.size, stored+min(max(chunk.MetaData.TotalCompressedSize, 0), r.size))
		}
	}
	return &rowGroup{
		file: r.file, size: r.size, meta: r.meta.RowGroup(index), cursors: make([]*cursor, r.meta.Schema.NumColumns()),
		allowance: baseAllowance + allowancePerStore*stored, onlyArrow: r.onlyArrow,
	}
}

func (g *rowGroup) spend(n int64) error {
	if g.allowance -= n; g.allowance < 0 {
		return errBomb
	}
	return nil
}

// resize returns n bytes of a reusable buffer.
func (g *rowGroup) resize(buffer *[]byte, n int) ([]byte, error) {
	if n > len(*buffer) {
		if err := g.spend(int64(n - len(*buffer))); err != nil {
			return nil, err
		}
		*buffer = make([]byte, n)
	}
	return (*buffer)[:n:n], nil
}

// open prepares the cursors of the primitive columns under a field.
func (g *rowGroup) open(s *shape) error {
	for _, m := range s.members {
		if err := g.open(m); err != nil {
			return err
		}
	}
	if s.open == nil {
		return nil
	}
	chunk, err := g.meta.ColumnChunk(s.first)
	if err != nil {
		return err
	}
	start, size := chunk.DataPageOffset(), chunk.TotalCompressedSize()
	if at := chunk.DictionaryPageOffset(); chunk.HasDictionaryPage() && at > 0 && (at < start || start == 0) {
		start = at
	}
	switch codec := chunk.Compression(); {
	case chunk.FilePath() != "":
		return errors.New("its data is in another file: this one is only a summary")
	case start < 0 || size < 0 || start > g.size || size > g.size-start:
		return errors.New("its data does not fit the file, which is corrupt or has lost bytes")
	case codec == compress.Codecs.Lzo || codec < 0 || codec > compress.Codecs.Lz4Raw:
		return fmt.Errorf("compression %v is not supported, only snappy, gzip, brotli, lz4 and zstd", codec)
	}
	size = min(size+headerSlack, g.size-start)
	entries := max(1, min(cursorEntries, chunk.NumValues()))
	if err := g.spend(min(size, window)); err != nil {
		return err
	}
	p := &pages{
		group: g, column: g.meta.Schema.Column(s.first), codec: chunk.Compression(), size: size, left: chunk.NumValues(),
		in: bufio.NewReaderSize(io.NewSectionReader(g.file, start, size), int(min(size, window))), header: map[uint64]int32{},
	}
	if p.column.PhysicalType() == parquet.Types.FixedLenByteArray && slices.Contains(chunk.Encodings(), parquet.Encodings.DeltaByteArray) {
		p.readAsVariable()
	}
	//nolint:staticcheck // Deprecated, but the only way to give the decoders pages that were checked here.
	reader := file.NewColumnReader(p.column, p, memory.NewGoAllocator(), nil)
	if !g.onlyArrow {
		reader = directly(reader, p)
	}
	g.cursors[s.first] = &cursor{pages: p, reader: reader, source: s.open(reader), defs: make([]int16, entries), reps: make([]int16, entries)}
	return nil
}

// peek returns the definition level at a cursor, whose repetition level must be rep.
func (c *cursor) peek(rep int16) (int16, error) {
	if c.at == c.end {
		if more, err := c.fill(); !more {
			return 0, cmp.Or(err, errShortColumn)
		}
	}
	if c.reps[c.at] != rep {
		return 0, errLevels
	}
	return c.defs[c.at], nil
}

// value appends a field's next value. Its entries repeat at rep, and are defined
// at least as far as their parent, floor.
func (g *rowGroup) value(s *shape, to *columns.Column, rep, floor int16) error {
	c := g.cursors[s.first]
	def, err := c.peek(rep)
	switch {
	case err != nil:
		return err
	case def < floor || s.open != nil && def > s.defined:
		return errLevels
	case def < s.defined:
		to.AppendNull()
		return g.skip(s, rep, def)
	case s.open != nil:
		c.at++
		size, err := c.appendNext(to)
		if g.rowBytes += int64(size); err == nil && g.rowBytes > maxRowBytes {
			return errHugeRow
		}
		return err
	case s.field.Type.Kind == rows.Struct:
		err = g.members(s, to, rep, s.defined)
	case def == s.defined:
		err = g.skip(s, rep, def)
	default:
		err = g.elements(s, to, rep)
	}
	to.AppendNested()
	return err
}

func (g *rowGroup) members(s *shape, to *columns.Column, rep, floor int16) error {
	for i, m := range s.members {
		if err := g.value(m, &to.Members[i], rep, floor); err != nil {
			return err
		}
	}
	return nil
}

func (g *rowGroup) elements(s *shape, to *columns.Column, rep int16) error {
	c := g.cursors[s.first]
	for ; ; rep = s.repeats {
		for _, m := range s.members {
			g.rowBytes += m.weight
		}
		if g.rowBytes > maxRowBytes {
			return errHugeRow
		}
		if s.field.Type.Kind == rows.Map && c.defs[c.at] < s.members[0].defined {
			return errors.New("a map has a null key")
		}
		if err := g.members(s, to, rep, s.defined+1); err != nil {
			return err
		}
		if more, err := c.more(); !more || c.reps[c.at] != s.repeats {
			return err
		}
	}
}

// skip passes the one entry that a null or an empty list has in each of its columns.
func (g *rowGroup) skip(s *shape, rep, def int16) error {
	for _, c := range g.cursors[s.first:s.end] {
		if got, err := c.peek(rep); err != nil || got != def {
			return cmp.Or(err, errLevels)
		}
		c.at++
	}
	return nil
}

// finish sees that no column has values beyond the last row.
func (g *rowGroup) finish() error {
	for _, c := range g.cursors {
		if c == nil {
			continue
		}
		if more, err := c.more(); more || err != nil {
			return fmt.Errorf("column %q: %w", c.pages.column.Path(), cmp.Or(err, errors.New("it has more rows than the footer counts")))
		}
	}
	return nil
}
