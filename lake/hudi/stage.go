package hudi

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"
	"sync"
	"time"

	"lakefeed/connectors/store"
	"lakefeed/lake"
)

const (
	// chunkBytes is part of the stored format: a record's spans count in it.
	chunkBytes = 8 << 20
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
	// lock guards changes of chunk and tail against ReadAt.
	lock sync.RWMutex
	// tail is the chunk of this number, and dirty until it is stored.
	chunk int64
	tail  []byte
	dirty bool
	// tried counts the chunks that may be in the store.
	tried int64
	// decided says that a stored record refers to the stage.
	decided bool
}

// stageName starts with the only record that may ever refer to the stage.
func stageName(number int64, id string) string { return fmt.Sprintf("%012d-%s", number, id) }

func (t *Table) newStage(ctx context.Context, name string) *stage {
	return &stage{ctx: ctx, store: t.store, prefix: t.root + stageFolder + name + "-"}
}

// storedStage reads what a record's writer staged.
func (t *Table) storedStage(ctx context.Context, p *publication) *stage {
	s := t.newStage(ctx, p.Stage)
	s.chunk, s.tried, s.decided = p.Chunks, p.Chunks, true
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
		s.tail, s.dirty, rest = append(s.tail, rest[:n]...), true, rest[n:]
		s.lock.Unlock()
		if len(s.tail) == chunkBytes {
			if err := s.flush(); err != nil {
				return 0, err
			}
			s.lock.Lock()
			s.chunk, s.tail = s.chunk+1, make([]byte, 0, chunkBytes)
			s.lock.Unlock()
		}
	}
	return len(p), nil
}

// flush stores the tail, and keeps it for reading.
func (s *stage) flush() error {
	if !s.dirty {
		return nil
	}
	s.tried, s.dirty = s.chunk+1, false
	return s.store.Put(s.ctx, s.key(s.chunk), s.tail)
}

// release frees the tail. The rest of its chunk stays unused.
func (s *stage) release() error {
	err := s.flush()
	if len(s.tail) > 0 {
		s.chunk++
	}
	s.tail = nil
	return err
}

func (s *stage) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		chunk, at := (offset+int64(done))/chunkBytes, (offset+int64(done))%chunkBytes
		part := p[done:min(len(p), done+int(chunkBytes-at))]
		s.lock.RLock()
		last, tail := s.chunk, s.tail
		s.lock.RUnlock()
		if chunk == last && int(at)+len(part) <= len(tail) {
			copy(part, tail[at:])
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
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = inParallel(ctx, int(s.tried), func(ctx context.Context, i int) error { return s.store.Delete(ctx, s.key(int64(i))) })
}

// sweepStages deletes what dead writers staged. The head must be published.
func (t *Table) sweepStages(ctx context.Context) error {
	paths, err := t.deadStages(ctx, orphanAge)
	if err != nil {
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
