package lake

import (
	"context"
	"errors"
	"path"
	"strings"
	"time"

	"lakefeed/connectors/store"
)

// ErrForeign means that a table was not maintained because another tool created it.
var ErrForeign = errors.New("lakefeed did not create it; set maintenance.adopt to maintain it too")

// Maintainer does a table's upkeep as a job apart from writing. It is safe
// beside any number of writers and other maintainers, each on its own handle.
type Maintainer interface {
	// Maintain makes one pass. ErrConflict means that a part of it lost to
	// another writer and may be tried again.
	Maintain(ctx context.Context, policy Policy) (MaintenanceReport, error)
}

// Policy governs a pass.
type Policy struct {
	// Retention is how long a snapshot stays readable after the next one replaces
	// it. It and KeepSnapshots give way to a table's own settings.
	Retention time.Duration
	// KeepSnapshots is how many stay whatever their age.
	KeepSnapshots int
	// OrphanAge is when a file that no snapshot lists is removed. Zero skips the search.
	OrphanAge time.Duration
	// Memory is roughly what the pass may hold.
	Memory int64
	// Adopt also maintains a table that lakefeed did not create.
	Adopt bool
	// BesideWriter leaves out the work that the format's writers do as they commit.
	BesideWriter bool
	// DryRun only counts.
	DryRun bool
}

// MaintenanceReport is what a pass did.
type MaintenanceReport struct {
	// FilesCompacted counts data and delete files, and FilesWritten those that replace them.
	FilesCompacted   int `json:"filesCompacted"`
	FilesWritten     int `json:"filesWritten"`
	SnapshotsExpired int `json:"snapshotsExpired"`
	// FilesDeleted counts those that only the expired snapshots needed.
	FilesDeleted   int `json:"filesDeleted"`
	OrphansDeleted int `json:"orphansDeleted"`
	UploadsAborted int `json:"uploadsAborted"`
}

// AbortUploads ends the uploads that dead writers left in a table's folder. Other tools' lack the mark in their names.
func (u *MaintenanceReport) AbortUploads(ctx context.Context, s store.Store, folder, mark string, policy Policy) error {
	return s.AbortUploads(ctx, folder, func(key string, started time.Time) bool {
		if time.Since(started) < policy.OrphanAge || !strings.Contains(path.Base(key), mark) {
			return false
		}
		u.UploadsAborted++
		return !policy.DryRun
	})
}

// OrphanBar returns the time up to which a stalled writer must distrust its files, once those from before
// cutoff are removed. The margin is for clocks that differ from the store's.
func (p Policy) OrphanBar(cutoff time.Time) time.Time {
	return cutoff.Add(min(time.Hour, p.OrphanAge/2))
}
