package batch

import (
	"io"
	"time"

	"lakefeed/batch/script"
	"lakefeed/formats/orc"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// orcGroupBytes is small, because an ORC file gathers a stripe of its own.
const orcGroupBytes = 4 << 20

// orcOutput takes its columns from a column list or from the reader.
type orcOutput struct {
	zone    *time.Location
	pattern string
	options orc.Options
	fields  []rows.Field
	// types holds the declared ones, by position.
	types map[int]orc.Type
}

func (j *Job) newORCOutput(p script.Value) outputFormat {
	p.Unused("parquetSchema", "dataxParquetMode")
	o := &orcOutput{
		zone: j.zone, pattern: p.Get("dateFormat").Text(), types: map[int]orc.Type{},
		options: orc.Options{Compression: p.Get("compress").Choice("none", "none", "snappy", "zlib", "lz4", "zstd")},
	}
	list := p.Get("column")
	o.fields = readFields(list, func(script.Value) rows.Type { return rows.Type{} })
	for i, item := range list.Items() {
		if !item.IsObject() || item.Get("type").Blank() {
			continue
		}
		// A reader's spellings, such as long and bool, will do too.
		declared, err := orc.ParseType(item.Get("type").Text())
		if err != nil {
			declared = orc.TypeOf(columnType(item.Get("type")))
		}
		o.types[i] = declared
	}
	return o
}

type orcEncoder struct {
	mapping *mapping
	columns []orc.Column
	options orc.Options
}

func (o *orcOutput) bind(from *rows.Schema) (encoder, error) {
	fields, err := completeFields(o.fields, from)
	if err == nil {
		err = checkNames(fields)
	}
	if err != nil {
		return nil, err
	}
	e := &orcEncoder{options: o.options}
	for i, field := range fields {
		t, declared := o.types[i]
		if !declared {
			// Older Hive and Spark know only the timestamp without a zone.
			if t = orc.TypeOf(field.Type); t.Kind == orc.Instant {
				t.Kind = orc.Timestamp
			}
		}
		e.columns = append(e.columns, orc.Column{Name: field.Name, Type: t})
	}
	if _, err := e.newFile(io.Discard, ""); err != nil {
		return nil, err
	}
	e.mapping, err = byPosition(from, orc.Schema(e.columns), o.pattern, o.zone)
	return e, err
}

func (e *orcEncoder) prepare(c *chunk) error {
	if err := e.mapping.apply(c); err != nil {
		return err
	}
	var faults []text.Fault
	for misfit := range orc.Misfits(e.columns, c.batch) {
		faults = append(faults, text.Fault{Row: misfit.Row, Reason: misfit.Error()})
	}
	c.reject(faults, c.batch)
	return nil
}

func (e *orcEncoder) groupBytes() int64 { return orcGroupBytes }

func (e *orcEncoder) newFile(out io.Writer, _ string) (file, error) {
	if len(e.columns) == 0 {
		return nil, nil
	}
	writer, err := orc.NewWriter(out, e.columns, e.options)
	if err != nil {
		return nil, err
	}
	return orcFile{writer}, nil
}

type orcFile struct{ writer *orc.Writer }

func (f orcFile) write(chunks []*chunk, maxBytes int64) ([]*chunk, error) {
	for ; len(chunks) > 0 && f.writer.Size() < maxBytes; chunks = chunks[1:] {
		if err := f.writer.Write(chunks[0].batch); err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

func (f orcFile) close() error { return f.writer.Close() }
