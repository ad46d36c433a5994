package parquet

import (
	"cmp"
	"encoding/binary"
	"io"
	"runtime"

	"lakefeed/formats/rows"
)

const (
	magic = "PAR1"
	// maxIdleBufferBytes is the most that an idle encoder holds on to.
	maxIdleBufferBytes = 16 << 20
	// A row group below minParallelBytes is encoded on the caller's goroutine, since starting others would cost more.
	minParallelBytes = 32 << 10
)

// encoders has one slot for each core, holding nil until an encoder is needed. All writers share them, so that
// neither memory nor running goroutines grow with the number of open files.
var encoders = func() chan *encoder {
	idle := make(chan *encoder, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- nil
	}
	return idle
}()

// Summary describes a finished file.
type Summary struct {
	Rows, Size      int64
	RowGroupOffsets []int64
	Columns         []ColumnSummary
}

// ColumnSummary describes one primitive column.
type ColumnSummary struct {
	FieldID int
	Type    rows.Type
	// Repeated says that the column is inside a list or a map.
	Repeated bool
	// Values counts nulls and NaNs too.
	Size, Values, Nulls, NaNs int64
	// Min and Max are a bool, int32, int64, float32, float64, decimal128.Num or
	// []byte. They are nil when every value is null or NaN. Of a value over 8 KiB
	// they have only the start, so the caller must shorten Max to a true bound.
	Min, Max any
}

// Writer writes one file, by default with zstd. Between calls it holds only its footer.
//
// Arrow's writer is not used because encoding is the largest cost of writing a table, and this one takes little more
// than half of its time, compression included, for a file of about the same size. BenchmarkWriter compares the two.
// It also decides by itself which columns get a dictionary, and returns the statistics that table formats need.
type Writer struct {
	out     io.Writer
	schema  *rows.Schema
	options Options
	leaves  []leaf
	// bounds are those of each leaf in the whole file.
	bounds  []bounds
	summary Summary
	// rowGroups has the footer's entry for each finished row group, already encoded.
	rowGroups [][]byte
	err       error
}

// NewWriter starts a file.
func NewWriter(out io.Writer, schema *rows.Schema) *Writer { return Options{}.NewWriter(out, schema) }

// NewWriter starts a file with these options.
func (o Options) NewWriter(out io.Writer, schema *rows.Schema) *Writer {
	w := &Writer{out: out, schema: schema, options: o, leaves: o.leavesOf(schema)}
	w.bounds = make([]bounds, len(w.leaves))
	w.summary.Columns = make([]ColumnSummary, len(w.leaves))
	for i := range w.leaves {
		l := &w.leaves[i]
		w.summary.Columns[i] = ColumnSummary{FieldID: l.field().ID, Type: l.field().Type, Repeated: l.maxRep > 0}
	}
	w.write([]byte(magic))
	return w
}

// Size returns the bytes written so far.
func (w *Writer) Size() int64 { return w.summary.Size }

func (w *Writer) write(data []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(data)
		w.summary.Size += int64(len(data))
	}
}

// WriteRowGroup writes batches of the file's schema as one row group, encoding
// its columns on all cores. After an error the file cannot be finished.
func (w *Writer) WriteRowGroup(batches []rows.Batch) error {
	var count, size int64
	for i := range batches {
		count += int64(batches[i].Len)
		size += batches[i].Size()
	}
	if count == 0 || w.err != nil {
		return w.err
	}
	chunkOf := func(leaf int) chunk { return encodeChunk(<-encoders, &w.leaves[leaf], batches) }
	if size >= minParallelBytes {
		chunkOf = w.encodeInParallel(batches)
	}
	start := w.Size()
	chunks := make([]chunk, len(w.leaves))
	for i := range chunks {
		chunks[i] = chunkOf(i)
		w.writeChunk(i, &chunks[i])
	}
	w.rowGroups = append(w.rowGroups, w.rowGroupMetadata(chunks, count, start))
	w.summary.RowGroupOffsets = append(w.summary.RowGroupOffsets, start)
	w.summary.Rows += count
	return w.err
}

// encodeInParallel starts to encode the leaves in order, and returns a function that waits for a leaf's chunk.
// So each chunk is written while later ones are still being encoded.
func (w *Writer) encodeInParallel(batches []rows.Batch) func(leaf int) chunk {
	results := make([]chan chunk, len(w.leaves))
	for i := range results {
		results[i] = make(chan chunk, 1)
	}
	go func() {
		for i, result := range results {
			e := <-encoders
			go func() { result <- encodeChunk(e, &w.leaves[i], batches) }()
		}
	}()
	return func(leaf int) chunk { return <-results[leaf] }
}

// encodeChunk encodes one leaf. The caller has received e, which may be nil, from encoders. encodeChunk sends it back.
func encodeChunk(e *encoder, l *leaf, batches []rows.Batch) chunk {
	if e == nil {
		e = new(encoder)
	}
	c := e.encode(l, batches)
	if cap(e.page)+cap(e.pages) > maxIdleBufferBytes {
		e = nil
	}
	encoders <- e
	return c
}

// writeChunk writes and frees a chunk's pages, and adds its statistics to the file's.
func (w *Writer) writeChunk(leaf int, c *chunk) {
	w.err = cmp.Or(w.err, c.err)
	c.offset = w.Size()
	w.write(c.pages)
	c.pages = nil
	w.bounds[leaf].widen(&w.leaves[leaf], c.bounds)
	total := &w.summary.Columns[leaf]
	total.Size += c.storedBytes
	total.Values += c.entries
	total.Nulls += c.nulls()
	total.NaNs += c.nans
}

// Close writes the footer. It does not close the output.
func (w *Writer) Close() (Summary, error) {
	start := w.Size()
	w.writeFooter()
	trailer := binary.LittleEndian.AppendUint32(nil, uint32(w.Size()-start))
	w.write(append(trailer, magic...))
	for i, b := range w.bounds {
		if b.known {
			w.summary.Columns[i].Min = w.leaves[i].summaryValue(b.min)
			w.summary.Columns[i].Max = w.leaves[i].summaryValue(b.max)
		}
	}
	return w.summary, w.err
}
