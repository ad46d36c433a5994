package rows

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// validityCache holds the last validity bitmap that was gathered for one list of picks. A delete is null in every
// column but its key, so the next column often has the same bitmap, which then need not be gathered again.
type validityCache struct {
	// sources are the bitmaps that the result was gathered from.
	sources [][]byte
	bitmap  *memory.Buffer
	nulls   int
}

// gather returns the validity bitmap of the picked values, or nil if none is null, and the number of nulls.
func (c *validityCache) gather(sources []arrow.ArrayData, picks []Ref) (*memory.Buffer, int) {
	hasNulls := slices.ContainsFunc(sources, func(d arrow.ArrayData) bool { return d.NullN() != 0 })
	if !hasNulls && !slices.ContainsFunc(picks, func(p Ref) bool { return p.Batch < 0 }) {
		return nil, 0
	}
	bitmaps := buffersOf[byte](sources, 0)
	if c.sources == nil || !slices.EqualFunc(bitmaps, c.sources, bytes.Equal) {
		bits := gatherBits(bitmaps, picks)
		*c = validityCache{sources: bitmaps, nulls: len(picks) - bitutil.CountSetBits(bits, 0, len(picks))}
		if c.nulls > 0 {
			c.bitmap = bufferOf(bits)
		}
	}
	return c.bitmap, c.nulls
}
