package stream

// This file runs one session after another, and decides which failures are worth a new one.

import (
	"context"
	"errors"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/formats/events"
	"lakefeed/internal/retry"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
	"lakefeed/stream/internal/sink"
	"lakefeed/stream/route"
	"lakefeed/stream/source"
)

const (
	// stopGrace is how long the last commit may take after a stop is asked for.
	stopGrace = 2 * time.Minute
	// lagInterval is how often a watched pipeline asks where its partitions end.
	lagInterval = 2 * time.Second
)

// These end a session without being failures. The next one starts at once.
var (
	errTopicsChanged = errors.New("the set of topics has changed")
	errRevoked       = errors.New("the partitions were reassigned")
	errReadAgain     = errors.New("a table must be read from an earlier offset")
)

func isRestart(err error) bool {
	return errors.Is(err, errTopicsChanged) || errors.Is(err, errRevoked) ||
		errors.Is(err, errReadAgain) || errors.Is(err, sink.ErrCreatedByJob)
}

// isRecoverable reports whether a new session may get past a failure.
func isRecoverable(err error) bool { return retry.IsTransient(err) || lake.IsConflict(err) }

// Options say how a pipeline runs.
type Options struct {
	// Memory is this pipeline's share of the budget.
	Memory int64
	// UntilCaughtUp ends the run once the records present at its start are committed.
	UntilCaughtUp bool
	// WatchLag asks the source for its end offsets every few seconds.
	WatchLag bool
}

// run is what the sessions of one Run share.
type run struct {
	*Pipeline
	// goal holds the offsets at which the run ends. It is nil if the run goes on until it is stopped.
	goal source.Offsets
	// work is the context of store requests. It outlives a stop, so that the last commit can finish.
	work context.Context

	maintenance *maintain.Scheduler
	awaited     *awaitedTables
	// handles and seenColumns belong to the goroutine that called Run, which is also the router's.
	handles     *handleCache
	seenColumns route.SeenColumns
}

func (p *Pipeline) newRun(work context.Context, memory int64) *run {
	p.memory.CompareAndSwap(0, memory)
	return &run{
		Pipeline:    p,
		work:        work,
		maintenance: p.newScheduler(limitsFor(memory).maintenance),
		awaited:     newAwaitedTables(),
		handles:     newHandleCache(p.lake.Warehouse),
		seenColumns: route.SeenColumns{},
	}
}

// Run mirrors the source until ctx ends, and then commits what it has read. It waits out a source or a store that
// goes away after the start. Its error includes the tables that have halted.
func (p *Pipeline) Run(ctx context.Context, options Options) error {
	work, cancelWork := context.WithCancel(context.WithoutCancel(ctx))
	defer cancelWork()
	unwatch := context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancelWork) })
	defer unwatch()

	r := p.newRun(work, options.Memory)
	defer r.handles.closeAll()
	err := r.prepare(ctx, options.UntilCaughtUp)
	if err == nil {
		err = r.serve(ctx, options.WatchLag)
	}
	stoppedInTime := ctx.Err() != nil && work.Err() == nil
	if stoppedInTime && errors.Is(err, context.Canceled) {
		err = nil
	}
	return p.Wrap(errors.Join(append(p.Status().Halted, err)...))
}

// prepare reaches everything that the run needs, so that a wrong address fails at once.
func (r *run) prepare(ctx context.Context, untilCaughtUp bool) error {
	if err := r.CheckStore(ctx); err != nil {
		return err
	}
	if err := r.CheckRegistry(ctx); err != nil {
		return err
	}
	listing, err := r.source.Discover(ctx)
	if err != nil {
		return err
	}
	if untilCaughtUp {
		return r.setGoal(ctx, listing)
	}
	if listing.Missing != nil {
		r.log.Warn("waiting for topics", zap.Error(listing.Missing))
	}
	return nil
}

