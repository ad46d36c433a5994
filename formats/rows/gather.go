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
	var last validity
	for c, field := range schema.Fields {
		for i := range batches {
			sources[i] = batches[i].Columns[c].Data()
		}
		out.Columns[c] = array.MakeFromData(gather(field.Type.Arrow(), sources, picks, &last))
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
	return array.MakeFromData(gather(t.Arrow(), sources, picks, new(validity)))
}

// Nulls returns an array of n nulls.
func Nulls(t Type, n int) arrow.Array {
	return GatherColumn(t, nil, slices.Repeat([]Ref{{Batch: -1}}, n))
}

func gather(t arrow.DataType, sources []arrow.ArrayData, picks []Ref, last *validity) arrow.ArrayData {
	bitmap, nulls := last.gather(sources, picks)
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
			children = append(children, gather(t.Field(i).Type, childrenOf(sources, i), picks, last))
		}
	case arrow.ListLikeType:
		offsets, elements := gatherLists(sources, picks)
		buffers = append(buffers, bufferOf(offsets))
		children = append(children, gather(t.Elem(), childrenOf(sources, 0), elements, new(validity)))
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
				bit = bitmap[p.Row>>3] >> (p.Row & 7) & 1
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

func gatherBinary(sources []arrow.ArrayData, picks []Ref) ([]int32, []byte) {
	from, values := buffersOf[int32](sources, 1), buffersOf[byte](sources, 2)
	offsets := gatherOffsets(from, picks)
	const short, group = 16, 64
	size := int(offsets[len(picks)])
	data := make([]byte, size+short)
	var starts [group][]byte
	for first := 0; first < len(picks); first += group {
		// Reading a byte of each value first lets the processor wait for all their cache misses at once.
		var touched byte
		count := min(group, len(picks)-first)
		for i, p := range picks[first : first+count] {
			if starts[i] = nil; p.Batch >= 0 {
				starts[i] = values[p.Batch][from[p.Batch][p.Row]:]
			}
			if len(starts[i]) > 0 {
				touched |= starts[i][0]
			}
		}
		data[size] = touched
		for i, value := range starts[:count] {
			if start, end := offsets[first+i], offsets[first+i+1]; end-start <= short && len(value) >= short {
				*(*[short]byte)(data[start:]) = [short]byte(value) // the next value overwrites the excess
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
