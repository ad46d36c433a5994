package survey

import (
	"context"
	"errors"
	"fmt"
	"maps"

	"lakefeed/checkpoint"
	"lakefeed/stream/source"
)

// Plan says where to read some partitions from.
type Plan struct {
	Positions checkpoint.Positions
	Covers    checkpoint.Covers
	// Incomplete says, by name, why a table must not be written.
	Incomplete map[string]error
	// Rebuilt lists, for each partition, the tables that are built again from its first records.
	Rebuilt map[checkpoint.Partition][]string
}

// Only returns a copy whose Positions has only the kept partitions. The other fields are shared, and not narrowed.
func (p Plan) Only(kept map[checkpoint.Partition]bool) Plan {
	p.Positions = maps.Clone(p.Positions)
	maps.DeleteFunc(p.Positions, func(partition checkpoint.Partition, _ checkpoint.Position) bool {
		return !kept[partition]
	})
	return p
}

// Plan works out where to resume. Its error names every partition that needs an operator's reset, and the plan
// then shows how far it got.
func (s *Survey) Plan(ctx context.Context, partitions []checkpoint.Partition) (Plan, error) {
	plan := Plan{
		Positions: checkpoint.Positions{}, Covers: checkpoint.Covers{},
		Incomplete: map[string]error{}, Rebuilt: map[checkpoint.Partition][]string{},
	}
	var breaks []error
	for _, p := range partitions {
		if _, exists := s.Logs[p]; !exists {
			return plan, source.ErrLogChanged
		}
		resumption, err := s.Resume(p)
		if err == nil {
			err = s.checkLastRecord(ctx, p, resumption.BuildsOn)
		}
		s.addToPlan(&plan, p, resumption)
		if _, isBreak := errors.AsType[*checkpoint.Break](err); isBreak {
			breaks = append(breaks, s.withRemedy(err))
		} else if err != nil {
			return plan, s.withRemedy(err)
		}
	}
	return plan, errors.Join(breaks...)
}

func (s *Survey) addToPlan(plan *Plan, p checkpoint.Partition, resumption checkpoint.Resumption) {
	plan.Positions[p] = resumption.At
	plan.Covers[p] = resumption.Cover
	if len(resumption.Rebuilt) > 0 {
		plan.Rebuilt[p] = resumption.Rebuilt
	}
	for _, table := range resumption.Incomplete {
		if plan.Incomplete[table.Table] == nil {
			plan.Incomplete[table.Table] = s.incompleteError(p, table)
		}
	}
}

func (s *Survey) incompleteError(p checkpoint.Partition, table checkpoint.Incomplete) error {
	cause := "is gone or was rolled back to its start"
	if table.NewlyRouted {
		cause = "is new under the present rules"
	}
	return fmt.Errorf("table %s %s, and Kafka has deleted offsets %d-%d of partition %s, so it would lack their rows. "+
		"To build it from the rest, run `%s --to earliest`, and bring the older rows with a batch job or a new "+
		"snapshot at the source", table.Table, cause, table.From, table.To-1, p, s.Command("offsets reset"))
}

// CheckSame returns a *checkpoint.Break unless the position was taken from the present log. Unlike
// checkpoint.Log.CheckSame, it also asks the source for the position's last record.
func (s *Survey) CheckSame(ctx context.Context, p checkpoint.Partition, at checkpoint.Position) error {
	if err := s.Logs[p].CheckSame(p, at); err != nil {
		return err
	}
	return s.checkLastRecord(ctx, p, at)
}

// checkLastRecord notices a log that was cut short and filled again, which its bounds do not show.
func (s *Survey) checkLastRecord(ctx context.Context, p checkpoint.Partition, at checkpoint.Position) error {
	if at.Last == (checkpoint.Fingerprint{}) {
		return nil
	}
	same, err := s.Source.Recognises(ctx, p, at.Last)
	if err != nil || same {
		return err
	}
	return s.Logs[p].Rewritten(p, at)
}

// BehindError is about a table that was loaded after reading had begun, and cannot go on from there.
// The caller must list the table in the low mark as rolled back, so that the next start, or a reset, begins from its
// offsets.
type BehindError struct {
	Table      string
	Partitions []checkpoint.Partition
	// Breaks is set if starting again is not enough, because the table's offsets are from another log.
	Breaks error
}

func (e *BehindError) Error() string {
	return fmt.Sprintf("table %s must be read from an earlier offset", e.Table)
}

// CheckTable returns a *BehindError unless a table can go on from where the plan has reading begin.
func (s *Survey) CheckTable(ctx context.Context, plan Plan, table Table) error {
	name := table.Name.String()
	behind := &BehindError{Table: name}
	for _, p := range checkpoint.Sorted(plan.Positions) {
		if table.Checkpoint().IsBehind(name, p, plan.Positions[p].Next, plan.Covers[p]) {
			behind.Partitions = append(behind.Partitions, p)
			continue
		}
		stored, hasOffset := table.Offsets[p]
		if !hasOffset {
			continue
		}
		log, err := s.logReaching(ctx, p, stored.Next)
		if err != nil {
			return err
		}
		if err := log.CheckSame(p, stored.Position); err != nil {
			behind.Partitions = append(behind.Partitions, p)
			behind.Breaks = errors.Join(behind.Breaks, fmt.Errorf("table %s: %w", name, s.withRemedy(err)))
		}
	}
	if len(behind.Partitions) == 0 {
		return nil
	}
	return behind
}

// logReaching asks for a log's end again if an offset is past it: the partition's last owner may have committed
// since the survey.
func (s *Survey) logReaching(ctx context.Context, p checkpoint.Partition, offset int64) (checkpoint.Log, error) {
	log := s.Logs[p]
	if offset <= log.End {
		return log, nil
	}
	logs, err := s.Source.Logs(ctx, []checkpoint.Partition{p})
	log.End = logs[p].End
	return log, err
}

// withRemedy adds the command that gets past an error of package checkpoint.
func (s *Survey) withRemedy(err error) error {
	reset := s.Command("offsets reset")
	if broken, is := errors.AsType[*checkpoint.Break](err); is {
		return fmt.Errorf("%w. To go on from offset %d, run `%s --topic %s --partition %d --to %d`",
			err, broken.ResumeAt, reset, broken.Partition.Topic, broken.Partition.ID, broken.ResumeAt)
	}
	if _, is := errors.AsType[*checkpoint.LostOffsetsError](err); is {
		return fmt.Errorf("%w. Give it offsets with `%s --to OFFSET`, or remove the table to build it again",
			err, reset)
	}
	return err
}
