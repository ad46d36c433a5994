package objects

import (
	"context"
	"errors"
	"io"
	"sync"
	"sync/atomic"
	"time"

	"lakefeed/connectors/store"
)

const (
	blockBytes = 4 << 20
	// maxBlocks counts the block that is being read and those that are prefetched.
	maxBlocks = 3
)

var errChanged = errors.New("the object changed while it was being read")

// File reads an object in large blocks. While its reader moves forward, it prefetches the next ones.
type File struct {
	ctx    context.Context
	cancel context.CancelFunc
	store  store.Store
	object store.Object
	// fetched counts the bytes of the blocks that the reader has reached, for a progress bar.
	fetched *atomic.Int64

	position int64
	mutex    sync.Mutex
	// blocks are consecutive, and start with the one last read.
	blocks []*block
}

// block is one request. Its data and err may be read once ready is closed.
type block struct {
	offset int64
	data   []byte
	ready  chan struct{}
	err    error
	// counted says that the block has been added to File.fetched.
	counted bool
}

// Open returns a File without starting a request. The bytes read are added to fetched.
func Open(ctx context.Context, from store.Store, object store.Object, fetched *atomic.Int64) *File {
	f := &File{store: from, object: object, fetched: fetched}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// Memory returns the most that a File of this size holds.
func Memory(size int64) int64 { return min(size, maxBlocks*blockBytes) }

// Size returns the object's size when it was listed.
func (f *File) Size() int64 { return f.object.Size }

func (f *File) Read(p []byte) (int, error) {
	n, err := f.ReadAt(p, f.position)
	f.position += int64(n)
	return n, err
}

// ReadAt implements io.ReaderAt.
func (f *File) ReadAt(p []byte, offset int64) (n int, err error) {
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for n < len(p) {
		at := offset + int64(n)
		if at < 0 || at >= f.object.Size {
			return n, io.EOF
		}
		b := f.blockAt(at)
		<-b.ready
		if b.err != nil {
			return n, b.err
		}
		if !b.counted {
			b.counted = true
			f.fetched.Add(int64(len(b.data)))
		}
		n += copy(p[n:], b.data[at-b.offset:])
	}
	return n, nil
}

// blockAt returns the block that holds an offset. It drops earlier blocks, and starts any requests that are needed.
func (f *File) blockAt(at int64) *block {
	start := at - at%blockBytes
	// One request is enough for a reader that only looks at the start, or jumps about.
	wanted := 1
	var spare []byte
	for len(f.blocks) > 0 && f.blocks[0].offset != start {
		dropped := f.blocks[0]
		<-dropped.ready
		if dropped.offset+blockBytes == start {
			wanted = maxBlocks // the reader is moving forward
		}
		spare = dropped.data
		f.blocks[0] = nil
		f.blocks = f.blocks[1:]
	}
	next := start + int64(len(f.blocks))*blockBytes
	for len(f.blocks) < wanted && next < f.object.Size {
		f.blocks = append(f.blocks, f.fetch(next, spare))
		spare = nil
		next += blockBytes
	}
	return f.blocks[0]
}

func (f *File) fetch(offset int64, buffer []byte) *block {
	size := int(min(blockBytes, f.object.Size-offset))
	if cap(buffer) < size {
		buffer = make([]byte, size)
	}
	b := &block{offset: offset, data: buffer[:size], ready: make(chan struct{})}
	go func() {
		defer close(b.ready)
		n, err := f.store.ReadAt(f.ctx, f.object.Key, b.data, offset)
		switch {
		case n == size:
		case errors.Is(err, io.EOF):
			b.err = errChanged
		default:
			b.err = err
		}
	}()
	return b
}

// Close ends the requests under way.
func (f *File) Close() {
	f.cancel()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, b := range f.blocks {
		<-b.ready
	}
	f.blocks = nil
}

// CheckUnchanged fails if the object is no longer the one that was listed, in which
// case the bytes read may be a mix of two.
func CheckUnchanged(ctx context.Context, from store.Store, listed store.Object) error {
	now, err := from.Stat(ctx, listed.Key)
	// A listing may give milliseconds where a header gives seconds.
	if err == nil && (now.Size != listed.Size || now.Modified.Sub(listed.Modified).Abs() > time.Second) {
		return errChanged
	}
	return err
}

// CheckUnchanged fails if the object was replaced while it was read. One that took a single request cannot be a mix,
// and is not checked.
func (f *File) CheckUnchanged() error {
	if f.object.Size <= blockBytes {
		return nil
	}
	return CheckUnchanged(f.ctx, f.store, f.object)
}
