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
	windowBytes = 4 << 20
	// windows counts the one being read and those on their way.
	windows = 3
)

var errChanged = errors.New("the object changed while it was being read")

// File reads an object in large requests, ahead of a reader that goes forward.
type File struct {
	ctx    context.Context
	cancel context.CancelFunc
	store  store.Store
	object store.Object
	// fetched counts the bytes taken from the store, for a progress bar.
	fetched *atomic.Int64

	position int64
	mutex    sync.Mutex
	ahead    []*window // consecutive
}

type window struct {
	offset  int64
	data    []byte
	ready   chan struct{}
	err     error
	counted bool
}

// Open starts no request. The bytes read are added to fetched.
func Open(ctx context.Context, from store.Store, object store.Object, fetched *atomic.Int64) *File {
	f := &File{store: from, object: object, fetched: fetched}
	f.ctx, f.cancel = context.WithCancel(ctx)
	return f
}

// Memory returns the most that a File of this size holds.
func Memory(size int64) int64 { return min(size, windows*windowBytes) }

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
		w := f.windowAt(at)
		if <-w.ready; w.err != nil {
			return n, w.err
		}
		if !w.counted {
			w.counted = true
			f.fetched.Add(int64(len(w.data)))
		}
		n += copy(p[n:], w.data[at-w.offset:])
	}
	return n, nil
}

func (f *File) windowAt(at int64) *window {
	start := at - at%windowBytes
	var spare []byte
	// One request is enough for whoever only looks at the start or jumps about.
	wanted := 1
	for len(f.ahead) > 0 && f.ahead[0].offset != start {
		passed := f.ahead[0]
		<-passed.ready
		if passed.offset+windowBytes == start {
			wanted = windows
		}
		spare, f.ahead[0], f.ahead = passed.data, nil, f.ahead[1:]
	}
	for next := start + int64(len(f.ahead))*windowBytes; len(f.ahead) < wanted && next < f.object.Size; next += windowBytes {
		f.ahead, spare = append(f.ahead, f.fetch(next, spare)), nil
	}
	return f.ahead[0]
}

func (f *File) fetch(offset int64, buffer []byte) *window {
	size := int(min(windowBytes, f.object.Size-offset))
	if cap(buffer) < size {
		buffer = make([]byte, size)
	}
	w := &window{offset: offset, data: buffer[:size], ready: make(chan struct{})}
	go func() {
		defer close(w.ready)
		n, err := f.store.ReadAt(f.ctx, f.object.Key, w.data, offset)
		if n < size {
			if w.err = err; errors.Is(err, io.EOF) {
				w.err = errChanged
			}
		}
	}()
	return w
}

// Close ends the requests under way.
func (f *File) Close() {
	f.cancel()
	f.mutex.Lock()
	defer f.mutex.Unlock()
	for _, w := range f.ahead {
		<-w.ready
	}
	f.ahead = nil
}

// Unchanged fails if the object is no longer the one that was listed, in which
// case the bytes read may be a mix of two.
func Unchanged(ctx context.Context, from store.Store, listed store.Object) error {
	now, err := from.Stat(ctx, listed.Key)
	// A listing may give milliseconds where a header gives seconds.
	if err == nil && (now.Size != listed.Size || now.Modified.Sub(listed.Modified).Abs() > time.Second) {
		return errChanged
	}
	return err
}

// Unchanged checks an object that took several requests to read.
func (f *File) Unchanged() error {
	if f.object.Size <= windowBytes {
		return nil
	}
	return Unchanged(f.ctx, f.store, f.object)
}
