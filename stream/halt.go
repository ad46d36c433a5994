package stream

// This file halts tables, and tries again those that only lack rows.

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/formats/events"
	"lakefeed/lake"
)

// A table that waits for rows is tried again after its next snapshot, at first soon and then ever more rarely.
const minRetryWait, maxRetryWait = 2 * time.Second, 5 * time.Minute

// awaited is a table that has halted for want of a stored row. A backfill may bring that.
type awaited struct {
	// stops holds, for each partition, the first record whose row could not be written.
	stops map[checkpoint.Partition]*events.Halt
	// snapshot is the table's current one as of the last try.
	snapshot string
	wait     time.Duration
	due      time.Time
}

func (r *run) await(name lake.Name) *awaited {
	if r.awaited[name] == nil {
		r.awaited[name] = &awaited{stops: map[checkpoint.Partition]*events.Halt{}, wait: minRetryWait}
	}
	return r.awaited[name]
}

func (r *run) stopsOf(name lake.Name) map[checkpoint.Partition]*events.Halt {
	if a := r.awaited[name]; a != nil {
		return maps.Clone(a.stops)
	}
	return nil
}

// haltSink stops one table. The others go on, and the low mark waits for it.
func (s *session) haltSink(k *sink, p checkpoint.Partition, halt events.Halt) {
	cause := halt.Err
	if errors.Is(cause, events.ErrNoStoredValue) {
		cause = fmt.Errorf("%w. Load the table's rows with a batch job, after which it goes on by itself", cause)
		s.await(k.name)
		k.awaitsRows = true
	}
	if halt.Misfit {
		cause = fmt.Errorf("%w. To go on without this change, set onError: deadLetter", cause)
	}
	err := fmt.Errorf("table %s stopped at offset %d of partition %s: %w", k.name, halt.Offset, p, cause)
	s.lock.Lock()
	k.halt = err
	s.lock.Unlock()
	s.reportHalt(err)
}

func (s *session) reportHalt(err error) {
	s.status.update(func(status *Status) { status.Halted = append(status.Halted, err) })
	if !s.onlyTableHalted() && !s.dry {
		s.log.Error("a table has stopped; the others go on", zap.Error(err))
	}
}

// onlyTableHalted reports whether the pipeline has nothing left to do, or to wait for.
func (s *session) onlyTableHalted() bool {
	fixed, ok := s.routes.fixed()
	k := s.sinks[fixed]
	return ok && k != nil && k.halt != nil && (!k.awaitsRows || s.goal != nil)
}

// settleUnfilled deals with the rows that a flush left out. Rows after them are written already, so for a table to halt
// at the first, the session must start again.
func (s *session) settleUnfilled(k *sink, unfilled []unfilledRow) error {
	// Deleting a row that is not there is nothing to do, unless a job is about to bring it.
	if slices.ContainsFunc(unfilled, func(row unfilledRow) bool { return row.deletesNothing }) {
		loading, err := s.backfills.loading(s.work, k.name)
		if err != nil {
			return err
		}
		unfilled = slices.DeleteFunc(unfilled, func(row unfilledRow) bool { return row.deletesNothing && !loading })
	}
	if s.OnError != "" {
		for _, row := range unfilled {
			letter := row.record.DeadLetter
			letter.Reason = row.cause.Error()
			if s.stopOnError {
				return stoppedAt(letter)
			}
			s.keepLetters([]DeadLetter{letter})
		}
		return nil
	}
	if replaced, err := s.replacedLater(unfilled); replaced || err != nil {
		return err
	}
	stops := s.await(k.name).stops
	for _, row := range unfilled {
		p, halt := row.record.source(), events.Halt{Offset: row.record.stopAt, Err: row.cause, Misfit: true}
		if s.dry {
			s.haltSink(k, p, halt)
			return nil
		}
		if stops[p] == nil || halt.Offset < stops[p].Offset {
			stops[p] = &halt
		}
	}
	return fmt.Errorf("table %s lacks a value: %w", k.name, errReplan)
}

// replacedLater reports whether Kafka has, for each unfilled row, a later event that deletes it or gives all of it.
// A backfill lacks the rows that were deleted before it, so their earlier updates must not wait for it.
func (s *session) replacedLater(unfilled []unfilledRow) (bool, error) {
	wanted, from := map[checkpoint.Partition]map[rowID]int64{}, map[checkpoint.Partition]int64{}
	for _, row := range unfilled {
		if !row.last {
			continue
		}
		p := row.record.source()
		ids, _ := s.identify(p.Topic, row.record.record())
		if len(ids) == 0 {
			return false, nil
		}
		if wanted[p] == nil {
			wanted[p], from[p] = map[rowID]int64{}, row.record.Offset
		}
		wanted[p][ids[0]], from[p] = row.record.Offset, min(from[p], row.record.Offset)
	}
	if len(wanted) == 0 {
		return true, nil
	}
	bounds, err := s.kafka.Bounds(s.work, checkpoint.Sorted(wanted))
	if err != nil {
		return false, err
	}
	for p, left := range wanted {
		err := s.survey.reread(s.work, p, from[p], bounds[p].Stable, func(chunk events.Chunk) error {
			for _, record := range chunk.Records {
				if ids, whole := s.identify(p.Topic, record); whole && len(ids) > 0 && record.Offset > left[ids[0]] {
					delete(left, ids[0])
				}
			}
			if len(left) == 0 {
				return errReadEnough
			}
			return nil
		})
		if err != nil || len(left) > 0 {
			return false, err
		}
	}
	return true, nil
}

// retryAwaited returns errReplan if a table that waits for rows may have got them.
func (s *session) retryAwaited() (retry, err error) {
	for name, a := range s.awaited {
		if k := s.sinks[name]; k == nil || k.halt == nil || time.Now().Before(a.due) {
			continue
		}
		table := s.lake.Warehouse.Table(name)
		if _, err := table.Load(s.work); err != nil {
			return nil, err
		}
		for _, snapshot := range table.Describe().Snapshots {
			if snapshot.Current && snapshot.ID != a.snapshot {
				clear(a.stops)
				a.snapshot, a.due = snapshot.ID, time.Now().Add(a.wait)
				a.wait = min(2*a.wait, maxRetryWait)
				retry = fmt.Errorf("table %s has new rows: %w", name, errReplan)
			}
		}
	}
	return retry, nil
}
