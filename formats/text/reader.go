package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/text/compression"
)

const (
	// headBytes of each file are examined for its dialect, header and mistakes.
	headBytes = 256 << 10
	// Short lines make values and dirty rows that far outweigh their text, so
	// blocks are bounded by these too.
	blockRecords = 1 << 15
	blockValues  = 1 << 20
)

// Reader cuts one file into blocks. It belongs to one goroutine.
type Reader struct {
	decoder *Decoder
	archive *compression.Archive
	stream  stream
	layout  *layout
	scanner *csvscan.Scanner
	array   jsonCutter
	escapes escapeWatch
	// format is the current entry's. A jsonl file may turn out to be json.
	format Format
	// missingKeys is the entry's fault, unless a record with a column's key turns up.
	missingKeys error
	survey      func() (map[string]spellings, error)
	err         error // io.EOF at the end
}

// layout is what the start of a file, or zip entry, says about the rest.
type layout struct {
	*Decoder
	entry   string
	format  Format
	dialect csvscan.Dialect
	// survey returns the spellings of the file's entries. It is nil if the file cannot be read again.
	survey func() (map[string]spellings, error)
	// wary marks the columns that must not take a number such as 1.234 at face value.
	wary []bool

	// The rest is for CSV and text. fields has each column's field.
	fields []int
	// A record must have the fewest fields, and may have the most (0 is any number). The header has named so many.
	fewest, most, named int
	// header is as written.
	header     []byte
	headerLine int64
	// doubtfulLine, if not 0, is that of a record which may be the true header.
	doubtfulLine int64
	// These say what the file has shown, and the script has not.
	foundDelimiter, hasTitle bool
}

// Open reads the start of a file. Errors, here and later, name the line and the
// cause but not the file.
func (d *Decoder) Open(input io.Reader) (*Reader, error) { return d.OpenRepeatable(input, nil) }

// OpenRepeatable is Open for a file that reopen gives again from its start. Only then can the rest of a column show
// how to read 01/02/2024 or 7,25. Block.Parse may call reopen, once for the file.
func (d *Decoder) OpenRepeatable(input io.Reader, reopen func() io.ReadCloser) (*Reader, error) {
	archive, err := compression.Open(input, compression.Options{Codec: d.codec, MaxExpansion: d.options.MaxExpansion, TempDir: d.options.TempDir})
	if err != nil {
		return nil, err
	}
	r := &Reader{decoder: d, archive: archive}
	if reopen != nil {
		r.survey = sync.OnceValues(func() (map[string]spellings, error) { return d.surveySpellings(reopen) })
	}
	if r.err = r.nextEntry(); r.err != nil && r.err != io.EOF {
		return nil, errors.Join(r.err, archive.Close())
	}
	return r, nil
}

// eachBlock reads a whole file, and lends each block to visit.
func (d *Decoder) eachBlock(input io.Reader, visit func(*Block) error) (err error) {
	r, err := d.Open(input)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, r.Close()) }()
	for {
		block, err := r.Next()
		if err == io.EOF {
			return nil
		}
		if err == nil {
			err = visit(block)
			buffers.Put(block.buffer)
		}
		if err != nil {
			return err
		}
	}
}

// IsEmpty reports whether a file that was just opened has neither a header nor a record.
func (r *Reader) IsEmpty() bool { return r.layout == nil }

// Findings says what the start of a file that was just opened has shown, where the script was silent.
func (r *Reader) Findings() (findings []string) {
	l := r.layout
	if l == nil {
		return nil
	}
	if l.foundDelimiter {
		findings = append(findings, fmt.Sprintf("its fields are separated by %q", l.dialect.Delimiter))
	}
	if l.foundEscapes() {
		findings = append(findings, "it escapes quotes with a backslash")
	}
	if l.hasTitle {
		findings = append(findings, fmt.Sprintf("its header is line %d, and the title above is skipped", l.headerLine))
	}
	return findings
}

func (l *layout) foundEscapes() bool { return l.dialect.Backslash && l.syntax.findEscapes }

// Schema is that of the file's batches. It has no fields if all columns were
// asked for and the file is empty.
func (r *Reader) Schema() *rows.Schema { return r.decoder.settle(nil).schema }

// Pinned returns a Decoder that gives every file this file's Schema, which
// otherwise depends on each file's header or width. After a file with no
// fields it returns the Decoder that opened it.
func (r *Reader) Pinned() *Decoder {
	if r.decoder.all {
		return r.decoder
	}
	return r.decoder.settle(nil)
}

