package orc

// writeBlock is the size of a chunk before compression. Every stream holds one
// open, so it is a quarter of the usual size.
const writeBlock = 64 << 10

// sink is what the streams of one writer share.
type sink struct {
	*compressor
	// bufferedBytes is the memory that the open stripe holds.
	bufferedBytes int64
}

// output is one stream of the open stripe, compressed as its blocks fill.
type output struct {
	sink *sink
	// block has not been compressed yet. It follows the chunks.
	block      []byte
	chunks     [][]byte
	chunkBytes int64
}

func (o *output) write(p []byte) {
	o.sink.bufferedBytes += int64(len(p))
	for len(o.block)+len(p) >= writeBlock {
		room := writeBlock - len(o.block)
		o.block = append(o.block, p[:room]...)
		p = p[room:]
		o.compressBlock()
	}
	o.block = append(o.block, p...)
}

func (o *output) compressBlock() {
	if len(o.block) == 0 {
		return
	}
	chunk := o.sink.chunk(o.block)
	o.sink.bufferedBytes += int64(len(chunk) - len(o.block))
	o.chunks = append(o.chunks, chunk)
	o.chunkBytes += int64(len(chunk))
	o.block = o.block[:0]
}

// drain returns the stream's chunks and their size, and starts it afresh.
func (o *output) drain() (chunks [][]byte, size int64) {
	o.compressBlock()
	chunks, size = o.chunks, o.chunkBytes
	o.chunks = nil
	o.chunkBytes = 0
	o.sink.bufferedBytes -= size
	return chunks, size
}
