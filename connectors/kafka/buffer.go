package kafka

import (
	"sync"
	"sync/atomic"
)

const minPooledSize = 64 << 10

// buffer holds the bytes of one response. It counts its references, since several chunks can point into it.
type buffer struct {
	bytes      []byte
	references atomic.Int32
	// pool is nil for a small buffer, which is not reused.
	pool *bufferPool
}

type bufferPool struct{ free sync.Pool }

// get returns a buffer with one reference.
func (p *bufferPool) get(size int) *buffer {
	var b *buffer
	if size < minPooledSize {
		b = &buffer{bytes: make([]byte, size)}
	} else {
		b, _ = p.free.Get().(*buffer)
		// A much larger buffer is not reused, because callers budget memory by the sizes of their chunks.
		if b == nil || cap(b.bytes) < size || cap(b.bytes) > 2*size {
			b = &buffer{bytes: make([]byte, size+size/8), pool: p}
		}
		b.bytes = b.bytes[:size]
	}
	b.references.Store(1)
	return b
}

func (b *buffer) retain() { b.references.Add(1) }

func (b *buffer) release() {
	remaining := b.references.Add(-1)
	if remaining == 0 && b.pool != nil {
		b.pool.free.Put(b)
	}
}
