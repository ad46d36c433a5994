// Package iceberg keeps Apache Iceberg tables in the file-system layout. It
// writes its own data files and snapshots, and uses iceberg-go for the
// metadata and manifest encodings.
package iceberg

import (
	"context"
	"path"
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
	databases, err := w.folders(ctx, "")
	if err != nil {
		return nil, err
	}
	var names []lake.Name
	for _, database := range databases {
		tables, err := w.folders(ctx, database+"/")
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			name := lake.Name{Database: database, Table: table}
			stored, err := w.table(name).versions.list(ctx)
			if err != nil {
				return nil, err
			}
			if len(stored) > 0 {
				names = append(names, name)
			}
		}
	}
	return names, nil
}

func (w *Warehouse) folders(ctx context.Context, prefix string) ([]string, error) {
	var names []string
	for object, err := range w.store.ListShallow(ctx, prefix) {
		if err != nil {
			return nil, err
		}
		if folder, file := path.Split(object.Key); file == "" && folder != prefix {
			names = append(names, path.Base(folder))
		}
	}
	return names, nil
}
