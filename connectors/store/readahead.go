package store

import (
	"context"
	"io"
	"slices"
	"sync"
)

const (
	// prefetchBlocks is how many blocks are requested at a time, the one being read included.
	prefetchBlocks = 8
	// retainedBlocks is how many earlier blocks are kept, because a row group's columns are not read in order.
	retainedBlocks = 4
	// tailBytes is enough for most Parquet footers.
	tailBytes = 128 << 10
	// tailBlock is the block number of an object's last tailBytes, which are fetched before its block 0.
	tailBlock = -1
)

// ReadAhead prefetches objects that will be read one after another, as Parquet files are: first the end of each,
// and then from its start onwards. Any other read gives the right bytes too, but waits for the store.
type ReadAhead struct {
	ctx     context.Context
	cancel  context.CancelFunc
	store   Store
	objects []Object
	// blockBytes is the size of one request.
	blockBytes int64
	fetches    sync.WaitGroup

	mu sync.Mutex
	// window holds the blocks that are fetched or being fetched, in the order of reading.
	window []*block
	// next is the block that follows the window.
	next blockID
	// freeBuffers are those of dropped blocks, each of blockBytes.
	freeBuffers [][]byte
}

type blockID struct {
	// object is an index into ReadAhead.objects.
	object int
	number int64
}

// block is a range of an object. Its content and err are set when fetched is closed.
type block struct {
	object  int
	offset  int64
	content []byte
	fetched chan struct{}
	err     error
}

func (b *block) holds(object int, offset int64) bool {
	return b.object == object && b.offset <= offset && offset < b.offset+int64(len(b.content))
}

// NewReadAhead starts fetching objects, given by key and size, in about this much memory. It must be closed.
func NewReadAhead(ctx context.Context, s Store, objects []Object, memory int64) *ReadAhead {
	ctx, cancel := context.WithCancel(ctx)
	r := &ReadAhead{
		ctx: ctx, cancel: cancel, store: s, objects: objects,
		blockBytes: max(memory/(prefetchBlocks+retainedBlocks), tailBytes),
		next:       blockID{object: 0, number: tailBlock},
	}
	r.extendWindow(prefetchBlocks)
	return r
}

// Close ends the requests that are under way.
func (r *ReadAhead) Close() {
	r.cancel()
	r.fetches.Wait()
}

// Object returns a reader of the i-th object.
func (r *ReadAhead) Object(i int) io.ReaderAt {
	return readerAt(func(p []byte, offset int64) (int, error) { return r.readAt(i, p, offset) })
}

func (r *ReadAhead) readAt(object int, p []byte, offset int64) (int, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	done := 0
	for done < len(p) {
		at := offset + int64(done)
		b := r.seek(object, at)
		if b == nil {
			n, err := r.store.ReadAt(r.ctx, r.objects[object].Key, p[done:], at)
			return done + n, err
		}
		<-b.fetched
		if b.err != nil {
			return done, b.err
		}
		done += copy(p[done:], b.content[at-b.offset:])
	}
	return done, nil
}

// seek slides the window to the block that holds an offset. It returns nil if that block is outside the window.
func (r *ReadAhead) seek(object int, offset int64) *block {
	for len(r.window) > 0 && r.window[0].object < object {
		r.dropOldest()
	}
	if r.next.object < object {
		r.next = blockID{object: object, number: tailBlock}
	}
	r.extendWindow(prefetchBlocks)
	position := slices.IndexFunc(r.window, func(b *block) bool { return b.holds(object, offset) })
	if position < 0 {
		return nil
	}
	for ; position > retainedBlocks; position-- {
		r.dropOldest()
	}
	r.extendWindow(position + prefetchBlocks)
	return r.window[position]
}

func (r *ReadAhead) dropOldest() {
	oldest := r.window[0]
	<-oldest.fetched // its buffer is in use until then
	if int64(cap(oldest.content)) == r.blockBytes {
		r.freeBuffers = append(r.freeBuffers, oldest.content)
	}
	r.window[0] = nil
	r.window = r.window[1:]
}

// extendWindow starts fetches until the window has so many blocks, or the objects end.
func (r *ReadAhead) extendWindow(blocks int) {
	for len(r.window) < blocks && r.next.object < len(r.objects) {
		b := r.takeNextBlock()
		r.window = append(r.window, b)
		r.fetches.Go(func() { r.fetch(b) })
	}
}

// takeNextBlock makes the block that r.next names, and advances r.next.
func (r *ReadAhead) takeNextBlock() *block {
	id := r.next
	size := r.objects[id.object].Size
	if size <= r.blockBytes {
		id.number = 0 // the one block includes the tail
	}
	offset := id.number * r.blockBytes
	if id.number == tailBlock {
		offset = size - tailBytes
	}
	r.next = blockID{object: id.object, number: id.number + 1}
	if r.next.number*r.blockBytes >= size {
		r.next = blockID{object: id.object + 1, number: tailBlock}
	}
	content := r.buffer(min(max(size-offset, 0), r.blockBytes))
	return &block{object: id.object, offset: offset, content: content, fetched: make(chan struct{})}
}

func (r *ReadAhead) fetch(b *block) {
	defer close(b.fetched)
	n, err := r.store.ReadAt(r.ctx, r.objects[b.object].Key, b.content, b.offset)
	if n < len(b.content) {
		b.err = err
	}
}

func (r *ReadAhead) buffer(size int64) []byte {
	last := len(r.freeBuffers) - 1
	if last < 0 {
		return make([]byte, size)
	}
	buffer := r.freeBuffers[last]
	r.freeBuffers = r.freeBuffers[:last]
	return buffer[:size]
}
