package stream

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/formats/events"
	"lakefeed/formats/events/envelopes"
	"lakefeed/lake"
)

// session mirrors one assignment of partitions, from the stored offsets until
// something ends it. Chunks are fetched and decoded in the background; all the
// rest happens on the session's own goroutine, in the order of the chunks.
type session struct {
	*run
	survey     *survey
	assignment *kafka.Assignment
	// started and positions say, for each owned partition, where the session
	// began and how far its records are in the sinks.
	started, positions map[checkpoint.Partition]checkpoint.Position
	covers             map[checkpoint.Partition]checkpoint.Cover
	carried            map[checkpoint.Partition]carry
	// marked is the low mark's offsets as this session last saw them.
	marked checkpoint.Offsets

	// dry is set for a rehearsal, which writes nothing.
	dry bool

	// lock guards what decode workers read: the sinks' schemas and sources, and these three maps.
	lock  sync.RWMutex
	sinks map[lake.Name]*sink
	// sources gives those that each topic has carried. tombstoneSources has a guess where there are none.
	sources          map[string][]checkpoint.Source
	tombstoneSources map[string][]events.Source

	dead      *deadLetters
	losses    losses
	backfills backfills
	redo      chunkDecoder
	envelopes envelopes.Reader

	uncommitted struct {
		moved         bool
		records, rows int64
		buffered      int64
	}
}

func (r *run) newSession() *session {
	return &session{
		run: r, sinks: map[lake.Name]*sink{}, carried: map[checkpoint.Partition]carry{},
		sources: map[string][]checkpoint.Source{}, tombstoneSources: map[string][]events.Source{},
	}
}

// runSession returns nil when the run is complete or was told to stop.
func (r *run) runSession(ctx context.Context, assignment *kafka.Assignment, topics []string) error {
	s := r.newSession()
	s.assignment, s.backfills.stopping = assignment, ctx.Done()
	defer s.discard()
	if err := s.open(ctx, topics); err != nil {
		return err
	}
	r.log.Info("reading", zap.Strings("topics", topics), zap.Int("partitions", len(s.positions)))

	background, stop := context.WithCancelCause(ctx)
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop(nil)
	queue := s.startDecoding(background, &tasks, stop)
	tasks.Go(func() { stop(s.watch(background, topics)) })

	// What was accepted is whole, so it is committed unless accepting failed.
	ended, err := s.consume(background, queue)
	if err != nil {
		return err
	}
	stop(nil)
	if err := s.commit(); err != nil {
		return err
	}
	if ctx.Err() != nil {
		return nil
	}
	return ended
}

// open works out where to resume and makes that durable.
func (s *session) open(ctx context.Context, topics []string) (err error) {
	if s.survey, err = s.takeSurvey(ctx, append([]checkpoint.Partition{}, s.assignment.Partitions...)); err != nil {
		return err
	}
	if !slices.Equal(topics, slices.Sorted(maps.Keys(s.survey.topics))) {
		return errTopicsChanged
	}
	s.marked = s.survey.mark.Offsets
	s.loadSources()
	partitions := s.assignment.Partitions
	if len(s.marked) == 0 {
		// A new pipeline fixes where it begins for all partitions at once.
		partitions = checkpoint.Sorted(s.survey.logs)
	}
	s.positions, s.covers = map[checkpoint.Partition]checkpoint.Position{}, map[checkpoint.Partition]checkpoint.Cover{}
	var breaks []error
	for _, p := range partitions {
		if _, exists := s.survey.logs[p]; !exists {
			return kafka.ErrTopicChanged
		}
		s.positions[p], s.covers[p], err = s.survey.resume(ctx, p)
		if broken := new(checkpoint.Break); errors.As(err, &broken) {
			breaks = append(breaks, err)
		} else if err != nil {
			return err
		}
	}
	if len(breaks) > 0 {
		return errors.Join(breaks...)
	}
	return s.begin()
}

// begin saves the mark and opens the tables.
func (s *session) begin() (err error) {
	var dead errgroup.Group
	letters := s.table(deadLetterName(s.Name))
	dead.Go(func() (err error) {
		if s.dead, err = s.openDeadLetters(s.work, letters); err != nil {
			return err
		}
		return letters.Repair(s.work)
	})
	defer func() { err = cmp.Or(dead.Wait(), err) }()

	if err := s.saveMark(s.positions); err != nil {
		return err
	}
	maps.DeleteFunc(s.positions, func(p checkpoint.Partition, _ checkpoint.Position) bool {
		return !slices.Contains(s.assignment.Partitions, p)
	})
	s.started = maps.Clone(s.positions)
	s.tellGroup(s.positions)
	s.status.update(func(status *Status) { status.Halted = nil })

	if err := s.openKnownTables(); err != nil {
		return err
	}
	if _, fixed := s.routes.fixed(); fixed {
		return nil
	}
	// A killed writer's last commit must reach every reader even if no record follows it.
	group, work := atOnce(s.work)
	for _, table := range s.tables {
		if table != letters {
			group.Go(func() error { return table.Repair(work) })
		}
	}
	return group.Wait()
}

