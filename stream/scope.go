package stream

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"lakefeed/internal/retry"
	"lakefeed/lake"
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
	plan survey.Plan
	// sinkLake is what the tables' sinks share.
	sinkLake sink.Lake
	// roundTrip is how long the store took for one request when the session began.
	roundTrip time.Duration
	// dryRun says that the session writes nothing.
	dryRun bool
	// maxCells is fixed for the session, so that all its decoders end a part at the same record.
	maxCells int
	// writerSlots bounds how many tables write or commit at the same time. gapSlot lets one at a time fill gaps.
	writerSlots, gapSlot *semaphore.Weighted

	// reading is cancelled when the session should end. Its cause says why.
	reading context.Context
	// end ends the session, which first commits what it has read. The first reason counts.
	end context.CancelCauseFunc
	// routing is the stage of the router and the dispatcher, and committing that of the committer.
	routing, committing *stage

	lock     sync.Mutex
	failures []error
}

func (r *run) newScope(ctx context.Context, surveyed *survey.Survey, plan survey.Plan) *scope {
	s := &scope{
		run: r, survey: surveyed, plan: plan, maxCells: r.limits().cells,
		sinkLake: sink.Lake{
			Warehouse: r.lake.Warehouse,
			Jobs:      backfill.NewWatcher(r.lake.Store, r.Lake.Format, ctx.Done()),
		},
		writerSlots: semaphore.NewWeighted(writerSlots),
		gapSlot:     semaphore.NewWeighted(1),
		routing:     r.newStage("router"),
		committing:  r.newStage("committer"),
	}
	s.reading, s.end = context.WithCancelCause(ctx)
	context.AfterFunc(s.reading, s.routing.wake)
	return s
}

// fail ends the session without a last checkpoint. Commits that have already been asked for still go ahead.
func (s *scope) fail(err error) {
	s.lock.Lock()
	s.failures = append(s.failures, err)
	s.lock.Unlock()
	s.end(err)
}

func (s *scope) allFailures() []error {
	s.lock.Lock()
	defer s.lock.Unlock()
	return slices.Clone(s.failures)
}

// worstFailure returns the first of the most severe failures, or nil.
func (s *scope) worstFailure() error {
	failures := s.allFailures()
	if len(failures) == 0 {
		return nil
	}
	return slices.MaxFunc(failures, func(a, b error) int { return cmp.Compare(severity(a), severity(b)) })
}

// severity ranks a failure by what it takes to get past it: a new session, the end of an outage, or an operator.
func severity(err error) int {
	_, isBehind := errors.AsType[*survey.BehindError](err)
	switch {
	case isBehind || isRestart(err) || lake.IsConflict(err):
		return 0
	case retry.IsTransient(err):
		return 1
	default:
		return 2
	}
}
