package stream

// This file keeps the status board current. It works by the chunk and by the commit, never by the row.

import (
	"context"
	"maps"
	"slices"
	"time"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

// endsInterval is how often a watched pipeline asks where its partitions end.
const endsInterval = 2 * time.Second

// seeEnd takes in that the log reaches at least this far.
func (p *PartitionStatus) seeEnd(end int64) {
	if p.End = max(p.End, end); p.Lag() > 0 && p.oldest.IsZero() {
		p.oldest = time.Now()
	}
}

// reportOpened replaces the partitions with the session's. A record that an
// earlier session failed to commit keeps its age.
func (s *session) reportOpened() {
	board := &s.status
	board.update(func(status *Status) {
		status.LastError, board.unreachable = nil, nil
		earlier := board.partitions
		board.partitions = map[checkpoint.Partition]*PartitionStatus{}
		for p, at := range s.started {
			partition := &PartitionStatus{Partition: p, Committed: at.Next}
			if old := earlier[p]; old != nil && old.Committed == at.Next {
				partition.oldest = old.oldest
			}
			partition.seeEnd(s.survey.logs[p].Stable)
			board.partitions[p] = partition
		}
		for name, table := range board.tables {
			table.Halt = nil
			board.tables[name] = table
		}
		for text, state := range s.survey.states {
			name, err := lake.ParseName(text)
			if _, known := board.tables[name]; err == nil && !known && state.Schema != nil {
				board.tables[name] = TableStatus{Name: name}
			}
		}
	})
}

func (s *session) reportAccepted(chunk *kafka.Chunk, out *outcome) {
	s.status.update(func(status *Status) {
		status.Read += int64(out.Records)
		partition := s.status.partitions[chunk.Partition]
		partition.seeEnd(max(chunk.Stable, chunk.Next))
		if out.Records == 0 {
			return
		}
		if partition.newest = recordTime(out.lastTimestamp); !partition.read {
			partition.oldest, partition.read = recordTime(out.firstTimestamp), true
		}
	})
}

// recordTime counts a record as new if it has no timestamp, or one from the future.
func recordTime(milliseconds int64) time.Time {
	if at := time.UnixMilli(milliseconds); milliseconds > 0 && time.Until(at) < 0 {
		return at
	}
	return time.Now()
}

// reportCommitted needs the board's lock.
func (s *session) reportCommitted(low map[checkpoint.Partition]checkpoint.Position, committed []*sink) {
	board := &s.status
	for p, at := range low {
		partition := board.partitions[p]
		moved := at.Next != partition.Committed
		// Behind a halted table, the oldest record stays uncommitted.
		if partition.Committed = at.Next; moved && at.Next == s.positions[p].Next {
			if partition.oldest, partition.read = partition.newest, false; partition.Lag() == 0 {
				partition.oldest = time.Time{}
			}
		}
	}
	for _, k := range committed {
		table := board.tables[k.name]
		table.Name, table.Rows, table.Commits, table.LastCommit = k.name, table.Rows+k.rows, table.Commits+1, time.Now()
		board.tables[k.name], k.rows = table, 0
	}
	for name, k := range s.sinks {
		if table := board.tables[name]; k.halt != nil {
			table.Name, table.Halt = name, k.halt
			board.tables[name] = table
		}
	}
}

// watchEnds keeps the lag true while nothing is fetched, as when the store is down or slow.
func (r *run) watchEnds(ctx context.Context) {
	board := &r.status
	for retry.Sleep(ctx, endsInterval) == nil {
		var partitions []checkpoint.Partition
		board.update(func(*Status) { partitions = slices.Collect(maps.Keys(board.partitions)) })
		if len(partitions) == 0 {
			continue
		}
		bounds, err := r.kafka.Bounds(ctx, partitions)
		if ctx.Err() != nil {
			return
		}
		board.update(func(*Status) {
			board.unreachable = err
			for p, b := range bounds {
				if partition := board.partitions[p]; partition != nil {
					partition.seeEnd(b.Stable)
				}
			}
		})
	}
}
