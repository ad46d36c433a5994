package admin

import (
	"cmp"
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"lakefeed/lake"
	"lakefeed/stream"
	"lakefeed/stream/deadletter"
	"lakefeed/stream/internal/lowmark"
	"lakefeed/stream/internal/survey"
)

// Maintained is one table's pass.
type Maintained struct {
	Table lake.Name
	lake.MaintenanceReport
	Err error
}

// Maintain makes one pass over each of a pipeline's tables, in name order. It does not need the source.
func Maintain(
	ctx context.Context, settings *stream.Settings, in stream.Lake, memory int64, dryRun bool,
) ([]Maintained, error) {
	names := []lake.Name{deadletter.TableName(settings.Name)}
	if only, exists := settings.Routes.Only(); exists {
		names = append(names, only.Table)
	}
	// These tables are loaded at the same time as the low mark, which names the other tables.
	preloaded := map[lake.Name]*maintainedTable{}
	var loading errgroup.Group
	for _, name := range names {
		table := &maintainedTable{handle: in.Warehouse.Table(name)}
		preloaded[name] = table
		loading.Go(func() error {
			table.load(ctx)
			return nil
		})
	}
	loading.Go(func() error {
		listed, err := listedTables(ctx, in, settings.Name)
		names = append(names, listed...)
		return err
	})
	if err := loading.Wait(); err != nil {
		return nil, settings.Wrap(err)
	}
	slices.SortFunc(names, func(a, b lake.Name) int { return cmp.Compare(a.String(), b.String()) })

	policy := settings.MaintenancePolicy(memory)
	policy.DryRun = dryRun
	var all []Maintained
	for _, name := range slices.Compact(names) {
		table := preloaded[name]
		if table == nil {
			table = &maintainedTable{handle: in.Warehouse.Table(name)}
			table.load(ctx)
		}
		delete(preloaded, name)
		pass := Maintained{Table: name, Err: table.loadErr}
		if table.exists {
			pass.MaintenanceReport, pass.Err = table.handle.Maintain(ctx, policy)
		}
		if table.exists || pass.Err != nil {
			all = append(all, pass)
		}
	}
	return all, nil
}

func listedTables(ctx context.Context, in stream.Lake, pipeline string) ([]lake.Name, error) {
	mark, err := lowmark.NewStore(in.Store, pipeline).Load(ctx)
	if err != nil {
		return nil, err
	}
	return survey.ListedTables(mark, survey.AllPartitions)
}

// maintainedTable is a table as Maintain found it. A table that fails to load does not stop the others' passes.
type maintainedTable struct {
	handle  lake.Table
	exists  bool
	loadErr error
}

func (t *maintainedTable) load(ctx context.Context) {
	state, err := t.handle.Load(ctx)
	t.exists = state.Schema != nil
	t.loadErr = err
}
