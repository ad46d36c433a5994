// Package stream is the daemon: it consumes Kafka, routes records to tables and
// decides when to commit. Start at Pipeline.
//
// There is one way to recover. Whatever goes wrong, uncommitted work is dropped
// and a new session starts from what the warehouse holds, exactly as after a crash.
package stream

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"lakefeed/checkpoint"
	"lakefeed/connectors/kafka"
	"lakefeed/connectors/schemaregistry"
	"lakefeed/connectors/store"
	"lakefeed/internal/retry"
	"lakefeed/lake"
)

const (
	// discoveryInterval is how often a pipeline looks for new topics.
	discoveryInterval = 5 * time.Second
	// stopGrace is how long the last commit may take after a stop is asked for.
	stopGrace = 2 * time.Minute

	minBackoff, maxBackoff = 100 * time.Millisecond, 15 * time.Second
)

var (
	errTopicsChanged = errors.New("the set of topics has changed")
	errRevoked       = errors.New("the partitions were reassigned")
	errReplan        = errors.New("a table must be read from an earlier offset")
	errHalted        = errors.New("the pipeline's only table has stopped")
)

// Lake is a warehouse, with the store at its root.
type Lake struct {
	Store     store.Store
	Warehouse lake.Warehouse
}

// Pipeline is one pipeline of the configuration, connected to its brokers and warehouse.
type Pipeline struct {
	*Settings
	lake  Lake
	kafka *kafka.Client
	log   *zap.Logger
	marks *markStore
	// tables outlive sessions, so that a rebalance or an outage costs no index rebuild.
	tables map[lake.Name]lake.Table
	status statusBoard
	memory atomic.Int64
}

// Connect reaches the brokers, and writes nothing.
func Connect(ctx context.Context, settings *Settings, to Lake, log *zap.Logger) (*Pipeline, error) {
	log = log.With(zap.String("pipeline", settings.Name))
	config := settings.kafkaConfig
	config.Log = log
	client, err := kafka.Dial(ctx, config)
	if err != nil {
		return nil, settings.wrap(err)
	}
	return &Pipeline{
		Settings: settings, lake: to, kafka: client, log: log,
		marks:  newMarkStore(to.Store, settings.Name),
		tables: map[lake.Name]lake.Table{},
		status: statusBoard{tables: map[lake.Name]TableStatus{}},
	}, nil
}

// Close drops the connections.
func (p *Pipeline) Close() { p.kafka.Close() }

func (p *Pipeline) table(name lake.Name) lake.Table {
	if p.tables[name] == nil {
		p.tables[name] = p.lake.Warehouse.Table(name)
	}
	return p.tables[name]
}

// Options say how a pipeline runs.
type Options struct {
	// Memory is this pipeline's share of the budget.
	Memory int64
	// UntilCaughtUp ends the run once the records present at its start are committed.
	UntilCaughtUp bool
	// WatchLag asks the brokers for their end offsets every few seconds.
	WatchLag bool
}

// run is what the sessions of one Run share.
type run struct {
	*Pipeline
	// limits are those at the start. Buffers follow currentLimits, which a reload can change.
	limits limits
	// goal holds the offsets at which to end, and is nil for a run without end.
	goal map[checkpoint.Partition]int64
	// work governs store requests. It outlives a stop, so that the last commit can finish.
	work   context.Context
	upkeep *upkeep
	// awaited holds the tables that have halted for want of stored values.
	awaited map[lake.Name]*awaited
	// accounted holds the configured column names that a record has had, or that were reported.
	accounted map[string]bool
}

func (p *Pipeline) newRun(work context.Context, memory int64) *run {
	p.memory.CompareAndSwap(0, memory)
	return &run{
		Pipeline: p, limits: limitsFor(memory), work: work, upkeep: newUpkeep(),
		awaited: map[lake.Name]*awaited{}, accounted: map[string]bool{},
	}
}

// Run mirrors the topics until ctx ends, and then commits what it has. It waits
// out brokers and stores that go away after the start.
func (p *Pipeline) Run(ctx context.Context, options Options) error {
	work, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()

	r := p.newRun(work, options.Memory)
	err := r.prepare(ctx, options.UntilCaughtUp)
	if err == nil {
		p.status.update(func(status *Status) { status.Started = true })
		background, stop := context.WithCancel(ctx)
		var tasks sync.WaitGroup
		if options.WatchLag {
			tasks.Go(func() { r.watchEnds(background) })
		}
		if p.Maintenance.Enabled {
			tasks.Go(func() { r.maintainTables(background) })
		}
		err = r.serve(ctx)
		stop()
		tasks.Wait()
		status := p.Status()
		p.log.Info("pipeline stopped", zap.Int64("records", status.Records), zap.Int64("rows", status.Rows),
			zap.Int64("deadLetters", status.DeadLetters), zap.Int64("indexKeys", status.IndexKeys), zap.Int64("indexBytes", status.IndexBytes))
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) && work.Err() == nil {
		err = nil
	}
	return p.wrap(errors.Join(append(p.Status().Halted, err)...))
}

