// Package survey reads what a pipeline has stored and what its source holds. It does the I/O for the rules of
// package checkpoint, and adds to their errors the command that gets past each. Start at Take.
package survey

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/configs"
	"lakefeed/formats/events"
	"lakefeed/formats/rows"
	"lakefeed/lake"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/route"
	"lakefeed/stream/source"
)

// TablesAtOnce is how many tables are loaded at the same time.
const TablesAtOnce = 64

// Pipeline is what a survey looks at.
type Pipeline struct {
	Source  source.Source
	Marks   *lowmark.Store
	Routes  *route.Routes
	StartAt configs.StartAt
	// Handle returns the handle through which a table is to be loaded.
	Handle func(lake.Name) lake.Table
	// Command returns the command line that runs one of lakefeed's commands on this pipeline.
	Command func(name string) string
}

// Survey is a pipeline's low mark, tables and logs as Take read them. It does not change afterwards, so any goroutine
// may read it.
type Survey struct {
	Pipeline
	checkpoint.State
	Listing source.Listing
	// Loaded has the same keys as State.Tables.
	Loaded map[string]Table

	// partitionCounts is by topic.
	partitionCounts map[string]int
}

// Table is a table as it was loaded.
type Table struct {
	lake.State
	Name   lake.Name
	Handle lake.Table
	// hasCommits is false while a Paimon table has its schema and no snapshot, as during its first commit.
	hasCommits bool
}

// Checkpoint returns what package checkpoint must know of the table.
func (t Table) Checkpoint() checkpoint.Table {
	return checkpoint.Table{HasCommits: t.hasCommits, Offsets: t.Offsets, Lost: t.Lost}
}

// Take surveys the pipeline. Of its tables, it loads those that are fed by a partition for which wanted is true.
func Take(ctx context.Context, of Pipeline, wanted func(checkpoint.Partition) bool) (*Survey, error) {
	s := &Survey{Pipeline: of}
	s.Routing = of.Routes.Routing()
	// checkpoint.State explains the order of these steps.
	var err error
	s.Mark, err = of.Marks.Load(ctx)
	if err != nil {
		return nil, err
	}
	if err := s.loadTables(ctx, wanted); err != nil {
		return nil, err
	}
	if err := s.loadLogs(ctx); err != nil {
		return nil, err
	}
	return s, s.findFirstOffsets(ctx)
}

func (s *Survey) loadTables(ctx context.Context, wanted func(checkpoint.Partition) bool) error {
	names, err := s.tablesToLoad(wanted)
	if err != nil {
		return err
	}
	tables, err := s.Load(ctx, names)
	if err != nil {
		return err
	}
	s.Loaded = map[string]Table{}
	s.Tables = map[string]checkpoint.Table{}
	for _, table := range tables {
		s.Loaded[table.Name.String()] = table
		s.Tables[table.Name.String()] = table.Checkpoint()
	}
	return nil
}

func (s *Survey) tablesToLoad(wanted func(checkpoint.Partition) bool) ([]lake.Name, error) {
	if only, exists := s.Routes.Only(); exists {
		return []lake.Name{only.Table}, nil
	}
	return ListedTables(s.Mark, wanted)
}

// ListedTables returns, in order, the tables that a mark lists for the wanted partitions.
func ListedTables(mark checkpoint.Mark, wanted func(checkpoint.Partition) bool) ([]lake.Name, error) {
	listed := map[string]int64{}
	for p, cover := range mark.Covers {
		if wanted(p) {
			maps.Copy(listed, cover.Tables)
		}
	}
	var names []lake.Name
	for _, text := range slices.Sorted(maps.Keys(listed)) {
		name, err := lake.ParseName(text)
		if err != nil {
			return nil, fmt.Errorf("the low mark is damaged: %w", err)
		}
		names = append(names, name)
	}
	return names, nil
}

// AllPartitions wants every partition.
func AllPartitions(checkpoint.Partition) bool { return true }

