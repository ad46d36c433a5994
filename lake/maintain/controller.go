// Package maintain decides when tables are compacted, expired and searched for orphans, for every table format.
//
// Compaction rewrites many small files as a few large ones. Expiry drops old snapshots, with the files that only they
// use. An orphan is a file that a dead writer left and no snapshot lists; the search for them is called a sweep.
//
// The work is done in two places:
//
//   - A pass does all three for one table, on a handle of its own. The Scheduler runs passes in the background, and the
//     maintain command runs one for each table. Start at Pass, in pass.go.
//   - Inline maintenance is done by a table's writer. Paimon does it after each commit, to slow a writer that outruns
//     compaction: see inline.go. Hudi compacts inside its commits, since only a commit can change a file group: see
//     choose.go.
//
// A warehouse's Controller holds the settings and the memory budget that both share.
package maintain

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"
	"golang.org/x/sync/semaphore"

	"lakefeed/lake"
)

// Options say how a process maintains a warehouse.
type Options struct {
	// Enabled is false if the process is to leave maintenance to another. Table.Maintain works all the same.
	Enabled bool
	// Policy governs the Scheduler's passes and inline maintenance.
	Policy lake.Policy
	// Log records what each pass did, and every failure. It may be nil.
	Log *zap.Logger
}

// Warehouse is a warehouse whose maintenance can be configured. Every table format implements it.
type Warehouse interface {
	lake.Warehouse
	Maintenance() *Controller
}

// Configure sets the options of a warehouse, which also apply to tables that are already open. Before the first
// call, maintenance is enabled, has the zero Policy and logs nothing.
func Configure(warehouse lake.Warehouse, options Options) {
	if configurable, ok := warehouse.(Warehouse); ok {
		configurable.Maintenance().options.Store(&options)
	}
}

// Controller is what all maintenance of one warehouse shares. It is safe for concurrent use.
type Controller struct {
	options atomic.Pointer[Options]
	// budget holds the shares of Policy.Memory that no rewrite has taken. See budget.go.
	budget *semaphore.Weighted
}

// NewController returns the controller for a new warehouse.
func NewController() *Controller {
	c := &Controller{budget: semaphore.NewWeighted(budgetShares)}
	c.options.Store(&Options{Enabled: true})
	return c
}

// Enabled reports whether writers are to compact and expire.
func (c *Controller) Enabled() bool { return c.options.Load().Enabled }

// Policy returns the policy for inline maintenance.
func (c *Controller) Policy() lake.Policy { return c.options.Load().Policy }

// logOutcome logs the work or the failure of some maintenance. It logs nothing if there was neither.
func (o *Options) logOutcome(name lake.Name, report lake.MaintenanceReport, err error) {
	if o.Log == nil {
		return
	}
	table := zap.Stringer("table", name)
	switch {
	case errors.Is(err, lake.ErrForeign) || lake.IsConflict(err):
		o.Log.Info("table not maintained", table, zap.Error(err))
	case err != nil:
		o.Log.Warn("maintenance failed, and will be tried again", table, zap.Error(err))
	case report != lake.MaintenanceReport{}:
		o.Log.Info("maintained", table, zap.Any("did", report))
	}
}
