package charset

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/transform"
)

const chunkBytes = 64 << 10

// Error says that text is not in its stated encoding. It follows the text that was.
type Error struct{ cause string }

func (e *Error) Error() string { return e.cause }

// Invalid returns the position of the first byte that is not UTF-8, and its error.
func Invalid(text []byte) (int, error) {
	if utf8.Valid(text) {
		return 0, nil
	}
	for i := 0; ; {
		r, size := utf8.DecodeRune(text[i:])
		if r == utf8.RuneError && size == 1 {
			return i, &Error{fmt.Sprintf("the byte 0x%02X is not valid UTF-8; set encoding to the file's, such as GBK or windows-1252", text[i])}
		}
		i += size
	}
}

// NewReader drops any byte-order mark, which overrides c, and converts to
// UTF-8. Text that is UTF-8 already is passed on unchecked, so that the caller
// can run Invalid on several cores.
func (c Charset) NewReader(r io.Reader) (io.Reader, error) {
	source := bufio.NewReader(r)
	head, err := source.Peek(64)
	if err != nil && err != io.EOF {
		return nil, err
	}
	if i := slices.IndexFunc(marked, func(m Charset) bool { return bytes.HasPrefix(head, []byte(m.Mark)) }); i >= 0 {
		c = marked[i]
		if _, err := source.Discard(len(c.Mark)); err != nil {
			return nil, err
		}
	} else if !c.wide && looksWide(head) {
		return nil, &Error{"every other byte is zero, as in UTF-16; set encoding to UTF-16LE or UTF-16BE"}
	}
	if c.IsUTF8() {
		return source, nil
	}
	return &reader{Charset: c, source: source, decoder: c.encoding.NewDecoder(), judged: c.wide, in: make([]byte, 0, chunkBytes)}, nil
}

func looksWide(head []byte) bool {
	var zeros [2]int
	for i, b := range head {
		if b == 0 {
			zeros[i%2]++
		}
	}
	return len(head) >= 8 && max(zeros[0], zeros[1]) > len(head)*3/8 && min(zeros[0], zeros[1]) == 0
}

type reader struct {
	Charset
	source  io.Reader
	decoder *encoding.Decoder
	judged  bool // the text is known not to be UTF-8
	in, out []byte
	ready   []byte
	err     error
}

func (r *reader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.err = r.convert()
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}

func (r *reader) convert() error {
	var end error
	for len(r.in) < cap(r.in) && end == nil {
		var n int
		n, end = r.source.Read(r.in[len(r.in):cap(r.in)])
		r.in = r.in[:len(r.in)+n]
	}
	if end != nil && end != io.EOF {
		return end
	}
	if !r.judged && r.isUTF8() {
		return &Error{fmt.Sprintf("the text is UTF-8, not %s; set encoding to UTF-8", r.Name)}
	}
	r.out = slices.Grow(r.out[:0], 3*len(r.in)+utf8.UTFMax)
	written, read, err := r.decoder.Transform(r.out[:cap(r.out)], r.in, end != nil)
	if err != nil && !errors.Is(err, transform.ErrShortSrc) {
		return &Error{fmt.Sprintf("the text is not valid %s: %v", r.Name, err)}
	}
	r.ready = r.out[:written]
	if at := bytes.Index(r.ready, []byte("\uFFFD")); at >= 0 {
		// The Unicode encodings can hold a real replacement character.
		if again, err := r.encoding.NewEncoder().Bytes(r.ready); err != nil || !bytes.Equal(again, r.in[:read]) {
			r.ready = r.ready[:at]
			return &Error{fmt.Sprintf("the text is not valid %s; set encoding to the file's", r.Name)}
		}
	}
	r.in = r.in[:copy(r.in, r.in[read:])]
	return end
}

// isUTF8 catches the commonest wrong encoding, which often decodes without a
// fault. A GBK character can pass for two bytes of UTF-8, so those prove nothing
// unless the encoding has one byte a character.
func (r *reader) isUTF8() bool {
	_, singleByte := r.encoding.(*charmap.Charmap)
	found := false
	for rest := r.in; utf8.FullRune(rest); {
		c, size := utf8.DecodeRune(rest)
		if c == utf8.RuneError && size == 1 {
			r.judged = true
			return false
		}
		found = found || size > 2 || size == 2 && singleByte
		rest = rest[size:]
	}
	return found
}
