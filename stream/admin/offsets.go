package admin

import (
	"context"
	"maps"
	"slices"

	"lakefeed/checkpoint"
	"lakefeed/internal/retry"
	"lakefeed/stream"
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
	// Problem says why the pipeline, or one of its tables, would stop instead.
	Problem string `json:"problem,omitempty"`
}

// Offsets reports on every partition, and changes nothing.
func Offsets(ctx context.Context, p *stream.Pipeline) ([]PartitionOffsets, error) {
	s, err := p.Survey(ctx)
	if err != nil {
		return nil, p.Wrap(err)
	}
	var all []PartitionOffsets
	for _, partition := range s.Listing.Partitions {
		plan, problem := s.Plan(ctx, []checkpoint.Partition{partition})
		if retry.IsTransient(problem) {
			return nil, p.Wrap(problem)
		}
		if incomplete := slices.Sorted(maps.Keys(plan.Incomplete)); problem == nil && len(incomplete) > 0 {
			problem = plan.Incomplete[incomplete[0]]
		}
		log := s.Logs[partition]
		next := plan.Positions[partition].Next
		shown := PartitionOffsets{
			Pipeline: p.Name, Topic: partition.Topic, Partition: partition.ID, Next: next,
			LogStart: log.Start, LogEnd: log.End, Lag: max(0, log.Stable-next), Tables: plan.Covers[partition].Tables,
		}
		if problem != nil {
			shown.Problem = problem.Error()
		}
		all = append(all, shown)
	}
	return all, nil
}
