package encoding

// byteStreamSplit decodes BYTE_STREAM_SPLIT, which stores the first byte of every value, then the second, and so on.
type byteStreamSplit struct {
	fixedWidth
	data []byte
	// total counts the page's values, and done those that have been read.
	total, done int
}

func newByteStreamSplit(p Page) (Decoder, error) {
	if len(p.Data)%p.Width != 0 {
		return nil, ErrCorrupt
	}
	return &byteStreamSplit{data: p.Data, total: len(p.Data) / p.Width}, nil
}

func (d *byteStreamSplit) Decode(to *Values, count int) error {
	if count > d.total-d.done {
		return ErrCorrupt
	}
	width := to.Width
	out := to.Extend(count)
	for stream := range width {
		for i, b := range d.data[stream*d.total+d.done:][:count] {
			out[i*width+stream] = b
		}
	}
	d.done += count
	return nil
}
