package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/lake"
)

// survey is what Kafka and the warehouse hold, from which to work out where to resume.
type survey struct {
	*Pipeline
	topics map[string]kafka.Topic
	logs   map[checkpoint.Partition]checkpoint.Log
	mark   checkpoint.Mark
	// states holds the fixed table and those that the mark lists, by name.
	states map[string]lake.State
	// begin is where each partition starts if nothing is stored for it.
	begin map[checkpoint.Partition]int64
	// incomplete holds, by name, why resume found that a table cannot be built from what Kafka has.
	incomplete map[string]error
}

// takeSurvey loads the tables that the given partitions feed, or all if that is nil.
func (p *Pipeline) takeSurvey(ctx context.Context, partitions []checkpoint.Partition) (*survey, error) {
	s := &survey{Pipeline: p, states: map[string]lake.State{}, incomplete: map[string]error{}}
	var err error
	// The mark comes first: every table is then at least as far as it says.
	if s.mark, err = p.marks.load(ctx); err != nil {
		return nil, err
	}
	if partitions == nil {
		partitions = checkpoint.Sorted(s.mark.Covers)
	}
	if err := s.loadTables(ctx, partitions); err != nil {
		return nil, err
	}
	// The logs come last: they then reach at least as far as any stored offset.
	if s.topics, err = p.findTopics(ctx); err != nil {
		return nil, err
	}
	if s.logs, err = p.logsOf(ctx, s.topics); err != nil {
		return nil, err
	}
	return s, s.findBeginnings(ctx)
}

func (s *survey) loadTables(ctx context.Context, partitions []checkpoint.Partition) error {
	handles := map[string]lake.Table{}
	if fixed, ok := s.routes.fixed(); ok {
		handles[fixed.String()] = s.table(fixed)
		partitions = nil
	}
	for _, partition := range partitions {
		for listed := range s.mark.Covers[partition].Tables {
			name, err := lake.ParseName(listed)
			if err != nil {
				return fmt.Errorf("the low mark is damaged: %w", err)
			}
			handles[listed] = s.table(name)
		}
	}
	states := make(map[string]*lake.State, len(handles))
	group, ctx := atOnce(ctx)
	for name, handle := range handles {
		state := new(lake.State)
		states[name] = state
		group.Go(func() (err error) {
			*state, err = handle.Load(ctx)
			return err
		})
	}
	err := group.Wait()
	for name, state := range states {
		s.states[name] = *state
	}
	return err
}

// findBeginnings applies startAt. "latest" holds only for a new pipeline: in a
// partition that appears later, every record is newer than the pipeline.
func (s *survey) findBeginnings(ctx context.Context) (err error) {
	var unmarked []checkpoint.Partition
	s.begin = map[checkpoint.Partition]int64{}
	for partition, log := range s.logs {
		s.begin[partition] = log.Start
		if _, marked := s.mark.Offsets[partition]; !marked {
			unmarked = append(unmarked, partition)
		}
		if s.Kafka.StartAt.Latest && len(s.mark.Offsets) == 0 {
			s.begin[partition] = log.Stable
		}
	}
	if at := s.Kafka.StartAt.Time; !at.IsZero() && len(unmarked) > 0 {
		offsets, err := s.kafka.OffsetsAt(ctx, unmarked, at)
		maps.Copy(s.begin, offsets)
		return err
	}
	return nil
}

// lost says why a table's offsets cannot be trusted, if they cannot.
func (s *survey) lost(name string) error {
	state := s.states[name]
	if state.Lost == nil && state.Schema != nil && state.Offsets == nil {
		for _, cover := range s.mark.Covers {
			if _, listed := cover.Tables[name]; listed {
				return fmt.Errorf("table %s was fed by this pipeline, but has no offsets: it was replaced, or its lakefeed properties were removed", name)
			}
		}
	}
	return state.Lost
}

