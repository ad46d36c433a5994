// Package paimon keeps Apache Paimon tables in the layout of its file-system
// catalog: append tables, and primary-key tables with fixed buckets. Start at
// writer.go for the data, and at commit.go for the commit rule.
package paimon

import (
	"context"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const databaseSuffix = ".db"

// Warehouse holds tables at <database>.db/<table>.
type Warehouse struct {
	store store.Store
	merges
}

// merges is what a warehouse's tables share. A commit waits for its join, so that must not queue behind a compaction.
type merges struct {
	compacting, joining turn
	joinedRunBytes      int64
}

// turn lets one table merge at a time, so that memory does not grow with their number.
type turn chan struct{}

func (t turn) take(ctx context.Context, merge func() error) error {
	select {
	case t <- struct{}{}:
		defer func() { <-t }()
		return merge()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// NewWarehouse returns the warehouse at the store's root.
func NewWarehouse(s store.Store) *Warehouse {
	return &Warehouse{store: s, merges: merges{make(turn, 1), make(turn, 1), joinedRunBytes}}
}

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table {
	return &Table{name: name, folder: w.folder(name), merges: w.merges}
}

func (w *Warehouse) folder(name lake.Name) *folder {
	return &folder{store: w.store, root: name.Database + databaseSuffix + "/" + name.Table + "/"}
}

// Drop implements lake.Warehouse.
func (w *Warehouse) Drop(ctx context.Context, name lake.Name) error {
	return store.DeleteAll(ctx, w.store, w.folder(name).root)
}

// List implements lake.Warehouse.
func (w *Warehouse) List(ctx context.Context) ([]lake.Name, error) {
	return lake.ListTables(ctx, w.store, databaseSuffix, func(name lake.Name) (bool, error) {
		schemas, err := w.folder(name).numbered(ctx, schemaPrefix)
		return len(schemas) > 0, err
	})
}

// RoutesKeysToBuckets implements lake.Bucketed.
func (*Warehouse) RoutesKeysToBuckets() {}
