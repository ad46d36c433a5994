package charset

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/transform"
)

const longestMark = 4

// Error says that text is not in its stated encoding. A reader returns it after the valid text before the fault.
type Error struct{ cause string }

func (e *Error) Error() string { return e.cause }

// FirstInvalid returns the position of the first byte that is not UTF-8, and an error for it. The error is nil if the
// text is valid.
func FirstInvalid(text []byte) (int, error) {
	if utf8.Valid(text) {
		return 0, nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return i, &Error{fmt.Sprintf("the byte 0x%02X is not valid UTF-8; "+
				"set encoding to the file's, such as GBK or windows-1252", text[i])}
		}
		i += size
	}
}

// NewReader converts to UTF-8. A byte-order mark overrides c, and is dropped. Text that is UTF-8 already is passed on
// unchecked, so that the caller can run FirstInvalid on several cores.
func (c Charset) NewReader(r io.Reader) (io.Reader, error) {
	source := bufio.NewReader(r)
	head, err := source.Peek(longestMark)
	if err != nil && err != io.EOF {
		return nil, err
	}
	hasMark := func(m Charset) bool { return bytes.HasPrefix(head, []byte(m.Mark)) }
	if i := slices.IndexFunc(charsetsWithMark, hasMark); i >= 0 {
		c = charsetsWithMark[i]
		if _, err := source.Discard(len(c.Mark)); err != nil {
			return nil, err
		}
	}
	if c.IsUTF8() {
		return source, nil
	}
	return transform.NewReader(source, strictDecoder{c.encoding.NewDecoder(), c}), nil
}

// strictDecoder fails where x/text puts a replacement character for invalid bytes.
type strictDecoder struct {
	transform.Transformer
	charset Charset
}

func (d strictDecoder) Transform(dst, src []byte, atEOF bool) (written, read int, err error) {
	written, read, err = d.Transformer.Transform(dst, src, atEOF)
	at := bytes.Index(dst[:written], []byte("\uFFFD"))
	if at < 0 {
		return written, read, err
	}
	// The Unicode encodings can hold a real replacement character.
	again, failure := d.charset.encoding.NewEncoder().Bytes(dst[:written])
	if failure == nil && bytes.Equal(again, src[:read]) {
		return written, read, err
	}
	return at, read, &Error{fmt.Sprintf("the text is not valid %s; set encoding to the file's", d.charset.Name)}
}
