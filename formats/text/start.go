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
	r.stream, r.array = stream{source: text, buffer: r.stream.buffer, line: 1, lineEnd: []byte("\n")}, outside
	r.format, r.escapes, r.missingKeys = d.options.Format, escapeWatch{}, nil
	// Most of a small file's cost would be its buffer.
	head, final, err := r.stream.window(4 << 10)
	if err == nil && !final {
		head, final, err = r.stream.window(headBytes)
	}
	if err != nil {
		return err
	}
	if err := checkIsText(head); err != nil {
		return err
	}
	l := &layout{entry: name, format: r.format, dialect: d.syntax.Dialect, survey: r.survey}
	if d.options.Format == JSON {
		l.dialect.LineEnd = "\n"
	} else if l.dialect.LineEnd == "" {
		l.dialect.LineEnd = csvscan.LineEnd(head, l.dialect.Quote)
	} else if err := checkLineEnd(head, l.dialect.LineEnd); err != nil && final {
		return err
	}
	r.stream.lineEnd = []byte(l.dialect.LineEnd)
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
	if err == nil && l.Decoder != nil {
		r.layout, r.decoder = l, l.Decoder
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
		text, final, err := r.stream.window(size)
		switch at := bytes.Index(text, r.stream.lineEnd); {
		case err != nil:
			return err
		case at >= 0:
			r.stream.skip(at + len(r.stream.lineEnd))
			count--
		case final:
			r.stream.skip(len(text))
			return nil
		case size >= limit:
			return r.tooLong()
		default:
			size *= 2
		}
	}
	return nil
}

// peekHead is peek for text whose names will be used, and so must be UTF-8.
func (r *Reader) peekHead(array *jsonCutter) ([]byte, []span, error) {
	text, spans, err := r.peek(headBytes, array)
	if at, invalid := charset.Invalid(text); invalid != nil {
		err = r.stream.errorAt(at, invalid)
	}
	return text, spans, err
}
