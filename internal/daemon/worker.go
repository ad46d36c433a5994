package daemon

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/internal/retry"
	"lakefeed/stream"
)

// State is a word for how a pipeline is doing.
type State string

// The states. A retrying pipeline recovers by itself, and a failed one waits for a reload.
const (
	Starting State = "starting"
	Running  State = "running"
	Retrying State = "retrying"
	Failed   State = "failed"
	Stopped  State = "stopped"
)

// Pipeline is one pipeline of a Report.
type Pipeline struct {
	Settings *stream.Settings
	State    State
	// Problem is why the pipeline is retrying or has failed.
	Problem error
	Status  stream.Status
	// Connected is the pipeline of the last attempt that reached its brokers, or nil. It may have been closed since.
	Connected *stream.Pipeline
}

// worker runs one pipeline under one version of its settings. A reload that changes them makes a new worker.
type worker struct {
	daemon   *Daemon
	settings *stream.Settings
	cancel   context.CancelFunc
	done     chan struct{}

	// lock guards the fields below, which reports read.
	lock     sync.Mutex
	pipeline *stream.Pipeline
	// failure is that of the last attempt that ended.
	failure error
	// ended says that no attempt follows.
	ended bool
}

func (w *worker) start(ctx context.Context) {
	ctx, w.cancel = context.WithCancel(ctx)
	w.done = make(chan struct{})
	go func() {
		defer close(w.done)
		w.run(ctx)
	}()
}

// run tries to start the pipeline while its failures are transient, until the daemon stops it. Once started, a
// pipeline waits out outages by itself.
func (w *worker) run(ctx context.Context) {
	again := false
	policy := retry.Policy{FirstWait: time.Second, MaxWait: 20 * time.Second}
	policy.Retryable = func(error) bool { return again }
	// The result is not needed, because recordOutcome has stored each failure.
	_ = policy.Do(ctx, func() error {
		started, err := w.attempt(ctx)
		if !started && ctx.Err() != nil {
			return nil // the failure, if any, is only that it was interrupted
		}
		again = !started && !w.daemon.options.UntilCaughtUp && retry.IsTransient(err)
		w.recordOutcome(err, again)
		return err
	})
	w.lock.Lock()
	w.ended = true
	w.lock.Unlock()
	w.daemon.noteChange()
}

// attempt runs the pipeline until it ends, and reports whether it got past its start.
func (w *worker) attempt(ctx context.Context) (started bool, err error) {
	options := &w.daemon.options
	pipeline, err := options.Connect(ctx, w.settings, options.Log)
	if err != nil {
		return false, err
	}
	defer pipeline.Close()
	w.lock.Lock()
	w.pipeline = pipeline
	w.lock.Unlock()
	memory, _ := w.daemon.memoryShare()
	err = pipeline.Run(ctx, stream.Options{
		Memory: memory, UntilCaughtUp: options.UntilCaughtUp, WatchLag: options.WatchLag,
	})
	return pipeline.Status().Started, err
}

func (w *worker) recordOutcome(err error, again bool) {
	// With only one pipeline, Daemon.Run returns the failure and the command prints it.
	if _, pipelines := w.daemon.memoryShare(); err != nil && pipelines > 1 {
		log := w.daemon.options.Log
		log.Error("a pipeline has failed; the others go on", zap.Bool("retrying", again), zap.Error(err))
	}
	w.lock.Lock()
	w.failure = err
	w.ended = !again
	w.lock.Unlock()
	w.daemon.noteChange()
}

func (w *worker) report() Pipeline {
	w.lock.Lock()
	defer w.lock.Unlock()
	p := Pipeline{Settings: w.settings, Connected: w.pipeline, Problem: w.failure}
	if w.pipeline != nil {
		p.Status = w.pipeline.Status()
	}
	if p.Status.Started && !w.ended {
		p.Problem = p.Status.LastError
	}
	switch {
	case w.ended && p.Problem != nil:
		p.State = Failed
	case w.ended:
		p.State = Stopped
	case p.Problem != nil:
		p.State = Retrying
	case p.Status.Started:
		p.State = Running
	default:
		p.State = Starting
	}
	return p
}

// keepsProcessRunning is false for a worker that has ended, and for one that has failed to start and is retrying.
// With nothing else running, an exit status tells the operator more than endless retries.
func (w *worker) keepsProcessRunning() bool {
	p := w.report()
	return p.State == Starting || p.State == Running || (p.State == Retrying && p.Status.Started)
}

// stopAll stops the workers, and returns once each has made its last commit.
func stopAll(workers []*worker) {
	for _, w := range workers {
		w.cancel()
	}
	for _, w := range workers {
		<-w.done
	}
}
