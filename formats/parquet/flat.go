package parquet

import (
	"bytes"
	"encoding/binary"
	"math"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
	"github.com/apache/arrow-go/v18/arrow/array"
	"github.com/apache/arrow-go/v18/arrow/memory"
)

// maxFlatBytes is the largest chunk, unpacked, that a flatColumn reads.
const maxFlatBytes = 256 << 20

// flatColumn reads a chunk that this package wrote, of a top-level primitive whose values need no
// conversion. Compaction spends most of its reading on these, and Arrow's general reader is several times slower.
type flatColumn struct {
	chunk varints
	// width is 0 for byte arrays, and 1 for booleans, which take a byte each until the array is made.
	width      int
	optional   bool
	dictionary values

	// The rest of the current page is left rows, with their levels if any is null,
	// and their values in numbers if the page has a dictionary, else in plain.
	left    int
	levels  []uint8
	numbers []uint32
	plain   []byte

	page, levelBuffer, valueBuffer []byte
	numberBuffer                   []uint32
}

func resized[T any](buffer []T, n int) []T { return slices.Grow(buffer[:0], n)[:n] }

func (c *flatColumn) nextPage() error {
	p, err := readPage(&c.chunk, c.page)
	if err != nil {
		return err
	}
	if c.page = p.content; p.kind == dictionaryPage {
		return c.readDictionary(p)
	}
	c.left, c.levels, c.numbers, c.plain = p.count, nil, nil, p.content
	present := p.count
	if c.optional {
		if present, err = c.readLevels(); err != nil {
			return err
		}
	}
	switch {
	case p.encoding == encodingDictionary:
		if len(c.plain) == 0 || c.plain[0] > 32 {
			return errDamagedPage
		}
		c.numberBuffer = resized(c.numberBuffer, present+1)
		c.numbers = c.numberBuffer[:present]
		if err = readHybrid(c.numbers, c.plain[1:], int(c.plain[0])); err == nil && present > 0 && int64(slices.Max(c.numbers)) >= int64(c.dictionary.count) {
			err = errDamagedPage
		}
	case p.encoding == encodingDeltas && c.width >= 4:
		packed := c.plain
		c.valueBuffer = resized(c.valueBuffer, present*c.width)
		if c.plain = c.valueBuffer; c.width == 4 {
			return readDeltas(arrow.GetData[uint32](c.plain), packed)
		}
		return readDeltas(arrow.GetData[uint64](c.plain), packed)
	case p.encoding == encodingPlain && c.width == 1 && 8*len(c.plain) >= present:
		c.valueBuffer = resized(c.valueBuffer, present)
		unpack(c.valueBuffer, c.plain, 1)
		c.plain = c.valueBuffer
	case p.encoding != encodingPlain || len(c.plain) < present*c.width:
		return errDamagedPage
	}
	return err
}

func (c *flatColumn) readDictionary(p page) (err error) {
	c.dictionary = values{width: c.width, data: make([]byte, 0, len(p.content)+shortBytes), offsets: []int32{0}}
	if c.width == 0 {
		_, err = readByteArrays(&c.dictionary, p.content, p.count)
		return err
	}
	if c.width == 1 || len(p.content) != p.count*c.width {
		return errDamagedPage
	}
	c.dictionary.data, c.dictionary.count = append(c.dictionary.data, p.content...), p.count
	return nil
}

func (c *flatColumn) readLevels() (present int, err error) {
	if len(c.plain) < 4 {
		return 0, errDamagedPage
	}
	rest := varints{data: c.plain[4:]}
	packed := rest.take(int(binary.LittleEndian.Uint32(c.plain)))
	c.plain, c.levelBuffer = rest.data, resized(c.levelBuffer, c.left)
	if err := readHybrid(c.levelBuffer, packed, 1); err != nil {
		return 0, err
	}
	if present = bytes.Count(c.levelBuffer, []byte{1}); present < c.left {
		c.levels = c.levelBuffer
	}
	return present, nil
}

