package checkpoint

import "fmt"

// State is what a pipeline has stored, beside what its source holds.
//
// Its parts must be read in this order: the mark, the tables, the logs. Every table is then at least as far as
// the mark says, and every log reaches at least as far as any stored offset.
type State struct {
	Mark Mark
	// Tables holds, by name, the tables that the mark lists, and Routing.OnlyTable.
	Tables map[string]Table
	Logs   map[Partition]Log
	// FirstOffsets says where to begin in a partition for which nothing is stored.
	FirstOffsets map[Partition]int64
	Routing      Routing
}

// Table is the checkpoint of one table, as it was loaded.
type Table struct {
	// HasCommits is false for a table that does not exist, or that has only been given its schema.
	HasCommits bool
	// Offsets is nil when the table shows no trace of a pipeline.
	Offsets Offsets
	// Lost says why a table that holds a pipeline's rows has no offsets to trust.
	Lost error
}

// Routing is what resuming must know of the rules that lead records to tables.
type Routing struct {
	// Fingerprint changes when a record could go to another table than before.
	Fingerprint string
	// OnlyTable names the table that takes every record. It is empty if the records choose their tables.
	OnlyTable string
	// TableOf returns the table for a source's records in a topic, or "" if they are dropped.
	TableOf func(topic string, source Source) string
}

// LostOffsets says why a table's offsets cannot be trusted. It returns nil if they can.
func (s *State) LostOffsets(name string) error {
	table := s.Tables[name]
	if table.Lost == nil && table.HasCommits && table.Offsets == nil && s.Mark.Lists(name) {
		return fmt.Errorf("table %s was fed by this pipeline, but has no offsets: "+
			"it was replaced, or its lakefeed properties were removed", name)
	}
	return table.Lost
}

// AppliedUpTo returns how far a table has applied a partition. An idle table makes no commits, so it is as far
// as the low mark, unless it was rolled back.
func (s *State) AppliedUpTo(name string, p Partition) Position {
	stored := s.Tables[name].Offsets[p]
	marked := s.Mark.Offsets[p]
	rolledBack := stored.Next < s.Mark.Covers[p].Tables[name]
	if stored.Next > marked.Next || rolledBack {
		return stored.Position
	}
	return marked.Position
}

// SourceOf returns where a table's rows came from, as far as that was recorded.
func (s *State) SourceOf(name string, offsets Offsets) Source {
	source := offsets.Source()
	if source == (Source{}) && offsets != nil {
		return Source{Table: s.Mark.Sources[name]}
	}
	return source
}
