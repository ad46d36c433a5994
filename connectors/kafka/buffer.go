package kafka

import (
	"sync"
	"sync/atomic"
)

const minPooledSize = 64 << 10

// buffer holds one response for as long as any chunk cut from it needs it.
type buffer struct {
	bytes   []byte
	holders atomic.Int32
	pool    *bufferPool
}

type bufferPool struct{ free sync.Pool }

// get returns a buffer with one holder.
func (p *bufferPool) get(size int) *buffer {
	var b *buffer
	if size < minPooledSize {
		b = &buffer{bytes: make([]byte, size)}
	} else {
		// A much larger buffer is refused, since callers budget memory by the sizes of their chunks.
		if b, _ = p.free.Get().(*buffer); b == nil || cap(b.bytes) < size || cap(b.bytes) > 2*size {
			b = &buffer{bytes: make([]byte, size+size/8), pool: p}
		}
		b.bytes = b.bytes[:size]
	}
	b.holders.Store(1)
	return b
}

func (b *buffer) hold() { b.holders.Add(1) }

func (b *buffer) release() {
	if b.holders.Add(-1) == 0 && b.pool != nil {
		b.pool.free.Put(b)
	}
}
