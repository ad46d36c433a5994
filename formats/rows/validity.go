package rows

import (
	"bytes"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/bitutil"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// validity is the last bitmap gathered for some picks. A delete is null in every
// column but its key, so the next column's is often the same, and need not be gathered.
type validity struct {
	from   [][]byte
	bitmap *memory.Buffer
	nulls  int
}

func (v *validity) gather(sources []arrow.ArrayData, picks []Ref) (*memory.Buffer, int) {
	if !slices.ContainsFunc(sources, func(d arrow.ArrayData) bool { return d.NullN() != 0 }) &&
		!slices.ContainsFunc(picks, func(p Ref) bool { return p.Batch < 0 }) {
		return nil, 0
	}
	if from := buffersOf[byte](sources, 0); v.from == nil || !slices.EqualFunc(from, v.from, bytes.Equal) {
		bits := gatherBits(from, picks)
		if *v = (validity{from: from, nulls: len(picks) - bitutil.CountSetBits(bits, 0, len(picks))}); v.nulls > 0 {
			v.bitmap = bufferOf(bits)
		}
	}
	return v.bitmap, v.nulls
}
