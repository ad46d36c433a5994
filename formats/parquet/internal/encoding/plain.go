package encoding

import (
	"encoding/binary"
	"slices"

	"github.com/apache/arrow-go/v18/parquet"
)

// lengthBytes is the size of the length before a plain byte array.
const lengthBytes = 4

// AppendPlain appends values in the PLAIN encoding, except that booleans are left for AppendPacked.
func AppendPlain(out []byte, v Values) []byte {
	if v.Width > 0 {
		return append(out, v.Data...)
	}
	if v.Count == 0 {
		return out
	}
	// A value of up to shortBytes is copied as that many, which needs no call. The next value overwrites the excess.
	const shortBytes = 32
	at := len(out)
	start := int(v.Offsets[0])
	total := at + lengthBytes*v.Count + int(v.Offsets[v.Count]) - start
	out = slices.Grow(out, total+shortBytes-at)[:total+shortBytes]
	for _, end := range v.Offsets[1 : v.Count+1] {
		size := int(end) - start
		binary.LittleEndian.PutUint32(out[at:], uint32(size))
		if size <= shortBytes && start+shortBytes <= len(v.Data) {
			value := [shortBytes]byte(v.Data[start:])
			*(*[shortBytes]byte)(out[at+lengthBytes:]) = value
		} else {
			copy(out[at+lengthBytes:], v.Data[start:end])
		}
		at += lengthBytes + size
		start = int(end)
	}
	return out[:total]
}

func newPlainDecoder(p Page) Decoder {
	switch p.Type {
	case parquet.Types.Boolean:
		return &plainBooleans{bits: bitReader{data: p.Data, width: 1}}
	case parquet.Types.ByteArray:
		return &plainByteArrays{data: p.Data}
	default:
		return &plainFixed{data: p.Data}
	}
}

type plainFixed struct {
	fixedWidth
	data []byte
}

func (d *plainFixed) Decode(to *Values, count int) error {
	size := count * to.Width
	if size > len(d.data) {
		return ErrCorrupt
	}
	to.Data = append(to.Data, d.data[:size]...)
	to.Count += count
	d.data = d.data[size:]
	return nil
}

type plainBooleans struct {
	fixedWidth
	bits bitReader
}

func (d *plainBooleans) Decode(to *Values, count int) error {
	if !d.bits.has(count) {
		return ErrCorrupt
	}
	unpack(&d.bits, to.Extend(count))
	return nil
}

type plainByteArrays struct{ data []byte }

// CutByteArray splits off the bytes that follow a 4-byte length.
func CutByteArray(data []byte) (value, rest []byte, ok bool) {
	if len(data) < lengthBytes {
		return nil, nil, false
	}
	end := lengthBytes + int(binary.LittleEndian.Uint32(data))
	if end > len(data) {
		return nil, nil, false
	}
	return data[lengthBytes:end], data[end:], true
}

func (d *plainByteArrays) Fit(count, room int) int {
	if len(d.data) <= room {
		return count
	}
	rest := d.data
	for i := range count {
		_, rest, _ = CutByteArray(rest)
		if len(d.data)-len(rest) > room {
			return max(i, 1)
		}
	}
	return count
}

func (d *plainByteArrays) Decode(to *Values, count int) error {
	if count*lengthBytes > len(d.data) {
		return ErrCorrupt
	}
	data, rest := to.Data, d.data
	offsets := Extend(&to.Offsets, count)
	for i := range offsets {
		value, after, ok := CutByteArray(rest)
		if !ok {
			return ErrCorrupt
		}
		data = appendShort(data, value)
		offsets[i] = int32(len(data))
		rest = after
	}
	to.Data = data
	to.Count += count
	d.data = rest
	return nil
}
