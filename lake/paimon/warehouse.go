// Package paimon keeps Apache Paimon tables in the layout of its file-system
// catalog: append tables, and primary-key tables with fixed buckets. Start at
// writer.go for the data, and at commit.go for the commit rule.
package paimon

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const databaseSuffix = ".db"

// Warehouse holds tables at <database>.db/<table>.
type Warehouse struct {
	store store.Store
	// merging lets one table compact at a time, so that memory does not grow with their number.
	merging chan struct{}
}

// NewWarehouse returns the warehouse at the store's root.
func NewWarehouse(s store.Store) *Warehouse {
	return &Warehouse{store: s, merging: make(chan struct{}, 1)}
}

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table {
	return &Table{name: name, folder: w.folder(name), merging: w.merging}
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
	databases, err := w.subfolders(ctx, "")
	if err != nil {
		return nil, err
	}
	var names []lake.Name
	for _, databaseFolder := range databases {
		database, isDatabase := strings.CutSuffix(databaseFolder, databaseSuffix)
		if !isDatabase {
			continue
		}
		tables, err := w.subfolders(ctx, databaseFolder+"/")
		if err != nil {
			return nil, err
		}
		for _, table := range tables {
			name := lake.Name{Database: database, Table: table}
			schemas, err := w.folder(name).numbered(ctx, schemaPrefix)
			if err != nil {
				return nil, err
			}
			if len(schemas) > 0 {
				names = append(names, name)
			}
		}
	}
	slices.SortFunc(names, func(a, b lake.Name) int {
		return cmp.Or(cmp.Compare(a.Database, b.Database), cmp.Compare(a.Table, b.Table))
	})
	return names, nil
}

func (w *Warehouse) subfolders(ctx context.Context, prefix string) ([]string, error) {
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
