package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/lake"
)

// PartitionOffsets is where a pipeline stands in one partition.
type PartitionOffsets struct {
	Pipeline  string `json:"pipeline"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// Next is the offset at which the pipeline would resume.
	Next     int64 `json:"next"`
	LogStart int64 `json:"logStart"`
	LogEnd   int64 `json:"logEnd"`
	Lag      int64 `json:"lag"`
	// Tables gives each table's own offset.
	Tables map[string]int64 `json:"tables"`
	// Problem says why the pipeline would stop instead.
	Problem string `json:"problem,omitempty"`
}

// Offsets reports on every partition, and changes nothing.
func (p *Pipeline) Offsets(ctx context.Context) ([]PartitionOffsets, error) {
	s, err := p.takeSurvey(ctx, nil)
	if err != nil {
		return nil, p.wrap(err)
	}
	var all []PartitionOffsets
	for _, partition := range checkpoint.Sorted(s.logs) {
		at, cover, err := s.resume(ctx, partition)
		log := s.logs[partition]
		shown := PartitionOffsets{
			Pipeline: p.Name, Topic: partition.Topic, Partition: partition.ID, Next: at.Next,
			LogStart: log.Start, LogEnd: log.End, Lag: max(0, log.Stable-at.Next), Tables: cover.Tables,
		}
		if mayPass(err) {
			return nil, p.wrap(err)
		} else if err != nil {
			shown.Problem = err.Error()
		}
		for _, name := range slices.Sorted(maps.Keys(cover.Tables)) {
			if shown.Problem == "" && s.incomplete[name] != nil {
				shown.Problem = s.incomplete[name].Error()
			}
		}
		all = append(all, shown)
	}
	return all, nil
}

// Reset asks to move a pipeline's offsets.
type Reset struct {
	// Topic and Partition narrow the reset, when set.
	Topic     string
	Partition *int32
	// The target is the first of these that is set, and else the earliest offset.
	Offset *int64
	Time   time.Time
	Latest bool
	// Rewind also moves back tables that have applied records past the target.
	// They apply them again, so a table without a key gets them twice.
	Rewind bool
}

// Moved is what a reset did to one table's offset in one partition.
type Moved struct {
	Table     string `json:"table"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	// From is nil when the table had no offset.
	From *int64 `json:"from"`
	To   int64  `json:"to"`
	// Kept says that the table is past the target and stays there.
	Kept bool `json:"kept"`
}

// Reset moves the offsets of the tables, then the low mark. Run again, it
// finishes a reset that failed halfway. A running daemon is fenced, and starts
// again from the new offsets.
func (p *Pipeline) Reset(ctx context.Context, reset Reset) (targets map[checkpoint.Partition]int64, moved []Moved, err error) {
	defer func() { err = p.wrap(err) }()
	s, err := p.takeSurvey(ctx, nil)
	if err != nil {
		return nil, nil, err
	}
	if targets, err = s.targets(ctx, reset); err != nil {
		return nil, nil, err
	}
	to, covers := map[checkpoint.Partition]checkpoint.Position{}, map[checkpoint.Partition]checkpoint.Cover{}
	for partition, offset := range targets {
		to[partition] = checkpoint.Position{Origin: s.logs[partition].Origin, Next: offset}
		start := offset
		if marked, has := s.mark.Offsets[partition]; has && marked.Origin.Matches(to[partition].Origin) {
			start = min(start, s.mark.Covers[partition].Start)
		}
		covers[partition] = checkpoint.Cover{Start: start, Routing: p.routes.fingerprint, Tables: map[string]int64{}}
	}
	for _, name := range slices.Sorted(maps.Keys(s.states)) {
		if s.states[name].Schema == nil {
			continue
		}
		changes, err := s.resetTable(ctx, name, to, reset.Rewind)
		if err != nil {
			return nil, nil, err
		}
		for _, change := range changes {
			if cover, selected := covers[checkpoint.Partition{Topic: change.Topic, ID: change.Partition}]; selected {
				cover.Tables[name] = change.To
			}
		}
		moved = append(moved, changes...)
	}
	if err := p.marks.save(ctx, checkpoint.NewMove(s.mark.Offsets, to), covers, nil); err != nil {
		return nil, nil, err
	}
	if err := p.kafka.SetGroupOffsets(ctx, p.Kafka.Group, targets); err != nil {
		p.log.Warn("the consumer group's offsets follow at the next commit", zap.Error(err))
	}
	return targets, moved, nil
}

func (s *survey) targets(ctx context.Context, reset Reset) (map[checkpoint.Partition]int64, error) {
	targets := map[checkpoint.Partition]int64{}
	for p, log := range s.logs {
		switch {
		case reset.Topic != "" && reset.Topic != p.Topic, reset.Partition != nil && *reset.Partition != p.ID:
		case reset.Offset != nil && (*reset.Offset < log.Start || *reset.Offset > log.End):
			return nil, fmt.Errorf("partition %s can be set to offsets %d-%d, not %d; pick one partition with --topic and --partition",
				p, log.Start, log.End, *reset.Offset)
		case reset.Offset != nil:
			targets[p] = *reset.Offset
		case reset.Latest:
			targets[p] = log.Stable
		default:
			targets[p] = log.Start
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("it reads no such partition; `lakefeed offsets show` lists them")
	}
	if reset.Offset == nil && !reset.Time.IsZero() {
		return s.kafka.OffsetsAt(ctx, checkpoint.Sorted(targets), reset.Time)
	}
	return targets, nil
}

func (s *survey) resetTable(ctx context.Context, name string, targets map[checkpoint.Partition]checkpoint.Position, rewind bool) ([]Moved, error) {
	state := s.states[name]
	_, fixed := s.routes.fixed()
	to := map[checkpoint.Partition]checkpoint.Position{}
	var moved []Moved
	for _, p := range checkpoint.Sorted(s.logs) {
		stored, has := state.Offsets[p]
		if _, listed := s.mark.Covers[p].Tables[name]; !has && !listed && !fixed {
			continue
		}
		target, selected := targets[p]
		if marked, ok := s.mark.Offsets[p]; !selected && ok && s.lost(name) != nil {
			// With no offset of its own here, the table would read the whole partition again.
			target = marked.Position
		} else if !selected {
			continue
		}
		change := Moved{Table: name, Topic: p.Topic, Partition: p.ID, To: target.Next}
		if has {
			change.From = &stored.Next
		}
		if has && stored.Next > target.Next && !rewind {
			var broken *checkpoint.Break
			if err := s.checkSame(ctx, p, stored.Position); err == nil {
				change.To, change.Kept = stored.Next, true
			} else if !errors.As(err, &broken) {
				return nil, err
			}
		}
		if moved = append(moved, change); !change.Kept {
			to[p] = target
		}
	}
	if len(to) == 0 {
		return moved, nil
	}
	parsed, _ := lake.ParseName(name)
	writer, err := s.table(parsed).NewWriter(ctx, lake.Layout{})
	if err != nil {
		return nil, err
	}
	defer writer.Discard()
	move := checkpoint.NewMove(state.Offsets, to)
	move.Reset = true
	return moved, writer.Commit(ctx, move)
}
