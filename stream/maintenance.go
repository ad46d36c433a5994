package stream

import (
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// keepSnapshots is how many snapshots of a table stay whatever their age.
const keepSnapshots = 10

// newScheduler returns the background maintainer of the pipeline's tables. memory is what one pass may hold.
func (p *Pipeline) newScheduler(memory int64) *maintain.Scheduler {
	options := maintain.Options{Enabled: p.Maintenance.Enabled, Policy: p.MaintenancePolicy(memory), Log: p.log}
	return maintain.NewScheduler(p.lake.Warehouse, options)
}

// MaintenancePolicy returns the configured policy for a pass that may hold memory bytes.
func (s *Settings) MaintenancePolicy(memory int64) lake.Policy {
	return lake.Policy{
		Retention:     s.Maintenance.Retention,
		KeepSnapshots: keepSnapshots,
		OrphanAge:     s.Maintenance.OrphanAge,
		Adopt:         s.Maintenance.Adopt,
		Memory:        memory,
	}
}
