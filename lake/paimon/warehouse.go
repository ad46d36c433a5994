// Package paimon keeps Apache Paimon tables in the layout of its file-system catalog: append tables, and primary-key
// tables with fixed buckets.
//
// A snapshot names manifest lists, a list names manifests, and each entry of a manifest adds or deletes one data file.
// The head is the newest snapshot that a Table has seen. Files are pending until their commit, and listed once a
// snapshot refers to them.
//
// Each bucket of a primary-key table is a log-structured merge tree. A run is a set of its files that are sorted by key
// and do not overlap. Of two records of one key, the one with the higher sequence number wins. A join merges pending
// runs, and a compaction merges committed ones.
//
// Start at writer.go for how rows become files, at commit.go for how files become a snapshot, and at maintain.go for
// compaction and expiry.
package paimon

import (
	"context"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

const databaseSuffix = ".db"

// Warehouse holds tables at <database>.db/<table>.
type Warehouse struct {
	store store.Store
	shared
}

// shared is what a warehouse's tables have in common.
type shared struct {
	maintenance *maintain.Controller
	// joinLock lets only one table join its pending runs at a time, so that memory does not grow with the number of
	// tables. Joins do not use the budget for compaction, because a commit waits for its join.
	joinLock semaphore
	// minJoinedRunBytes equals the constant of that name, unless a test changes it.
	minJoinedRunBytes int64
}

// semaphore is a lock whose waiters stop waiting when their context ends.
type semaphore chan struct{}

// with runs work while it holds the semaphore.
func (s semaphore) with(ctx context.Context, work func() error) error {
	select {
	case s <- struct{}{}:
		defer func() { <-s }()
		return work()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// NewWarehouse returns the warehouse at the store's root.
func NewWarehouse(s store.Store) *Warehouse {
	return &Warehouse{store: s, shared: shared{
		maintenance:       maintain.NewController(),
		joinLock:          make(semaphore, 1),
		minJoinedRunBytes: minJoinedRunBytes,
	}}
}

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table {
	return &Table{name: name, folder: w.folder(name), shared: w.shared}
}

// Maintenance implements maintain.Warehouse.
func (w *Warehouse) Maintenance() *maintain.Controller { return w.maintenance }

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
		schemas, err := w.folder(name).listIDs(ctx, schemaPrefix)
		return len(schemas) > 0, err
	})
}

// RoutesKeysToBuckets implements lake.Bucketed.
func (*Warehouse) RoutesKeysToBuckets() {}
