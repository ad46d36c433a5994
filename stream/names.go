package stream

// This file reports the names under columns that match nothing, as a misspelt one does.

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
)

// columnNames returns those that any table's options give.
func (r *routes) columnNames() (names []string) {
	for _, rules := range r.allRules() {
		names = append(names, rules.options.Names()...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func (r *run) noteMatched(names []string) {
	for _, name := range names {
		r.accounted[name] = true
	}
}

// tableInUse is a table that has had records.
type tableInUse struct {
	options *events.Options
	schema  *rows.Schema
}

// unmatchedNames returns the names in the tables' options that no record has had, and that no table has.
func unmatchedNames(tables []tableInUse, matched map[string]bool) (names []string) {
	for _, table := range tables {
		for _, name := range table.options.Names() {
			if table.schema != nil && !matched[name] && events.HasPath(table.schema.Fields, name) {
				matched[name] = true
			}
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return matched[name] })
}

func errUnmatched(names []string) error {
	return fmt.Errorf("no record has %s, which columns.drop, keep or types names; correct the spelling, "+
		"and write a nested field's whole path, as in user.email", strings.Join(names, ", "))
}

// warnOfUnmatched logs each name once. A later record may still have it, so no table halts.
func (s *session) warnOfUnmatched() {
	var tables []tableInUse
	for _, k := range s.sinks {
		if len(k.admitted) > 0 {
			tables = append(tables, tableInUse{&k.rules.options, k.schema})
		}
	}
	if names := unmatchedNames(tables, s.accounted); len(names) > 0 {
		s.log.Warn("the configuration names columns that were not met so far", zap.Error(errUnmatched(names)))
		s.noteMatched(names)
	}
}

// checkNames looks for the configured names in each partition's first and last records.
func (s *survey) checkNames(ctx context.Context) error {
	config := s.decoding(ctx)
	config.Names, config.MaxCells, config.HaltOnMisfit = s.routes.columnNames(), limitsFor(checkMemory).cells, false
	decoder, err := events.NewDecoder(config)
	if err != nil {
		return err
	}
	matched, seen := map[string]bool{}, map[string]*events.Table{}
	var tables []tableInUse
	visit := func(chunk events.Chunk) error {
		route := routeFunc(func(source events.Source) (*events.Table, error) {
			to, err := s.routes.route(chunk.Topic, source)
			if err != nil || to.rules == nil {
				return nil, err
			}
			name := to.name.String()
			if seen[name] == nil {
				seen[name] = &events.Table{Name: name, Schema: s.states[name].Schema, Options: &to.rules.options}
				tables = append(tables, tableInUse{&to.rules.options, s.states[name].Schema})
			}
			return seen[name], nil
		})
		return decoder.DecodeAll(chunk, route, func(_ events.Chunk, result events.Result) error {
			for _, name := range result.Matched {
				matched[name] = true
			}
			return nil
		})
	}
	for _, p := range checkpoint.Sorted(s.logs) {
		log := s.logs[p]
		head := min(log.Start+checkedRecords, log.Stable)
		if err := s.reread(ctx, p, log.Start, head, visit); err != nil {
			return err
		}
		if err := s.reread(ctx, p, max(head, log.Stable-checkedRecords), log.Stable, visit); err != nil {
			return err
		}
	}
	if names := unmatchedNames(tables, matched); len(names) > 0 {
		return errUnmatched(names)
	}
	return nil
}
