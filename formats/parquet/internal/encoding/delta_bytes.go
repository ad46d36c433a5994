package encoding

// deltaByteArrays decodes DELTA_BYTE_ARRAY, in which a value is a prefix of the previous value and then a suffix.
// It also decodes DELTA_LENGTH_BYTE_ARRAY, which is the same without the prefixes.
type deltaByteArrays struct {
	// The lengths are those of the values that have not been read.
	prefixLengths, suffixLengths []uint32
	suffixes                     []byte
	previous                     []byte
}

// DecoderBytes returns the memory that NewDecoder allocates for a page, apart from a small constant.
func DecoderBytes(p Page) int {
	if p.Encoding == DeltaByteArray || p.Encoding == DeltaLengthByteArray {
		return 8 * p.MaxValues
	}
	return 0
}

func newDeltaByteArrays(p Page) (_ Decoder, err error) {
	d := &deltaByteArrays{}
	rest := p.Data
	if p.Encoding == DeltaByteArray {
		d.prefixLengths, rest, err = cutLengths(rest, p.MaxValues)
		if err != nil {
			return nil, err
		}
	}
	d.suffixLengths, d.suffixes, err = cutLengths(rest, p.MaxValues)
	if err != nil {
		return nil, err
	}
	if p.Encoding == DeltaLengthByteArray {
		d.prefixLengths = make([]uint32, len(d.suffixLengths))
	}
	if len(d.prefixLengths) != len(d.suffixLengths) {
		return nil, ErrCorrupt
	}
	return d, nil
}

// cutLengths decodes the DELTA_BINARY_PACKED integers at the front of data.
func cutLengths(data []byte, maxCount int) (lengths []uint32, rest []byte, err error) {
	d, err := newDeltaIntegers(data)
	if err != nil || d.left > maxCount {
		return nil, nil, ErrCorrupt
	}
	lengths = make([]uint32, d.left)
	err = readDeltas(d, lengths)
	return lengths, d.data, err
}

func (d *deltaByteArrays) Fit(count, room int) int {
	for i := range min(count, len(d.suffixLengths)) {
		room -= int(d.prefixLengths[i]) + int(d.suffixLengths[i])
		if room < 0 {
			return max(i, 1)
		}
	}
	return count
}

func (d *deltaByteArrays) Decode(to *Values, count int) error {
	if count > len(d.suffixLengths) {
		return ErrCorrupt
	}
	for i := range count {
		prefix := int(d.prefixLengths[i])
		suffix := int(d.suffixLengths[i])
		hasWrongWidth := to.Width > 0 && prefix+suffix != to.Width
		if prefix > len(d.previous) || suffix > len(d.suffixes) || hasWrongWidth {
			return ErrCorrupt
		}
		d.previous = append(d.previous[:prefix], d.suffixes[:suffix]...)
		d.suffixes = d.suffixes[suffix:]
		to.Append(d.previous)
	}
	d.prefixLengths = d.prefixLengths[count:]
	d.suffixLengths = d.suffixLengths[count:]
	return nil
}
