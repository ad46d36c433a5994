package store

import (
	"context"
	"io"
	"sync"
)

const (
	aheadRequests = 8
	// tailBytes is enough for most Parquet footers.
	tailBytes = 128 << 10
)

// ReadAhead fetches objects that will be read one after another, each from its
// end and then from its start onwards. Any other read is right too, but waits for the store.
type ReadAhead struct {
	ctx     context.Context
	cancel  context.CancelFunc
	store   Store
	objects []Object
	// blockBytes is the size of a request, of which aheadRequests are ahead of the reader.
	blockBytes int64
	fetches    sync.WaitGroup

	lock sync.Mutex
	// window is in the order of reading, and next is the block that will follow it.
	window []*block
	next   blockID
	spare  [][]byte
}

// blockID numbers an object's blocks from 0. Its tail is -1.
type blockID struct {
	object int
	number int64
}

type block struct {
	blockID
	offset  int64
	content []byte
	fetched chan struct{}
	err     error
}

// NewReadAhead starts fetching objects, given by key and size, in about this much memory. It must be closed.
func NewReadAhead(ctx context.Context, s Store, objects []Object, memory int64) *ReadAhead {
	r := &ReadAhead{store: s, objects: objects, blockBytes: max(memory/(aheadRequests*3/2), tailBytes), next: blockID{0, -1}}
	r.ctx, r.cancel = context.WithCancel(ctx)
	r.extend(aheadRequests)
	return r
}

// Close ends the requests that are under way.
func (r *ReadAhead) Close() {
	r.cancel()
	r.fetches.Wait()
}

// Object returns a reader of the i-th object.
func (r *ReadAhead) Object(i int) io.ReaderAt {
	return readerAt(func(p []byte, offset int64) (int, error) {
		r.lock.Lock()
		defer r.lock.Unlock()
		done := 0
		for done < len(p) {
			at := offset + int64(done)
			b := r.reach(i, at)
			if b == nil {
				n, err := r.store.ReadAt(r.ctx, r.objects[i].Key, p[done:], at)
				return done + n, err
			}
			if <-b.fetched; b.err != nil {
				return done, b.err
			}
			done += copy(p[done:], b.content[at-b.offset:])
		}
		return done, nil
	})
}

// reach moves the window to the block that has a byte, and returns nil if that block is not in it.
func (r *ReadAhead) reach(object int, at int64) *block {
	for len(r.window) > 0 && r.window[0].object < object {
		r.dropOldest()
	}
	if r.next.object < object {
		r.next = blockID{object, -1}
	}
	r.extend(aheadRequests)
	for i, b := range r.window {
		if b.object == object && b.offset <= at && at < b.offset+int64(len(b.content)) {
			// Some stay behind, because a row group's columns are not read in order.
			for ; i > aheadRequests/2; i-- {
				r.dropOldest()
			}
			r.extend(i + aheadRequests)
			return b
		}
	}
	return nil
}

func (r *ReadAhead) dropOldest() {
	b := r.window[0]
	if <-b.fetched; int64(cap(b.content)) == r.blockBytes {
		r.spare = append(r.spare, b.content)
	}
	r.window[0], r.window = nil, r.window[1:]
}

func (r *ReadAhead) extend(blocks int) {
	for len(r.window) < blocks && r.next.object < len(r.objects) {
		object := r.objects[r.next.object]
		if object.Size <= r.blockBytes {
			r.next.number = 0
		}
		b := &block{blockID: r.next, offset: r.next.number * r.blockBytes, fetched: make(chan struct{})}
		if b.number < 0 {
			b.offset = object.Size - tailBytes
		}
		b.content = r.buffer(min(max(object.Size-b.offset, 0), r.blockBytes))
		if r.next.number++; r.next.number*r.blockBytes >= object.Size {
			r.next = blockID{b.object + 1, -1}
		}
		r.window = append(r.window, b)
		r.fetches.Go(func() {
			defer close(b.fetched)
			if n, err := r.store.ReadAt(r.ctx, object.Key, b.content, b.offset); n < len(b.content) {
				b.err = err
			}
		})
	}
}

func (r *ReadAhead) buffer(size int64) []byte {
	if len(r.spare) == 0 {
		return make([]byte, size)
	}
	buffer := r.spare[len(r.spare)-1]
	r.spare = r.spare[:len(r.spare)-1]
	return buffer[:size]
}
