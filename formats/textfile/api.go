package textfile

import (
	"errors"
	"io"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/formats/rows"
)

// CSVConfigKeys lists the keys of csvReaderConfig.
var CSVConfigKeys = []string{
	"captureRawRecord", "caseSensitive", "comment", "delimiter", "escapeMode", "recordDelimiter",
	"safetySwitch", "skipEmptyRecords", "textQualifier", "trimWhitespace", "useComments", "useTextQualifier",
}

// Decoder opens the files of one job. It is safe for concurrent use.
type Decoder struct{}

// NewDecoder checks the options.
func NewDecoder(ReadOptions) (*Decoder, error) { return nil, errors.ErrUnsupported }

// Open reads the start of a file. Errors, here and later, name the line and the
// cause but not the file.
func (d *Decoder) Open(io.Reader) (*Reader, error) { return nil, errors.ErrUnsupported }

// Reader cuts one file into blocks. It belongs to one goroutine.
type Reader struct{}

// Schema is that of the file's batches. It has no fields if all columns were
// asked for and the file is empty.
func (r *Reader) Schema() *rows.Schema { return nil }

// Pinned returns a Decoder that gives every file this file's Schema, which
// otherwise depends on each file's header, width or keys. After a file with no
// fields it returns the Decoder that opened it.
func (r *Reader) Pinned() *Decoder { return nil }

// Next returns the next block, or io.EOF.
func (r *Reader) Next() (*Block, error) { return nil, errors.ErrUnsupported }

// Close frees what Open took. It leaves the input open and the blocks usable.
func (r *Reader) Close() error { return errors.ErrUnsupported }

// Block is a run of whole records.
type Block struct{}

// Size is the bytes of text in the block.
func (b *Block) Size() int { return 0 }

// Parse converts the block, once, on any goroutine. An error condemns the file.
func (b *Block) Parse() (Parsed, error) { return Parsed{}, errors.ErrUnsupported }

// Encoder turns batches of one schema into text. It is safe for concurrent use.
type Encoder struct{}

// NewEncoder checks the options.
func NewEncoder(*rows.Schema, WriteOptions) (*Encoder, error) { return nil, errors.ErrUnsupported }

// Encode returns the batch's rows as text, without those that are dirty.
func (e *Encoder) Encode(rows.Batch) (Encoded, []Fault) { return Encoded{}, nil }

// Encoded is a run of rows in a file's format and encoding.
type Encoded struct{}

// Len counts the rows.
func (e Encoded) Len() int { return 0 }

// Size counts the bytes.
func (e Encoded) Size() int64 { return 0 }

// Cut splits off the first rows, as many as fit in size bytes but at least one.
func (e Encoded) Cut(size int64) (head, rest Encoded) { return e, e }

// NewWriter starts a file. The name is that of the entry in a zip archive.
func (e *Encoder) NewWriter(w io.Writer, name string) (*Writer, error) {
	return nil, errors.ErrUnsupported
}

// Writer writes one file. It belongs to one goroutine.
type Writer struct{}

// Write appends rows.
func (w *Writer) Write(Encoded) error { return errors.ErrUnsupported }

// Size is the file's size before compression, were it closed now.
func (w *Writer) Size() int64 { return 0 }

// Close ends the file and leaves the output open.
func (w *Writer) Close() error { return errors.ErrUnsupported }

// Cast converts a column. Dirty rows are null in the result, and listed in
// order. The error is for a bad pattern, or types that never convert.
func Cast(column arrow.Array, from, to rows.Type, options CastOptions) (arrow.Array, []Fault, error) {
	return nil, nil, errors.ErrUnsupported
}