func (r *run) setGoal(ctx context.Context, listing source.Listing) error {
	if listing.Missing != nil {
		return listing.Missing
	}
	logs, err := r.source.Logs(ctx, listing.Partitions)
	r.goal = source.Offsets{}
	for p, log := range logs {
		r.goal[p] = log.Stable
	}
	return err
}

// serve runs the sessions, with maintenance and the watch on the lag beside them.
func (r *run) serve(ctx context.Context, watchLag bool) error {
	r.board.started()
	background, stop := context.WithCancel(ctx)
	var tasks sync.WaitGroup
	tasks.Go(func() { r.maintenance.Run(background) })
	if watchLag {
		tasks.Go(func() { r.watchLag(background) })
	}

	err := r.recoveryPolicy(ctx).Do(ctx, func() error { return r.runSessions(ctx) })
	r.source.Unclaim()
	stop()
	tasks.Wait()

	status := r.Status()
	r.log.Info("pipeline stopped",
		zap.Int64("records", status.Records), zap.Int64("rows", status.Rows),
		zap.Int64("deadLetters", status.DeadLetters),
		zap.Int64("indexKeys", status.IndexKeys), zap.Int64("indexBytes", status.IndexBytes))
	return err
}

// recoveryPolicy retries after outages and commit conflicts for as long as the run lasts.
func (r *run) recoveryPolicy(ctx context.Context) retry.Policy {
	var commits int64
	return retry.Policy{
		FirstWait: 100 * time.Millisecond,
		MaxWait:   10 * time.Second,
		Retryable: func(err error) bool { return ctx.Err() == nil && isRecoverable(err) },
		MadeProgress: func() bool {
			before := commits
			commits = r.Status().Commits
			return commits > before
		},
		OnRetry: func(err error, wait time.Duration) {
			r.board.restarting(err)
			r.log.Warn("starting again from the stored offsets", zap.Duration("after", wait), zap.Error(err))
		},
	}
}

// runSessions returns when the run is over, or a session has failed.
func (r *run) runSessions(ctx context.Context) error {
	for {
		err := r.claimAndRun(ctx)
		// Records that another writer got to first are not lost, so a stop need not wait for a new session.
		if ctx.Err() != nil && (isRestart(err) || lake.IsConflict(err)) {
			return nil
		}
		if !isRestart(err) {
			return err
		}
		r.log.Info("starting again", zap.String("because", err.Error()))
	}
}

func (r *run) claimAndRun(ctx context.Context) error {
	topics, err := r.awaitTopics(ctx)
	if err != nil {
		return err
	}
	claim, err := r.source.Claim(ctx, topics, r.wantsWholeTopics())
	if err != nil {
		return err
	}
	return r.runSession(ctx, claim, topics)
}

// awaitTopics returns the pipeline's topics, once there are any.
func (r *run) awaitTopics(ctx context.Context) ([]string, error) {
	for {
		listing, err := r.source.Discover(ctx)
		if err != nil || len(listing.Partitions) > 0 {
			return listing.Topics(), err
		}
		r.source.Unclaim()
		r.releaseTables(nil)
		r.board.idle()
		if err := retry.Sleep(ctx, time.Second); err != nil {
			return nil, err
		}
	}
}

// wantsWholeTopics reports whether copies of the pipeline should share out topics, and not partitions.
// Where a format routes keys to buckets, two writers of one table write their rows twice.
func (r *run) wantsWholeTopics() bool {
	_, bucketed := r.lake.Warehouse.(lake.Bucketed)
	mayHaveKeys := !r.HasPlainRows() || len(r.Lake.Key) > 0
	return bucketed && mayHaveKeys && r.Mode != string(events.ChangeLog)
}

// watchLag keeps the lag true while nothing is fetched, as when the store is down or slow.
func (r *run) watchLag(ctx context.Context) {
	for retry.Sleep(ctx, lagInterval) == nil {
		partitions := r.board.ownPartitions()
		if len(partitions) == 0 {
			continue
		}
		logs, err := r.source.Logs(ctx, partitions)
		if ctx.Err() == nil {
			r.board.sawLogs(logs, err)
		}
	}
}
