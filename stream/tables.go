package stream

// This file opens the tables of a session, and holds what decoding must know of them.

import (
	"fmt"
	"maps"
	"slices"
	"sync"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/internal/partial"
	"lakefeed/stream/internal/sink"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/route"
)

// maxTables stops a stream whose events each name a new table.
const maxTables = 10_000

// table is the router's state of one table.
type table struct {
	name   lake.Name
	rules  *route.Rules
	writer *tableWriter
	// applied is the table's offsets when it was opened. The records below them are skipped.
	applied checkpoint.Offsets
	// haltPoints holds the records at which an earlier session found that the table must halt.
	haltPoints haltPoints

	// The router changes these four under the table set's lock, because decode workers read them.
	schema *rows.Schema
	source checkpoint.Source
	// refusals has an entry for each source that was met: nil if it may feed the table, or else why not.
	refusals map[checkpoint.Source]error
	halt     error

	// lacksRows says that the halt may end once the table has more rows.
	lacksRows bool
	intake    checkpoint.Intake
	// pending is what has not been handed to the writer yet.
	pending  changes
	schedule schedule
}

// changes is what some records do to one table.
type changes struct {
	// truncate empties the table before the rows.
	truncate bool
	rows     partial.Buffer
	count    int64
	// skipped says that a delete or a truncate was dropped, because the table has no columns yet.
	skipped bool
}

func (c *changes) isEmpty() bool { return c.rows.IsEmpty() && !c.skipped }

func (t *table) hasMet(source checkpoint.Source) bool {
	_, met := t.refusals[source]
	return met
}

// tableSet is the open tables of a session. Only the router changes it.
type tableSet struct {
	*scope
	letters *letterQueue
	// all is in the order of opening.
	all     []*table
	writers sync.WaitGroup

	// lock guards what decode workers read: the maps below, and some fields of each table.
	lock   sync.RWMutex
	byName map[lake.Name]*table
	// topicSources gives the sources that each topic has carried, and guessedSources stands in where there are none.
	// A tombstone names no source, so the decoder gives it one of these.
	topicSources, guessedSources map[string][]checkpoint.Source
}

func newTableSet(s *scope, letters *letterQueue) *tableSet {
	set := &tableSet{
		scope: s, letters: letters, byName: map[lake.Name]*table{},
		topicSources: map[string][]checkpoint.Source{}, guessedSources: map[string][]checkpoint.Source{},
	}
	for _, topic := range s.survey.Listing.Topics() {
		set.topicSources[topic] = s.survey.Mark.Topics[topic]
		set.guessedSources[topic] = s.survey.TopicSources(topic)
	}
	return set
}

// openKnown opens the table that takes every record, if there is one, and reports the tables that cannot go on.
func (s *tableSet) openKnown() error {
	only, exists := s.Routes.Only()
	if exists && len(s.plan.Positions) > 0 {
		if err := s.add(s.survey.Loaded[only.Table.String()], only.Rules); err != nil {
			return err
		}
		// Such a table is the pipeline's checkpoint, so it takes the offsets of all partitions.
		for p := range s.plan.Positions {
			s.byName[only.Table].intake.Fed[p] = true
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.plan.Incomplete)) {
		s.reportHalt(s.plan.Incomplete[name])
	}
	return nil
}

// open loads the destinations' tables that are not open yet, in parallel, and starts their writers.
func (s *tableSet) open(destinations []route.Destination) error {
	var names []lake.Name
	rules := map[lake.Name]*route.Rules{}
	for _, to := range destinations {
		if s.byName[to.Table] != nil || rules[to.Table] != nil {
			continue
		}
		if len(s.all)+len(names) == maxTables {
			return fmt.Errorf("%s is past the limit of %d tables a pipeline; narrow tables.include, "+
				"or merge tables with tables.rename", to.Table, maxTables)
		}
		names = append(names, to.Table)
		rules[to.Table] = to.Rules
	}
	loaded, err := s.survey.Load(s.work, names)
	if err != nil {
		return err
	}
	for _, table := range loaded {
		if err := s.add(table, rules[table.Name]); err != nil {
			return err
		}
	}
	return nil
}

// add checks a loaded table, and starts its writer.
func (s *tableSet) add(loaded survey.Table, rules *route.Rules) error {
	destination, err := sink.New(s.work, s.sinkLake, loaded, rules)
	if err != nil {
		return err
	}
	incomplete := s.plan.Incomplete[loaded.Name.String()]
	if incomplete == nil && !s.dryRun {
		if err := s.survey.CheckTable(s.work, s.plan, loaded); err != nil {
			return err
		}
	}
	t := &table{
		name:       loaded.Name,
		rules:      rules,
		writer:     newTableWriter(s.scope, destination, s.letters, s.schemaOf),
		applied:    loaded.Offsets,
		haltPoints: s.awaited.haltPointsOf(loaded.Name),
		schema:     destination.Schema,
		source:     s.survey.SourceOf(loaded.Name.String(), loaded.Offsets),
		refusals:   map[checkpoint.Source]error{},
		halt:       incomplete,
		intake:     checkpoint.Intake{Fed: map[checkpoint.Partition]bool{}, HaltedAt: checkpoint.Positions{}},
		schedule:   schedule{pace: pace{interval: s.Commit.Interval}},
	}
	if incomplete != nil {
		s.board.tableHalted(t.name, incomplete)
	}
	s.writers.Go(t.writer.run)
	s.all = append(s.all, t)
	s.lock.Lock()
	defer s.lock.Unlock()
	s.byName[t.name] = t
	return nil
}

// admit opens a destination's table, and settles whether its source may feed it.
func (s *tableSet) admit(to route.Destination) error {
	if s.byName[to.Table] == nil {
		if err := s.open([]route.Destination{to}); err != nil {
			return err
		}
	}
	t := s.byName[to.Table]
	if t.hasMet(to.Source) {
		return nil
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	t.source, t.refusals[to.Source] = to.Admit(t.source)
	return nil
}

// finishWriters returns once each writer has made the commits that it was asked for.
func (s *tableSet) finishWriters() {
	for _, t := range s.all {
		t.writer.close()
	}
	s.writers.Wait()
}

func (s *tableSet) setSchema(t *table, schema *rows.Schema) {
	s.lock.Lock()
	defer s.lock.Unlock()
	t.schema = schema
}

// schemaOf returns a table's newest schema, or nil. Any goroutine may call it.
func (s *tableSet) schemaOf(name lake.Name) *rows.Schema {
	s.lock.RLock()
	defer s.lock.RUnlock()
	if t := s.byName[name]; t != nil && t.schema != nil {
		return t.schema
	}
	return s.survey.Schema(name)
}

// sourcesOf returns a topic's sources for a decoder, and how many of them were seen and not guessed.
// Any goroutine may call it.
func (s *tableSet) sourcesOf(topic string) (sources []checkpoint.Source, seen int) {
	s.lock.RLock()
	defer s.lock.RUnlock()
	if sources := s.topicSources[topic]; len(sources) > 0 {
		return sources, len(sources)
	}
	return s.guessedSources[topic], 0
}

// addSources adds the sources that a topic's records have named to those that it is known to carry.
func (s *tableSet) addSources(topic string, named []checkpoint.Source) {
	known := s.topicSources[topic]
	// Most topics carry one source, and then every part names just that.
	if slices.Equal(known, named) {
		return
	}
	all := checkpoint.AddSources(known, named)
	if len(all) == len(known) || len(all) > maxTables {
		return
	}
	s.lock.Lock()
	defer s.lock.Unlock()
	s.topicSources[topic] = all
}
