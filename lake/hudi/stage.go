package hudi

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"sync"

	"golang.org/x/sync/errgroup"

	"lakefeed/connectors/store"
	"lakefeed/lake"
	"lakefeed/lake/datafile"
)

const (
	// chunkBytes is part of the stored format: an offset in a record's span lies in chunk offset/chunkBytes.
	chunkBytes = 8 << 20
	// maxSentBytes bounds the memory of stage.sent: the chunks that are being uploaded, or are kept for reading.
	maxSentBytes = 2 * chunkBytes
	// minEarlySendBytes is the size from which a commit uploads its finished files while it makes the next ones.
	minEarlySendBytes = 2 << 20
)

// stage is a stream of bytes that no reader of the table sees, stored in chunks. A commit's files wait in it
// until its record is stored, since Hudi's readers find files by listing folders.
// A small commit is one object however many files it has. One goroutine may write while others read.
type stage struct {
	// ctx is that of the writer's current call, since io.Writer has none.
	ctx    context.Context
	store  store.Store
	prefix string
	// lock guards changes of chunk, tail and sent against ReadAt. It is never held during a request.
	lock sync.RWMutex
	// tail is the content of the chunk that is being filled, and chunk is its number.
	chunk int64
	tail  []byte
	// sent holds the chunks just before the tail, which are read from memory. All earlier ones are stored.
	sent []*sentChunk
	// decided says that a stored record refers to the stage.
	decided bool
}

// sentChunk is a chunk whose upload has started. stored.Wait returns the upload's result.
type sentChunk struct {
	content []byte
	stored  errgroup.Group
}

// stageName returns a name that starts with the number of the only record that may ever refer to the stage.
func stageName(number int64, id string) string { return fmt.Sprintf("%012d-%s", number, id) }

func (t *Table) newStage(ctx context.Context, name string) *stage {
	return &stage{ctx: ctx, store: t.store, prefix: t.root + stageFolder + name + "-"}
}

// storedStage returns the stage of a stored record, for reading and removing.
func (t *Table) storedStage(ctx context.Context, p *publication) *stage {
	s := t.newStage(ctx, p.Stage)
	s.chunk = p.Chunks
	s.decided = true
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
		s.appendToTail(rest[:n])
		rest = rest[n:]
		if len(s.tail) == chunkBytes {
			if err := s.send(make([]byte, 0, chunkBytes)); err != nil {
				return 0, err
			}
		}
	}
	return len(p), nil
}

// appendToTail grows the tail by doubling, so that a small commit needs little memory, but never past a chunk.
func (s *stage) appendToTail(p []byte) {
	s.lock.Lock()
	defer s.lock.Unlock()
	if need := len(s.tail) + len(p); need > cap(s.tail) {
		s.tail = append(make([]byte, 0, min(2*need, chunkBytes)), s.tail...)
	}
	s.tail = append(s.tail, p...)
}

// send starts storing the tail, and makes next the buffer of the next chunk. If the tail is short,
// the rest of its chunk's positions stay unused.
func (s *stage) send(next []byte) error {
	if len(s.tail) == 0 {
		return nil
	}
	ctx, key := s.ctx, s.key(s.chunk)
	c := &sentChunk{content: s.tail}
	c.stored.Go(func() error { return s.store.Put(ctx, key, c.content) })
	s.lock.Lock()
	s.chunk++
	s.tail = next
	s.sent = append(s.sent, c)
	s.lock.Unlock()
	return s.evict(maxSentBytes)
}

// evict frees the oldest sent chunks, once they are stored, until the rest hold at most this much.
func (s *stage) evict(memory int64) error {
	for s.memory()-int64(cap(s.tail)) > memory {
		if err := s.sent[0].stored.Wait(); err != nil {
			return err
		}
		s.lock.Lock()
		s.sent[0] = nil
		s.sent = s.sent[1:]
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

// sendEarly starts storing a tail that is worth a request of its own. It must not be called during add.
func (s *stage) sendEarly() error {
	if len(s.tail) < minEarlySendBytes {
		return nil
	}
	return s.send(nil)
}

// wait returns once the sent chunks are stored.
func (s *stage) wait() (err error) {
	for _, c := range s.sent {
		err = cmp.Or(err, c.stored.Wait())
	}
	return err
}

// flush stores all that was staged. Unlike release, it keeps the sent chunks in memory for reading.
func (s *stage) flush() error { return cmp.Or(s.send(nil), s.wait()) }

// release stores all that was staged, and frees its memory.
func (s *stage) release() error {
	err := s.send(nil)
	s.tail = nil
	return cmp.Or(err, s.evict(0))
}

// inMemory returns a chunk's content, or nil if only the store has it.
func (s *stage) inMemory(chunk int64) []byte {
	s.lock.RLock()
	defer s.lock.RUnlock()
	firstSent := s.chunk - int64(len(s.sent))
	switch {
	case chunk == s.chunk:
		return s.tail
	case firstSent <= chunk && chunk < s.chunk:
		return s.sent[chunk-firstSent].content
	default:
		return nil
	}
}

func (s *stage) ReadAt(p []byte, offset int64) (int, error) {
	for done := 0; done < len(p); {
		position := offset + int64(done)
		chunk, inChunk := position/chunkBytes, position%chunkBytes
		part := p[done:min(len(p), done+int(chunkBytes-inChunk))]
		n, err := s.readChunk(chunk, part, inChunk)
		done += n
		if n < len(part) {
			return done, err
		}
	}
	return len(p), nil
}

func (s *stage) readChunk(chunk int64, p []byte, offset int64) (int, error) {
	if content := s.inMemory(chunk); int(offset)+len(p) <= len(content) {
		return copy(p, content[offset:]), nil
	}
	n, err := s.store.ReadAt(s.ctx, s.key(chunk), p, offset)
	if !s.decided && errors.Is(err, store.ErrNotFound) {
		err = fmt.Errorf("%w: rows that waited for long were swept away: %w", lake.ErrConflict, err)
	}
	return n, err
}

// remove deletes the chunks from the store. Like datafile.DeleteUnlisted, it reports no error.
func (s *stage) remove() {
	_ = s.wait() // an upload that ended after the deletion would leave its chunk behind
	chunks := make([]string, s.chunk)
	for i := range chunks {
		chunks[i] = s.key(int64(i))
	}
	datafile.DeleteUnlisted(s.store, chunks)
}
