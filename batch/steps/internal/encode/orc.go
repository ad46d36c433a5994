package encode

import (
	"io"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/orc"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

// orcGroupBytes is small, because the ORC writer buffers a whole stripe itself.
const orcGroupBytes = 4 << 20

// orcFormat takes its columns from a column list or from the reader.
type orcFormat struct {
	zone       *time.Location
	dateFormat string
	options    orc.Options
	fields     []rows.Field
	// types holds the types that the column list declares, by position.
	types map[int]orc.Type
}

// NewORC reads the parameters of a writer whose fileFormat is orc.
func NewORC(setup *flow.Setup, p script.Value) Format {
	p.MarkUnused("parquetSchema", "dataxParquetMode")
	f := &orcFormat{
		zone:       setup.Zone,
		dateFormat: p.Get("dateFormat").Text(),
		types:      map[int]orc.Type{},
		options: orc.Options{
			Compression: p.Get("compress").Choice("none", "none", "snappy", "zlib", "lz4", "zstd"),
		},
	}
	list := p.Get("column")
	// The fields give only the names, because ORC has types that rows.Type cannot express.
	f.fields = columnlist.Fields(list, func(script.Value) rows.Type { return rows.Type{} })
	for i, item := range list.Items() {
		if !item.IsObject() || item.Get("type").Blank() {
			continue
		}
		declared, err := orc.ParseType(item.Get("type").Text())
		if err != nil {
			// A reader's spellings, such as long and bool, will do too.
			declared = orc.TypeOf(columnlist.Type(item.Get("type")))
		}
		f.types[i] = declared
	}
	return f
}

func (f *orcFormat) ListedColumns() int { return len(f.fields) }

type orcEncoder struct {
	mapping *flow.Mapping
	columns []orc.Column
	options orc.Options
}

func (f *orcFormat) Bind(from *rows.Schema) (Encoder, error) {
	fields, err := columnlist.CompleteDistinct(f.fields, from)
	if err != nil {
		return nil, err
	}
	e := &orcEncoder{options: f.options}
	for i, field := range fields {
		t, declared := f.types[i]
		if !declared {
			t = orc.TypeOf(field.Type)
			// Older Hive and Spark know only the timestamp without a zone.
			if t.Kind == orc.Instant {
				t.Kind = orc.Timestamp
			}
		}
		e.columns = append(e.columns, orc.Column{Name: field.Name, Type: t})
	}
	// A trial file shows whether ORC can store these columns.
	if _, err := e.NewFile(io.Discard, ""); err != nil {
		return nil, err
	}
	e.mapping, err = byPosition(from, orc.Schema(e.columns), f.dateFormat, f.zone)
	return e, err
}

func (e *orcEncoder) Prepare(c *flow.Chunk) error {
	if err := e.mapping.Apply(c); err != nil {
		return err
	}
	var faults []text.Fault
	for misfit := range orc.Misfits(e.columns, c.Batch) {
		faults = append(faults, text.Fault{Row: misfit.Row, Reason: misfit.Error()})
	}
	c.Reject(faults)
	return nil
}

func (e *orcEncoder) GroupBytes() int64 { return orcGroupBytes }

func (e *orcEncoder) NewFile(out io.Writer, _ string) (File, error) {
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

func (f orcFile) Write(chunks []*flow.Chunk, maxBytes int64) ([]*flow.Chunk, error) {
	for ; len(chunks) > 0 && f.writer.Size() < maxBytes; chunks = chunks[1:] {
		if err := f.writer.Write(chunks[0].Batch); err != nil {
			return nil, err
		}
	}
	return chunks, nil
}

func (f orcFile) Close() error { return f.writer.Close() }
