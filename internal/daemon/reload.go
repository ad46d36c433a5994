package daemon

import (
	"context"
	"reflect"
	"slices"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"
	"golang.org/x/sync/errgroup"

	"lakefeed/stream"
	"lakefeed/stream/admin"
)

// probeTimeout bounds the check of a reload's new pipelines.
const probeTimeout = time.Minute

// reload applies the whole of a new plan, or none of it.
func (d *Daemon) reload(ctx context.Context) {
	if ctx.Err() != nil {
		return
	}
	log := d.options.Log
	d.notify(systemd.SdNotifyReloading + "\n" + systemd.SdNotifyMonotonicUsec())
	defer func() {
		if ctx.Err() == nil {
			d.notify(systemd.SdNotifyReady)
		}
	}()
	plan, err := d.options.Load()
	if err == nil {
		err = d.probe(ctx, plan)
	}
	if ctx.Err() != nil {
		return // the daemon is stopping
	}
	if err != nil {
		log.Error("the reload is refused, and the running pipelines go on as they were", zap.Error(err))
		d.lock.Lock()
		defer d.lock.Unlock()
		d.reloadErr = err
		return
	}

	var next, fresh []*worker
	for _, settings := range plan.Pipelines {
		w := d.workerFor(settings)
		if w == nil || !w.keepsProcessRunning() {
			w = &worker{daemon: d, settings: settings}
			fresh = append(fresh, w)
		}
		next = append(next, w)
	}
	// A changed pipeline must commit and leave its group before its successor joins.
	gone := slices.DeleteFunc(slices.Clone(d.workers), func(w *worker) bool { return slices.Contains(next, w) })
	stopAll(gone)
	for _, w := range gone {
		if w.failure != nil {
			log.Warn("a pipeline that the reload replaces or removes had failed", zap.Error(w.failure))
		}
	}
	d.lock.Lock()
	d.plan = plan
	d.workers = next
	d.reloadErr = nil
	d.lock.Unlock()
	for _, w := range fresh {
		w.start(ctx)
	}
	log.Info("reloaded",
		zap.Int("kept", len(next)-len(fresh)), zap.Int("stopped", len(gone)), zap.Int("started", len(fresh)))
}

// workerFor returns the worker with exactly these settings, or nil.
func (d *Daemon) workerFor(settings *stream.Settings) *worker {
	for _, w := range d.workers {
		if reflect.DeepEqual(w.settings.Pipeline, settings.Pipeline) {
			return w
		}
	}
	return nil
}

// probe tries the new and changed pipelines first, so that a wrong address, password or table key fails the reload
// before any running pipeline is stopped.
func (d *Daemon) probe(ctx context.Context, plan Plan) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	group, ctx := errgroup.WithContext(ctx)
	for _, settings := range plan.Pipelines {
		if d.workerFor(settings) != nil {
			continue
		}
		group.Go(func() error {
			pipeline, err := d.options.Connect(ctx, settings, d.options.Log)
			if err != nil {
				return err
			}
			defer pipeline.Close()
			return admin.Probe(ctx, pipeline)
		})
	}
	return group.Wait()
}
