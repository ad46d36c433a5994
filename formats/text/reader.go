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
	// A block of short lines makes values and dirty rows that take far more memory than its text.
	// So blocks are bounded by their records and values too.
	blockRecords = 1 << 15
	blockValues  = 1 << 20
)

// Reader cuts one file into blocks. It belongs to one goroutine.
type Reader struct {
	decoder *Decoder
	archive *compression.Archive
	input   inputBuffer
	// layout is the current entry's. It is nil if no entry had anything in it.
	layout   *fileLayout
	scanner  *csvscan.Scanner
	splitter jsonSplitter
	escapes  escapeDetector
	// format is the current entry's. A jsonl file may turn out to be json.
	format Format
	// missingKeys is the error for a JSON entry in which no record so far has had any column's key.
	missingKeys error
	// scanLocale is passed on to each layout.
	scanLocale func() (map[string]columnEvidence, error)
	err        error // io.EOF at the end
}

// fileLayout is what the start of a file, or of a zip entry, says about the rest.
type fileLayout struct {
	*Decoder
	entry   string
	format  Format
	dialect csvscan.Dialect
	// scanLocale returns each entry's locale evidence. It is nil if the file cannot be read again.
	scanLocale func() (map[string]columnEvidence, error)
	// pointIsAmbiguous marks the columns that must not take a number such as 1.234 at face value.
	pointIsAmbiguous []bool

	// The rest is for CSV and text.

	// fields has the index of each column's field, or absent.
	fields []int
	// minFields and maxFields bound a record's fields. A maxFields of 0 is no bound.
	minFields, maxFields int
	// namedFields counts the header's fields, up to the last that has a name.
	namedFields int
	// header is the header line as written, or nil.
	header     []byte
	headerLine int64
	// possibleHeaderLine, if not 0, is that of a record which may be the true header.
	possibleHeaderLine int64
	// foundDelimiter and hasTitle say what was detected in the file, and not given by the job.
	foundDelimiter, hasTitle bool
}

// Open reads the start of a file. Errors, here and later, name the line and the
// cause but not the file.
func (d *Decoder) Open(input io.Reader) (*Reader, error) { return d.OpenRepeatable(input, nil) }

// OpenRepeatable is Open for a file that can be read twice: reopen returns it again from its start. The second read
// lets the rest of a column decide how to read 01/02/2024 or 7,25. Block.Parse calls reopen at most once for the file.
func (d *Decoder) OpenRepeatable(input io.Reader, reopen func() io.ReadCloser) (*Reader, error) {
	archive, err := compression.Open(input, compression.Options{
		Codec: d.codec, MaxExpansion: d.options.MaxExpansion, TempDir: d.options.TempDir,
	})
	if err != nil {
		return nil, err
	}
	r := &Reader{decoder: d, archive: archive}
	if reopen != nil {
		r.scanLocale = sync.OnceValues(func() (map[string]columnEvidence, error) {
			return d.scanLocaleEvidence(reopen)
		})
	}
	r.err = r.nextEntry()
	if r.err != nil && r.err != io.EOF {
		return nil, errors.Join(r.err, archive.Close())
	}
	return r, nil
}

// eachBlock reads a whole file. A block is valid only during its visit.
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
			blockBuffers.Put(block.buffer)
		}
		if err != nil {
			return err
		}
	}
}

// IsEmpty reports whether a file that was just opened has neither a header nor a record.
func (r *Reader) IsEmpty() bool { return r.layout == nil }

// Findings describes, for the user, what was detected in a file that was just opened.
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

func (l *fileLayout) foundEscapes() bool { return l.dialect.Backslash && l.csv.findEscapes }

// Schema is that of the file's batches. It has no fields if all columns were
// asked for and the file is empty.
func (r *Reader) Schema() *rows.Schema { return r.decoder.withSchema(nil).schema }

// Pinned returns a Decoder that reads every later file with this file's Schema. Otherwise the schema depends on each
// file's header or width. If this file has no fields, Pinned returns the Decoder that opened it.
func (r *Reader) Pinned() *Decoder {
	if r.decoder.allColumns {
		return r.decoder
	}
	return r.decoder.withSchema(nil)
}

// Close frees what Open took. It leaves the input open and the blocks usable.
func (r *Reader) Close() error {
	r.err = errors.New("the reader is closed")
	return r.archive.Close()
}

