package stream

// This file starts a session's stages, drives its router, and stops the stages in order.

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/survey"
	"lakefeed/stream/source"
)

// These end the run as well as the session. Neither is a failure: Run reports halted tables by itself.
var (
	errCaughtUp = errors.New("the pipeline has caught up")
	errHalted   = errors.New("the pipeline's only table has stopped")
)

// session joins the stages that mirror one claim of partitions.
type session struct {
	*scope
	reader     *reader
	router     *router
	dispatcher *dispatcher
	letters    *letterQueue
	// background holds the reader's goroutines, and those that watch for a reason to stop.
	background sync.WaitGroup
	// caughtUp is set once the session's own partitions have reached the run's goal.
	caughtUp bool
}

// newSession starts no goroutine yet. It gives each checkpoint to onCheckpoint.
func newSession(s *scope, letters *letterQueue, onCheckpoint func(*pendingCheckpoint)) *session {
	router := newRouter(s, letters)
	return &session{
		scope:      s,
		reader:     newReader(s, router.tables),
		router:     router,
		dispatcher: newDispatcher(s, router, letters, onCheckpoint),
		letters:    letters,
	}
}

// runSession returns nil when the run is complete or was told to stop. Otherwise it returns why the session ended.
func (r *run) runSession(ctx context.Context, claim source.Claim, topics []string) error {
	s, committer, err := r.planSession(ctx, claim, topics)
	if err != nil {
		return err
	}
	defer s.end(nil)
	letterTable, err := s.begin(committer)
	if err != nil {
		return err
	}
	defer letterTable.Close()
	r.log.Info("reading", zap.Strings("topics", topics), zap.Int("partitions", len(s.plan.Positions)))

	stages := newSession(s, newLetterQueue(s, letterTable.Store), committer.add)
	stages.background.Go(func() { s.watchClaim(claim) })
	stages.background.Go(s.watchAwaitedTables)
	committer.start(stages.letters)
	stages.run()
	committer.finish()

	if err := s.settleFailures(committer); err != nil {
		return err
	}
	reason := context.Cause(s.reading)
	if ctx.Err() != nil || errors.Is(reason, errCaughtUp) || errors.Is(reason, errHalted) {
		return nil
	}
	return reason
}

// planSession works out where the claimed partitions resume.
func (r *run) planSession(ctx context.Context, claim source.Claim, topics []string) (*scope, *committer, error) {
	claimed := map[checkpoint.Partition]bool{}
	for _, p := range claim.Partitions {
		claimed[p] = true
	}
	isClaimed := func(p checkpoint.Partition) bool { return claimed[p] }
	surveyed, err := survey.Take(ctx, r.surveyed(r.handles.get), isClaimed)
	if err != nil {
		return nil, nil, err
	}
	if !slices.Equal(topics, surveyed.Listing.Topics()) {
		return nil, nil, errTopicsChanged
	}
	partitions := claim.Partitions
	if len(surveyed.Mark.Offsets) == 0 {
		// A new pipeline fixes where it begins for all partitions at once.
		partitions = surveyed.Listing.Partitions
	}
	plan, err := surveyed.Plan(ctx, partitions)
	if err != nil {
		return nil, nil, err
	}
	for _, p := range checkpoint.Sorted(plan.Rebuilt) {
		for _, table := range plan.Rebuilt[p] {
			r.log.Warn("a table is gone or was rolled back to its start; reading again from the earliest offset",
				zap.String("table", table), zap.Stringer("partition", p))
		}
	}
	s := r.newScope(ctx, surveyed, plan.Only(claimed))
	return s, newCommitter(s, plan), nil
}

