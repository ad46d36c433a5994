package daemon

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"lakefeed/stream"
)

const minRetry, maxRetry = time.Second, 30 * time.Second

// State is a word for how a pipeline is doing.
type State string

// The states. A retrying pipeline mends itself, and a failed one waits for a reload.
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
	// Problem is why it is retrying or has failed.
	Problem error
	Status  stream.Status
	// Connected is nil until it has reached its brokers.
	Connected *stream.Pipeline
}

// worker runs one pipeline's settings, once.
type worker struct {
	daemon   *Daemon
	settings *stream.Settings
	cancel   context.CancelFunc
	done     chan struct{}

	lock     sync.Mutex
	pipeline *stream.Pipeline
	// failure is that of the last attempt that ended.
	failure error
	ended   bool
}

func (w *worker) start(ctx context.Context) {
	ctx, w.cancel = context.WithCancel(ctx)
	w.done = make(chan struct{})
	go func() {
		defer close(w.done)
		for wait := minRetry; w.attempt(ctx); wait = min(2*wait, maxRetry) {
			select {
			case <-ctx.Done():
			case <-time.After(wait):
			}
		}
	}()
}

// attempt runs the pipeline, and reports whether to try again. Once started, a pipeline waits out outages itself.
func (w *worker) attempt(ctx context.Context) (again bool) {
	d, started := w.daemon, false
	pipeline, err := d.options.Connect(ctx, w.settings, d.options.Log)
	if err == nil {
		w.lock.Lock()
		w.pipeline = pipeline
		w.lock.Unlock()
		memory, _ := d.share()
		err = pipeline.Run(ctx, stream.Options{Memory: memory, UntilCaughtUp: d.options.UntilCaughtUp, WatchLag: d.options.WatchLag})
		started = pipeline.Status().Started
		pipeline.Close()
	}
	interrupted := !started && ctx.Err() != nil
	again = !started && !interrupted && !d.options.UntilCaughtUp && stream.Transient(err)
	if _, pipelines := d.share(); err != nil && !interrupted && pipelines > 1 {
		d.options.Log.Error("a pipeline has failed; the others go on", zap.Bool("retrying", again), zap.Error(err))
	}

	w.lock.Lock()
	if w.ended = !again; !interrupted {
		w.failure = err
	}
	w.lock.Unlock()
	select {
	case d.changed <- struct{}{}:
	default:
	}
	return again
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

// alive reports whether the worker is a reason to keep the process. One that has
// never started is not: with nothing else running, the exit status says more.
func (w *worker) alive() bool {
	p := w.report()
	return p.State == Starting || p.State == Running || p.State == Retrying && p.Status.Started
}

// stopAll returns once each has made its last commit.
func stopAll(workers []*worker) {
	for _, w := range workers {
		w.cancel()
	}
	for _, w := range workers {
		<-w.done
	}
}
