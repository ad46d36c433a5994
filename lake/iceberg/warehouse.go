// Package iceberg keeps Apache Iceberg tables, in the file-system layout or in a catalog. It writes its own data files
// and snapshots, and uses iceberg-go for the encodings of metadata, manifests and a catalog's updates.
//
// A version is one state of a table's metadata, and the head is the newest version that a handle has seen. A catalog
// decides which writer makes the next one. An edit is what one attempt to commit does to the head's files.
//
// Start at writer.go for how rows become files, at commit.go for how files become a snapshot, and at maintain.go for
// compaction and expiry.
package iceberg

import (
	"context"
	"slices"
	"sync"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// Warehouse holds tables at <database>/<table>, or where its catalog says.
type Warehouse struct {
	store store.Store
	// directory is the catalog server. It is nil in the file-system layout.
	directory Directory
	catalogOf func(lake.Name) catalog

	maintenance *maintain.Controller
	// committing holds the channel Table.committing for each table's name.
	committing    sync.Map
	manifestCache manifestCache
}

func newWarehouse(s store.Store, directory Directory, catalogOf func(lake.Name) catalog) *Warehouse {
	return &Warehouse{store: s, directory: directory, catalogOf: catalogOf, maintenance: maintain.NewController()}
}

// NewWarehouse returns the warehouse at the store's root, in the file-system layout.
func NewWarehouse(s store.Store) *Warehouse {
	return newWarehouse(s, nil, func(name lake.Name) catalog {
		return fileSystemCatalog{defaultPlace(s, name)}
	})
}

// WithPointers returns the warehouse of a catalog server that holds only addresses. New tables go under the
// store's root.
func WithPointers(s store.Store, others Stores, server Pointers) *Warehouse {
	return newWarehouse(s, server, func(name lake.Name) catalog {
		return pointerCatalog{storeFinder{s, others}, server, name}
	})
}

// WithService returns the warehouse of a catalog server that writes the metadata. The server says where new tables go.
func WithService(s store.Store, others Stores, server Service) *Warehouse {
	return newWarehouse(s, server, func(name lake.Name) catalog {
		return serviceCatalog{storeFinder{s, others}, server, name}
	})
}

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table {
	committing, _ := w.committing.LoadOrStore(name, make(chan struct{}, 1))
	return &Table{
		name:          name,
		catalog:       w.catalogOf(name),
		place:         defaultPlace(w.store, name),
		committing:    committing.(chan struct{}),
		manifestCache: &w.manifestCache,
		maintenance:   w.maintenance,
	}
}

// Maintenance implements maintain.Warehouse.
func (w *Warehouse) Maintenance() *maintain.Controller { return w.maintenance }

// Drop implements lake.Warehouse.
func (w *Warehouse) Drop(ctx context.Context, name lake.Name) error {
	return w.catalogOf(name).drop(ctx)
}

// List implements lake.Warehouse.
func (w *Warehouse) List(ctx context.Context) ([]lake.Name, error) {
	if w.directory == nil {
		return lake.ListTables(ctx, w.store, "", func(name lake.Name) (bool, error) {
			stored, err := fileSystemCatalog{defaultPlace(w.store, name)}.list(ctx)
			return len(stored) > 0, err
		})
	}
	names, err := w.directory.Names(ctx)
	slices.SortFunc(names, lake.Name.Compare)
	return names, err
}
