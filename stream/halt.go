package stream

// This file halts a table at a record that it cannot take. The other tables go on, and the low mark stays at that
// record.

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/lake"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/route"
)

// haltError says where a table stopped, why, and how to resume it.
func haltError(name lake.Name, p checkpoint.Partition, halt events.Halt) error {
	cause := halt.Err
	if errors.Is(cause, events.ErrNoStoredValue) {
		cause = fmt.Errorf("%w. Load the table's rows with a batch job, after which it goes on by itself", cause)
	}
	if halt.Misfit {
		cause = fmt.Errorf("%w. To go on without this change, set onError: deadLetter", cause)
	}
	return fmt.Errorf("table %s stopped at offset %d of partition %s: %w", name, halt.Offset, p, cause)
}

// stopError is why a pipeline with onError: stop ends.
func stopError(bad deadletter.Letter) error {
	return fmt.Errorf("stopped at offset %d of partition %s, as onError asks: %s. "+
		"Repair the cause, or set onError: deadLetter to go past it", bad.Offset, bad.From(), bad.Reason)
}

func (s *tableSet) halt(t *table, p checkpoint.Partition, halt events.Halt) {
	err := haltError(t.name, p, halt)
	s.lock.Lock()
	t.halt = err
	s.lock.Unlock()
	t.lacksRows = errors.Is(halt.Err, events.ErrNoStoredValue)
	s.awaited.noteHalt(t.name, t.lacksRows)
	s.board.tableHalted(t.name, err)
	s.reportHalt(err)
}

func (s *tableSet) reportHalt(err error) {
	s.board.addHalt(err)
	if !s.onlyTableHalted() && !s.dryRun {
		s.log.Error("a table has stopped; the others go on", zap.Error(err))
	}
}

// onlyTableHalted reports whether the pipeline has a single table, which has halted and will not be retried.
func (s *tableSet) onlyTableHalted() bool {
	only, exists := s.Routes.Only()
	t := s.byName[only.Table]
	if !exists || t == nil || t.halt == nil {
		return false
	}
	waitsForRows := t.lacksRows && s.goal == nil
	return !waitsForRows
}

// stayAt keeps a halted table's offset at the first position that it missed in a partition.
func (t *table) stayAt(p checkpoint.Partition, at checkpoint.Position) {
	if _, stays := t.intake.HaltedAt[p]; !stays {
		t.intake.HaltedAt[p] = at
	}
}

// checkTruncate returns an error, at which the table halts, unless emptying it is certainly what the source did or
// what the configuration asks for. A truncate is ordered only against its own partition, and a table with several
// sources would lose the rows of the others.
func (s *tableSet) checkTruncate(t *table, p checkpoint.Partition) error {
	const remedy = "set truncates: apply to empty the table in the order that events are read, " +
		"or truncates: skip to keep its rows"
	policy := t.rules.Truncates
	keepsDeletedRows := t.rules.Options.Mode == events.SoftDelete
	switch {
	case policy == route.StopAtTruncates, policy == "" && keepsDeletedRows:
		return fmt.Errorf("the source table was truncated; %s", remedy)
	case policy == "" && !s.isFedOnlyBy(t, p):
		return fmt.Errorf("the source table was truncated, and the table is fed by several partitions or sources, "+
			"so it is not known which rows came first; %s", remedy)
	}
	return nil
}

func (s *tableSet) isFedOnlyBy(t *table, p checkpoint.Partition) bool {
	for other := range t.intake.Fed {
		if other != p {
			return false
		}
	}
	for other := range t.applied {
		if other != p {
			return false
		}
	}
	return s.survey.HasOnePartition(p.Topic) && t.source != checkpoint.ManySources
}
