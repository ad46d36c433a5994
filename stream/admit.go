package stream

import (
	"errors"
	"fmt"
	"maps"
	"math"
	"strings"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// maxTables stops a stream whose events name a new table each.
const maxTables = 10_000

// admit opens a destination's table, and settles whether its source may feed it.
func (s *session) admit(to destination) (err error) {
	sink := s.sinks[to.name]
	if sink == nil {
		if sink, err = s.openSink(to); err != nil {
			return err
		}
	}
	if _, settled := sink.admitted[to.source]; settled {
		return nil
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	sink.admitted[to.source] = sink.admitSource(to)
	return nil
}

func (s *session) openSink(to destination) (*sink, error) {
	if len(s.sinks) == maxTables {
		return nil, fmt.Errorf("%s is past the limit of %d tables a pipeline; narrow tables.include, or merge tables with tables.rename", to.name, maxTables)
	}
	state, err := s.table(to.name).Load(s.work)
	if err != nil {
		return nil, err
	}
	s.survey.states[to.name.String()] = state
	return s.openLoaded(to)
}

// openLoaded opens a table whose state the survey has.
func (s *session) openLoaded(to destination) (*sink, error) {
	table, state := s.table(to.name), s.survey.states[to.name.String()]
	if err := checkKey(state.Schema, &to.rules.options); err != nil {
		return nil, fmt.Errorf("table %s: %w", to.name, err)
	}
	writer, schema, err := s.openWriter(to, table, state)
	if err != nil {
		return nil, err
	}
	opened := &sink{
		name: to.name, rules: to.rules, writer: writer, schema: schema,
		applied: state.Offsets, stored: state.Offsets,
		source: s.survey.storedSource(to.name.String()), admitted: map[checkpoint.Source]error{},
		halt: s.survey.incomplete[to.name.String()], stops: s.stopsOf(to.name),
		fed: map[checkpoint.Partition]bool{}, held: map[checkpoint.Partition]checkpoint.Position{},
	}
	if _, fixed := s.routes.fixed(); fixed {
		for p := range s.started {
			opened.fed[p] = true
		}
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.sinks[to.name] = opened
	return opened, nil
}

func (s *session) openWriter(to destination, table lake.Table, state lake.State) (lake.Writer, *rows.Schema, error) {
	if s.dry || s.survey.incomplete[to.name.String()] != nil {
		writer, err := table.NewWriter(s.work, to.rules.layout)
		return writer, state.Schema, err
	}
	if err := s.checkOffsets(to.name.String()); err != nil {
		return nil, nil, err
	}
	if err := table.Repair(s.work); err != nil {
		return nil, nil, err
	}
	return s.backfills.openWriter(s.run, to, state.Schema)
}

// checkOffsets makes sure that a table can go on from where this session began,
// and has the low mark cover it. A table that cannot is entered in the mark as
// rolled back, so that the next session, or a reset, starts from its offsets.
func (s *session) checkOffsets(name string) error {
	state := s.survey.states[name]
	behind := map[checkpoint.Partition]bool{}
	var problems []error
	for p, began := range s.started {
		stored, has := state.Offsets[p]
		recorded, listed := s.covers[p].Tables[name]
		if !listed {
			recorded = began.Next
		}
		switch {
		case state.Lost != nil || !has && listed || has && stored.Next < recorded:
			behind[p] = true
		case has:
			if err := s.checkAhead(p, stored.Position); err != nil {
				behind[p], problems = true, append(problems, fmt.Errorf("table %s: %w", name, err))
			}
			s.covers[p].Tables[name] = stored.Next
		}
	}
	if len(behind) == 0 {
		return nil
	}
	unmoved := map[checkpoint.Partition]checkpoint.Position{}
	for p := range behind {
		s.covers[p].Tables[name], unmoved[p] = math.MaxInt64, s.marked[p].Position
	}
	if err := s.saveMark(unmoved); err != nil {
		return err
	}
	if len(problems) > 0 {
		return errors.Join(problems...)
	}
	return errReplan
}

// checkAhead checks that a position at or past the low mark is one of the present log.
func (s *session) checkAhead(p checkpoint.Partition, at checkpoint.Position) error {
	log := s.survey.logs[p]
	if at.Next > log.End {
		// The partition's last owner may have committed since the survey.
		bounds, err := s.kafka.Bounds(s.work, []checkpoint.Partition{p})
		if err != nil {
			return err
		}
		log.End = bounds[p].End
	}
	return s.withRemedy(log.CheckSame(p, at))
}

// checkKey refuses a configured key or mode that an existing table does not have.
func checkKey(schema *rows.Schema, options *events.Options) error {
	if schema == nil || len(schema.Key) == 0 {
		return nil
	}
	key := events.KeyNames(schema)
	asSet := func(names []string) map[string]bool {
		set := map[string]bool{}
		for _, name := range names {
			set[strings.ToLower(name)] = true
		}
		return set
	}
	switch {
	case options.Mode == events.ChangeLog:
		return fmt.Errorf("it has the key [%s], so it cannot be a change log; write to another table", strings.Join(key, ", "))
	case len(options.Key) > 0 && !maps.Equal(asSet(key), asSet(options.Key)):
		return fmt.Errorf("its key is [%s], and the configuration says [%s]; make them agree, or write to another table",
			strings.Join(key, ", "), strings.Join(options.Key, ", "))
	}
	return nil
}
