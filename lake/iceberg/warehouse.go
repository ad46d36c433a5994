// Package iceberg keeps Apache Iceberg tables, in the file-system layout or in a
// catalog. It writes its own data files and snapshots, and uses iceberg-go for
// the encodings of metadata, manifests and a catalog's updates.
package iceberg

import (
	"cmp"
	"context"
	"slices"
	"sync"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

// Warehouse holds tables at <database>/<table>, or where its catalog says.
type Warehouse struct {
	store   store.Store
	catalog func(lake.Name) catalog
	// directory is nil in the file-system layout.
	directory Directory
	// turns holds a *sync.Mutex for each table's name.
	turns  sync.Map
	recent recentManifests
}

// NewWarehouse returns the warehouse at the store's root, in the file-system layout.
func NewWarehouse(s store.Store) *Warehouse {
	return &Warehouse{store: s, catalog: func(name lake.Name) catalog { return versions{defaultPlace(s, name)} }}
}

// WithPointers returns a catalog's tables, and creates new ones at the store's root.
func WithPointers(s store.Store, others Stores, server Pointers) *Warehouse {
	return &Warehouse{store: s, directory: server, catalog: func(name lake.Name) catalog { return pointer{reach{s, others}, server, name} }}
}

// WithService returns a catalog's tables. The catalog places new ones.
func WithService(s store.Store, others Stores, server Service) *Warehouse {
	return &Warehouse{store: s, directory: server, catalog: func(name lake.Name) catalog { return served{reach{s, others}, server, name} }}
}

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table {
	turn, _ := w.turns.LoadOrStore(name, new(sync.Mutex))
	return &Table{turn: turn.(*sync.Mutex), recent: &w.recent, name: name, catalog: w.catalog(name), place: defaultPlace(w.store, name)}
}

// Drop implements lake.Warehouse.
func (w *Warehouse) Drop(ctx context.Context, name lake.Name) error { return w.catalog(name).drop(ctx) }

// List implements lake.Warehouse.
func (w *Warehouse) List(ctx context.Context) ([]lake.Name, error) {
	if w.directory == nil {
		return lake.ListTables(ctx, w.store, "", func(name lake.Name) (bool, error) {
			stored, err := versions{defaultPlace(w.store, name)}.list(ctx)
			return len(stored) > 0, err
		})
	}
	names, err := w.directory.Names(ctx)
	slices.SortFunc(names, func(a, b lake.Name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
	return names, err
}
