package maintain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const (
	// deletesAtOnce bounds the concurrent requests of DeleteKeys.
	deletesAtOnce = 8
	// maxClockSkew is how far a writer's clock may be ahead of the store's.
	maxClockSkew = time.Hour
)

// Suspects are files that may be orphans, by the id that Sweep.Identify gives each.
type Suspects map[string]store.Object

// keys returns the files' keys, oldest file first. The order matters only so that one seed of a simulation
// always makes the same requests in the same order, which sorting by the files' random names would not give.
func (s Suspects) keys() (keys []string) {
	byAge := func(a, b store.Object) int { return cmp.Or(a.Modified.Compare(b.Modified), cmp.Compare(a.Key, b.Key)) }
	for _, object := range slices.SortedFunc(maps.Values(s), byAge) {
		keys = append(keys, object.Key)
	}
	return keys
}

// Sweep is a format's part of the search for a table's orphans.
//
// Age alone does not make a file safe to delete, since a stalled writer may yet commit it. So the sweep first
// commits a fence: a time in the table's metadata, which writers pass to CheckFence. Only then does it take its last
// look at what the table lists.
type Sweep struct {
	Store store.Store
	// Folder holds all of the table's files.
	Folder string
	// UploadMark is in the names of the files that lakefeed uploads. Other tools' uploads are left alone.
	UploadMark string
	// Identify returns a file's id, and whether lakefeed wrote the file for this table. No other is ever deleted.
	Identify func(key string) (id string, own bool)
	// Spare takes the files that the table still needs out of the map, so that they are kept. It deletes no file.
	// It is called again after Fence.
	Spare func(ctx context.Context, suspects Suspects) error
	// Fence commits the fence to the table. It is nil for a format whose protocol already stops a stalled writer.
	Fence func(ctx context.Context, unixMillis int64) error
	// Delete is for a format that must delete in some order. When it is nil, DeleteKeys is used.
	Delete func(ctx context.Context, keys []string) error
}

// CheckFence returns lake.ErrConflict if a sweep may have deleted a writer's pending files. began is when the writer
// started the first of them, or zero if there are none. fenceMillis is zero until a sweep has found orphans.
func CheckFence(began time.Time, fenceMillis int64) error {
	if began.IsZero() || began.UnixMilli() > fenceMillis {
		return nil
	}
	return fmt.Errorf("%w: files that have waited since %s may have been removed as orphans",
		lake.ErrConflict, began.UTC().Format(time.RFC3339))
}

func (s Sweep) run(ctx context.Context, policy lake.Policy) (report lake.MaintenanceReport, err error) {
	var aborting errgroup.Group
	aborting.Go(func() (err error) {
		report.UploadsAborted, err = s.abortUploads(ctx, policy)
		return err
	})
	report.OrphansDeleted, err = s.deleteOrphans(ctx, policy)
	err = errors.Join(err, aborting.Wait())
	return report, err
}

// abortUploads ends the unfinished uploads of dead writers, which a listing does not show.
func (s Sweep) abortUploads(ctx context.Context, policy lake.Policy) (count int, err error) {
	err = s.Store.AbortUploads(ctx, s.Folder, func(key string, started time.Time) bool {
		if time.Since(started) < policy.OrphanAge || !strings.Contains(path.Base(key), s.UploadMark) {
			return false
		}
		count++
		return !policy.DryRun
	})
	return count, err
}

func (s Sweep) deleteOrphans(ctx context.Context, policy lake.Policy) (count int, err error) {
	cutoff := time.Now().Add(-policy.OrphanAge)
	suspects, err := s.listSuspects(ctx, cutoff)
	if err != nil || len(suspects) == 0 {
		return 0, err
	}
	// The first call to Spare comes before the fence, so that a table without orphans needs no commit.
	if err := s.Spare(ctx, suspects); err != nil {
		return 0, err
	}
	if len(suspects) == 0 || policy.DryRun {
		return len(suspects), nil
	}
	if s.Fence != nil {
		// Files are aged by the store's clock, but a writer checks the fence by its own, which may be ahead.
		fence := cutoff.Add(min(maxClockSkew, policy.OrphanAge/2))
		if err := s.Fence(ctx, fence.UnixMilli()); err != nil {
			return 0, err
		}
		if err := s.Spare(ctx, suspects); err != nil {
			return 0, err
		}
	}
	keys := suspects.keys()
	if s.Delete != nil {
		return len(keys), s.Delete(ctx, keys)
	}
	return len(keys), DeleteKeys(ctx, s.Store, keys)
}

// listSuspects returns lakefeed's own files from before the cutoff.
func (s Sweep) listSuspects(ctx context.Context, cutoff time.Time) (Suspects, error) {
	suspects := Suspects{}
	for object, err := range s.Store.List(ctx, s.Folder) {
		if err != nil {
			return nil, err
		}
		if id, own := s.Identify(object.Key); own && object.Modified.Before(cutoff) {
			suspects[id] = object
		}
	}
	return suspects, nil
}

// DeleteKeys deletes objects, a few at a time, and returns the first error.
func DeleteKeys(ctx context.Context, from store.Store, keys []string) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(deletesAtOnce)
	for _, key := range keys {
		group.Go(func() error { return from.Delete(ctx, key) })
	}
	return group.Wait()
}
