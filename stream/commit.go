package stream

import (
	"context"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/formats/rows"
)

// atOnce returns a group for work on several tables.
func atOnce(ctx context.Context) (*errgroup.Group, context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	return group, ctx
}

// commit makes everything accepted durable. The order is what makes it exactly
// once: dead letters, which a second try only replaces; then the tables, each with
// its offsets; and only then the low mark, which lets the records go.
func (s *session) commit() error {
	if !s.uncommitted.moved {
		return nil
	}
	if err := s.backfills.checkMissing(s.run); err != nil {
		return err
	}
	began := time.Now()
	dirty := slices.DeleteFunc(slices.Collect(maps.Values(s.sinks)), func(k *sink) bool { return !k.dirty })
	if err := s.flush(dirty); err != nil {
		return err
	}
	if s.dry {
		return nil
	}
	letters, err := s.dead.commit(s.work, rows.Put)
	if err != nil {
		return err
	}
	// One table's failure must not cut off another's commit halfway.
	group, _ := atOnce(s.work)
	for _, k := range dirty {
		group.Go(func() error { return k.commit(s.work, s.positions) })
	}
	if err := group.Wait(); err != nil {
		return err
	}

	for _, k := range dirty {
		s.backfills.committed(k.name)
		// Among several copies, a table's maintainer is the one with its first partition.
		if first := checkpoint.Sorted(k.stored); len(first) > 0 && s.owns(first[0]) {
			s.upkeep.committed(k.name)
		}
	}
	if letters > 0 {
		s.upkeep.committed(deadLetterName(s.Name))
	}

	low := maps.Clone(s.positions)
	var indexKeys, indexBytes int64
	for _, k := range s.sinks {
		for p, stored := range k.stored {
			if _, owned := low[p]; owned {
				s.covers[p].Tables[k.name.String()] = stored.Next
			}
		}
		for p, held := range k.held {
			if held.Next < low[p].Next {
				low[p] = held
			}
		}
		indexKeys, indexBytes = indexKeys+k.usage.IndexKeys, indexBytes+k.usage.IndexBytes
	}
	if err := s.saveMark(low); err != nil {
		return err
	}
	s.tellGroup(low)

	done := s.uncommitted
	s.uncommitted.moved, s.uncommitted.records, s.uncommitted.rows = false, 0, 0
	s.status.update(func(status *Status) {
		status.Records, status.Rows, status.DeadLetters = status.Records+done.records, status.Rows+done.rows, status.DeadLetters+letters
		status.Commits, status.LastCommit = status.Commits+1, time.Now()
		status.IndexKeys, status.IndexBytes = indexKeys, indexBytes
		status.CommitTimes.add(time.Since(began))
		s.reportCommitted(low, dirty)
	})
	s.log.Info("committed", zap.Int64("records", done.records), zap.Int64("rows", done.rows), zap.Int64("deadLetters", letters),
		zap.Int("tables", len(dirty)), zap.Duration("took", time.Since(began).Round(time.Millisecond)))
	s.warnOfUnmatched()
	return nil
}

func (s *session) owns(p checkpoint.Partition) bool {
	_, owned := s.positions[p]
	_, exists := s.survey.logs[p]
	return owned || !exists
}

// saveMark moves the low mark of the partitions whose position or cover has changed.
func (s *session) saveMark(low map[checkpoint.Partition]checkpoint.Position) error {
	to, covers := map[checkpoint.Partition]checkpoint.Position{}, map[checkpoint.Partition]checkpoint.Cover{}
	for p, at := range low {
		cover, old := s.covers[p], s.marks.mark.Covers[p]
		if marked, has := s.marked[p]; !has || marked.Position != at || old.Routing != cover.Routing || !maps.Equal(old.Tables, cover.Tables) {
			cover.Tables = maps.Clone(cover.Tables)
			to[p], covers[p] = at, cover
		}
	}
	move := checkpoint.NewMove(s.marked, to)
	if err := s.marks.save(s.work, move, covers, s.sources); err != nil {
		return err
	}
	s.marked = move.Seen()
	return nil
}

// tellGroup updates Kafka's group offsets, which only lag monitors read.
func (s *session) tellGroup(low map[checkpoint.Partition]checkpoint.Position) {
	offsets := map[checkpoint.Partition]int64{}
	for p, at := range low {
		offsets[p] = at.Next
	}
	if err := s.assignment.CommitOffsets(s.work, offsets); err != nil {
		s.log.Warn("the consumer group's offsets lag behind the tables'", zap.Error(err))
	}
}
