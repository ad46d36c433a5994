package stream

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"sync"
)

// flush writes out the sinks' buffers.
func (s *session) flush(sinks []*sink) error {
	unfilled := make([][]unfilledRow, len(sinks))
	limits := s.currentLimits()
	group, _ := atOnce(s.work)
	// Filling gaps takes memory beyond the buffer's, so one table does it at a time.
	var filling sync.Mutex
	for i, k := range sinks {
		s.uncommitted.buffered -= k.buffered
		group.Go(func() (err error) {
			if len(k.buffer.gaps) > 0 {
				filling.Lock()
				defer filling.Unlock()
			}
			if s.dry {
				unfilled[i], err = k.rehearseFlush(s.work, limits)
			} else {
				unfilled[i], err = k.flush(s.work, s.lake.Warehouse, limits)
			}
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	var errs []error
	for i, k := range sinks {
		errs = append(errs, s.settleUnfilled(k, unfilled[i]))
	}
	return errors.Join(errs...)
}

// relieve keeps the session within its memory: it writes out buffers, then
// finishes files, and commits early if only that frees enough.
func (s *session) relieve() error {
	limits := s.currentLimits()
	// A size below a row group's is reached only if smaller ones are written.
	rowGroup := min(limits.rowGroup, int64(s.Commit.Size))
	if s.uncommitted.buffered < rowGroup && !s.dead.full() {
		return nil
	}
	sinks := slices.SortedFunc(maps.Values(s.sinks), func(a, b *sink) int { return cmp.Compare(b.buffered, a.buffered) })
	left, keep := s.uncommitted.buffered, s.uncommitted.buffered
	if left > limits.buffered {
		keep = limits.buffered * 3 / 4
	}
	full := 0
	for ; full < len(sinks) && (left > keep || sinks[full].buffered >= rowGroup); full++ {
		left -= sinks[full].buffered
	}
	if err := s.flush(sinks[:full]); err != nil {
		return err
	}

	var open, pending, written int64
	for _, k := range sinks {
		open, pending, written = open+k.usage.Open, pending+k.usage.Pending, written+k.usage.Written
	}
	if pending >= limits.pending || written >= int64(s.Commit.Size) || s.dead.full() {
		return s.commit()
	}
	slices.SortFunc(sinks, func(a, b *sink) int { return cmp.Compare(b.usage.Open, a.usage.Open) })
	for _, k := range sinks {
		if open <= limits.open {
			break
		}
		had := k.usage.Open
		if err := k.writer.Shrink(max(0, had-(open-limits.open))); err != nil {
			return err
		}
		k.usage = k.writer.Usage()
		open -= had - k.usage.Open
	}
	return nil
}