// Close frees what Open took. It leaves the input open and the blocks usable.
func (r *Reader) Close() error {
	r.err = errors.New("the reader is closed")
	return r.archive.Close()
}

// nextEntry moves to the next file in the archive that is not empty.
func (r *Reader) nextEntry() error {
	for r.layout = nil; r.layout == nil; {
		name, content, err := r.archive.Next()
		if err == io.EOF {
			return err
		}
		if err == nil {
			err = r.start(name, content)
		}
		if err != nil {
			return inEntry(name, err)
		}
	}
	return nil
}

// Next returns the next block, or io.EOF.
func (r *Reader) Next() (*Block, error) {
	for r.err == nil {
		block, err := r.cut()
		switch {
		case err != nil:
			r.err = inEntry(r.layout.entry, err)
		case block != nil:
			r.lookForKeys(block)
			return block, nil
		case !r.stream.ended || len(r.stream.text) > 0:
		case r.missingKeys != nil:
			r.err = inEntry(r.layout.entry, r.missingKeys)
		default:
			r.err = r.nextEntry()
		}
	}
	return nil, r.err
}

// cut takes a block off the stream. It returns nil for text without records.
func (r *Reader) cut() (*Block, error) {
	text, spans, err := r.peek(r.decoder.options.BlockBytes, &r.array)
	if err != nil {
		return nil, err
	}
	if r.format != JSON {
		for lines := bytes.Count(text, r.stream.lineEnd); lines > r.mostRecords(); lines = bytes.Count(text, r.stream.lineEnd) {
			size := r.wholeLines(text[:len(text)/lines*r.mostRecords()])
			if size == 0 {
				break
			}
			text = text[:size]
		}
	}
	if len(text) == 0 || r.format == JSON && len(spans) == 0 {
		r.stream.skip(len(text))
		return nil, nil
	}
	if r.escapes.active && !r.escapes.passedBackslash {
		r.escapes.passedBackslash = hasOtherEscape(text)
	}
	block := &Block{layout: r.layout, buffer: buffers.Get().(*[]byte), size: len(text), spans: spans, line: r.stream.line}
	*block.buffer = r.stream.take(len(text), *block.buffer)
	return block, nil
}

var buffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) mostRecords() int {
	values := len(r.decoder.options.Columns)
	if schema := r.decoder.schema; schema != nil {
		values = schema.LastID // counts the members of structs too
	}
	return max(1, min(blockRecords, blockValues/max(1, values)))
}

// peek returns the whole records in about size bytes. Only at the end are there none.
func (r *Reader) peek(size int, array *jsonCutter) (text []byte, spans []span, err error) {
	limit := r.decoder.options.MaxRecordBytes
	for size = min(size, limit); ; size = min(2*size, limit) {
		text, final, err := r.stream.window(size)
		if err != nil {
			return nil, nil, err
		}
		switch before := r.beforeEscapedQuote(text, final); {
		case before > 0:
			return text[:before], nil, nil
		case before == 0:
			if err := r.settleEscapes(); err != nil {
				return nil, nil, err
			}
			return r.peek(size, array)
		}
		whole := len(text)
		if r.format == JSON {
			if spans, whole, err = array.cut(text, final, r.mostRecords()); err != nil {
				return nil, nil, r.stream.errorAt(whole, err)
			}
		} else if !final {
			whole = r.wholeLines(text)
		}
		if whole > 0 || final {
			return text[:whole], spans, nil
		}
		if size == limit {
			return nil, nil, r.tooLong()
		}
	}
}

func (r *Reader) wholeLines(text []byte) int {
	if r.format != JSONL {
		return r.scanner.Cut(text)
	}
	if len(r.stream.lineEnd) == 1 {
		return bytes.LastIndexByte(text, r.stream.lineEnd[0]) + 1
	}
	return len(text) - len(afterLast(text, r.stream.lineEnd))
}

// afterLast searches forward, as the parser does: a line end may overlap itself.
func afterLast(text, separator []byte) []byte {
	for {
		_, rest, found := bytes.Cut(text, separator)
		if !found {
			return text
		}
		text = rest
	}
}

func (r *Reader) tooLong() error {
	cause := "a quote may not be closed, or lineDelimiter may be wrong"
	switch r.format {
	case JSON:
		cause = "a bracket may not be closed, or the records may lie inside one object"
	case JSONL:
		cause = "an array of records needs fileFormat json"
	}
	return atLine(r.stream.line, fmt.Errorf("the record is longer than maxRecordBytes (%d); %s", r.decoder.options.MaxRecordBytes, cause))
}
