package orc

import (
	"bufio"
	"errors"
	"fmt"
	"io"

	"lakefeed/formats/rows"
)

const (
	// A stripe ends at whichever limit comes first. Bytes are those held in memory.
	stripeBytes = 32 << 20
	stripeRows  = 10_000_000
	// sliceRows is how many rows are encoded between looks at those limits.
	sliceRows = 1024
	// writerVersion tells readers that string and timestamp statistics can be trusted.
	writerVersion = 6
	software      = "lakefeed"
)

var errClosed = errors.New("the ORC writer is closed")

// Options are a writer's settings.
type Options struct {
	// Compression is none, zlib, snappy, lz4 or zstd, in any case. Empty means none.
	Compression string
}

// Writer writes one file in format 0.12, holding one stripe of about 32 MiB in
// memory. Timestamps are stored with UTC as the writer's zone, so readers
// anywhere see the same clock time. It is not safe for concurrent use.
type Writer struct {
	out      *bufio.Writer
	written  int64
	err      error
	sink     *sink
	encoders []*encoder // by column number, so the root comes first
	limit    int64      // of a stripe's bytes

	stripes, stripeStatistics message
}

// NewWriter starts a file with these columns.
func NewWriter(out io.Writer, columns []Column, options Options) (*Writer, error) {
	if len(columns) == 0 {
		return nil, errors.New("an ORC file needs at least one column")
	}
	root := Type{Kind: Struct, Members: columns}
	if err := root.checkWritable(0); err != nil {
		return nil, fmt.Errorf("ORC columns: %w", err)
	}
	kind, err := parseCodec(options.Compression)
	if err != nil {
		return nil, err
	}
	c, err := newCompressor(kind)
	if err != nil {
		return nil, err
	}
	w := &Writer{out: bufio.NewWriterSize(out, writeBlock), sink: &sink{compressor: c}, limit: stripeBytes}
	newEncoder(root, w.sink, &w.encoders)
	w.put([]byte(magic))
	return w, nil
}

// Write adds the batch's rows. Columns and members are matched by position. Each
// has the type that Rows gives, or one that TypeOf maps to the column's; either
// kind of integer or of timestamp, and any decimal precision, will also do.
//
// A value that does not fit gives a *ValueError for the first such row. Nothing
// of the batch is then written, and the writer stays usable.
func (w *Writer) Write(batch rows.Batch) error {
	if w.err != nil {
		return w.err
	}
	if err := w.check(batch); err != nil {
		return err
	}
	root := w.encoders[0]
	for from := 0; from < batch.Len && w.err == nil; from += sliceRows {
		to := min(from+sliceRows, batch.Len)
		for i, e := range root.members {
			e.add(batch.Columns[i], from, to)
		}
		if root.stripe.count += int64(to - from); w.sink.held >= w.limit || root.stripe.count >= stripeRows {
			w.endStripe()
		}
	}
	return w.err
}

func (w *Writer) check(batch rows.Batch) error {
	columns := w.encoders[0].t.Members
	if len(batch.Columns) != len(columns) {
		return fmt.Errorf("the ORC file has %d columns, but the rows have %d", len(columns), len(batch.Columns))
	}
	var first error
	end := batch.Len
	for i, c := range columns {
		if from := batch.Schema.Fields[i].Type; !c.Type.accepts(from) {
			return fmt.Errorf("ORC column %q is %v and cannot take %v", c.Name, c.Type, from)
		}
		if row, err := firstMisfit(c.Type, batch.Columns[i], 0, end); err != nil {
			first, end = &ValueError{Row: row, Column: c.Name, Err: err}, row
		}
	}
	return first
}

// Size returns the bytes written plus those held for the open stripe, some of
// which are yet to be compressed. After Close it is the size of the file.
func (w *Writer) Size() int64 { return w.written + w.sink.held }

// Close finishes the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err == errClosed {
		return nil
	}
	if w.encoders[0].stripe.count > 0 {
		w.endStripe()
	}
	footer := w.footer()
	statisticsSize := w.putMessage(w.stripeStatistics)
	script := message{}.unsigned(1, w.putMessage(footer)).unsigned(2, int64(w.sink.codec)).unsigned(3, writeBlock).
		bytes(4, packed(0, 12)).unsigned(5, statisticsSize).unsigned(6, writerVersion).bytes(8000, []byte(magic))
	w.put(append(script, byte(len(script))))
	if w.err == nil {
		w.err = w.out.Flush()
	}
	if w.err != nil {
		return w.err
	}
	w.err = errClosed
	return nil
}

func (w *Writer) endStripe() {
	start, count := w.written, w.encoders[0].stripe.count
	var footer, encodings, statistics message
	for id, e := range w.encoders {
		streams, how := e.finish()
		for _, s := range streams {
			size := w.putStream(s.out)
			footer = footer.bytes(1, message{}.unsigned(1, s.kind).unsigned(2, int64(id)).unsigned(3, size))
		}
		encodings = encodings.bytes(2, message{}.unsigned(1, how.kind).unsigned(2, how.dictionarySize))
		statistics = statistics.bytes(1, e.stripe.encode(e.t))
		e.file.merge(&e.stripe)
		e.startStripe()
	}
	dataSize := w.written - start
	footerSize := w.putMessage(append(footer, encodings...).bytes(3, []byte("UTC")))
	w.stripes = w.stripes.bytes(3, message{}.unsigned(1, start).unsigned(2, 0).unsigned(3, dataSize).unsigned(4, footerSize).unsigned(5, count))
	w.stripeStatistics = w.stripeStatistics.bytes(1, statistics)
}

func (w *Writer) footer() message {
	footer := append(message{}.unsigned(1, int64(len(magic))).unsigned(2, w.written), w.stripes...)
	for id, e := range w.encoders {
		footer = footer.bytes(4, encodeType(e.t, id))
	}
	footer = footer.unsigned(6, w.encoders[0].file.count)
	for _, e := range w.encoders {
		footer = footer.bytes(7, e.file.encode(e.t))
	}
	// A stride of 0 says that there is no row index.
	return footer.unsigned(8, 0).unsigned(11, calendarProleptic).bytes(12, []byte(software))
}

func encodeType(t Type, id int) message {
	var ids []uint64
	var names message
	next := id + 1
	for _, m := range t.Members {
		ids, next = append(ids, uint64(next)), next+m.Type.count()
		names = names.bytes(3, []byte(m.Name))
	}
	out := message{}.unsigned(1, int64(t.Kind))
	if len(ids) > 0 {
		out = out.bytes(2, packed(ids...))
	}
	switch t.Kind {
	case Struct:
		return append(out, names...)
	case Varchar, Char:
		return out.unsigned(4, int64(t.Length))
	case Decimal:
		return out.unsigned(5, int64(t.Precision)).unsigned(6, int64(t.Scale))
	default:
		return out
	}
}

func (w *Writer) putMessage(m message) int64 {
	stream := &output{sink: w.sink}
	stream.write(m)
	return w.putStream(stream)
}

func (w *Writer) putStream(stream *output) int64 {
	chunks, size := stream.drain()
	for _, chunk := range chunks {
		w.put(chunk)
	}
	return size
}

func (w *Writer) put(p []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(p)
		w.written += int64(len(p))
	}
}
