package text

import (
	"errors"
	"io"
)

// Writer writes one file. It belongs to one goroutine.
type Writer struct {
	encoder *Encoder
	out     io.WriteCloser
	size    int64
	hasRows bool
	err     error
}

var errWriterClosed = errors.New("the writer is closed")

// NewWriter starts a file. The name is that of the entry in a zip archive. A
// file that is abandoned needs no Close.
func (e *Encoder) NewWriter(w io.Writer, name string) (*Writer, error) {
	out, err := e.codec.NewWriter(w, name)
	if err != nil {
		return nil, err
	}
	writer := &Writer{encoder: e, out: out, size: int64(len(e.opening) + len(e.closing))}
	return writer, writer.write(e.opening)
}

// Write appends rows.
func (w *Writer) Write(rows Encoded) error {
	text := rows.text[rows.start:]
	if !w.hasRows && rows.Len() > 0 {
		text = text[w.encoder.commaBytes:]
		w.hasRows = true
	}
	w.size += int64(len(text))
	return w.write(text)
}

func (w *Writer) write(text []byte) error {
	if w.err == nil && len(text) > 0 {
		_, w.err = w.out.Write(text)
	}
	return w.err
}

// Size is the file's size before compression, were it closed now.
func (w *Writer) Size() int64 { return w.size }

// Close ends the file and leaves the output open.
func (w *Writer) Close() error {
	if err := w.write(w.encoder.closing); err != nil {
		return err
	}
	w.err = errWriterClosed
	return w.out.Close()
}
