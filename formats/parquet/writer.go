// Package parquet writes batches as Parquet files with field IDs, and reads
// such files back by ID. Start at Writer and Reader.
package parquet

import (
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"runtime"
	"slices"
	"sync"

	"lakefeed/formats/rows"
)

const (
	magic = "PAR1"
	// createdBy vouches for the layout of the pages, on which flatColumn relies.
	createdBy = "lakefeed version 1.0.0"
	// maxStatisticBytes is the longest bound that a footer gets, as in parquet-java.
	maxStatisticBytes = 4096
	// keptBufferBytes is the most that an idle encoder holds on to.
	keptBufferBytes = 16 << 20
)

// encoders has a place for each core. All writers share them, so that neither
// memory nor running goroutines grow with the number of open files.
var encoders = sync.OnceValue(func() chan *encoder {
	idle := make(chan *encoder, runtime.GOMAXPROCS(0))
	for range cap(idle) {
		idle <- nil
	}
	return idle
})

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
type Writer struct {
	out     io.Writer
	schema  *rows.Schema
	forms   map[int]Form
	leaves  []leaf
	bounds  []bounds
	summary Summary
	// rowGroups is the footer's list of them, already encoded.
	rowGroups [][]byte
	metadata  map[string]string
	err       error
}

// NewWriter starts a file.
func NewWriter(out io.Writer, schema *rows.Schema) *Writer { return Options{}.NewWriter(out, schema) }

// NewWriter starts a file with these options.
func (o Options) NewWriter(out io.Writer, schema *rows.Schema) *Writer {
	w := &Writer{out: out, schema: schema, forms: o.Forms, metadata: o.Metadata, leaves: leavesOf(schema.Fields, leaf{codec: o.Codec, deltas: o.Deltas}, o.Forms)}
	w.bounds = make([]bounds, len(w.leaves))
	for _, l := range w.leaves {
		w.summary.Columns = append(w.summary.Columns, ColumnSummary{FieldID: l.field().ID, Type: l.field().Type, Repeated: l.maxRep > 0})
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
	var count int64
	for i := range batches {
		count += int64(batches[i].Len)
	}
	if count == 0 || w.err != nil {
		return w.err
	}
	encoded := make([]chan chunk, len(w.leaves))
	for i := range encoded {
		encoded[i] = make(chan chunk, 1)
	}
	go w.encodeAll(batches, encoded)
	w.addRowGroup(encoded, count)
	return w.err
}

func (w *Writer) encodeAll(batches []rows.Batch, encoded []chan chunk) {
	for i := range encoded {
		e := <-encoders()
		go func() {
			if e == nil {
				e = new(encoder)
			}
			c := e.encode(&w.leaves[i], batches)
			if cap(e.page)+cap(e.pages) > keptBufferBytes {
				e = nil
			}
			encoders() <- e
			encoded[i] <- c
		}()
	}
}

// addRowGroup writes each chunk while later ones are still being encoded.
func (w *Writer) addRowGroup(encoded []chan chunk, count int64) {
	start, t := w.Size(), &thrift{}
	var uncompressed int64
	t.element(func() {
		t.list(1, thriftStruct, len(encoded))
		for i := range encoded {
			c, total := <-encoded[i], &w.summary.Columns[i]
			w.err = cmp.Or(w.err, c.err)
			t.element(func() {
				t.i64(2, 0)
				t.member(3, func() { columnMetadata(t, &w.leaves[i], &c, w.Size()) })
			})
			w.write(c.pages)
			w.bounds[i].widen(&w.leaves[i], c.bounds)
			total.Size, total.Values = total.Size+int64(len(c.pages)), total.Values+c.levels
			total.Nulls, total.NaNs = total.Nulls+c.levels-c.present, total.NaNs+c.nans
			uncompressed += int64(c.uncompressed)
		}
		t.i64(2, uncompressed)
		t.i64(3, count)
		t.i64(5, start)
		t.i64(6, w.Size()-start)
	})
	w.rowGroups = append(w.rowGroups, slices.Clone(t.out))
	w.summary.Rows, w.summary.RowGroupOffsets = w.summary.Rows+count, append(w.summary.RowGroupOffsets, start)
}

func columnMetadata(t *thrift, l *leaf, c *chunk, offset int64) {
	t.i32(1, l.physical)
	encodings := []int64{encodingPlain, encodingRLE}
	if c.dictionaryBytes > 0 {
		encodings = append(encodings, encodingDictionary)
	} else {
		encodings[0] = int64(l.encoding())
	}
	t.list(2, thriftI32, len(encodings))
	for _, encoding := range encodings {
		t.out = binary.AppendVarint(t.out, encoding)
	}
	t.list(3, thriftBinary, len(l.path))
	for _, name := range l.path {
		t.text([]byte(name))
	}
	t.i32(4, int(codecs[l.codec]))
	t.i64(5, c.levels)
	t.i64(6, int64(c.uncompressed))
	t.i64(7, int64(len(c.pages)))
	if t.i64(9, offset+int64(c.dictionaryBytes)); c.dictionaryBytes > 0 {
		t.i64(11, offset)
	}
	t.member(12, func() {
		t.i64(3, c.levels-c.present)
		// Engines that sort NaN above all numbers would skip its rows by these bounds.
		if c.bounds.known && c.nans == 0 && len(c.bounds.min)+len(c.bounds.max) <= maxStatisticBytes {
			t.binary(5, c.bounds.max)
			t.binary(6, c.bounds.min)
		}
	})
}

// Close writes the footer. It does not close the output.
func (w *Writer) Close() (Summary, error) {
	var elements, t thrift
	start := w.Size()
	elements.element(func() {
		elements.binary(4, []byte("table"))
		elements.i32(5, len(w.schema.Fields))
	})
	count := 1 + schemaElements(&elements, w.schema.Fields, w.forms)
	t.element(func() {
		t.i32(1, 1)
		t.list(2, thriftStruct, count)
		t.out = append(t.out, elements.out...)
		t.i64(3, w.summary.Rows)
		t.list(4, thriftStruct, len(w.summary.RowGroupOffsets))
		w.write(t.out)
		for _, group := range w.rowGroups {
			w.write(group)
		}
		t.out = nil
		keyValues(&t, 5, w.metadata)
		// parquet-java ignores the bounds of strings unless it can parse this.
		t.binary(6, []byte(createdBy))
		t.list(7, thriftStruct, len(w.leaves))
		for range w.leaves {
			t.element(func() { t.member(1, noFields) }) // the type's own order
		}
	})
	w.write(t.out)
	w.write(append(binary.LittleEndian.AppendUint32(nil, uint32(w.Size()-start)), magic...))
	for i, b := range w.bounds {
		if column := &w.summary.Columns[i]; b.known {
			column.Min, column.Max = w.leaves[i].value(b.min), w.leaves[i].value(b.max)
		}
	}
	return w.summary, w.err
}

func keyValues(t *thrift, id int, metadata map[string]string) {
	if len(metadata) == 0 {
		return
	}
	t.list(id, thriftStruct, len(metadata))
	for _, key := range slices.Sorted(maps.Keys(metadata)) {
		t.element(func() {
			t.binary(1, []byte(key))
			t.binary(2, []byte(metadata[key]))
		})
	}
}
