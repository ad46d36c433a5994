package files

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/google/uuid"
	"golang.org/x/sync/errgroup"

	"lakefeed/batch/flow"
	"lakefeed/batch/steps/internal/encode"
	"lakefeed/connectors/store"
)

// sink writes objects under new names, and only then deletes the old ones.
type sink struct {
	*writer
	encode.Encoder
	store store.Store
	// ctx is derived from the run's context. Abort cancels it to stop the lanes.
	ctx    context.Context
	cancel context.CancelFunc
	// id is the random part of this run's names, less the last digits, which number the lanes.
	id string
	// oldAtStart holds the sorted hashes of the keys that the run set out to replace.
	oldAtStart []uint64

	// filling is the next group of chunks, and fillingBytes their memory.
	filling      []*flow.Chunk
	fillingBytes int64
	// groups go to whichever lane is idle. If none is idle, dispatch adds a lane, up to laneLimit.
	groups    chan []*flow.Chunk
	lanes     []*lane
	laneLimit int
	// writing runs the lanes, and writingCtx ends with the first that fails.
	writing    *errgroup.Group
	writingCtx context.Context

	hasRows bool
	// published is set once the commit can no longer be undone, so Abort must keep the new objects.
	published bool
}

func newSink(ctx context.Context, w *writer, to store.Store, encoder encode.Encoder, id uuid.UUID, cores int) *sink {
	spelt := w.spellID(id.String())
	s := &sink{
		writer:    w,
		Encoder:   encoder,
		store:     to,
		id:        spelt[:len(spelt)-laneDigits],
		groups:    make(chan []*flow.Chunk),
		laneLimit: min(cores, w.maxLanes),
	}
	s.ctx, s.cancel = context.WithCancel(ctx)
	s.writing, s.writingCtx = errgroup.WithContext(s.ctx)
	return s
}

func (s *sink) String() string {
	name := s.object
	if !s.exactName {
		name = s.namePrefix() + "*" + s.suffix
	}
	return fmt.Sprintf("%s (%s)", s.store.URL(name), s.mode)
}

func (s *sink) Ordered() bool { return s.oneFile }

// wrote reports whether a key is one of this run's.
func (s *sink) wrote(key string) bool { return strings.Contains(key, "__"+s.id) }

func (s *sink) Probe(ctx context.Context) error {
	key := s.namePrefix() + s.id + ".probe"
	if err := s.store.Put(ctx, key, nil); err != nil {
		return err
	}
	return s.store.Delete(context.WithoutCancel(ctx), key)
}

func (s *sink) Write(c *flow.Chunk) error {
	s.hasRows = true
	s.filling = append(s.filling, c)
	s.fillingBytes += c.Batch.Size() + c.Text.Size()
	if s.fillingBytes < s.GroupBytes() {
		return nil
	}
	return s.dispatch(s.laneLimit)
}

// dispatch hands the filling group to a lane. It starts a new lane if none is idle and there are fewer than laneLimit.
func (s *sink) dispatch(laneLimit int) error {
	group := s.filling
	s.filling = nil
	s.fillingBytes = 0
	select {
	case s.groups <- group:
		return nil
	default:
	}
	if len(s.lanes) < laneLimit {
		l := &lane{sink: s, number: len(s.lanes)}
		s.lanes = append(s.lanes, l)
		s.writing.Go(l.run)
	}
	return flow.Send(s.writingCtx, s.groups, group)
}

func (s *sink) Commit() (flow.Output, error) {
	if err := s.finishLanes(); err != nil {
		return flow.Output{}, err
	}
	// Another job may have written there since the start.
	if err := s.checkConflict(s.ctx); err != nil {
		return flow.Output{}, err
	}
	out, err := s.publishLanes()
	if err != nil {
		return flow.Output{}, err
	}
	if s.deletesOld() {
		if err := s.checkNoConcurrentWriter(); err != nil {
			return flow.Output{}, err
		}
	}
	s.published = true
	defer s.cancel()

	// A new object with the exact name has overwritten the old one already.
	truncates := s.mode == truncateMode && (!s.exactName || len(out.Written) == 0)
	// If a repeated window gives no rows, the source may have purged them, so the earlier copy is kept.
	replacesWindow := s.replacesWindow && s.hasRows
	if !truncates && !replacesWindow {
		return out, nil
	}
	out.Deleted, err = s.deleteOld()
	if err != nil {
		err = fmt.Errorf("the new objects are complete, but old ones remain under %s; "+
			"run the job again to remove them: %w", s.store.URL(s.scope), err)
	}
	return out, err
}

// finishLanes writes the last group, and waits until every lane has closed its file.
func (s *sink) finishLanes() error {
	var err error
	needsEmptyFile := len(s.lanes) == 0 && !s.skipEmpty
	if len(s.filling) > 0 || needsEmptyFile {
		// The limit of 1 starts a lane only if there is none, because each new lane adds an object.
		err = s.dispatch(1)
	}
	close(s.groups)
	return cmp.Or(s.writing.Wait(), err)
}

func (s *sink) publishLanes() (out flow.Output, err error) {
	for _, l := range s.lanes {
		if err := l.publish(); err != nil {
			return out, err
		}
		for _, key := range l.keys {
			out.Written = append(out.Written, s.store.URL(key))
		}
		out.BytesWritten += l.bytes
	}
	return out, nil
}

func (s *sink) Abort() error {
	s.cancel()
	_ = s.writing.Wait() // the job has its error already
	if s.published {
		return nil
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(s.ctx), flow.CleanupTimeout)
	defer cancel()
	var failure error
	for _, l := range s.lanes {
		if l.upload != nil {
			l.upload.Abort()
		}
		// An object with the exact name is either the old one or the complete new one, so it is not deleted.
		if s.exactName {
			continue
		}
		for _, key := range l.keys {
			failure = cmp.Or(failure, s.store.Delete(ctx, key))
		}
	}
	if failure != nil {
		return fmt.Errorf("partial output remains as %s*: %w", s.store.URL(s.namePrefix()+s.id), failure)
	}
	return nil
}
