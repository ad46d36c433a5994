package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/backfill"
)

const (
	// chunkBytes is part of the stored format: a record's spans count in it.
	chunkBytes = 8 << 20
	// keptBytes bounds the chunks that are on their way or kept for reading.
	keptBytes = 2 * chunkBytes
	// earlyBytes of a commit's files are stored while the next are made.
	earlyBytes = 2 << 20
	// orphanAge is how long a writer that lost its number may still need its stage, to try again.
	orphanAge = time.Hour
)

// stage is a stream of bytes that no reader of the table sees, stored in chunks.
// A small commit is one object however many files it has. One goroutine may write while others read.
type stage struct {
	// ctx is that of the writer's current call, since io.Writer has none.
	ctx    context.Context
	store  store.Store
	prefix string
	// lock guards changes of chunk, tail and sent against ReadAt.
	lock sync.RWMutex
	// tail is the chunk of this number. Those before it may be in the store.
	chunk int64
	tail  []byte
	// sent holds the chunks just before it, which are read from memory. All earlier ones are stored.
	sent []*sentChunk
	// decided says that a stored record refers to the stage.
	decided bool
}

// sentChunk is stored in the background.
type sentChunk struct {
	content []byte
	stored  errgroup.Group
}

// stageName starts with the only record that may ever refer to the stage.
func stageName(number int64, id string) string { return fmt.Sprintf("%012d-%s", number, id) }

func (t *Table) newStage(ctx context.Context, name string) *stage {
	return &stage{ctx: ctx, store: t.store, prefix: t.root + stageFolder + name + "-"}
}

// storedStage reads what a record's writer staged.
func (t *Table) storedStage(ctx context.Context, p *publication) *stage {
	s := t.newStage(ctx, p.Stage)
	s.chunk, s.decided = p.Chunks, true
	return s
}

func (s *stage) key(chunk int64) string { return s.prefix + strconv.FormatInt(chunk, 10) }

func (s *stage) position() int64 { return s.chunk*chunkBytes + int64(len(s.tail)) }

// add stages what write produces.
func (s *stage) add(write func(io.Writer) error) (span, error) {
	start := s.position()
	err := write(s)
	return span{start, s.position() - start}, err
}

func (s *stage) Write(p []byte) (int, error) {
	for rest := p; len(rest) > 0; {
		n := min(len(rest), chunkBytes-len(s.tail))
		s.lock.Lock()
		if need := len(s.tail) + n; need > cap(s.tail) {
			s.tail = append(make([]byte, 0, min(2*need, chunkBytes)), s.tail...)
		}
		s.tail, rest = append(s.tail, rest[:n]...), rest[n:]
		s.lock.Unlock()
		if len(s.tail) == chunkBytes {
			if err := s.send(make([]byte, 0, chunkBytes)); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// send starts storing the tail, and goes on in next. The rest of the tail's chunk stays unused.
func (s *stage) send(next []byte) error {
	if len(s.tail) == 0 {
		return nil
	}
	ctx, key, c := s.ctx, s.key(s.chunk), &sentChunk{content: s.tail}
	c.stored.Go(func() error { return s.store.Put(ctx, key, c.content) })
	s.lock.Lock()
	s.chunk, s.tail, s.sent = s.chunk+1, next, append(s.sent, c)
	s.lock.Unlock()
	return s.forget(keptBytes)
}

// forget frees the oldest chunks, once they are stored, until the rest hold at most this much.
func (s *stage) forget(memory int64) error {
	for s.memory()-int64(cap(s.tail)) > memory {
		if err := s.sent[0].stored.Wait(); err != nil {
			return err
		}
		s.lock.Lock()
		s.sent[0], s.sent = nil, s.sent[1:]
		s.lock.Unlock()
	}
	return nil
}

func (s *stage) memory() int64 {
	size := cap(s.tail)
	for _, c := range s.sent {
		size += cap(c.content)
	}
	return int64(size)
}

// sendEarly starts storing a tail that is worth a request of its own. It must not come within a span.
func (s *stage) sendEarly() error {
	if len(s.tail) < earlyBytes {
		return nil
	}
	return s.send(nil)
}

func (s *stage) wait() (err error) {
	for _, c := range s.sent {
		err = cmp.Or(err, c.stored.Wait())
	}
	return err
}

// flush stores all that was staged.
func (s *stage) flush() error { return cmp.Or(s.send(nil), s.wait()) }

// release stores all that was staged, and frees its memory.
func (s *stage) release() error {
	err := s.send(nil)
	s.tail = nil
	return cmp.Or(err, s.forget(0))
}

// held returns a chunk if it is in memory.
func (s *stage) held(chunk int64) []byte {
	s.lock.RLock()
	defer s.lock.RUnlock()
	if chunk == s.chunk {
		return s.tail
	}
	if i := int64(len(s.sent)) - (s.chunk - chunk); i >= 0 && chunk < s.chunk {
		return s.sent[i].content
	}
	return nil
}

func (s *stage) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		chunk, at := (offset+int64(done))/chunkBytes, (offset+int64(done))%chunkBytes
		part := p[done:min(len(p), done+int(chunkBytes-at))]
		if held := s.held(chunk); int(at)+len(part) <= len(held) {
			copy(part, held[at:])
		} else if n, err := s.store.ReadAt(s.ctx, s.key(chunk), part, at); n < len(part) {
			if !s.decided && errors.Is(err, store.ErrNotFound) {
				err = fmt.Errorf("%w: rows that waited for long were swept away: %w", lake.ErrConflict, err)
			}
			return done + n, err
		}
		done += len(part)
	}
	return len(p), nil
}

// remove gives up quickly and quietly: what stays is invisible, and is swept later.
func (s *stage) remove() {
	_ = s.wait()
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = inParallel(ctx, int(s.chunk), func(ctx context.Context, i int) error { return s.store.Delete(ctx, s.key(int64(i))) })
}

// sweepStages deletes what dead writers staged. The head must be published.
func (t *Table) sweepStages(ctx context.Context) error {
	paths, err := t.deadStages(ctx, orphanAge)
	if err != nil || len(paths) == 0 {
		return err
	}
	// A job stages its rows for hours, while a daemon's commits take the numbers.
	if loading, err := backfill.NewWatcher(t.store, "hudi", nil).Loading(ctx, t.name); err != nil || loading {
		return err
	}
	return t.deleteFiles(ctx, paths)
}

// deadStages returns the paths of the chunks that no record can refer to any more.
func (t *Table) deadStages(ctx context.Context, age time.Duration) (paths []string, err error) {
	for object, err := range t.store.List(ctx, t.root+stageFolder) {
		if err != nil {
			return nil, err
		}
		digits, _, _ := strings.Cut(strings.TrimPrefix(object.Key, t.root+stageFolder), "-")
		if number, err := strconv.ParseInt(digits, 10, 64); err == nil && number < t.head.Number && time.Since(object.Modified) > age {
			paths = append(paths, strings.TrimPrefix(object.Key, t.root))
		}
	}
	return paths, nil
}
