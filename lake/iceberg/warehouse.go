// Package iceberg keeps Apache Iceberg tables in the file-system layout. It
// writes its own data files and snapshots, and uses iceberg-go for the
// metadata and manifest encodings.
package iceberg

import (
	"context"
	"sync"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Warehouse holds tables at <database>/<table>.
type Warehouse struct {
	store store.Store
	// turns holds a *sync.Mutex for each table's name.
	turns sync.Map
}

// NewWarehouse returns the warehouse at the store's root.
func NewWarehouse(s store.Store) *Warehouse { return &Warehouse{store: s} }

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table { return w.table(name) }

func (w *Warehouse) table(name lake.Name) *Table {
	root := name.Database + "/" + name.Table
	turn, _ := w.turns.LoadOrStore(name, new(sync.Mutex))
	return &Table{turn: turn.(*sync.Mutex), name: name, store: w.store, root: root, versions: versions{store: w.store, folder: root + "/metadata/"}}
}

// Drop implements lake.Warehouse.
func (w *Warehouse) Drop(ctx context.Context, name lake.Name) error {
	return store.DeleteAll(ctx, w.store, w.table(name).root+"/")
}

// List implements lake.Warehouse.
func (w *Warehouse) List(ctx context.Context) ([]lake.Name, error) {
	return lake.ListTables(ctx, w.store, "", func(name lake.Name) (bool, error) {
		stored, err := w.table(name).versions.list(ctx)
		return len(stored) > 0, err
	})
}