// begin makes the plan durable, and readies the tables. It returns the writer of the dead letters.
func (s *scope) begin(committer *committer) (*deadletter.Writer, error) {
	s.takeOverTables()
	s.awaited.beginSession()
	s.board.clearHalts()

	var steps errgroup.Group
	steps.SetLimit(survey.TablesAtOnce)
	steps.Go(committer.saveFirstMark)
	steps.Go(func() error {
		began := time.Now()
		err := s.sinkLake.Jobs.Refresh(s.work).Wait()
		s.roundTrip = time.Since(began)
		return err
	})
	var letters *deadletter.Writer
	letterHandle := s.handles.get(deadletter.TableName(s.Name))
	steps.Go(func() (err error) {
		letters, err = deadletter.Open(s.work, letterHandle, s.Routes.Defaults().Layout.Deletes)
		return err
	})
	// A killed writer's last commit must reach every reader even if no record follows it. A pipeline's only table
	// is repaired when the session opens it, which it does at once.
	if _, hasOnlyTable := s.Routes.Only(); !hasOnlyTable {
		for _, table := range s.ownTables() {
			steps.Go(func() error { return table.Handle.Repair(s.work) })
		}
	}
	err := steps.Wait()
	if err != nil && letters != nil {
		letters.Close()
	}
	return letters, err
}

// run reads until something ends the session. It returns when the reader and the table writers have stopped.
func (s *session) run() {
	s.board.beginSession(s.survey, s.plan.Positions)
	if err := s.router.tables.openKnown(); err != nil {
		s.fail(err)
	}
	s.reader.start(&s.background)
	s.route()
	if len(s.allFailures()) == 0 {
		s.dispatcher.commitEverything()
	}
	s.router.tables.finishWriters()
	s.letters.waitIdle()
	s.sinkLake.Jobs.WaitIdle()
	s.background.Wait()
}

// route is the loop of the router's goroutine. A turn takes one part of a chunk, if there is room for its rows.
func (s *session) route() {
	timer := time.AfterFunc(s.Commit.Interval, s.routing.wake)
	defer timer.Stop()
	for {
		s.routing.beginTurn()
		s.checkForEnd()
		if s.reading.Err() != nil {
			return
		}
		s.dispatcher.dispatch()
		if chunk := s.reader.head(); chunk != nil && s.dispatcher.hasRoom() {
			s.routePart(chunk)
			continue
		}
		timer.Reset(time.Until(s.dispatcher.nextDue()))
		s.routing.sleep()
	}
}

// routePart moves the next part of a chunk into the tables' buffers.
func (s *session) routePart(chunk *queuedChunk) {
	part, err := s.router.prepare(chunk)
	if err != nil {
		// Rereading earlier records gives up when the session stops. Nothing of the part has been accepted.
		interrupted := s.reading.Err() != nil && errors.Is(err, s.reading.Err())
		if !interrupted {
			s.fail(err)
		}
		return
	}
	s.dispatcher.makeWayFor(part)
	s.router.accept(part)
	if part.stopsPipeline != nil {
		s.end(part.stopsPipeline)
	}
	s.reader.advance(part.next)
	s.dispatcher.backlog.read(chunk.Chunk, s.reader.queued())
}

// checkForEnd stops a session that has nothing left to do.
func (s *session) checkForEnd() {
	if s.router.tables.onlyTableHalted() {
		s.end(errHalted)
	}
	if s.goal == nil || s.caughtUp || !s.router.hasReached(s.goal) {
		return
	}
	s.caughtUp = true
	// A halted table can keep this process's low mark below the goal. The process must then not wait for the other
	// processes, which would wait for it. When it leaves, they take its partitions over and end too.
	isAlone := len(s.plan.Positions) == len(s.survey.Logs)
	if s.dryRun || isAlone || !reaches(s.router.lowMark(), s.goal) {
		s.end(errCaughtUp)
		return
	}
	s.dispatcher.commitEverything()
	s.background.Go(s.awaitOtherProcesses)
}

func reaches(positions checkpoint.Positions, goal source.Offsets) bool {
	for p, at := range positions {
		if at.Next < goal[p] {
			return false
		}
	}
	return true
}

// settleFailures records what the failures have shown about tables, for the next session, and returns the worst.
func (s *scope) settleFailures(committer *committer) error {
	for _, failure := range s.allFailures() {
		if missing, is := errors.AsType[*missingValuesError](failure); is {
			s.awaited.addHaltPoints(missing.table, missing.haltPoints)
		}
	}
	worst := s.worstFailure()
	behind, isBehind := errors.AsType[*survey.BehindError](worst)
	if !isBehind {
		return worst
	}
	if err := committer.recordRollback(behind.Table, behind.Partitions); err != nil {
		return err
	}
	if behind.Breaks != nil {
		return behind.Breaks
	}
	return errReadAgain
}
