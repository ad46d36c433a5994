// Package daemon runs several pipelines in one process. It starts a worker for each, keeps their failures apart,
// reloads the configuration, shares out the memory budget and reports to systemd. Start at Daemon.Run.
package daemon

import (
	"context"
	"errors"
	"os"
	"slices"
	"sync"

	"go.uber.org/zap"

	"lakefeed/configs"
	"lakefeed/stream"
)

// Plan is a checked configuration.
type Plan struct {
	Pipelines   []*stream.Settings
	Memory      int64
	Datasources map[string]configs.Datasource
}

// Options say how a daemon runs.
type Options struct {
	Connect func(context.Context, *stream.Settings, *zap.Logger) (*stream.Pipeline, error)
	// Load gives the new plan after each signal on Reload.
	Load   func() (Plan, error)
	Reload <-chan os.Signal
	// UntilCaughtUp and WatchLag are as in stream.Options.
	UntilCaughtUp, WatchLag bool
	Log                     *zap.Logger
}

// Daemon runs a plan's pipelines.
type Daemon struct {
	options Options
	// changed wakes Run when a worker has failed or ended.
	changed chan struct{}

	// lock guards the fields below. Only Run's goroutine changes them, so it may read them without the lock.
	lock    sync.Mutex
	plan    Plan
	workers []*worker
	// reloadErr is why the last reload was refused.
	reloadErr error
}

// New returns a daemon for a plan. No connection is made before Run.
func New(plan Plan, options Options) *Daemon {
	d := &Daemon{options: options, changed: make(chan struct{}, 1), plan: plan}
	for _, settings := range plan.Pipelines {
		d.workers = append(d.workers, &worker{daemon: d, settings: settings})
	}
	return d
}

// Run returns when no pipeline is left running, with the failures. Ending ctx stops them all.
func (d *Daemon) Run(ctx context.Context) error {
	// governMemory and informSystemd outlive ctx, so that they still run during the pipelines' last commits.
	background, stop := context.WithCancel(context.WithoutCancel(ctx))
	var tasks sync.WaitGroup
	defer tasks.Wait()
	defer stop()
	tasks.Go(func() { d.governMemory(background) })
	tasks.Go(func() { d.informSystemd(background, ctx.Done()) })

	for _, w := range d.workers {
		w.start(ctx)
	}
	for slices.ContainsFunc(d.workers, (*worker).keepsProcessRunning) {
		select {
		case <-d.changed:
		case <-d.options.Reload:
			d.reload(ctx)
		}
	}
	stopAll(d.workers)
	var failures []error
	for _, w := range d.workers {
		failures = append(failures, w.failure)
	}
	return errors.Join(failures...)
}

// noteChange wakes Run, and never blocks.
func (d *Daemon) noteChange() {
	select {
	case d.changed <- struct{}{}:
	default:
	}
}

// Report is the daemon at one moment.
type Report struct {
	Pipelines   []Pipeline
	Memory      int64
	Datasources map[string]configs.Datasource
	// ReloadRefused says why the last reload changed nothing.
	ReloadRefused error
}

// Ready reports whether every pipeline is mirroring.
func (r Report) Ready() bool {
	return !slices.ContainsFunc(r.Pipelines, func(p Pipeline) bool { return p.State != Running })
}

// Report returns the state of every pipeline. It may be called at any time, from any goroutine.
func (d *Daemon) Report() Report {
	d.lock.Lock()
	report := Report{Memory: d.plan.Memory, Datasources: d.plan.Datasources, ReloadRefused: d.reloadErr}
	workers := d.workers
	d.lock.Unlock()
	for _, w := range workers {
		report.Pipelines = append(report.Pipelines, w.report())
	}
	return report
}

// memoryShare returns each pipeline's part of the memory budget, and the number of pipelines.
func (d *Daemon) memoryShare() (memory int64, pipelines int) {
	d.lock.Lock()
	defer d.lock.Unlock()
	return d.plan.Memory / int64(len(d.workers)), len(d.workers)
}
