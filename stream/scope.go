package stream

import (
	"context"
	"errors"
	"slices"
	"sync"

	"golang.org/x/sync/semaphore"

	"lakefeed/lake/backfill"
	"lakefeed/stream/internal/sink"
	"lakefeed/stream/internal/survey"
)

// scope is what the stages of one session share: where it began, and the means to end it.
// Its fields do not change once the stages run, and any goroutine may call its methods.
type scope struct {
	*run
	survey *survey.Survey
	// plan says where reading begins in the session's own partitions.
	plan  survey.Plan
	sinks sink.Lake
	// writerSlots and gapSlot bound how many tables work at the same time.
	writerSlots, gapSlot *semaphore.Weighted

	// reading ends when the session should.
	reading context.Context
	// stop ends the session, which first commits what it has read. The first reason counts.
	stop context.CancelCauseFunc
	// routing is the stage of the router and the dispatcher, and committing that of the committer.
	routing, committing *stage

	lock     sync.Mutex
	failures []error
}

func (r *run) newScope(ctx context.Context, surveyed *survey.Survey, plan survey.Plan) *scope {
	s := &scope{
		run: r, survey: surveyed, plan: plan,
		sinks: sink.Lake{
			Warehouse: r.lake.Warehouse,
			Jobs:      backfill.NewWatcher(r.lake.Store, r.Lake.Format, ctx.Done()),
		},
		writerSlots: semaphore.NewWeighted(writerSlots),
		gapSlot:     semaphore.NewWeighted(1),
		routing:     r.newStage("router"),
		committing:  r.newStage("committer"),
	}
	s.reading, s.stop = context.WithCancelCause(ctx)
	context.AfterFunc(s.reading, s.routing.wake)
	return s
}

// fail ends the session without a last checkpoint. Commits that have already been asked for still go ahead.
func (s *scope) fail(err error) {
	s.lock.Lock()
	s.failures = append(s.failures, err)
	s.lock.Unlock()
	s.stop(err)
}

func (s *scope) allFailures() []error {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Clone(s.failures)
}

// worstFailure returns the first failure that a new session cannot get past, or else the first of all, or nil.
func (s *scope) worstFailure() error {
	failures := s.allFailures()
	for _, err := range failures {
		_, isBehind := errors.AsType[*survey.BehindError](err)
		if !isRecoverable(err) && !isRestart(err) && !isBehind {
			return err
		}
	}
	if len(failures) > 0 {
		return failures[0]
	}
	return nil
}