// next returns an array of the next rows.
func (c *flatColumn) next(t arrow.DataType, rows int) (arrow.ArrayData, error) {
	out := values{width: c.width, data: make([]byte, 0, rows*c.width)}
	if c.width == 0 {
		out.offsets = make([]int32, 1, rows+1)
	}
	var levels []uint8
	for done := 0; done < rows; {
		if c.left == 0 {
			if err := c.nextPage(); err != nil {
				return nil, err
			}
			continue
		}
		n := min(c.left, rows-done)
		present := n
		if c.levels != nil {
			if levels == nil {
				levels = bytes.Repeat([]byte{1}, rows)
			}
			copy(levels[done:], c.levels[:n])
			present, c.levels = bytes.Count(c.levels[:n], []byte{1}), c.levels[n:]
		}
		if err := c.appendValues(&out, present, rows-done); err != nil {
			return nil, err
		}
		c.left, done = c.left-n, done+n
	}
	return out.array(t, rows, levels), nil
}

// appendValues makes room for the rows that are still wanted, as far as the page tells their size.
func (c *flatColumn) appendValues(out *values, count, wanted int) (err error) {
	if c.numbers == nil && c.width == 0 {
		expected := len(c.plain) - 4*count
		if wanted != c.left {
			expected = min((len(c.plain)/c.left-3)*wanted, batchBytes)
		}
		out.data = slices.Grow(out.data, max(expected, 0)+shortBytes)
		c.plain, err = readByteArrays(out, c.plain, count)
		return err
	}
	out.count += count
	if c.numbers == nil {
		out.data, c.plain = append(out.data, c.plain[:count*c.width]...), c.plain[count*c.width:]
		return nil
	}
	numbers, from := c.numbers[:count], len(out.data)
	c.numbers, out.data = c.numbers[count:], out.data[:from+count*c.width]
	switch c.width {
	case 4:
		lookUp(arrow.GetData[uint32](out.data[from:]), arrow.GetData[uint32](c.dictionary.data), numbers)
	case 8:
		lookUp(arrow.GetData[uint64](out.data[from:]), arrow.GetData[uint64](c.dictionary.data), numbers)
	default:
		return lookUpByteArrays(out, &c.dictionary, numbers)
	}
	return nil
}

func lookUp[T uint32 | uint64](out, entries []T, numbers []uint32) {
	for i, number := range numbers {
		out[i] = entries[number]
	}
}

func lookUpByteArrays(out, entries *values, numbers []uint32) error {
	end, starts := len(out.data), entries.offsets
	for _, number := range numbers {
		end += int(starts[number+1] - starts[number])
		out.offsets = append(out.offsets, int32(end))
	}
	if end > math.MaxInt32 {
		return errDamagedPage
	}
	data := slices.Grow(out.data, end-len(out.data)+shortBytes)
	for _, number := range numbers {
		data = appendShort(data, entries.data[starts[number]:starts[number+1]])
	}
	out.data = data
	return nil
}

// array moves the values to their rows. levels is nil where no row is null.
func (v *values) array(t arrow.DataType, rows int, levels []uint8) arrow.ArrayData {
	var validity *memory.Buffer
	if v.count < rows {
		validity = memory.NewBufferBytes(appendPacked(nil, levels, 1))
		v.spread(levels)
	}
	buffers := []*memory.Buffer{validity, memory.NewBufferBytes(v.data)}
	switch v.width {
	case 0:
		buffers = []*memory.Buffer{validity, memory.NewBufferBytes(arrow.GetBytes(v.offsets)), buffers[1]}
	case 1:
		buffers[1] = memory.NewBufferBytes(appendPacked(nil, v.data, 1))
	}
	return array.NewData(t, rows, buffers, nil, rows-v.count, 0)
}

func (v *values) spread(levels []uint8) {
	if v.width == 0 {
		v.offsets = v.offsets[:len(levels)+1]
		for row, last := len(levels), v.count; row > 0; row-- {
			v.offsets[row], last = v.offsets[last], last-int(levels[row-1])
		}
		return
	}
	switch v.data = v.data[:len(levels)*v.width]; v.width {
	case 1:
		spreadWords(v.data, levels, v.count)
	case 4:
		spreadWords(arrow.GetData[uint32](v.data), levels, v.count)
	default:
		spreadWords(arrow.GetData[uint64](v.data), levels, v.count)
	}
}

func spreadWords[T uint8 | uint32 | uint64](words []T, levels []uint8, count int) {
	for row := len(levels) - 1; row >= count; row-- {
		if words[row] = 0; levels[row] == 1 {
			count--
			words[row] = words[count]
		}
	}
}