// Load reads the newest state of some tables, several at a time.
func (p Pipeline) Load(ctx context.Context, names []lake.Name) ([]Table, error) {
	tables := make([]Table, len(names))
	var group errgroup.Group
	group.SetLimit(TablesAtOnce)
	for i, name := range names {
		table := &tables[i]
		table.Name = name
		table.Handle = p.Handle(name)
		group.Go(func() error { return table.load(ctx) })
	}
	err := group.Wait()
	return tables, err
}

func (t *Table) load(ctx context.Context) (err error) {
	t.State, err = t.Handle.Load(ctx)
	if err != nil || t.Schema == nil {
		return err
	}
	t.hasCommits = t.Offsets != nil || len(t.Handle.Describe().Snapshots) > 0
	return nil
}

func (s *Survey) loadLogs(ctx context.Context) (err error) {
	s.Listing, err = s.Source.Discover(ctx)
	if err != nil {
		return err
	}
	s.partitionCounts = map[string]int{}
	for _, p := range s.Listing.Partitions {
		s.partitionCounts[p.Topic]++
	}
	s.Logs, err = s.Source.Logs(ctx, s.Listing.Partitions)
	return err
}

// findFirstOffsets applies startAt. "latest" holds only for a new pipeline: in a partition that appears later,
// every record is newer than the pipeline.
func (s *Survey) findFirstOffsets(ctx context.Context) error {
	s.FirstOffsets = source.Offsets{}
	var unmarked []checkpoint.Partition
	for _, p := range s.Listing.Partitions {
		s.FirstOffsets[p] = s.Logs[p].Start
		if s.StartAt.Latest && len(s.Mark.Offsets) == 0 {
			s.FirstOffsets[p] = s.Logs[p].Stable
		}
		if _, marked := s.Mark.Offsets[p]; !marked {
			unmarked = append(unmarked, p)
		}
	}
	if s.StartAt.Time.IsZero() || len(unmarked) == 0 {
		return nil
	}
	offsets, err := s.Source.OffsetsAt(ctx, unmarked, s.StartAt.Time)
	maps.Copy(s.FirstOffsets, offsets)
	return err
}

// Schema returns a loaded table's schema. It is nil if the table does not exist, or was not loaded.
func (s *Survey) Schema(name lake.Name) *rows.Schema { return s.Loaded[name.String()].Schema }

// HasOnePartition reports whether all of a topic's records have one order.
func (s *Survey) HasOnePartition(topic string) bool { return s.partitionCounts[topic] == 1 }

// Range returns the offsets [from, to) of a partition.
func (s *Survey) Range(p checkpoint.Partition, from, to int64) source.Range {
	return source.Range{Partition: p, Origin: s.Logs[p].Origin, From: from, To: to}
}

// Reread visits a partition's records in [from, to), as chunks that are ready to decode.
func (s *Survey) Reread(
	ctx context.Context, p checkpoint.Partition, from, to int64, visit func(events.Chunk) error,
) error {
	sources := s.TopicSources(p.Topic)
	return s.Range(p, from, to).EachPart(ctx, s.Source, func(chunk events.Chunk) error {
		chunk.Sources = sources
		return visit(chunk)
	})
}

// TopicSources returns the sources that a topic has carried. Where the low mark does not say, it guesses them
// from the tables that the topic has fed.
func (s *Survey) TopicSources(topic string) []checkpoint.Source {
	if recorded := s.Mark.Topics[topic]; len(recorded) > 0 {
		return recorded
	}
	var sources []checkpoint.Source
	for _, name := range s.tablesFedBy(topic) {
		stored := s.SourceOf(name, s.Tables[name].Offsets)
		if guess, found := s.Routes.GuessSource(topic, name, stored); found {
			sources = append(sources, guess)
		}
	}
	return sources
}

func (s *Survey) tablesFedBy(topic string) []string {
	var names []string
	only := s.Routing.OnlyTable
	for id := range int32(s.partitionCounts[topic]) {
		p := checkpoint.Partition{Topic: topic, ID: id}
		names = slices.AppendSeq(names, maps.Keys(s.Mark.Covers[p].Tables))
		if only != "" && s.Tables[only].Offsets[p].Next > 0 {
			names = append(names, only)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
