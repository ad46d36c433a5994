package text

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	"lakefeed/formats/convert"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text/charset"
	"lakefeed/formats/text/compression"
)

// Decoder opens the files of one job. It is safe for concurrent use.
type Decoder struct {
	options ReadOptions
	csv     csvOptions
	charset charset.Charset
	codec   compression.Codec
	// allColumns says that the job lists no columns, and so reads all that the first file has.
	allColumns bool
	// schema is set once a file has fixed the columns and their names.
	schema *rows.Schema
	// firstHeader is that file's header, by which later files are read.
	firstHeader []string
	// parserPool holds idle blockParsers.
	parserPool *sync.Pool
}

// maxBlockBytes keeps a block within Arrow's 32-bit offsets. A block can be as large as a record.
const maxBlockBytes = 1 << 30

// NewDecoder checks the options.
func NewDecoder(options ReadOptions) (*Decoder, error) {
	if err := options.Format.check(); err != nil {
		return nil, err
	}
	switch {
	case min(options.SkipLines, options.MaxRecordBytes, options.MaxExpansion, options.BlockBytes) < 0:
		return nil, errors.New("skipLines, maxRecordBytes, maxExpansion and the block size cannot be negative")
	case options.MaxRecordBytes > maxBlockBytes:
		return nil, errors.New("maxRecordBytes cannot exceed 1 GiB")
	case options.SkipHeader && options.Format == JSON:
		return nil, errors.New("a json file has no header; remove skipHeader")
	}
	options.Columns = slices.Clone(options.Columns)
	options.MaxRecordBytes = cmp.Or(options.MaxRecordBytes, 16<<20)
	options.MaxExpansion = cmp.Or(options.MaxExpansion, 500)
	options.BlockBytes = min(cmp.Or(options.BlockBytes, 1<<20), options.MaxRecordBytes)

	d := &Decoder{options: options, allColumns: len(options.Columns) == 0, parserPool: new(sync.Pool)}
	var err error
	d.csv, err = newCSVOptions(&options)
	if err != nil {
		return nil, err
	}
	d.charset, err = charset.Lookup(options.Encoding)
	if err != nil {
		return nil, err
	}
	d.codec, err = compression.Lookup(options.Compression)
	if err != nil {
		return nil, err
	}
	for i, c := range options.Columns {
		if err := d.checkColumn(c); err != nil {
			return nil, fmt.Errorf("column %d: %w", i, err)
		}
	}
	return d, nil
}

func (f Format) check() error {
	if f != CSV && f != Text && !f.isJSON() {
		return fmt.Errorf("the text formats are csv, text, json and jsonl, not %q", string(f))
	}
	return nil
}

func (f Format) isJSON() bool { return f == JSON || f == JSONL }

func (d *Decoder) checkColumn(c Column) error {
	parser, err := d.parser(c)
	switch {
	case err != nil:
		return err
	case c.Type.Kind == 0:
		return errors.New("it has no type")
	case c.Constant != nil:
		return parser.Append(&columns.New([]rows.Field{{Type: c.Type}})[0], &c.Type, []byte(*c.Constant))
	case c.Index < ByName || (c.Index == ByName && c.Name == ""):
		return errors.New("it needs an index from 0, a name or a value")
	case c.Index > 0 && d.options.Format.isJSON():
		return fmt.Errorf("in %s, index 0 is the whole record and there is no index %d; "+
			"give the key as the column's name", d.options.Format, c.Index)
	}
	return nil
}

func (d *Decoder) parser(c Column) (convert.Parser, error) {
	rules, err := convert.NewRules(c.Pattern, d.options.Zone)
	rules.Null = d.options.NullFormat
	rules.Base64 = d.options.Base64
	rules.TruncateNanos = d.options.TruncateNanos
	if c.Constant == nil {
		rules.DecimalMark = d.options.DecimalMark
	}
	return convert.Parser{Rules: rules}, err
}

func (c Column) byName() bool { return c.Constant == nil && c.Index == ByName }

// withSchema returns a copy of d whose columns and schema are fixed, or d itself if they are already. names are those
// of a file's fields, and are empty without a header.
func (d *Decoder) withSchema(names []string) *Decoder {
	if d.schema != nil {
		return d
	}
	fixed := *d
	fixed.firstHeader = names
	if d.allColumns && !d.options.Format.isJSON() {
		fixed.options.Columns = make([]Column, len(names))
		for i, name := range names {
			fixed.options.Columns[i] = Column{Name: name, Index: i, Type: rows.Type{Kind: rows.String}}
		}
	}
	fixed.schema = fixed.newSchema(names)
	return &fixed
}

// newSchema names each column as the job does, else as the header does, else by its position. Repeats get a suffix.
func (d *Decoder) newSchema(names []string) *rows.Schema {
	schema := &rows.Schema{LastID: len(d.options.Columns)}
	taken := map[string]bool{}
	for i, c := range d.options.Columns {
		if c.Name == "" && c.Constant == nil && !d.options.Format.isJSON() && c.Index < len(names) {
			c.Name = names[c.Index]
		}
		base := cmp.Or(c.Name, fmt.Sprint("col", i))
		name := base
		for n := i + 1; taken[name]; n++ {
			name = fmt.Sprint(base, "_", n)
		}
		taken[name] = true
		field := rows.Field{ID: i + 1, Name: name, Type: withMemberIDs(c.Type, &schema.LastID)}
		schema.Fields = append(schema.Fields, field)
	}
	return schema
}

// withMemberIDs gives a type's members IDs that are unique in the schema.
func withMemberIDs(t rows.Type, last *int) rows.Type {
	t.Fields = slices.Clone(t.Fields)
	for i := range t.Fields {
		*last++
		t.Fields[i].ID = *last
		t.Fields[i].Type = withMemberIDs(t.Fields[i].Type, last)
	}
	return t
}
