package admin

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
	"lakefeed/stream"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// ResetRequest asks to move a pipeline's offsets.
type ResetRequest struct {
	// Topic and Partition narrow the reset, when set.
	Topic     string
	Partition *int32
	// The target is the first of these that is set, and else the earliest offset.
	Offset *int64
	Time   time.Time
	Latest bool
	// Rewind also moves back the tables that have applied records past the target.
	// They apply them again, so a table without a key gets them twice.
	Rewind bool
}

func (r ResetRequest) selects(p checkpoint.Partition) bool {
	return (r.Topic == "" || r.Topic == p.Topic) && (r.Partition == nil || *r.Partition == p.ID)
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

// Reset moves the offsets of the tables, and then the low mark. It returns the target in each selected partition.
// Run again, it finishes a reset that failed halfway. A running daemon is fenced, and starts again from the new
// offsets.
func Reset(ctx context.Context, p *stream.Pipeline, request ResetRequest) (source.Offsets, []Moved, error) {
	s, err := p.Survey(ctx)
	if err != nil {
		return nil, nil, p.Wrap(err)
	}
	targets, err := findTargets(ctx, s, request)
	if err != nil {
		return nil, nil, p.Wrap(err)
	}
	moved, err := moveOffsets(ctx, s, targets, request.Rewind)
	if err != nil {
		return nil, nil, p.Wrap(err)
	}
	if err := p.Source().Acknowledge(ctx, targets); err != nil {
		p.Log().Warn("the consumer group's offsets follow at the next commit", zap.Error(err))
	}
	return targets, moved, nil
}

func findTargets(ctx context.Context, s *survey.Survey, request ResetRequest) (source.Offsets, error) {
	targets := source.Offsets{}
	for _, p := range s.Listing.Partitions {
		if !request.selects(p) {
			continue
		}
		log := s.Logs[p]
		switch offset := request.Offset; {
		case offset != nil && (*offset < log.Start || *offset > log.End):
			return nil, fmt.Errorf("partition %s can be set to offsets %d-%d, not %d; "+
				"pick one partition with --topic and --partition", p, log.Start, log.End, *offset)
		case offset != nil:
			targets[p] = *offset
		case request.Latest:
			targets[p] = log.Stable
		default:
			targets[p] = log.Start
		}
	}
	if len(targets) == 0 {
		return nil, errors.New("it reads no such partition; `lakefeed offsets show` lists them")
	}
	if request.Offset == nil && !request.Time.IsZero() {
		return s.Source.OffsetsAt(ctx, checkpoint.Sorted(targets), request.Time)
	}
	return targets, nil
}

func moveOffsets(ctx context.Context, s *survey.Survey, offsets source.Offsets, rewind bool) ([]Moved, error) {
	targets := checkpoint.Positions{}
	for p, offset := range offsets {
		targets[p] = checkpoint.Position{Origin: s.Logs[p].Origin, Next: offset}
	}
	covers := s.ResetCovers(targets)
	var all []Moved
	for _, name := range slices.Sorted(maps.Keys(s.Loaded)) {
		table := s.Loaded[name]
		if table.Schema == nil {
			continue
		}
		moved, err := resetTable(ctx, s, table, targets, rewind)
		if err != nil {
			return nil, err
		}
		for _, m := range moved {
			if cover, selected := covers[checkpoint.Partition{Topic: m.Topic, ID: m.Partition}]; selected {
				cover.Tables[name] = m.To
			}
		}
		all = append(all, moved...)
	}
	return all, s.Marks.Save(ctx, checkpoint.NewMove(s.Mark.Offsets, targets), covers, nil)
}

func resetTable(
	ctx context.Context, s *survey.Survey, table survey.Table, targets checkpoint.Positions, rewind bool,
) ([]Moved, error) {
	name := table.Name.String()
	to := checkpoint.Positions{}
	var all []Moved
	for _, reset := range s.ResetTable(name, targets) {
		p := reset.Partition
		moved := Moved{Table: name, Topic: p.Topic, Partition: p.ID, To: reset.To.Next}
		if reset.From != nil {
			moved.From = &reset.From.Next
		}
		if reset.Rewinds() && !rewind {
			// An offset from another log means nothing in this one, so it is replaced all the same.
			err := s.CheckSame(ctx, p, *reset.From)
			if _, isBreak := errors.AsType[*checkpoint.Break](err); err != nil && !isBreak {
				return nil, err
			}
			moved.Kept = err == nil
		}
		if moved.Kept {
			moved.To = reset.From.Next
		} else {
			to[p] = reset.To
		}
		all = append(all, moved)
	}
	return all, commitOffsets(ctx, table, to)
}

func commitOffsets(ctx context.Context, table survey.Table, to checkpoint.Positions) error {
	if len(to) == 0 {
		return nil
	}
	writer, err := table.Handle.NewWriter(ctx, lake.Layout{})
	if err != nil {
		return err
	}
	defer writer.Discard()
	move := checkpoint.NewMove(table.Offsets, to)
	move.Reset = true
	return writer.Commit(ctx, move)
}
