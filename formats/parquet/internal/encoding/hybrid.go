package encoding

// The RLE/bit-packing hybrid stores levels and dictionary indexes as runs. A run is one number repeated, or groups of
// 8 bit-packed numbers. Its header is the count of repeats or of groups, shifted left, with the low bit set for groups.

import (
	"encoding/binary"
	"math"
	"math/bits"
	"slices"
)

// minRepeats is the shortest repetition that is worth interrupting a bit-packed run for.
const minRepeats = 24

// AppendHybrid appends numbers of at most 24 bits.
func AppendHybrid[T uint8 | uint32](out []byte, numbers []T, width int) []byte {
	// Only the last bit-packed run may end inside a group, so repetitions are sought at the starts of groups.
	packedFrom := 0
	for i := 0; i < len(numbers); {
		end := i + 1
		if numbers[min(i+minRepeats, len(numbers))-1] == numbers[i] {
			for end < len(numbers) && numbers[end] == numbers[i] {
				end++
			}
		}
		if end-i < minRepeats && end < len(numbers) {
			i += 8
			continue
		}
		out = appendPackedRun(out, numbers[packedFrom:i], width)
		out = AppendRepeatedRun(out, uint32(numbers[i]), end-i, width)
		i = end
		packedFrom = end
	}
	return appendPackedRun(out, numbers[packedFrom:], width)
}

// AppendRepeatedRun appends one run of the hybrid: a number, count times.
func AppendRepeatedRun(out []byte, number uint32, count, width int) []byte {
	out = binary.AppendUvarint(out, uint64(count)<<1)
	for shift := 0; shift < width; shift += 8 {
		out = append(out, byte(number>>shift))
	}
	return out
}

func appendPackedRun[T uint8 | uint32](out []byte, numbers []T, width int) []byte {
	if len(numbers) == 0 {
		return out
	}
	groups := (len(numbers) + 7) / 8
	out = binary.AppendUvarint(out, uint64(groups)<<1|1)
	return AppendPacked(out, numbers, width)
}

// hybridReader is a position among the runs.
type hybridReader struct {
	// data starts at the next run.
	data  []byte
	width uint
	// limit is above every valid number.
	limit uint64

	// left counts the rest of the current run. Those numbers are in packed if isPacked, else all equal to repeated.
	left     int
	isPacked bool
	packed   bitReader
	repeated uint64
}

// readHybrid fills out with the next numbers.
func readHybrid[T uint8 | uint32](r *hybridReader, out []T) error {
	for len(out) > 0 {
		if r.left == 0 {
			if err := r.nextRun(); err != nil {
				return err
			}
		}
		run := out[:min(r.left, len(out))]
		out = out[len(run):]
		r.left -= len(run)
		if !r.isPacked {
			fill(run, T(r.repeated))
			continue
		}
		if !r.packed.has(len(run)) {
			return ErrCorrupt
		}
		unpack(&r.packed, run)
		canExceedLimit := r.limit < 1<<r.width
		if canExceedLimit && uint64(slices.Max(run)) >= r.limit {
			return ErrCorrupt
		}
	}
	return nil
}

func (r *hybridReader) nextRun() error {
	header, headerSize := binary.Uvarint(r.data)
	if headerSize <= 0 || header>>1 == 0 || header>>1 > math.MaxInt32 {
		return ErrCorrupt
	}
	count := int(header >> 1)
	body := r.data[headerSize:]
	r.isPacked = header&1 == 1
	if r.isPacked {
		r.left = 8 * count
		r.packed = bitReader{data: body, width: r.width}
		r.data = body[min(count*int(r.width), len(body)):]
		return nil
	}
	size := int(r.width+7) / 8
	if size > len(body) {
		return ErrCorrupt
	}
	r.repeated = 0
	for i, b := range body[:size] {
		r.repeated |= uint64(b) << (8 * i)
	}
	if r.repeated >= r.limit {
		return ErrCorrupt
	}
	r.left = count
	r.data = body[size:]
	return nil
}

// fill sets all of a slice that is not empty, by doubling copies.
func fill[T any](out []T, value T) {
	out[0] = value
	for done := 1; done < len(out); done *= 2 {
		copy(out[done:], out[:done])
	}
}

// Levels decodes the definition or the repetition levels of one page.
type Levels struct{ runs hybridReader }

// NewLevels starts to decode runs of levels from 0 to maxLevel, as a version 2 page stores them.
func NewLevels(data []byte, maxLevel uint8) Levels {
	return Levels{hybridReader{data: data, width: uint(bits.Len8(maxLevel)), limit: uint64(maxLevel) + 1}}
}

// CutLevels splits count levels off the front of a version 1 page. With a maxLevel of 0, the page has none.
func CutLevels(page []byte, encoding, count int, maxLevel uint8) (levels Levels, rest []byte, err error) {
	if maxLevel == 0 {
		return Levels{}, page, nil
	}
	var runs []byte
	ok := false
	switch encoding {
	case RLE:
		runs, rest, ok = CutByteArray(page)
	case BitPacked:
		runs, rest, ok = cutBitPacked(page, count, bits.Len8(maxLevel))
	}
	if !ok {
		return Levels{}, nil, ErrCorrupt
	}
	return NewLevels(runs, maxLevel), rest, nil
}

// cutBitPacked rewrites the old BIT_PACKED levels, which are packed from the highest bit down, as a run of the hybrid.
func cutBitPacked(page []byte, count, width int) (run, rest []byte, ok bool) {
	size := (count*width + 7) / 8
	if size > len(page) {
		return nil, nil, false
	}
	run = binary.AppendUvarint(nil, (uint64(count+7)/8)<<1|1)
	packed := Extend(&run, size)
	clear(packed)
	for from := range count * width {
		bit := (page[from/8] >> (7 - from%8)) & 1
		to := from/width*width + (width - 1 - from%width)
		packed[to/8] |= bit << (to % 8)
	}
	return run, page[size:], true
}

// Decode fills out with the next levels.
func (l *Levels) Decode(out []uint8) error { return readHybrid(&l.runs, out) }

// rleBooleans decodes booleans that are stored like levels of one bit.
type rleBooleans struct {
	fixedWidth
	levels Levels
}

func newRLEBooleans(data []byte) (Decoder, error) {
	levels, _, err := CutLevels(data, RLE, 0, 1)
	return &rleBooleans{levels: levels}, err
}

func (d *rleBooleans) Decode(to *Values, count int) error { return d.levels.Decode(to.Extend(count)) }
