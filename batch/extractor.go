package batch

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/script"
	"lakefeed/formats/convert"
	"lakefeed/formats/json/jsonquery"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

const (
	markDirty  = "DIRTY_DATA"
	useNull    = "NULL"
	useDefault = "DEFAULT_VALUE"
)

// extractor is the step json-extracting.
type extractor struct {
	columns []extraction
	zone    *time.Location
}

// extraction is one new column.
type extraction struct {
	field      rows.Field
	from, path string
	query      *jsonquery.Query
	// asJSON keeps a string's quotes, so that every value is JSON.
	asJSON       bool
	rules        convert.Rules
	action       string
	defaultValue []byte
}

func (j *Job) newExtractor(p script.Value) transformer {
	e := &extractor{zone: j.zone}
	for _, item := range p.Get("column").Required(`the new columns, each with name, fromColumn and jsonPath`).Items() {
		kind, path, format := item.Get("type"), item.Get("jsonPath").Required("a path such as $.text"), item.Get("format")
		x := extraction{
			field: rows.Field{Name: item.Get("name").Required("the new column's name").Text(), Type: readerType(kind)},
			from:  item.Get("fromColumn").Required("the column that holds the JSON").Text(), path: path.Text(),
			asJSON: strings.EqualFold(strings.TrimSpace(kind.Text()), "json"),
			action: item.Get("nullOrInvalidDataAction").Choice(markDirty, markDirty, useNull, useDefault),
		}
		var err error
		if x.query, err = jsonquery.Parse(x.path); err != nil && !path.Blank() {
			path.Fail("%v; paths follow RFC 9535, as in $.a[0] or $['a-b']", err)
		}
		if x.rules, err = convert.NewRules(format.Text(), j.zone); err != nil {
			format.Fail("%v", err)
		}
		if value := item.Get("defaultValue"); x.action != useDefault {
			item.Unused("defaultValue")
		} else if !value.Given() {
			value.Fail("missing; %s needs one", useDefault)
		} else {
			x.defaultValue = []byte(value.JSON())
			parser := convert.Parser{Rules: x.rules}
			if err := parser.Append(&columns.New([]rows.Field{x.field})[0], &x.field.Type, x.defaultValue); err != nil {
				value.Fail("%v", err)
			}
		}
		e.columns = append(e.columns, x)
	}
	return e
}

func (e *extractor) open(_ context.Context, _ *run, from *rows.Schema) (stage, error) {
	if len(from.Fields) == 0 {
		return unchanged(from), nil
	}
	var added []rows.Field
	var sources []int
	for _, x := range e.columns {
		at, err := sourceColumn(from, "fromColumn", x.from)
		if err != nil {
			return stage{}, err
		}
		added, sources = append(added, x.field), append(sources, at)
	}
	to, err := extended(from, added...)
	return stage{to: to, memory: megabyte, pass: func(_ context.Context, work piece, emit func(piece) error) error {
		return emit(func() (*chunk, error) {
			c, err := work()
			if err == nil {
				e.apply(c, sources, to)
			}
			return c, err
		})
	}}, err
}

// apply parses each source value once, however many columns come out of it.
func (e *extractor) apply(c *chunk, sources []int, to *rows.Schema) {
	added := to.Fields[len(c.batch.Columns):]
	built, parsers := columns.New(added), make([]convert.Parser, len(added))
	for i, x := range e.columns {
		parsers[i].Rules = x.rules
	}
	var faults []text.Fault
	for _, source := range slices.Compact(slices.Sorted(slices.Values(sources))) {
		read := documents(c.batch.Schema.Fields[source], c.batch.Columns[source], e.zone)
		for row := range c.batch.Len {
			document, unreadable := read(row)
			for i := range e.columns {
				if sources[i] != source {
					continue
				}
				x, err := &e.columns[i], unreadable
				if err == nil {
					err = x.extract(&parsers[i], &built[i], document)
				}
				if err == nil {
					continue
				}
				built[i].Truncate(row)
				if x.action == useDefault {
					_ = parsers[i].Append(&built[i], &x.field.Type, x.defaultValue) // it converted when the script was read
					continue
				}
				if built[i].AppendNull(); x.action == markDirty {
					faults = append(faults, text.Fault{Row: row, Reason: fmt.Sprintf("column %q from %s: %v", x.field.Name, x.path, err)})
				}
			}
		}
	}
	next := rows.Batch{Schema: to, Columns: slices.Clone(c.batch.Columns), Len: c.batch.Len}
	for i, field := range added {
		next.Columns = append(next.Columns, built[i].Array(field.Type))
	}
	c.reject(faults, next)
}

// documents reads a column's values as JSON. Each is good until the next.
func documents(field rows.Field, column arrow.Array, zone *time.Location) func(row int) (jsonscan.Value, error) {
	var parser jsonscan.Parser
	var text []byte
	printer := convert.Rules{Zone: zone}.Printer(field.Type, column)
	return func(row int) (jsonscan.Value, error) {
		if column.IsNull(row) {
			return nil, fmt.Errorf("%q is null", field.Name)
		}
		text = printer(text[:0], row)
		document, err := parser.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not JSON: %w", field.Name, err)
		}
		return document, nil
	}
}

var (
	errNoMatch = errors.New("nothing matches")
	errNull    = errors.New("the value is null")
)

func (x *extraction) extract(parser *convert.Parser, to *columns.Column, document jsonscan.Value) error {
	found, err := x.query.Select(document)
	if err != nil {
		return err
	}
	if len(found) == 0 {
		return errNoMatch
	}
	value := found[0]
	if len(found) > 1 || !x.query.Singular() && (x.asJSON || x.field.Type.Kind == rows.List) {
		value = jsonquery.Array(found)
	}
	if x.asJSON && value.Kind() == jsonscan.String {
		to.AppendBytes(jsonquery.AppendJSON(nil, value))
		return nil
	}
	if err := parser.AppendJSON(to, &x.field.Type, value); err != nil {
		return err
	}
	if to.EndsInNull() {
		return errNull
	}
	return nil
}