// openKnownTables opens the table that takes every record, if there is one, and reports those that cannot go on.
func (s *session) openKnownTables() error {
	if fixed, ok := s.routes.fixed(); ok {
		if _, err := s.openLoaded(destination{name: fixed, rules: s.routes.base}); err != nil {
			return err
		}
	}
	for _, name := range slices.Sorted(maps.Keys(s.survey.incomplete)) {
		s.reportHalt(s.survey.incomplete[name])
	}
	return nil
}

// consume accepts chunks and commits until the session should end, and says why
// it should. An error instead means that what was accepted cannot be committed.
func (s *session) consume(ctx context.Context, queue <-chan *job) (ended, err error) {
	if s.onlyTableHalted() {
		return errHalted, nil
	}
	retries := time.NewTicker(minRetryWait)
	defer retries.Stop()
	ticker := time.NewTicker(s.Commit.Interval)
	defer ticker.Stop()
	pace := newPace(s.Commit.Interval)
	commitAt := func(at time.Time) { ticker.Reset(max(time.Until(at), time.Millisecond)) }
	for caughtUp := false; ; {
		if !caughtUp && s.goal != nil && s.reached(s.positions) {
			caughtUp = true
			ticker.Reset(time.Second)
			if done, err := s.commitAndCheckGoal(); done || err != nil {
				return nil, err
			}
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx), nil
		case <-retries.C:
			if ended, err = s.retryAwaited(); ended != nil {
				return ended, nil
			}
		case <-ticker.C:
			if !caughtUp {
				began := time.Now()
				err = s.commit()
				commitAt(pace.committed(began, time.Now()))
			} else if done, err := s.commitAndCheckGoal(); done || err != nil {
				return nil, err
			}
		case next := <-queue:
			select {
			case <-ctx.Done():
				return context.Cause(ctx), nil
			case <-next.decoded:
			}
			next.leaveQueue()
			if ended, err = s.accept(ctx, next); ended != nil || err != nil {
				return ended, err
			}
			forward := pace.read(next.chunk, len(queue))
			switch err = s.relieve(); {
			case caughtUp:
			case !s.uncommitted.moved:
				// A commit by size starts the interval anew, or a tiny one could follow it.
				now := time.Now()
				commitAt(pace.committed(now, now))
			case forward:
				commitAt(pace.due)
			}
		}
		if err != nil {
			return nil, err
		}
	}
}

func (s *session) reached(positions map[checkpoint.Partition]checkpoint.Position) bool {
	for p, at := range positions {
		if max(at.Next, s.carried[p].next) < s.goal[p] {
			return false
		}
	}
	return true
}

// commitAndCheckGoal reports whether the group's other members have caught up too.
func (s *session) commitAndCheckGoal() (bool, error) {
	if err := s.commit(); err != nil {
		return false, err
	}
	if len(s.positions) == len(s.survey.logs) {
		return true, nil
	}
	mark, err := s.marks.load(s.work)
	others := map[checkpoint.Partition]checkpoint.Position{}
	for p := range s.survey.logs {
		if _, owned := s.positions[p]; !owned {
			others[p] = mark.Offsets[p].Position
		}
	}
	return s.reached(others), err
}

// watch returns when the assignment or the set of topics is no longer current.
func (s *session) watch(ctx context.Context, topics []string) error {
	complete := s.topicPattern == nil && len(topics) == len(s.Kafka.Topics)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-s.assignment.Revoked():
			return errRevoked
		case <-time.After(discoveryInterval):
		}
		if complete {
			continue
		}
		// The fetch reports an outage, so a failure here needs no word.
		if now, err := s.findTopics(ctx); err == nil && !slices.Equal(topics, slices.Sorted(maps.Keys(now))) {
			return errTopicsChanged
		}
	}
}

func (s *session) discard() {
	for _, sink := range s.sinks {
		sink.writer.Discard()
	}
	if s.dead != nil && s.dead.writer != nil {
		s.dead.writer.Discard()
	}
}
