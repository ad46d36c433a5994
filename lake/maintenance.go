package lake

import (
	"context"
	"errors"
	"time"
)

// ErrForeign means that a table was not maintained because another tool created it.
var ErrForeign = errors.New("lakefeed did not create it; set maintenance.adopt to maintain it too")

// Maintainer is a Table whose upkeep is a job apart from writing. It is safe
// beside any number of writers and other maintainers, each on its own handle.
type Maintainer interface {
	// Maintain makes one pass. ErrConflict means that a part of it lost to
	// another writer and may be tried again.
	Maintain(ctx context.Context, policy Policy) (Upkeep, error)
}

// Policy governs a pass.
type Policy struct {
	// Retention is how long a snapshot stays readable after the next one replaces it.
	Retention time.Duration
	// KeepSnapshots is how many stay whatever their age.
	KeepSnapshots int
	// OrphanAge is when a file that no snapshot lists is removed. Zero skips the search.
	OrphanAge time.Duration
	// Memory is roughly what the pass may hold.
	Memory int64
	// Adopt also maintains a table that lakefeed did not create.
	Adopt bool
	// DryRun only counts.
	DryRun bool
}

// Upkeep is what a pass did.
type Upkeep struct {
	// FilesCompacted counts data and delete files, and FilesWritten those that replace them.
	FilesCompacted   int `json:"filesCompacted"`
	FilesWritten     int `json:"filesWritten"`
	SnapshotsExpired int `json:"snapshotsExpired"`
	// FilesDeleted counts those that only the expired snapshots needed.
	FilesDeleted   int `json:"filesDeleted"`
	OrphansDeleted int `json:"orphansDeleted"`
}
