package stream

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"go.uber.org/zap"

	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// keepSnapshots is how many snapshots of a table stay whatever their age.
const keepSnapshots = 10

// newScheduler returns the background maintainer of the pipeline's tables. memory is what one pass may hold.
func (s *Settings) newScheduler(in Lake, memory int64, log *zap.Logger) *maintain.Scheduler {
	options := maintain.Options{Enabled: s.Maintenance.Enabled, Policy: s.policy(memory), Log: log}
	return maintain.NewScheduler(in.Warehouse, options)
}

func (s *Settings) policy(memory int64) lake.Policy {
	m := s.Maintenance
	return lake.Policy{Retention: m.Retention, KeepSnapshots: keepSnapshots, OrphanAge: m.OrphanAge, Adopt: m.Adopt, Memory: memory}
}

// Maintained is one table's pass.
type Maintained struct {
	Table lake.Name
	lake.MaintenanceReport
	Err error
}

// loadedTable is a table as a pass found it.
type loadedTable struct {
	lake.Table
	exists bool
	err    error
}

func (l *loadedTable) load(ctx context.Context, in Lake, name lake.Name) {
	l.Table = in.Warehouse.Table(name)
	state, err := l.Load(ctx)
	l.exists, l.err = state.Schema != nil, err
}

// Maintain makes one pass over each of the pipeline's tables. It needs no broker.
func (s *Settings) Maintain(ctx context.Context, in Lake, memory int64, dryRun bool) ([]Maintained, error) {
	known := []lake.Name{deadLetterName(s.Name)}
	if fixed, ok := s.routes.fixed(); ok {
		known = append(known, fixed)
	}
	// These are loaded while the mark, which names the others, is.
	tables := map[string]*loadedTable{}
	var loading sync.WaitGroup
	for _, name := range known {
		table := new(loadedTable)
		tables[name.String()] = table
		loading.Go(func() { table.load(ctx, in, name) })
	}
	mark, err := newMarkStore(in.Store, s.Name).load(ctx)
	if loading.Wait(); err != nil {
		return nil, s.wrap(err)
	}
	for _, cover := range mark.Covers {
		for name := range cover.Tables {
			tables[name] = cmp.Or(tables[name], new(loadedTable))
		}
	}
	policy := s.policy(memory)
	policy.DryRun = dryRun
	var all []Maintained
	for _, text := range slices.Sorted(maps.Keys(tables)) {
		var m Maintained
		if m.Table, err = lake.ParseName(text); err != nil {
			return nil, s.wrap(err)
		}
		table := tables[text]
		if delete(tables, text); table.Table == nil {
			table.load(ctx, in, m.Table)
		}
		if m.Err = table.err; table.exists {
			m.MaintenanceReport, m.Err = table.Maintain(ctx, policy)
		}
		if m.Err != nil || table.exists {
			all = append(all, m)
		}
	}
	return all, nil
}
