package encoding

import (
	"errors"
	"slices"

	"github.com/apache/arrow-go/v18/arrow"
)

// Dictionary holds the values that the pages of a column chunk refer to by index.
type Dictionary struct {
	entries Values
	// longest is the size of the longest entry.
	longest int
	// indexes is a buffer that the pages' decoders use in turn.
	indexes []uint32
}

// NewDictionary decodes a dictionary page of p.MaxValues entries. It keeps no reference to p.Data.
func NewDictionary(p Page) (*Dictionary, error) {
	if p.Encoding != Plain && p.Encoding != PlainDictionary {
		return nil, ErrCorrupt
	}
	d := &Dictionary{longest: p.Width}
	d.entries.Data = make([]byte, 0, len(p.Data)+Slack)
	d.entries.Reset(p.Width)
	if err := newPlainDecoder(p).Decode(&d.entries, p.MaxValues); err != nil {
		return nil, err
	}
	for i := 1; i < len(d.entries.Offsets); i++ {
		d.longest = max(d.longest, int(d.entries.Offsets[i]-d.entries.Offsets[i-1]))
	}
	return d, nil
}

type dictionaryDecoder struct {
	*Dictionary
	runs hybridReader
}

// newDictionaryDecoder takes a page whose first byte is the width of its indexes.
func newDictionaryDecoder(p Page) (Decoder, error) {
	if p.Dictionary == nil {
		return nil, errors.New("a dictionary is missing: the file is corrupt")
	}
	width := uint(p.Data[0])
	if width > 32 {
		return nil, ErrCorrupt
	}
	runs := hybridReader{data: p.Data[1:], width: width, limit: uint64(p.Dictionary.entries.Count)}
	return &dictionaryDecoder{p.Dictionary, runs}, nil
}

func (d *dictionaryDecoder) Fit(count, room int) int {
	return max(1, min(count, room/max(d.longest, 1)))
}

func (d *dictionaryDecoder) Decode(to *Values, count int) error {
	d.indexes = d.indexes[:0]
	indexes := Extend(&d.indexes, count)
	if err := readHybrid(&d.runs, indexes); err != nil {
		return err
	}
	switch width := to.Width; width {
	case 0:
		lookUpByteArrays(to, &d.entries, indexes)
	case 4:
		lookUp[uint32](to.Extend(count), d.entries.Data, indexes)
	case 8:
		lookUp[uint64](to.Extend(count), d.entries.Data, indexes)
	default:
		out := to.Extend(count)
		for i, index := range indexes {
			copy(out[i*width:], d.entries.At(int(index)))
		}
	}
	return nil
}

func lookUp[T uint32 | uint64](outBytes, entryBytes []byte, indexes []uint32) {
	out := arrow.GetData[T](outBytes)
	entries := arrow.GetData[T](entryBytes)
	for i, index := range indexes {
		out[i] = entries[index]
	}
}

func lookUpByteArrays(to, entries *Values, indexes []uint32) {
	starts := entries.Offsets
	end := len(to.Data)
	offsets := Extend(&to.Offsets, len(indexes))
	for i, index := range indexes {
		end += int(starts[index+1] - starts[index])
		offsets[i] = int32(end)
	}
	data := slices.Grow(to.Data, end-len(to.Data)+Slack)
	for _, index := range indexes {
		data = appendShort(data, entries.Data[starts[index]:starts[index+1]])
	}
	to.Data = data
	to.Count += len(indexes)
}
