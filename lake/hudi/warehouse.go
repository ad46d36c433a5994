// Package hudi keeps Apache Hudi tables of versions 5 and 6.
//
// In Hudi's terms, a table's rows are divided among file groups. A group's current slice is one base file and the log
// files that follow it. The timeline has an instant for each commit.
//
// Hudi's readers find files by listing, and trust some that no commit names. So a commit here has three steps:
//
//  1. Its files are staged, out of the readers' sight (stage.go).
//  2. A numbered record, created by put-if-absent, decides it (commit.go). The head is the newest record.
//  3. It is published: the files are copied into place, and then its instant is written (publish.go).
//
// Any writer can finish the third step, and must before it commits.
//
// In this package, "record" alone means such a commit record, and "group" a file group. A piece is the staged changes
// of one Write to one group. Start at writer.go for how rows become pieces, and at commit.go for the three steps.
package hudi

import (
	"context"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/maintain"
)

// Type is how a table takes changes.
type Type string

// The table types.
const (
	MergeOnRead Type = "mor"
	CopyOnWrite Type = "cow"
)

const (
	defaultVersion = 5
	defaultBuckets = 4
	defaultRetain  = 5 * time.Minute
)

// Options are a warehouse's settings. A zero value follows an existing table, and is the default for a new one.
type Options struct {
	Type    Type
	Version int
	// Buckets is the number of file groups in each partition of a keyed table.
	Buckets int
	// Retain is how long a replaced commit stays readable. It overrides the maintenance policy's Retention.
	Retain time.Duration
}

// Warehouse holds tables at <database>/<table>.
type Warehouse struct {
	store       store.Store
	options     Options
	maintenance *maintain.Controller
}

// NewWarehouse returns the warehouse at the store's root.
func NewWarehouse(s store.Store, options Options) *Warehouse {
	return &Warehouse{store: s, options: options, maintenance: maintain.NewController()}
}

// Maintenance implements maintain.Warehouse.
func (w *Warehouse) Maintenance() *maintain.Controller { return w.maintenance }

// Table implements lake.Warehouse.
func (w *Warehouse) Table(name lake.Name) lake.Table { return w.table(name) }

func (w *Warehouse) table(name lake.Name) *Table {
	return &Table{
		name:        name,
		store:       w.store,
		root:        name.Database + "/" + name.Table + "/",
		options:     w.options,
		maintenance: w.maintenance,
		head:        &record{},
	}
}

// Drop implements lake.Warehouse.
func (w *Warehouse) Drop(ctx context.Context, name lake.Name) error {
	return store.DeleteAll(ctx, w.store, w.table(name).root)
}

// List implements lake.Warehouse.
func (w *Warehouse) List(ctx context.Context) ([]lake.Name, error) {
	return lake.ListTables(ctx, w.store, "", func(name lake.Name) (bool, error) {
		return w.table(name).exists(ctx)
	})
}

// RoutesKeysToBuckets implements lake.Bucketed.
func (*Warehouse) RoutesKeysToBuckets() {}
