package orc

// writeBlock is the size of a chunk before compression. Every stream holds one
// open, so it is a quarter of the usual size.
const writeBlock = 64 << 10

// sink is what the streams of one writer share.
type sink struct {
	*compressor
	held int64 // bytes of the open stripe
}

// output is one stream of the open stripe, compressed as its blocks fill.
type output struct {
	sink   *sink
	block  []byte
	chunks [][]byte
	size   int64 // of the chunks
}

func (o *output) write(p []byte) {
	o.sink.held += int64(len(p))
	for len(o.block)+len(p) >= writeBlock {
		room := writeBlock - len(o.block)
		o.block, p = append(o.block, p[:room]...), p[room:]
		o.flush()
	}
	o.block = append(o.block, p...)
}

func (o *output) flush() {
	if len(o.block) == 0 {
		return
	}
	chunk := o.sink.chunk(o.block)
	o.sink.held += int64(len(chunk) - len(o.block))
	o.chunks, o.size, o.block = append(o.chunks, chunk), o.size+int64(len(chunk)), o.block[:0]
}

// drain returns the stream's chunks and their size, and starts it afresh.
func (o *output) drain() ([][]byte, int64) {
	o.flush()
	chunks, size := o.chunks, o.size
	o.chunks, o.size, o.sink.held = nil, 0, o.sink.held-size
	return chunks, size
}