// resume returns the position below which no table needs a record of the
// partition, and the cover that says so.
func (s *survey) resume(ctx context.Context, p checkpoint.Partition) (checkpoint.Position, checkpoint.Cover, error) {
	log := s.logs[p]
	old := s.mark.Covers[p]
	marked, known := s.mark.Offsets[p]
	if unused := marked.Next == old.Start && len(old.Tables) == 0; !known || unused && !log.Origin.Matches(marked.Origin) {
		marked.Position = checkpoint.Position{Origin: log.Origin, Next: s.begin[p]}
		old = checkpoint.Cover{Start: marked.Next, Routing: s.routes.fingerprint}
	}
	cover := checkpoint.Cover{Start: old.Start, Routing: s.routes.fingerprint, Tables: map[string]int64{}}
	at := marked.Position
	// New rules may lead old records to a table that does not have them.
	readAgain := old.Routing != cover.Routing

	recorded := old.Tables
	fixed, isFixed := s.routes.fixed()
	if isFixed {
		// A single table is its own checkpoint. The mark can only add the records
		// after its last commit that made no row.
		name := fixed.String()
		stored, has := s.states[name].Offsets[p]
		offset, listed := old.Tables[name]
		recorded = nil
		if has && (!listed || readAgain || stored.Next > at.Next) {
			at, readAgain, offset = stored.Position, false, stored.Next
		}
		if has || listed || s.lost(name) != nil {
			recorded = map[string]int64{name: offset}
		}
	}
	headLost := log.Start > old.Start && log.Origin.Matches(marked.Origin)
	if readAgain && headLost {
		for _, name := range s.newlyRouted(p.Topic) {
			cover.Tables[name] = at.Next
			s.noteIncomplete(name, p, old.Start, "is new under the present rules")
		}
	}
	for name, offset := range recorded {
		if err := s.lost(name); err != nil {
			return at, cover, fmt.Errorf("%w. Give it offsets with `%s --to OFFSET`, or remove the table to build it again", err, s.command("offsets reset"))
		}
		stored, has := s.states[name].Offsets[p]
		if !has && headLost {
			if s.stillFeeds(p.Topic, name) {
				cover.Tables[name] = offset
				s.noteIncomplete(name, p, old.Start, "is gone or was rolled back to its start")
			}
			continue
		}
		if !has {
			s.log.Warn("a table is gone or was rolled back to its start; reading again from the earliest offset",
				zap.String("table", name), zap.Stringer("partition", p))
			readAgain = true
			continue
		}
		if stored.Next < offset && stored.Next < at.Next {
			at = stored.Position
		}
		cover.Tables[name] = stored.Next
	}

	// Reading again must not hide a gap from the tables that carry on.
	if !readAgain || len(cover.Tables) > 0 {
		if err := s.checkResume(ctx, p, at); err != nil {
			return at, cover, s.withRemedy(err)
		}
	}
	if readAgain {
		if !log.Origin.Matches(at.Origin) || cover.Start > log.End {
			cover.Start = log.Start
		}
		at = checkpoint.Position{Next: max(cover.Start, log.Start)}
	}
	at.Origin = log.Origin
	return at, cover, nil
}

// stillFeeds reports whether the rules lead a source of the topic to the table, or may do so.
func (s *survey) stillFeeds(topic, table string) bool {
	sources := s.mark.Topics[topic]
	if len(sources) == 0 {
		return true
	}
	return slices.ContainsFunc(sources, func(source checkpoint.Source) bool {
		to, _ := s.routes.route(topic, events.Source(source))
		return to.rules != nil && to.name.String() == table
	})
}

// newlyRouted returns the tables that the topic's sources now lead to, and that the pipeline has never fed.
func (s *survey) newlyRouted(topic string) (names []string) {
	for _, source := range s.mark.Topics[topic] {
		to, _ := s.routes.route(topic, events.Source(source))
		fed := s.states[to.name.String()].Offsets != nil
		for _, cover := range s.mark.Covers {
			_, listed := cover.Tables[to.name.String()]
			fed = fed || listed
		}
		if to.rules != nil && !fed {
			names = append(names, to.name.String())
		}
	}
	return names
}

// noteIncomplete keeps a table from being built of a part of its records. It stays in the low mark until a reset.
func (s *survey) noteIncomplete(table string, p checkpoint.Partition, from int64, because string) {
	if s.incomplete[table] != nil {
		return
	}
	s.incomplete[table] = fmt.Errorf("table %s %s, and Kafka has deleted offsets %d-%d of partition %s, so it would lack their rows. "+
		"To build it from the rest, run `%s --to earliest`, and bring the older rows with a batch job or a new snapshot at the source",
		table, because, from, s.logs[p].Start-1, p, s.command("offsets reset"))
}

func (s *survey) checkResume(ctx context.Context, p checkpoint.Partition, at checkpoint.Position) error {
	if err := s.checkSame(ctx, p, at); err != nil {
		return err
	}
	return s.logs[p].CheckResume(p, at)
}

// checkSame returns a *checkpoint.Break unless the position is one of the present log.
func (s *survey) checkSame(ctx context.Context, p checkpoint.Partition, at checkpoint.Position) error {
	log := s.logs[p]
	if err := log.CheckSame(p, at); err != nil || at.Last.Sum == 0 {
		return err
	}
	same, err := s.kafka.Recognises(ctx, p, at.Last)
	if err == nil && !same {
		return log.Rewritten(p, at)
	}
	return err
}

// withRemedy adds to a break the command that gets past it.
func (s *Settings) withRemedy(err error) error {
	var broken *checkpoint.Break
	if !errors.As(err, &broken) {
		return err
	}
	return fmt.Errorf("%w. To go on from offset %d, run `%s --topic %s --partition %d --to %d`",
		err, broken.ResumeAt, s.command("offsets reset"), broken.Partition.Topic, broken.Partition.ID, broken.ResumeAt)
}
