package files

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
)

const deletesAtOnce = 16

// oldObjects yields the objects in the writer's scope, other than this run's.
func (s *sink) oldObjects(ctx context.Context) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		if s.exactName {
			if object, err := s.store.Stat(ctx, s.object); !errors.Is(err, store.ErrNotFound) {
				yield(object, err)
			}
			return
		}
		for object, err := range s.store.List(ctx, s.scope) {
			isFolder := strings.HasSuffix(object.Key, "/")
			if err == nil && (isFolder || s.wrote(object.Key)) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

// checkOld applies the write mode's checks before anything is written, and sets s.oldAtStart. input is nil unless the
// job reads files.
func (s *sink) checkOld(ctx context.Context, input *source) (err error) {
	if s.deletesOld() {
		s.oldAtStart, err = s.hashOld(ctx)
		if err != nil {
			return err
		}
	}
	if s.mode == truncateMode {
		return s.checkTruncate(ctx, input)
	}
	return s.checkConflict(ctx)
}

// checkConflict fails under nonConflict if there is an old object.
func (s *sink) checkConflict(ctx context.Context) error {
	if s.mode != nonConflict {
		return nil
	}
	for object, err := range s.oldObjects(ctx) {
		if err == nil {
			err = fmt.Errorf("writeMode is nonConflict, and %s exists", s.store.URL(object.Key))
		}
		return err
	}
	return nil
}

// deletesOld reports whether old objects are deleted one by one once the new ones are published.
func (s *sink) deletesOld() bool { return (s.mode == truncateMode && !s.exactName) || s.replacesWindow }

// hashOld returns the hashes of the old objects' keys, in ascending order.
func (s *sink) hashOld(ctx context.Context) (hashes []uint64, err error) {
	for object, err := range s.oldObjects(ctx) {
		if err != nil {
			return nil, err
		}
		hashes = append(hashes, xxh3.HashString(object.Key))
	}
	slices.Sort(hashes)
	return hashes, nil
}

// isNewSinceStart reports whether another run has written an object since this one began.
func (s *sink) isNewSinceStart(key string) bool {
	_, wasThere := slices.BinarySearch(s.oldAtStart, xxh3.HashString(key))
	return s.deletesOld() && !wasThere
}

// checkNoConcurrentWriter keeps two runs from deleting each other's output. Each checks after it has published, so at
// least one of them sees the other, and aborts.
func (s *sink) checkNoConcurrentWriter() error {
	now, err := s.hashOld(s.ctx)
	if err == nil && !slices.Equal(now, s.oldAtStart) {
		err = fmt.Errorf("something else wrote or deleted under %s while the job ran, so it replaces nothing; "+
			"run it again when that has ended", s.store.URL(s.scope))
	}
	return err
}

// Replaced implements flow.ReplacingSink.
func (s *sink) Replaced(ctx context.Context, visit func(name string)) error {
	if s.mode != truncateMode && !s.replacesWindow {
		return nil
	}
	for object, err := range s.oldObjects(ctx) {
		if err != nil {
			return err
		}
		visit(s.store.URL(object.Key))
	}
	return nil
}

func (s *sink) ReplacesData(ctx context.Context) (bool, error) {
	if s.mode != truncateMode {
		return false, nil
	}
	for object, err := range s.oldObjects(ctx) {
		if err != nil || object.Size > 0 {
			return true, err
		}
	}
	return false, nil
}

// deleteOld deletes the old objects and returns their number. It ignores an interrupt, because stopping would leave old
// and new data mixed.
func (s *sink) deleteOld() (int64, error) {
	group, ctx := errgroup.WithContext(context.WithoutCancel(s.ctx))
	group.SetLimit(deletesAtOnce)
	var deleted atomic.Int64
	var listErr error
	for object, err := range s.oldObjects(ctx) {
		if err != nil || ctx.Err() != nil {
			listErr = err
			break
		}
		// A run that began after checkNoConcurrentWriter replaces this one's output, so its own must stay.
		if s.isNewSinceStart(object.Key) {
			continue
		}
		group.Go(func() error {
			err := s.store.Delete(ctx, object.Key)
			if err == nil {
				deleted.Add(1)
			}
			return err
		})
	}
	err := cmp.Or(group.Wait(), listErr)
	return deleted.Load(), err
}
