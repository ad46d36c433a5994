package rows

import (
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// Gather copies the picked rows, in that order, into one batch. The batches,
// of which there is at least one, share a schema.
func Gather(batches []Batch, picks []Ref) Batch {
	schema := batches[0].Schema
	out := Batch{Schema: schema, Columns: make([]arrow.Array, len(schema.Fields)), Len: len(picks)}
	sources := make([]arrow.ArrayData, len(batches))
	var validity validityCache
	for c, field := range schema.Fields {
		for i := range batches {
			sources[i] = batches[i].Columns[c].Data()
		}
		out.Columns[c] = array.MakeFromData(gather(field.Type.Arrow(), sources, picks, &validity))
	}
	if slices.ContainsFunc(batches, func(b Batch) bool { return b.Ops != nil }) {
		out.Ops = make([]Op, len(picks))
		for i, p := range picks {
			out.Ops[i] = batches[p.Batch].Op(int(p.Row))
		}
	}
	return out
}

// GatherColumn copies the picked values into one array. A pick whose Batch is
// negative gives null. The result must fit Arrow's limit of 2 GiB of strings.
func GatherColumn(t Type, arrays []arrow.Array, picks []Ref) arrow.Array {
	sources := make([]arrow.ArrayData, len(arrays))
	for i, a := range arrays {
		sources[i] = a.Data()
	}
	return array.MakeFromData(gather(t.Arrow(), sources, picks, new(validityCache)))
}

// Nulls returns an array of n nulls.
func Nulls(t Type, n int) arrow.Array {
	return GatherColumn(t, nil, slices.Repeat([]Ref{{Batch: -1}}, n))
}

func gather(t arrow.DataType, sources []arrow.ArrayData, picks []Ref, validity *validityCache) arrow.ArrayData {
	bitmap, nulls := validity.gather(sources, picks)
	buffers := append(make([]*memory.Buffer, 0, 3), bitmap)
	var children []arrow.ArrayData
	switch t := t.(type) {
	case *arrow.BooleanType:
		buffers = append(buffers, bufferOf(gatherBits(buffersOf[byte](sources, 1), picks)))
	case *arrow.StringType, *arrow.BinaryType:
		offsets, data := gatherBinary(sources, picks)
		buffers = append(buffers, bufferOf(offsets), bufferOf(data))
	case *arrow.StructType:
		for i := range t.NumFields() {
			children = append(children, gather(t.Field(i).Type, childrenOf(sources, i), picks, validity))
		}
	case arrow.ListLikeType:
		offsets, elements := gatherLists(sources, picks)
		buffers = append(buffers, bufferOf(offsets))
		children = append(children, gather(t.Elem(), childrenOf(sources, 0), elements, new(validityCache)))
	case arrow.FixedWidthDataType:
		switch width := t.Bytes(); width {
		case 4:
			buffers = append(buffers, bufferOf(gatherWords(buffersOf[uint32](sources, 1), picks)))
		case 8:
			buffers = append(buffers, bufferOf(gatherWords(buffersOf[uint64](sources, 1), picks)))
		default:
			buffers = append(buffers, bufferOf(gatherFixed(buffersOf[byte](sources, 1), width, picks)))
		}
	}
	return array.NewData(t, len(picks), buffers, children, nulls, 0)
}

func buffersOf[T arrow.FixedWidthType](sources []arrow.ArrayData, buffer int) [][]T {
	out := make([][]T, len(sources))
	for i, source := range sources {
		out[i] = Values[T](source, buffer)
	}
	return out
}

func childrenOf(sources []arrow.ArrayData, child int) []arrow.ArrayData {
	out := make([]arrow.ArrayData, len(sources))
	for i, source := range sources {
		out[i] = source.Children()[child]
	}
	return out
}

// gatherBits reads an absent bitmap as all ones, as Arrow does for validity.
func gatherBits(bitmaps [][]byte, picks []Ref) []byte {
	out := make([]byte, (len(picks)+7)/8)
	for i := range out {
		var bits byte
		for j, p := range picks[8*i : min(8*i+8, len(picks))] {
			if p.Batch < 0 {
				continue
			}
			bit := byte(1)
			if bitmap := bitmaps[p.Batch]; len(bitmap) != 0 {
				bit = (bitmap[p.Row>>3] >> (p.Row & 7)) & 1
			}
			bits |= bit << (j & 7)
		}
		out[i] = bits
	}
	return out
}

func gatherWords[T uint32 | uint64](words [][]T, picks []Ref) []T {
	out := make([]T, len(picks))
	for i, p := range picks {
		if p.Batch >= 0 {
			out[i] = words[p.Batch][p.Row]
		}
	}
	return out
}

func gatherFixed(values [][]byte, width int, picks []Ref) []byte {
	out := make([]byte, len(picks)*width)
	for i, p := range picks {
		if p.Batch >= 0 {
			copy(out[i*width:(i+1)*width], values[p.Batch][int(p.Row)*width:])
		}
	}
	return out
}

// gatherBinary returns the offsets and the bytes of the picked strings.
func gatherBinary(sources []arrow.ArrayData, picks []Ref) ([]int32, []byte) {
	// A value of up to shortBytes is copied as that many, which needs no call. The next value overwrites the excess.
	const shortBytes = 16
	// Values are prefetched and then copied in groups of groupSize.
	const groupSize = 64
	sourceOffsets := buffersOf[int32](sources, 1)
	sourceBytes := buffersOf[byte](sources, 2)
	offsets := gatherOffsets(sourceOffsets, picks)
	size := int(offsets[len(picks)])
	data := make([]byte, size+shortBytes)
	// Each of these starts at a value of the current group, and runs to the end of its buffer.
	var values [groupSize][]byte
	for first := 0; first < len(picks); first += groupSize {
		// Reading a byte of each value first lets the processor wait for all their cache misses at once.
		var prefetched byte
		count := min(groupSize, len(picks)-first)
		for i, p := range picks[first : first+count] {
			values[i] = nil
			if p.Batch >= 0 {
				values[i] = sourceBytes[p.Batch][sourceOffsets[p.Batch][p.Row]:]
			}
			if len(values[i]) > 0 {
				prefetched |= values[i][0]
			}
		}
		data[size] = prefetched // into the spare bytes, so that the compiler keeps those reads
		for i, value := range values[:count] {
			start, end := offsets[first+i], offsets[first+i+1]
			if end-start <= shortBytes && len(value) >= shortBytes {
				*(*[shortBytes]byte)(data[start:]) = [shortBytes]byte(value)
			} else {
				copy(data[start:end], value)
			}
		}
	}
	return offsets, data[:size]
}

// gatherLists returns the offsets of the picked lists, and picks for their elements.
func gatherLists(sources []arrow.ArrayData, picks []Ref) ([]int32, []Ref) {
	from := buffersOf[int32](sources, 1)
	offsets := gatherOffsets(from, picks)
	elements := make([]Ref, 0, offsets[len(picks)])
	for i, p := range picks {
		for e := range offsets[i+1] - offsets[i] {
			elements = append(elements, Ref{p.Batch, from[p.Batch][p.Row] + e})
		}
	}
	return offsets, elements
}

// gatherOffsets returns the offsets of the picked strings or lists, given those of each source.
func gatherOffsets(from [][]int32, picks []Ref) []int32 {
	offsets := make([]int32, len(picks)+1)
	var end int64
	for i, p := range picks {
		if p.Batch >= 0 {
			source := from[p.Batch]
			end += int64(source[p.Row+1] - source[p.Row])
		}
		offsets[i+1] = int32(end)
	}
	if end > math.MaxInt32 {
		panic("rows: gathered column exceeds Arrow's 32-bit offsets")
	}
	return offsets
}
