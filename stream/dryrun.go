package stream

import (
	"context"
	"errors"

	"lakefeed/internal/retry"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// DryRun is what a run would make of the records that it has yet to apply.
type DryRun struct {
	Records, DeadLetters int64
	// FirstReason says why the first dead letter was rejected.
	FirstReason string
	// Halts says which tables would stop, or why the whole pipeline would.
	Halts []error
}

// DryRun runs a session that writes nothing. records is about how many unread records it takes from each partition.
// The pipeline must not be running.
func (p *Pipeline) DryRun(ctx context.Context, from *survey.Survey, memory, records int64) (DryRun, error) {
	plan, err := from.Plan(ctx, from.Listing.Partitions)
	if err != nil {
		return DryRun{}, err
	}
	r := p.newRun(ctx, memory)
	r.goal = source.Offsets{}
	for partition, at := range plan.Positions {
		r.goal[partition] = at.Next + min(records, from.Logs[partition].Stable-at.Next)
	}
	s := r.newScope(ctx, from, plan)
	defer s.end(nil)
	s.dryRun = true
	s.sinkLake.DryRun = true
	p.board.clearHalts()

	var result DryRun
	countLetters := func(_ context.Context, letters []deadletter.Letter) error {
		if result.DeadLetters == 0 {
			result.FirstReason = letters[0].Reason
		}
		result.DeadLetters += int64(len(letters))
		return nil
	}
	letters := newLetterQueue(s, countLetters)
	stages := newSession(s, letters, func(*pendingCheckpoint) {})
	readBefore := p.Status().Read
	stages.run()
	result.Records = p.Status().Read - readBefore
	_ = letters.commit().Wait() // counting cannot fail

	ended := s.worstFailure()
	if ended == nil {
		ended = context.Cause(s.reading)
	}
	if retry.IsTransient(ended) || ctx.Err() != nil {
		return DryRun{}, ended
	}
	result.Halts = p.Status().Halted
	if !errors.Is(ended, errCaughtUp) && !errors.Is(ended, errHalted) {
		result.Halts = append(result.Halts, ended)
	}
	return result, nil
}
