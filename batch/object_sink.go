package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"strings"
	"sync/atomic"
	"time"

	"github.com/zeebo/xxh3"
	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
)

const (
	// Each lane holds an upload's parts, and a group of text, a row group or a stripe.
	textLanes, columnarLanes = 3, 2
	laneDigits               = 2

	deletesAtOnce  = 16
	cleanupTimeout = time.Minute
)

// objectSink writes objects under new names, and only then deletes the old ones.
type objectSink struct {
	*objectWriter
	encoder
	ctx   context.Context
	store store.Store
	// id is the random part of this run's names.
	id string
	// oldAtStart is the fingerprint of the objects that the run set out to replace.
	oldAtStart uint64

	filling     []*chunk
	fillingSize int64
	// groups go to whichever lane is idle. A lane is added when none is.
	groups   chan []*chunk
	lanes    []*lane
	maxLanes int
	writing  *errgroup.Group
	// failed ends with the first lane that fails, or with stop.
	failed    context.Context
	stop      context.CancelFunc
	published bool
	hasRows   bool
}

func newObjectSink(ctx context.Context, o *objectWriter, to store.Store, e encoder, id string, cores int) *objectSink {
	s := &objectSink{objectWriter: o, encoder: e, store: to, id: id, groups: make(chan []*chunk), maxLanes: min(cores, o.lanes)}
	s.ctx, s.stop = context.WithCancel(ctx)
	s.writing, s.failed = errgroup.WithContext(s.ctx)
	return s
}

func (s *objectSink) String() string {
	name := s.object
	if !s.exact {
		name = s.stem() + "*" + s.suffix
	}
	return fmt.Sprintf("%s (%s)", s.store.URL(name), s.mode)
}

func (s *objectSink) ordered() bool { return s.oneFile }

// wrote reports whether a key is one of this run's.
func (s *objectSink) wrote(key string) bool { return strings.Contains(key, "__"+s.id) }

// old yields the objects that the write mode concerns, other than this run's.
func (s *objectSink) old(ctx context.Context) iter.Seq2[store.Object, error] {
	return func(yield func(store.Object, error) bool) {
		if s.exact {
			if object, err := s.store.Stat(ctx, s.object); !errors.Is(err, store.ErrNotFound) {
				yield(object, err)
			}
			return
		}
		for object, err := range s.store.List(ctx, s.scope) {
			if err == nil && (s.wrote(object.Key) || strings.HasSuffix(object.Key, "/")) {
				continue
			}
			if !yield(object, err) {
				return
			}
		}
	}
}

// checkConflict fails under nonConflict if there is an old object.
func (s *objectSink) checkConflict(ctx context.Context) error {
	if s.mode != nonConflict {
		return nil
	}
	for object, err := range s.old(ctx) {
		if err == nil {
			err = fmt.Errorf("writeMode is nonConflict, and %s exists", s.store.URL(object.Key))
		}
		return err
	}
	return nil
}

// deletesOld reports whether old objects are deleted one by one once the new ones are published.
func (s *objectSink) deletesOld() bool { return s.mode == truncate && !s.exact || s.replacesWindow }

// fingerprintOld sums up which old objects there are.
func (s *objectSink) fingerprintOld(ctx context.Context) (sum uint64, err error) {
	for object, err := range s.old(ctx) {
		if err != nil {
			return 0, err
		}
		sum += xxh3.HashString(object.Key)
	}
	return sum, nil
}

// checkAlone keeps two runs from deleting each other's output. Each looks after it has published, so at least one of
// them sees the other, and withdraws.
func (s *objectSink) checkAlone() error {
	now, err := s.fingerprintOld(s.ctx)
	if err == nil && now != s.oldAtStart {
		err = fmt.Errorf("something else wrote or deleted under %s while the job ran, so it replaces nothing; "+
			"run it again when that has ended", s.store.URL(s.scope))
	}
	return err
}

