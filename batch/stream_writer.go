package batch

import (
	"cmp"
	"context"
	"io"
	"math"

	"lakefeed/batch/script"
	"lakefeed/configs"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// streamWriter prints rows, or only counts them.
type streamWriter struct {
	print  bool
	format *textOutput
}

func (j *Job) newStreamWriter(p script.Value) writer {
	p.Unused("envType")
	w := &streamWriter{print: p.Get("print").Bool(true), format: &textOutput{options: text.WriteOptions{
		Format: text.Text, FieldDelimiter: cmp.Or(p.Get("fieldDelimiter").Text(), "\t"),
		Encoding: p.Get("encoding").Text(), NullFormat: "null", Zone: j.zone,
	}}}
	if _, err := w.format.bind(&rows.Schema{}); err != nil {
		p.Fail("%v", err)
	}
	path, name := p.Get("path"), p.Get("fileName")
	if path.Blank() && name.Blank() {
		return w
	}
	if j.options.Shard.Partial() {
		name.Fail("every shard would write the same file: with --shard, use an oss writer")
	}
	return &objectWriter{
		datasource: configs.Datasource{Type: "local", Root: path.Required("the folder for fileName").Text()},
		object:     name.Required("the name of the file in path").Text(),
		scope:      name.Text(),
		mode:       truncate, exact: true, oneFile: true, lanes: 1, maxBytes: math.MaxInt64, format: w.format,
	}
}

type streamSink struct {
	encoder
	out  io.Writer // nil when nothing is printed
	file file
}

func (w *streamWriter) open(_ context.Context, r *run, from *rows.Schema) (sink, error) {
	encoder, err := w.format.bind(from)
	if !w.print {
		return &streamSink{}, err
	}
	return &streamSink{encoder: encoder, out: r.stdout}, err
}

func (s *streamSink) String() string {
	if s.out == nil {
		return "nowhere (print is false)"
	}
	return "standard output"
}

func (s *streamSink) ordered() bool               { return s.out != nil }
func (s *streamSink) probe(context.Context) error { return nil }
func (s *streamSink) abort() error                { return nil }

func (s *streamSink) prepare(c *chunk) error {
	if s.out == nil {
		return nil
	}
	return s.encoder.prepare(c)
}

func (s *streamSink) write(c *chunk) (err error) {
	if s.out == nil {
		return nil
	}
	if s.file == nil {
		if s.file, err = s.newFile(s.out, ""); err != nil {
			return err
		}
	}
	_, err = s.file.write([]*chunk{c}, math.MaxInt64)
	return err
}

func (s *streamSink) commit() (Output, error) {
	if s.file == nil {
		return Output{}, nil
	}
	return Output{}, s.file.close()
}
