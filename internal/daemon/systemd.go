package daemon

import (
	"context"
	"slices"
	"time"

	systemd "github.com/coreos/go-systemd/v22/daemon"
	"go.uber.org/zap"
)

// notify does nothing unless systemd has set NOTIFY_SOCKET.
func (d *Daemon) notify(state string) {
	if _, err := systemd.SdNotify(false, state); err != nil {
		d.options.Log.Warn("systemd cannot be notified", zap.Error(err))
	}
}

// informSystemd tells systemd when the daemon is ready and when it is stopping, and pings the watchdog. The pings go
// on during an outage, since a restart would fix nothing and would lose the key indexes.
func (d *Daemon) informSystemd(ctx context.Context, stopping <-chan struct{}) {
	var watchdog <-chan time.Time
	if timeout, err := systemd.SdWatchdogEnabled(false); err != nil {
		d.options.Log.Warn("systemd's watchdog cannot be fed", zap.Error(err))
	} else if timeout > 0 {
		watchdog = time.Tick(timeout / 3)
	}
	starting := time.Tick(50 * time.Millisecond)
	for {
		select {
		case <-ctx.Done():
			return
		case <-starting:
			// One started pipeline is enough. Otherwise a slow one would make systemd time out and end them all.
			if slices.ContainsFunc(d.Report().Pipelines, func(p Pipeline) bool { return p.Status.Started }) {
				starting = nil
				d.notify(systemd.SdNotifyReady)
			}
		case <-stopping:
			starting, stopping = nil, nil
			d.notify(systemd.SdNotifyStopping)
		case <-watchdog:
			d.Report() // blocks if a pipeline's status is deadlocked
			d.notify(systemd.SdNotifyWatchdog)
		}
	}
}
