package text

import (
	"time"

	"lakefeed/formats/rows"
)

// Format is a job's fileFormat.
type Format string

// The formats.
const (
	CSV   Format = "csv"
	Text  Format = "text"  // delimited, without quotes
	JSON  Format = "json"  // an array of records; a run of objects is read too
	JSONL Format = "jsonl" // a record on each line
)

// ByName is the Index of a column that is found by its Name.
const ByName = -1

// Column is a column to read.
type Column struct {
	// Name is the column's name in the result. The default is the header's name
	// for it, else col0, col1 and so on by its place in the result.
	Name string
	// Index counts a record's fields from 0, or is ByName. Names in CSV and text
	// come from the header, which then need not be skipped by SkipHeader. In JSON
	// and JSONL, index 0 is the whole record and a name is a key.
	Index int
	// Type may be any type. Nested types are read from JSON text.
	Type rows.Type
	// Pattern is a Java date pattern. Without one, any usual form of date is read that is not ambiguous.
	Pattern string
	// Constant, if set, is the text of every row's value, and Index is not used.
	Constant *string
}

// ReadOptions describe the files of a job. Only Format is required.
type ReadOptions struct {
	Format Format
	// Columns, if empty, are all of the file's: strings in CSV and text, and in JSON as Decoder.NeedsKeys says.
	Columns []Column
	// The delimiters may be of any length and hold escapes such as \t, \u001b,
	// \x01 and \001. Left empty, each is found in each file.
	FieldDelimiter, LineDelimiter string
	// CSVConfig is the job's csvReaderConfig, with keys from CSVConfigKeys.
	// Booleans and numbers may be strings, and blank values count as absent.
	CSVConfig map[string]any
	// NullFormat is the text that stands for null. An empty field is null
	// anyway, except in a string or binary column.
	NullFormat *string
	// SkipLines (skipLines in messages) drops lines, such as a title, from the
	// top of each file. SkipHeader then drops the first record, except in JSON.
	SkipLines  int
	SkipHeader bool
	// SkipLinesGiven says that SkipLines is the whole title, even if it is 0. Otherwise a title is looked for.
	SkipLinesGiven bool
	// DecimalMark (decimalMark in messages) is a point or a comma. With 0, it is found in each column of each file.
	DecimalMark byte
	// TruncateNanos drops the digits of a time below a microsecond, which otherwise make its row dirty.
	TruncateNanos bool
	// Base64 reads bytes from base64. Otherwise they are the text's UTF-8.
	Base64 bool
	// Encoding defaults to UTF-8. A byte-order mark overrides it.
	Encoding string
	// Compression is gzip, bzip2, zip or zstd. If it is empty or "none", each
	// file's first bytes decide.
	Compression string
	// Zone is the zone of times that name none. The default is UTC.
	Zone *time.Location

	// MaxRecordBytes (maxRecordBytes in messages) defaults to 16 MiB.
	MaxRecordBytes int
	// MaxExpansion (maxExpansion in messages) is how many times its compressed
	// size a file may unpack to, beyond the first 64 MiB. The default is 500.
	MaxExpansion int
	// BlockBytes is the usual size of a Block. The default is 1 MiB.
	BlockBytes int
	// TempDir holds a zip archive while it is read, because its index is at its
	// end. An input with ReadAt and Size methods needs no copy.
	TempDir string
}

// WriteOptions describe the files to write. Only Format is required.
type WriteOptions struct {
	Format Format
	// The delimiters are spelt as in ReadOptions, and default to a comma and LF.
	FieldDelimiter, LineDelimiter string
	// Header starts each CSV or text file. In JSON and JSONL it gives the keys,
	// which are otherwise the schema's names.
	Header []string
	// NullFormat stands for null in CSV and text.
	NullFormat string
	// DateFormat is a Java date pattern for dates and timestamps. The default is
	// yyyy-MM-dd, then for a timestamp HH:mm:ss and any fraction.
	DateFormat string
	// Zone is the zone in which instants are written. The default is UTC.
	Zone *time.Location
	// Base64 is byteEncoding "base64". Without it, bytes that are not UTF-8 make
	// their row dirty. JSON and JSONL always use base64.
	Base64 bool
	// Encoding defaults to UTF-8. A row with a character that it lacks is dirty.
	Encoding string
	// Compression is gzip, bzip2, zip, zstd, "none" or empty.
	Compression string
	// GuardFormulas puts an apostrophe before CSV and text strings that a
	// spreadsheet would run as formulas.
	GuardFormulas bool
}

// CastOptions say how Cast treats text and times.
type CastOptions struct {
	// Pattern is the Java date pattern between text and dates or timestamps.
	Pattern string
	// Zone relates instants to wall-clock times. The default is UTC.
	Zone *time.Location
	// NullFormat is the text that becomes null.
	NullFormat *string
	// Base64 spells bytes as base64. Otherwise they are the text's UTF-8.
	Base64 bool
	// DropMembers leaves out the values under names that the new struct lacks. Otherwise they make their row dirty.
	DropMembers bool
}

// Dirty is a record that could not be read.
type Dirty struct {
	Entry  string // the file inside a zip archive, or empty
	Line   int64  // where the record starts, from 1
	Raw    string // in UTF-8; empty if captureRawRecord is false
	Reason string
}

// Parsed is the content of a Block.
type Parsed struct {
	Batch rows.Batch // the clean rows, of which there may be none
	// Entry and Lines place the clean rows, which a later step may yet find dirty.
	Entry string
	Lines []int64
	Dirty []Dirty
	// Blank counts the skipped CSV records that held nothing but delimiters, as
	// a spreadsheet's empty rows do. Tell the user: they may be rows of nulls.
	Blank int
}

// Fault is a row of a batch that could not be converted or written.
type Fault struct {
	Row    int
	Reason string
}