func (r *run) prepare(ctx context.Context, untilCaughtUp bool) error {
	if err := store.ProveExclusive(ctx, r.lake.Store, r.marks.folder); err != nil {
		return err
	}
	if r.registry != nil {
		if err := r.registry.Check(ctx); err != nil {
			return err
		}
	}
	topics, err := r.findTopics(ctx)
	if err != nil {
		return err
	}
	if missing := r.missingTopics(topics); missing != nil && untilCaughtUp {
		return missing
	} else if missing != nil {
		r.log.Warn("waiting for topics", zap.Error(missing))
	}
	if untilCaughtUp {
		bounds, err := r.kafka.Bounds(ctx, partitionsOf(topics))
		if err != nil {
			return err
		}
		r.goal = map[checkpoint.Partition]int64{}
		for partition, b := range bounds {
			r.goal[partition] = b.Stable
		}
	}
	return nil
}

// serve keeps a membership of the consumer group, and runs a session for each assignment.
func (r *run) serve(ctx context.Context) error {
	var member membership
	defer member.leave()
	backoff := minBackoff
	for {
		commits := r.Status().Commits
		err := r.takeTurn(ctx, &member)
		switch {
		case ctx.Err() != nil && (errors.Is(err, errRevoked) || errors.Is(err, errTopicsChanged) || errors.Is(err, errReplan) || outdone(err)):
			return nil
		case errors.Is(err, errHalted):
			return nil // Run reports the table
		case err == nil || ctx.Err() != nil:
			return err
		case errors.Is(err, errRevoked), errors.Is(err, errTopicsChanged), errors.Is(err, errReplan):
			r.log.Info("starting again", zap.String("because", err.Error()))
			continue
		case !outdone(err) && !mayPass(err):
			return err
		}
		if r.Status().Commits > commits {
			backoff = minBackoff
		}
		r.status.update(func(status *Status) { status.LastError, status.Restarts = err, status.Restarts+1 })
		r.log.Warn("starting again from the stored offsets", zap.Duration("after", backoff), zap.Error(err))
		if err := retry.Sleep(ctx, backoff); err != nil {
			return err
		}
		backoff = min(2*backoff, maxBackoff)
	}
}

// outdone reports whether another writer got there first.
func outdone(err error) bool {
	return errors.Is(err, checkpoint.ErrFenced) || errors.Is(err, lake.ErrConflict)
}

// Transient reports whether a pipeline that failed to start may succeed if it is tried again.
func Transient(err error) bool { return mayPass(err) }

// mayPass reports whether a new session may get past the error. One that finds
// a changed log stops with the details.
func mayPass(err error) bool {
	var outOfRange *kafka.OutOfRangeError
	return errors.Is(err, store.ErrUnavailable) || errors.Is(err, kafka.ErrUnavailable) || errors.Is(err, schemaregistry.ErrUnavailable) ||
		errors.Is(err, kafka.ErrTopicChanged) || errors.As(err, &outOfRange)
}

func (r *run) takeTurn(ctx context.Context, member *membership) error {
	topics, err := r.findTopics(ctx)
	for err == nil && len(topics) == 0 {
		member.leave()
		r.status.update(func(status *Status) { status.LastError, r.status.partitions, r.status.unreachable = nil, nil, nil })
		if err = retry.Sleep(ctx, time.Second); err == nil {
			topics, err = r.findTopics(ctx)
		}
	}
	if err != nil {
		return err
	}
	assignment, err := member.assignment(ctx, r.kafka, kafka.GroupConfig{
		ID: r.Kafka.Group, Topics: slices.Sorted(maps.Keys(topics)), SessionTimeout: r.Kafka.SessionTimeout,
		WholeTopics: r.wantsOneWriter(),
	})
	if err != nil {
		return err
	}
	return r.runSession(ctx, assignment, member.topics)
}

func (s *Settings) wrap(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("pipeline %s: %w", s.Name, err)
}
