package lake

import (
	"context"
	"errors"
	"time"
)

// ErrForeign means that a table was not maintained because another tool created it.
var ErrForeign = errors.New("lakefeed did not create it; set maintenance.adopt to maintain it too")

// Maintainer compacts a table, expires its snapshots and removes its orphans, as package maintain directs.
// It is safe beside any number of writers and other maintainers, each on its own handle.
type Maintainer interface {
	// Maintain makes one pass: it compacts, expires and removes orphans once. ErrConflict means that
	// one of those steps conflicted with another writer, and may be tried again.
	Maintain(ctx context.Context, policy Policy) (MaintenanceReport, error)
}

// Policy governs maintenance.
type Policy struct {
	// Retention is how long a snapshot stays readable after the next one replaces it. A format's or a table's own
	// setting overrides it. Zero means the format's default.
	Retention time.Duration
	// KeepSnapshots is how many snapshots stay whatever their age, unless the format or the table sets a number.
	KeepSnapshots int
	// OrphanAge is the age at which a file that no snapshot lists is removed. Zero skips the search.
	OrphanAge time.Duration
	// Memory is roughly what all of a warehouse's compactions may hold together. Zero means a default.
	Memory int64
	// Adopt also maintains a table that lakefeed did not create.
	Adopt bool
	// BesideWriter marks a pass in the process that writes the table.
	// Such a pass leaves out what that writer does as it commits.
	BesideWriter bool
	// Idle, with BesideWriter, says that the writer has not committed since the last pass, and so has expired nothing.
	Idle bool
	// DryRun counts what the pass would do, and changes nothing.
	DryRun bool
}

// MaintenanceReport is what a pass did.
type MaintenanceReport struct {
	// FilesCompacted counts data and delete files, and FilesWritten those that replace them.
	FilesCompacted   int `json:"filesCompacted"`
	FilesWritten     int `json:"filesWritten"`
	SnapshotsExpired int `json:"snapshotsExpired"`
	// FilesDeleted counts the files that only the expired snapshots needed.
	FilesDeleted   int `json:"filesDeleted"`
	OrphansDeleted int `json:"orphansDeleted"`
	UploadsAborted int `json:"uploadsAborted"`
}

// Add adds the counts of another report to r.
func (r *MaintenanceReport) Add(more MaintenanceReport) {
	r.FilesCompacted += more.FilesCompacted
	r.FilesWritten += more.FilesWritten
	r.SnapshotsExpired += more.SnapshotsExpired
	r.FilesDeleted += more.FilesDeleted
	r.OrphansDeleted += more.OrphansDeleted
	r.UploadsAborted += more.UploadsAborted
}
