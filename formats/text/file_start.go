package text

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"regexp"

	"lakefeed/formats/internal/csvscan"
	"lakefeed/formats/text/charset"
	"lakefeed/formats/text/compression"
)

// start reads a file up to its first record. It sets the layout unless the file is empty.
func (r *Reader) start(name string, content io.Reader) error {
	d := r.decoder
	text, err := d.charset.NewReader(content)
	if err != nil {
		return err
	}
	r.input = inputBuffer{source: text, buffer: r.input.buffer, line: 1, lineEnd: []byte("\n")}
	r.splitter = outsideArray
	r.format = d.options.Format
	r.escapes = escapeDetector{}
	r.missingKeys = nil
	// Try a small window first, because a large buffer would be most of a small file's cost.
	head, final, err := r.input.window(4 << 10)
	if err == nil && !final {
		head, final, err = r.input.window(headBytes)
	}
	if err != nil {
		return err
	}
	if err := checkIsText(head); err != nil {
		return err
	}
	l := &fileLayout{entry: name, format: r.format, dialect: d.csv.Dialect, scanLocale: r.scanLocale}
	if d.options.Format == JSON {
		l.dialect.LineEnd = "\n"
	} else if l.dialect.LineEnd == "" {
		l.dialect.LineEnd = csvscan.DetectLineEnd(head, l.dialect.Quote)
	} else if err := checkLineEnd(head, l.dialect.LineEnd); err != nil && final {
		return err
	}
	r.input.lineEnd = []byte(l.dialect.LineEnd)
	skip := d.options.SkipLines
	if d.options.Format == JSONL && d.options.SkipHeader {
		skip++
	}
	if err := r.skipLines(skip); err != nil {
		return err
	}
	if d.options.Format.isJSON() {
		err = r.startJSON(l)
	} else {
		err = r.startDelimited(l)
	}
	// The layout gets its Decoder with the first record, so an empty file's has none.
	if err == nil && l.Decoder != nil {
		r.layout = l
		r.decoder = l.Decoder
	}
	return err
}

// signatures are those of files that get mistaken for text.
var signatures = []struct {
	start   *regexp.Regexp
	message string
}{
	{regexp.MustCompile(`^PAR1\x15`), "the file is Parquet; set fileFormat to parquet"},
	{regexp.MustCompile(`^ORC[\x00-\x08]`), "the file is ORC; set fileFormat to orc"},
	{regexp.MustCompile(`^(?s:.){1,257}ustar(\x0000|  \x00)`), "the file is a tar archive; unpack it, or use zip"},
	{
		regexp.MustCompile(`^\x00?([^\x00]\x00){4}`),
		"every other byte is zero; set encoding to the file's, such as UTF-16LE or UTF-16BE",
	},
	{regexp.MustCompile(`^.{1,2}\x11.{1,3}\x1a`), "the file is a spreadsheet or an office document; save it as CSV"},
}

func checkIsText(head []byte) error {
	if codec := compression.Detect(head); codec != compression.None {
		return fmt.Errorf("the file is compressed twice: it holds a %s file", codec)
	}
	for _, s := range signatures {
		if s.start.Match(head[:min(len(head), 512)]) {
			return errors.New(s.message)
		}
	}
	return nil
}

// checkLineEnd stops a file of many lines from being read as one record.
func checkLineEnd(file []byte, lineEnd string) error {
	if !bytes.Contains(file, []byte(lineEnd)) && bytes.ContainsAny(bytes.TrimSpace(file), "\r\n") {
		return fmt.Errorf("the file has ordinary line ends, and no lineDelimiter %q", lineEnd)
	}
	return nil
}

func (r *Reader) skipLines(count int) error {
	limit := r.decoder.options.MaxRecordBytes
	for size := 1 << 10; count > 0; {
		text, final, err := r.input.window(size)
		switch at := bytes.Index(text, r.input.lineEnd); {
		case err != nil:
			return err
		case at >= 0:
			r.input.skip(at + len(r.input.lineEnd))
			count--
		case final:
			r.input.skip(len(text))
			return nil
		case size >= limit:
			return r.tooLongError()
		default:
			size *= 2
		}
	}
	return nil
}

// peekHead is peek for text whose names will be used, and so must be UTF-8.
func (r *Reader) peekHead(splitter *jsonSplitter) ([]byte, []span, error) {
	text, spans, err := r.peek(headBytes, splitter)
	if at, invalid := charset.FirstInvalid(text); invalid != nil {
		err = r.input.errorAt(at, invalid)
	}
	return text, spans, err
}
