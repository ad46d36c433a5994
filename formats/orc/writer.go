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
	// sliceRows is how many rows are encoded between checks of those limits.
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
	out     *bufio.Writer
	written int64
	// err is the first failure, or errClosed.
	err  error
	sink *sink
	// encoders are by column ID, so the root comes first.
	encoders []*encoder
	// stripeLimit is the memory at which a stripe ends.
	stripeLimit int64

	// stripes are the footer's fields for the finished stripes, and metadata has their statistics.
	stripes, metadata message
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
	w := &Writer{out: bufio.NewWriterSize(out, writeBlock), sink: &sink{compressor: c}, stripeLimit: stripeBytes}
	newEncoder(root, w.sink, &w.encoders)
	w.write([]byte(magic))
	return w, nil
}

// Write adds the batch's rows. Columns and members are matched by position. Each
// has the type that Type.Rows gives, or one that TypeOf maps to the column's; either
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
		root.stripe.count += int64(to - from)
		if w.sink.bufferedBytes >= w.stripeLimit || root.stripe.count >= stripeRows {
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
			first = &ValueError{Row: row, Column: c.Name, Err: err}
			end = row // the other columns matter only before this row
		}
	}
	return first
}

// Size returns the bytes written plus those held for the open stripe, some of
// which are yet to be compressed. After Close it is the size of the file.
func (w *Writer) Size() int64 { return w.written + w.sink.bufferedBytes }

// Close finishes the file. It does not close the underlying writer.
func (w *Writer) Close() error {
	if w.err == errClosed {
		return nil
	}
	if w.encoders[0].stripe.count > 0 {
		w.endStripe()
	}
	w.writeTail()
	if w.err == nil {
		w.err = w.out.Flush()
	}
	if w.err != nil {
		return w.err
	}
	w.err = errClosed
	return nil
}

// endStripe writes the open stripe's streams and its footer.
func (w *Writer) endStripe() {
	// Metadata has one field, the list of StripeStatistics, and that has one, the list of ColumnStatistics.
	const onlyField = 1
	const indexBytes = 0
	start := w.written
	rowCount := w.encoders[0].stripe.count
	var streams, encodings, statistics message
	for id, e := range w.encoders {
		finished, how := e.finish()
		for _, s := range finished {
			size := w.writeStream(s.out)
			streams = streams.bytes(stripeFooterStreams, numbersMessage(s.kind, int64(id), size))
		}
		encodings = encodings.bytes(stripeFooterEncodings, numbersMessage(how.kind, how.dictionarySize))
		statistics = statistics.bytes(onlyField, e.stripe.encode(e.t))
		e.file.merge(&e.stripe)
		e.startStripe()
	}
	dataBytes := w.written - start
	footer := append(streams, encodings...).bytes(stripeFooterZone, []byte("UTC"))
	footerBytes := w.writeMessage(footer)
	w.stripes = w.stripes.bytes(footerStripes, numbersMessage(start, indexBytes, dataBytes, footerBytes, rowCount))
	w.metadata = w.metadata.bytes(onlyField, statistics)
}

func (w *Writer) writeTail() {
	footer := w.footer()
	metadataBytes := w.writeMessage(w.metadata)
	footerBytes := w.writeMessage(footer)
	script := message{}.
		unsigned(postscriptFooterLength, footerBytes).
		unsigned(postscriptCompression, int64(w.sink.codec)).
		unsigned(postscriptBlockSize, writeBlock).
		bytes(postscriptVersion, packed(0, 12)).
		unsigned(postscriptMetadataLength, metadataBytes).
		unsigned(postscriptWriterVersion, writerVersion).
		bytes(postscriptMagic, []byte(magic))
	w.write(append(script, byte(len(script))))
}

func (w *Writer) footer() message {
	footer := message{}.unsigned(footerHeaderLength, int64(len(magic))).unsigned(footerContentLength, w.written)
	footer = append(footer, w.stripes...)
	for id, e := range w.encoders {
		footer = footer.bytes(footerTypes, encodeType(e.t, id))
	}
	footer = footer.unsigned(footerRows, w.encoders[0].file.count)
	for _, e := range w.encoders {
		footer = footer.bytes(footerStatistics, e.file.encode(e.t))
	}
	return footer.
		unsigned(footerRowIndexStride, 0). // there is no row index
		unsigned(footerCalendar, calendarProleptic).
		bytes(footerSoftware, []byte(software))
}

// writeMessage compresses a message as a stream, and returns its stored size.
func (w *Writer) writeMessage(m message) int64 {
	stream := &output{sink: w.sink}
	stream.write(m)
	return w.writeStream(stream)
}

func (w *Writer) writeStream(stream *output) int64 {
	chunks, size := stream.drain()
	for _, chunk := range chunks {
		w.write(chunk)
	}
	return size
}

func (w *Writer) write(p []byte) {
	if w.err == nil {
		_, w.err = w.out.Write(p)
		w.written += int64(len(p))
	}
}
