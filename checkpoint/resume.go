package checkpoint

import (
	"maps"
	"slices"
)

// Resumption says how to go on in one partition.
type Resumption struct {
	// At is the position below which no table needs a record, and Cover is the cover of a low mark there.
	At    Position
	Cover Cover
	// BuildsOn is the stored position that the tables go on from. The caller must check that the log still has
	// its last record. It is the zero value when all tables start again.
	BuildsOn Position
	// Rebuilt names the tables that are gone or were rolled back to their start, and are built again.
	Rebuilt []string
	// Incomplete lists the tables that need records which the log has deleted. They must not be written.
	Incomplete []Incomplete
}

// Incomplete is a table that cannot be built, because the log has deleted the offsets in [From, To).
type Incomplete struct {
	Table string
	// NewlyRouted says that changed rules lead records to it. Otherwise it was removed or rolled back.
	NewlyRouted bool
	From, To    int64
}

// LostOffsetsError is the reason why a table has no offsets to resume from.
type LostOffsetsError struct{ Cause error }

func (e *LostOffsetsError) Error() string { return e.Cause.Error() }

func (e *LostOffsetsError) Unwrap() error { return e.Cause }

// resumer works out one Resumption.
type resumer struct {
	Resumption
	state     *State
	partition Partition
	log       Log
	// oldCover is the partition's cover in the stored low mark.
	oldCover Cover
	// readAgain is set when some table needs the pipeline's records from the first on.
	readAgain bool
	// headDeleted says that the log no longer has the pipeline's first records.
	headDeleted bool
}

// Resume works out where to read a partition from, so that no table misses a record. Its error is a *Break or
// a *LostOffsetsError, and the result then shows how far it got.
func (s *State) Resume(p Partition) (Resumption, error) {
	r := s.startAtMark(p)
	expected := r.oldCover.Tables
	if s.Routing.OnlyTable != "" {
		expected = r.followOnlyTable()
	}
	if r.readAgain && r.headDeleted {
		r.blockNewTables()
	}
	for _, name := range slices.Sorted(maps.Keys(expected)) {
		if err := r.followTable(name, expected[name]); err != nil {
			return r.Resumption, err
		}
	}

	// Even when reading starts again, the tables that carry on need the log to have every record from At on.
	if !r.readAgain || len(r.Cover.Tables) > 0 {
		if err := r.log.CheckResume(p, r.At); err != nil {
			return r.Resumption, err
		}
		r.BuildsOn = r.At
	}
	if r.readAgain {
		r.goBackToStart()
	}
	r.At.Origin = r.log.Origin
	return r.Resumption, nil
}

// startAtMark begins with the low mark, or with the configured first offset where there is no mark to keep to.
func (s *State) startAtMark(p Partition) *resumer {
	r := &resumer{state: s, partition: p, log: s.Logs[p], oldCover: s.Mark.Covers[p]}
	entry, hasMark := s.Mark.Offsets[p]
	r.At = entry.Position

	// A topic may be recreated before the pipeline has read anything from it.
	unread := r.At.Next == r.oldCover.Start && len(r.oldCover.Tables) == 0
	if !hasMark || (unread && !r.log.Origin.Matches(r.At.Origin)) {
		r.At = Position{Origin: r.log.Origin, Next: s.FirstOffsets[p]}
		r.oldCover = Cover{Start: r.At.Next, Routing: s.Routing.Fingerprint}
	}
	r.Cover = Cover{Start: r.oldCover.Start, Routing: s.Routing.Fingerprint, Tables: map[string]int64{}}
	// New rules may lead old records to a table that does not have them.
	r.readAgain = r.oldCover.Routing != s.Routing.Fingerprint
	r.headDeleted = r.log.Start > r.oldCover.Start && r.log.Origin.Matches(r.At.Origin)
	return r
}

// followOnlyTable resumes a pipeline with a single table at that table's offset. The mark is kept only where it is
// further ahead, past records that made no row. The result maps the table to its expected offset, or is nil.
func (r *resumer) followOnlyTable() map[string]int64 {
	name := r.state.Routing.OnlyTable
	stored, hasOffset := r.state.Tables[name].Offsets[r.partition]
	expected, listed := r.oldCover.Tables[name]
	if hasOffset && (!listed || r.readAgain || stored.Next > r.At.Next) {
		r.At = stored.Position
		r.readAgain = false
		expected = stored.Next
	}
	if hasOffset || listed || r.state.LostOffsets(name) != nil {
		return map[string]int64{name: expected}
	}
	return nil
}

// followTable goes back as far as one table needs, given the offset at which the mark expects it.
func (r *resumer) followTable(name string, expected int64) error {
	if lost := r.state.LostOffsets(name); lost != nil {
		return &LostOffsetsError{Cause: lost}
	}
	stored, hasOffset := r.state.Tables[name].Offsets[r.partition]
	switch {
	case hasOffset:
		rolledBack := stored.Next < expected
		if rolledBack && stored.Next < r.At.Next {
			r.At = stored.Position
		}
		r.Cover.Tables[name] = stored.Next
	case !r.headDeleted:
		r.Rebuilt = append(r.Rebuilt, name)
		r.readAgain = true
	case r.isStillFed(name):
		r.block(Incomplete{Table: name}, expected)
	}
	return nil
}

// isStillFed reports whether the present rules may lead a record of the partition to the table.
func (r *resumer) isStillFed(name string) bool {
	topic := r.partition.Topic
	sources := r.state.Mark.Topics[topic]
	if len(sources) == 0 {
		return true
	}
	return slices.ContainsFunc(sources, func(source Source) bool {
		return r.state.Routing.TableOf(topic, source) == name
	})
}

// blockNewTables finds the tables that changed rules lead the topic's sources to, and that were never fed.
func (r *resumer) blockNewTables() {
	topic := r.partition.Topic
	for _, source := range r.state.Mark.Topics[topic] {
		name := r.state.Routing.TableOf(topic, source)
		wasFed := r.state.Tables[name].Offsets != nil || r.state.Mark.Lists(name)
		if name != "" && !wasFed {
			r.block(Incomplete{Table: name, NewlyRouted: true}, r.At.Next)
		}
	}
}

// block keeps a table from being built from a part of its records. The table stays in the cover, so that every later
// start finds it incomplete too, until a reset.
func (r *resumer) block(table Incomplete, offset int64) {
	table.From, table.To = r.oldCover.Start, r.log.Start
	r.Incomplete = append(r.Incomplete, table)
	r.Cover.Tables[table.Table] = offset
}

// goBackToStart resumes at the pipeline's first record, or at the first that the log still has.
func (r *resumer) goBackToStart() {
	if !r.log.Origin.Matches(r.At.Origin) || r.Cover.Start > r.log.End {
		r.Cover.Start = r.log.Start
	}
	r.At = Position{Next: max(r.Cover.Start, r.log.Start)}
}
