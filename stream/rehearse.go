package stream

// This file takes unread records through a session that writes nothing, to see what a run would make of them.

import (
	"context"
	"errors"
	"maps"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/rows"
	"lakefeed/lake"
)

// rehearsal is what a run would do.
type rehearsal struct {
	records int64
	// halts says which tables would stop, or why the whole pipeline would.
	halts   []error
	letters int
	// firstLetter is the reason for the first dead letter.
	firstLetter string
}

// rehearse reads on from the stored offsets, for about so many records in each partition.
func (p *Pipeline) rehearse(ctx context.Context, memory, records int64) (result rehearsal, err error) {
	s := p.newRun(ctx, memory).newSession()
	s.dry, s.dead = true, &deadLetters{}
	defer s.discard()
	if s.survey, err = p.takeSurvey(ctx, nil); err != nil {
		return result, err
	}
	s.loadSources()
	s.started = map[checkpoint.Partition]checkpoint.Position{}
	for _, partition := range checkpoint.Sorted(s.survey.logs) {
		if s.started[partition], _, err = s.survey.resume(ctx, partition); err != nil {
			return result, err
		}
	}
	s.positions = maps.Clone(s.started)
	s.reportOpened()
	p.status.update(func(status *Status) { status.Halted = nil })

	err = s.rehearseAll(ctx, records)
	if mayPass(err) || ctx.Err() != nil {
		return result, err
	}
	result = rehearsal{records: s.uncommitted.records, halts: p.Status().Halted, letters: s.dead.rehearsed}
	if err != nil && !errors.Is(err, errHalted) {
		result.halts = append(result.halts, err)
	}
	if result.letters > 0 {
		result.firstLetter = s.dead.buffer[0].Reason
	}
	return result, nil
}

func (s *session) rehearseAll(ctx context.Context, records int64) error {
	if err := s.openKnownTables(); err != nil {
		return err
	}
	for _, p := range checkpoint.Sorted(s.started) {
		from := s.started[p].Next
		to := from + min(records, s.survey.logs[p].Stable-from)
		err := s.survey.refetch(ctx, p, from, to, func(chunk *kafka.Chunk) error {
			ended, err := s.accept(ctx, &job{chunk: chunk, err: errLeftToSession})
			if ended != nil || err != nil {
				return errors.Join(ended, err)
			}
			return s.relieve()
		})
		if err != nil {
			return err
		}
	}
	return s.commit()
}

// rehearseFlush empties the buffer, after showing the writer its schema and looking up its gaps.
func (k *sink) rehearseFlush(ctx context.Context, limits limits) ([]unfilledRow, error) {
	b := k.buffer
	k.buffer, k.buffered = buffer{}, 0
	if len(b.batches) == 0 {
		return nil, nil
	}
	// The rows of an earlier flush are nowhere, so a gap that needs one would seem to have no value.
	judged := len(b.gaps) > 0 && len(b.unlocated) == 0 && !k.flushed
	k.flushed = true
	for i := range b.batches {
		b.batches[i] = rows.Conform(b.batches[i], k.schema)
	}
	if err := k.writer.Write(ctx, []rows.Batch{rows.Gather(b.batches, nil)}); err != nil || !judged {
		return nil, err
	}
	return writeFilled(ctx, readOnly{k.writer}, b, nil, limits)
}

// readOnly is a writer that drops the rows it is given.
type readOnly struct{ lake.Writer }

func (readOnly) Write(context.Context, []rows.Batch) error { return nil }
