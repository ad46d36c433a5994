package admin

// This file sets up decoders for the commands that read records without applying them.

import (
	"context"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/stream"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

// tolerantDecoding configures a decoder that rejects a record which does not fit, and goes on with the others.
func tolerantDecoding(ctx context.Context, p *stream.Pipeline) events.Config {
	config := p.Decoding(ctx)
	config.HaltOnMisfit = false
	return config
}

// scratchTables gives a decoder copies of the surveyed tables, whose schemas it may extend. Its maps are by name.
type scratchTables struct {
	survey *survey.Survey
	copies map[string]*events.Table
	// rules has the rules of the tables that a record has been routed to.
	rules map[string]*route.Rules
}

func newScratchTables(s *survey.Survey) *scratchTables {
	return &scratchTables{survey: s, copies: map[string]*events.Table{}, rules: map[string]*route.Rules{}}
}

// get returns a table's copy, which starts with the stored schema.
func (t *scratchTables) get(name string) *events.Table {
	if t.copies[name] == nil {
		t.copies[name] = &events.Table{Name: name, Schema: t.survey.Loaded[name].Schema}
	}
	return t.copies[name]
}

func (t *scratchTables) forTopic(topic string) events.Tables {
	return route.TablesFunc(func(source checkpoint.Source) (*events.Table, error) {
		to, err := t.survey.Routes.Route(topic, source)
		if to.Dropped() {
			return nil, err
		}
		table := t.get(to.Table.String())
		table.Options = &to.Rules.Options
		t.rules[table.Name] = to.Rules
		return table, nil
	})
}

// unchangedCells splits a run's unchanged cells into those of one row and those of the rows after it. cells must hold
// none of an earlier row.
func unchangedCells(cells []events.Cell, row int) (own, rest []events.Cell) {
	count := 0
	for count < len(cells) && int(cells[count].Row) == row {
		count++
	}
	return cells[:count:count], cells[count:]
}