// nextEntry moves to the next file in the archive that is not empty.
func (r *Reader) nextEntry() error {
	r.layout = nil
	for r.layout == nil {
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
		block, err := r.cutBlock()
		switch {
		case err != nil:
			r.err = inEntry(r.layout.entry, err)
		case block != nil:
			r.lookForKeys(block)
			return block, nil
		case !r.input.ended || len(r.input.text) > 0: // text without records was skipped
		case r.missingKeys != nil:
			r.err = inEntry(r.layout.entry, r.missingKeys)
		default:
			r.err = r.nextEntry()
		}
	}
	return nil, r.err
}

// cutBlock takes a block off the input. It returns nil for text without records.
func (r *Reader) cutBlock() (*Block, error) {
	text, spans, err := r.peek(r.decoder.options.BlockBytes, &r.splitter)
	if err != nil {
		return nil, err
	}
	if r.format != JSON {
		text = r.limitLines(text)
	}
	if len(text) == 0 || (r.format == JSON && len(spans) == 0) {
		r.input.skip(len(text))
		return nil, nil
	}
	if r.escapes.active && !r.escapes.passedBackslash {
		r.escapes.passedBackslash = hasOtherEscape(text)
	}
	block := &Block{
		layout: r.layout,
		buffer: blockBuffers.Get().(*[]byte),
		size:   len(text),
		spans:  spans,
		line:   r.input.line,
	}
	*block.buffer = r.input.take(len(text), *block.buffer)
	return block, nil
}

// limitLines cuts text to about maxBlockRecords lines, at the end of a record.
func (r *Reader) limitLines(text []byte) []byte {
	limit := r.maxBlockRecords()
	for {
		lines := bytes.Count(text, r.input.lineEnd)
		if lines <= limit {
			return text
		}
		size := r.wholeRecordsLength(text[:len(text)/lines*limit])
		if size == 0 {
			return text
		}
		text = text[:size]
	}
}

// blockBuffers holds the text of blocks that have been parsed, for reuse.
var blockBuffers = sync.Pool{New: func() any { return new([]byte) }}

func (r *Reader) maxBlockRecords() int {
	values := len(r.decoder.options.Columns)
	if schema := r.decoder.schema; schema != nil {
		values = schema.LastID // counts the members of structs too
	}
	return max(1, min(blockRecords, blockValues/max(1, values)))
}

// peek returns the whole records in about size bytes, without consuming them. It returns none only at the end. For JSON
// it advances splitter past them, and at the first \" of a CSV file it may change the dialect.
func (r *Reader) peek(size int, splitter *jsonSplitter) (text []byte, spans []span, err error) {
	limit := r.decoder.options.MaxRecordBytes
	for size = min(size, limit); ; size = min(2*size, limit) {
		text, final, err := r.input.window(size)
		if err != nil {
			return nil, nil, err
		}
		// The records before the first \" form a block of their own, as the dialect may change there.
		switch before := r.lengthBeforeEscapedQuote(text, final); {
		case before > 0:
			return text[:before], nil, nil
		case before == 0:
			if err := r.detectEscapes(); err != nil {
				return nil, nil, err
			}
			return r.peek(size, splitter)
		}
		whole := len(text)
		if r.format == JSON {
			spans, whole, err = splitter.split(text, final, r.maxBlockRecords())
			if err != nil {
				return nil, nil, r.input.errorAt(whole, err)
			}
		} else if !final {
			whole = r.wholeRecordsLength(text)
		}
		if whole > 0 || final {
			return text[:whole], spans, nil
		}
		if size == limit {
			return nil, nil, r.tooLongError()
		}
	}
}

// wholeRecordsLength returns the length of the whole records at the start of text, in any format but JSON.
func (r *Reader) wholeRecordsLength(text []byte) int {
	if r.format != JSONL {
		return r.scanner.Cut(text)
	}
	if len(r.input.lineEnd) == 1 {
		return bytes.LastIndexByte(text, r.input.lineEnd[0]) + 1
	}
	return len(text) - len(afterLast(text, r.input.lineEnd))
}

// afterLast returns the text after the last separator. It searches forward, as the parser does, because a separator
// such as "||" can overlap itself.
func afterLast(text, separator []byte) []byte {
	for {
		_, rest, found := bytes.Cut(text, separator)
		if !found {
			return text
		}
		text = rest
	}
}

func (r *Reader) tooLongError() error {
	cause := "a quote may not be closed, or lineDelimiter may be wrong"
	switch r.format {
	case JSON:
		cause = "a bracket may not be closed, or the records may lie inside one object"
	case JSONL:
		cause = "an array of records needs fileFormat json"
	}
	return atLine(r.input.line, fmt.Errorf("the record is longer than maxRecordBytes (%d); %s",
		r.decoder.options.MaxRecordBytes, cause))
}
