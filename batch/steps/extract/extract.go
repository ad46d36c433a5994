// Package extract is the step json-extracting, which adds columns whose values a JSONPath selects from a column of
// JSON. Start at NewTransformer.
package extract

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/apache/arrow-go/v18/arrow"

	"lakefeed/batch/flow"
	"lakefeed/batch/script"
	"lakefeed/batch/steps/internal/columnlist"
	"lakefeed/formats/convert"
	"lakefeed/formats/json/jsonquery"
	"lakefeed/formats/json/jsonscan"
	"lakefeed/formats/rows"
	"lakefeed/formats/rows/columns"
	"lakefeed/formats/text"
)

// The values of nullOrInvalidDataAction, which says what becomes of a row whose value cannot be extracted.
const (
	markDirty  = "DIRTY_DATA"
	useNull    = "NULL"
	useDefault = "DEFAULT_VALUE"
)

// pieceMemory estimates the bytes that the new columns add to a chunk.
const pieceMemory = 1 << 20

// extractor is the step json-extracting.
type extractor struct {
	columns []extraction
	zone    *time.Location
}

// extraction is one new column.
type extraction struct {
	field rows.Field
	// from names the column of JSON, and path is the source text of query.
	from, path string
	query      *jsonquery.Query
	// asJSON keeps a string's quotes, so that every value is JSON.
	asJSON bool
	rules  convert.Rules
	// action is the value of nullOrInvalidDataAction.
	action       string
	defaultValue []byte
}

// NewTransformer implements flow.NewTransformer.
func NewTransformer(setup *flow.Setup, step script.Step) flow.Transformer {
	e := &extractor{zone: setup.Zone}
	list := step.Parameter.Get("column").Required(`the new columns, each with name, fromColumn and jsonPath`)
	for _, item := range list.Items() {
		e.columns = append(e.columns, readExtraction(item, setup.Zone))
	}
	return e
}

func readExtraction(item script.Value, zone *time.Location) extraction {
	kind := item.Get("type")
	path := item.Get("jsonPath").Required("a path such as $.text")
	format := item.Get("format")
	x := extraction{
		field: rows.Field{
			Name: item.Get("name").Required("the new column's name").Text(),
			Type: columnlist.ReaderType(kind),
		},
		from:   item.Get("fromColumn").Required("the column that holds the JSON").Text(),
		path:   path.Text(),
		asJSON: strings.EqualFold(strings.TrimSpace(kind.Text()), "json"),
		action: item.Get("nullOrInvalidDataAction").Choice(markDirty, markDirty, useNull, useDefault),
	}
	var err error
	x.query, err = jsonquery.Parse(x.path)
	if err != nil && !path.Blank() {
		path.Fail("%v; paths follow RFC 9535, as in $.a[0] or $['a-b']", err)
	}
	x.rules, err = convert.NewRules(format.Text(), zone)
	if err != nil {
		format.Fail("%v", err)
	}
	if x.action == useDefault {
		x.readDefault(item.Get("defaultValue"))
	} else {
		item.MarkUnused("defaultValue")
	}
	return x
}

// readDefault sets x.defaultValue, and checks that it converts to the column's type.
func (x *extraction) readDefault(value script.Value) {
	if !value.Given() {
		value.Fail("missing; %s needs one", useDefault)
		return
	}
	x.defaultValue = []byte(value.JSON())
	parser := convert.Parser{Rules: x.rules}
	trial := &columns.New([]rows.Field{x.field})[0]
	if err := parser.Append(trial, &x.field.Type, x.defaultValue); err != nil {
		value.Fail("%v", err)
	}
}

func (e *extractor) Open(_ context.Context, _ *flow.Run, from *rows.Schema) (flow.Stage, error) {
	if len(from.Fields) == 0 {
		return flow.PassThrough(from), nil
	}
	s := &stage{extractor: e}
	var added []rows.Field
	for _, x := range e.columns {
		at, err := flow.NamedColumn(from, "fromColumn", x.from)
		if err != nil {
			return flow.Stage{}, err
		}
		added = append(added, x.field)
		s.sources = append(s.sources, at)
	}
	var err error
	s.to, err = flow.ExtendSchema(from, added...)
	return flow.Stage{Schema: s.to, Pass: s.pass, Memory: pieceMemory}, err
}

// stage is the step in one run.
type stage struct {
	*extractor
	to *rows.Schema
	// sources holds, for each new column, the position of the column that it comes from.
	sources []int
}

func (s *stage) pass(_ context.Context, piece flow.Piece, emit flow.Emit) error {
	return emit(piece.Then(s.apply))
}

// apply adds the new columns. It parses each JSON value once, however many columns come out of it.
func (s *stage) apply(c *flow.Chunk) error {
	added := s.to.Fields[len(c.Batch.Columns):]
	built := columns.New(added)
	parsers := make([]convert.Parser, len(added))
	for i, x := range s.columns {
		parsers[i].Rules = x.rules
	}
	var faults []text.Fault
	for _, source := range slices.Compact(slices.Sorted(slices.Values(s.sources))) {
		parse := documentParser(c.Batch.Schema.Fields[source], c.Batch.Columns[source], s.zone)
		for row := range c.Batch.Len {
			document, parseErr := parse(row)
			for i := range s.columns {
				if s.sources[i] != source {
					continue
				}
				x := &s.columns[i]
				err := parseErr
				if err == nil {
					err = x.extract(&parsers[i], &built[i], document)
				}
				if err == nil {
					continue
				}
				x.setFallback(&parsers[i], &built[i], row)
				if x.action == markDirty {
					reason := fmt.Sprintf("column %q from %s: %v", x.field.Name, x.path, err)
					faults = append(faults, text.Fault{Row: row, Reason: reason})
				}
			}
		}
	}
	extended := rows.Batch{Schema: s.to, Columns: slices.Clone(c.Batch.Columns), Len: c.Batch.Len}
	for i, field := range added {
		extended.Columns = append(extended.Columns, built[i].Array(field.Type))
	}
	c.Replace(extended, faults)
	return nil
}

// setFallback gives a row the default value or null, in the place of whatever a failed extraction has appended.
func (x *extraction) setFallback(parser *convert.Parser, to *columns.Column, row int) {
	to.Truncate(row)
	if x.action == useDefault {
		_ = parser.Append(to, &x.field.Type, x.defaultValue) // readDefault has checked it
	} else {
		to.AppendNull()
	}
}

// documentParser returns a function that parses a row's value as JSON. Each result is valid until the next call.
func documentParser(field rows.Field, column arrow.Array, zone *time.Location) func(row int) (jsonscan.Value, error) {
	var parser jsonscan.Parser
	var spelling []byte
	printer := convert.Rules{Zone: zone}.Printer(field.Type, column)
	return func(row int) (jsonscan.Value, error) {
		if column.IsNull(row) {
			return nil, fmt.Errorf("%q is null", field.Name)
		}
		spelling = printer(spelling[:0], row)
		document, err := parser.Parse(spelling)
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
	// A path that can match many values gives a list to a column that takes one, even if only one matches.
	if len(found) > 1 || (!x.query.Singular() && (x.asJSON || x.field.Type.Kind == rows.List)) {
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
