package stream

import (
	"cmp"
	"context"
	"io"
	"math"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/encode"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// NewFileWriter returns a writer that replaces one local file.
type NewFileWriter func(folder, name string, format encode.Format) flow.Writer

// WriterConstructor returns the constructor of the stream writer. A step with "path" and "fileName" writes a file and
// prints nothing. toFile makes that writer, and is an argument because steps do not import each other.
func WriterConstructor(toFile NewFileWriter) flow.NewWriter {
	return func(setup *flow.Setup, step script.Step) flow.Writer {
		p := step.Parameter
		p.MarkUnused("envType")
		prints := p.Get("print").Bool(true)
		format := encode.NewPlainText(p, text.WriteOptions{
			Format:         text.Text,
			FieldDelimiter: cmp.Or(p.Get("fieldDelimiter").Text(), "\t"),
			Encoding:       p.Get("encoding").Text(),
			NullFormat:     "null",
			Zone:           setup.Zone,
		})
		folder := p.Get("path")
		name := p.Get("fileName")
		if folder.Blank() && name.Blank() {
			return &writer{prints: prints, format: format}
		}
		if setup.Shard.Partial() {
			name.Fail("every shard would write the same file: with --shard, use an oss writer")
		}
		folder.Required("the folder for fileName")
		name.Required("the name of the file in path")
		return toFile(folder.Text(), name.Text(), format)
	}
}

// writer prints rows, or discards them.
type writer struct {
	prints bool
	format encode.Format
}

// PrintsRows implements flow.PrintingWriter.
func (w *writer) PrintsRows() bool { return w.prints }

func (w *writer) Open(_ context.Context, r *flow.Run, from *rows.Schema) (flow.Sink, error) {
	encoder, err := w.format.Bind(from)
	if !w.prints {
		return &sink{}, err
	}
	return &sink{encoder: encoder, out: r.Stdout}, err
}

type sink struct {
	encoder encode.Encoder
	// out is nil when nothing is printed.
	out io.Writer
	// file is made for the first row.
	file encode.File
}

func (s *sink) String() string {
	if s.out == nil {
		return "nowhere (print is false)"
	}
	return "standard output"
}

func (s *sink) Ordered() bool                              { return s.out != nil }
func (s *sink) Probe(context.Context) error                { return nil }
func (s *sink) ReplacesData(context.Context) (bool, error) { return false, nil }
func (s *sink) Abort() error                               { return nil }

func (s *sink) Prepare(c *flow.Chunk) error {
	if s.out == nil {
		return nil
	}
	return s.encoder.Prepare(c)
}

func (s *sink) Write(c *flow.Chunk) (err error) {
	if s.out == nil {
		return nil
	}
	if s.file == nil {
		s.file, err = s.encoder.NewFile(s.out, "")
		if err != nil {
			return err
		}
	}
	_, err = s.file.Write([]*flow.Chunk{c}, math.MaxInt64)
	return err
}

func (s *sink) Commit() (flow.Output, error) {
	if s.file == nil {
		return flow.Output{}, nil
	}
	return flow.Output{}, s.file.Close()
}
