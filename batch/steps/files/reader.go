package files

import (
	"context"
	"iter"
	"strings"
	"time"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/files/objects"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/batch/steps/internal/datasource"
	"lakefeed/configs"
	"lakefeed/connectors/store"
	"lakefeed/formats/convert/javatime"
	"lakefeed/formats/rows"
	"lakefeed/formats/text"
)

const megabyte = 1 << 20

// fileFormats are the values of fileFormat.
var fileFormats = []string{"csv", "text", "json", "jsonl", "parquet", "orc"}

// reader is a checked reader step.
type reader struct {
	datasource configs.Datasource
	selection  objects.Selection
	format     inputFormat
	// wanted is the column list, or empty for all columns.
	wanted []text.Column
	// rawTableFiles lets the job read a lake table's files as if they were plain ones.
	rawTableFiles bool
}

// inputFormat is a way to read objects, as a script has set it up.
type inputFormat interface {
	// newDecoder inspects from.allObjects, to resolve the one schema in which from.columns are read.
	newDecoder(ctx context.Context, from *source) (decoder, error)
}

// decoder reads objects into one schema.
type decoder interface {
	schema() *rows.Schema
	splits(ctx context.Context, object store.Object) iter.Seq2[flow.Split, error]
}

// NewReader implements flow.NewReader.
func NewReader(setup *flow.Setup, step script.Step) flow.Reader {
	p := step.Parameter
	p.MarkUnused("envType", "fieldDelimiterOrigin")
	o := &reader{
		datasource:    datasource.Store(setup, step),
		selection:     readSelection(setup, p),
		wanted:        readColumns(p.Get("column")),
		rawTableFiles: p.Get("rawTableFiles").Bool(false),
	}
	switch format := p.Get("fileFormat").Choice("csv", fileFormats...); format {
	case "parquet", "orc":
		o.format = newColumnarFormat(setup, p, format, o.wanted)
	default:
		o.format = newTextFormat(setup, p, format, o.wanted)
	}
	return o
}

func readSelection(setup *flow.Setup, p script.Value) objects.Selection {
	// Scheduling parameters usually fill the bounds, so they are in the scheduling zone.
	zone := setup.Scheduled.Location()
	s := objects.Selection{
		From:         readTime(p.Get("minLastModified"), zone),
		Before:       readTime(p.Get("maxLastModified"), zone),
		AllowMissing: p.Get("successOnNoObject").Bool(false),
	}
	if !s.Before.IsZero() && !s.From.Before(s.Before) {
		p.Get("maxLastModified").Fail("must be later than minLastModified")
	}
	names := p.Get("object")
	if path := p.Get("path"); names.Blank() && !path.Blank() {
		names = path
	} else {
		p.MarkUnused("path")
	}
	s.Patterns = readPatterns(names.Required("the keys, folders or wildcards to read"))
	return s
}

func readPatterns(names script.Value) (patterns []objects.Pattern) {
	for _, item := range names.Items() {
		spellings := []string{item.Text()}
		// Only a lone string is split, so that a list can name a key with a comma.
		if !names.IsList() {
			spellings = strings.Split(item.Text(), ",")
		}
		for _, spelling := range spellings {
			spelling = strings.TrimSpace(spelling)
			pattern, err := objects.ParsePattern(spelling)
			if err != nil {
				item.Fail("%v", err)
			} else if spelling == "" {
				item.Fail(`a name is blank; "*" reads the whole store`)
			}
			patterns = append(patterns, pattern)
		}
	}
	return patterns
}

func readTime(v script.Value, zone *time.Location) time.Time {
	if v.Blank() {
		return time.Time{}
	}
	t, err := time.Parse("20060102150405", strings.TrimSpace(v.Text()))
	if err != nil {
		v.Fail("expected a time as yyyyMMddHHmmss, found %q", v.Text())
		return time.Time{}
	}
	return javatime.InZone(t, zone)
}

// readColumns reads the column list. It returns nothing for all columns.
func readColumns(list script.Value) (wanted []text.Column) {
	if columnlist.IsAll(list) {
		return nil
	}
	for _, item := range list.Items() {
		if !item.IsObject() {
			item.Fail(`expected a column such as {"index": 0, "type": "long"}, or "*" alone`)
			continue
		}
		index := item.Get("index")
		value := item.Get("value")
		column := text.Column{
			Name:    item.Get("name").Text(),
			Index:   int(index.Int(text.ByName, 0, 1<<20)),
			Type:    columnlist.ReaderType(item.Get("type")),
			Pattern: item.Get("format").Text(),
		}
		switch {
		case !index.Blank() && !value.Blank():
			value.Fail("a column has an index or a value, not both")
		case index.Blank() && value.Given():
			column.Constant = new(value.JSON())
		case index.Blank() && column.Name == "":
			index.Fail("missing; a column needs an index, a value or a name")
			continue
		}
		wanted = append(wanted, column)
	}
	return wanted
}

// readNullFormat returns nil without the parameter. That differs from "", which makes empty strings null.
func readNullFormat(p script.Value) *string {
	if v := p.Get("nullFormat"); v.Given() {
		return new(v.Text())
	}
	return nil
}