// replaced visits the objects that a run would delete or overwrite.
func (s *objectSink) replaced(ctx context.Context, visit func(name string)) error {
	if s.mode != truncate && !s.replacesWindow {
		return nil
	}
	for object, err := range s.old(ctx) {
		if err != nil {
			return err
		}
		visit(s.store.URL(object.Key))
	}
	return nil
}

func (s *objectSink) probe(ctx context.Context) error {
	key := s.stem() + s.id + ".probe"
	if err := s.store.Put(ctx, key, nil); err != nil {
		return err
	}
	return s.store.Delete(context.WithoutCancel(ctx), key)
}

func (s *objectSink) write(c *chunk) error {
	s.hasRows = true
	s.filling, s.fillingSize = append(s.filling, c), s.fillingSize+c.batch.Size()+c.text.Size()
	if s.fillingSize < s.groupBytes() {
		return nil
	}
	return s.dispatch(s.maxLanes)
}

func (s *objectSink) dispatch(lanes int) error {
	group := s.filling
	s.filling, s.fillingSize = nil, 0
	select {
	case s.groups <- group:
		return nil
	default:
	}
	if len(s.lanes) < lanes {
		l := &lane{sink: s, number: len(s.lanes)}
		s.lanes = append(s.lanes, l)
		s.writing.Go(l.run)
	}
	return send(s.failed, s.groups, group)
}

func (s *objectSink) commit() (out Output, err error) {
	if len(s.filling) > 0 || len(s.lanes) == 0 && !s.skipEmpty {
		err = s.dispatch(1)
	}
	close(s.groups)
	if failure := s.writing.Wait(); failure != nil || err != nil {
		return out, cmp.Or(failure, err)
	}
	// Another job may have got there since the start.
	if err := s.checkConflict(s.ctx); err != nil {
		return out, err
	}
	var written Output
	for _, l := range s.lanes {
		if err := l.publish(); err != nil {
			return out, err
		}
		for _, key := range l.keys {
			written.Written = append(written.Written, s.store.URL(key))
		}
		written.BytesWritten += l.bytes
	}
	if s.deletesOld() {
		if err := s.checkAlone(); err != nil {
			return out, err
		}
	}
	s.published = true
	defer s.stop()
	truncates := s.mode == truncate && (!s.exact || len(written.Written) == 0)
	// A window that the source has purged since keeps its earlier copy.
	if truncates || s.replacesWindow && s.hasRows {
		if written.Deleted, err = s.deleteOld(); err != nil {
			err = fmt.Errorf("the new objects are complete, but old ones remain under %s; run the job again to remove them: %w", s.store.URL(s.scope), err)
		}
	}
	return written, err
}

// deleteOld goes on after an interrupt, which would leave old and new data mixed.
func (s *objectSink) deleteOld() (int64, error) {
	group, ctx := errgroup.WithContext(context.WithoutCancel(s.ctx))
	group.SetLimit(deletesAtOnce)
	var deleted atomic.Int64
	var listing error
	for object, err := range s.old(ctx) {
		if listing = err; err != nil || ctx.Err() != nil {
			break
		}
		group.Go(func() error {
			err := s.store.Delete(ctx, object.Key)
			if err == nil {
				deleted.Add(1)
			}
			return err
		})
	}
	err := cmp.Or(group.Wait(), listing)
	return deleted.Load(), err
}

func (s *objectSink) abort() error {
	s.stop()
	_ = s.writing.Wait() // the job has its error already
	if s.published {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), cleanupTimeout)
	defer cancel()
	var failure error
	for _, l := range s.lanes {
		if l.upload != nil {
			l.upload.Abort()
		}
		// Under an exact name lies either the old object or the whole new one.
		for i := 0; i < len(l.keys) && !s.exact; i++ {
			failure = cmp.Or(failure, s.store.Delete(ctx, l.keys[i]))
		}
	}
	if failure != nil {
		return fmt.Errorf("partial output remains as %s*: %w", s.store.URL(s.stem()+s.id), failure)
	}
	return nil
}
